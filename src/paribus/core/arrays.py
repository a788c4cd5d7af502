"""Array types and the two link functions."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def expit(log_odds: Floats) -> Floats:
    probability: Floats = 1 / (1 + np.exp(-np.maximum(log_odds, -700)))
    return probability


def logit(probability: Floats) -> Floats:
    log_odds: Floats = np.log(probability) - np.log1p(-probability)
    return log_odds


def sum_by(group: Ints, values: Floats, groups: int = 0) -> Floats:
    """Add up the rows of a matrix within groups numbered from 0."""
    return np.column_stack([np.bincount(group, column, groups) for column in values.T]).astype(np.float64)


def number_by_appearance(labels: Ints) -> Ints:
    """Number the labels 0, 1, ... in the order in which they are first met."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    numbers: Ints = np.argsort(np.argsort(first))[inverse]
    return numbers
