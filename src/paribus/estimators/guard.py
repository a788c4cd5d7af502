"""The variance that a weighted estimator is expected to have, whoever happened to be treated.

Rows that would have had a large weight are seldom in the arm. A sample that lacks them is both off target and
deceptively precise, so the variance that was seen is too small just when it matters.
"""

import numpy as np

from paribus.core.arrays import Floats
from paribus.estimators.sample import Sample


def deviations(sample: Sample, centre: Floats) -> Floats:
    """Each outcome less each arm's centre, which is one value or one for each row."""
    return np.subtract(sample.outcome[:, None], centre, order="F")


def expected_variances(sample: Sample, predictions: Floats, centre: Floats, shares: Floats, reach: Floats) -> Floats:
    """For each arm, the variance of the sum of `shares` times the outcomes' deviations from `centre`.

    `predictions` are the expected outcomes. `reach` is a row's chance of being seen in the arm times the square of
    the share that it would then have, before sampling weights.
    """
    if sample.binary:
        noise = np.maximum(predictions * (1 - predictions), 0)
    else:
        seen = sample.weight[:, None] * sample.seen_in
        shape = np.ones_like(predictions)
        if (ends := sample.measure.ends) is not None:  # Pseudo-observations vary least where events are rare.
            share = np.clip((predictions - ends[0]) / (ends[1] - ends[0]), 0.02, 0.98)
            shape = share * (1 - share)
        noise = (
            shape * np.sum(seen * (sample.outcome[:, None] - predictions) ** 2, axis=0) / np.sum(seen * shape, axis=0)
        )
    # The sampling weight of the rows that carry the variance: in a case-control sample, the cases'.
    carried = shares * (deviations(sample, centre) ** 2 + 1e-200)
    typical_weight = sample.weight @ carried / carried.sum(axis=0)
    variances: Floats = sample.weight @ (reach * (noise + (predictions - centre) ** 2)) * typical_weight
    return variances
