"""The probability of remaining uncensored: a Cox model with Kalbfleisch and Prentice's (1973) product-limit baseline.

A row stays through a step with probability exp(-relative hazard * the step's hazard). With no covariates that is the
Kaplan-Meier estimate of censoring.
"""

import math

import numpy as np

from paribus.core.arrays import Floats, sum_by
from paribus.core.compiled import kernel
from paribus.survival.cox import CoxFit
from paribus.survival.follow_up import Steps, at_steps, up_to_each_step


@kernel
def cumulative_hazard(steps: Steps, mass: Floats, relative: Floats) -> Floats:
    """Each step's hazard solves a convex, falling equation, which Newton's method climbs from Breslow's value."""
    size = len(steps.time)
    staying, leaving, hazard = np.zeros(size), np.zeros(size), np.zeros(size)
    for row in range(len(mass)):
        step = steps.of_row[row]
        if steps.failure[row]:
            hazard[step] += mass[row]
            leaving[step] += mass[row] * relative[row]
        else:
            staying[step] += mass[row] * relative[row]
    for stratum in range(len(steps.bounds) - 1):
        for step in range(steps.bounds[stratum + 1] - 1, steps.bounds[stratum], -1):
            staying[step - 1] += staying[step] + leaving[step]
            hazard[step] = hazard[step] / (staying[step] + leaving[step]) if staying[step] > 0 else 0.0

    for _ in range(100):
        value, slope = np.zeros(size), np.zeros(size)
        for row in range(len(mass)):
            step = steps.of_row[row]
            if steps.failure[row] and mass[row] > 0 and hazard[step] > 0:
                odds = relative[row] / math.expm1(min(hazard[step] * relative[row], 700.0))
                value[step] += mass[row] * odds
                slope[step] += mass[row] * odds * (odds + relative[row])
        settled = True
        for step in range(size):
            if slope[step] > 0:
                change = (value[step] - staying[step]) / slope[step]
                hazard[step] += change
                settled = settled and change < 1e-7 * hazard[step]
        if settled:
            break

    for stratum in range(len(steps.bounds) - 1):
        for step in range(steps.bounds[stratum] + 1, steps.bounds[stratum + 1]):
            hazard[step] += hazard[step - 1]
    return hazard


def censoring_influence(fit: CoxFit, cumulative: Floats, in_hazard: Floats, in_log_relative: Floats) -> Floats:
    """What estimating the model adds, given derivatives in each step's hazard and each row's log relative hazard."""
    step, censored = fit.steps.of_row, fit.steps.failure > 0
    hazard = np.where(censored, cumulative[step] - cumulative[step - 1], 1)
    odds = censored * fit.relative / np.expm1(np.clip(hazard * fit.relative, 1e-150, 700))
    bend = (fit.mass * odds * (odds + fit.relative))[:, None]
    slope = sum_by(step, bend, len(cumulative))
    in_equation = np.divide(in_hazard, slope, out=np.zeros_like(in_hazard), where=slope > 0)
    own, stayed = at_steps(in_equation, step), at_steps(up_to_each_step(in_equation, fit.steps), step - censored)
    of_baseline: Floats = fit.mass[:, None] * (odds[:, None] * own - fit.relative[:, None] * stayed)
    in_log_relative = in_log_relative + of_baseline - bend * hazard[:, None] * own
    return of_baseline + fit.influence_of_coefficients(fit.design.T @ in_log_relative)
