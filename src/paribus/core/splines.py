"""Natural cubic splines, parameterised by their values at the knots (Green and Silverman 1994)."""

import numpy as np

from paribus.core.arrays import Floats


def natural_spline(values: Floats, knots: Floats) -> tuple[Floats, Floats]:
    """The basis at the values, which lie within the knots, and the matrix of its integrated squared bend."""
    gaps = np.diff(knots)
    slopes = np.diff(np.eye(len(knots)), axis=0) / gaps[:, None]
    slope_changes = np.diff(slopes, axis=0)
    band = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, 1) + np.diag(gaps[1:-1] / 6, -1)
    inner_bends = np.linalg.solve(band, slope_changes)
    bends = np.pad(inner_bends, ((1, 1), (0, 0)))

    piece = np.clip(np.searchsorted(knots, values) - 1, 0, len(gaps) - 1)
    along = (values - knots[piece]) / gaps[piece]
    basis = np.zeros((len(values), len(knots)))
    for knot, share in ((piece, 1 - along), (piece + 1, along)):
        basis += ((share**3 - share) * gaps[piece] ** 2 / 6)[:, None] * bends[knot]
        basis[np.arange(len(values)), knot] += share
    return basis, slope_changes.T @ inner_bends
