"""The kernels that grow regression trees, alone or as a forest.

Splits minimise squared error, which for a 0/1 outcome is the Gini index. Most nodes are small, so the time goes in
branches that the processor cannot predict, and the loops avoid them. Indices are unsigned, so that numba does not
test each for being negative.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import inlined, kernel
from paribus.learners.binning import Bins

_TIE = 1 + 1e-9  # A later split must win by more than rounding, so that a change of units changes nothing.
_ROUNDING = 1e-12  # A smaller gain for each unit of weight is none.
_SLACK = 1e-6  # For sums of fractional counts.

WEIGHT, SUM, COUNT, GAIN = 0, 1, 2, 3  # The columns of the totals of a pattern, a bin or a node. A split has a gain.
# The columns of `Tree.links`. The right child is LEFT + 1. START and END bound a node's members, and the next two
# its wanted rows.
FEATURE, LEFT, DEPTH, START, END, FIRST_WANTED, END_WANTED = range(7)

Indices = NDArray[np.uint32]


class Tree(NamedTuple):
    """Nodes in order of birth, the root first. A leaf has no left child: LEFT is 0."""

    links: Indices
    threshold: Floats
    totals: Floats
    members: Indices  # (2, patterns). A node's are in the first row at an even depth, and the second at an odd one.
    leaf: Indices  # That of each wanted row.

    @classmethod
    def room_for(cls, patterns: int, wanted: int) -> "Tree":
        nodes = 2 * patterns
        links, members, leaf = (np.empty(shape, np.uint32) for shape in ((nodes, 7), (2, patterns), wanted))
        return cls(links, np.empty(nodes), np.empty((nodes, 3)), members, leaf)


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
    clusters: int
    weight: Floats
    weighted_outcome: Floats
    row_count: float


@inlined
def _random_bits(seed: np.uint64, place: int | np.uint64) -> np.uint64:
    """Any one number of the SplitMix sequence (Steele, Lea and Flood 2014)."""
    bits = np.add(seed, np.multiply(np.uint64(place), np.uint64(0x9E3779B97F4A7C15)))
    bits = np.multiply(bits ^ (bits >> np.uint64(30)), np.uint64(0xBF58476D1CE4E5B9))
    bits = np.multiply(bits ^ (bits >> np.uint64(27)), np.uint64(0x94D049BB133111EB))
    return np.uint64(bits ^ (bits >> np.uint64(31)))


@inlined
def _below(bits: np.uint64, limit: int) -> np.uint32:
    """A uniform draw below `limit`, from the low 32 bits."""
    return np.uint32(((bits & np.uint64(0xFFFFFFFF)) * np.uint64(np.uint32(limit))) >> np.uint64(32))


@inlined
def _gain(left_weight: float, left_sum: float, left_count: float, node: tuple[float, float, float, float]) -> float:
    weight, mean, count, smallest_leaf = node
    excess, balance = left_sum - mean * left_weight, left_weight * (weight - left_weight)
    is_allowed = (min(left_count, count - left_count) > smallest_leaf) & (balance > 0)
    return (excess * excess * weight if is_allowed else 0.0) / (balance if is_allowed else 1.0)


@kernel
def grow(features: Features, totals: Floats, rules: Rules, seed: np.uint64, tree: Tree) -> int:
    """Grow `tree` on the patterns that have a count, and return the number of nodes.

    If any rows are wanted, only the nodes that they reach are split. A node's draws depend on nothing but the seed
    and its own place, so those nodes are as they would be in the whole tree.
    """
    bins, sizes, lowest, highest, wanted = features
    links, threshold, node_totals, members, leaf = tree
    tried, width, rows = rules.tried, len(sizes), wanted.shape[1]
    smallest_split, smallest_leaf = rules.smallest_split - _SLACK, max(rules.smallest_leaf - _SLACK, _SLACK)
    histogram, running = np.zeros((lowest.shape[1], 3)), np.empty((lowest.shape[1] + 1, 3))
    levels, occupied = np.empty(lowest.shape[1] + 1, np.uint32), np.zeros(lowest.shape[1] // 64 + 1, np.uint64)
    order, asked, queue = np.empty(width, np.uint32), np.empty((2, rows), np.uint32), np.empty(len(links), np.uint32)
    drawn, binary, other = np.empty(tried, np.uint32), np.empty(tried, np.uint32), np.empty(tried, np.uint32)
    splits, between = np.empty((tried, 4)), np.empty((tried, 2), np.uint32)  # Each draw's best split, and its bins.
    for feature in range(width):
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
        start, end, side = np.uint64(links[node, START]), np.uint64(links[node, END]), links[node, DEPTH] & 1
        weight, total, count = node_totals[node, WEIGHT], node_totals[node, SUM], node_totals[node, COUNT]
        mean, spread, enough = total / weight, 0.0, max(rules.least_gain, _ROUNDING * weight)
        for place in range(start, end):
            member = members[side, place]
            spread += (totals[member, SUM] - mean * totals[member, WEIGHT]) ** 2 / totals[member, WEIGHT]
            if spread >= enough:
                break
        if spread < enough:
            continue
        whole = (weight, mean, count, smallest_leaf)

        own_seed, binaries, others = _random_bits(seed, start << np.uint64(32) | end), 0, 0
        for draw in range(tried):
            pick = draw + _below(_random_bits(own_seed, draw), width - draw) * (tried < width)
            drawn[draw], order[np.uint64(pick)] = order[np.uint64(pick)], order[draw]
            binary[np.uint64(binaries)] = other[np.uint64(others)] = draw
            binaries, others = binaries + (sizes[drawn[draw]] <= 2), others + (sizes[drawn[draw]] > 2)
        for draw in range(tried):
            order[draw], order[drawn[draw]] = draw, drawn[draw]

        # Three at a time, with sums in registers: a histogram of two bins would wait on its own last store.
        for turn in range(0, binaries, 3):
            one, two, three = binary[turn], binary[min(turn + 1, binaries - 1)], binary[min(turn + 2, binaries - 1)]
            first, second, third = drawn[one], drawn[two], drawn[three]
            w1 = w2 = w3 = s1 = s2 = s3 = c1 = c2 = c3 = 0.0
            for place in range(start, end):
                member = members[side, place]
                w, s, c = totals[member, WEIGHT], totals[member, SUM], totals[member, COUNT]
                x, y, z = float(bins[first, member]), float(bins[second, member]), float(bins[third, member])
                w1, w2, w3 = w1 + x * w, w2 + y * w, w3 + z * w
                s1, s2, s3 = s1 + x * s, s2 + y * s, s3 + z * s
                c1, c2, c3 = c1 + x * c, c2 + y * c, c3 + z * c
            splits[one, WEIGHT], splits[one, SUM], splits[one, COUNT] = weight - w1, total - s1, count - c1
            splits[two, WEIGHT], splits[two, SUM], splits[two, COUNT] = weight - w2, total - s2, count - c2
            splits[three, WEIGHT], splits[three, SUM], splits[three, COUNT] = weight - w3, total - s3, count - c3
            splits[one, GAIN], splits[two, GAIN] = _gain(w1, s1, c1, whole), _gain(w2, s2, c2, whole)
            splits[three, GAIN] = _gain(w3, s3, c3, whole)
            between[one, 0] = between[two, 0] = between[three, 0] = 0
            between[one, 1] = between[two, 1] = between[three, 1] = 1

        for turn in range(others):
            own = other[turn]
            first = drawn[own]
            for place in range(start, end):
                member = members[side, place]
                level = np.uint64(bins[first, member])
                w, s, c = totals[member, WEIGHT], totals[member, SUM], totals[member, COUNT]
                histogram[level, WEIGHT] += w
                histogram[level, SUM] += s
                histogram[level, COUNT] += c
                occupied[level >> np.uint64(6)] |= np.uint64(1) << (level & np.uint64(63))
            w = s = c = most = 0.0
            cut = best = np.uint64(0)
            for word in range((sizes[first] + 63) >> 6):
                flags, occupied[word] = occupied[word], 0
                while flags:
                    rest = flags & (flags - np.uint64(1))
                    # The lowest flag's place is its exponent as a float.
                    level = np.uint64(64 * word + (np.float64(flags ^ rest).view(np.int64) >> 52) - 1023)
                    w, s, c = w + histogram[level, WEIGHT], s + histogram[level, SUM], c + histogram[level, COUNT]
                    histogram[level, WEIGHT] = histogram[level, SUM] = histogram[level, COUNT] = 0.0
                    running[cut, WEIGHT], running[cut, SUM], running[cut, COUNT], levels[cut] = w, s, c, level
                    gain = _gain(w, s, c, whole)
                    best, most = cut if gain > most else best, _TIE * gain if _TIE * gain > most else most
                    flags, cut = rest, cut + np.uint64(1)
            for column in range(3):
                splits[own, column] = running[best, column]
            splits[own, GAIN] = most / _TIE
            between[own, 0], between[own, 1] = levels[best], levels[best + np.uint64(1)]

        best, most = np.uint64(0), 0.0
        for draw in range(tried):
            gain = splits[draw, GAIN]
            best, most = np.uint64(draw) if gain > most else best, _TIE * gain if _TIE * gain > most else most
        if most <= _ROUNDING * weight:
            continue
        first, below, left = drawn[best], between[best, 0], np.uint32(nodes)
        nodes += 2
        links[node, FEATURE], links[node, LEFT] = first, left
        limit = threshold[node] = (highest[first, below] + lowest[first, between[best, 1]]) / 2
        # Each is written to both ends of the other row, and kept at one.
        low, high = np.int64(start), np.int64(end) - 1
        for place in range(start, end):
            member = members[side ^ 1, np.uint64(low)] = members[side ^ 1, np.uint64(high)] = members[side, place]
            goes_right = bins[first, member] > below
            low, high = low + 1 - goes_right, high - goes_right
        middle, start_wanted, end_wanted = low, links[node, FIRST_WANTED], links[node, END_WANTED]
        low, high = np.int64(start_wanted), np.int64(end_wanted) - 1
        for place in range(np.uint64(start_wanted), np.uint64(end_wanted)):
            member = asked[side ^ 1, np.uint64(low)] = asked[side ^ 1, np.uint64(high)] = asked[side, place]
            goes_right = wanted[first, member] > limit
            low, high, leaf[member] = low + 1 - goes_right, high - goes_right, left + goes_right
        right = left + 1
        links[left, START], links[left, END], links[right, START], links[right, END] = start, middle, middle, end
        links[left, FIRST_WANTED], links[left, END_WANTED] = start_wanted, low
        links[right, FIRST_WANTED], links[right, END_WANTED] = low, end_wanted
        for column in range(3):
            node_totals[left, column] = splits[best, column]
            node_totals[right, column] = node_totals[node, column] - splits[best, column]
        for child in range(left, left + 2):
            links[child, LEFT], links[child, DEPTH], queue[np.uint64(queued)] = 0, links[node, DEPTH] + 1, child
            queued += (
                (node_totals[child, COUNT] >= smallest_split)
                & (links[child, END] - links[child, START] > 1)
                & (links[child, DEPTH] < rules.deepest)
                & ((links[child, END_WANTED] > links[child, FIRST_WANTED]) | (rows == 0))
            )
    return nodes


@kernel
def bag(features: Features, rows: Rows, rules: Rules, seeds: NDArray[np.uint64], tree: Tree, sums: Floats) -> None:
    """Add the predictions of a tree for each seed, each grown on a bootstrap sample of the clusters."""
    ends, cluster, clusters, weight, weighted_outcome, count = rows
    totals, drawn, pairs = (
        np.empty((len(ends), 3)),
        np.empty(clusters, np.int32),
        np.empty(clusters // 2 + 1, np.uint64),
    )
    picks = pairs.view(np.uint32)
    for seed in seeds:
        for place in range(len(pairs)):
            pairs[place] = _random_bits(seed, place)
        for place in range(clusters):
            picks[place], drawn[place] = _below(np.uint64(picks[place]), clusters), 0
        for place in range(clusters):
            drawn[picks[place]] += 1
        start = np.uint64(0)
        for pattern in range(len(ends)):
            copies, total_weight, total = 0, 0.0, 0.0
            for row in range(start, np.uint64(ends[pattern])):
                times = drawn[cluster[row]]
                copies += times
                total_weight += times * weight[row]
                total += times * weighted_outcome[row]
            totals[pattern, WEIGHT], totals[pattern, SUM], totals[pattern, COUNT] = total_weight, total, copies * count
            start = np.uint64(ends[pattern])
        grow(features, totals, rules, ~seed, tree)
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
