"""What had become of each arm's rows by each time, and what the reader should know of their censoring."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from paribus.cohort.sample import Sample
from paribus.core.arrays import Floats
from paribus.core.notes import Count, Note, Private
from paribus.core.records import FollowUpSummary
from paribus.core.wording import counted
from paribus.spec.resolved import ResolvedAnalysis
from paribus.survival.augmented import Augmented
from paribus.survival.follow_up import CAUSE, FollowUp, at_risk_at_each_step
from paribus.survival.pseudo import probability_uncensored

_RARELY_FOLLOWED = 0.05  # A probability of remaining uncensored, and the share of rows that may fall below it.
_FEW_AT_RISK = 10
_EVENTS_PER_TERM = 5

_ASSUMPTIONS = {
    "modelled": "independent of the event given the arm and {terms}",
    "by_treatment": "independent of the event and of the covariates within each arm",
    "independent": "independent of the event, the treatment and the covariates",
    "": "independent of the event given the terms of outcome_model, and hazards to be proportional",
}


def account_of_follow_up(
    follow_up: FollowUp,
    people: FollowUp,
    models: Mapping[float, Augmented | None],
    sample: Sample,
    analysis: ResolvedAnalysis,
    terms: int,
    notes: list[Note],
) -> list[FollowUpSummary]:
    """`models` has the model of censoring at each time, in order.

    In `people`, the last of a person's rows has all their time.
    """
    summaries, treatment = [], sample.treatment
    medians = [people.median_length(rows) for rows in treatment.in_arm]
    for horizon, model in models.items():
        probability = (
            probability_uncensored(follow_up, horizon, sample.weight, sample.arm)
            if model is None
            else model.probability_uncensored
        )
        followed, person_time = follow_up.followed_until(horizon), follow_up.person_time(horizon)
        events, censored = follow_up.events_by(horizon) * followed, people.censored_before(horizon) & followed
        states = np.array([events == CAUSE, events > CAUSE, censored, follow_up.at_risk(horizon)])
        for arm in treatment.order:
            rows = sample.seen_in[:, arm] > 0
            happened, competing, lost, at_risk = np.count_nonzero(states & rows, axis=1).tolist()
            figures = float(probability[rows].min()), float(person_time @ rows), medians[arm]
            summaries.append(
                FollowUpSummary(horizon, treatment.names[arm], happened, competing, lost, at_risk, *figures)
            )
    # The rest is about the last horizon.
    if not (events == CAUSE).any():
        notes.append(_no_events_note(follow_up, horizon))
    by_title = dict(zip(map(treatment.title, treatment.order), summaries[-treatment.arms :], strict=True))
    notes += (
        _assumption_notes(analysis, horizon, by_title)
        if follow_up.entry is None
        else _entry_notes(follow_up, horizon, sample, analysis)
    )
    notes += _few_at_horizon(horizon, by_title)
    notes += _weight_notes(horizon, probability, model, sample, analysis)
    if analysis.traits.fits_hazards:
        notes += _cox_notes(follow_up, horizon, analysis, terms)
    return summaries


def _no_events_note(follow_up: FollowUp, horizon: float) -> Note:
    times = follow_up.time[follow_up.status == CAUSE]
    return Note(
        "early_horizon",
        "Nobody has the event by the horizon {horizon:.10g}{first}. Check the event's level, and that the horizon is "
        "in the unit of follow-up.",
        horizon=horizon,
        first=Private(f"; the first is at {times.min():.10g}" if times.size else "", ""),
    )


def _weight_notes(
    horizon: float, uncensored: Floats, model: Augmented | None, sample: Sample, analysis: ResolvedAnalysis
) -> Iterator[Note]:
    """`uncensored` is each row's probability of remaining so until the horizon."""
    if (rare := float(sample.everyone.share @ (uncensored < _RARELY_FOLLOWED))) > _RARELY_FOLLOWED:
        yield Note(
            "rarely_followed",
            "{share:.0%} of the population had under a {least:.0%} probability of remaining uncensored until "
            "{horizon:g}. Their outcomes are extrapolated, which may bias the estimate; consider an earlier horizon.",
            share=Private(rare, "A part", int(np.count_nonzero(uncensored < _RARELY_FOLLOWED))),
            least=_RARELY_FOLLOWED,
            horizon=horizon,
        )
    if model is not None and model.bounded:
        yield Note(
            "censoring_bound",
            "{rows} had the probability of remaining uncensored truncated at {bound:.3g} times an average "
            "participant's, which trades variance for bias.",
            rows=Count(model.bounded, "participant"),
            bound=analysis.censoring_bound,
        )


def _cox_notes(follow_up: FollowUp, horizon: float, analysis: ResolvedAnalysis, terms: int) -> Iterator[Note]:
    events = (follow_up.status == CAUSE) & follow_up.followed_until(math.inf)
    used, later = int(events.sum()), int(np.sum(events & ~follow_up.ends_by(horizon)))
    if analysis.follow_up == "horizon":
        used -= later
        template = "The Cox model used follow-up up to {horizon:g}, and nothing later."
        yield Note("cox_follow_up", template, horizon=horizon)
    elif later:
        yield Note(
            "cox_follow_up",
            "The Cox model used all follow-up{since}, with {later} after the horizon {horizon:g}. Those shape the "
            'hazard ratio, and through it the risks by then. Set follow_up = "horizon" to leave them out.',
            since="" if follow_up.entry is None else " from the origin",
            later=Count(later, "event"),
            horizon=horizon,
        )
    if used < _EVENTS_PER_TERM * terms:
        template = "The Cox model has {terms} for {events}, so it may be overfitted."
        yield Note("cox_overfitted", template, terms=counted(terms, "term"), events=Count(used, "event"))


def _entry_notes(follow_up: FollowUp, horizon: float, sample: Sample, analysis: ResolvedAnalysis) -> Iterator[Note]:
    averaged = " They are averaged over the covariates of all who were at risk then or later." * analysis.traits.adjusts
    yield Note(
        "delayed_entry",
        "Risks are counted from {origin:g}, among those with no event by then.{averaged} Entry and censoring are "
        "assumed to be independent of the event given {given}.",
        origin=follow_up.origin,
        averaged=averaged,
        given="the terms of outcome_model" if analysis.traits.adjusts else "the arm",
    )
    stratum = None if analysis.traits.fits_hazards else sample.arm
    steps = follow_up.event_steps(horizon, stratum)
    at_risk = at_risk_at_each_step(sample.seen_in.sum(axis=1, keepdims=True), steps)[steps.of_row[steps.failure > 0], 0]
    if (fewest := round(at_risk.min(initial=_FEW_AT_RISK))) < _FEW_AT_RISK:
        template = "Some event had only {rows} at risk, so the risks are unstable; consider another origin or horizon."
        yield Note("few_entered", template, rows=Count(fewest, "participant"))


def _assumption_notes(
    analysis: ResolvedAnalysis, horizon: float, arms: Mapping[str, FollowUpSummary]
) -> Iterator[Note]:
    if analysis.censoring and not any(arm.censored for arm in arms.values()):
        template = "Nobody was censored before {horizon:g}, so the probability of remaining uncensored is 1."
        yield Note("uncensored", template, horizon=horizon)
        return
    lowest, censored = min((arm.lowest_uncensored, arm.censored) for arm in arms.values())
    rule = f" ({analysis.censoring})" if analysis.censoring else ""
    terms = "the terms of censoring_model" if "censoring_model" in analysis.models else "the covariates"
    averaged = "" if analysis.censoring == "modelled" else ", taking each arm as a whole"
    yield Note(
        "censoring",
        "Censoring is assumed to be {assumed}. The minimum probability of remaining uncensored until {horizon:g} is "
        "{lowest:.3g}{averaged}.",
        assumed=_ASSUMPTIONS[analysis.censoring].format(terms=terms) + rule,
        horizon=horizon,
        lowest=Private(lowest, "withheld", censored) if averaged and censored else lowest,
        averaged=averaged,
    )


def _few_at_horizon(horizon: float, arms: Mapping[str, FollowUpSummary]) -> Iterator[Note]:
    for title, arm in arms.items():
        if arm.censored and arm.at_risk < _FEW_AT_RISK:
            yield Note(
                "few_at_risk",
                "The {arm} arm has only {rows} still followed at {horizon:g}, so the estimate is unstable; consider "
                "an earlier horizon.",
                arm=title,
                rows=Count(arm.at_risk, "participant"),
                horizon=horizon,
            )
