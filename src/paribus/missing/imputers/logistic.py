"""Bayesian logistic regression, for a variable with two levels."""

import numpy as np

from paribus.core.arrays import Floats, expit
from paribus.learners.newton import gram, logistic_fit_at
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.posterior import draw_parameters


def logistic(equation: Equation, random: np.random.Generator) -> Floats:
    design, ones = equation.seen, np.ones(len(equation.seen))

    def likelihood(coefficients: Floats) -> tuple[float, Floats, Floats]:
        deviance, score, curvature = logistic_fit_at(design, equation.target, ones, coefficients)
        return -deviance / 2, score, gram(design, curvature)

    drawn = draw_parameters(likelihood, np.zeros(design.shape[1]), equation.precision, equation, random)
    return (random.random(len(equation.wanted)) < expit(equation.wanted @ drawn)).astype(np.float64)
