"""Least squares for a mean that a link keeps between 0 and 1, while the outcomes may fall anywhere.

This is the usual estimating equation for pseudo-observations (Andersen and Perme 2010).
"""

import math

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import kernel
from paribus.learners.newton import cholesky, gram, solve

_MOST_STEPS = 1_000


@kernel
def linked_means(design: Floats, coefficients: Floats, logit: bool) -> Floats:
    """Each row's mean under the logit or the complementary log-log link, and its first two derivatives."""
    means = np.empty((3, len(design)))
    for row in range(len(design)):
        linear = 0.0
        for term in range(len(coefficients)):
            linear += design[row, term] * coefficients[term]
        rate = math.exp(min(linear, 300.0))
        spared = 1 / (1 + rate) if logit else math.exp(-rate)
        slope = rate * spared * (spared if logit else 1.0)
        means[0, row], means[1, row] = 1 - spared, slope
        means[2, row] = slope * (2 * spared - 1 if logit else 1 - rate)
    return means


@kernel
def _damped_factor(information: Floats, damping: float) -> Floats:
    """Empty unless the damping makes the matrix positive definite, as it need not be far from the fit."""
    damped = information.copy()
    for term in range(len(damped)):
        damped[term, term] += damping
    factor = cholesky(damped)
    for term in range(len(damped)):
        if factor[term, term] == 0:
            return np.empty((0, 0))
    return factor


@kernel
def linked_least_squares(design: Floats, outcome: Floats, weight: Floats, logit: bool) -> Floats:
    """The coefficients by Levenberg's method, or NaN. The design's first column is constant."""
    rows, terms = design.shape
    total = level = 0.0
    for row in range(rows):
        total, level = total + weight[row], level + weight[row] * outcome[row]
    level = min(max(level / total, 1e-4), 1 - 1e-4)
    best, trial = np.zeros(terms), np.zeros(terms)
    trial[0] = math.log(level / (1 - level) if logit else -math.log(1 - level)) / design[0, 0]
    score, information, curvature = np.zeros(terms), np.zeros((terms, terms)), np.empty(rows)
    least, damping = np.inf, 1e-2 * level**2
    for _ in range(_MOST_STEPS):
        means, squares = linked_means(design, trial, logit), 0.0
        for row in range(rows):
            squares += weight[row] * (outcome[row] - means[0, row]) ** 2
        if squares <= least * (1 + 1e-14):
            for term in range(terms):
                best[term], score[term] = trial[term], 0.0
            for row in range(rows):
                residual = outcome[row] - means[0, row]
                curvature[row] = weight[row] * (means[1, row] ** 2 - residual * means[2, row])
                for term in range(terms):
                    score[term] += weight[row] * residual * means[1, row] * design[row, term]
            least, information, damping = squares, gram(design, curvature), max(damping / 4, 1e-14)
        else:
            damping *= 8
        factor = _damped_factor(information, damping * total)
        while not len(factor) and damping < 1e100:
            damping *= 8
            factor = _damped_factor(information, damping * total)
        if not len(factor):
            break
        move, gain = solve(factor, score), 0.0
        for term in range(terms):
            trial[term] = best[term] + move[term]
            gain += move[term] * score[term]
        if gain < 1e-15 * total:
            return trial
    return np.full(terms, np.nan)
