"""Regression for a mean that a link keeps between 0 and 1, while the outcomes may fall anywhere.

The residuals are made orthogonal to every term, as in logistic regression. Least squares on the link's scale can
instead ignore an arm's few events and send its risk to 0.
"""

import math

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import kernel
from paribus.learners.newton import cholesky, gram, solve

_MOST_STEPS = 2_000
_BOLD_STEPS = 40
# A group's outcomes may average below 0, which no mean can match. A slight slope added to the link absorbs that.
_LEAK = 1e-6


@kernel
def linked_means(design: Floats, coefficients: Floats, logit: bool) -> Floats:
    """Each row's mean under the logit or the complementary log-log link and its slope; then both with the leak."""
    means = np.empty((4, len(design)))
    for row in range(len(design)):
        linear = 0.0
        for term in range(len(coefficients)):
            linear += design[row, term] * coefficients[term]
        rate = math.exp(min(linear, 300.0))
        spared = 1 / (1 + rate) if logit else math.exp(-rate)
        slope = rate * spared * (spared if logit else 1.0)
        means[0, row], means[1, row] = 1 - spared, slope
        means[2, row], means[3, row] = 1 - spared + _LEAK * linear, slope + _LEAK
    return means


@kernel
def linked_regression(design: Floats, outcome: Floats, weight: Floats, logit: bool) -> Floats:
    """The coefficients by Newton's method, or NaN. A step is halved while it passes the solution on its line."""
    rows, terms = design.shape
    best, trial, move, curvature = np.zeros(terms), np.zeros(terms), np.zeros(terms), np.empty(rows)
    gain, length, total = np.inf, 1.0, weight.sum()
    for step in range(_MOST_STEPS):
        means, score, along = linked_means(design, trial, logit), np.zeros(terms), 0.0
        for row in range(rows):
            curvature[row] = weight[row] * means[3, row]
            for term in range(terms):
                score[term] += weight[row] * (outcome[row] - means[2, row]) * design[row, term]
        for term in range(terms):
            along += move[term] * score[term]
        if along >= (-0.1 * gain if step < _BOLD_STEPS else 0.0):
            move, gain, length = solve(cholesky(gram(design, curvature)), score), 0.0, 1.0
            for term in range(terms):
                best[term] = trial[term]
                gain += move[term] * score[term]
        else:
            length /= 2
        for term in range(terms):
            trial[term] = best[term] + length * move[term]
        if gain < 1e-13 * total:
            return trial
    return np.full(terms, np.nan)
