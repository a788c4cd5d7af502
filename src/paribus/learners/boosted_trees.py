"""The kernels of boosting. A histogram's bin holds the gradient and the curvature as one complex number."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.compiled import kernel
from paribus.core.links import exp_of_minus
from paribus.learners.binning import Bins

Sums = NDArray[np.complex128]
Indices = NDArray[np.uint32]

_PATIENCE = 15  # Trees without a lower held-out loss.
_WIDE_SEARCH = 4  # One tree in so many looks at the features that none has used yet.
_BLOCK = 256  # Rows at a time, so that they stay in the nearest cache.
_TIE = 1 + 1e-9  # A later split must win by more than rounding.


class Entries(NamedTuple):
    """Each pattern's bins, numbered across features. A feature's commonest bin is left out, so rare ones are cheap."""

    starts: Ints
    bins: Indices
    first_bins: Ints  # By feature, as is the next.
    commonest: Ints


class Rules(NamedTuple):
    rate: float
    ridge: float
    smallest_leaf: float  # As a sum of curvatures.
    new_feature: float
    leaves: int
    inflation: Floats  # By feature. Each split must gain about what chance would add for it.
    free_features: int  # So many of the first need no screening.


class Trees(NamedTuple):
    """Each is (trees, nodes). A leaf's left child is 0, and the right child follows the left."""

    feature: Ints
    left: Ints
    value: Floats  # A leaf's, or else the threshold.

    @classmethod
    def room_for(cls, trees: int, leaves: int) -> "Trees":
        shape = trees, 2 * leaves - 1
        return cls(np.zeros(shape, np.int64), np.zeros(shape, np.int64), np.zeros(shape))


@kernel
def boost(
    entries: Entries,
    bins: Bins,
    thresholds: Floats,
    fitted: tuple[Ints, Floats, Floats],
    held: tuple[Floats, Floats, Floats],
    outcome: tuple[bool, float, float, float],
    rules: Rules,
    trees: Trees,
) -> int:
    """Fill in trees, and give the number with the least held-out loss."""
    (patterns, observed, weight), (binary, start, within, count) = fitted, outcome
    rows, features = len(patterns), len(bins)
    linear, held_linear, slopes = np.full(rows, start), np.full(len(held[1]), start), np.empty(rows, np.complex128)
    histograms = np.empty((rules.leaves, entries.first_bins[-1]), np.complex128)
    every, used = np.ones(features, np.bool_), np.arange(features) < rules.free_features
    wide = narrow = _of_features(entries, patterns, every)
    least, best, known = _loss(held_linear, held[1], held[2], binary), 0, features
    for tree in range(len(trees.left)):
        squares, curvature = _gradients(linear, observed, weight, binary, slopes)
        is_wide = tree % _WIDE_SEARCH == 0
        if not is_wide and used.sum() != known:
            narrow, known = _of_features(entries, patterns, used), used.sum()
        dispersion = 1.0 if binary else (squares + within) / count
        listed, searched = (wide, every) if is_wide else (narrow, used.copy())
        splits = Trees(trees.feature[tree:], trees.left[tree:], trees.value[tree:])
        _grow(listed, searched, used, bins, thresholds, patterns, slopes, rules, dispersion, histograms, splits, linear)
        add_trees(trees, tree, tree + 1, held[0], held_linear)
        loss = _loss(held_linear, held[1], held[2], binary)
        if loss < least * (1 - 1e-9):
            least, best = loss, tree + 1
        if tree >= best + _PATIENCE + best // 8 or curvature == 0:
            break
    return best


@kernel
def add_trees(trees: Trees, first: int, end: int, columns: Floats, linear: Floats) -> None:
    """All rows take each split together, since a row that went down by itself would wait on every step."""
    at = np.empty(_BLOCK, np.int64)
    for start in range(0, len(linear), _BLOCK):
        sums = linear[start : start + _BLOCK]
        for tree in range(first, end):
            at.fill(0)
            for node in range(trees.left.shape[1]):  # A child comes after its parent.
                left, value = trees.left[tree, node], trees.value[tree, node]
                column = columns[trees.feature[tree, node], start : start + _BLOCK]
                if left:
                    for row in range(len(sums)):
                        at[row] = left + (column[row] > value) if at[row] == node else at[row]
                else:
                    for row in range(len(sums)):
                        sums[row] += value if at[row] == node else 0.0


@kernel
def _gradients(linear: Floats, observed: Floats, weight: Floats, binary: bool, slopes: Sums) -> tuple[float, float]:
    squares = curvature = 0.0
    parts = slopes.view(np.float64)
    for row in range(len(linear)):
        odds_against = exp_of_minus(abs(linear[row]))
        probability = (1.0 if linear[row] > 0 else odds_against) / (1 + odds_against)
        residual = observed[row] - (probability if binary else linear[row])
        bend = weight[row] * (probability * (1 - probability) if binary else 1.0)
        parts[2 * row], parts[2 * row + 1] = weight[row] * residual, bend
        squares, curvature = squares + weight[row] * residual**2, curvature + bend
    return squares, curvature


@kernel
def _loss(linear: Floats, observed: Floats, weight: Floats, binary: bool) -> float:
    total = 0.0
    for row in range(len(linear)):
        if binary:
            own = max(linear[row], 0.0) + math.log1p(exp_of_minus(abs(linear[row]))) - observed[row] * linear[row]
        else:
            own = (observed[row] - linear[row]) ** 2
        total += weight[row] * own
    return total


@kernel
def _of_features(entries: Entries, patterns: Ints, wanted: Bools) -> Entries:
    """The entries of some patterns in some features."""
    is_wanted, size = np.empty(entries.first_bins[-1], np.bool_), 1
    for feature in range(len(wanted)):
        is_wanted[entries.first_bins[feature] : entries.first_bins[feature + 1]] = wanted[feature]
    for pattern in patterns:
        size += entries.starts[pattern + 1] - entries.starts[pattern]
    starts, bins, filled = np.zeros(len(patterns) + 1, np.int64), np.empty(size, np.uint32), np.uint64(0)
    for row, pattern in enumerate(patterns):
        for entry in entries.bins[entries.starts[pattern] : entries.starts[pattern + 1]]:
            bins[filled] = entry
            filled += np.uint64(is_wanted[entry])
        starts[row + 1] = filled
    return Entries(starts, bins, entries.first_bins, entries.commonest)


@kernel
def _grow(
    entries: Entries,
    searched: Bools,
    used: Bools,
    bins: Bins,
    thresholds: Floats,
    patterns: Ints,
    slopes: Sums,
    rules: Rules,
    dispersion: float,
    histograms: Sums,
    trees: Trees,
    linear: Floats,
) -> None:
    """Split the best leaf again and again. Only the smaller child is counted: the other is its parent less it."""
    leaves, members, spare = rules.leaves, np.arange(len(patterns), dtype=np.uint32), np.empty(len(patterns), np.uint32)
    node, begin, end = np.zeros(leaves, np.int64), np.zeros(leaves, np.int64), np.full(leaves, len(patterns))
    total, below = np.zeros(leaves, np.complex128), np.zeros(leaves, np.complex128)
    gain, feature, last_bin = np.zeros(leaves), np.zeros(leaves, np.int64), np.zeros(leaves, np.int64)
    total[0], size, leaf, other = slopes.sum(), 1, 0, 0
    while size < leaves:
        _count(entries, members[begin[other] : end[other]], slopes, histograms[other])
        for place in range(histograms.shape[1] if size > 1 else 0):
            histograms[leaf, place] -= histograms[other, place]
        for one in (leaf, other):
            if size > 1 or gain[0] == 0:
                found = _best_split(entries, histograms[one], total[one], searched, used, rules, dispersion)
                gain[one], feature[one], last_bin[one], below[one] = found
        leaf = 0
        for one in range(1, size):
            leaf = one if gain[one] > _TIE * gain[leaf] else leaf
        if not gain[leaf] > 0:
            break
        column, middle, moved = bins[feature[leaf]], np.uint64(begin[leaf]), np.uint64(0)
        for member in members[begin[leaf] : end[leaf]]:
            goes_left = np.uint64(column[np.uint64(patterns[member])] <= last_bin[leaf])
            members[middle] = spare[moved] = member
            middle, moved = middle + goes_left, moved + np.uint64(1) - goes_left
        for place in range(moved):
            members[middle + np.uint64(place)] = spare[place]
        trees.feature[0, node[leaf]], trees.left[0, node[leaf]] = feature[leaf], 2 * size - 1
        trees.value[0, node[leaf]], used[feature[leaf]] = thresholds[feature[leaf], last_bin[leaf]], True
        other, first, last, whole, lower = size, begin[leaf], end[leaf], total[leaf], below[leaf]
        left, right = (leaf, other) if 2 * np.int64(middle) > first + last else (other, leaf)
        node[left], begin[left], end[left], total[left] = 2 * size - 1, first, middle, lower
        node[right], begin[right], end[right], total[right] = 2 * size, middle, last, whole - lower
        size += 1
    for leaf in range(size):
        value = trees.value[0, node[leaf]] = rules.rate * total[leaf].real / (total[leaf].imag + rules.ridge)
        for member in members[begin[leaf] : end[leaf]]:
            linear[member] += value


@kernel
def _count(entries: Entries, members: Indices, slopes: Sums, histogram: Sums) -> None:
    histogram.fill(0)
    starts, bins = entries.starts, entries.bins
    for member in members:
        slope = slopes[member]
        for entry in range(np.uint64(starts[member]), np.uint64(starts[member + np.uint32(1)])):
            histogram[bins[entry]] += slope


@kernel
def _best_split(
    entries: Entries, histogram: Sums, total: complex, searched: Bools, used: Bools, rules: Rules, dispersion: float
) -> tuple[float, int, int, complex]:
    """Its gain, its feature, the last bin on its left and the sums there."""
    best, unsplit = (1e-9 * dispersion, -1, 0, 0j), total.real**2 / (total.imag + rules.ridge)
    for feature in range(len(searched)):
        if not searched[feature]:
            continue
        own = histogram[entries.first_bins[feature] : entries.first_bins[feature + 1]]
        hurdle = rules.inflation[feature] * (2 + (not used[feature]) * rules.new_feature) - 2
        commonest, cost = entries.commonest[feature], unsplit + hurdle * dispersion
        unlisted, below, needed = total - own.sum(), 0j, _TIE * best[0] + cost
        for place in range(len(own) - 1):
            below += unlisted if place == commonest else own[place]
            above = total - below
            left, right = below.imag + rules.ridge, above.imag + rules.ridge
            explained = below.real**2 * right + above.real**2 * left
            if explained > needed * left * right and _TIE * min(below.imag, above.imag) >= rules.smallest_leaf:
                best = (explained / (left * right) - cost, feature, place, below)
                needed = _TIE * best[0] + cost
    return (best[0] * (best[1] >= 0), best[1], best[2], best[3])
