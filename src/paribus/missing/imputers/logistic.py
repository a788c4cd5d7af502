"""Bayesian logistic regression, for a variable with two levels."""

import numpy as np

from paribus.core.arrays import Floats, expit
from paribus.learners.newton import gram, logistic_fit_at
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.posterior import Likelihood, draw_parameters


def logistic(equation: Equation, random: np.random.Generator) -> Floats:
    likelihood = logistic_likelihood(equation.seen, equation.target)
    drawn = draw_parameters(likelihood, np.zeros(len(equation.precision)), equation.precision, equation, random)
    return (random.random(len(equation.wanted)) < expit(equation.wanted @ drawn)).astype(np.float64)


def logistic_likelihood(design: Floats, target: Floats) -> Likelihood:
    ones = np.ones(len(design))

    def likelihood(coefficients: Floats) -> tuple[float, Floats, Floats]:
        deviance, score, curvature = logistic_fit_at(design, target, ones, coefficients)
        return -deviance / 2, score, gram(design, curvature)

    return likelihood
