"""Poisson and multinomial likelihoods, and Newton's method for any likelihood."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from paribus.core.arrays import Floats, by_term
from paribus.core.errors import FitError
from paribus.learners.columns import cross_products
from paribus.learners.newton import enough_gain, newton_step, regress

# From parameters to the log likelihood, the score and the information. The first and last are computed if called.
Likelihood = Callable[[Floats], tuple[Callable[[], float], Floats, Callable[[], Floats]]]

_MOST_STEPS = 1_000
_MOST_LOG = 300


def climb(likelihood: Likelihood, start: Floats, precision: Floats, enough: float) -> tuple[Floats, Floats]:
    """The mode under a normal prior, or NaN, and the Cholesky factor of the information near it.

    A step is halved if it has gone well past the top on its line, and downhill.
    """
    best = trial = start
    step, gain = 0 * start, 0.0
    height: Callable[[], float] = lambda: -np.inf  # noqa: E731
    for _ in range(_MOST_STEPS):
        value, score, information = likelihood(trial)
        uphill = step @ (score - precision * trial) >= -0.01 * gain
        if uphill or value() - precision @ trial**2 / 2 >= height() - precision @ best**2 / 2:
            best, height = trial, value
            step, gain, factor = newton_step(information(), score, precision, trial)
            if gain <= enough:
                return best + step, factor
        else:
            step, gain = step / 2, gain / 2
        trial = best + step
    return best * np.nan, np.empty((0, 0))


def maximum(likelihood: Likelihood, start: Floats, weight: Floats) -> Floats:
    """Under separation the fit stops once the deviance no longer falls."""
    if math.isnan((found := climb(likelihood, start, 0 * start, enough_gain(weight))[0])[0]):
        raise FitError("the regression did not converge")
    return found


def exponential_means(design: Floats, coefficients: Floats) -> Floats:
    return np.exp(np.minimum(design @ coefficients, _MOST_LOG))


def poisson_likelihood(design: Floats, counts: Floats, weight: Floats) -> Likelihood:
    """The counts need not be whole."""
    columns = by_term(design)

    def likelihood(coefficients: Floats) -> tuple[Callable[[], float], Floats, Callable[[], Floats]]:
        means = exponential_means(design, coefficients)
        return (
            lambda: float(weight @ (counts * (design @ coefficients) - means)),
            columns @ (weight * (counts - means)),
            lambda: cross_products(columns, weight * means),
        )

    return likelihood


def poisson_regression(design: Floats, counts: Floats, weight: Floats, start: Floats | None = None) -> Floats:
    mean = float(weight @ counts / weight.sum()) or 1.0
    if start is None:
        start = regress(design, np.log((counts + mean) / 2), weight, binary=False)
    return maximum(poisson_likelihood(design, counts, weight), start, weight * mean)


def log_probabilities(design: Floats, coefficients: Floats) -> Floats:
    """Shape (levels, rows). The coefficients are those of each level but the first, one level after another."""
    linear = np.vstack([np.zeros(len(design)), coefficients.reshape(-1, design.shape[1]) @ design.T])
    linear -= linear.max(axis=0)
    return np.asarray(linear - np.log(np.exp(linear).sum(axis=0)))


def multinomial_likelihood(design: Floats, chosen: Floats, weight: Floats) -> Likelihood:
    """`chosen` has shape (levels, rows)."""
    columns, others, terms = by_term(design), len(chosen) - 1, design.shape[1]

    def information(probability: Floats) -> Floats:
        blocks = np.empty((others, terms, others, terms))
        for one, other in itertools.combinations_with_replacement(range(others), 2):
            block = cross_products(columns, weight * probability[one] * ((one == other) - probability[other]))
            blocks[one, :, other], blocks[other, :, one] = block, block
        return blocks.reshape(others * terms, -1)

    def likelihood(coefficients: Floats) -> tuple[Callable[[], float], Floats, Callable[[], Floats]]:
        logs = log_probabilities(design, coefficients)
        probability = np.exp(logs[1:])
        return (
            lambda: float(np.vdot(logs, chosen * weight)),
            (((chosen[1:] - probability) * weight) @ design).ravel(),
            lambda: information(probability),
        )

    return likelihood
