"""Drawing donors from the leaves of trees. The predictors are ranks of bins."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from paribus.core.arrays import Floats, Ints, by_term
from paribus.core.compiled import kernel
from paribus.learners.tree_kernels import (
    COUNT,
    DEPTH,
    END,
    LEFT,
    START,
    SUM,
    WEIGHT,
    Counts,
    Features,
    Rules,
    Tree,
    grow,
)
from paribus.missing.imputers.donors import pick_by_weight
from paribus.missing.imputers.equation import Equation

# From the numbers of rows and features: how trees grow, each tree's count of each row, and rows' weights as donors.
Planting = Callable[[int, int, np.random.Generator], tuple[Rules, Counts, Floats]]


def from_leaves(equation: Equation, plant: Planting, random: np.random.Generator) -> Floats:
    def donate(seen: Floats, target: Floats, wanted: Floats) -> Floats:
        """The predictors have a row for each feature."""
        (features, rows), missing = seen.shape, wanted.shape[1]
        rules, counts, weights = plant(rows, features, random)
        seeds, uniform = random.bit_generator.random_raw(len(counts)), random.random((2, missing))
        room = Tree.room_for(rows, missing)
        return target[_donors(seen, target, wanted, rules, counts, weights, seeds, uniform, room)]

    def choose(levels: Floats, seen: Floats, target: Floats, wanted: Floats) -> Floats:
        """Levels with no order are told apart by halves, so that every tree has a binary target."""
        drawn = np.full(wanted.shape[1], levels[0])
        if len(levels) > 1 and len(drawn):
            is_odd = np.isin(target, levels[1::2])
            goes_odd = donate(seen, is_odd.astype(np.float64), wanted) == 1
            for odd in (0, 1):
                rows, going = is_odd == odd, goes_odd == odd
                drawn[going] = choose(levels[odd::2], seen.compress(rows, 1), target[rows], wanted.compress(going, 1))
        return drawn

    # With nothing to split on, the constant stands in.
    used = slice(int(equation.seen.shape[1] > 1), None)
    problem = by_term(equation.seen[:, used]), equation.target, by_term(equation.wanted[:, used])
    if equation.levels > 2 and not equation.ordered:
        return choose(np.arange(equation.levels, dtype=np.float64), *problem)
    return donate(*problem)


@kernel
def _donors(
    seen: Floats,
    target: Floats,
    wanted: Floats,
    rules: Rules,
    counts: Counts,
    weights: Floats,
    seeds: NDArray[np.uint64],
    uniform: Floats,
    tree: Tree,
) -> Ints:
    """For each missing value, a row from its leaf in one tree. Pooling the trees' leaves would favour the large ones.

    The first row of `uniform` chooses the tree, and the second the donor.
    """
    (features, rows), missing = seen.shape, wanted.shape[1]
    bins, sizes, most = np.empty((features, rows), np.uint16), np.empty(features, np.int64), 2
    for feature in range(features):
        highest = np.uint16(0)
        for row in range(rows):
            bins[feature, row] = level = np.uint16(seen[feature, row])
            highest = max(highest, level)
        sizes[feature], most = highest + 1, max(most, int(highest) + 1)
    ranks = np.empty((features, most))
    for feature in range(features):
        for rank in range(most):
            ranks[feature, rank] = rank
    centre = squares = 0.0
    for row in range(rows):
        centre += target[row] / rows
    for row in range(rows):
        squares += (target[row] - centre) ** 2
    per_sd = math.sqrt(rows / squares) if squares else 0.0

    totals, pool, pool_weights = np.empty((rows, 3)), np.empty(rows, np.int64), np.empty(rows)
    donors, own = np.empty(missing, np.int64), np.empty(missing, np.int64)
    for grown in range(len(seeds)):
        size = 0
        for row in range(missing):
            own[size] = row
            size += int(uniform[0, row] * len(seeds)) == grown
        if not size:
            continue
        asked = np.empty((features, size))
        for feature in range(features):
            for place in range(size):
                asked[feature, place] = wanted[feature, np.uint64(own[place])]
        for row in range(rows):
            totals[row, WEIGHT] = totals[row, COUNT] = counts[grown, row]
            totals[row, SUM] = counts[grown, row] * (target[row] - centre) * per_sd
        links, places, lasts, chance = tree.links, np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
        for node in range(grow(Features(bins, sizes, ranks, ranks, asked), totals, rules, seeds[grown], tree)):
            for place in range(links[node, START], 0 if links[node, LEFT] else links[node, END]):
                pool[place] = member = tree.members[links[node, DEPTH] & 1, place]
                pool_weights[place] = counts[grown, member] * weights[member]
        for place in range(size):
            places[place], lasts[place] = links[tree.leaf[place], START], links[tree.leaf[place], END] - 1
            chance[place] = uniform[1, own[place]]
        pick_by_weight(pool_weights[: links[0, END]], chance, places, lasts)
        for place in range(size):
            donors[own[place]] = pool[places[place]]
    return donors
