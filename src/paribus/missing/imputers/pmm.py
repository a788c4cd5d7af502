"""Predictive mean matching (Little 1988): a missing value is taken from a row whose predicted mean is near its own."""

import math

import numpy as np

from paribus.core.arrays import Floats, Ints, by_term
from paribus.core.compiled import kernel
from paribus.learners.columns import cross_products
from paribus.learners.likelihoods import climb, exponential_means, poisson_likelihood
from paribus.learners.newton import cholesky, solve
from paribus.missing.imputers.donors import pass_those_below, pick_by_weight
from paribus.missing.imputers.equation import Equation, Mode
from paribus.missing.imputers.linear import draw_regression
from paribus.missing.imputers.posterior import NEAR_ENOUGH, found

_DONORS = 5
_RESOLUTION = 1e-9  # Means this near, in SDs of the variable or in logs, are tied.
_REACH = 0.5  # In residual SDs.
_LEAST_VARIATION = 1e-3  # An SD over a mean. A fixed follow-up may vary by rounding alone.


def pmm(equation: Equation, random: np.random.Generator) -> Floats:
    fitted, drawn, residual_sd = draw_regression(equation, random)
    centre, unit = equation.centre, _RESOLUTION * equation.spread
    # Several draws for one row must be as good as independent, which five donors would not make them.
    reach = _REACH * residual_sd / unit if equation.times > 1 else 0
    donors = _donors((fitted - centre) / unit, (equation.predicted(drawn) - centre) / unit, random, reach)
    return equation.target[donors]


def poisson_pmm(equation: Equation, random: np.random.Generator) -> Floats:
    """For a count or a person-time. Least squares would serve the large means, and confuse the small ones."""
    # With its variance equal to its mean, the prior weighs the same in any unit.
    dispersion = equation.centre * max(equation.spread / equation.centre, _LEAST_VARIATION) ** 2
    design, target, precision = equation.seen, equation.target / dispersion, equation.precision
    likelihood, start = poisson_likelihood(design, target, np.ones(len(target))), np.zeros(len(precision))
    start[0] = math.log(target.mean())
    mode, factor = found(Mode(*climb(likelihood, start, precision, NEAR_ENOUGH)))
    # The draw has the sandwich variance, which is right however dispersed the values are.
    meat = cross_products(by_term(design), (target - exponential_means(design, mode)) ** 2) + np.diag(precision)
    loadings = equation.wanted @ np.column_stack([solve(factor, column) for column in cholesky(meat).T.copy()])
    # Noise in a log would raise the mean by half its variance, which is much when events are few for the terms.
    noise = loadings @ random.standard_normal(len(mode)) - np.sum(loadings**2, axis=1) / 2
    predicted = equation.wanted @ mode + noise
    return equation.target[_donors(design @ mode / _RESOLUTION, predicted / _RESOLUTION, random)]


def _donors(fitted: Floats, predicted: Floats, random: np.random.Generator, reach: float = 0) -> Ints:
    """Means that round to the same whole number are tied. A donor with few ties may move as far as `reach`."""
    fitted = np.rint(fitted)
    order, missing = fitted.argsort(), len(predicted)
    fitted, donors, lasts = fitted[order], np.zeros(missing, np.int64), np.full(missing, len(order))
    weights, nearness = random.standard_exponential(len(order)), random.integers(min(_DONORS, len(order)), size=missing)
    pass_those_below(fitted, predicted, donors, lasts)
    _match(fitted, predicted, nearness, donors, lasts)
    ties = lasts - donors
    # With discrete predictors many rows tie. All of them are donors, with the weights of a Bayesian bootstrap.
    pick_by_weight(weights, random.random(missing), donors, lasts)
    if reach:
        most, last = math.isqrt(len(order)), len(order) - 1
        steps = random.integers(-most, most + 1, missing)
        moved = last - np.abs(last - np.abs(donors + steps))  # Reflected at the ends.
        donors = np.where((ties < 2 * most) & (np.abs(fitted[moved] - fitted[donors]) < reach), moved, donors)
    return order[donors]


@kernel
def _match(fitted: Floats, predicted: Floats, nearness: Ints, places: Ints, lasts: Ints) -> None:
    """From each predicted mean's place among the sorted ones, to the ties of the nearest but `nearness`."""
    rows = len(fitted)
    for turn in range(_DONORS):  # The `turn` nearest begin at `places`, and the next is just below or above them.
        for row in range(len(predicted)):
            below, above = places[row] - 1, places[row] + turn
            down = predicted[row] - fitted[np.uint64(max(below, 0))]
            up = fitted[np.uint64(min(above, rows - 1))] - predicted[row]
            goes_down = (below >= 0) & ((above >= rows) | (down < up))
            places[row] += turn * ((turn == nearness[row]) & ~goes_down) - ((turn <= nearness[row]) & goes_down)
    first, last = np.empty(rows, np.int64), np.empty(rows, np.int64)  # Of each one's run of ties.
    first[0], last[-1] = 0, rows - 1
    for place in range(1, rows):
        back = rows - 1 - place
        first[place] = first[place - 1] if fitted[place] == fitted[place - 1] else place
        last[back] = last[back + 1] if fitted[back] == fitted[back + 1] else back
    for row in range(len(predicted)):
        places[row], lasts[row] = first[places[row]], last[places[row]]
