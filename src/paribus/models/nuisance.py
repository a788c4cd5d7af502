"""The outcome, treatment and observation models of an analysis, each fitted when it is first needed."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from paribus.cohort.outcome import Remember, Response
from paribus.cohort.population import tilt_of
from paribus.cohort.sample import Sample, Tilt
from paribus.core.arrays import Floats
from paribus.core.cached import cached_property
from paribus.core.errors import DataError, FitError
from paribus.core.notes import Count, Note
from paribus.core.parallel import Workers
from paribus.core.streams import Stream
from paribus.inference.folds import Folds
from paribus.learners.super_learner import Ensemble
from paribus.models.fitting import Earlier, Fit, Fitting
from paribus.models.linked import LinkedRegression
from paribus.spec.models import Library
from paribus.spec.resolved import ResolvedAnalysis

Value = TypeVar("Value")
_LEAST = 1e-15  # It keeps probabilities off 0 by no more than rounding.


@dataclass(frozen=True)
class Fitter:
    """For one outcome of one data set. Analyses that name the same model on the same rows share its fit."""

    stream: Stream
    workers: Workers = field(default_factory=Workers)
    values_only: bool = False  # Whether estimators may leave out of the influence values what the models add.
    # If completed data sets share their learned models, it gives those of a model that have been fitted so far.
    ensembles: Callable[[Hashable], dict[int, Ensemble]] | None = None
    _memory: dict[Hashable, Any] = field(default_factory=dict)

    def memory(self, sample: Sample, analysis: ResolvedAnalysis) -> Remember:
        return partial(self._remember, (analysis.missing, sample.identity))

    def for_passing_work(self) -> "Fitter":
        """It has all that has been fitted so far, and what it adds is let go with it."""
        return replace(self, _memory=self._memory.copy())

    def _remember(self, rows: Hashable, what: Hashable, compute: Callable[[], Value]) -> Value:
        if (what, rows) not in self._memory:
            self._memory[what, rows] = compute()
        value: Value = self._memory[what, rows]
        return value


@dataclass(frozen=True)
class NuisanceFits:
    sample: Sample
    designs: Mapping[str, Floats]
    layout: Hashable
    analysis: ResolvedAnalysis
    fitter: Fitter
    split: int = 0  # Which of the repeated splits into folds.
    fitted: dict[str, tuple[Fit, list[Note]]] = field(default_factory=dict)  # The record of what ran, by model.
    _earlier: dict[str, Earlier] = field(default_factory=dict)  # By model. All the splits share it.

    def next_split(self) -> "NuisanceFits":
        return replace(self, split=self.split + 1, fitted={})

    @property
    def depend_on_folds(self) -> bool:
        return any(fit.depends_on_folds for fit, _ in self.fitted.values())

    def release(self) -> None:
        """Free what only a further split would need."""
        for earlier in self._earlier.values():
            for target in earlier.targets.values():
                target.forget()
        self._earlier.clear()

    def outcome(self, response: Response) -> Fit:
        sample, link = self.sample, self.analysis.link

        def fit(fitting: Fitting) -> Fit:
            if link == "identity":
                return fitting.regression(response.values, sample.observed, response.family, sample.arm)
            regression = LinkedRegression.of(fitting.design, sample, response, link)
            return Fit(regression.predictions, regression)

        return self._fit("outcome_model", fit, response.measure, (response.values.tobytes(), link))

    @cached_property
    def treatment(self) -> Fit:
        in_arm = self.sample.treatment.in_arm
        if "treatment_model" not in self.analysis.models and self.sample.allocation:
            return Fit.known(self.sample.allocation, in_arm.shape[1])

        def fit(fitting: Fitting) -> Fit:
            found = fitting.propensity(in_arm, self.sample.by_size)
            for score, rows in list(zip(found.predictions.T, in_arm, strict=True))[len(in_arm) == 2 :]:
                if score.compress(~rows).max() < score.compress(rows).min():
                    raise DataError(
                        "treatment_model separates the arms completely: everyone in one arm has a higher propensity "
                        "score than everyone else, so positivity fails.\nTake out confounders that are a result of "
                        "treatment, or use learners, which shrink. If the confounders decided treatment, these data "
                        "cannot show the effect."
                    )
            return found

        return self._fit("treatment_model", fit)

    @cached_property
    def observation(self) -> Fit | None:
        """None when no outcome is missing."""
        observed, arm = self.sample.observed, self.sample.arm
        if observed.all():
            return None
        everyone = np.ones(len(arm), bool)
        return self._fit(
            "observation_model", lambda fit: fit.regression(observed.astype(float), everyone, "binomial", arm)
        )

    @cached_property
    def propensity(self) -> Floats:
        """Shape (rows, arms), as are the two below."""
        return np.maximum(self.treatment.predictions, _LEAST)

    @cached_property
    def probability_observed(self) -> Floats:
        if self.observation is None:
            return np.ones_like(self.sample.seen_in)
        return np.maximum(self.observation.predictions, _LEAST)

    @property
    def probability_seen(self) -> Floats:
        """Of being in the arm and having the outcome observed."""
        return self.propensity if self.observation is None else self.propensity * self.probability_observed

    def tilted(self, sample: Sample) -> Sample:
        """With its overlap population, if it has one."""
        if not sample.is_tilted:
            return sample
        propensity, tilt = self.propensity, tilt_of("overlap", self.propensity)
        if self.analysis.traits.doubly_robust:
            # The tilt plus its slope times the treatment's residual, which errors in the score leave unmoved.
            return replace(sample, tilt=Tilt((tilt / sample.own(propensity)) ** 2, None))
        influence = partial(self.treatment.influence, sample.everyone.log_tilt_slopes(propensity))
        return replace(sample, tilt=Tilt(tilt, None if self.fitter.values_only else influence))

    @property
    def notes_on_treatment(self) -> list[Note]:
        return self.fitted["treatment_model"][1] if self.treatment else []

    @property
    def remember(self) -> Remember:
        return self.fitter.memory(self.sample, self.analysis)

    def _fit(self, key: str, fit: Callable[[Fitting], Fit], of: Hashable = None, learned: Hashable = None) -> Fit:
        analysis, stream, workers = self.analysis, self.fitter.stream, self.fitter.workers
        model, held_out = analysis.models[key], key in analysis.held_out
        only_folds = isinstance(model, Library) and not analysis.traits.doubly_robust
        name, earlier = (
            (key, model, held_out, analysis.folds, only_folds, self.split),
            self._earlier.get(key, Earlier()),
        )

        def compute() -> tuple[Fit, list[Note]]:
            notes: list[Note] = []
            folds = partial(_folds, self.sample, analysis.folds, stream.child("folds", self.split), notes)
            own, shared = stream.child(key, self.split), self.fitter.ensembles
            ensembles = None if shared is None else shared((name, of, self.layout, self.sample.identity))
            design, sampling, known = self.designs[key], self.sample.for_fitting, replace(earlier, ensembles=ensembles)
            found = fit(Fitting(key, model, design, sampling, held_out, folds, own, workers, known, only_folds))
            return found, notes + found.notes(key)

        try:
            self.fitted[key] = self.remember((name, learned), compute)
        except FitError as error:
            finding = error.finding.framed(f"{key} could not be fitted: ", "" if error.advice else ".")
            advice = error.advice or "Group rare levels or drop interactions, or use learners."
            raise FitError(finding, advice) from None
        self._earlier.setdefault(key, replace(earlier, losers=self.fitted[key][0].losers))
        return self.fitted[key][0]


def _folds(sample: Sample, wanted: int, stream: Stream, notes: list[Note]) -> Folds:
    smallest, *others = sample.treatment.in_arm[sample.by_size[:0:-1]]
    traits, outcome = {"rows in the smaller arm": smallest}, sample.outcome
    if outcome.measures[0].ends is not None:  # Every horizon gets the same folds.
        had_event = outcome.recorded >= 1
        events = had_event[sample.observed].mean() <= 0.5
        if (rarer := had_event if events else outcome.recorded == 0).any():
            traits["events" if events else "non-events"] = rarer
    folds = sample.for_fitting.folds(wanted, [*traits.values(), *others, sample.observed], stream)
    if folds.count < wanted:
        template = "There are only {folds} independent participants or clusters, so {folds} folds were used."
        notes.append(Note("fewer_folds", template, folds=Count(folds.count)))
    for kind, trait in traits.items():
        # Under censoring, those never seen to have the event are not the non-events of any horizon.
        if trait.sum() < folds.count and not (kind == "non-events" and outcome.has_follow_up):
            template = "There are only {rows} {kind}; the {folds} folds were stratified to spread them."
            notes.append(Note("stratified_folds", template, rows=Count(int(trait.sum())), kind=kind, folds=folds.count))
    return folds
