"""Gradient-boosted trees with Newton steps, which stop early on a tenth of the training rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paribus.core.arrays import Floats, Ints, by_term
from paribus.core.compiled import kernel
from paribus.core.streams import Stream
from paribus.learners.binning import Binned, bins_of
from paribus.learners.boosted_trees import Entries, Rules, Trees, add_trees, boost
from paribus.learners.mean import mean
from paribus.learners.newton import mean_of
from paribus.learners.problem import Predictor, Training
from paribus.learners.scores import inputs_of

_BINS = 64
_MOST_TREES = 1_000
_RATE, _RIDGE, _SMALLEST_LEAF = 0.2, 10.0, 10.0
_LEAVES, _ROWS_FOR_MORE_LEAVES = 6, 20_000
_NEW_FEATURE = 8.0  # The chi-square that a feature's first split must gain over any other, which screens out noise.


class _Features(NamedTuple):
    binned: Binned
    entries: Entries


def boosting(training: Training, stream: Stream) -> Predictor:
    problem, splits = training.problem, training.inner_splits()
    if not splits or splits[0][0].outcomes < 2:
        return mean(training, stream)
    (inputs, values), binary = inputs_of(problem), problem.binary
    binned, entries = problem.remember("boosting", lambda: _features(values))
    fitted, held = (part.totals for part in splits[0])
    start = training.totals.linear_predictor(binary)
    leaves = _LEAVES * (1 + (fitted.total_weight > _ROWS_FOR_MORE_LEAVES))
    curvature = min(fitted.average, 1 - fitted.average) if binary else 1.0
    inflation, arms = problem.inflation(inputs.between), problem.treatments
    rules = Rules(_RATE, _RIDGE * curvature, _SMALLEST_LEAF * curvature, _NEW_FEATURE, leaves, inflation, arms)
    trees = Trees.room_for(_MOST_TREES, leaves)
    count = boost(
        entries,
        binned.bins,
        (binned.highest[:, :-1] + binned.lowest[:, 1:]) / 2,
        (fitted.patterns, fitted.mean, fitted.weight),
        (by_term(values[held.patterns]), held.mean, held.weight),
        (binary, start, fitted.within, fitted.total_weight),
        rules,
        trees,
    )
    kept = Trees(trees.feature[:count].copy(), trees.left[:count].copy(), trees.value[:count].copy())

    def predictor(features: Floats) -> Floats:
        linear = np.full(len(features), start)
        add_trees(kept, 0, count, by_term(inputs(features)), linear)
        return mean_of(linear, binary)

    return predictor


def _features(values: Floats) -> _Features:
    binned = bins_of(values, _BINS)
    first_bins = np.append(0, np.cumsum(binned.sizes))
    commonest = np.array([np.bincount(bins).argmax() for bins in binned.bins])
    return _Features(binned, Entries(*_entries(binned.bins, first_bins, commonest), first_bins, commonest))


@kernel
def _entries(bins: NDArray[np.uint16], first_bins: Ints, commonest: Ints) -> tuple[Ints, NDArray[np.uint32]]:
    features, patterns = bins.shape
    starts = np.zeros(patterns + 1, np.int64)
    for feature in range(features):
        for pattern in range(patterns):
            starts[pattern + 1] += bins[feature, pattern] != commonest[feature]
    for pattern in range(patterns):
        starts[pattern + 1] += starts[pattern]
    entries, filled = np.empty(starts[-1], np.uint32), starts.copy()
    for feature in range(features):
        for pattern in range(patterns):
            if bins[feature, pattern] != commonest[feature]:
                entries[filled[pattern]] = first_bins[feature] + bins[feature, pattern]
                filled[pattern] += 1
    return starts, entries
