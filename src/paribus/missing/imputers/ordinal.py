"""Bayesian proportional-odds regression (McCullagh 1980), for ordered levels."""

from collections.abc import Callable

import numpy as np

from paribus.core.arrays import Floats, by_term
from paribus.core.links import expit, logit
from paribus.learners.columns import cross_products
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.posterior import draw_parameters


def ordinal(equation: Equation, random: np.random.Generator) -> Floats:
    """A row is at or below a level with probability expit(that level's cut - its linear predictor)."""
    level, cuts = equation.target, np.arange(equation.levels - 1)
    upper, lower = (np.column_stack([level[:, None] == cuts + step, -equation.seen[:, 1:]]) for step in (0, 1))

    def likelihood(parameters: Floats) -> tuple[Callable[[], float], Floats, Callable[[], Floats]]:
        high = np.where(level > cuts[-1], 1, expit(upper @ parameters))
        low = np.where(level == 0, 0, expit(lower @ parameters))
        probability = np.maximum(high - low, 1e-15)
        rise, fall = high * (1 - high) / probability, low * (1 - low) / probability

        def information() -> Floats:
            scores = rise[:, None] * upper - fall[:, None] * lower
            bends = cross_products(by_term(upper), rise * (1 - 2 * high))
            bends -= cross_products(by_term(lower), fall * (1 - 2 * low))
            return np.asarray(scores.T @ scores - bends)

        if np.any(np.diff(parameters[: len(cuts)]) <= 0):
            return lambda: -np.inf, np.full(len(parameters), np.nan), information
        return lambda: float(np.log(probability).sum()), rise @ upper - fall @ lower, information

    if equation.mode is None:
        start = np.append(logit(np.mean(level[:, None] <= cuts, axis=0)), np.zeros(len(equation.precision) - 1))
    else:  # A step from there could put the cuts out of order.
        start = equation.mode.parameters
    precision = np.append(np.full(len(cuts), equation.precision[0]), equation.precision[1:])
    drawn_cuts, slopes = np.split(draw_parameters(likelihood, start, precision, equation, random), [len(cuts)])
    latent = equation.predicted(np.append(0, slopes))
    latent += random.logistic(size=len(latent))
    return np.searchsorted(np.sort(drawn_cuts), latent).astype(np.float64)
