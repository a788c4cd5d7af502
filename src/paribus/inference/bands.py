"""Simultaneous bands: pointwise intervals at the level that lets all of them cover at once."""

import numpy as np
from scipy.special import ndtr

from paribus.core.arrays import Floats
from paribus.core.streams import Stream

_DRAWS = 20_000


def pointwise_level(covariance: Floats, level: float, stream: Stream) -> float:
    """From the largest of normal deviates that are correlated as the estimates are."""
    if len(covariance) == 1:
        return level
    spread = np.sqrt(np.diag(covariance))
    varies = spread > 1e-9 * spread.max()
    if varies.sum() < 2:
        return level
    strength, direction = np.linalg.eigh((covariance / np.outer(spread, spread).clip(1e-300))[np.ix_(varies, varies)])
    root = (direction * np.sqrt(strength.clip(0))) @ direction.T
    largest = np.abs(stream.generator().standard_normal((_DRAWS, len(root))) @ root).max(axis=1)
    return max(level, 2 * float(ndtr(np.quantile(largest, level))) - 1)
