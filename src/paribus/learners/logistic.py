"""The logistic likelihood with its derivatives, in loops that vectorise."""

from typing import NamedTuple

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import kernel
from paribus.core.links import exp_of_minus
from paribus.learners.columns import add_moments, combine

_ARTANH = tuple(1 / power for power in range(29, 0, -2))
_BLOCK = 512  # Rows at a time, so that they stay in the nearest cache.


class Logistic(NamedTuple):
    columns: Floats  # A row for each term.
    outcome: Floats
    weight: Floats


@kernel
def logistic_score(data: Logistic, coefficients: Floats, curvature: Floats) -> Floats:
    """It also fills in each row's weight in the information matrix."""
    columns, outcome, weight = data
    score, room = np.zeros(len(columns)), np.empty(_BLOCK)
    for first in range(0, len(outcome), _BLOCK):
        end = min(first + _BLOCK, len(outcome))
        values, happened, mass, bend = room[: end - first], outcome[first:end], weight[first:end], curvature[first:end]
        combine(columns, coefficients, first, values)
        for row in range(len(values)):
            odds_against = exp_of_minus(abs(values[row]))
            likelier = 1 / (1 + odds_against)
            bend[row] = mass[row] * likelier * likelier * odds_against
            values[row] = mass[row] * (happened[row] - (likelier if values[row] > 0 else likelier * odds_against))
        add_moments(columns, values, first, score)
    return score


@kernel
def logistic_deviance(data: Logistic, coefficients: Floats) -> float:
    """The logarithm of 1 plus the odds against comes from the series of 2 artanh."""
    columns, outcome, weight = data
    deviance, log_odds = 0.0, np.empty(len(outcome))
    combine(columns, coefficients, 0, log_odds)
    for row in range(len(outcome)):
        odds_against = exp_of_minus(abs(log_odds[row]))
        ratio, series = odds_against / (2 + odds_against), 0.0
        square = ratio * ratio
        for place in range(len(_ARTANH)):
            series = series * square + _ARTANH[place]
        deviance += 2 * weight[row] * (max(log_odds[row], 0.0) - outcome[row] * log_odds[row] + 2 * ratio * series)
    return deviance
