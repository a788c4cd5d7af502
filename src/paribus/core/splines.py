"""Natural cubic splines, parameterised by their values at the knots (Green and Silverman 1994)."""

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import kernel


def natural_spline(values: Floats, knots: Floats) -> tuple[Floats, Floats]:
    """The basis at the values, which lie within the knots, and the matrix of its integrated squared bend."""
    gaps = np.diff(knots)
    slopes = np.diff(np.eye(len(knots)), axis=0) / gaps[:, None]
    slope_changes = np.diff(slopes, axis=0)
    band = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, 1) + np.diag(gaps[1:-1] / 6, -1)
    inner_bends = np.linalg.solve(band, slope_changes)
    bends = np.zeros((len(knots), len(knots)))
    bends[1:-1] = inner_bends

    return _basis(np.ascontiguousarray(values), knots, bends), slope_changes.T @ inner_bends


@kernel
def _basis(values: Floats, knots: Floats, bends: Floats) -> Floats:
    basis = np.empty((len(values), len(knots)))
    for row in range(len(values)):
        piece = 0
        for knot in range(1, len(knots) - 1):
            piece += knots[knot] < values[row]
        gap = knots[piece + 1] - knots[piece]
        after = (values[row] - knots[piece]) / gap
        before = 1 - after
        low, high = (before**3 - before) * gap**2 / 6, (after**3 - after) * gap**2 / 6
        for knot in range(len(knots)):
            basis[row, knot] = low * bends[piece, knot] + high * bends[piece + 1, knot]
        basis[row, piece] += before
        basis[row, piece + 1] += after
    return basis
