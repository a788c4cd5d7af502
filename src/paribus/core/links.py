"""The logistic function and its inverse."""

import math

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import inlined, kernel

_SERIES = tuple(1 / math.factorial(power) for power in range(9, -1, -1))


@inlined
def exp_of_minus(size: float) -> float:
    """To 13 digits, as the 256th power of a series, and never below 4e-18. The library's exp would not vectorise."""
    part, series = (40.0 if size > 40 else size) / -256, 0.0
    for place in range(len(_SERIES)):
        series = series * part + _SERIES[place]
    for _ in range(8):
        series *= series
    return series


@kernel
def _expit(values: Floats) -> None:
    for place in range(len(values)):
        odds_against = exp_of_minus(abs(values[place]))
        values[place] = (1.0 if values[place] > 0 else odds_against) / (1 + odds_against)


def expit(log_odds: Floats) -> Floats:
    probability = np.array(log_odds, np.float64, order="K")
    _expit(probability.ravel(order="K"))
    return probability


def logit(probability: Floats) -> Floats:
    log_odds: Floats = np.log(probability / (1 - probability))
    return log_odds
