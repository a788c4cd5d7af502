"""Two ways to cut sorted scores into groups that each hold both arms. Both take about linear time."""

import numpy as np

from paribus.core.arrays import Bools, Floats, Ints, stable_order
from paribus.core.compiled import kernel
from paribus.core.streams import Stream


def optimal_groups(position: Floats, arm: Bools) -> Ints:
    """The groups with the least summed distance between their treated and control members."""
    run_starts = np.concatenate([[0], np.flatnonzero(np.diff(arm)) + 1, [len(arm)]])
    return _linked(*_cheapest_cover(position, run_starts), len(arm))


@kernel
def _linked(lower: Ints, upper: Ints, rows: int) -> Ints:
    """For each row, the first that any chain of links joins it to."""
    first = np.arange(rows)
    for link in range(len(lower)):
        one, other = lower[link], upper[link]
        while first[one] != one or first[other] != other:
            first[one], first[other] = first[first[one]], first[first[other]]
            one, other = first[one], first[other]
        first[max(one, other)] = min(one, other)
    for row in range(rows):
        first[row] = first[first[row]]
    return first


@kernel
def _cheapest_cover(position: Floats, run_starts: Ints) -> tuple[Ints, Ints]:
    """Links that touch every row at the least total length.

    Links join only neighbouring runs of one arm. When the last j rows of a run link to the first k of the
    next, each pays its way to the border, and max(j, k) links cross the gap there.
    """
    rows = len(position)
    cost = np.full(rows + 1, np.inf)  # Of covering the first so many rows.
    cost[0] = 0
    reach = np.zeros(rows + 1, np.int64)  # The j behind that cost.
    for run in range(1, len(run_starts) - 1):
        border, end = run_starts[run], run_starts[run + 1]
        before = border - run_starts[run - 1]
        gap = position[border] - position[border - 1]
        # For each j: all before those rows is covered, with or without the first of them.
        left = np.empty(before + 1)
        way = 0.0
        for j in range(1, before + 1):
            way += position[border - 1] - position[border - j]
            left[j] = way + min(cost[border - j], cost[border - j + 1])
        best_from = np.full(before + 2, before)
        for j in range(before - 1, 0, -1):
            later = best_from[j + 1]
            best_from[j] = j if left[j] + j * gap <= left[later] + later * gap else later
        way, best_up_to = 0.0, 1
        for k in range(1, end - border + 1):
            way += position[border + k - 1] - position[border]
            if k <= before and left[k] <= left[best_up_to]:
                best_up_to = k
            j, more = best_up_to, best_from[min(k, before)]
            if left[more] + max(more, k) * gap < left[j] + k * gap:
                j = more
            cost[border + k], reach[border + k] = way + left[j] + max(j, k) * gap, j

    lower, upper = np.empty(2 * rows, np.int64), np.empty(2 * rows, np.int64)
    links, covered, run = 0, rows, len(run_starts) - 2
    while covered:
        while run_starts[run] >= covered:
            run -= 1
        border = run_starts[run]
        j, k = reach[covered], covered - border
        for link in range(max(j, k)):  # Pairs, and the spare rows all link to the nearest across the gap.
            lower[links], upper[links] = border - j + min(link, j - 1), border + max(link - max(j - k, 0), 0)
            links += 1
        covered = border - j + (cost[border - j + 1] < cost[border - j])
    return lower[:links], upper[:links]


def generalized_groups(position: Floats, arm: Bools) -> Ints:
    """Generalized full matching (Sävje, Higgins and Sekhon 2021)."""
    target = np.empty(len(arm), np.int64)
    for side in (arm, ~arm):
        target[side] = _nearest(position[side], position, np.flatnonzero(~side))
    incoming = np.bincount(target, minlength=len(arm))
    # A fixed shuffle orders the rows with as many arrows. Taking the closest pairs first is less precise.
    shuffled = Stream(0).generator().permutation(len(arm))
    group = _seed_groups(shuffled[stable_order(incoming[shuffled])], target)
    seeds = np.flatnonzero(group == np.arange(len(arm)))
    return np.where(group >= 0, group, _nearest(position, position, seeds))


def _nearest(places: Floats, position: Floats, candidates: Ints) -> Ints:
    midpoints = (position[candidates[1:]] + position[candidates[:-1]]) / 2
    return candidates[np.searchsorted(midpoints, places)]


@kernel
def _seed_groups(visits: Ints, target: Ints) -> Ints:
    """A row that is free, with a free target, starts a group under its own number. The rest get -1."""
    group = np.full(len(target), -1)
    for row in visits:
        if group[row] < 0 and group[target[row]] < 0:
            group[row] = group[target[row]] = row
    return group
