"""Searches for donors."""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel


@kernel
def pass_those_below(ascending: Floats, values: Floats, places: Ints, ends: Ints) -> None:
    """Move each place on while what is there is below its value, as far as its end.

    All take each step of the bisection together, so the loop has no branch to mispredict.
    """
    step, longest = 1, 0
    for row in range(len(values)):
        longest = max(longest, ends[row] - places[row])
    while step <= longest:
        step *= 2
    while step > 1:
        step //= 2
        for row in range(len(values)):
            probe = places[row] + step
            is_below = ascending[np.uint64(min(probe, len(ascending)) - 1)] < values[row]
            places[row] += step * (is_below & (probe <= ends[row]))


@kernel
def pick_by_weight(weights: Floats, uniform: Floats, places: Ints, lasts: Ints) -> None:
    """Move each place to one that is drawn from there to its last."""
    before, points, total = np.empty(len(weights) + 1), np.empty(len(places)), 0.0
    before[0] = 0.0
    for place in range(len(weights)):
        before[place + 1] = total = total + weights[place]
    for row in range(len(places)):
        low, high = before[np.uint64(places[row])], before[np.uint64(lasts[row] + 1)]
        points[row] = low + uniform[row] * (high - low)
    pass_those_below(before[1:], points, places, lasts)
