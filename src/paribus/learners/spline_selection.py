"""Choosing spline terms in rounds.

It is kin to MARS (Friedman 1991). It also has steps and three factors, uses the likelihood of a binary outcome, and
takes its candidates from the residuals alone, so that one round can add, drop and move many terms.
"""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel
from paribus.learners.columns import cross_products
from paribus.learners.inputs import Inputs, Score
from paribus.learners.logistic import Logistic
from paribus.learners.newton import converged, logistic_mode, mean_of
from paribus.learners.problem import Training
from paribus.learners.spline_candidates import Candidates
from paribus.learners.spline_terms import LINE, factor_of, values_of
from paribus.learners.stepwise import stepwise

_MOST_ROUNDS, _MOST_TERMS, _RUNNERS_UP = 12, 150, 30
_SETTLED = 0.015  # A round that moves the fit by less than this share of the noise is the last.
_MOST_SETTLED = 100.0  # It must be under this chi-square too, or the bias would not shrink with a large cohort's SE.
_ROWS_IN_CACHE = 1_000
_MOST_INDICATORS = 100  # Of more, a fit keeps those most correlated with the outcome.
_RIDGE = {True: 0.08, False: 0.02}  # By whether the outcome is binary. It keeps a fit finite, and no more.


def select_splines(training: Training, inputs: Inputs, values: Floats) -> Score:
    """`values` are the inputs of the problem's patterns. The result stays in the range that it has in these rows."""
    kept = _screened(training, inputs, values)
    candidates = Candidates.of(training, inputs, values, kept)
    always = np.searchsorted(kept, [*range(inputs.treatments), *inputs.scores]).tolist()
    terms, coefficients, linear = _rounds(
        training, candidates, np.array([0, *(factor_of(one, LINE, 0) for one in always)])
    )
    grid, low, high = candidates.grid._replace(bins=candidates.grid.bins[:, :0].copy()), linear.min(), linear.max()
    return lambda rows: (coefficients @ values_of(terms, np.ascontiguousarray(rows.T[kept]), grid)).clip(low, high)


def _screened(training: Training, inputs: Inputs, values: Floats) -> Ints:
    totals, indicators = training.totals, np.flatnonzero(~inputs.is_measured)[inputs.treatments :]
    if len(indicators) <= _MOST_INDICATORS:
        return np.arange(values.shape[1])
    residuals = np.zeros(len(values))
    residuals[totals.patterns] = totals.weight * (totals.mean - totals.average)
    strength = ((residuals @ values)[indicators] ** 2 / inputs.share[indicators].clip(1e-9)).round(6)
    weakest = indicators[np.argsort(-strength, kind="stable")[_MOST_INDICATORS:]]
    return np.delete(np.arange(values.shape[1]), weakest)


def _rounds(training: Training, candidates: Candidates, free: Ints) -> tuple[Ints, Floats, Floats]:
    """The terms, their coefficients and the linear predictor. The `free` terms are always in the model."""
    totals, binary, squared = training.totals, training.problem.binary, _squared_weights(training)
    linear, model, runners_up = np.full(len(totals.mean), totals.linear_predictor(binary)), free[:1], free
    settled = min(max(_SETTLED * totals.total_weight, 1), _MOST_SETTLED)
    for turn in range(_MOST_ROUNDS):
        means = mean_of(linear, binary)
        residuals, variance = totals.mean - means, (means * (1 - means)).clip(1e-4) if binary else 1.0
        gradient, curvature = totals.weight * residuals, totals.weight * variance
        dispersion = 1.0 if binary else (float(gradient @ residuals) + totals.within + 1e-300) / totals.total_weight
        new = candidates.of_model(model, gradient, curvature, dispersion, widely=turn == 1)
        pool = np.unique(np.concatenate([free, model, runners_up, new]))
        # A term must beat its sandwich variance too, or a few outliers or heavy weights would bring it in.
        squares = squared[2] - means * (2 * squared[1] - means * squared[0])
        products, sandwich = _sums(pool, candidates, linear + residuals / variance, curvature, squares)
        ridge = _RIDGE[binary] * np.sign(pool, dtype=np.float64)
        cost = candidates.costs(pool, model) * (sandwich / (dispersion * products.diagonal()[:-1] + 1e-300)).clip(1)
        cost[np.searchsorted(pool, free)], chosen = -1, np.zeros(len(pool), bool)
        chosen[np.searchsorted(pool, model)] = True
        products.flat[:: len(products) + 1] += np.append(ridge, 0 if binary else totals.within)
        worth = stepwise(products, chosen, cost, 0.0 if binary else totals.total_weight, _MOST_TERMS)
        coefficients, design = products[:-1, -1][chosen], values_of(pool[chosen], candidates.columns, candidates.grid)
        if binary:
            data = Logistic(design, totals.mean, totals.weight)
            coefficients = converged(logistic_mode(data, coefficients, ridge[chosen], 0.5, 0.0)[0])
        linear, last, model = coefficients @ design, linear, pool[chosen]
        if turn and curvature @ (linear - last) ** 2 < dispersion * settled:
            break
        runners_up = pool[~chosen][np.argsort(-worth[~chosen].round(6), kind="stable")[:_RUNNERS_UP]]
    return model, coefficients, linear


def _sums(
    terms: Ints, candidates: Candidates, outcome: Floats, curvature: Floats, squares: Floats
) -> tuple[Floats, Floats]:
    """The cross-products of the terms and the working outcome, and each term's squares weighted by `squares`."""
    products, sandwich = np.zeros((len(terms) + 1,) * 2), np.zeros(len(terms))
    for first in range(0, len(outcome), _ROWS_IN_CACHE):
        rows = slice(first, first + _ROWS_IN_CACHE)
        design = values_of(terms, candidates.columns, candidates.grid, rows, spare=1)
        design[-1] = outcome[rows]
        products += cross_products(design, curvature[rows])
        sandwich += _weighted_squares(design[:-1], squares[rows])
    return products, sandwich


def _squared_weights(training: Training) -> Floats:
    """For each pattern, the sums of its rows' squared weights times 1, the outcome and its square."""
    problem, rows = training.problem, training.rows
    squares, outcome = problem.weight[rows] ** 2 / problem.row_count, problem.outcome[rows]
    sums = [np.bincount(problem.pattern[rows], squares * outcome**power) for power in range(3)]
    return np.array(sums, np.float64).take(training.totals.patterns, axis=1)


@kernel
def _weighted_squares(design: Floats, weight: Floats) -> Floats:
    sums = np.zeros(len(design))
    for term in range(len(design)):
        values, total = design[term], 0.0
        for row in range(len(weight)):
            total += weight[row] * values[row] ** 2
        sums[term] = total
    return sums
