"""Linear or logistic regression on main effects, or on those and all their pairwise products."""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.errors import FitError
from paribus.core.limits import design_too_large
from paribus.core.streams import Stream
from paribus.learners.newton import independent_columns, predict, regress
from paribus.learners.problem import Problem, Training

_TOLERANCE = 1e-8  # Ample for prediction, and it saves steps under separation.


def glm(training: Training, wanted: Ints, stream: Stream) -> Floats:
    return fit_and_predict(training.problem.main_effects, training, wanted)


def glm_interaction(training: Training, wanted: Ints, stream: Stream) -> Floats:
    problem = training.problem
    return fit_and_predict(problem.remember("pairwise", lambda: _pairwise(problem)), training, wanted)


def fit_and_predict(design: Floats, training: Training, wanted: Ints) -> Floats:
    totals, binary = training.totals, training.problem.binary
    coefficients = regress(design[totals.patterns], totals.mean, totals.weight, binary, _TOLERANCE)
    return predict(design[wanted], coefficients, binary)


def _pairwise(problem: Problem) -> Floats:
    main = problem.main_effects
    first, second = np.triu_indices(main.shape[1] - 1, 1)
    if reason := design_too_large(len(main), main.shape[1] + len(first)):
        raise FitError(reason)
    design = np.ascontiguousarray(np.column_stack([main, main[:, first + 1] * main[:, second + 1]]))
    return np.ascontiguousarray(design[:, independent_columns(design)])
