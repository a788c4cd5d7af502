"""Bayesian logistic regression, for a variable with two levels."""

from collections.abc import Callable

import numpy as np

from paribus.core.arrays import Floats, by_term
from paribus.core.links import expit
from paribus.learners.columns import cross_products
from paribus.learners.logistic import Logistic, logistic_deviance, logistic_score
from paribus.learners.newton import logistic_mode
from paribus.missing.imputers.equation import Equation, Mode
from paribus.missing.imputers.posterior import NEAR_ENOUGH, draw_near, start_near


def logistic(equation: Equation, random: np.random.Generator) -> Floats:
    probability = expit(equation.wanted @ draw_log_odds(equation, random))
    return (random.random(len(probability)) < probability).astype(np.float64)


def draw_log_odds(equation: Equation, random: np.random.Generator, exactly: bool = True) -> Floats:
    """A normal draw will do for a model that only weighs candidates."""
    rows, precision = len(equation.target), equation.precision
    data, curvature = Logistic(by_term(equation.seen), equation.target, np.ones(rows)), np.empty(rows)

    def likelihood(coefficients: Floats) -> tuple[Callable[[], float], Floats, Callable[[], Floats]]:
        return (
            lambda: -logistic_deviance(data, coefficients) / 2,
            logistic_score(data, coefficients, curvature),
            lambda: cross_products(data.columns, curvature),
        )

    start = start_near(equation.mode, lambda place: logistic_score(data, place, curvature), precision)
    mode, events = Mode(*logistic_mode(data, start, precision, NEAR_ENOUGH, 0.0)), float(data.weight @ data.outcome)
    return draw_near(mode, likelihood if exactly else None, precision, min(events, rows - events), equation, random)
