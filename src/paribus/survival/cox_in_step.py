"""A Cox model on many resamples in step, so that every sum runs along the resamples and vectorises.

It takes whole Newton steps, and gives up on any resample that would need more care.
"""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel
from paribus.core.links import exponential
from paribus.learners.newton import newton_step
from paribus.survival.follow_up import Steps

_MOST_STEPS = 10
_SETTLED = 1e-16  # The gain of a step that is not worth taking, for each row.
_LARGEST_LOG = 100.0


@kernel
def fit_in_step(
    design: Floats, steps: Steps, order: Ints, kind: int, mass: Floats, count: Floats, ridge: Floats, start: Floats
) -> tuple[Floats, Floats]:
    """Coefficients by term and resample, or NaN, and baselines by step and resample. There is one stratum.

    `mass` and `count` are by row and resample, and `order` has the rows by step from the last.
    """
    terms, resamples = len(start), mass.shape[1]
    fitted, gain = np.empty((terms, resamples)), np.full(resamples, np.inf)
    for term in range(terms):
        fitted[term].fill(start[term])
    information, score, here = np.empty((terms, terms)), np.empty(terms), np.empty(terms)
    enough = _SETTLED * len(order)
    for _ in range(_MOST_STEPS):
        sums, baseline, largest = _sums(design, steps, order, kind, mass, count, fitted)
        moving = False
        for resample in range(resamples):
            if gain[resample] > enough:
                for term in range(terms):
                    here[term], score[term] = fitted[term, resample], sums[term + 1, 0, resample]
                    for other in range(term + 1):
                        information[term, other] = sums[term + 1, other + 1, resample]
                step, gain[resample], _ = newton_step(information, score, ridge, here)
                if not largest[resample] < _LARGEST_LOG:
                    gain[resample] = np.nan
                for term in range(terms if gain[resample] > enough else 0):
                    fitted[term, resample] += step[term]
                    moving = True
        if not moving:
            break
    for resample in range(resamples):
        if not gain[resample] <= enough:
            fitted[0, resample] = np.nan
    return fitted, baseline


@kernel
def _add(into: Floats, factor: float, values: Floats) -> None:
    for resample in range(len(into)):
        into[resample] += factor * values[resample]


@kernel
def _sums(
    design: Floats, steps: Steps, order: Ints, kind: int, mass: Floats, count: Floats, fitted: Floats
) -> tuple[Floats, Floats, Floats]:
    """With a constant as term 0: the score in column 0 and the information below the diagonal.

    Then the baselines, and the largest size of a log relative hazard.
    """
    size, resamples = len(fitted) + 1, mass.shape[1]
    at_risk, failing = np.zeros((size, size, resamples)), np.zeros((size, size, resamples))
    sums, baseline = np.zeros((size, size, resamples)), np.zeros((len(steps.time), resamples))
    pull, largest, values = np.empty(resamples), np.zeros(resamples), np.ones(size)
    failed, tied = np.zeros(resamples), np.zeros(resamples)
    for place, row in enumerate(order):
        fails, step = steps.failure[row] == kind, steps.of_row[row]
        pull.fill(0)
        for term in range(1, size):
            values[term] = design[row, term - 1]
            _add(pull, values[term], fitted[term - 1])
        for resample in range(resamples):
            largest[resample] = max(largest[resample], abs(pull[resample]))
            pull[resample] = mass[row, resample] * exponential(pull[resample])
        for term in range(size):
            for other in range(term + 1):
                _add(at_risk[term, other], values[term] * values[other], pull)
                if fails:
                    _add(failing[term, other], values[term] * values[other], pull)
            if fails:
                _add(sums[term, 0], values[term], mass[row])
        if fails:
            _add(failed, 1.0, mass[row])
            _add(tied, 1.0, count[row])
        if step and (place + 1 == len(order) or steps.of_row[order[place + 1]] != step):
            _close(at_risk, failing, failed, tied, sums, baseline[step])
    return sums, baseline, largest


@kernel
def _close(at_risk: Floats, failing: Floats, failed: Floats, tied: Floats, sums: Floats, hazard: Floats) -> None:
    """Add one step by Efron's rule, and clear its failures."""
    size, _, resamples = sums.shape
    hazard_left, square, square_left, square_left_twice = np.zeros((4, resamples))
    most, each = 0, np.empty(resamples)
    for resample in range(resamples):
        tied[resample] = np.ceil(tied[resample] - 1e-6)
        most, each[resample] = max(most, int(tied[resample])), 1 / max(tied[resample], 1.0)
    total, leaving = at_risk[0, 0], failing[0, 0]
    for gone in range(most):
        for resample in range(resamples):
            left = gone * each[resample]
            inverse = 1 / (total[resample] - left * leaving[resample]) if gone < tied[resample] else 0.0
            bit = failed[resample] * each[resample] * inverse
            hazard[resample] += bit
            hazard_left[resample] += bit * left
            square[resample] += bit * inverse
            square_left[resample] += bit * inverse * left
            square_left_twice[resample] += bit * inverse * left * left
    for term in range(1, size):
        for other in range(term + 1):
            into, risk, fail = sums[term, other], at_risk[term, other], failing[term, other]
            sign = 1.0 if other else -1.0
            for resample in range(resamples):
                into[resample] += sign * (risk[resample] * hazard[resample] - fail[resample] * hazard_left[resample])
            risk, fail, other_risk, other_fail = (
                at_risk[term, 0],
                failing[term, 0],
                at_risk[other, 0],
                failing[other, 0],
            )
            for resample in range(resamples if other else 0):
                one, two = other_risk[resample], other_fail[resample]
                into[resample] -= risk[resample] * (one * square[resample] - two * square_left[resample])
                into[resample] += fail[resample] * (one * square_left[resample] - two * square_left_twice[resample])
    failing.fill(0)
    failed.fill(0)
    tied.fill(0)
