"""What was done about missing values."""

from collections.abc import Iterator

import numpy as np

from paribus.core.wording import counted
from paribus.missing.patterns import missing_by_column
from paribus.missing.variables import clusters_of, variables_of
from paribus.report.methods.ran import Ran
from paribus.spec.analysis import Analysis

_IMPUTERS = {
    "pmm": "predictive mean matching for continuous variables and logistic models for categorical ones",
    "linear": "Bayesian linear regression for continuous variables and logistic models for categorical ones",
    "cart": "classification and regression trees",
    "forest": "random forests",
}
_INTERACTIONS = {
    1: "main effects only",
    2: "nonlinear terms and two-way interactions",
    3: "nonlinear terms and up to three-way interactions",
    4: "nonlinear terms and up to four-way interactions",
}


class OnMissingValues(Ran):
    def _missing_values(self, analysis: Analysis) -> Iterator[str]:
        missing, question = missing_by_column(self.everyone), self.used.question
        no_outcome = missing.pop(question.outcome_name).any()
        no_treatment, no_confounder = missing.pop(question.treatment).any(), any(map(np.any, missing.values()))
        if sets := self.everyone.imputed_sets:
            yield f"Missing values were imputed elsewhere, in {len(sets):,} data sets."
            yield from self._sharing(analysis)
            yield self._pooled()
        elif analysis.imputation:
            yield from self._imputation(analysis)
        elif not (no_outcome or no_treatment or no_confounder):
            yield "No value of the outcome, the treatment or a covariate was missing."
        elif analysis.missing == "complete_case":
            yield "Participants with a missing outcome, treatment or covariate were excluded (complete-case analysis)."
        elif analysis.missing == "indicator":
            if no_treatment:
                yield "Participants with a missing treatment were excluded."
            if any(column.missing.any() for column in self.used.confounders):
                yield (
                    "A covariate's missing values were set to its median or commonest level, and an indicator of them "
                    "entered every model."
                )
        elif no_treatment or no_confounder:
            yield "Participants with a missing treatment or covariate were excluded."
        stayed = self.used.outcome.missing.any() and not (analysis.imputation and not self.used.outcome.has_follow_up)
        if sets:
            stayed = any(one.missing.any() for one in sets[0].outcomes if one.name == question.outcome_name)
        if stayed:
            weighted = "observation_model" in analysis.models
            yield "Participants with a missing outcome stayed in the population, and " + (
                "the observed outcomes were weighted by the inverse probability of being observed."
                if weighted
                else "the outcome model was fitted to the others."
            )

    def _imputation(self, analysis: Analysis) -> Iterator[str]:
        imputation = analysis.imputation
        assert imputation is not None
        how = _IMPUTERS[imputation.method or ""]
        how += (
            f" {self.cite('Doove et al. 2014')}"
            if imputation.grows_trees
            else f", with {_INTERACTIONS[imputation.interactions or 1]}"
        )
        yield (
            f"Missing values were multiply imputed by chained equations {self.cite('van Buuren 2007')}, from the "
            f"treatment, the outcome and the covariates, in {counted(imputation.iterations or 0, 'iteration')}, using "
            f"{how}."
        )
        variables = [] if imputation.grows_trees else variables_of(self.everyone, imputation.method or "")
        if any(one.is_counted and len(one.missing) and not len(one.levels) for one in variables):
            yield "Counts and any person-time were imputed by predictive mean matching on a Poisson regression."
        yield f"There were {imputation.datasets:,} imputed data sets{' in each resample' * analysis.is_resampled}."
        if any(note.code == "interactions_cut" for note in self.fit.notes):
            yield "Interactions were limited to the covariates most related to the treatment and the outcome."
        if clusters_of(self.everyone) is not None:
            yield (
                "The imputation models had a random effect and the predictors' means for each "
                f"{'cluster' if self.used.question.cluster else 'stratum'}, "
                "and a variable that was constant within those was imputed once for each."
            )
        if imputation.jump_to_reference:
            yield (
                "Missing outcomes were imputed by jump to reference, as in the control arm "
                f"{self.cite('Carpenter et al. 2013')}."
            )
        yield from self._sharing(analysis)
        if (imputation.interactions or 1) > 1 and any(
            column.missing.any() and not column.has_levels for column in self.everyone.confounders
        ):
            yield (
                "Where a covariate had a nonlinear association with the treatment or the outcome, its imputed values "
                "were drawn according to their likelihood in models of those, so as to preserve it."
            )
        if self.has_other_outcomes:
            yield "The outcomes shared one set of imputations, which drew on all of them."
        if auxiliary := self.used.question.auxiliary:
            yield f"The imputation also drew on {self._names(auxiliary)}, with no adjustment for them."
        if shift := imputation.shift:
            treated = "every arm but the control" if self._has_several_arms else "the treated"
            yield (
                f"Imputed outcomes were then shifted{self.used.outcome.shift_unit} by {shift.treated:g} in "
                f"{treated} and {shift.control:g} in the controls."
            )
        if not analysis.is_resampled:
            yield self._pooled()

    def _sharing(self, analysis: Analysis) -> Iterator[str]:
        same_rows = all(len(one.rows) == len(self.everyone.rows) for one in self.everyone.imputed_sets)
        if analysis.shares_learners and self.fit.analysis.has_learners and not analysis.is_resampled and same_rows:
            yield (
                "The Super Learners were fitted to the first of each batch of imputed data sets, and applied to the "
                "others with each participant in the same fold."
            )

    def _pooled(self) -> str:
        return (
            "Estimates from the completed data sets were pooled by Rubin's rules "
            f"{self.cite('Rubin 1987', 'Barnard and Rubin 1999')}."
        )
