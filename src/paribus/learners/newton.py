"""Weighted linear and logistic regression by Newton's method: the kernels that all GLMs here share."""

import math
from collections.abc import Callable

import numpy as np

from paribus.core.arrays import Bools, Floats
from paribus.core.compiled import kernel
from paribus.core.errors import FitError
from paribus.core.links import expit
from paribus.learners.logistic import deviance_of, fit_of_few_terms, fit_of_rows

# From parameters to the log likelihood, the score and the information. The first and last are computed if called.
Likelihood = Callable[[Floats], tuple[Callable[[], float], Floats, Callable[[], Floats]]]

_ROWS_IN_CACHE = 256
_ALIASED = 1e-11  # A column is aliased when the earlier ones leave less than this share of it.
_FEW_TERMS = 12
_MOST_STEPS = 1_000


@kernel
def gram(design: Floats, weight: Floats) -> Floats:
    """The weighted cross-products of the columns."""
    rows, terms = design.shape
    products = np.zeros((terms, terms))
    scaled = np.empty((min(rows, _ROWS_IN_CACHE), terms))
    for start in range(0, rows, _ROWS_IN_CACHE):
        size = min(_ROWS_IN_CACHE, rows - start)
        for row in range(size):
            for term in range(terms):
                scaled[row, term] = weight[start + row] * design[start + row, term]
        part = np.dot(scaled[:size].T, design[start : start + size])
        for term in range(terms):
            for other in range(terms):
                products[term, other] += part[term, other]
    return products


@kernel
def cholesky(matrix: Floats) -> Floats:
    """The lower factor. An aliased column is all zero in it, and `solve` gives it a zero."""
    terms = len(matrix)
    factor = np.zeros((terms, terms))
    for column in range(terms):
        remaining = matrix[column, column]
        for earlier in range(column):
            remaining -= factor[column, earlier] ** 2
        if not remaining > _ALIASED * matrix[column, column]:
            continue
        factor[column, column] = math.sqrt(remaining)
        for row in range(column + 1, terms):
            value = matrix[row, column]
            for earlier in range(column):
                value -= factor[row, earlier] * factor[column, earlier]
            factor[row, column] = value / factor[column, column]
    return factor


@kernel
def solve(factor: Floats, right_side: Floats) -> Floats:
    terms = len(factor)
    solution = np.zeros(terms)
    for row in range(terms):
        if factor[row, row] > 0:
            value = right_side[row]
            for earlier in range(row):
                value -= factor[row, earlier] * solution[earlier]
            solution[row] = value / factor[row, row]
    for row in range(terms - 1, -1, -1):
        if factor[row, row] > 0:
            solution[row] /= factor[row, row]
            for earlier in range(row):
                solution[earlier] -= factor[row, earlier] * solution[row]
    return solution


@kernel
def inverse_diagonal(factor: Floats) -> Floats:
    terms = len(factor)
    diagonal = np.zeros(terms)
    column = np.zeros(terms)
    for term in range(terms):
        for row in range(term, terms):
            value = 1.0 if row == term else 0.0
            for earlier in range(term, row):
                value -= factor[row, earlier] * column[earlier]
            column[row] = value / factor[row, row] if factor[row, row] > 0 else 0.0
            diagonal[term] += column[row] ** 2
    return diagonal


@kernel
def logistic_fit_at(
    design: Floats, outcome: Floats, weight: Floats, coefficients: Floats
) -> tuple[float, Floats, Floats]:
    """The deviance, the score, and each row's weight in the information matrix."""
    log_odds, residual, curvature = np.dot(design, coefficients), np.empty(len(design)), np.empty(len(design))
    fit_of_rows(log_odds, outcome, weight, residual, curvature)
    return deviance_of(log_odds, outcome, weight), np.dot(residual, design), curvature


def logistic_likelihood(design: Floats, outcome: Floats, weight: Floats) -> Likelihood:
    few = design.shape[1] <= _FEW_TERMS
    design = np.asfortranarray(design) if few else np.ascontiguousarray(design)

    def likelihood(coefficients: Floats) -> tuple[Callable[[], float], Floats, Callable[[], Floats]]:
        if few:
            score, information = fit_of_few_terms(design.T, outcome, weight, coefficients)
            return lambda: -deviance_of(design @ coefficients, outcome, weight) / 2, score, lambda: information
        log_odds, (residual, curvature) = design @ coefficients, np.empty((2, len(design)))
        fit_of_rows(log_odds, outcome, weight, residual, curvature)
        return lambda: -deviance_of(log_odds, outcome, weight) / 2, residual @ design, lambda: gram(design, curvature)

    return likelihood


def climb(likelihood: Likelihood, start: Floats, precision: Floats, enough: float) -> tuple[Floats, Floats]:
    """The mode under a normal prior, and the Cholesky factor of the information near it.

    It stops when the next step would gain no more than `enough`, in deviance. A step is halved if it has gone well
    past the top on its line, and downhill.
    """
    best = trial = start
    step, gain, prior = 0 * start, 0.0, np.diag(precision)
    height: Callable[[], float] = lambda: -np.inf  # noqa: E731
    for _ in range(_MOST_STEPS):
        value, score, information = likelihood(trial)
        score = score - precision * trial
        if step @ score >= -0.01 * gain or value() - precision @ trial**2 / 2 >= height() - precision @ best**2 / 2:
            factor = cholesky(information() + prior)
            best, height, step = trial, value, solve(factor, score)
            gain, last_gain = float(step @ score), gain
            # Where gains are shrinking quadratically, the next can be foreseen and need not be computed.
            if gain <= enough or gain**3 <= 1e-6 * enough * last_gain**2:
                return best + step, factor
        else:
            step = step / 2
        trial = best + step
    raise FitError("the logistic regression did not converge")


def logistic_step(
    design: Floats, outcome: Floats, weight: Floats, start: Floats, step: Floats, penalty: Floats, deviance: float
) -> tuple[Floats, float, Floats, Floats]:
    """Halve a step until the penalised deviance falls. Returns the coefficients and the fit at them."""
    ceiling = (deviance + penalty @ start**2) * (1 + 1e-12)
    for halvings in range(60):
        coefficients = start + step / 2**halvings
        fit = logistic_fit_at(design, outcome, weight, coefficients)
        if fit[0] + penalty @ coefficients**2 <= ceiling:
            return coefficients, *fit
    raise FitError("the logistic regression did not converge")


def regress(
    design: Floats, outcome: Floats, weight: Floats, binary: bool, tolerance: float = 1e-11, start: Floats | None = None
) -> Floats:
    """Unpenalised coefficients. Under separation the fit stops once the deviance no longer falls."""
    if not binary:
        return solve(cholesky(gram(np.ascontiguousarray(design), weight)), (weight * outcome) @ design)
    flat, enough = np.zeros(design.shape[1]), tolerance * math.log(4) * float(weight.sum())
    return climb(logistic_likelihood(design, outcome, weight), flat if start is None else start, flat, enough)[0]


def predict(design: Floats, coefficients: Floats, binary: bool) -> Floats:
    linear: Floats = design @ coefficients
    return expit(linear) if binary else linear


def independent_columns(design: Floats) -> Bools:
    """Which columns the earlier ones do not determine."""
    independent: Bools = np.diag(cholesky(gram(design, np.ones(len(design))))) > 0
    return independent
