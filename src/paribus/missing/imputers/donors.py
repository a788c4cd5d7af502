"""Searches for donors. They have no branches, since no processor could predict those."""

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import inlined


@inlined
def first_not_below(ascending: Floats, first: int, end: int, value: float) -> int:
    """The place of the first that is not below `value`, among those from `first` to `end`; else `end`."""
    place, left = first, end - first + 1
    while left > 1:
        half = left >> 1
        place += half & -int(ascending[np.uint64(place + half - 1)] < value)
        left -= half
    return place


@inlined
def weighted_pick(cumulative: Floats, first: int, end: int, uniform: float) -> int:
    """A place from `first` to `end`. `cumulative` has the sum of the weights before each place."""
    point = cumulative[first] + uniform * (cumulative[end] - cumulative[first])
    return first_not_below(cumulative, first + 1, end, point) - 1
