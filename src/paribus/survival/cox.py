"""Cox's proportional hazards model, with Efron's (1977) rule for ties and a baseline for each stratum.

A row's `mass` is its weight times its number of draws, and its `count` is the number of people that it is.
"""

import math
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats, sum_by
from paribus.core.cached import cached_property
from paribus.core.compiled import kernel
from paribus.core.errors import FitError
from paribus.core.links import exponential
from paribus.learners.newton import cholesky, gram, solve
from paribus.survival.follow_up import Steps, at_risk_at_each_step, at_steps, while_at_risk

_MOST_STEPS = 100
_LARGEST_LOG = 300.0  # Squares of relative hazards must not overflow.

# The columns of `efron_sums`. Tied failures leave the risk set bit by bit. Each of these sums, over those bits,
# the failed mass over the risk set or its square, times a power of the share that has left.
_HAZARD, _HAZARD_LEFT, _SQUARE, _SQUARE_LEFT, _SQUARE_LEFT_TWICE, _FAILED = range(6)


@kernel
def relative_hazards(log_relative: Floats) -> Floats:
    relative = np.empty(len(log_relative))
    for row in range(len(relative)):
        relative[row] = exponential(min(max(log_relative[row], -_LARGEST_LOG), _LARGEST_LOG))
    return relative


@kernel
def linear_predictor(design: Floats, coefficients: Floats) -> Floats:
    linear = np.empty(len(design))
    for row in range(len(design)):
        total = 0.0
        for term in range(len(coefficients)):
            total += design[row, term] * coefficients[term]
        linear[row] = total
    return linear


@kernel
def efron_sums(steps: Steps, kind: int, mass: Floats, count: Floats, relative: Floats) -> tuple[Floats, float]:
    """The sums at each step, and the log partial likelihood."""
    sums, totals = np.zeros((len(steps.time), 6)), np.zeros((len(steps.time), 3))
    likelihood = 0.0
    for row in range(len(mass)):
        step = steps.of_row[row]
        totals[step, 0] += mass[row] * relative[row]
        if len(steps.before_row):
            totals[steps.before_row[row], 0] -= mass[row] * relative[row]
        if steps.failure[row] == kind and mass[row] > 0:
            totals[step, 1] += mass[row] * relative[row]
            totals[step, 2] += count[row]
            sums[step, _FAILED] += mass[row]
            likelihood += mass[row] * math.log(relative[row])
    for stratum in range(len(steps.bounds) - 1):
        at_risk = 0.0
        for step in range(steps.bounds[stratum + 1] - 1, steps.bounds[stratum], -1):
            at_risk += totals[step, 0]
            tied = math.ceil(totals[step, 2] - 1e-6)
            for gone in range(tied):
                left, bit = gone / tied, sums[step, _FAILED] / tied
                inverse = 1 / (at_risk - left * totals[step, 1])
                likelihood += bit * math.log(inverse)
                sums[step, _HAZARD] += bit * inverse
                sums[step, _HAZARD_LEFT] += bit * inverse * left
                sums[step, _SQUARE] += bit * inverse**2
                sums[step, _SQUARE_LEFT] += bit * inverse**2 * left
                sums[step, _SQUARE_LEFT_TWICE] += bit * (inverse * left) ** 2
    return sums, likelihood


@kernel
def _add_row(totals: Floats, place: int, factor: float, values: Floats, row: int) -> None:
    for term in range(totals.shape[1]):
        totals[place, term] += factor * values[row, term]


@kernel
def _slopes(
    design: Floats, steps: Steps, kind: int, mass: Floats, relative: Floats, sums: Floats
) -> tuple[Floats, Floats]:
    """The score and the information."""
    rows, terms = design.shape
    size = len(steps.time)
    # `totals` has a row for each step's risk set, and one more for its failures if they are tied.
    cumulative, of_tied, places = np.zeros(size), np.zeros(size, np.int64), size
    for stratum in range(len(steps.bounds) - 1):
        for step in range(steps.bounds[stratum] + 1, steps.bounds[stratum + 1]):
            cumulative[step] = cumulative[step - 1] + sums[step, _HAZARD]
            if sums[step, _SQUARE_LEFT] > 0:
                of_tied[step], places = places, places + 1
    score, expected, totals = np.zeros(terms), np.empty(rows), np.zeros((places, terms))
    for row in range(rows):
        step, failed, pull = steps.of_row[row], steps.failure[row] == kind, mass[row] * relative[row]
        expected[row] = pull * (cumulative[step] - failed * sums[step, _HAZARD_LEFT])
        if len(steps.before_row):
            expected[row] -= pull * cumulative[steps.before_row[row]]
            _add_row(totals, steps.before_row[row], -pull, design, row)
        if failed and of_tied[step]:
            _add_row(totals, of_tied[step], pull, design, row)
        _add_row(totals, step, pull, design, row)
        residual = failed * mass[row] - expected[row]
        for term in range(terms):
            score[term] += residual * design[row, term]
    for stratum in range(len(steps.bounds) - 1):
        for step in range(steps.bounds[stratum + 1] - 2, steps.bounds[stratum], -1):
            _add_row(totals, step, 1.0, totals, step + 1)
    # Completing the square leaves a weighted outer product for each row of the totals.
    weight = np.empty(places)
    for step in range(size):
        weight[step] = sums[step, _SQUARE]
        if of_tied[step]:
            left = sums[step, _SQUARE_LEFT] / sums[step, _SQUARE]
            weight[of_tied[step]] = sums[step, _SQUARE_LEFT_TWICE] - left * sums[step, _SQUARE_LEFT]
            _add_row(totals, step, -left, totals, of_tied[step])
    information, of_means = gram(design, expected), gram(totals, weight)
    for term in range(terms):
        for other in range(terms):
            information[term, other] -= of_means[term, other]
    return score, information


@kernel
def maximise(
    design: Floats, steps: Steps, kind: int, mass: Floats, count: Floats, ridge: Floats, start: Floats
) -> Floats:
    """The coefficients, by Newton's method with step halving, or NaN. `ridge` is each one's prior precision."""
    terms = len(start)
    best, trial, move = start.copy(), start.copy(), np.zeros(terms)
    highest, length = -np.inf, 1.0
    for _ in range(_MOST_STEPS if terms else 0):
        relative = relative_hazards(linear_predictor(design, trial))
        sums, likelihood = efron_sums(steps, kind, mass, count, relative)
        for term in range(terms):
            likelihood -= ridge[term] * trial[term] ** 2 / 2
        gain = np.inf
        if likelihood >= highest - 1e-13 * abs(highest):
            score, information = _slopes(design, steps, kind, mass, relative, sums)
            for term in range(terms):
                best[term] = trial[term]
                score[term] -= ridge[term] * trial[term]
                information[term, term] += ridge[term]
            move, highest, length, gain = solve(cholesky(information), score), likelihood, 1.0, 0.0
            for term in range(terms):
                gain += move[term] * score[term]
        else:
            length /= 2
        for term in range(terms):
            trial[term] = best[term] + length * move[term]
        if gain <= 1e-11 * (1 + abs(highest)):
            return trial
    return np.full(terms, np.nan)


@dataclass(frozen=True)
class CoxFit:
    design: Floats
    steps: Steps
    kind: int
    mass: Floats
    count: Floats
    ridge: Floats
    coefficients: Floats

    @classmethod
    def of(
        cls,
        design: Floats,
        steps: Steps,
        kind: int,
        mass: Floats,
        count: Floats,
        ridge: Floats | float,
        start: Floats | None = None,
    ) -> "CoxFit":
        zeros = np.zeros(design.shape[1])
        ridge = ridge + zeros
        coefficients = maximise(design, steps, kind, mass, count, ridge, zeros if start is None else start)
        if not np.isfinite(coefficients).all():
            raise FitError(
                "A Cox model did not converge.\nKeep the confounders, but group rare levels or drop interactions."
            )
        return cls(design, steps, kind, mass, count, ridge, coefficients)

    def resampled(self, draws: Floats) -> "CoxFit":
        """The fit to a resample that drew each row so many times."""
        mass, count = draws * self.mass, draws * self.count
        return CoxFit.of(self.design, self.steps, self.kind, mass, count, self.ridge, self.coefficients)

    @cached_property
    def relative(self) -> Floats:
        return relative_hazards(linear_predictor(self.design, self.coefficients))

    @cached_property
    def failed(self) -> Floats:
        """A column that is 1 where the row failed in this way."""
        failed: Floats = (self.steps.failure == self.kind)[:, None].astype(np.float64)
        return failed

    @property
    def hazard(self) -> Floats:
        """The baseline's rise at each step."""
        return self._sums[:, _HAZARD]

    @property
    def expected(self) -> Floats:
        """The mass of failures that the model expects of each row."""
        return self._exposure(self._sums[:, _HAZARD, None], self._sums[:, _HAZARD_LEFT, None])[:, 0]

    @property
    def slopes(self) -> tuple[Floats, Floats]:
        """The score and the information, without the prior."""
        return _slopes(self.design, self.steps, self.kind, self.mass, self.relative, self._sums)

    @property
    def is_unbounded(self) -> bool:
        """Whether some direction carries no information, as when a group has no failures."""
        return bool(np.any(np.diag(self.factor) ** 2 < 1e-6 * self._sums[:, _FAILED].sum()))

    @cached_property
    def _sums(self) -> Floats:
        return efron_sums(self.steps, self.kind, self.mass, self.count, self.relative)[0]

    @cached_property
    def factor(self) -> Floats:
        """The Cholesky factor of the information, with the prior."""
        if not len(self.coefficients):
            return np.empty((0, 0))
        return cholesky(self.slopes[1] + np.diag(self.ridge))

    def _exposure(self, by_step: Floats, spared_by_ties: Floats) -> Floats:
        """For each row, a quantity summed over the steps at which it is at risk, times its mass and hazard."""
        summed = while_at_risk(by_step, self.steps) - self.failed * at_steps(spared_by_ties, self.steps.of_row)
        exposure: Floats = (self.mass * self.relative)[:, None] * summed
        return exposure

    @cached_property
    def _share_of_failures(self) -> Floats:
        """A column with each row's, at its own step."""
        total = self._sums[self.steps.of_row, _FAILED]
        share = np.divide(self.mass, total, out=np.zeros(len(total)), where=total > 0)
        return np.asarray(share[:, None] * self.failed)

    def _per_failure(self, by_step: Floats) -> Floats:
        """Each step's value, shared among the rows that failed at it."""
        return self._share_of_failures * at_steps(by_step, self.steps.of_row)

    def influence_of_coefficients(self, gradient: Floats) -> Floats:
        """What estimating them adds to parameters with this gradient, which has a column for each parameter."""
        if not len(gradient):
            return np.zeros((len(self.mass), gradient.shape[1]))
        moved = (np.array([solve(self.factor, column.copy()) for column in gradient.T]) @ self.design.T).T
        seen, expected = self._score_residuals(moved, np.ones(len(self.steps.time)))
        return seen - expected

    def _score_residuals(self, values: Floats, factor: Floats) -> tuple[Floats, Floats]:
        """Each row's part in the scores of terms that are its values times each step's factor: as seen, as expected."""
        hazard, hazard_left, square, square_left, square_left_twice = (self._sums.T[:_FAILED] * factor)[:, :, None]
        pull = (self.mass * self.relative)[:, None] * values
        at_risk = at_risk_at_each_step(pull, self.steps)
        failing = sum_by(self.steps.of_row, pull * self.failed, len(factor))
        seen = values * (self.mass * factor[self.steps.of_row])[:, None] * self.failed
        of_means = square * at_risk - square_left * failing, square_left * at_risk - square_left_twice * failing
        return (
            seen - self._per_failure(hazard * at_risk - hazard_left * failing),
            values * self._exposure(hazard, hazard_left) - self._exposure(*of_means),
        )

    def trend(self, values: Floats) -> tuple[Floats, Floats]:
        """The scores for a change in the effect of these columns over time, and their influence values.

        This is Grambsch and Therneau's (1994) test with a sandwich. Time is the share of the failures so far.
        """
        moment = np.unique(self.steps.time, return_inverse=True)[1]
        failed = np.bincount(moment, self._sums[:, _FAILED])
        seen, expected = self._score_residuals(
            values, ((failed.cumsum() - failed / 2) / (failed.sum() or 1))[moment] - 0.5
        )
        return seen.sum(axis=0), seen - expected - self.influence_of_coefficients(self.design.T @ expected)

    def influence(self, in_hazard: Floats, in_coefficients: Floats) -> Floats:
        """What estimating the model adds, given derivatives in `hazard` and, with that held, in the coefficients."""
        sums = self._sums[:, :, None]
        in_log_relative = -self._exposure(in_hazard * sums[:, _SQUARE], in_hazard * sums[:, _SQUARE_LEFT])
        of_baseline = in_log_relative + self._per_failure(in_hazard * sums[:, _HAZARD])
        return of_baseline + self.influence_of_coefficients(in_coefficients + self.design.T @ in_log_relative)
