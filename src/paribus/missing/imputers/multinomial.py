"""Bayesian multinomial regression, for categories with no order."""

import itertools

import numpy as np
from scipy.special import log_softmax

from paribus.core.arrays import Floats
from paribus.learners.newton import gram
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.posterior import draw_parameters


def multinomial(equation: Equation, random: np.random.Generator) -> Floats:
    """The first level, which is the commonest, is the reference."""
    design, others = equation.seen, equation.levels - 1
    terms, chosen = design.shape[1], equation.target[:, None] == np.arange(equation.levels)

    def log_chances(rows: Floats, coefficients: Floats) -> Floats:
        linear = rows @ coefficients.reshape(others, terms).T
        return np.asarray(log_softmax(np.column_stack([np.zeros(len(rows)), linear]), axis=1))

    def likelihood(coefficients: Floats) -> tuple[float, Floats, Floats]:
        logs = log_chances(design, coefficients)
        chance = np.exp(logs[:, 1:].T)
        information = np.empty((others, terms, others, terms))
        for one, other in itertools.combinations_with_replacement(range(others), 2):
            block = gram(design, chance[one] * ((one == other) - chance[other]))
            information[one, :, other], information[other, :, one] = block, block
        score = ((chosen[:, 1:].T - chance) @ design).ravel()
        return float(logs[chosen].sum()), score, information.reshape(len(score), len(score))

    drawn = draw_parameters(likelihood, np.zeros(others * terms), np.tile(equation.precision, others), equation, random)
    cumulative = np.exp(log_chances(equation.wanted, drawn))[:, :-1].cumsum(axis=1)
    return np.asarray(np.sum(random.random((len(cumulative), 1)) > cumulative, axis=1), np.float64)
