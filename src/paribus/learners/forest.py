"""A random forest (Breiman 2001). For a binary outcome its leaves hold probabilities (Malley et al. 2012)."""

import math

import numpy as np

from paribus.core.arrays import Floats, by_term, stable_order
from paribus.core.streams import Stream
from paribus.learners.binning import binned
from paribus.learners.problem import Predictor, Training
from paribus.learners.tree_kernels import Features, Rows, Rules, Tree, bag, resample

TREES = 500
_BINS = 256
_LARGEST_UNSPLIT = {False: 5, True: 10}  # By whether the outcome is binary.
_TREES_AT_ONCE = 50  # Python hears Ctrl-C only between calls of a kernel.


def forest(training: Training, stream: Stream) -> Predictor:
    problem = training.problem
    features = binned(problem, _BINS)
    present = training.totals.patterns
    rows = np.flatnonzero(training.rows)[stable_order(problem.pattern[training.rows])]
    ends = np.searchsorted(problem.pattern[rows], present, "right").astype(np.uint32)
    is_met = np.bincount(problem.cluster[rows]) > 0
    cluster = (is_met.cumsum() - 1)[problem.cluster[rows]].astype(np.uint32)
    clusters, weight = int(is_met.sum()), problem.weight[rows]
    sample = Rows(ends, cluster, weight, weight * problem.outcome[rows], problem.row_count)
    rules = Rules(math.isqrt(len(features.sizes)), _LARGEST_UNSPLIT[problem.binary] + 1.0, 0.0, len(rows), 0.0)

    bins = features.bins.take(present, axis=1)
    seeds = stream.generator().integers(1, 2**64, TREES, np.uint64)

    def predictor(wanted: Floats) -> Floats:
        """The trees are grown anew each time, since keeping them could take gigabytes."""
        tree, total = Tree.room_for(len(present), len(wanted)), np.zeros(len(wanted))
        asked = Features(bins, features.sizes, features.lowest, features.highest, by_term(wanted))
        for some in seeds.reshape(-1, _TREES_AT_ONCE):
            bag(asked, sample, rules, some, resample(some, clusters), tree, total)
        return total / TREES

    return predictor
