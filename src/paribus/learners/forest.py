"""A random forest (Breiman 2001). For a binary outcome its leaves hold probabilities (Malley et al. 2012)."""

import math

import numpy as np

from paribus.core.arrays import Floats, by_term
from paribus.core.streams import Stream
from paribus.learners.binning import binned
from paribus.learners.problem import Predictor, Training
from paribus.learners.tree_kernels import Features, Rows, Rules, Tree, bag

TREES = 500
_BINS = 256
_LARGEST_UNSPLIT = {False: 5, True: 10}  # By whether the outcome is binary.
_TREES_AT_ONCE = 50  # Python hears Ctrl-C only between calls of a kernel.


def forest(training: Training, stream: Stream) -> Predictor:
    problem = training.problem
    features = binned(problem, _BINS)
    present = training.totals.patterns
    by_pattern = np.argsort(problem.pattern[training.rows], kind="stable")
    rows = np.flatnonzero(training.rows)[by_pattern]
    ends = np.searchsorted(problem.pattern[rows], present, "right").astype(np.uint32)
    cluster = np.unique(problem.cluster[rows], return_inverse=True)[1].astype(np.uint32)
    weight = problem.weight[rows]
    sample = Rows(ends, cluster, int(cluster.max()) + 1, weight, weight * problem.outcome[rows], problem.row_count)
    rules = Rules(math.isqrt(len(features.sizes)), _LARGEST_UNSPLIT[problem.binary] + 1.0, 0.0, len(rows), 0.0)

    bins = np.ascontiguousarray(features.bins[:, present])
    seeds = stream.generator().integers(1, 2**64, TREES, np.uint64)

    def predictor(wanted: Floats) -> Floats:
        """The trees are grown anew each time, since keeping them could take gigabytes."""
        tree, total = Tree.room_for(len(present), len(wanted)), np.zeros(len(wanted))
        asked = Features(bins, features.sizes, features.lowest, features.highest, by_term(wanted))
        for some in np.split(seeds, TREES // _TREES_AT_ONCE):
            bag(asked, sample, rules, some, tree, total)
        return total / TREES

    return predictor
