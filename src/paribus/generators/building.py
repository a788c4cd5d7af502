"""Fitting a generator to a cohort: model its missing values, complete it once, then fit or set the models."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from paribus.cohort.cohort import Cohort, about_outcome
from paribus.cohort.export import with_own_columns
from paribus.cohort.screening import without_redundancy
from paribus.cohort.trial import allocation_of
from paribus.core.arrays import Floats, order_by
from paribus.core.errors import PlanError
from paribus.core.links import expit
from paribus.core.notes import Note
from paribus.core.parallel import Workers
from paribus.core.streams import Stream
from paribus.core.wording import quote
from paribus.generators.draws import INDEPENDENT, Dependence
from paribus.generators.generator import Generator
from paribus.generators.kinds import generator_of
from paribus.generators.missingness import like_the_cohorts
from paribus.generators.outcomes import OutcomeGenerator
from paribus.generators.predictions import Predicting, from_table
from paribus.generators.recruitment import Assignment
from paribus.generators.source import Source, taking_turns
from paribus.inference.sampling import Sampling
from paribus.missing.completion import Completion
from paribus.missing.patterns import describe, imputable
from paribus.missing.strategies import with_defaults
from paribus.spec.analysis import Analysis
from paribus.spec.imputation import Imputation
from paribus.spec.models import Known, default_library, model_of
from paribus.spec.plasmode import Plasmode

# A fit depends on these keys and on no others, so scenarios that agree in them share one.
FITTED_KEYS = (
    *("framework", "treatment_model", "treatment_probability", "outcome_model", "outcome_data", "outcome_sd"),
    *("competing_model", "censoring_model", "icc"),
)


def fit_generator(
    source: Source,
    plasmode: Plasmode,
    stream: Stream,
    workers: Workers,
    notes: list[Note],
    assumed: Analysis | None = None,
) -> Generator:
    """With `assumed`, censoring depends on just what that analysis takes it to."""
    cohort = source.cohort.in_canonical_order(with_auxiliary=True)
    cohort = cohort if source.knows_treatment else taking_turns(cohort)
    mechanisms = like_the_cohorts(cohort, source.unread)
    cohort = _completed(cohort, stream.child("completion"), notes)
    cohort = cohort.take(order_by([*(column.values for column in cohort.adjusted_for), cohort.sampling.weight]))
    predicting = Predicting(cohort, np.ones(len(cohort.rows), bool), stream, workers, notes, source.arms_seen == "all")
    assignment = None
    if "generate" in plasmode.frameworks:
        allocation = known_allocation(plasmode, source)
        propensity = predicting.propensity(allocation) if allocation else _propensity(plasmode, predicting)
        in_blocks = bool(cohort.question.randomised and allocation)
        assignment = Assignment.like(cohort, propensity, source.knows_treatment, in_blocks, stream.child("clusters"))
    outside = source.outside and (source.outside if predicting.has_arms else taking_turns(source.outside))
    fitted = []
    for place, part in enumerate(cohort.by_outcome()):
        own = replace(predicting, cohort=part, known=~part.outcome.missing & source.knows_outcome)
        with about_outcome(part, cohort):
            fitted.append(_outcome(plasmode, own, outside and outside.by_outcome()[place], assumed))
    outcomes, dependences = zip(*fitted, strict=True)
    if (randomisation := cohort.question.randomisation) and plasmode.treatment_probability:
        randomisation = randomisation.model_copy(
            update={"probability": randomisation.probability and plasmode.treatment_probability}
        )
        cohort = replace(cohort, question=cohort.question.model_copy(update={"randomised": randomisation}))
    size, knows = len(cohort.rows), (source.knows_outcome, source.knows_treatment)
    return Generator(with_own_columns(cohort), assignment, outcomes, dependences, mechanisms, size, *knows)


def _completed(cohort: Cohort, stream: Stream, notes: list[Note]) -> Cohort:
    """Redundant confounders stay marked as such."""
    missing = imputable(cohort) | {column.name: column.missing for column in cohort.auxiliary if column.missing.any()}
    if not missing:
        return replace(cohort, redundant=without_redundancy(cohort, []).redundant)
    template = "The cohort's missing values in {missing} were imputed once, before the generators were fitted."
    notes.append(Note("imputed_once", template, missing=describe(missing)))
    imputation = with_defaults(Imputation(), cohort, False)
    completed, _ = Completion.of(replace(cohort, subgroups=()), imputation, []).draw(stream)
    completed = replace(completed, outcomes=tuple(replace(outcome, imputed=None) for outcome in completed.outcomes))
    return _with_subgroups(completed, cohort.at(completed.rows))


def _with_subgroups(completed: Cohort, recorded: Cohort) -> Cohort:
    """A subgroup variable keeps the levels that were merged to impute, and takes only the values that were imputed."""
    confounders, subgroups = {column.name: column for column in completed.confounders}, []
    as_recorded = {column.name: column for column in recorded.confounders}
    for subgroup in recorded.subgroups:
        before, after = as_recorded[subgroup.name], confounders[subgroup.name]
        confounders[subgroup.name] = replace(after, values=np.where(before.missing, after.values, before.values))
        subgroups.append(replace(subgroup, values=np.where(before.missing, after.values, subgroup.values)))
    return replace(completed, confounders=tuple(confounders.values()), subgroups=tuple(subgroups))


def known_allocation(plasmode: Plasmode, source: Source) -> Known | None:
    """A trial whose arms are not seen, and whose question gives no probability, has equal ones."""
    if (treated := plasmode.treatment_probability) is not None:
        return Known((1 - treated, treated))
    randomisation, arms = source.cohort.question.randomisation, source.cohort.treatment.arms
    if plasmode.treatment_model is not None or randomisation is None:
        return None
    return (
        allocation_of(source.cohort)
        if source.knows_treatment or randomisation.probability
        else Known((1 / arms,) * arms)
    )


def _propensity(plasmode: Plasmode, predicting: Predicting) -> Floats:
    if isinstance(model := plasmode.treatment_model, Mapping):
        propensity = expit(from_table(model, predicting.cohort, "treatment_model"))
        return np.hstack([1 - propensity, propensity])
    return predicting.propensity(model_of(model or default_library(len(predicting.cohort.rows))))


def _outcome(
    plasmode: Plasmode, predicting: Predicting, outside: Cohort | None, assumed: Analysis | None
) -> tuple[OutcomeGenerator, Dependence]:
    cohort, model, icc = predicting.cohort, plasmode.outcome_model, plasmode.icc
    outcome, kind, rows = cohort.outcome, generator_of(cohort.outcome.spec), len(cohort.rows)
    if isinstance(model, Mapping):
        if plasmode.outcome_sd is not None and outcome.measures[0].ends is not None:
            raise PlanError(f"The outcome {quote(outcome.name)} is not continuous.\nRemove outcome_sd.")
        if (plasmode.competing_model or plasmode.censoring_model) and not outcome.has_follow_up:
            raise PlanError("competing_model and censoring_model are for a time to an event.\nRemove them.")
        if icc is None and cohort.sampling.is_clustered:
            raise PlanError("A table does not say how alike a cluster's outcomes are.\nGive icc, such as 0.05, or 0.")
        if icc and not cohort.sampling.is_clustered:
            raise PlanError("icc is for a question with clusters.\nName cluster, or remove icc.")
        return kind.given(plasmode, model, predicting), INDEPENDENT  # The icc is reached after the effect and the rate.
    if outside:
        cluster = np.append(cohort.sampling.cluster, outside.sampling.cluster)
        both = cohort.stacked(outside)
        both = replace(both, sampling=Sampling(both.sampling.weight, cluster))
        known = np.arange(len(both.rows)) >= rows
        predicting = replace(predicting, cohort=both, known=known)
    model = model or default_library(len(outside.rows) if outside else rows)
    found = kind.fit(model, predicting, assumed)
    dependence = _dependence(found, predicting)
    return (found if predicting.has_arms else found.without_effect()).of_first(rows), dependence


def _dependence(found: OutcomeGenerator, predicting: Predicting) -> Dependence:
    """That of the copula, which makes outcomes as alike in clusters as the known ones are."""
    cohort, known = predicting.cohort, np.flatnonzero(predicting.known)
    if not cohort.sampling.is_clustered:
        return INDEPENDENT
    arm = cohort.treatment.arm[known]
    residuals = found.residuals_in(cohort)(cohort.outcome.take(known), known, arm)
    seen = Dependence.seen_in(residuals, cohort.sampling.cluster[known], arm)
    return found.dependence_for(seen, cohort, predicting.stream)
