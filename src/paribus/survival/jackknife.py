"""Exact leave-one-out pseudo-observations of the Aalen-Johansen estimator (Andersen, Klein and Rosthøj 2003).

Leaving a row out changes the hazard at each step up to its own. Making those changes one at a time, from the
first, turns the difference between the two estimates into a running sum. So all rows take one pass, and no two
nearly equal numbers are subtracted.
"""

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import inlined, kernel
from paribus.survival.follow_up import Steps


@inlined
def _by_step(
    steps: Steps, leaving: Floats, unit: float, horizon: float, carry_forward: bool, ahead: Floats, by_step: Floats
) -> None:
    """Fill in the pair of pseudo-observations for each step and way of leaving at it."""
    for stratum in range(len(steps.bounds) - 1):
        first, end = steps.bounds[stratum], steps.bounds[stratum + 1]
        at_risk = risk = lost = 0.0
        for step in range(end - 1, first - 1, -1):
            at_risk += leaving[step, 0] + leaving[step, 1] + leaving[step, 2]
            share = 1 / at_risk if at_risk > 0 else 0.0
            own, other = leaving[step, 1] * share, leaving[step, 2] * share
            ahead[step, 0], ahead[step, 1], ahead[step, 2], ahead[step, 3] = at_risk, own, other, risk
            ahead[step, 4] = lost
            risk = own + (1 - own - other) * risk
            lost = own * max(horizon - steps.time[step], 0.0) + (1 - own - other) * lost

        # From here on, the risk and the time lost are the pseudo-observations of a row that is still at risk.
        others, survival = at_risk - unit, 1.0
        for step in range(first, end):
            at_risk, own, other = ahead[step, 0], ahead[step, 1], ahead[step, 2]
            later_risk, later_lost = ahead[step, 3], ahead[step, 4]
            remaining = max(horizon - steps.time[step], 0.0)
            if at_risk - unit > 1e-9 * at_risk:
                share = 1 / (at_risk - unit)
                jump = others * survival * share
                risk -= jump * (own - (own + other) * later_risk)
                lost -= jump * (own * remaining - (own + other) * later_lost)
                survival *= 1 - (leaving[step, 1] + leaving[step, 2]) * share
            else:
                jump = others * survival / unit if carry_forward else 0.0
            by_step[step, 0, 0], by_step[step, 0, 1] = risk, lost
            by_step[step, 1, 0] = risk + jump * (1 - later_risk)
            by_step[step, 1, 1] = lost + jump * (remaining - later_lost)
            by_step[step, 2, 0], by_step[step, 2, 1] = risk - jump * later_risk, lost - jump * later_lost


@kernel
def leave_one_out(
    steps: Steps, draws: Floats, weight: Floats, unit: float, horizon: float, carry_forward: bool
) -> Floats:
    """For each row of `draws`, the pseudo-observations of the risk and of the time lost, within each stratum.

    `unit` is how much of a row's weight is left out. Without the very last row, if that one has an event, the curve
    ends early: it is then carried forward flat, or else keeps that last drop.
    """
    rows, size = len(weight), len(steps.time)
    # A row leaves with no event, with the cause, or with a competing one. Unsigned places need no check for wrapping.
    place = np.empty(rows, np.uint64)
    for row in range(rows):
        place[row] = 3 * steps.of_row[row] + min(steps.failure[row], 2)
    pseudo, ahead = np.empty((len(draws), 2, rows)), np.empty((size, 5))
    leaving, by_step = np.empty(3 * size), np.empty((3 * size, 2))
    for resample in range(len(draws)):
        leaving[:] = 0
        for row in range(rows):
            leaving[place[row]] += draws[resample, row] * weight[row]
        _by_step(steps, leaving.reshape(size, 3), unit, horizon, carry_forward, ahead, by_step.reshape(size, 3, 2))
        for row in range(rows):
            pseudo[resample, 0, row], pseudo[resample, 1, row] = by_step[place[row], 0], by_step[place[row], 1]
    return pseudo
