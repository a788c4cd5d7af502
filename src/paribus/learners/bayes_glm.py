"""Regression with weakly informative Cauchy priors (Gelman, Jakulin, Pittau and Su 2008)."""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.streams import Stream
from paribus.learners.adaptive_ridge import adaptive_ridge
from paribus.learners.newton import predict
from paribus.learners.problem import Training

_SLOPE_SCALE = 2.5
_INTERCEPT_SCALE = 10.0


def bayes_glm(training: Training, wanted: Ints, stream: Stream) -> Floats:
    problem, totals = training.problem, training.totals
    features = problem.patterns[totals.patterns]
    share = totals.weight / totals.weight.sum()
    centre = share @ features
    # The priors are for inputs that are centred, and scaled by their range if binary and else by two SDs.
    low, high = features.min(axis=0), features.max(axis=0)
    two_valued = np.all((features == low) | (features == high), axis=0)
    unit = np.where(two_valued, high - low, 2 * np.sqrt(share @ (features - centre) ** 2))
    unit[unit == 0] = np.inf

    def design(rows: Floats) -> Floats:
        return np.ascontiguousarray(np.column_stack([np.ones(len(rows)), (rows - centre) / unit]))

    scale = np.array([_INTERCEPT_SCALE, *[_SLOPE_SCALE] * len(unit)])
    if not problem.binary:
        scale *= 2 * np.sqrt(totals.sum_of_squares / totals.weight.sum())

    def cauchy(coefficients: Floats, variances: Floats, precision: Floats) -> Floats:
        """The EM step for a Cauchy prior, seen as a normal one of unknown variance."""
        updated: Floats = 2 / (coefficients**2 + variances + scale**2)
        return updated

    coefficients = adaptive_ridge(design(features), totals, problem.binary, 1 / scale**2, cauchy)
    return predict(design(problem.patterns[wanted]), coefficients, problem.binary)
