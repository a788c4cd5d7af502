"""The forward pass of MARS: hinges and their products, chosen one pair at a time by least squares."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel
from paribus.learners.binning import Bins
from paribus.learners.columns import add_moments, combine
from paribus.learners.newton import inner

_RUN_CHANCE = 0.05  # Friedman's alpha, which sets how far knots keep from each other and from the ends.
_LEAST_GAIN = 1e-3  # The pass ends when a step explains a smaller share of the variance.
_FREE_TERMS = 41  # Past this many, a step must also beat the best of as many candidates that are noise.
_DEPENDENT = 1e-8  # A term is no news when the model leaves less than this share of it.

# For each parent, feature and knot, the running moments of the part of parent * hinge that the model does
# not yet span. A hinge at a feature's lowest bin is the linear term.
SQUARE, WITH_LINEAR, WITH_RESIDUAL, FLOOR = 0, 1, 2, 3
# A term is an earlier one times a hinge: the part above the knot (1), that below it (-1), or the whole line (0).
PARENT, FEATURE, KNOT, DIRECTION = 0, 1, 2, 3


class Grid(NamedTuple):
    """Each has a row for each feature. Measured from their least values, running sums do not lose digits."""

    bins: Bins
    heights: Floats
    knots: Floats
    starts: Ints  # Where each feature's knots begin among all.


@kernel
def evaluate(terms: Ints, term: int, heights: Floats, knots: Floats, basis: Floats) -> None:
    """Fill in a term's row of the basis, which has its parent's already."""
    feature, direction = terms[term, FEATURE], terms[term, DIRECTION]
    values, parent, height, knot = basis[term], basis[terms[term, PARENT]], heights[feature], knots[feature]
    place = knot[terms[term, KNOT]]
    for row in range(len(values)):
        values[row] = parent[row] * (max(direction * (height[row] - place), 0.0) if direction else height[row])


@kernel
def forward_pass(grid: Grid, outcome: Floats, weight: Floats, count: Floats, squares: float) -> tuple[Ints, Floats]:
    """Add the best pair of mirrored hinges, alone or times a term of degree 1. Returns the terms and their values.

    `squares` is the outcome's sum of squares about its mean.
    """
    features, rows = grid.bins.shape
    most = min(max(21, 2 * features + 1), 201)
    terms, parents = np.zeros((most, 4), np.int64), np.zeros(most, np.int64)
    basis, units, moments = np.empty((most, rows)), np.empty((most, rows)), np.empty((most, grid.starts[-1], 4))
    residual, evidence, size, parent_count = np.empty(rows), 0.0, 0, 0
    for row in range(rows):
        basis[0, row], residual[row], evidence = 1.0, outcome[row], evidence + count[row]
    parent = feature = knot = 0
    least_gain = _LEAST_GAIN * squares
    for turn in range(1 + most // 2):
        if turn:
            gain, parent, feature, knot = _best_candidate(moments[:parent_count], grid.starts)
            by_chance = 2 * math.log(parent_count * grid.starts[-1]) * squares / evidence
            if gain <= least_gain or (size >= _FREE_TERMS and gain <= by_chance):
                break
            squares -= gain
        first_new, old_parents = size, parent_count
        for direction in range(1 if knot else 0, -2, -2):
            terms[size, PARENT], terms[size, FEATURE] = parents[parent], feature if turn else -1
            terms[size, KNOT], terms[size, DIRECTION] = knot, direction
            if turn:  # Without `int`, it would be compiled a second time for the literal 0.
                evaluate(terms, int(size), grid.heights, grid.knots, basis)
            if _orthonormalise(basis[size], weight, units[:size], units[size]):
                if parent == 0:
                    parents[parent_count] = size
                    parent_count += 1
                size += 1
        coefficients = np.zeros(size)
        for term in range(first_new, size):
            unit, coefficient = units[term], 0.0
            for row in range(rows):
                coefficient += weight[row] * unit[row] * residual[row]
            for row in range(rows):
                residual[row] -= coefficient * unit[row]
            coefficients[term] = coefficient
        for place in range(parent_count if turn < most // 2 else 0):
            values, own, known = basis[parents[place]], terms[parents[place], FEATURE], first_new
            if place >= old_parents:
                _open(grid, values, weight, count, residual, own, moments[place])
                coefficients, known = np.zeros(size), 0
            _project(grid, values, weight, own, units[known:size], coefficients[known:], moments[place])
    return terms[:size], basis[:size]


@kernel
def _orthonormalise(values: Floats, weight: Floats, earlier: Floats, unit: Floats) -> bool:
    """Fill in what is new in the values, at length 1, if anything is."""
    work, before, square = np.empty(len(values)), 0.0, 0.0
    for row in range(len(values)):
        unit[row] = values[row]
        before += weight[row] * values[row] ** 2
    for _ in range(2):  # Twice is enough to undo the rounding of Gram-Schmidt.
        overlaps, last, square = np.zeros(len(earlier)), square or before, 0.0
        for row in range(len(values)):
            work[row] = weight[row] * unit[row]
        add_moments(earlier, work, 0, overlaps)
        combine(earlier, overlaps, 0, work)
        for row in range(len(values)):
            unit[row] -= work[row]
            square += weight[row] * unit[row] ** 2
        if square > 1e-3 * last:  # Little has cancelled.
            break
    scale = 1 / math.sqrt(square)
    for row in range(len(values)):
        unit[row] *= scale
    return square > _DEPENDENT * before


@kernel
def _project(
    grid: Grid, parent: Floats, weight: Floats, own_feature: int, units: Floats, coefficients: Floats, moments: Floats
) -> None:
    """Take orthonormal columns out of a parent's candidates, two at a time."""
    bins, heights, knots, starts = grid
    rows = len(parent)
    support, supported = np.empty(rows + 1, np.uint32), 0
    for row in range(rows):
        support[supported] = row
        supported += parent[row] != 0
    first, second, by_bin = np.empty(rows), np.empty(rows), np.zeros((knots.shape[1], 4))
    for unit in range(0, len(units), 2):
        other = min(unit + 1, len(units) - 1)
        for row in range(rows):
            mass = weight[row] * parent[row]
            first[row], second[row] = mass * units[unit, row], mass * units[other, row] * (other > unit)
        for feature in range(len(bins)):
            start, size = starts[feature], starts[feature + 1] - starts[feature]
            if feature == own_feature:
                continue
            linear, other_linear = inner(first, heights[feature]), inner(second, heights[feature])
            if size > 2:
                _add_by_bin(support[:supported], bins[feature], heights[feature], first, second, by_bin)
            above = moment = other_above = other_moment = 0.0
            for knot in range(size - 1, -1, -1):
                above, moment = above + by_bin[knot, 0], moment + by_bin[knot, 1]
                other_above, other_moment = other_above + by_bin[knot, 2], other_moment + by_bin[knot, 3]
                by_bin[knot, 0] = by_bin[knot, 1] = by_bin[knot, 2] = by_bin[knot, 3] = 0.0
                one = moment - knots[feature, knot] * above if knot else linear
                two = other_moment - knots[feature, knot] * other_above if knot else other_linear
                moments[start + knot, SQUARE] -= one * one + two * two
                moments[start + knot, WITH_LINEAR] -= one * linear + two * other_linear
                moments[start + knot, WITH_RESIDUAL] -= one * coefficients[unit] + two * coefficients[other]


@kernel
def _add_by_bin(
    rows: NDArray[np.uint32], bins: Bins, heights: Floats, first: Floats, second: Floats, by_bin: Floats
) -> None:
    for row in rows:
        level, one, two, height = bins[row], first[row], second[row], heights[row]
        by_bin[level, 0] += one
        by_bin[level, 1] += one * height
        by_bin[level, 2] += two
        by_bin[level, 3] += two * height


@kernel
def _open(
    grid: Grid, parent: Floats, weight: Floats, count: Floats, residual: Floats, own_feature: int, moments: Floats
) -> None:
    """The raw moments of a new parent's candidates. One that is not allowed gets an infinite floor."""
    bins, heights, knots, starts = grid
    features, rows = bins.shape
    for feature in range(features):
        start, size = starts[feature], starts[feature + 1] - starts[feature]
        by_bin = np.zeros((size, 6))
        support = 0.0
        for row in range(rows * (feature != own_feature)):
            if parent[row] != 0:
                level, height = bins[feature, row], heights[feature, row]
                square, product = weight[row] * parent[row] ** 2, weight[row] * parent[row] * residual[row]
                by_bin[level, 0] += square
                by_bin[level, 1] += square * height
                by_bin[level, 2] += square * height * height
                by_bin[level, 3] += product
                by_bin[level, 4] += product * height
                by_bin[level, 5] += count[row]
                support += count[row]
        # Products have less data at their edges, so their knots keep twice as far from the ends.
        end_span = int(3 - math.log2(_RUN_CHANCE / features)) * (1 if own_feature < 0 else 2) - 1e-6
        least_span = int(-math.log2(-math.log1p(-_RUN_CHANCE) / (features * max(support, 1.0))) / 2.5) - 1e-6
        above = np.zeros(6)
        at_last_knot = -np.inf
        for knot in range(size - 1, -1, -1):
            beyond, place = above[5], knots[feature, knot]
            for column in range(6):
                above[column] += by_bin[knot, column]
            moments[start + knot, SQUARE] = above[2] - 2 * place * above[1] + place * place * above[0]
            moments[start + knot, WITH_LINEAR] = above[2] - place * above[1]
            moments[start + knot, WITH_RESIDUAL] = above[4] - place * above[3]
            inside = by_bin[knot, 5] > 0 and min(beyond, support - above[5]) >= end_span
            if feature != own_feature and (knot == 0 or (inside and above[5] - at_last_knot >= least_span)):
                moments[start + knot, FLOOR] = _DEPENDENT * above[2]
                at_last_knot = above[5]
            else:
                moments[start + knot, FLOOR] = np.inf


@kernel
def _best_candidate(moments: Floats, starts: Ints) -> tuple[float, int, int, int]:
    """The fall in squared error of the best candidate, with its parent, feature and knot."""
    best = (0.0, 0, 0, 0)
    for parent in range(len(moments)):
        for feature in range(len(starts) - 1):
            start = starts[feature]
            square, product = moments[parent, start, SQUARE], moments[parent, start, WITH_RESIDUAL]
            reciprocal = 1 / square if square > moments[parent, start, FLOOR] else 0.0
            linear_gain = product * product * reciprocal
            if linear_gain > best[0] * (1 + 1e-9):
                best = (linear_gain, parent, feature, 0)
            for knot in range(start + 1, starts[feature + 1]):
                shared = moments[parent, knot, WITH_LINEAR]
                novel = moments[parent, knot, SQUARE] - shared * shared * reciprocal
                if novel > moments[parent, knot, FLOOR]:
                    remaining = moments[parent, knot, WITH_RESIDUAL] - shared * product * reciprocal
                    gain = linear_gain + remaining * remaining / novel
                    if gain > best[0] * (1 + 1e-9):
                        best = (gain, parent, feature, knot - start)
    return best
