"""The lasso along a path of penalties (Friedman, Hastie and Tibshirani 2010), chosen by cross-validation."""

import math

import numpy as np

from paribus.core.arrays import Floats, by_term
from paribus.core.compiled import kernel
from paribus.core.errors import FitError
from paribus.core.links import logit
from paribus.core.streams import Stream
from paribus.learners.columns import add_moments, cross_products
from paribus.learners.logistic import Logistic, logistic_score
from paribus.learners.newton import predict
from paribus.learners.problem import Predictor, Problem, Training
from paribus.learners.totals import Totals

# Relative to the outcome's SD, which no useful penalty exceeds. A grid that does not follow the data lets
# folds share their fits.
PENALTIES = np.geomspace(1, 1e-4, 100)

_SETTLED = 1e-8  # A step's squared effect on the fit, as a share of the outcome's variance.
_SATURATED = 1e-2  # With more terms than rows, the path ends at this share of its first active penalty.
_NEGLIGIBLE = 1e-3  # The path ends once a penalty moves the fit by less than this many squared SEs.
_LEAST_CURVATURE = 1e-5  # Of a row, so that steps stay finite under separation.
_MOST_SWEEPS = 100_000
_MOST_STEPS = 100


def lasso(training: Training, stream: Stream) -> Predictor:
    problem = training.problem
    loss = np.zeros(len(PENALTIES))
    for inner, held_out in training.inner_splits():
        loss += _deviance(problem, held_out.totals, _remembered_path(inner))
    coefficients = _remembered_path(training)[np.argmin(loss)]
    design_of, binary = problem.main_effects_of, problem.binary
    return lambda features: predict(design_of(features), coefficients, binary)


def _remembered_path(training: Training) -> Floats:
    return training.remember("lasso", lambda: path(training))


def _deviance(problem: Problem, totals: Totals, coefficients: Floats) -> Floats:
    deviance = np.zeros(len(coefficients))
    for start in range(0, len(totals.patterns), 4096):
        rows = slice(start, start + 4096)
        linear, outcome = coefficients @ problem.main_effects[totals.patterns[rows]].T, totals.mean[rows]
        if problem.binary:
            loss = np.maximum(linear, 0) + np.log1p(np.exp(-np.abs(linear))) - outcome * linear
        else:
            loss = (linear - outcome) ** 2
        deviance += loss @ totals.weight[rows]
    return deviance


def path(training: Training) -> Floats:
    """Coefficients of `problem.main_effects`, a row for each penalty."""
    problem, totals = training.problem, training.totals
    columns = problem.remember("main effects by term", lambda: by_term(problem.main_effects)).take(totals.patterns, 1)
    count = totals.total_weight
    data = Logistic(columns, totals.mean, totals.weight / count)
    variance = totals.sum_of_squares / count
    if variance < 1e-14:
        constant = np.zeros((len(PENALTIES), len(columns)))
        constant[:, 0] = logit(np.clip(totals.mean[:1], 1e-9, 1 - 1e-9))[0] if problem.binary else totals.mean[0]
        return constant
    products = cross_products(columns, data.weight)
    spread = np.sqrt(np.maximum(np.diag(products) - products[0] ** 2, 0))
    outcome_sd = math.sqrt(problem.totals.sum_of_squares / problem.totals.total_weight)
    coefficients, converged = _follow_path(
        data, problem.binary, products, spread, PENALTIES * outcome_sd, variance, count
    )
    if not converged:
        raise FitError("its path did not converge")
    return coefficients


@kernel
def _descend(
    information: Floats, gradient: Floats, spread: Floats, penalty: float, coefficients: Floats, enough: float
) -> bool:
    """Coordinate descent on a quadratic, with the intercept profiled out. Updates `gradient` in step."""
    terms = len(coefficients)
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for term in range(terms):
            centre = information[term, 0] / information[0, 0] if term else 0.0
            curvature = information[term, term] - centre * information[term, 0]
            if term and (spread[term] < 1e-6 or curvature <= 0):
                continue
            pull = gradient[term] - centre * gradient[0] + curvature * coefficients[term]
            threshold = penalty * spread[term] if term else 0.0
            change = math.copysign(max(abs(pull) - threshold, 0.0), pull) / curvature - coefficients[term]
            if change != 0:
                coefficients[term] += change
                coefficients[0] -= centre * change
                for other in range(terms):
                    gradient[other] -= change * (information[term, other] - centre * information[0, other])
                largest = max(largest, curvature * change * change)
        if largest < enough:
            return True
    return False


@kernel
def _squared_move(information: Floats, start: Floats, end: Floats) -> float:
    total = 0.0
    for term in range(len(start)):
        if end[term] != start[term]:
            for other in range(len(start)):
                total += (end[term] - start[term]) * information[term, other] * (end[other] - start[other])
    return total


@kernel
def _follow_path(
    data: Logistic,
    binary: bool,
    information: Floats,
    spread: Floats,
    penalties: Floats,
    variance: float,
    count: float,
) -> tuple[Floats, bool]:
    """Each fit starts from the last, and keeps the last information matrix while that still serves."""
    terms, rows = data.columns.shape
    solutions, coefficients, gradient = np.zeros((len(penalties), terms)), np.zeros(terms), np.zeros(terms)
    start, curvature, dispersion = np.zeros(terms), np.empty(rows), 1.0 if binary else variance
    for row in range(rows):
        curvature[row] = data.weight[row] * data.outcome[row]
    add_moments(data.columns, curvature, 0, gradient)
    if binary:  # With only an intercept, every row has the same risk.
        risk = gradient[0]
        coefficients[0] = math.log(risk / (1 - risk))
        for term in range(terms):
            gradient[term] -= risk * information[0, term]
        for term in range(terms):
            for other in range(terms):
                information[term, other] *= max(risk * (1 - risk), _LEAST_CURVATURE)
    first_active = 0.0
    ended = False
    for index in range(len(penalties)):
        penalty = penalties[index]
        for step in range(0 if ended else _MOST_STEPS):
            for term in range(terms):
                start[term] = coefficients[term]
            if not _descend(information, gradient, spread, penalty, coefficients, _SETTLED * variance):
                return solutions, False
            if not binary:
                break
            moved = _squared_move(information, start, coefficients)
            if moved > 0:
                gradient = logistic_score(data, coefficients, curvature)
            if moved > 0 and step > 1:
                for row in range(rows):
                    curvature[row] = max(curvature[row], _LEAST_CURVATURE * data.weight[row])
                information = cross_products(data.columns, curvature)
            if moved * count < _NEGLIGIBLE:
                break
            if step == _MOST_STEPS - 1:
                return solutions, False
        for term in range(terms):
            solutions[index, term] = coefficients[term]
            if term and coefficients[term] != 0 and first_active == 0:
                first_active = penalty
        if not ended and penalty < first_active / 10:
            moved = _squared_move(information, solutions[index - 1], coefficients)
            is_still = moved * count < _NEGLIGIBLE * dispersion / 10
            ended = is_still or (terms > count and penalty < _SATURATED * first_active)
    return solutions, True
