"""An additive model of penalised cubic splines, each as smooth as REML finds (Wood and Fasiolo 2017)."""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.errors import FitError
from paribus.core.limits import design_too_large
from paribus.core.splines import natural_spline
from paribus.core.streams import Stream
from paribus.learners.adaptive_ridge import adaptive_ridge
from paribus.learners.glm import glm
from paribus.learners.newton import predict
from paribus.learners.problem import Problem, Training

_MOST_KNOTS = 10
_FEWEST_VALUES = 5  # A feature with fewer stays linear.
_FIRST_PRECISION = 100.0


def gam(training: Training, wanted: Ints, stream: Stream) -> Floats:
    problem, totals = training.problem, training.totals
    design, smooth = problem.remember("splines", lambda: _spline_design(problem))
    if not len(smooth):
        return glm(training, wanted, stream)
    linear = design.shape[1] - len(smooth)
    noise = 1.0 if problem.binary else totals.sum_of_squares / totals.weight.sum()

    def restricted_likelihood(coefficients: Floats, variances: Floats, precision: Floats) -> Floats:
        """A smooth's prior precision is its degrees of freedom over its squared coefficients."""
        freedom = np.bincount(smooth, 1 - precision[linear:] * variances[linear:])
        size = np.bincount(smooth, coefficients[linear:] ** 2)
        updated = np.clip(noise * freedom / np.maximum(size, 1e-300), 1e-6, 1e10) / noise
        return np.concatenate([precision[:linear], updated[smooth]])

    precision = np.concatenate([np.zeros(linear), np.full(len(smooth), _FIRST_PRECISION / noise)])
    coefficients = adaptive_ridge(design[totals.patterns], totals, problem.binary, precision, restricted_likelihood)
    return predict(design[wanted], coefficients, problem.binary)


def _spline_design(problem: Problem) -> tuple[Floats, Ints]:
    """Linear terms and then each feature's curved terms, with the smooth that each of those belongs to."""
    linear = problem.main_effects
    knots = {}
    for feature, column in enumerate(linear.T):
        values = np.unique(column)
        if len(values) >= _FEWEST_VALUES:
            knots[feature] = np.quantile(values, np.linspace(0, 1, min(_MOST_KNOTS, len(values))))
    sizes = [len(placed) - 2 for placed in knots.values()]
    if reason := design_too_large(len(linear), linear.shape[1] + sum(sizes)):
        raise FitError(reason)
    curved = [_curved_terms(linear[:, feature], placed) for feature, placed in knots.items()]
    smooth = np.repeat(np.arange(len(sizes)), np.array(sizes, np.int64))
    return np.ascontiguousarray(np.column_stack([linear, *curved])), smooth


def _curved_terms(column: Floats, knots: Floats) -> Floats:
    """The spline less its straight line, turned so that its penalty is a plain sum of squares."""
    basis, penalty = natural_spline(column, knots)
    roughness, directions = np.linalg.eigh(penalty)
    terms: Floats = basis @ (directions[:, 2:] / np.sqrt(np.maximum(roughness[2:], 1e-14 * roughness[-1])))
    terms -= terms.mean(axis=0)
    terms -= np.outer(column, column @ terms / len(column))
    return terms / float(np.sqrt(np.sum(terms**2) / len(column)))
