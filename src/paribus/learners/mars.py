"""Multivariate adaptive regression splines of degree 2 (Friedman 1991).

Terms are chosen by least squares. For a binary outcome a logistic regression is then fitted on them.
"""

import math
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel
from paribus.core.streams import Stream
from paribus.learners.binning import Bins, binned
from paribus.learners.newton import gram, predict, regress
from paribus.learners.problem import Totals, Training

_BINS = 256
_KNOT_COST = 3.0  # In the generalised cross-validation criterion.
_LEAST_GAIN = 1e-3  # The forward pass ends when a step explains a smaller share of the variance.
_RUN_CHANCE = 0.05  # Friedman's alpha, which sets how far knots keep from each other and from the ends.
_DEPENDENT = 1e-8  # A term is no news when the model leaves less than this share of it.

# For each parent, feature and knot, the running moments of the part of parent * hinge that the model does
# not yet span. A hinge at a feature's lowest bin is the linear term.
SQUARE, WITH_LINEAR, WITH_RESIDUAL, FLOOR = 0, 1, 2, 3


@dataclass(frozen=True)
class Hinge:
    feature: int
    knot: float
    direction: int  # 1 for the part above the knot, -1 for the part below, 0 for the whole line.


Term = tuple[Hinge, ...]


def mars(training: Training, wanted: Ints, stream: Stream) -> Floats:
    problem, totals = training.problem, training.totals
    terms, basis = forward_pass(training)
    kept = backward_pass(basis, totals)
    coefficients = regress(np.ascontiguousarray(basis[:, kept]), totals.mean, totals.weight, problem.binary, 1e-8)
    features = problem.patterns[wanted].T
    return predict(np.column_stack([_evaluate(terms[term], features) for term in kept]), coefficients, problem.binary)


def _evaluate(term: Term, features: Floats) -> Floats:
    values = np.ones(features.shape[1])
    for hinge in term:
        distance = features[hinge.feature] - hinge.knot
        values *= np.maximum(hinge.direction * distance, 0) if hinge.direction else distance
    return values


def forward_pass(training: Training) -> tuple[list[Term], Floats]:
    """Add the best pair of mirrored hinges, alone or times a term of degree 1, until little is gained."""
    totals, grid = training.totals, binned(training.problem, _BINS)
    bins = np.ascontiguousarray(grid.bins[:, totals.patterns])
    features = np.ascontiguousarray(training.problem.patterns[totals.patterns].T)
    # Measured from their least values, the features' running sums do not lose digits.
    heights, knots = features - grid.lowest[:, :1], grid.lowest - grid.lowest[:, :1]
    starts = np.concatenate([[0], np.cumsum(grid.sizes)])
    most_terms = min(max(21, 2 * len(features) + 1), 201)

    terms: list[Term] = []
    columns: list[Floats] = []
    parents: list[Term] = []
    parent_values = np.empty((most_terms, len(totals.mean)))
    moments = np.zeros((most_terms, starts[-1], 4))
    orthonormal = np.empty((most_terms, len(totals.mean)))
    residual = totals.mean.copy()
    layout = (bins, heights, knots, starts)

    def add(term: Term) -> None:
        values = _evaluate(term, features)
        earlier, novel = orthonormal[: len(terms)], values
        for _ in range(2):  # Twice is enough to undo the rounding of Gram-Schmidt.
            novel = novel - (earlier @ (totals.weight * novel)) @ earlier
        square = totals.weight @ novel**2
        if not square > _DEPENDENT * (totals.weight @ values**2):
            return
        unit = orthonormal[len(terms)] = novel / math.sqrt(square)
        coefficient = float((totals.weight * unit) @ residual)
        residual[:] -= coefficient * unit
        terms.append(term)
        columns.append(values)
        for index in range(len(parents)):
            _project(*layout, totals.weight * parent_values[index] * unit, coefficient, moments[index])
        if len(term) < 2:
            own = moments[len(parents)]
            used = term[0].feature if term else -1
            _open(*layout, values, totals.weight, totals.count, residual, used, own)
            for unit in orthonormal[: len(terms)]:
                _project(*layout, totals.weight * values * unit, 0.0, own)
            parent_values[len(parents)] = values
            parents.append(term)

    add(())
    for _ in range(most_terms // 2):
        gain, parent, feature, knot = _best_candidate(moments[: len(parents)], starts)
        if gain <= _LEAST_GAIN * totals.sum_of_squares:
            break
        for direction in (1, -1) if knot else (0,):
            add((*parents[parent], Hinge(feature, grid.lowest[feature, knot], direction)))
    return terms, np.ascontiguousarray(np.column_stack(columns))


def backward_pass(basis: Floats, totals: Totals) -> list[int]:
    """Drop the least useful term again and again; keep the subset with the least generalised CV error."""
    scaled = basis / np.sqrt(totals.weight @ basis**2)
    inverse = np.linalg.inv(gram(scaled, totals.weight))
    coefficients = inverse @ ((totals.weight * totals.mean) @ scaled)
    squares = totals.within + float(totals.weight @ (totals.mean - scaled @ coefficients) ** 2)
    count = float(totals.weight.sum())
    kept = list(range(basis.shape[1]))
    best, least = [0], math.inf
    while True:
        spare = count - len(kept) - _KNOT_COST * (len(kept) - 1) / 2
        if spare > 0 and squares / spare**2 <= least:
            best, least = kept.copy(), squares / spare**2
        if len(kept) == 1:
            return best
        harm = coefficients[kept[1:]] ** 2 / inverse.diagonal()[kept[1:]]
        dropped = kept.pop(1 + int(np.argmin(harm)))
        squares += harm.min()
        along = inverse[dropped] / inverse[dropped, dropped]
        coefficients = coefficients - along * coefficients[dropped]
        inverse = inverse - np.outer(along, inverse[dropped])


@kernel
def _hinge_sums(bins: Bins, heights: Floats, knots: Floats, size: int, values: Floats) -> Floats:
    """For each knot of one feature, the sum of values * hinge."""
    sums = np.zeros(size)
    if size <= 2:
        linear = 0.0
        for row in range(len(values)):
            linear += values[row] * heights[row]
        sums[0] = linear
        return sums
    by_bin = np.zeros((size, 2))
    for row in range(len(values)):
        by_bin[bins[row], 0] += values[row]
        by_bin[bins[row], 1] += values[row] * heights[row]
    above = moment_above = 0.0
    for knot in range(size - 1, -1, -1):
        above += by_bin[knot, 0]
        moment_above += by_bin[knot, 1]
        sums[knot] = moment_above - knots[knot] * above
    return sums


@kernel
def _project(
    bins: Bins, heights: Floats, knots: Floats, starts: Ints, weighted: Floats, coefficient: float, moments: Floats
) -> None:
    """Take one orthonormal column, given as weight * parent * column, out of a parent's candidates."""
    for feature in range(len(bins)):
        start, size = starts[feature], starts[feature + 1] - starts[feature]
        sums = _hinge_sums(bins[feature], heights[feature], knots[feature], size, weighted)
        for knot in range(size):
            moments[start + knot, SQUARE] -= sums[knot] * sums[knot]
            moments[start + knot, WITH_LINEAR] -= sums[knot] * sums[0]
            moments[start + knot, WITH_RESIDUAL] -= sums[knot] * coefficient


@kernel
def _open(
    bins: Bins,
    heights: Floats,
    knots: Floats,
    starts: Ints,
    parent: Floats,
    weight: Floats,
    count: Floats,
    residual: Floats,
    own_feature: int,
    moments: Floats,
) -> None:
    """The raw moments of a new parent's candidates. One that is not allowed gets an infinite floor."""
    features, rows = bins.shape
    for feature in range(features):
        start, size = starts[feature], starts[feature + 1] - starts[feature]
        by_bin = np.zeros((size, 6))
        support = 0.0
        for row in range(rows):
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
        gap = int(-math.log2(-math.log1p(-_RUN_CHANCE) / (features * max(support, 1.0))) / 2.5) - 1e-6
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
            if feature != own_feature and (knot == 0 or (inside and above[5] - at_last_knot >= gap)):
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
