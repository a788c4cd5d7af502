"""The logistic function and its inverse."""

import math

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import inlined, kernel

_SERIES = tuple(1 / math.factorial(power) for power in range(12))
_LOG_TWO = math.log(2)
_INTO_LOW_BITS = 2.0**52 + 1023  # Adding this leaves a whole number, as a float's exponent, in the last bits.


@inlined
def exponential(power: float) -> float:
    """To 14 digits between -700 and 700, as a power of 2 times a series. The library's would not vectorise."""
    doublings = np.rint(power * (1 / _LOG_TWO))
    rest = power - doublings * _LOG_TWO
    square, even, odd = rest * rest, _SERIES[10], _SERIES[11]
    for place in range(8, -1, -2):  # Two short chains wait less than one long one.
        even, odd = even * square + _SERIES[place], odd * square + _SERIES[place + 1]
    scale = np.int64(np.float64(doublings + _INTO_LOW_BITS).view(np.int64) << 52).view(np.float64)
    value: float = (even + odd * rest) * scale
    return value


@inlined
def exp_of_minus(size: float) -> float:
    """Never below 4e-18."""
    return exponential(-(40.0 if size > 40 else size))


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
