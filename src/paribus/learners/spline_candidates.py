"""The terms that a round of selection tries, and what each must gain."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.compiled import kernel
from paribus.learners.binning import bins_of
from paribus.learners.inputs import Inputs
from paribus.learners.problem import Training
from paribus.learners.spline_search import search
from paribus.learners.spline_terms import (
    FACTORS,
    KNOTS,
    LINE,
    STEP,
    Grid,
    degree,
    factor_in,
    factor_of,
    parts_of,
    times,
    values_of,
    without,
)

Shapes = NDArray[np.float32]

_PAIRS_SEARCHED, _CANDIDATES = 40, 30
# The chi-square that a term must reach grows with the number of ways in which it could have been chosen.
_FOR_A_TERM, _FOR_AN_ARM, _FOR_A_LINE, _FOR_A_KNOT, _PER_LOG_FEATURES = 6.0, 1.5, 3.0, 6.0, 1.5


@dataclass(frozen=True)
class Candidates:
    """For the patterns and features of one fit."""

    columns: Floats
    count: Floats
    grid: Grid
    shapes: Shapes  # (patterns, shapes): up to three for each feature, orthonormal within it.
    owners: Shapes  # (shapes, features): 1 for each shape's feature.
    treatments: int
    scores: int
    inflation: Floats  # By feature.

    @classmethod
    def of(cls, training: Training, inputs: Inputs, values: Floats, kept: Ints) -> "Candidates":
        whole, shapes, owner = training.problem.remember("splines' features", lambda: _features(values))
        present, owners = training.totals.patterns, owner[:, None] == kept
        columns = np.ascontiguousarray(values.take(present, axis=0).T[kept])
        grid = Grid(whole.bins[kept].take(present, axis=1), whole.sizes[kept], whole.knots[kept], whole.edges[kept])
        shapes, wanted = shapes.take(present, axis=0), owners.any(axis=1)
        shapes, owners = shapes if wanted.all() else shapes.compress(wanted, axis=1), owners[wanted].astype(np.float32)
        count, inflation = training.totals.count, training.problem.inflation(inputs.between[kept])
        return cls(columns, count, grid, shapes, owners, inputs.treatments, len(inputs.scorers), inflation)

    def costs(self, terms: Ints, model: Ints) -> Floats:
        return _costs(terms, model, self.treatments, len(self.columns) - self.scores, self.inflation)

    def of_model(self, model: Ints, gradient: Floats, curvature: Floats, dispersion: float, widely: bool) -> Ints:
        """Products of a parent and a factor. Parents are the model's terms, their parts, and the arms.

        With `widely` every feature is a parent too, which finds a product that has no main effects.
        """
        stems, factors, features, parents = _branches(model, self.treatments)
        if widely:
            parents = np.append(parents, [factor_of(feature, LINE, 0) for feature in range(len(self.columns))])
        values = values_of(parents := np.unique(parents), self.columns, self.grid)
        searched = self._promising(values, gradient, curvature)
        searched[0] = searched[np.searchsorted(parents, stems), features] = True
        found = search(self.grid, parents, values, searched, stems, factors, (gradient, curvature, self.count))
        terms, gains = _variants(*found, 2 * dispersion)
        net = gains / dispersion - self.costs(terms[:, -1].copy(), model)
        return terms[np.argsort(-net.round(6), kind="stable")[:_CANDIDATES]].ravel()

    def _promising(self, parents: Floats, gradient: Floats, curvature: Floats) -> Bools:
        """Which pairs of a parent and a feature to search. One product of matrices shows roughly what each offers."""
        if len(parents) * len(self.columns) <= 2 * _PAIRS_SEARCHED:
            return np.ones((len(parents), len(self.columns)), bool)
        gains = (_pulls(parents, gradient, curvature) @ self.shapes) ** 2 @ self.owners
        gains[0] = 0
        return np.asarray(gains > np.partition(gains.ravel(), -_PAIRS_SEARCHED)[-_PAIRS_SEARCHED] * (1 - 1e-4))


def _features(values: Floats) -> tuple[Grid, Shapes, Ints]:
    binned = bins_of(values, KNOTS)
    middles, edges = (binned.lowest + binned.highest) / 2, (np.roll(binned.highest, 1, axis=1) + binned.lowest) / 2
    owner = np.repeat(np.arange(len(middles)), np.minimum(binned.sizes - 1, 3))
    shapes = np.empty((len(owner), len(values)), np.float32)
    for feature in np.unique(owner):
        bins, size = binned.bins[feature], binned.sizes[feature]
        share = np.bincount(bins) / len(bins)
        rank, root = np.cumsum(share) - share / 2, np.sqrt(share)
        forms = np.array([np.ones(size), middles[feature, :size], np.abs(rank - 0.5), rank][:size])
        shapes[owner == feature] = (
            (np.linalg.qr((forms * root).T)[0].T[1:] / root).astype(np.float32).take(bins, axis=1)
        )
    return Grid(binned.bins, binned.sizes, middles, edges), np.ascontiguousarray(shapes.T), owner


@kernel
def _branches(model: Ints, treatments: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Each way to write each term as a stem times a factor, with that factor's feature; and all the parents."""
    found, size = np.zeros((5, FACTORS * len(model) + treatments + 1), np.int64), 0
    for term in model:
        for place in range(degree(term)):
            factor = factor_in(term, place)
            found[0, size], found[1, size], found[4, size] = without(term, place), factor, parts_of(factor)[0]
            found[2, size], found[3, size] = factor_of(found[4, size], LINE, 0), term * (degree(term) < FACTORS)
            size += 1
    for arm in range(treatments):
        found[0, size + arm], found[1, size + arm] = factor_of(arm, STEP, 1), factor_of(arm, STEP + 1, 1)
    return found[0, :size], found[1, :size], found[4, :size], found[:4].ravel()


@kernel
def _variants(parents: Ints, factors: Ints, gains: Floats, least: float) -> tuple[Ints, Floats]:
    """Each parent, and its products with the line, the factor's mirror image and the factor. They span the search."""
    terms, kept, size = np.empty((len(parents), 4), np.int64), np.empty(len(parents)), 0
    for index in range(len(parents)):
        parent, factor = parents[index], factors[index]
        if gains[index] > least:
            feature, kind, _ = parts_of(factor)
            terms[size, 0], terms[size, 1] = parent, times(parent, factor_of(feature, LINE, 0))
            terms[size, 2], terms[size, 3] = times(parent, factor + (kind != LINE)), times(parent, factor)
            kept[size], size = gains[index], size + 1
    return terms[:size], kept[:size]


@kernel
def _pulls(parents: Floats, gradient: Floats, curvature: Floats) -> Shapes:
    """Each parent times the gradients, less what the parent itself explains, and scaled to a variance of 1."""
    pulls = np.empty(parents.shape, np.float32)
    for index in range(len(parents)):
        values, own, along, square = parents[index], pulls[index], 0.0, 1e-300
        for row in range(len(values)):
            along, square = along + values[row] * gradient[row], square + curvature[row] * values[row] ** 2
        slope, scale = along / square, 1 / math.sqrt(square)
        for row in range(len(values)):
            own[row] = scale * values[row] * (gradient[row] - slope * curvature[row] * values[row])
    return pulls


@kernel
def _costs(terms: Ints, model: Ints, treatments: int, first_score: int, inflation: Floats) -> Floats:
    """A score never multiplies an arm: towards its ends that arm is absent, and the product would be a guess."""
    features = len(inflation)
    is_used, costs = np.zeros(features, np.bool_), np.empty(len(terms))
    for term in model:
        for place in range(degree(term)):
            is_used[parts_of(factor_in(term, place))[0]] = True
    for index in range(len(terms)):
        cost, times_over, has_arm, has_score = _FOR_A_TERM, 0.0, False, False
        for place in range(degree(terms[index])):
            feature, kind, _ = parts_of(factor_in(terms[index], place))
            has_arm, has_score = has_arm or feature < treatments, has_score or feature >= first_score
            cost += _FOR_AN_ARM if feature < treatments else _FOR_A_LINE if kind == LINE else _FOR_A_KNOT
            times_over += inflation[feature] / degree(terms[index])
            cost += 0.0 if is_used[feature] else _PER_LOG_FEATURES * math.log(features)
        costs[index] = 1e12 if has_arm and has_score else cost * times_over
    return costs
