"""A draw from the posterior of a discrete model. The prior keeps it finite under separation."""

import math
from collections.abc import Callable

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.errors import FitError
from paribus.learners.likelihoods import Likelihood, climb
from paribus.learners.newton import inverse_diagonal, solve
from paribus.missing.imputers.equation import Equation, Mode

NEAR_ENOUGH = 0.5  # A last step this short, in squared standard errors, lands far closer than a draw does.
_FAR = 10  # In the same unit, for each term. A longer step from an earlier fit is a worse start than none.
# With fewer of the rarest level for each term, or a vaguer coefficient, a normal draw makes rare levels too common.
_ENOUGH_PER_TERM, _VAGUE = 15, 0.5
_MOVES, _STEPS, _MOST_STEPS = 5, 2, 600


def normal_noise(factor: Floats, random: np.random.Generator) -> Floats:
    """A draw whose precision matrix has this Cholesky factor."""
    return solve(factor, factor @ random.standard_normal(len(factor)))


def start_near(last: Mode | None, score_at: Callable[[Floats], Floats], precision: Floats) -> Floats:
    """A Newton step from an earlier fit, by its information matrix. Computing that is most of a step's cost."""
    if last is not None:
        step = solve(last.factor, slope := score_at(last.parameters) - precision * last.parameters)
        if step @ slope < _FAR * len(precision):
            return last.parameters + step
    return np.zeros(len(precision))


def draw_parameters(
    likelihood: Likelihood, start: Floats, precision: Floats, equation: Equation, random: np.random.Generator
) -> Floats:
    mode = Mode(*climb(likelihood, start, precision, NEAR_ENOUGH))
    return draw_near(mode, likelihood, precision, np.bincount(equation.target.astype(np.int64)).min(), equation, random)


def found(mode: Mode) -> Mode:
    """A mode is NaN if it was not found."""
    if math.isnan(mode.parameters[0]):
        raise FitError('its model did not converge.\nUse fewer interactions, or method = "cart".')
    return mode


def draw_near(
    mode: Mode,
    likelihood: Likelihood | None,
    precision: Floats,
    rarest: float,
    equation: Equation,
    random: np.random.Generator,
) -> Floats:
    """`rarest` is the count of the target's rarest level."""
    equation.mode, is_ample = found(mode), rarest >= _ENOUGH_PER_TERM * len(equation.precision)
    if likelihood is None or (is_ample and inverse_diagonal(mode.factor).max() < _VAGUE):
        return mode.parameters + normal_noise(mode.factor, random)
    return _by_hamiltonian_moves(likelihood, *mode, precision, random)


def _by_hamiltonian_moves(
    likelihood: Likelihood, mode: Floats, factor: Floats, precision: Floats, random: np.random.Generator
) -> Floats:
    """Each move is a quarter turn, which from a normal posterior would be a fresh draw (Neal 2011).

    The turn under the normal approximation is exact, and only the rest of the force needs steps.
    The first move is tried in ever shorter steps until it is accepted, so that the draw is never the mode itself.
    """

    def at(offset: Floats) -> tuple[Callable[[], float], Floats]:
        """The height there, if it is called for, and the acceleration that the normal approximation lacks."""
        log_likelihood, score, _ = likelihood(place := mode + offset)
        pull = precision * place
        return lambda: float(pull @ place) / 2 - log_likelihood(), solve(factor, score - pull) + offset

    height_there, push = at(here := np.zeros(len(mode)))
    height, steps, moves = height_there(), _STEPS, 0
    while moves < _MOVES and steps < _MOST_STEPS:
        length, noise = math.pi / 2 / steps, random.standard_normal(len(mode))
        there, new_push, velocity = here, push, solve(factor, factor @ noise) + length / 2 * push
        cos, sin = math.cos(length), math.sin(length)
        for step in range(1, steps + 1):
            there, velocity = cos * there + sin * velocity, cos * velocity - sin * there
            height_there, new_push = at(there)
            velocity += length / (1 + (step == steps)) * new_push
        new_height, speed = height_there(), velocity @ factor
        if new_height + speed @ speed / 2 < height + noise @ noise / 2 + random.standard_exponential():
            here, height, push, moves = there, new_height, new_push, moves + 1
        elif moves:
            moves += 1
        else:
            steps += (steps + 1) // 2
    return mode + here
