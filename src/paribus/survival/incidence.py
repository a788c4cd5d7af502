"""The risk and the time lost that cause-specific hazards imply.

Time is cut into blocks. Within one, survival falls by exp(-hazard), and the causes share that fall in proportion
to their hazards. With a single cause this is survival = exp(-cumulative hazard).
"""

import math
from typing import NamedTuple

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import inlined, kernel
from paribus.core.links import exp_of_minus

_SERIES_REACH = 8.0  # In cumulative hazard, from the middle row to the farthest.


class Sum(NamedTuple):
    """Parameters that are weighted sums of what rows can expect on reaching each block."""

    measure: int  # 0 for the risk, 1 for the time lost.
    by_row: Floats  # A column for each parameter.
    by_block: Floats


class Slopes(NamedTuple):
    """The derivatives of such parameters, which run along the last axis."""

    in_hazard: Floats  # By cause and block.
    in_remaining: Floats
    in_log_relative: Floats  # By cause and row.


def no_slopes(causes: int, blocks: int, rows: int, parameters: int) -> Slopes:
    return Slopes(*(np.zeros((*shape, parameters)) for shape in ((causes, blocks), (blocks,), (causes, rows))))


@kernel
def in_blocks(hazard: Floats, time: Floats, block: Ints, blocks: int, horizon: float) -> tuple[Floats, Floats]:
    """Each cause's hazard in each block, and the mean time that an event of the first cause there loses.

    `hazard` has a row for each cause and a column for each step. Steps of block -1 are left out.
    """
    pooled, remaining = np.zeros((blocks, len(hazard))), np.zeros(blocks)
    for step in range(len(block)):
        if block[step] >= 0:
            for cause in range(len(hazard)):
                pooled[block[step], cause] += hazard[cause, step]
            remaining[block[step]] += hazard[0, step] * max(horizon - time[step], 0.0)
    for place in range(blocks):
        if pooled[place, 0] > 0:
            remaining[place] /= pooled[place, 0]
    return pooled, remaining


@inlined
def look_ahead(hazard: Floats, remaining: Floats, relative: Floats, row: int, ahead: Floats) -> None:
    """Fill in the risk and the time lost of a row that reaches each block, and its chance of an event there."""
    risk = lost = 0.0
    for block in range(len(remaining) - 1, -1, -1):
        total = fall = 0.0
        for cause in range(len(relative)):
            total += hazard[block, cause] * relative[cause, row]
        if total > 0:
            fall = -math.expm1(-total)
            own = fall * hazard[block, 0] * relative[0, row] / total
            risk, lost = own + (1 - fall) * risk, own * remaining[block] + (1 - fall) * lost
        ahead[block, 0], ahead[block, 1], ahead[block, 2] = risk, lost, fall


@kernel
def _mean_survival(hazard: Floats, relative: Floats, share: Floats) -> Floats:
    """At the start and after each block. Where rows are alike, a series in their moments spares a pass for each."""
    cumulative, survival = np.zeros(len(hazard) + 1), np.zeros(len(hazard) + 1)
    for block in range(len(hazard)):
        cumulative[block + 1] = cumulative[block] + hazard[block, 0]
    lowest = highest = relative[0]
    for row in range(len(share)):
        lowest, highest = min(lowest, relative[row]), max(highest, relative[row])
    centre, reach = (lowest + highest) / 2, cumulative[-1] * (highest - lowest) / 2
    if not reach < _SERIES_REACH:
        for block in range(len(survival)):
            total = 0.0
            for row in range(len(share)):
                total += share[row] * exp_of_minus(cumulative[block] * relative[row])
            survival[block] = total
        return survival
    by_row, by_block, order, bound = share.copy(), np.empty(len(survival)), 0, 1.0
    for block in range(len(survival)):
        by_block[block] = exp_of_minus(cumulative[block] * centre)
    while bound > 1e-14:
        order, moment = order + 1, 0.0
        for row in range(len(share)):
            moment += by_row[row]
            by_row[row] *= (centre - relative[row]) * (1 / order)
        for block in range(len(survival)):
            survival[block] += moment * by_block[block]
            by_block[block] *= cumulative[block]
        bound *= reach / order
    return survival


@kernel
def mean_incidence(hazard: Floats, remaining: Floats, relative: Floats, share: Floats) -> tuple[float, float]:
    risk = lost = 0.0
    if len(relative) == 1:
        survival = _mean_survival(hazard, relative[0], share)
        for block in range(len(remaining)):
            lost += (survival[block] - survival[block + 1]) * remaining[block]
        return survival[0] - survival[-1], lost
    ahead = np.zeros((len(remaining), 3))
    for row in range(len(share)):
        if share[row] > 0:
            look_ahead(hazard, remaining, relative, row, ahead)
            risk, lost = risk + share[row] * ahead[0, 0], lost + share[row] * ahead[0, 1]
    return risk, lost


@inlined
def look_back(
    hazard: Floats, remaining: Floats, relative: Floats, row: int, ahead: Floats, of: Sum, slopes: Slopes
) -> None:
    """Add one row's part to the derivatives of a weighted sum of what `look_ahead` found."""
    causes, reaching = len(relative), 0.0
    for block in range(len(remaining)):
        total, fall = 0.0, ahead[block, 2]
        reaching += of.by_block[block]
        for cause in range(causes):
            total += hazard[block, cause] * relative[cause, row]
        if total > 0:
            own, cost = hazard[block, 0] * relative[0, row] / total, remaining[block] if of.measure else 1.0
            later = ahead[block + 1, of.measure] if block + 1 < len(remaining) else 0.0
            for parameter in range(of.by_row.shape[1]):
                pull = reaching * of.by_row[row, parameter]
                slopes.in_remaining[block, parameter] += pull * fall * own * of.measure
                for cause in range(causes):
                    more_events = (1 - fall) * own + fall / total * ((cause == 0) - own)
                    slope = pull * relative[cause, row] * (more_events * cost - (1 - fall) * later)
                    slopes.in_hazard[cause, block, parameter] += slope
                    slopes.in_log_relative[cause, row, parameter] += slope * hazard[block, cause]
        reaching *= 1 - fall


@kernel
def incidence(hazard: Floats, remaining: Floats, relative: Floats, of: Sum, slopes: Slopes) -> Floats:
    """Each row's risk and time lost. It also fills in `slopes`."""
    predictions, ahead = np.empty((2, relative.shape[1])), np.zeros((len(remaining), 3))
    for row in range(relative.shape[1]):
        look_ahead(hazard, remaining, relative, row, ahead)
        look_back(hazard, remaining, relative, row, ahead, of, slopes)
        predictions[0, row], predictions[1, row] = ahead[0, 0], ahead[0, 1]
    return predictions


def by_step(slopes: Slopes, hazard: Floats, remaining: Floats, time: Floats, block: Ints, horizon: float) -> Floats:
    """The derivatives in each cause's hazard at each step, by way of `in_blocks`."""
    in_hazard, first = slopes.in_hazard[:, block], hazard[block, 0]
    moves = np.divide(np.maximum(horizon - time, 0) - remaining[block], first, out=0 * first, where=first > 0)
    in_hazard[0] += slopes.in_remaining[block] * moves[:, None]
    return np.asarray(in_hazard * (block >= 0)[:, None])
