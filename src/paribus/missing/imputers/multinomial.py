"""Bayesian multinomial regression, for categories with no order."""

import numpy as np

from paribus.core.arrays import Floats
from paribus.learners.likelihoods import log_probabilities, multinomial_likelihood
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.posterior import draw_parameters, start_near


def multinomial(equation: Equation, random: np.random.Generator) -> Floats:
    """The first level, which is the commonest, is the reference."""
    chosen = (equation.target == np.arange(equation.levels)[:, None]).astype(np.float64)
    likelihood = multinomial_likelihood(equation.seen, chosen, np.ones(len(equation.target)))
    precision = np.tile(equation.precision, equation.levels - 1)
    start = start_near(equation.mode, lambda place: likelihood(place)[1], precision)
    drawn = draw_parameters(likelihood, start, precision, equation, random)
    cumulative = np.exp(log_probabilities(equation.wanted, drawn))[:-1].cumsum(axis=0)
    return np.asarray(np.sum(random.random(len(equation.wanted)) > cumulative, axis=0), np.float64)
