"""Features as ranks, so that a search for a split or a knot is a pass over a histogram and needs no sort."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from paribus.core.arrays import Floats, Ints, by_term
from paribus.core.compiled import kernel
from paribus.learners.problem import Problem

Bins = NDArray[np.uint16]


@dataclass(frozen=True)
class Binned:
    bins: Bins  # A row for each feature, a column for each pattern.
    sizes: Ints  # The number of bins of each feature.
    lowest: Floats  # The least value in each bin of each feature.
    highest: Floats


def binned(problem: Problem, most: int) -> Binned:
    """A bin for each value, or for each of `most` quantiles where there are more values than that."""
    return problem.remember(("bins", most), lambda: bins_of(problem.patterns, most))


def bins_of(patterns: Floats, most: int) -> Binned:
    features = patterns.shape[1]
    bins = np.empty((features, len(patterns)), np.uint16)
    sizes = np.empty(features, np.int64)
    lowest, highest = np.zeros((features, most)), np.zeros((features, most))
    for feature, column in enumerate(by_term(patterns)):
        values = np.unique(column)
        size = sizes[feature] = min(most, len(values))
        starts = -(-np.arange(size + 1) * len(values) // size)
        lowest[feature, :size], highest[feature, :size] = values[starts[:-1]], values[starts[1:] - 1]
        _count_below(highest[feature, : size - 1], column, bins[feature])
    return Binned(bins, sizes, lowest, highest)


@kernel
def _count_below(edges: Floats, values: Floats, into: Bins) -> None:
    """As `np.searchsorted`. With so few edges, comparing all at once is faster than bisection."""
    for row in range(len(values)):
        below = 0
        for edge in range(len(edges)):
            below += edges[edge] < values[row]
        into[row] = below
