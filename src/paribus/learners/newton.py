"""Weighted linear and logistic regression by Newton's method: the kernels that all GLMs here share."""

import math

import numpy as np

from paribus.core.arrays import Bools, Floats, expit
from paribus.core.compiled import kernel
from paribus.core.errors import FitError

_ROWS_IN_CACHE = 256
_ALIASED = 1e-11  # A column is aliased when the earlier ones leave less than this share of it.
_MOST_STEPS = 200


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
    rows, terms = design.shape
    deviance = 0.0
    score = np.zeros(terms)
    curvature = np.empty(rows)
    for row in range(rows):
        log_odds = 0.0
        for term in range(terms):
            log_odds += design[row, term] * coefficients[term]
        odds_against = math.exp(-abs(log_odds))
        likelier = 1 / (1 + odds_against)
        probability = likelier if log_odds > 0 else likelier * odds_against
        deviance += 2 * weight[row] * (max(log_odds, 0.0) - outcome[row] * log_odds - math.log(likelier))
        curvature[row] = weight[row] * likelier * likelier * odds_against
        residual = weight[row] * (outcome[row] - probability)
        for term in range(terms):
            score[term] += residual * design[row, term]
    return deviance, score, curvature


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


def regress(design: Floats, outcome: Floats, weight: Floats, binary: bool, tolerance: float = 1e-11) -> Floats:
    """Unpenalised coefficients. Under separation the fit stops once the deviance no longer falls."""
    if not binary:
        return solve(cholesky(gram(design, weight)), (weight * outcome) @ design)
    coefficients = no_penalty = np.zeros(design.shape[1])
    deviance, score, curvature = logistic_fit_at(design, outcome, weight, coefficients)
    enough = tolerance * deviance
    for _ in range(_MOST_STEPS):
        step = solve(cholesky(gram(design, curvature)), score)
        before = deviance
        coefficients, deviance, score, curvature = logistic_step(
            design, outcome, weight, coefficients, step, no_penalty, deviance
        )
        if before - deviance <= enough:
            return coefficients
    raise FitError("the logistic regression did not converge")


def predict(design: Floats, coefficients: Floats, binary: bool) -> Floats:
    linear: Floats = design @ coefficients
    return expit(linear) if binary else linear


def independent_columns(design: Floats) -> Bools:
    """Which columns the earlier ones do not determine."""
    independent: Bools = np.diag(cholesky(gram(design, np.ones(len(design))))) > 0
    return independent
