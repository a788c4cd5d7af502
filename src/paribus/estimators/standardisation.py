"""Averaging an outcome model's predictions over the population."""

import numpy as np

from paribus.core.arrays import Floats
from paribus.estimators.sample import Sample


def standardise(sample: Sample, predictions: Floats) -> tuple[Floats, Floats]:
    """The arm means, and their influence values with the predictions taken as known."""
    means = sample.population_share @ predictions
    return means, sample.population_share[:, None] * (predictions - means)


def in_predictions(sample: Sample) -> Floats:
    """The derivative of each arm's mean in each row's prediction for each arm."""
    return sample.population_share[:, None, None] * np.eye(2)
