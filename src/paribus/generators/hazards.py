"""Times to an event, from hazards for each cause that are proportional within each period of follow-up."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import chdtrc

from paribus.cohort.outcome import Outcome
from paribus.core.arrays import Floats, Ints, in_own_arm, sum_by
from paribus.core.errors import PlanError
from paribus.core.records import Measure
from paribus.core.wording import quote
from paribus.generators.censoring import Censoring
from paribus.generators.draws import Draws
from paribus.generators.outcomes import OutcomeGenerator, averaged_over_arms
from paribus.generators.predictions import Predicting, from_table
from paribus.outcomes.continuous import Continuous
from paribus.outcomes.time_to_event import Timed
from paribus.spec.analysis import Analysis
from paribus.spec.models import WrittenModel
from paribus.spec.plasmode import Coefficients, Plasmode
from paribus.spec.time_to_event import TimeToEvent
from paribus.survival.cox import CoxFit
from paribus.survival.follow_up import CAUSE, MISSING, FollowUp, Steps, is_by
from paribus.survival.hazard_terms import HazardTerms, prior_precision
from paribus.survival.incidence import incidence
from paribus.survival.pseudo import PseudoObservations

_MOST_STEPS = 256
_PERIODS = 3
_HEAVIEST = 5
_BY_CHANCE = 0.01  # The arms' hazard ratios change between periods only if the cohort shows it at this level.


@dataclass(frozen=True)
class Hazards(OutcomeGenerator):
    """Events fall on `time`. Within a step the causes compete in proportion to their hazards."""

    time: Floats
    hazard: Floats  # By step and cause.
    log_relative: Floats  # By period, cause, row and arm.
    censoring: Censoring
    starts: tuple[int, ...] = (0,)  # The first step of each period.
    onset: int = 0  # The first period in which a shift may part the arms.

    @classmethod
    def given(cls, plasmode: Plasmode, table: Coefficients, predicting: Predicting) -> Self:
        """Constant hazards, on a grid that is finest at the start, until the last horizon."""
        cohort, outcome = predicting.cohort, predicting.cohort.outcome
        assert isinstance(outcome, Timed)
        if (len(outcome.labels) > 1) != bool(plasmode.competing_model):
            found, step = ("has", "Give") if len(outcome.labels) > 1 else ("has no", "Remove")
            raise PlanError(
                f"The outcome {quote(outcome.name)} {found} competing events.\n"
                f"{step} competing_model, or set blind = true."
            )
        horizons = sorted(outcome.asked.horizon)
        edges = np.union1d(horizons[-1] * np.linspace(0, 1, _MOST_STEPS + 1) ** 1.5, horizons)
        time, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        tables = {"outcome_model": table} | (
            {"competing_model": plasmode.competing_model} if plasmode.competing_model else {}
        )
        causes = np.array([from_table(own, cohort, key) for key, own in tables.items()])
        leaving = from_table(plasmode.censoring_model or {}, cohort, "censoring_model")
        censoring = Censoring.constant(edges, leaving if plasmode.censoring_model is not None else leaving - 100)
        return cls(time, np.outer(width, np.ones(len(causes))), causes[None], censoring)

    @classmethod
    def fit(cls, model: WrittenModel, predicting: Predicting, assumed: Analysis | None) -> Self:
        """Competing causes get main effects. So does censoring, unless it is to be as an analysis has `assumed`."""
        outcome, source = predicting.cohort.outcome, _Source.of(predicting)
        assert isinstance(outcome, Timed)
        horizons = sorted(outcome.asked.horizon)
        if not source.follow_up.outlasts(horizons[-1], predicting.known):
            raise PlanError(
                f"The horizon {horizons[-1]:g} is past the end of follow-up, so the outcome's model knows nothing of "
                "it.\nChoose an earlier one, or give outcome_model as a table."
            )
        main = replace(predicting, notes=[]).design(predicting.main_effects, "censoring_model")
        if isinstance(model, str):
            own, overfit = predicting.design(model, "outcome_model"), 1.0
        else:
            own, overfit = source.learned_design(model, main, horizons[0])
        steps, kinds = source.follow_up.event_steps(math.inf), range(CAUSE, len(outcome.labels) + 1)
        fits, by_cause = zip(*(source.cox(own if kind == CAUSE else main, steps, kind) for kind in kinds), strict=True)
        time, hazard = _pooled(steps.time[1:], np.column_stack([fit.hazard[1:] for fit in fits]), horizons, _MOST_STEPS)
        censoring = source.censoring(main, assumed)
        if isinstance(model, str):
            return cls(time, hazard, np.array([by_cause]), censoring)
        of_cause = by_cause[0] + (by_cause[0] - by_cause[0].mean(axis=0)) * (1 / overfit - 1)
        starts, shifts = _by_period(time, hazard[:, 0], of_cause, outcome, source.arm, source.mass)
        return cls(time, hazard, np.array([[of_cause + shift, *by_cause[1:]] for shift in shifts]), censoring, starts)

    @staticmethod
    def placeholder(spec: TimeToEvent, plasmode: Plasmode, zeros: Floats) -> Outcome:
        causes = ("1", "2") if plasmode.competing_model else ("1",)
        return Timed(spec.event, zeros, zeros.astype(np.int64), spec, labels=causes)

    @staticmethod
    def to_compare(outcome: Timed) -> dict[str, Floats]:
        early = (outcome.status == 0) & (outcome.values < max(outcome.asked.horizon))
        return {"event seen": outcome.recorded, "censored early": np.where(outcome.missing, np.nan, early)}

    @property
    def assumes(self) -> str:
        return "proportional hazards" if len(self.starts) == 1 else "hazard ratios that change with time"

    @property
    def linear(self) -> Floats:  # type: ignore[override]
        return np.asarray(self.log_relative[-1, 0])

    def of_first(self, rows: int) -> Self:
        censoring = replace(self.censoring, log_relative=self.censoring.log_relative[:rows])
        return replace(self, log_relative=self.log_relative[:, :, :rows], censoring=censoring)

    def shifted(self, by: Floats) -> Self:
        log_relative = self.log_relative.copy()
        log_relative[: self.onset, 0] += by[..., :1]
        log_relative[self.onset :, 0] += by
        return replace(self, log_relative=log_relative)

    def without_effect(self) -> Self:
        return replace(self, log_relative=averaged_over_arms(self.log_relative))

    def with_hazard_ratio(self, ratio: float) -> Self:
        """The controls and the competing causes stay as they are."""
        log_relative = self.log_relative.copy()
        log_relative[:, 0, :, 1:] = log_relative[:, 0, :, :1]
        log_relative[self.onset :, 0, :, 1:] += math.log(ratio)
        return replace(self, log_relative=log_relative)

    def delayed(self, delay: float) -> Self:
        """Until then every arm has the controls' hazard of the event."""
        starts = tuple(sorted({*self.starts, first := int(np.searchsorted(self.time, delay, "right"))}))
        log_relative, onset = self.log_relative[np.searchsorted(self.starts, starts, "right") - 1], starts.index(first)
        log_relative[:onset, 0] = log_relative[:onset, 0, :, :1]
        return replace(self, log_relative=log_relative, starts=starts, onset=onset)

    @property
    def _periods(self) -> list[tuple[slice, Floats]]:
        """The steps of each, and its relative hazards."""
        steps = map(slice, self.starts, (*self.starts[1:], len(self.time)))
        return list(zip(steps, self.log_relative, strict=True))

    def expected(self, measure: Measure) -> Floats:
        assert measure.time is not None
        _, causes, rows, arms = self.log_relative.shape
        found, at_risk = np.zeros((2, rows, arms)), np.ones((rows, arms))
        for steps, log_relative in self._periods:
            if not (within := is_by(self.time[steps], measure.time)).any():
                continue
            hazard, remaining = self.hazard[steps][within], np.maximum(measure.time - self.time[steps][within], 0)
            if causes == 1 and measure.name == "risk":  # One step then does for all.
                hazard, remaining = hazard.sum(axis=0)[None], np.zeros(1)
            relative = np.exp(log_relative)
            for arm in range(arms):
                found[..., arm] += at_risk[:, arm] * incidence(hazard, remaining, relative[..., arm].copy())
            at_risk *= np.exp(-np.tensordot(hazard.sum(axis=0), relative, 1))
        return measure.pick(found)

    def residuals(
        self, outcome: Any, measure: Measure, rows: Ints, arm: Ints, expected: Floats, true: Floats
    ) -> Floats:
        """Weighted by the inverse probability of remaining uncensored. Rows that could weigh much count for less."""
        assert measure.time is not None
        ended = (outcome.status > 0) & is_by(outcome.values, measure.time)
        had_event, seen_until = ended & (outcome.status == CAUSE), np.where(ended, outcome.values, measure.time)
        values = measure.pick(had_event * np.array([np.ones(len(rows)), np.maximum(measure.time - seen_until, 0)]))
        uncensored = self.censoring.probability_uncensored(seen_until, rows, arm)
        at_horizon = self.censoring.probability_uncensored(np.array(measure.time), rows, arm)
        damping = np.minimum(at_horizon * _HEAVIEST, 1) * (measure.time <= self.censoring.end)
        is_known = outcome.values >= seen_until
        return np.asarray(is_known * (values - expected) * damping / np.maximum(uncensored, 1e-12))

    def without_noise(self, outcome: Outcome, measure: Measure, rows: Ints, arm: Ints) -> Outcome:
        return Continuous(outcome.name, self.expected(measure)[rows, arm], measure)

    def draw(self, rows: Ints, draws: Draws) -> dict[str, Any]:
        event, cause = self.events(rows, draws)
        censoring = self.censoring.draw(rows, draws.arm, draws.random)
        return {"values": np.minimum(event, censoring), "status": np.where(event <= censoring, cause, 0)}

    def events(self, rows: Ints, draws: Draws) -> tuple[Floats, Ints]:
        """Each row's time and cause, were none censored."""
        left, steps = np.array([draws.exponential() for _ in self.hazard.T]), len(self.time)
        reached = np.zeros_like(left)  # On the scale of the cumulative baseline hazard.
        for own, log_relative in self._periods:
            relative, width = np.exp(log_relative[:, rows, draws.arm]), self.hazard[own].sum(axis=0)[:, None]
            reached += np.clip(left / relative, 0, np.inf if own.start == self.starts[-1] else width)
            left -= relative * width
        cumulative = np.vstack([0 * self.hazard[0], self.hazard.cumsum(axis=0)]).T
        pairs = zip(reached, cumulative, strict=True)
        place = np.array([np.interp(own, total, np.arange(steps + 1), right=steps) for own, total in pairs])
        return np.append(self.time, np.inf)[place.min(axis=0).astype(np.int64)], CAUSE + place.argmin(axis=0)

    def possible_outcomes(self, rows: Ints, arm: int, horizons: list[float], steps: int) -> tuple[Floats, Ints, Floats]:
        """Every time and status on a grid of about so many steps, and each row's probability of each."""
        # Half the grid goes by time and half by the events, which may nearly all come early.
        relative = np.quantile(np.exp(self.linear), np.linspace(0.025, 0.975, 20))
        failed = -np.expm1(-np.outer(relative, np.append(0, self.hazard[:, 0].cumsum()))).mean(axis=0)
        progress = (failed[:-1] / failed[-1] + np.arange(len(self.time)) / len(self.time)) / 2
        ends = [self.time[start - 1] for start in self.starts[1:]]
        seen = is_by(self.time, self.censoring.end)
        time, hazard = _pooled(self.time[seen], self.hazard[seen], [*horizons, *ends], steps, progress[seen])
        period = np.sum([~is_by(time, end) for end in ends], axis=0, dtype=np.int64) + np.zeros(len(time), np.int64)
        rates = np.exp(self.log_relative[..., arm][:, :, rows])[period].transpose(2, 0, 1) * hazard
        total, followed = rates.sum(axis=2), self.censoring.probability_uncensored(time[:, None], rows, arm).T
        survival = np.exp(-total.cumsum(axis=1))
        falls = -np.diff(survival, prepend=1) * followed / np.maximum(total, 1e-300)
        lost = survival * -np.diff(followed, append=0)
        probability = np.concatenate([lost[:, :, None], falls[:, :, None] * rates], axis=2)
        times = np.repeat(time[:, None], probability.shape[2], axis=1)
        times[-1, 0] = self.censoring.end
        return times.ravel(), np.tile(np.arange(probability.shape[2]), len(time)), probability.reshape(len(rows), -1)


@dataclass(frozen=True)
class _Source:
    """The follow-up that hazards are fitted to."""

    predicting: Predicting
    follow_up: FollowUp
    arm: Ints
    mass: Floats

    @classmethod
    def of(cls, predicting: Predicting) -> Self:
        outcome, weight, known = predicting.cohort.outcome, predicting.cohort.sampling.weight, predicting.known
        assert isinstance(outcome, Timed)
        mass = known * weight / weight[known].mean()
        follow_up = FollowUp.of(outcome.values, np.where(known, outcome.status, MISSING), mass)
        return cls(predicting, follow_up, predicting.cohort.treatment.arm, mass)

    def cox(self, design: Floats, steps: Steps, kind: int) -> tuple[CoxFit, Floats]:
        """The fit, and its log relative hazards by row and arm."""
        ridge = prior_precision(float(self.mass @ (steps.failure == kind)))
        seen = np.ascontiguousarray(design[self.arm, np.arange(len(self.arm)), 1:])
        fitted = CoxFit.of(seen, steps, kind, self.mass, np.ones(len(self.arm)), ridge)
        return fitted, (design[:, :, 1:] @ fitted.coefficients).T

    def learned_design(self, model: WrittenModel, main: Floats, horizon: float) -> tuple[Floats, float]:
        """The treatment beside the learners' risk by the horizon; and how many times too strong that term will look."""
        follow_up, arm, mass = self.follow_up, self.arm, self.mass
        terms = HazardTerms.as_given(main, follow_up, horizon, mass, arm)
        pseudo = PseudoObservations.by_model(follow_up, horizon, mass, arm, terms, 0.1).values[0]
        risk = self.predicting.outcomes(model, pseudo, "gaussian").T
        floor = max(float(np.average(pseudo, weights=mass)), 0.01) / 10
        score = np.log(-np.log1p(-risk.clip(floor, 0.99)))
        design = np.dstack([main[:, :, : len(main)], (score - score.mean()) / (score.std() or 1)])
        # The Cox model would fit that term's own noise again, so it keeps just the strength that it has.
        centred = in_own_arm((risk - risk.mean(axis=1, keepdims=True)).T, arm)
        centred -= (np.bincount(arm, mass * centred) / np.bincount(arm, mass))[arm]
        return design, max(float(mass @ (centred * pseudo) / (mass @ centred**2 or math.inf)), 1)

    def censoring(self, main: Floats, assumed: Analysis | None) -> Censoring:
        has_arms, arms = self.predicting.has_arms, len(main)
        rule = (assumed and assumed.censoring) or ("" if has_arms else "independent")
        formula = (assumed.censoring_model if rule == "modelled" else "1") if assumed and rule else None
        design = replace(self.predicting, notes=[]).design(formula, "censoring_model") if formula else main
        strata = [0] * arms if rule == "independent" else list(range(arms))
        # Those censored at the very end did not drop out: the study closed.
        steps = self.follow_up.censoring_steps(float(self.follow_up.times[-1]), np.array(strata)[self.arm])
        fit, log_relative = self.cox(design, steps, 1)
        log_relative = log_relative if has_arms else averaged_over_arms(log_relative)
        return Censoring.fitted(fit, log_relative, self.follow_up, strata, self.arm)


def _by_period(
    time: Floats, hazard: Floats, log_relative: Floats, outcome: Timed, arm: Ints, mass: Floats
) -> tuple[tuple[int, ...], Floats]:
    """Where periods start, and what each adds to each arm's log hazard, from its events against those expected."""
    arms, cumulative = log_relative.shape[1], np.append(0, hazard.cumsum())
    step = np.searchsorted((time[1:] + time[:-1]) / 2, np.nan_to_num(outcome.values))
    had_event, relative = outcome.status == CAUSE, mass * np.exp(in_own_arm(log_relative, arm))
    if not (steps := np.sort(step[had_event & (mass > 0)])).size:
        return (0,), np.zeros((1, arms))
    starts = np.unique([0, *steps[np.arange(1, _PERIODS) * len(steps) // _PERIODS]])
    passed = np.interp(np.nan_to_num(outcome.values), time, cumulative[1:], left=0)
    passed = np.where(had_event, cumulative[step + 1], passed)
    exposure = np.diff(np.minimum(passed, cumulative[np.append(starts, len(time)), None]), axis=0)
    in_period = np.searchsorted(starts, step, "right") - 1 == np.arange(len(starts))[:, None]
    seen, due = (sum_by(arm, values.T, arms).T + 1e-9 for values in (in_period * had_event * mass, exposure * relative))
    level = (seen.sum(axis=0) + 0.5) / (due.sum(axis=0) + 0.5)
    due *= level
    due *= seen.sum(axis=1, keepdims=True) / due.sum(axis=1, keepdims=True)
    statistic, freedom = np.sum((seen - due) ** 2 / due), (len(starts) - 1) * (arms - 1)
    if not freedom or chdtrc(freedom, statistic) > _BY_CHANCE:
        return (0,), np.log(level)[None]
    return tuple(starts.tolist()), np.log(level) + (1 - freedom / statistic) * np.log((seen + 0.5) / (due + 0.5))


def _pooled(
    time: Floats, hazard: Floats, horizons: list[float], most: int, progress: Floats | None = None
) -> tuple[Floats, Floats]:
    """Neighbouring steps as one, at their mean time, but never across a horizon. `progress` runs from 0 to 1."""
    if len(time) <= most:
        return time, hazard
    passed = np.sum([~is_by(time, horizon) for horizon in horizons], axis=0)
    progress = np.arange(len(time)) / len(time) if progress is None else progress
    block = np.unique(np.floor(progress * most) + passed, return_inverse=True)[1]
    total = hazard.sum(axis=1)
    return np.bincount(block, total * time) / np.bincount(block, total), sum_by(block, hazard)
