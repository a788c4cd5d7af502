"""The kernels that grow regression trees, alone or as a forest.

Splits minimise squared error, which for a 0/1 outcome is the Gini index. Most nodes are small, so the time goes in
branches that the processor cannot predict, and the loops avoid them. Indices are unsigned, so that numba does not
test each for being negative.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import inlined, kernel
from paribus.learners.binning import Bins

_TIE = 1 + 1e-9  # A later split must win by more than rounding, so that a change of units changes nothing.
_ROUNDING = 1e-12  # A smaller gain for each unit of weight is none.
_SLACK = 1e-6  # For sums of fractional counts.

WEIGHT, SUM, COUNT = 0, 1, 2  # The columns of the totals of a pattern, a bin or a node.
GAIN, BELOW, ABOVE = 3, 4, 5  # A split has the totals of its left side, its gain, and the bins that it lies between.
# The columns of `Tree.links`. The right child is LEFT + 1. START and END bound a node's members, and the next two its
# wanted rows.
FEATURE, LEFT, DEPTH, START, END, FIRST_WANTED, END_WANTED = range(7)

Indices = NDArray[np.uint32]
Counts = NDArray[np.uint32]
# A node's weight, sum, count and mean, and the count that each side of its split must exceed.
_Node = tuple[float, float, float, float, float]


class Tree(NamedTuple):
    """Nodes in order of birth, the root first. A leaf has no left child: LEFT is 0."""

    links: Indices
    threshold: Floats
    totals: Floats
    members: Indices  # (2, patterns). A node's are in the first row at an even depth, and the second at an odd one.
    asked: Indices  # (2, wanted rows), likewise.
    leaf: Indices  # That of each wanted row.

    @classmethod
    def room_for(cls, patterns: int, wanted: int) -> "Tree":
        nodes = 2 * patterns
        links, *rest = (np.empty(shape, np.uint32) for shape in ((nodes, 7), (2, patterns), (2, wanted), wanted))
        return cls(links, np.empty(nodes), np.empty((nodes, 3)), *rest)


class Features(NamedTuple):
    """Each has a row for each feature."""

    bins: Bins  # Of the patterns that a tree learns from.
    sizes: Ints
    lowest: Floats  # The least value in each bin.
    highest: Floats
    wanted: Floats  # The values of the rows whose leaves are wanted.


class Rules(NamedTuple):
    tried: int  # Features drawn at each node.
    smallest_split: float  # The count that a node needs to be split.
    smallest_leaf: float
    deepest: int
    least_gain: float  # A node whose patterns differ by less than this sum of squares is not split.


class Rows(NamedTuple):
    """The rows that a forest resamples, sorted by pattern."""

    ends: Indices  # Of each pattern's rows.
    cluster: Indices
    weight: Floats
    weighted_outcome: Floats
    row_count: float


@inlined
def _random_bits(seed: np.uint64, place: int | np.int64) -> np.uint64:
    """Any one number of the SplitMix sequence."""
    bits = np.add(seed, np.multiply(np.uint64(place), np.uint64(0x9E3779B97F4A7C15)))
    bits = np.multiply(bits ^ (bits >> np.uint64(30)), np.uint64(0xBF58476D1CE4E5B9))
    bits = np.multiply(bits ^ (bits >> np.uint64(27)), np.uint64(0x94D049BB133111EB))
    return np.uint64(bits ^ (bits >> np.uint64(31)))


@inlined
def _below(bits: np.uint64, limit: int) -> np.uint32:
    """A uniform draw below `limit`, from the low 32 bits."""
    return np.uint32(((bits & np.uint64(0xFFFFFFFF)) * np.uint64(np.uint32(limit))) >> np.uint64(32))


@inlined
def _gain(side_weight: float, side_sum: float, side_count: float, node: _Node) -> float:
    """Of the split that has these totals on one side, or 0 if it is not allowed."""
    weight, _, count, mean, least = node
    excess, balance = side_sum - mean * side_weight, side_weight * (weight - side_weight)
    is_allowed = (min(side_count, count - side_count) > least) & (balance > 0)
    return (excess * excess * weight if is_allowed else 0.0) / (balance if is_allowed else 1.0)


@kernel
def _differ(members: Indices, totals: Floats, mean: float, enough: float) -> bool:
    """Whether the patterns' sum of squares reaches `enough`, which the first mostly shows."""
    spread = 0.0
    for member in members:
        spread += (totals[member, SUM] - mean * totals[member, WEIGHT]) ** 2 / totals[member, WEIGHT]
        if spread >= enough:
            return True
    return False


@kernel
def _draw_features(seed: np.uint64, order: Indices, drawn: Indices) -> None:
    """Without replacement. `order` holds every feature, and is put back as it was."""
    width = len(order)
    for draw in range(len(drawn)):
        pick = np.uint64(draw + _below(_random_bits(seed, draw), width - draw) * (len(drawn) < width))
        drawn[draw], order[pick] = order[pick], order[draw]
    for draw in range(len(drawn)):
        order[draw], order[drawn[draw]] = draw, drawn[draw]


@kernel
def _split_binary(
    bins: Bins, members: Indices, totals: Floats, node: _Node, drawn: Indices, draws: Indices, splits: Floats
) -> None:
    """Three features at a time, with sums in registers: a histogram of two bins would wait on its own last store."""
    for turn in range(0, len(draws), 3):
        one, two, three = draws[turn], draws[min(turn + 1, len(draws) - 1)], draws[min(turn + 2, len(draws) - 1)]
        first, second, third = drawn[one], drawn[two], drawn[three]
        w1 = w2 = w3 = s1 = s2 = s3 = c1 = c2 = c3 = 0.0
        for member in members:
            w, s, c = totals[member, WEIGHT], totals[member, SUM], totals[member, COUNT]
            x, y, z = float(bins[first, member]), float(bins[second, member]), float(bins[third, member])
            w1, w2, w3 = w1 + x * w, w2 + y * w, w3 + z * w
            s1, s2, s3 = s1 + x * s, s2 + y * s, s3 + z * s
            c1, c2, c3 = c1 + x * c, c2 + y * c, c3 + z * c
        for draw, w, s, c in ((one, w1, s1, c1), (two, w2, s2, c2), (three, w3, s3, c3)):
            splits[draw, WEIGHT], splits[draw, SUM], splits[draw, COUNT] = node[0] - w, node[1] - s, node[2] - c
            splits[draw, GAIN], splits[draw, BELOW], splits[draw, ABOVE] = _gain(w, s, c, node), 0, 1


@kernel
def _split_binned(
    bins: Bins,
    members: Indices,
    totals: Floats,
    node: _Node,
    histogram: Floats,
    occupied: NDArray[np.uint64],
    running: Floats,
    split: Floats,
) -> None:
    """The best split of one feature. `occupied` has a bit for each bin, so that a small node skips the empty ones.

    It and `histogram` are left as zeros.
    """
    for member in members:
        level = np.uint64(bins[member])
        w, s, c = totals[member, WEIGHT], totals[member, SUM], totals[member, COUNT]
        histogram[level, WEIGHT] += w
        histogram[level, SUM] += s
        histogram[level, COUNT] += c
        occupied[level >> np.uint64(6)] |= np.uint64(1) << (level & np.uint64(63))
    w = s = c = most = 0.0
    cut = best = np.uint64(0)
    for word in range(len(occupied)):
        flags, occupied[word] = occupied[word], 0
        while flags:
            rest = flags & (flags - np.uint64(1))
            # The place of the lowest bit is its exponent as a float.
            level = np.uint64(64 * word + (np.float64(flags ^ rest).view(np.int64) >> 52) - 1023)
            w, s, c = w + histogram[level, WEIGHT], s + histogram[level, SUM], c + histogram[level, COUNT]
            histogram[level, WEIGHT] = histogram[level, SUM] = histogram[level, COUNT] = 0.0
            running[cut, WEIGHT], running[cut, SUM], running[cut, COUNT], running[cut, 3] = w, s, c, np.int64(level)
            gain = _gain(w, s, c, node)
            best, most = cut if gain > most else best, _TIE * gain if _TIE * gain > most else most
            flags, cut = rest, cut + np.uint64(1)
    for column in range(3):
        split[column] = running[best, column]
    split[GAIN], split[BELOW], split[ABOVE] = most / _TIE, running[best, 3], running[best + np.uint64(1), 3]


@kernel
def _divide(
    rows: Indices, side: int, start: Any, end: Any, values: Bins | Floats, limit: Any, left: Any, leaf: Indices | None
) -> int:
    """Move a range to the other side of `rows`, those up to the limit first. Returns where the rest begin.

    With `leaf`, it notes for each which child it went to.
    """
    low, high = start, end - 1
    for place in range(np.uint64(start), np.uint64(end)):  # Each is written to both ends, and kept at one.
        row = rows[side ^ 1, np.uint64(low)] = rows[side ^ 1, np.uint64(high)] = rows[side, place]
        goes_right = values[row] > limit
        low, high = low + 1 - goes_right, high - goes_right
        if leaf is not None:
            leaf[row] = left + goes_right
    return int(low)


@kernel
def grow(features: Features, totals: Floats, rules: Rules, seed: np.uint64, tree: Tree) -> int:
    """Grow `tree` on the patterns that have a count, and return the number of nodes.

    If any rows are wanted, only the nodes that they reach are split. A node's draws depend on nothing but the seed
    and its own place, so those nodes are as they would be in the whole tree.
    """
    bins, sizes, lowest, highest, wanted = features
    links, threshold, node_totals, members, asked, leaf = tree
    tried, rows, most_bins = rules.tried, wanted.shape[1], lowest.shape[1]
    smallest_split, smallest_leaf = rules.smallest_split - _SLACK, max(rules.smallest_leaf - _SLACK, _SLACK)
    histogram, running, splits = np.zeros((most_bins, 3)), np.empty((most_bins + 1, 4)), np.empty((tried, 6))
    occupied, queue = np.zeros(most_bins // 64 + 1, np.uint64), np.empty(len(links), np.uint32)
    order, drawn = np.empty(len(sizes), np.uint32), np.empty(tried, np.uint32)
    binary, binned = np.empty(tried, np.uint32), np.empty(tried, np.uint32)  # The draws of each kind.
    for feature in range(len(sizes)):
        order[feature] = feature
    for row in range(rows):
        asked[0, row], leaf[row] = row, 0
    size, weight, total, count = 0, 0.0, 0.0, 0.0
    for pattern in range(len(totals)):
        members[0, np.uint64(size)] = pattern
        size += totals[pattern, COUNT] > 0
        weight, total = weight + totals[pattern, WEIGHT], total + totals[pattern, SUM]
        count += totals[pattern, COUNT]
    node_totals[0, WEIGHT], node_totals[0, SUM], node_totals[0, COUNT] = weight, total, count
    links[0, LEFT] = links[0, DEPTH] = links[0, START] = links[0, FIRST_WANTED] = queue[0] = 0
    links[0, END], links[0, END_WANTED] = size, rows

    nodes, taken, queued = 1, 0, int(count >= smallest_split)
    while taken < queued:
        node, taken = queue[np.uint64(taken)], taken + 1
        start, end, side = np.int64(links[node, START]), np.int64(links[node, END]), links[node, DEPTH] & 1
        own, weight, total = members[side, start:end], node_totals[node, WEIGHT], node_totals[node, SUM]
        if not _differ(own, totals, total / weight, max(rules.least_gain, _ROUNDING * weight)):
            continue
        _draw_features(_random_bits(seed, start << 32 | end), order, drawn)
        whole, binaries = (weight, total, node_totals[node, COUNT], total / weight, smallest_leaf), 0
        for draw in range(tried):
            binary[np.uint64(binaries)] = binned[np.uint64(draw - binaries)] = draw
            binaries += sizes[drawn[draw]] <= 2
        _split_binary(bins, own, totals, whole, drawn, binary[:binaries], splits)
        for place in range(tried - binaries):
            column = drawn[binned[place]]
            words = occupied[: (sizes[column] + 63) >> 6]
            _split_binned(bins[column], own, totals, whole, histogram, words, running, splits[binned[place]])
        best, most = np.uint64(0), 0.0
        for draw in range(tried):
            gain = splits[draw, GAIN]
            best, most = np.uint64(draw) if gain > most else best, _TIE * gain if _TIE * gain > most else most
        if most <= _ROUNDING * weight:
            continue

        column, below, above = drawn[best], np.uint32(splits[best, BELOW]), np.uint32(splits[best, ABOVE])
        left, right, nodes = np.uint32(nodes), np.uint32(nodes + 1), nodes + 2
        links[node, FEATURE], links[node, LEFT] = column, left
        threshold[node] = (highest[column, below] + lowest[column, above]) / 2
        links[left, START], links[right, END] = start, end
        links[left, END] = links[right, START] = _divide(members, side, start, end, bins[column], below, left, None)
        start, end = np.int64(links[node, FIRST_WANTED]), np.int64(links[node, END_WANTED])
        middle = _divide(asked, side, start, end, wanted[column], threshold[node], left, leaf)
        links[left, FIRST_WANTED], links[left, END_WANTED] = start, middle
        links[right, FIRST_WANTED], links[right, END_WANTED] = middle, end
        for kind in range(3):
            node_totals[left, kind] = splits[best, kind]
            node_totals[right, kind] = node_totals[node, kind] - splits[best, kind]
        for child in range(left, right + 1):
            links[child, LEFT], links[child, DEPTH], queue[np.uint64(queued)] = 0, links[node, DEPTH] + 1, child
            queued += (
                (node_totals[child, COUNT] >= smallest_split)
                & (links[child, END] - links[child, START] > 1)
                & (links[child, DEPTH] < rules.deepest)
                & ((links[child, END_WANTED] > links[child, FIRST_WANTED]) | (rows == 0))
            )
    return nodes


@kernel
def resample(seeds: NDArray[np.uint64], units: int) -> Counts:
    """For each seed, how often a bootstrap sample draws each unit."""
    times, pairs = np.empty((len(seeds), units), np.uint32), np.empty(units // 2 + 1, np.uint64)
    picks = pairs.view(np.uint32)
    for sample in range(len(seeds)):
        seed = ~seeds[sample]  # The tree that grows on it has the seed itself.
        for place in range(len(pairs)):
            pairs[place] = _random_bits(seed, place)
        for place in range(units):
            picks[place], times[sample, place] = _below(np.uint64(picks[place]), units), 0
        for place in range(units):
            times[sample, picks[place]] += 1
    return times


@kernel
def bag(
    features: Features, rows: Rows, rules: Rules, seeds: NDArray[np.uint64], drawn: Counts, tree: Tree, sums: Floats
) -> None:
    """Add the predictions of a tree for each seed. `drawn` has its count of each cluster."""
    ends, cluster, weight, weighted_outcome, count = rows
    totals = np.empty((len(ends), 3))
    for grown in range(len(seeds)):
        start = np.uint64(0)
        for pattern in range(len(ends)):
            copies, total_weight, total = 0, 0.0, 0.0
            for row in range(start, np.uint64(ends[pattern])):
                times = int(drawn[grown, cluster[row]])
                copies += times
                total_weight += times * weight[row]
                total += times * weighted_outcome[row]
            totals[pattern, WEIGHT], totals[pattern, SUM], totals[pattern, COUNT] = total_weight, total, copies * count
            start = np.uint64(ends[pattern])
        grow(features, totals, rules, seeds[grown], tree)
        for row in range(len(sums)):
            sums[row] += tree.totals[tree.leaf[row], SUM] / tree.totals[tree.leaf[row], WEIGHT]


@kernel
def leaves_of(links: Indices, threshold: Floats, rows: Floats) -> Ints:
    leaves = np.empty(len(rows), np.int64)
    for row in range(len(rows)):
        node = np.uint64(0)
        while links[node, LEFT]:
            node = np.uint64(links[node, LEFT] + (rows[row, links[node, FEATURE]] > threshold[node]))
        leaves[row] = node
    return leaves
