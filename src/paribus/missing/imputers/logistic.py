"""Bayesian logistic regression, for a variable with two levels."""

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.links import expit
from paribus.learners.newton import logistic_likelihood
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.posterior import draw_parameters


def logistic(equation: Equation, random: np.random.Generator) -> Floats:
    chance = expit(equation.wanted @ draw_log_odds(equation, random))
    return (random.random(len(chance)) < chance).astype(np.float64)


def draw_log_odds(equation: Equation, random: np.random.Generator) -> Floats:
    likelihood = logistic_likelihood(equation.seen, equation.target, np.ones(len(equation.target)))
    return draw_parameters(likelihood, np.zeros(len(equation.precision)), equation.precision, equation, random)
