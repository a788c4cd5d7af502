"""A regression tree with cost-complexity pruning (Breiman, Friedman, Olshen and Stone 1984).

A complexity is the share of the outcome's sum of squares that each split must explain.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import kernel
from paribus.core.streams import Stream
from paribus.learners.binning import binned
from paribus.learners.problem import Predictor, Training
from paribus.learners.tree_kernels import LEFT, SUM, WEIGHT, Features, Indices, Rules, Tree, grow, leaves_of

_BINS = 2_048
_SMALLEST_SPLIT = 20.0
_DEEPEST = 30
_COMPLEXITIES = np.geomspace(1, 1e-3, 61)


class Pruned(NamedTuple):
    """An unpruned tree, and what each of its nodes predicts at each complexity."""

    links: Indices
    threshold: Floats
    values: Floats

    def predict(self, features: Floats, complexity: int | slice) -> Floats:
        return self.values[leaves_of(self.links, self.threshold, np.ascontiguousarray(features)), complexity]


def tree(training: Training, stream: Stream) -> Predictor:
    """The tree at a fixed complexity of 1%."""
    return partial(fit(training, np.array([0.01]), smallest_leaf=7).predict, complexity=0)


def pruned_tree(training: Training, stream: Stream) -> Predictor:
    """The tree at the complexity with the least cross-validated error."""

    def remembered(part: Training) -> Pruned:
        return part.remember("tree", lambda: fit(part, _COMPLEXITIES, smallest_leaf=5))

    loss = np.zeros(len(_COMPLEXITIES))
    for inner, held_out in training.inner_splits():
        totals = held_out.totals
        predictions = remembered(inner).predict(training.problem.patterns[totals.patterns], slice(None))
        loss += totals.weight @ (predictions - totals.mean[:, None]) ** 2
    return partial(remembered(training).predict, complexity=int(np.argmax(loss <= loss.min() * (1 + 1e-9))))


def fit(training: Training, complexities: Floats, smallest_leaf: float) -> Pruned:
    features, totals = binned(training.problem, _BINS), training.totals
    costs = complexities * totals.sum_of_squares
    rules = Rules(len(features.sizes), _SMALLEST_SPLIT, float(smallest_leaf), _DEEPEST, float(costs.min()))
    sums, room = np.zeros((features.bins.shape[1], 3)), Tree.room_for(features.bins.shape[1], 0)
    sums[totals.patterns] = np.array([totals.weight, totals.weight * totals.mean, totals.count]).T
    whole = Features(features.bins, features.sizes, features.lowest, features.highest, np.empty((rules.tried, 0)))
    nodes = grow(whole, sums, rules, np.uint64(1), room)
    links, weight, total = room.links[:nodes].copy(), room.totals[:nodes, WEIGHT], room.totals[:nodes, SUM]
    return Pruned(links, room.threshold[:nodes].copy(), _prune(links, total / weight, total**2 / weight, costs))


@kernel
def _prune(links: Indices, mean: Floats, explained: Floats, costs: Floats) -> Floats:
    """What each node predicts when a split has each of these costs."""
    nodes = len(mean)
    values = np.empty((nodes, len(costs)))
    worth = np.empty((nodes, len(costs)))  # What the best subtree explains, less the cost of its splits.
    for node in range(nodes - 1, -1, -1):
        left = links[node, LEFT]
        for index in range(len(costs)):
            with_split = worth[left, index] + worth[left + 1, index] - costs[index] if left else -np.inf
            worth[node, index], values[0, index] = max(with_split, explained[node]), mean[0]
    for node in range(nodes):
        left = links[node, LEFT]
        for child in range(left, left + 2 if left else 0):
            for index in range(len(costs)):
                is_split = worth[node, index] > explained[node]
                values[child, index] = mean[child] if is_split else values[node, index]
                worth[child, index] = worth[child, index] if is_split else -np.inf
    return values
