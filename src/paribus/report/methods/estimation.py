"""The estimand, the estimator and the tests, and the topic of each of the methods' sentences."""

from collections.abc import Callable, Iterator

from paribus.report.methods.intervals import OnIntervals
from paribus.report.methods.missing_values import OnMissingValues
from paribus.report.methods.models import OnModels
from paribus.report.naming import ESTIMANDS, POPULATIONS, null_title
from paribus.report.references import Citations
from paribus.spec.analysis import Analysis
from paribus.spec.traits import TRAITS

ESTIMAND, ESTIMATOR = "Estimand", "Statistical analysis"

_MATCHING_WORKS = {"generalized": "Sävje et al. 2021"}
_LEARNED_TERMS = (
    "main effects of the covariates under an empirical Bayes prior, with nonlinear terms and interactions added by "
    "forward selection"
)


def cite_estimator(estimator: str, cite: Citations) -> str:
    """Its title, for when nothing more is known of how it ran."""
    traits = TRAITS[estimator]
    return f"{traits.title} {cite(traits.work)}" if traits.work else traits.title


def population_title(analysis: Analysis, has_other_arms: bool) -> str:
    if has_other_arms and analysis.population == "all":
        return "those who had one of the two arms"
    return POPULATIONS[analysis.population]


class Methods(OnModels, OnMissingValues, OnIntervals):
    def sentences(self) -> dict[str, list[str]]:
        """By topic."""
        topics: dict[str, list[Callable[[Analysis], Iterator[str]]]] = {
            ESTIMAND: [self._estimand],
            ESTIMATOR: [self._estimator, self._models, self._design, self._weights],
            "Censoring": [self._censoring],
            "Missing data": [self._missing_values],
            "Confidence intervals": [self._interval],
            "Subgroups and tests" if self.used.subgroups else "Tests": [self._subgroups, self._tests],
        }
        analysis = self.fit.analysis.plan
        return {topic: [sentence for part in parts for sentence in part(analysis)] for topic, parts in topics.items()}

    def _estimand(self, analysis: Analysis) -> Iterator[str]:
        if not (analysis.traits.adjusts or self.used.question.randomised):
            yield "The comparison is of the arms as they were observed, and is an association."
            return
        control, *treated = self.setting.arms
        who = {
            "all": population_title(analysis, self.used.has_other_arms),
            "treated": f"those in the arm {treated[0]}",
            "control": f"those in the arm {control}",
            "overlap": "a population in which each participant is weighted by how likely they were to have had any "
            "arm, so that those in clinical equipoise count most",
        }[analysis.population]
        if analysis.population == "overlap":
            who += f" {self.cite('Li et al. 2018')}"
        arms = "each of the arms" if self._has_several_arms else f"{treated[0]} with that expected under {control}"
        yield (
            f"The estimand was the {ESTIMANDS[analysis.population]}, which compares the outcome expected under {arms}, "
            f"in {who}."
        )
        if analysis.trim:
            extreme = (
                f"a probability below {analysis.trim:g} of any arm"
                if self._has_several_arms
                else f"a propensity score outside {analysis.trim:g} to {1 - analysis.trim:g}"
            )
            yield (
                f"Participants with {extreme} were excluded (trimmed) and the models refitted, so the effect is that "
                "in those who remain."
            )

    def _estimator(self, analysis: Analysis) -> Iterator[str]:
        if not analysis.traits.adjusts:
            yield "The arms were compared with no adjustment."
        else:
            words = f"{analysis.algorithm or ''} {analysis.traits.method}".lstrip()
            words = words.replace("stabilised and normalised", "overlap") if analysis.population == "overlap" else words
            work = _MATCHING_WORKS.get(analysis.algorithm or "", analysis.traits.work)
            yield f"The effect was estimated by {words} {self.cite(work)}."
        if analysis.traits.doubly_robust and analysis.treatment_model is not None:
            yield (
                "This estimator is doubly robust: it is consistent if either the outcome model or the propensity score "
                "model is correctly specified."
            )
        if analysis.targeting:
            role = "weight" if analysis.targeting == "weights" else "covariate"
            yield f"Targeting was by a logistic regression in each arm, with the inverse probability as its {role}."
            if self.used.outcome.family != "binomial":
                yield (
                    "The outcome was scaled to its observed range for targeting "
                    f"{self.cite('Gruber and van der Laan 2010')}."
                )
        if self.used.outcome.measures[0].name == "rate":
            yield "Each arm's rate is its mean count over its mean person-time, both from the same estimator."
        if self.used.outcome.has_follow_up and analysis.traits.gives_hazard_ratio and analysis.censoring:
            yield "The marginal hazard ratio is from a weighted Cox model of the arm alone, up to the last horizon."

    def _design(self, analysis: Analysis) -> Iterator[str]:
        question = self.used.question
        if question.randomised and analysis.traits.doubly_robust and analysis.treatment_model is None:
            known = question.randomisation and question.randomisation.probability
            yield (
                "The probability of each arm was "
                f"{'known from the design' if known else 'its share of the participants'}."
            )
        is_working_model = analysis.traits.compared_by and not analysis.traits.fits_hazards
        if question.randomised and is_working_model and not self.everyone.outcome.missing.any():
            yield (
                "Since treatment was randomised, the estimate and its variance are valid whether or not the outcome "
                f"model is correctly specified {self.cite('Ye et al. 2023')}."
            )

    def _weights(self, analysis: Analysis) -> Iterator[str]:
        if analysis.bound and (analysis.treatment_model or analysis.observation_model):
            if analysis.traits.doubly_robust:
                observed = " with an observed outcome" * ("observation_model" in analysis.models)
                yield f"The probability of being in each arm{observed} was truncated below at {analysis.bound:.3g}."
            else:
                yield f"Stabilised weights were truncated at {1 / analysis.bound:.3g}."
        if self.used.question.weights is not None:
            yield "The sampling weights entered every model, the estimate and its variance."

    def _subgroups(self, analysis: Analysis) -> Iterator[str]:
        if not (names := self.used.question.subgroups):
            return
        models = f", from models fitted once to all {self.setting.unit}s" if analysis.traits.adjusts else ""
        yield f"Effects were also estimated within each level of {self._names(names)}{models}."
        if analysis.targeting:
            yield "Targeting was repeated within each level."
        if analysis.algorithm:
            yield "Matching was redone within each level."
        yield "A level with fewer than five observed outcomes in an arm was not estimated."

    def _tests(self, analysis: Analysis) -> Iterator[str]:
        if not analysis.has_valid_interval:
            return
        nulls = ["that all arms are equal"] if self._has_several_arms else []
        if self.used.subgroups:
            nulls.append("that the effect is the same at each level of a subgroup variable (no interaction)")
        if nulls:
            pooled = ", pooled over the imputed data sets," * bool(analysis.imputation)
            yield f"Joint Wald tests on each scale{pooled} assessed the hypothesis {', and '.join(nulls)}."
        measure = self.used.outcome.measures[0]
        if title := null_title(analysis, measure.name == "risk"):
            yield f"The p-value of the difference in the {measure.noun} is {title}, and all others are two-sided."
        else:
            yield "All p-values are two-sided."
        if any(not one.contrasts for one in self.fit.hypotheses):
            yield (
                "Proportional hazards for the treatment were assessed by a robust score test of a trend in the rank of "
                f"the event times {self.cite('Grambsch and Therneau 1994')}."
            )
        if nulls or self.has_other_outcomes:
            yield "No interval or p-value was corrected for multiplicity."

    def _censoring(self, analysis: Analysis) -> Iterator[str]:
        if (timed := self.used.question.time_to_event) and timed.delayed_entry and not analysis.traits.adjusts:
            yield "The curves are Aalen-Johansen estimates within each arm, with delayed entry."
        if analysis.censoring is None or (timed and timed.delayed_entry):
            return
        replaced = f"The censored outcome was replaced by pseudo-observations {self.cite('Andersen et al. 2017')}"
        if analysis.censoring == "modelled":
            terms = self._terms(analysis.censoring_model) if analysis.censoring_model else _LEARNED_TERMS
            yield (
                f"{replaced}. These were weighted by the inverse probability of remaining uncensored, from a Cox model "
                f"with a baseline hazard for each arm and {terms}, and were augmented by Cox models of the events with "
                f"the same terms {self.cite('Rubin and van der Laan 2007')}."
            )
            if analysis.censoring_bound:
                yield (
                    f"The probability of remaining uncensored was truncated below at {analysis.censoring_bound:.3g} "
                    "times that of an average participant in the same arm."
                )
            return
        competing = len(self.used.outcome.labels) > 1
        curve = (
            f"Aalen-Johansen estimate {self.cite('Aalen and Johansen 1978')}" if competing else "Kaplan-Meier estimate"
        )
        pooled = analysis.censoring == "independent" and analysis.traits.adjusts
        where = "in all arms together" if pooled else "within each arm"
        yield f"{replaced}, from the exact jackknife of the {curve} {where}."
