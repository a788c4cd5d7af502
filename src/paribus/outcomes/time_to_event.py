"""A time to an event. Where it is censored, each measure becomes a column of pseudo-observations."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.cohort.outcome import Outcome, Remember, Response, StandIn
from paribus.cohort.sample import Sample
from paribus.columns.column import Column
from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.cached import cached_property
from paribus.core.errors import DataError
from paribus.core.notes import Note, Private
from paribus.core.parallel import Workers
from paribus.core.records import Family, FollowUpSummary, Measure
from paribus.core.wording import listing
from paribus.models.design import refuse_if_too_large
from paribus.outcomes.follow_up_account import account_of_follow_up
from paribus.spec.resolved import ResolvedAnalysis
from paribus.spec.time_to_event import TimeToEvent
from paribus.survival.candidates import Predictors
from paribus.survival.follow_up import CAUSE, MISSING, FollowUp
from paribus.survival.hazard_terms import COPIES_TO_LEARN, HazardTerms
from paribus.survival.pseudo import PseudoObservations

_TIMES_TO_DRAW = 10
_ENOUGH_HORIZONS = 5  # So many make a curve by themselves.
_MOST_UNOBSERVED = 0.02  # Of the time, under delayed entry. The hazard is taken to be 0 then.
_MOST_STOOD_FOR = 3  # The rows, or the percentage of its arm, that an arm's last row may stand for.


@dataclass(frozen=True)
class Timed(Outcome):
    """Its values are the times."""

    status: Ints  # As in `FollowUp`.
    asked: TimeToEvent
    entry: Floats | None = None  # If it is delayed. The values are then the times of exit.
    first_entry: Floats | None = None  # For start-stop rows, that of the row's person.
    is_continued: Bools | None = None  # And whether a later row is theirs too.
    sorted_once: FollowUp | None = None
    # For modelled censoring, by each horizon before which somebody is censored.
    hazard_terms: dict[float, HazardTerms] = field(default_factory=dict)

    @property
    def family(self) -> Family:
        return "gaussian"  # Pseudo-observations are not for classifiers.

    @cached_property
    def measures(self) -> list[Measure]:
        names = ("risk", "time_lost" if len(self.labels) > 1 else "rmst")
        return [Measure(name, horizon, origin=self.origin) for horizon in sorted(self.asked.horizon) for name in names]

    @property
    def origin(self) -> float:
        return self.asked.origin or 0.0

    @cached_property
    def curve(self) -> list[Measure]:
        if (points := self.asked.curve) is None:
            return []
        horizons = self.asked.horizon
        times = self.origin + np.arange(1, points) * (max(horizons) - self.origin) / points
        return [
            Measure("risk", time, origin=self.origin)
            for time in times.tolist()
            if not np.isclose(time, horizons, atol=0).any()
        ]

    @cached_property
    def times(self) -> list[float]:
        return sorted({measure.time or 0 for measure in (*self.measures, *self.curve)})

    def with_times_to_draw(self) -> Self | None:
        """None if it has enough. Each new time takes the hazards' terms that were chosen for the next horizon."""
        if self.asked.curve or len(self.asked.horizon) >= _ENOUGH_HORIZONS:
            return None
        finer = replace(self, asked=self.asked.model_copy(update={"curve": _TIMES_TO_DRAW}))
        following = {time: min(horizon for horizon in self.times if horizon >= time) for time in finer.times}
        terms = {time: self.hazard_terms[later] for time, later in following.items() if later in self.hazard_terms}
        return replace(finer, hazard_terms=terms)

    @property
    def has_follow_up(self) -> bool:
        return True

    @property
    def follow_up(self) -> FollowUp:
        assert self.sorted_once is not None, "It has not been prepared."
        return self.sorted_once

    @property
    def recorded(self) -> Floats:
        """Whether the event was ever seen, which no horizon changes."""
        return np.where(self.status == MISSING, np.nan, self.status == CAUSE)

    @property
    def stands_for_a_person(self) -> Bools | bool:
        """Under delayed entry, each person's first row at risk from the origin on."""
        if self.entry is None:
            return True
        start = np.maximum(self.entry, self.origin)
        is_later = self.first_entry is not None and start > np.maximum(self.first_entry, self.origin)
        return np.asarray(~(is_later | (self.values <= start)))

    def known(self, measure: Measure) -> Floats:
        return self.follow_up.known_outcome(measure)

    def _sorted(self, weight: Floats, copies: int = 1) -> FollowUp:
        return FollowUp.of(self.values, self.status, weight, copies, self.entry, self.origin)

    def prepared(
        self, cohort: Cohort, sample: Sample, analysis: ResolvedAnalysis, design: Floats | None, workers: Workers
    ) -> Self:
        weight, arm = sample.weight, sample.arm
        follow_up = cohort.remember("follow-up", partial(self._sorted, weight, cohort.copies))

        def terms(horizon: float) -> HazardTerms:
            if design is not None:
                return HazardTerms.as_given(design, follow_up, horizon, weight, arm)
            predictors = cohort.remember("hazard predictors", lambda: _hazard_predictors(cohort))
            return HazardTerms.learned(predictors, follow_up, horizon, weight, arm, workers)

        by_horizon = {
            horizon: cohort.remember(
                ("hazards", analysis.models.get("censoring_model"), horizon), partial(terms, horizon)
            )
            for horizon in self.times
            if analysis.censoring == "modelled" and follow_up.censored_before(horizon).any()
        }
        if (
            sample.own_arm is not None
            and not (sample.treatment.in_arm[sample.own_arm] & self.stands_for_a_person).any()
        ):
            raise DataError("Nobody is in the population's arm when first at risk.\nRemove population.")
        return replace(self, sorted_once=follow_up, hazard_terms=by_horizon)

    def responses(
        self, measure: Measure, sample: Sample, analysis: ResolvedAnalysis, remember: Remember
    ) -> list[Response]:
        pseudo = self.pseudo_observations(measure.time or 0, sample, analysis, remember)
        values = measure.pick(pseudo.values) * sample.observed
        is_kaplan_meier = not analysis.traits.adjusts and analysis.censoring != "modelled"

        def within(member: Bools) -> Floats:
            """Its unadjusted curves are its own, whatever the censoring in other subgroups."""
            own = PseudoObservations.by_jackknife(self.follow_up, measure.time or 0, sample.weight * member, sample.arm)
            return np.where(member & sample.observed, measure.pick(own.values), 0)

        influence = partial(pseudo.influence, measure)
        return [Response(measure, values, self.family, influence, within if is_kaplan_meier else None)]

    def pseudo_observations(
        self, horizon: float, sample: Sample, analysis: ResolvedAnalysis, remember: Remember
    ) -> PseudoObservations:
        follow_up, weight, bound = self.follow_up, sample.weight, analysis.censoring_bound
        # Censoring that is independent of everything is so within each arm too, and Kaplan-Meier is by arm.
        pooled = analysis.censoring == "independent" and analysis.traits.adjusts

        def compute() -> PseudoObservations:
            if horizon in self.hazard_terms:
                terms = self.hazard_terms[horizon]
                return PseudoObservations.by_model(follow_up, horizon, weight, sample.arm, terms, bound)
            if analysis.traits.fits_hazards:
                return PseudoObservations(follow_up.risk_and_time_lost(horizon))
            return PseudoObservations.by_jackknife(follow_up, horizon, weight, None if pooled else sample.arm)

        return remember((horizon, analysis.censoring, pooled, analysis.models.get("censoring_model"), bound), compute)

    def why_not_known(self, sample: Sample, rows: Bools) -> Note | None:
        follow_up, horizon, by_arm = self.follow_up, max(self.asked.horizon), sample.treatment.in_arm & rows
        for arm, own in enumerate(by_arm):
            if (share := follow_up.unobserved(horizon, own) / (horizon - self.origin)) > _MOST_UNOBSERVED:
                template = (
                    "Nobody in the {arm} arm is at risk for {share:.0%} of the time "
                    "from the origin {origin:g} to the horizon."
                )
                return Note("early_origin", template, arm=sample.treatment.title(arm), share=share, origin=self.origin)

        def is_known(own: Bools) -> bool:
            # A curve that ends in an event is complete, but its last drop may be one row's doing.
            most = max(_MOST_STOOD_FOR, _MOST_STOOD_FOR / 100 * own.sum())
            return follow_up.outlasts(horizon, own) and follow_up.last_row_counts_for(horizon, own) <= most

        if all(map(is_known, by_arm)):
            return None
        seen = (
            f"{time:.10g} in the {sample.treatment.title(arm)} arm ({'censored' if lost else 'an event'})"
            for arm, (time, lost) in enumerate(map(follow_up.last_seen, by_arm))
        )
        template = "The horizon {horizon:.10g} is past the last follow-up{last}."
        return Note("late_horizon", template, horizon=horizon, last=Private(f", which is at {listing(seen)}", ""))

    def stands_for(self, measure: Measure, rows: Bools) -> float:
        return self.follow_up.last_row_counts_for(measure.time or 0, rows)

    def described(
        self, sample: Sample, analysis: ResolvedAnalysis, remember: Remember, terms: int, notes: list[Note]
    ) -> list[FollowUpSummary]:
        models = {time: self.pseudo_observations(time, sample, analysis, remember).model for time in self.times}
        people = self.follow_up
        if self.first_entry is not None and self.is_continued is not None:
            people = replace(people, entry=self.first_entry, status=np.where(self.is_continued, MISSING, self.status))
            template = (
                "Each cluster is taken for one person, and risks are averaged over the covariates of their first rows."
            )
            notes.append(Note("start_stop", template))
        return account_of_follow_up(self.follow_up, people, models, sample, analysis, terms, notes)

    @property
    def imputable(self) -> dict[str, Floats]:
        return {}

    def stand_ins(self, weight: Floats) -> list[StandIn]:
        """Each cause's indicator and cumulative hazard (White and Royston 2009). A missing time is only marked."""
        follow_up = self._sorted(weight)
        found = [StandIn("marker", Column(self.name, self.missing.astype(float)), follow_up)]
        for cause in range(CAUSE, len(self.labels) + 1):
            found.append(StandIn("indicator", Column(self.name, 1.0 * (self.status == cause)), follow_up, cause))
            hazard = Column(self.name, follow_up.cumulative_hazard(cause))
            found.append(StandIn("hazard", hazard, follow_up, cause, max(self.times)))
        if follow_up.entry is not None:  # Who survives to enter late depends on the confounders.
            found.append(StandIn("entry", Column(self.name, follow_up.entry), follow_up))
        return found

    def filled(self, columns: Mapping[str, Floats]) -> Self:
        return self

    @property
    def trends(self) -> list[tuple[Floats, str | None]]:
        return [(self.recorded, "logit"), (self.values, None)]

    @property
    def columns(self) -> dict[str, Any]:
        times = [self.values] if self.entry is None else [self.entry, self.values]
        return dict(zip(self.spec.columns, [*times, np.where(self.missing, np.nan, self.status)], strict=True))

    @property
    def spec(self) -> TimeToEvent:
        if self.entry is not None:
            return self.asked.model_copy(update={"cause": (CAUSE,), "censored": (0,), "curve": None})
        time = self.asked.time or self.asked.exit
        return TimeToEvent(time=time, event=self.name, horizon=self.asked.horizon, cause=[CAUSE], censored=[0])

    def take(self, rows: Ints | Bools) -> Self:
        follow_up = self.sorted_once and self.sorted_once.take(rows)
        terms = {horizon: own.take(rows) for horizon, own in self.hazard_terms.items()}
        return replace(super().take(rows), sorted_once=follow_up, hazard_terms=terms)

    def blanked(self, rows: Bools) -> Self:
        return replace(super().blanked(rows), status=np.where(rows, MISSING, self.status))


def _hazard_predictors(cohort: Cohort) -> Predictors:
    """Every level gets an indicator, so that shrinking them favours none."""
    measurements = [column.values for column in cohort.adjusted_for if not column.has_levels]
    levels = [
        (column, level)
        for column in cohort.adjusted_for
        if column.has_levels
        for level in column.counts[0][int(column.has_at_most(2)) :]
    ]
    refuse_if_too_large("censoring_model", len(cohort.rows), len(measurements) + len(levels), COPIES_TO_LEARN)
    return Predictors.of(len(cohort.rows), measurements, [column.values == level for column, level in levels])
