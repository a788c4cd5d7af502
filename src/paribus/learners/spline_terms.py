"""Products of up to three lines, hinges or steps. A term is one number, so that sets of them are sorted arrays."""

from typing import NamedTuple

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import inlined, kernel
from paribus.learners.binning import Bins

# A factor's kind. A hinge or a step is not 0 above its knot, or in the next kind below it.
LINE, HINGE, STEP = 0, 1, 3
KNOTS, FACTORS = 128, 3
_KINDS, _BITS = 5, 21


class Grid(NamedTuple):
    """Each array has a row for each feature."""

    bins: Bins
    sizes: Ints
    knots: Floats  # The middle of each bin.
    edges: Floats  # Where a step up to each bin is.


@inlined
def factor_of(feature: int, kind: int, knot: int) -> int:
    return 1 + (feature * KNOTS + knot) * _KINDS + kind


@inlined
def parts_of(factor: int) -> tuple[int, int, int]:
    """Its feature, kind and knot."""
    return (factor - 1) // (_KINDS * KNOTS), (factor - 1) % _KINDS, (factor - 1) // _KINDS % KNOTS


@inlined
def factor_in(term: int, place: int) -> int:
    """The factors are in falling order, and 0 past the last. The intercept is the term 0."""
    return term >> (_BITS * place) & ((1 << _BITS) - 1)


@inlined
def degree(term: int) -> int:
    return 3 if term >> (2 * _BITS) else 2 if term >> _BITS else 1 if term else 0


@inlined
def times(term: int, factor: int) -> int:
    one, other = factor_in(term, 0), factor_in(term, 1)
    highest, lowest = max(one, factor), min(other, factor)
    return highest | (one + other + factor - highest - lowest) << _BITS | lowest << (2 * _BITS)


@inlined
def without(term: int, place: int) -> int:
    return term & ((1 << (_BITS * place)) - 1) | term >> (_BITS * place) >> _BITS << (_BITS * place)


def values_of(terms: Ints, columns: Floats, grid: Grid, rows: slice = slice(None), spare: int = 0) -> Floats:
    """A row for each term and then some spare rows, from a row of `columns` for each feature."""
    first, end, _ = rows.indices(columns.shape[1])
    design = np.empty((len(terms) + spare, end - first))
    _multiply_out(terms, columns, grid.knots, grid.edges, first, design)
    return design


@kernel
def _multiply_out(terms: Ints, columns: Floats, knots: Floats, edges: Floats, first: int, design: Floats) -> None:
    for index in range(len(terms)):
        term, values = terms[index], design[index]
        values.fill(1)
        for place in range(degree(term)):
            feature, kind, knot = parts_of(factor_in(term, place))
            column, sign = columns[feature, first:], 1.0 if kind % 2 else -1.0
            if kind == LINE:
                for row in range(len(values)):
                    values[row] *= column[row]
            elif kind < STEP:
                at = knots[feature, knot]
                for row in range(len(values)):
                    values[row] *= max(sign * (column[row] - at), 0.0)
            else:
                at = edges[feature, knot]
                for row in range(len(values)):
                    values[row] = values[row] if sign * (column[row] - at) > 0 else 0.0
