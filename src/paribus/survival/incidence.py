"""The risk and the time lost that cause-specific hazards imply.

Time is cut into blocks. Within one, survival falls by exp(-hazard), and the causes share that fall in proportion
to their hazards. With a single cause this is survival = exp(-cumulative hazard).
"""

import math

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import inlined, kernel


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
def mean_incidence(hazard: Floats, remaining: Floats, relative: Floats, share: Floats) -> tuple[float, float]:
    ahead = np.zeros((len(remaining) + 1, 3))
    risk = lost = 0.0
    for row in range(len(share)):
        if share[row] > 0:
            look_ahead(hazard, remaining, relative, row, ahead)
            risk, lost = risk + share[row] * ahead[0, 0], lost + share[row] * ahead[0, 1]
    return risk, lost


@kernel
def incidence(hazard: Floats, remaining: Floats, relative: Floats, share: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's risk and time lost, and the derivatives of their means in `hazard` and the log of `relative`."""
    causes, rows = relative.shape
    predictions, ahead = np.empty((2, rows)), np.zeros((len(remaining) + 1, 3))
    in_hazard, in_log_relative = np.zeros((2, causes, len(remaining))), np.zeros((2, causes, rows))
    for row in range(rows):
        look_ahead(hazard, remaining, relative, row, ahead)
        predictions[0, row], predictions[1, row] = ahead[0, 0], ahead[0, 1]
        reaching = share[row]
        for block in range(len(remaining)):
            total, fall = 0.0, ahead[block, 2]
            for cause in range(causes):
                total += hazard[block, cause] * relative[cause, row]
            if total > 0:
                own = hazard[block, 0] * relative[0, row] / total
                for cause in range(causes):
                    more_events = (1 - fall) * own + fall / total * ((cause == 0) - own)
                    for measure in range(2):
                        cost = remaining[block] if measure else 1.0
                        slope = more_events * cost - (1 - fall) * ahead[block + 1, measure]
                        slope *= reaching * relative[cause, row]
                        in_hazard[measure, cause, block] += slope
                        in_log_relative[measure, cause, row] += slope * hazard[block, cause]
            reaching *= 1 - fall
    return predictions, in_hazard, in_log_relative
