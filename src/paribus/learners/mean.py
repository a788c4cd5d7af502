"""The outcome's mean, whatever the features."""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.streams import Stream
from paribus.learners.problem import Training


def mean(training: Training, wanted: Ints, stream: Stream) -> Floats:
    return np.full(len(wanted), training.totals.average)
