"""A few points that stand for all the rows of a Cox model's predictions.

Over the first cause's relative hazard, a row's risk or time lost is a mixture of exp(-cumulative hazard), which is
smooth in the relative hazards. So polynomials through Chebyshev points give it and its derivatives to rounding, and the
cost is that of the rows plus the event times, not their product.
"""

import math
from typing import NamedTuple

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel

_LOG_ERROR = -32.0
_MOST_ON_AN_AXIS = 1_000  # Products of more distances could overflow.
_WEIGHTS_PER_BLOCK = 4  # So many of a row's weights cost as much as following it through one block.
_BATCH = 128


class Grid(NamedTuple):
    points: Floats  # Relative hazards, with shape (causes, points). The first cause's change fastest.
    sizes: Ints  # The points on each cause's axis. It is empty if the points are the rows themselves.
    width: Floats  # Of each axis.


@kernel
def grid_for(hazard: Floats, relative: Floats) -> Grid:
    """The rows stand for themselves where that is less work, as with few rows or many causes."""
    (causes, rows), blocks, count = relative.shape, len(hazard), 1
    sizes, middle, width = np.empty(causes, np.int64), np.empty(causes), np.empty(causes)
    for cause in range(causes):
        lowest, highest, cumulative = np.inf, 0.0, 1e-300
        for row in range(rows):
            lowest, highest = min(lowest, relative[cause, row]), max(highest, relative[cause, row])
        for block in range(blocks):
            cumulative += hazard[block, cause]
        middle[cause], width[cause] = (lowest + highest) / 2, max(highest - lowest, 1e-3 * lowest)
        # The Chebyshev coefficients of exp(-reach * x) are Bessel functions, and this is Chernoff's bound on them.
        size, reach = 1, cumulative * width[cause] / 2
        while (
            size < _MOST_ON_AN_AXIS and math.hypot(size, reach) - reach - size * math.asinh(size / reach) > _LOG_ERROR
        ):
            size += 1
        sizes[cause], count = size, count * size
        if size == _MOST_ON_AN_AXIS or not count * (1 / rows + 1 / (_WEIGHTS_PER_BLOCK * blocks)) < 1 or not reach > 0:
            return Grid(relative, np.empty(0, np.int64), width)
    points, stride = np.empty((causes, count)), 1
    for cause in range(causes):
        for point in range(count):
            angle = (point // stride % sizes[cause] + 0.5) * math.pi / sizes[cause]
            points[cause, point] = middle[cause] + width[cause] / 2 * math.cos(angle)
        stride *= sizes[cause]
    return Grid(points, sizes, width)


@kernel
def interpolate(grid: Grid, relative: Floats, share: Floats, values: Floats) -> tuple[Floats, Floats]:
    """The rows' shares, passed on to the points; and the points' values, (kinds, points), passed on to the rows."""
    if not len(grid.sizes):
        return share, values
    count = grid.points.shape[1]
    shares, at_rows, weights = np.zeros(count), np.zeros((len(values), len(share))), np.empty((count, _BATCH))
    factors = _factors(grid)
    for first in range(0, len(share), _BATCH):
        rows = min(_BATCH, len(share) - first)
        _fill_weights(grid, relative, first, rows, weights)
        for point in range(count):
            total = 0.0
            for row in range(rows):
                total += weights[point, row] * share[np.uint64(first + row)]
            shares[point] += total * factors[point]
            for kind in range(len(values)):
                value = values[kind, point] * factors[point]
                for row in range(rows):
                    at_rows[kind, np.uint64(first + row)] += weights[point, row] * value
    return shares, at_rows


@kernel
def _factors(grid: Grid) -> Floats:
    """What makes each point's weight 1 at that point."""
    factors = np.empty(grid.points.shape[1])
    for point in range(len(factors)):
        factors[point], rest = 1 / grid.points[0, point], point
        for size in grid.sizes:
            place, rest = rest % size, rest // size
            factors[point] *= (1 - 2 * (place % 2)) * math.sin((place + 0.5) * math.pi / size) / size
    return factors


@kernel
def _fill_weights(grid: Grid, relative: Floats, first: int, rows: int, weights: Floats) -> None:
    """A point's weight is the row's first relative hazard, times the row's distances from each axis's other points."""
    stride, own, running = 1, np.empty(rows), np.empty(rows)
    for row in range(rows):
        weights[0, row] = relative[0, np.uint64(first + row)]
    for cause in range(len(grid.sizes)):
        size, scale = grid.sizes[cause], 4 / grid.width[cause]
        others = np.empty((size, rows))
        for row in range(rows):
            own[row], running[row] = relative[cause, np.uint64(first + row)], 1.0
        for place in range(size):
            at = grid.points[cause, place * stride]
            for row in range(rows):
                others[place, row] = running[row]
                running[row] *= (own[row] - at) * scale
        running.fill(1.0)
        for place in range(size - 1, -1, -1):
            at = grid.points[cause, place * stride]
            for row in range(rows):
                others[place, row] *= running[row]
                running[row] *= (own[row] - at) * scale
            for point in range(stride):
                for row in range(rows):
                    weights[place * stride + point, row] = weights[point, row] * others[place, row]
        stride *= size
