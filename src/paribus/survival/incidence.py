"""The risk and the time lost that cause-specific hazards imply.

Time is cut into blocks. Within one, survival falls by exp(-hazard), and the causes share that fall in proportion
to their hazards. With a single cause this is survival = exp(-cumulative hazard).

`hazard` has shape (blocks, causes), and `relative` (causes, rows). Rows go in batches, along which the loops vectorise.
"""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import inlined, kernel
from paribus.core.links import exp_of_minus

BATCH = 64
# What `look_ahead` gives after the risk and the time lost: a block's hazard, and its probability of an event over that.
_TOTAL, _FALL_RATE = 2, 3


@kernel
def in_blocks(hazard: Floats, time: Floats, block: Ints, blocks: int, horizon: float) -> tuple[Floats, Floats]:
    """Each cause's hazard in each block, and the mean time that an event of the first cause there loses.

    Here `hazard` has a row for each cause and a column for each step. Steps of block -1 are left out.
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
def _fall_rate(total: float) -> float:
    """(1 - exp(-total)) / total. Near 0 the subtraction would lose digits, so there it is a series."""
    series = 1.0
    for order in range(7, 1, -1):
        series = 1 - total * series * (1 / order)
    direct = (1 - exp_of_minus(total)) / max(total, 0.03)
    return series if total < 0.03 else direct


@kernel
def look_ahead(hazard: Floats, remaining: Floats, relative: Floats) -> Floats:
    """Shape (blocks + 1, 4, rows): first the risk and the time lost of a row that reaches each block."""
    (blocks, causes), rows = hazard.shape, relative.shape[1]
    ahead = np.zeros((blocks + 1, 4, rows))
    for block in range(blocks - 1, -1, -1):
        for cause in range(causes):
            for row in range(rows):
                ahead[block, _TOTAL, row] += hazard[block, cause] * relative[cause, row]
        for row in range(rows):
            ahead[block, _FALL_RATE, row] = _fall_rate(ahead[block, _TOTAL, row])
        for measure in range(2):
            cost = hazard[block, 0] * (remaining[block] if measure else 1.0)
            for row in range(rows):
                later = ahead[block + 1, measure, row]
                change = cost * relative[0, row] - ahead[block, _TOTAL, row] * later
                ahead[block, measure, row] = later + ahead[block, _FALL_RATE, row] * change
    return ahead


@kernel
def look_back(
    hazard: Floats,
    remaining: Floats,
    relative: Floats,
    ahead: Floats,
    measure: int,
    by_block: Floats,
    by_row: Floats,
    slopes: Floats,
) -> Floats:
    """The derivatives of each row's sum of `ahead`, weighted `by_block`, in its log relative hazards.

    `by_block` has shape (blocks, rows), less any last blocks of no weight. Parameters weight those sums `by_row`,
    (parameters, rows). Their derivatives in each hazard and in `remaining` are added to `slopes`, (blocks, causes + 1,
    parameters).
    """
    (blocks, causes), rows = hazard.shape, relative.shape[1]
    in_log_relative, unit = np.zeros((causes, rows)), np.empty((causes + 1, rows))
    reaching, in_total = np.zeros(rows), np.empty(rows)
    for block in range(blocks):
        first, cost = hazard[block, 0], remaining[block] if measure else 1.0
        for row in range(rows if block < len(by_block) else 0):
            reaching[row] += by_block[block, row]
        for row in range(rows):
            total, rate = ahead[block, _TOTAL, row], ahead[block, _FALL_RATE, row]
            staying, own = 1 - total * rate, first * relative[0, row] / max(total, 1e-300)
            in_total[row] = reaching[row] * (own * cost * (staying - rate) - staying * ahead[block + 1, measure, row])
        for row in range(rows):
            unit[causes, row] = reaching[row] * ahead[block, _FALL_RATE, row] * relative[0, row]
            reaching[row] *= 1 - ahead[block, _TOTAL, row] * ahead[block, _FALL_RATE, row]
        for cause in range(causes):
            directly, own = 0.0 if cause else cost, hazard[block, cause]
            for row in range(rows):
                unit[cause, row] = in_total[row] * relative[cause, row] + directly * unit[causes, row]
                in_log_relative[cause, row] += unit[cause, row] * own
        for place in range(causes + 1):
            for parameter in range(len(by_row)):
                total = 0.0
                for row in range(rows):
                    total += unit[place, row] * by_row[parameter, row]
                slopes[block, place, parameter] += total if place < causes else total * first * measure
    return in_log_relative


@kernel
def incidence(hazard: Floats, remaining: Floats, relative: Floats) -> Floats:
    """Each row's risk and time lost."""
    rows = relative.shape[1]
    predictions = np.empty((2, rows))
    for first in range(0, rows, BATCH):
        batch = np.empty((len(relative), min(BATCH, rows - first)))
        for cause in range(len(relative)):
            for place in range(batch.shape[1]):
                batch[cause, place] = relative[cause, first + place]
        ahead = look_ahead(hazard, remaining, batch)
        for place in range(ahead.shape[2]):
            predictions[0, first + place], predictions[1, first + place] = ahead[0, 0, place], ahead[0, 1, place]
    return predictions


def by_step(slopes: Floats, hazard: Floats, remaining: Floats, time: Floats, block: Ints, horizon: float) -> Floats:
    """From `look_back`'s, the derivatives in the hazards that `in_blocks` took: (causes, steps, parameters)."""
    in_steps, first = slopes.transpose(1, 2, 0).take(block, axis=2), hazard[block, 0]
    moves = np.divide(np.maximum(horizon - time, 0) - remaining[block], first, out=0 * first, where=first > 0)
    in_steps[0] += in_steps[-1] * moves
    return np.asarray(in_steps[:-1] * (block >= 0)).transpose(0, 2, 1)
