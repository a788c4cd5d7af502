"""Array types, and sums and sorts of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from paribus.core.compiled import kernel

_SPARSE = 8

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def sum_by(group: Ints, values: Floats, groups: int = 0) -> Floats:
    """Add up the rows of a matrix within groups numbered from 0."""
    return side_by_side(*(np.bincount(group, column, groups) for column in values.T))


def side_by_side(*columns: NDArray[Any]) -> Floats:
    """A tall matrix stored column by column, which makes sums over its rows many times faster."""
    return np.array(columns, np.float64).T


def by_term(design: Floats) -> Floats:
    """From a matrix with a column for each term to one with a row for each. It is free if that is stored by column."""
    return np.ascontiguousarray(design.T)


def in_own_arm(by_arm: Floats, arm: Ints) -> Floats:
    """From (..., rows, arms), each row's value in its own. It is several times faster than indexing by two arrays."""
    by_row = by_arm.swapaxes(-1, -2).reshape(*by_arm.shape[:-2], -1)
    return by_row.take(arm * len(arm) + np.arange(len(arm)), axis=-1)


def order_by(keys: list[NDArray[Any]]) -> Ints:
    """As a stable sort by the first key, then the second, and so on, with missing values last.

    A key is ranked only if it is out of order among rows that the earlier ones left tied.
    """
    rows = len(keys[0])
    order, tied = np.arange(rows), np.ones(max(rows - 1, 0), bool)
    for key in keys:
        if not tied.any():
            break
        if _refine(np.ascontiguousarray(key, np.float64), order, tied):
            continue
        ordered = key[order]
        is_flag = np.all((ordered == 0) | (ordered == 1))
        rank = ordered.astype(np.int64) if is_flag else np.unique(ordered, return_inverse=True)[1]
        code = rank if tied.all() else np.append(0, np.cumsum(~tied)) * rows + rank
        within = stable_order(code)
        order, tied = order[within], np.diff(code[within]) == 0
    return order


@kernel
def _refine(key: Floats, order: Ints, tied: Bools) -> bool:
    """If the key is in order among tied rows, untie those that it tells apart."""
    for place in range(len(tied)):
        if tied[place] and not key[order[place + 1]] >= key[order[place]]:
            return False
    for place in range(len(tied)):
        tied[place] = tied[place] and key[order[place + 1]] == key[order[place]]
    return True


def stable_order(codes: Ints) -> Ints:
    """Of codes from 0. Counting, or sorting with the places packed in, is several times faster than an argsort."""
    bits, highest = len(codes).bit_length(), int(codes.max(initial=0))
    if highest < _SPARSE * len(codes):
        return _by_counting(codes, highest + 1)
    if highest.bit_length() + bits > 62:
        return np.argsort(codes, kind="stable")
    return np.asarray(np.sort(codes << bits | np.arange(len(codes))) & (2**bits - 1))


@kernel
def _by_counting(codes: Ints, size: int) -> Ints:
    starts, order = np.zeros(size + 1, np.uint32), np.empty(len(codes), np.int64)
    for code in codes:
        starts[np.uint64(code + 1)] += 1
    for code in range(size):
        starts[code + 1] += starts[code]
    for place in range(len(codes)):
        code = np.uint64(codes[place])
        order[starts[code]] = place
        starts[code] += 1
    return order


def number_by_appearance(labels: Ints) -> Ints:
    """Number labels from 0 anew, in the order in which they are first met."""
    return _renumber(np.ascontiguousarray(labels), np.full(labels.max(initial=-1) + 1, -1))


@kernel
def _renumber(labels: Ints, number_of: Ints) -> Ints:
    numbers, met = np.empty(len(labels), np.int64), 0
    for place in range(len(labels)):
        label = np.uint64(labels[place])
        if number_of[label] < 0:
            number_of[label], met = met, met + 1
        numbers[place] = number_of[label]
    return numbers
