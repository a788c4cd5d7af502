"""Array types, and sums and sorts of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def sum_by(group: Ints, values: Floats, groups: int = 0) -> Floats:
    """Add up the rows of a matrix within groups numbered from 0."""
    return side_by_side(*(np.bincount(group, column, groups) for column in values.T))


def side_by_side(*columns: NDArray[Any]) -> Floats:
    """A tall matrix stored column by column, which makes sums over its rows many times faster."""
    return np.array(columns, np.float64).T


def order_by(keys: list[NDArray[Any]]) -> Ints:
    """As a stable sort by the first key, then the second, and so on, with gaps last.

    A key is ranked only if it is out of order among rows that the earlier ones left tied.
    """
    rows = len(keys[0])
    order, tied = np.arange(rows), np.ones(max(rows - 1, 0), bool)
    for key in keys:
        ordered = key[order]
        if not np.any(tied & ~(ordered[1:] >= ordered[:-1])):
            tied &= ordered[1:] == ordered[:-1]
        else:
            is_flag = np.all((ordered == 0) | (ordered == 1))
            rank = ordered.astype(np.int64) if is_flag else np.unique(ordered, return_inverse=True)[1]
            code = rank if tied.all() else np.append(0, np.cumsum(~tied)) * rows + rank
            within = np.argsort(ordered == 1, kind="stable") if is_flag and code is rank else stable_order(code)
            order, tied = order[within], np.diff(code[within]) == 0
    return order


def stable_order(codes: Ints) -> Ints:
    """Of codes from 0. Sorting them with their places packed in is several times faster than a stable argsort."""
    bits = len(codes).bit_length()
    if int(codes.max(initial=0)).bit_length() + bits > 62:
        return np.argsort(codes, kind="stable")
    return np.asarray(np.sort(codes << bits | np.arange(len(codes))) & (2**bits - 1))


def number_by_appearance(labels: Ints) -> Ints:
    """Number the labels 0, 1, ... in the order in which they are first met."""
    if len(labels) and np.bincount(labels).max() == 1:
        return np.arange(len(labels))
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    numbers: Ints = np.argsort(np.argsort(first))[inverse]
    return numbers
