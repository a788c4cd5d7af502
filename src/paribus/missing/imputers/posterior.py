"""A draw from the normal approximation to a posterior. The prior keeps it finite under separation."""

from collections.abc import Callable

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.errors import FitError
from paribus.learners.newton import cholesky, solve
from paribus.missing.imputers.equation import Equation

# From parameters to the log likelihood, the score and the information.
Likelihood = Callable[[Floats], tuple[float, Floats, Floats]]

_NEAR_ENOUGH = 0.5  # A last step this short, in squared standard errors, lands far closer than a draw does.


def normal_noise(factor: Floats, random: np.random.Generator) -> Floats:
    """A draw whose precision matrix has this Cholesky factor."""
    return solve(factor, factor @ random.standard_normal(len(factor)))


def draw_parameters(
    likelihood: Likelihood, start: Floats, precision: Floats, equation: Equation, random: np.random.Generator
) -> Floats:
    equation.mode, factor = posterior_mode(likelihood, start if equation.mode is None else equation.mode, precision)
    return equation.mode + normal_noise(factor, random)


def posterior_mode(likelihood: Likelihood, start: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """With the Cholesky factor of the posterior's precision."""
    best = trial = start
    highest, step = -np.inf, 0 * best
    for _ in range(200):
        value, score, information = likelihood(trial)
        value -= float(precision @ trial**2) / 2
        if value >= highest:
            best, highest, score = trial, value, score - precision * trial
            information.flat[:: len(best) + 1] += precision
            factor = cholesky(information)
            step = solve(factor, score)
            if step @ score < _NEAR_ENOUGH:
                return best + step, factor
        else:
            step = step / 2
        trial = best + step
    raise FitError('its model did not converge.\nUse fewer interactions, or method = "cart".')
