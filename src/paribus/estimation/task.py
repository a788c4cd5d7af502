"""A cohort made ready for one analysis: its sample and the matrix of each model."""

from dataclasses import dataclass, replace

import numpy as np

from paribus.core.arrays import Floats, Ints, number_by_appearance
from paribus.core.errors import DataError, PlanError
from paribus.core.wording import listing, quote
from paribus.data.cohort import Cohort
from paribus.data.design import formula_design, learner_features
from paribus.data.formula import parse_formula
from paribus.estimators.sample import ARMS, Sample
from paribus.spec.analysis import Analysis
from paribus.spec.support import SUPPORT


@dataclass(frozen=True)
class Task:
    rows: Ints  # Positions in the user's table.
    sample: Sample
    designs: dict[str, Floats]

    def take(self, rows: Ints) -> "Task":
        designs = {key: design.take(rows, axis=1) for key, design in self.designs.items()}
        return Task(self.rows[rows], self.sample.take(rows), designs)

    def with_sample(self, sample: Sample) -> "Task":
        return replace(self, sample=sample)


def sample_of(cohort: Cohort, population: str = "all") -> Sample:
    observed = ~np.isnan(cohort.outcome)
    return Sample(
        outcome=np.where(observed, cohort.outcome, 0),
        observed=observed,
        binary=cohort.binary,
        treated=cohort.treated == 1,
        in_smaller_arm=cohort.in_smaller_arm,
        weight=cohort.weight / cohort.weight.mean(),
        cluster=number_by_appearance(cohort.cluster),
        population=population,
    )


def check_arms(sample: Sample, advice: str) -> None:
    for arm, name in enumerate(ARMS):
        clusters = np.count_nonzero(np.bincount(sample.cluster, sample.seen_in[:, arm]))
        if clusters < 2:
            unit = "cluster" if sample.seen_in[:, arm].sum() > clusters else "row"
            raise DataError(
                f"The {name} arm has {'only one' if clusters else 'no'} {unit} with an outcome, and a variance "
                f"needs two.\n{advice}"
            )
    if np.ptp(sample.outcome[sample.observed]) == 0:
        raise DataError(f"The outcome does not vary in the rows used.\n{advice}")


def build_task(cohort: Cohort, analysis: Analysis, notes: list[str]) -> Task:
    sample = sample_of(cohort, analysis.population)
    treatment = cohort.question.treatment
    confounders = [column.name for column in cohort.confounders]
    unused = dict.fromkeys(column.name for column in cohort.adjusted_for if analysis.estimator != "unadjusted")
    designs = {}
    features: dict[bool, Floats] = {}
    for key, model in analysis.models.items():
        with_treatment = key != "treatment_model"
        # A treatment model that is there only for trimming adjusts for nothing.
        adjusts = key != "observation_model" and key in SUPPORT[analysis.estimator].keys
        if not isinstance(model, str):
            if with_treatment not in features:
                features[with_treatment] = learner_features(cohort, key, with_treatment)
            designs[key], named = features[with_treatment], set() if model == ("mean",) else set(confounders)
        else:
            fitted = sample.observed if key in ("outcome_model", "msm_model") else np.ones(len(sample.arm), bool)
            try:
                formula = parse_formula(model, [treatment, *confounders] if with_treatment else confounders)
                designs[key], named = formula_design(formula, cohort, key, with_treatment, fitted, notes), formula.used
            except PlanError as error:
                raise PlanError(f"The formula for {key} is not valid: {error}") from None
        unused = {name: None for name in unused if not (adjusts and name in named)}

    compared = designs.get({"gformula": "outcome_model", "msm": "msm_model"}.get(analysis.estimator, ""))
    if compared is not None and np.allclose(compared[0], compared[1]):
        raise PlanError(
            f"The {analysis.estimator} formula has no term for the treatment that the other terms do not determine, "
            f"so it could show no effect.\nPut {quote(treatment)} first in it."
        )
    if unused:
        notes.append(f"No model adjusts for {listing(map(quote, unused))}, though named among the confounders.")
    return Task(cohort.rows, sample, designs)
