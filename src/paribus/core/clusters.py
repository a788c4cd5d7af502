"""How much less evidence rows give when they come in clusters or carry uneven weights."""

import numpy as np

from paribus.core.arrays import Floats, Ints


def design_effect(values: Floats, weight: Floats, cluster: Ints) -> float:
    """How many rows carry the information of one independent row about the mean of the values."""
    deviations = weight * (values - np.average(values, weights=weight))
    independent = deviations @ deviations
    if independent == 0:
        return 1.0
    return max(1.0, round(float(np.sum(np.bincount(cluster, deviations) ** 2) / independent), 9))


def effective_size(weights: Floats) -> Floats:
    """Kish's number of equally weighted units, for each column of weights."""
    sizes: Floats = weights.sum(axis=0) ** 2 / np.vecdot(weights.T, weights.T)
    return sizes
