"""Weighted linear and logistic regression by Newton's method: the kernels that all GLMs here share."""

import math

import numpy as np

from paribus.core.arrays import Bools, Floats, by_term
from paribus.core.compiled import kernel
from paribus.core.errors import FitError
from paribus.core.links import expit
from paribus.learners.columns import cross_products
from paribus.learners.logistic import Logistic, logistic_deviance, logistic_score

_ROWS_IN_CACHE = 256
_ALIASED = 1e-11  # A column is aliased when the earlier ones leave less than this share of it.
_TOLERANCE = 1e-11
_MOST_STEPS = 1_000


@kernel
def gram(design: Floats, weight: Floats) -> Floats:
    """The weighted cross-products of a design that is stored by row. `cross_products` is for one stored by term."""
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
def inner(one: Floats, other: Floats) -> float:
    total = 0.0
    for place in range(len(one)):
        total += one[place] * other[place]
    return total


@kernel
def newton_step(information: Floats, score: Floats, precision: Floats, here: Floats) -> tuple[Floats, float, Floats]:
    """Under a normal prior: the step, the deviance that it should gain, and the posterior's Cholesky factor."""
    posterior, pull = information.copy(), np.empty(len(here))
    for term in range(len(here)):
        posterior[term, term] += precision[term]
        pull[term] = score[term] - precision[term] * here[term]
    factor = cholesky(posterior)
    step = solve(factor, pull)
    return step, inner(step, pull), factor


@kernel
def advance(data: Logistic, precision: Floats, here: Floats, step: Floats, gain: float, curvature: Floats) -> Floats:
    """Move `here` by the step, halved while it goes well past the top on its line and downhill. Gives the score."""
    trial, deviance = np.empty(len(here)), np.nan
    for halvings in range(60):
        length, along, rise = 0.5**halvings, 0.0, 0.0
        for term in range(len(here)):
            trial[term] = here[term] + length * step[term]
        score = logistic_score(data, trial, curvature)
        for term in range(len(here)):
            along += length * step[term] * (score[term] - precision[term] * trial[term])
            rise += precision[term] * (trial[term] ** 2 - here[term] ** 2)
        if along >= -0.01 * length * gain:
            break
        if halvings == 0:
            deviance = logistic_deviance(data, here)
        if logistic_deviance(data, trial) + rise <= deviance * (1 + 1e-12):
            break
    for term in range(len(here)):
        here[term] = trial[term]
    return score


@kernel
def logistic_mode(
    data: Logistic, start: Floats, precision: Floats, enough: float, gain: float
) -> tuple[Floats, Floats]:
    """The mode under a normal prior, or NaN, and the Cholesky factor of the information near it.

    It stops when the next step would gain no more than `enough`. `gain` is that of any step that led to `start`.
    """
    here, curvature = start.copy(), np.empty(len(data.outcome))
    score = logistic_score(data, here, curvature)
    for _ in range(_MOST_STEPS):
        last_gain = gain
        step, gain, factor = newton_step(cross_products(data.columns, curvature), score, precision, here)
        # Where gains are shrinking quadratically, the next can be foreseen and need not be computed.
        if gain <= enough or gain**3 <= 1e-6 * enough * last_gain**2:
            for term in range(len(here)):
                here[term] += step[term]
            return here, factor
        score = advance(data, precision, here, step, gain, curvature)
    here[0] = np.nan
    return here, factor


def converged(coefficients: Floats) -> Floats:
    if math.isnan(coefficients.sum()):
        raise FitError("the logistic regression did not converge")
    return coefficients


def enough_gain(weight: Floats, tolerance: float = _TOLERANCE) -> float:
    return tolerance * math.log(4) * float(weight.sum())


def regress(design: Floats, outcome: Floats, weight: Floats, binary: bool, tolerance: float = _TOLERANCE) -> Floats:
    """Unpenalised coefficients. Under separation the fit stops once the deviance no longer falls."""
    columns = by_term(design)
    if not binary:
        return solve(cholesky(cross_products(columns, weight)), columns @ (weight * outcome))
    flat, data = np.zeros(len(columns)), Logistic(columns, outcome, weight)
    return converged(logistic_mode(data, flat, flat, enough_gain(weight, tolerance), 0.0)[0])


def mean_of(linear: Floats, binary: bool) -> Floats:
    return expit(linear) if binary else linear


def predict(design: Floats, coefficients: Floats, binary: bool) -> Floats:
    return mean_of(design @ coefficients, binary)


def independent_columns(design: Floats) -> Bools:
    """Which columns the earlier ones do not determine."""
    independent: Bools = np.diag(cholesky(gram(design, np.ones(len(design))))) > 0
    return independent
