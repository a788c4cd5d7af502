"""Multivariate adaptive regression splines of degree 2 (Friedman 1991).

Terms are chosen by least squares. For a binary outcome a logistic regression is then fitted on them.
"""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel
from paribus.core.streams import Stream
from paribus.learners.binning import binned
from paribus.learners.columns import cross_products
from paribus.learners.hinges import Grid, evaluate, forward_pass
from paribus.learners.newton import cholesky, predict, regress, solve
from paribus.learners.problem import Predictor, Problem, Training
from paribus.learners.totals import Totals

_BINS = 256
_KNOT_COST = 3.0  # In the generalised cross-validation criterion.
_ROWS_TO_SEARCH = 20_000  # Enough to see the least gain that the forward pass accepts.


def mars(training: Training, stream: Stream) -> Predictor:
    totals, binary, grid = training.totals, training.problem.binary, _grid(training.problem)
    terms, basis = candidates(training, stream)
    kept = backward_pass(basis, totals)
    coefficients = regress(basis[kept].T, totals.mean, totals.weight, binary, 1e-8)
    least, knots = binned(training.problem, _BINS).lowest[:, :1], grid.knots
    return lambda features: predict(
        _basis(terms, np.subtract(features.T, least, order="C"), knots)[kept].T, coefficients, binary
    )


def candidates(training: Training, stream: Stream) -> tuple[Ints, Floats]:
    """The terms of the forward pass, and a row of values for each."""
    totals, grid = training.totals, _grid(training.problem)
    searched, times = _sample(totals, stream)
    patterns, weight, count = totals.patterns[searched], totals.weight[searched] * times, totals.count[searched]
    own = Grid(grid.bins.take(patterns, axis=1), grid.heights.take(patterns, axis=1), *grid[2:])
    terms, basis = forward_pass(own, totals.mean[searched], weight, count, totals.sum_of_squares)
    if len(patterns) < len(totals.patterns):
        basis = _basis(terms, grid.heights.take(totals.patterns, axis=1), grid.knots)
    return terms, basis


def _sample(totals: Totals, stream: Stream) -> tuple[Ints | slice, Floats | float]:
    """Patterns to search among, and how many each stands for. Those with a rare outcome are the likeliest."""
    if len(totals.patterns) <= _ROWS_TO_SEARCH:
        return slice(None), 1.0
    unusual = np.abs(totals.mean - totals.average) / np.sqrt(totals.sum_of_squares / totals.total_weight)
    size = totals.weight * np.maximum(unusual, 1)
    probability = np.minimum(size * (_ROWS_TO_SEARCH / size.sum()), 1)
    drawn = np.flatnonzero(stream.generator().random(len(probability)) < probability)
    return drawn, 1 / probability[drawn]


def _grid(problem: Problem) -> Grid:
    def compute() -> Grid:
        features = binned(problem, _BINS)
        least = features.lowest[:, :1]
        heights = np.subtract(problem.patterns.T, least, order="C")
        return Grid(features.bins, heights, features.lowest - least, np.append(0, np.cumsum(features.sizes)))

    return problem.remember("hinges", compute)


def _basis(terms: Ints, heights: Floats, knots: Floats) -> Floats:
    basis = np.ones((len(terms), heights.shape[1]))
    for term in range(1, len(terms)):
        evaluate(terms, term, heights, knots, basis)
    return basis


def backward_pass(basis: Floats, totals: Totals) -> Ints:
    """Drop the least useful term again and again; keep the subset with the least generalised CV error."""
    moments = basis @ (totals.weight * (totals.mean - totals.average))
    factor, order = cholesky(cross_products(basis, totals.weight)), np.arange(len(basis))
    inverse = np.array([solve(factor, unit) for unit in np.eye(len(basis))])
    coefficients = solve(factor, moments)
    squares = max(totals.sum_of_squares - float(coefficients @ moments), 1e-12 * totals.sum_of_squares)
    return order[: _prune(inverse, coefficients, order, squares, totals.total_weight)]


@kernel
def _prune(inverse: Floats, coefficients: Floats, order: Ints, squares: float, count: float) -> int:
    """From the whole model's inverse products, coefficients and squared error, how many of `order` to keep."""
    terms, best, least = len(order), 1, np.inf
    for size in range(terms, 0, -1):  # The first so many of `order` are in the model.
        spare = count - size - _KNOT_COST * (size - 1) / 2
        if spare > 0 and squares / spare**2 <= least:
            best, least = size, squares / spare**2
        harm, weakest = np.inf, 0
        for place in range(1, size):
            term = order[place]
            own = coefficients[term] ** 2 / inverse[term, term] if inverse[term, term] > 0 else 0.0
            if own < harm:
                harm, weakest = own, place
        dropped, squares = order[weakest], squares + harm
        order[weakest], order[size - 1] = order[size - 1], dropped
        for place in range(size - 1 if inverse[dropped, dropped] > 0 else 0):
            term = order[place]
            along = inverse[dropped, term] / inverse[dropped, dropped]
            coefficients[term] -= along * coefficients[dropped]
            for other in range(terms):
                inverse[term, other] -= along * inverse[dropped, other]
    return best
