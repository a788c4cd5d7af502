"""Bayesian linear regression (Rubin 1987)."""

import math

import numpy as np

from paribus.core.arrays import Floats, by_term
from paribus.learners.columns import cross_products
from paribus.learners.newton import cholesky, inverse_diagonal, solve
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.posterior import normal_noise


def linear(equation: Equation, random: np.random.Generator) -> Floats:
    _, drawn, spread = draw_regression(equation, random)
    means = equation.predicted(drawn)
    return means + spread * random.standard_normal(len(means))


def draw_regression(equation: Equation, random: np.random.Generator) -> tuple[Floats, Floats, float]:
    """The fitted means; then drawn coefficients and a drawn residual SD."""
    design, precision, target = equation.seen, equation.precision, equation.target
    products = cross_products(by_term(design), np.ones(len(design)))
    products.flat[:: len(precision) + 1] += precision
    coefficients = solve(factor := cholesky(products), (target - equation.centre) @ design)
    coefficients[0] += equation.centre
    residuals = target - (fitted := design @ coefficients)
    freedom = len(design) - len(precision) + precision @ inverse_diagonal(factor)
    spread = math.sqrt(residuals @ residuals / random.chisquare(freedom))
    return fitted, coefficients + spread * normal_noise(factor, random), spread
