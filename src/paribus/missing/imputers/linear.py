"""Bayesian linear regression (Rubin 1987)."""

import numpy as np

from paribus.core.arrays import Floats
from paribus.learners.newton import cholesky, gram, inverse_diagonal, solve
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.posterior import normal_noise


def linear(equation: Equation, random: np.random.Generator) -> Floats:
    _, predicted, spread = predicted_means(equation, random)
    return predicted + spread * random.standard_normal(len(predicted))


def predicted_means(equation: Equation, random: np.random.Generator) -> tuple[Floats, Floats, float]:
    """The fitted means of the observed rows; then, from drawn parameters, those of the gaps and the residual SD."""
    design, precision, centre = equation.seen, equation.precision, equation.target.mean()
    target = equation.target - centre
    factor = cholesky(gram(design, np.ones(len(design))) + np.diag(precision))
    coefficients = solve(factor, target @ design)
    fitted = design @ coefficients
    freedom = len(design) - len(precision) + precision @ inverse_diagonal(factor)
    spread = float(np.linalg.norm(target - fitted) / np.sqrt(random.chisquare(freedom)))
    return centre + fitted, centre + equation.wanted @ (coefficients + spread * normal_noise(factor, random)), spread
