"""Natural cubic splines, parameterised by their values at the knots (Green and Silverman 1994)."""

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import kernel

_BLOCK = 256  # Values at a time, so that they stay in the nearest cache.


def bending(knots: Floats) -> tuple[Floats, Floats]:
    """The matrices that take a spline's values at the knots to its second derivatives, and to its roughness."""
    widths = np.diff(knots)
    slopes = np.diff(np.eye(len(knots)), axis=0) / widths[:, None]
    slope_changes = np.diff(slopes, axis=0)
    band = np.diag((widths[:-1] + widths[1:]) / 3) + np.diag(widths[1:-1] / 6, 1) + np.diag(widths[1:-1] / 6, -1)
    bends = np.zeros((len(knots), len(knots)))
    bends[1:-1] = np.linalg.solve(band, slope_changes)
    return bends, slope_changes.T @ bends[1:-1]


def natural_spline(values: Floats, knots: Floats) -> Floats:
    """The basis, (values, knots)."""
    basis = np.empty((len(knots), len(values)))
    evaluate_splines(np.ascontiguousarray(values), knots, np.eye(len(knots)), bending(knots)[0], basis)
    return basis.T


@kernel
def evaluate_splines(values: Floats, knots: Floats, heights: Floats, bends: Floats, into: Floats) -> None:
    """`heights` and `bends` are (knots, splines), and `into` (splines, values). Past its knots a spline is level.

    Each piece adds a cubic in how far the value has come along it, which needs no search and so vectorises.
    """
    along = np.empty(_BLOCK)
    for first in range(0, len(values), _BLOCK):
        own = values[first : first + _BLOCK]
        for piece in range(len(knots) - 1):
            start, width = knots[piece], knots[piece + 1] - knots[piece]
            for row in range(len(own)):
                along[row] = min(max((own[row] - start) * (1 / width), 0.0), 1.0)
            for spline in range(len(into)):
                low, high = bends[piece, spline] * width**2 / 6, bends[piece + 1, spline] * width**2 / 6
                slope = heights[piece + 1, spline] - heights[piece, spline] - 2 * low - high
                sums, lowest = into[spline, first : first + _BLOCK], heights[0, spline]
                for row in range(len(own)):
                    rise = along[row] * (slope + along[row] * (3 * low + along[row] * (high - low)))
                    sums[row] = (sums[row] if piece else lowest) + rise
