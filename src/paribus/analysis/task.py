"""A cohort made ready for one analysis: its sample and the matrix of each model."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from paribus.analysis.resolve import resolve
from paribus.cohort.cohort import Cohort
from paribus.cohort.sample import Sample
from paribus.core.arrays import Floats, Ints
from paribus.core.errors import DataError, PlanError
from paribus.core.notes import Note
from paribus.core.parallel import Workers
from paribus.core.wording import listing, quote
from paribus.models.design import feature_layout, learner_features, model_design
from paribus.models.nuisance import Fitter, NuisanceFits
from paribus.spec.analysis import Analysis
from paribus.spec.models import Formula
from paribus.spec.resolved import ResolvedAnalysis

_ROWS_PER_FEATURE = 3
_ROWS_PER_CLUSTER = 4


@dataclass(frozen=True)
class Task:
    sample: Sample
    designs: dict[str, Floats]
    analysis: ResolvedAnalysis
    layout: Hashable = None  # Of the learners' features.
    is_trimmed: bool = False

    def take(self, rows: Ints) -> "Task":
        designs = {key: design.take(rows, axis=1) for key, design in self.designs.items()}
        return replace(self, sample=self.sample.take(rows), designs=designs)

    def fits(self, fitter: Fitter) -> NuisanceFits:
        return NuisanceFits(self.sample, self.designs, self.layout, self.analysis, fitter)


def build_task(cohort: Cohort, asked: Analysis, notes: list[Note], workers: Workers | None = None) -> Task:
    analysis, sample = resolve(asked, cohort, notes), Sample.of(cohort, asked.population)
    if (
        analysis.uses_folds
        and sample.fold_units is not None
        and len(sample.rows) < _ROWS_PER_CLUSTER * sample.sampling.clusters
    ):
        raise DataError(
            f"A confounder marks the clusters of {quote(cohort.question.cluster)}, which have under "
            f"{_ROWS_PER_CLUSTER} "
            "rows each. A fit that leaves a row out has too little left to adjust for its cluster.\n"
            'Use estimator = "gformula", or for a time to an event cox with the cluster in strata().'
        )
    designs = _designs(cohort, analysis, notes)
    compared = designs.get(analysis.traits.compared_by)
    if compared is not None and any(_are_alike(compared[0], layer) for layer in compared[1:]):
        raise PlanError(
            f"The {asked.estimator} formula has no term for the treatment that the other terms do not determine, "
            f"so it could show no effect.\nPut {quote(cohort.treatment.name)} first in it."
        )
    outcome = cohort.outcome.prepared(
        cohort, sample, analysis, designs.pop("censoring_model", None), workers or Workers()
    )
    sample = sample if outcome is sample.outcome else replace(sample, outcome=outcome)
    return Task(sample, designs, analysis, feature_layout(cohort) if analysis.has_learners else None)


def _are_alike(one: Floats, other: Floats) -> bool:
    return all(np.abs(own - others).max() < 1e-8 for own, others in zip(one.T, other.T, strict=True))


def _designs(cohort: Cohort, analysis: ResolvedAnalysis, notes: list[Note]) -> dict[str, Floats]:
    designs, features, adjusted_for = {}, dict[bool, Floats](), set(cohort.indicators)
    for key, model in analysis.models.items():
        with_treatment = key != "treatment_model"
        if isinstance(model, Formula):
            has_baselines = key == "outcome_model" and analysis.traits.fits_hazards
            designs[key], named, own = cohort.remember(
                (key, model, has_baselines), partial(_design, cohort, key, model, has_baselines)
            )
            notes += own
        else:
            if with_treatment not in features:
                features[with_treatment] = learner_features(cohort, key, with_treatment)
            named = set() if model.learners == ("mean",) else {column.name for column in cohort.confounders}
            designs[key] = features[with_treatment]
        # A treatment model that is there only for trimming adjusts for nothing.
        if key not in ("observation_model", "censoring_model") and key in analysis.traits.keys:
            adjusted_for |= named
    if features and analysis.traits.doubly_robust:
        rows, width = next(iter(features.values())).shape[1:]
        template = (
            "With under {least} participants for each of the learners' features, the confidence interval may be too "
            "short."
        )
        notes += [Note("few_for_features", template, least=_ROWS_PER_FEATURE)] * (rows < _ROWS_PER_FEATURE * width)
    unused = [quote(column.name) for column in cohort.adjusted_for if column.name not in adjusted_for]
    if unused and analysis.traits.adjusts and not cohort.question.randomised:
        template = "No model adjusts for {names}, though named among the confounders."
        notes.append(Note("unadjusted_for", template, names=listing(unused)))
    return designs


def _design(cohort: Cohort, key: str, formula: Formula, has_baselines: bool) -> tuple[Floats, set[str], list[Note]]:
    fitted, notes = ~cohort.outcome.missing | (key in ("treatment_model", "observation_model")), list[Note]()
    return *model_design(formula.text, cohort, key, key != "treatment_model", fitted, notes, has_baselines), notes
