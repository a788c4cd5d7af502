"""The terms and priors of the three Cox models behind modelled censoring: of censoring, the cause and its rivals.

Without a formula they are learned. Each model starts from the main effects, under a prior whose scale is estimated,
so that a few failures give a nearly flat model. It then frees, one at a time, the main effects, curves, steps and
products that the failures clearly call for. Every model gets the terms that any of them added, since the bias is
a product of the errors in censoring's model and in the events'.
"""

from dataclasses import dataclass, replace

import numpy as np

from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.memory import has_room_for
from paribus.core.parallel import Workers
from paribus.survival.candidates import Predictors
from paribus.survival.cox import CoxFit
from paribus.survival.follow_up import MISSING, FollowUp, Steps

# A prior keeps coefficients finite with a handful of failures, and when a term such as the date of entry orders them.
PRIOR_PRECISION = 0.1  # Of a coefficient per SD.
MORE_PER_FAILURE = 0.001
COPIES_TO_LEARN = 5  # The peak memory of choosing a model's terms, in multiples of the predictors' matrix.

_ROWS_WORTH_THREADS = 10_000
_ROUNDS = 6
_FREED_IN_A_ROUND = 4
_SPREADS = np.geomspace(0.02, 2.5, 22)  # The SDs of the log hazard that the terms which are not free may add up to.
# Models that are shrunk alike err alike. So each is shrunk this many times less than would predict best.
_UNDERSMOOTHING = 4
_ABSENT = 1e6  # Times the failures: the precision of a term that is not in the model.


def prior_precision(failures: float, copies: float = 1) -> float:
    return PRIOR_PRECISION * copies + MORE_PER_FAILURE * failures


@dataclass(frozen=True)
class HazardTerms:
    design: Floats  # Shape (rows, terms). The baselines stand for the intercept and the arm.
    precision: Floats  # Shape (models, terms): that of each coefficient's normal prior.

    @classmethod
    def as_given(cls, design: Floats, follow_up: FollowUp, horizon: float, weight: Floats, arm: Ints) -> "HazardTerms":
        """From a formula's design, which has a layer for each arm and the intercept first."""
        seen = np.ascontiguousarray(design[arm, np.arange(len(arm)), 1:])
        free = [model.free_precision for model in _models(follow_up, horizon, weight, arm)]
        return cls(seen, np.outer(free, np.ones(seen.shape[1])))

    @classmethod
    def learned(
        cls, predictors: Predictors, follow_up: FollowUp, horizon: float, weight: Floats, arm: Ints, workers: Workers
    ) -> "HazardTerms":
        models, mains = _models(follow_up, horizon, weight, arm), predictors.linear.shape[1]
        at_once = min(workers.count, len(models))
        if len(arm) < _ROWS_WORTH_THREADS or not has_room_for(at_once * COPIES_TO_LEARN * predictors.linear.size):
            at_once = 1
        found = Workers(at_once).map(lambda model: model.learn(predictors, arm), models, "Hazards", threads=True)
        design = _joined(predictors.linear, *(added for added, _, _ in found))
        precision, start = np.empty((len(models), design.shape[1])), mains
        for own, model, (added, free, shrinkage) in zip(precision, models, found, strict=True):
            own[:] = shrinkage
            own[np.flatnonzero(free[:mains])] = own[start : start + added.shape[1]] = model.free_precision
            start += added.shape[1]
        return cls(design, precision)

    def take(self, rows: Ints | Bools) -> "HazardTerms":
        return replace(self, design=self.design[rows])


def risk_sets(follow_up: FollowUp, horizon: float, arm: Ints) -> tuple[Steps, Steps]:
    """Those of censoring and of the events, among which the competing ones count as one kind."""
    events = follow_up.event_steps(horizon, arm)
    return follow_up.censoring_steps(horizon, arm), events._replace(failure=np.minimum(events.failure, 2))


def _joined(design: Floats, *more: Floats) -> Floats:
    """With no more columns, it is not copied."""
    if not (added := sum(one.shape[1] for one in more)):
        return design
    # `np.hstack` may store its result by column, and the kernels would then need a second copy.
    return np.concatenate([design, *more], axis=1, out=np.empty((len(design), design.shape[1] + added)))


def _models(follow_up: FollowUp, horizon: float, weight: Floats, arm: Ints) -> list["_Model"]:
    (censorings, events), mass = risk_sets(follow_up, horizon, arm), weight * (follow_up.status != MISSING)
    return [_Model(steps, kind, mass, follow_up.copies) for steps, kind in ((censorings, 1), (events, 1), (events, 2))]


@dataclass(frozen=True)
class _Model:
    steps: Steps
    kind: int
    mass: Floats
    copies: int

    @property
    def failed(self) -> Floats:
        return np.asarray(self.mass * (self.steps.failure == self.kind))

    @property
    def free_precision(self) -> float:
        return prior_precision(float(self.failed.sum()), self.copies)

    def learn(self, predictors: Predictors, arm: Ints) -> tuple[Floats, Bools, float]:
        """The columns that it adds to the main effects, which terms are free, and the precision of the others."""
        design, failed, mains = predictors.linear, self.failed, predictors.linear.shape[1]
        if not (mains and failed.any()):
            return design[:, :0], np.zeros(mains, bool), 1.0
        # Uneven weights and copies make the likelihood overstate the evidence by this much.
        dispersion = self.copies * float(failed @ self.mass / failed.sum())
        free, coefficients = np.zeros(mains, bool), np.zeros(mains)
        shrinkage, count = dispersion * predictors.total_variance, np.full(len(arm), 1 / self.copies)
        for _ in range(_ROUNDS):
            precision = np.where(free, self.free_precision, shrinkage)
            fit = CoxFit.of(design, self.steps, self.kind, self.mass, count, precision, coefficients)
            expected = fit.expected
            residual = failed - expected
            # Half of this variance is empirical, so that one failure in a rare group cannot make a term significant.
            variance = (dispersion * expected + self.copies * residual**2) / 2
            proposed = predictors.propose(design[:, mains:], fit.coefficients[:mains], arm, residual, variance)

            design, unused = _joined(design, proposed), np.zeros(proposed.shape[1])
            coefficients, free = np.append(fit.coefficients, unused), np.append(free, unused > 0)
            score, information = replace(fit, design=design, coefficients=coefficients).slopes
            evidence = _Quadratic(information, score + information @ coefficients)
            precision = np.append(precision, unused + _ABSENT * (dispersion + failed.sum()))
            squares = np.einsum("rt,rt,kr->kt", design, design, np.array([variance, expected]), optimize=False)
            thresholds = predictors.threshold * np.maximum(squares[0] / np.maximum(squares[1], 1e-300), dispersion)
            freed = evidence.free_the_clearest(precision, free, thresholds, self.free_precision)

            kept = free | (np.arange(len(free)) < mains)
            design = _joined(fit.design, proposed[:, kept[len(fit.coefficients) :]])
            coefficients, free = coefficients[kept], free[kept]
            grid = dispersion * predictors.total_variance / _SPREADS**2
            shrinkage = evidence.among(kept).likeliest_shrinkage(free, self.free_precision, grid, dispersion)
            if not freed:
                break
        return design[:, mains:].copy(), free, max(shrinkage / _UNDERSMOOTHING, min(shrinkage, self.free_precision))


@dataclass(frozen=True)
class _Quadratic:
    """The log likelihood of coefficients b, near the fit: pull . b - b . information . b / 2."""

    information: Floats
    pull: Floats

    def among(self, terms: Bools) -> "_Quadratic":
        return _Quadratic(self.information[np.ix_(terms, terms)], self.pull[terms])

    def free_the_clearest(self, precision: Floats, free: Bools, thresholds: Floats, free_precision: float) -> int:
        """In place. A term's statistic is the one that it would have if it alone were freed."""
        for freed in range(_FREED_IN_A_ROUND):
            covariance = np.linalg.inv(self.information + np.diag(precision))
            own = np.diag(covariance)
            statistic = (covariance @ self.pull / own) ** 2 / (np.maximum(1 / own - precision, 0) + free_precision)
            # Rounding makes the first of two equal terms win, whatever their last digits.
            ratio = np.round(~free * statistic / thresholds, 4)
            if not ratio[best := np.argmax(ratio)] > 1:
                return freed
            free[best], precision[best] = True, free_precision
        return _FREED_IN_A_ROUND

    def likeliest_shrinkage(self, free: Bools, free_precision: float, grid: Floats, dispersion: float) -> float:
        """The precision of the other terms: its posterior mode, with a half-normal prior on their spread."""
        across = self.information[np.ix_(free, ~free)]
        taken = np.linalg.solve(self.among(free).information + free_precision * np.eye(len(across)), across)
        strengths, directions = np.linalg.eigh(self.among(~free).information - across.T @ taken)
        pulls, strengths = (self.pull[~free] - self.pull[free] @ taken) @ directions, np.maximum(strengths, 0)
        fit = (pulls**2 / (strengths + grid[:, None])).sum(axis=1) / dispersion
        cost = np.log1p(strengths / grid[:, None]).sum(axis=1) + _SPREADS**2
        return float(grid[np.argmax(fit - cost)])
