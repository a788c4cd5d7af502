"""An analysis as it runs on one outcome: nothing is left to a default."""

from collections.abc import Mapping
from dataclasses import dataclass

from paribus.spec.analysis import Analysis
from paribus.spec.models import Formula, Library, model_of
from paribus.spec.traits import Traits

_MOST_AUTOMATIC_REPEATS = 50


@dataclass(frozen=True)
class ResolvedAnalysis:
    """What the estimator does not use has the value that does nothing, such as a bound of 0 or empty text."""

    plan: Analysis  # The same as users write it. It reruns to the same numbers.
    sized: tuple[str, ...]  # The keys whose defaults follow the number of rows, and so change with trimming.
    traits: Traits
    models: Mapping[str, Formula | Library]
    held_out: frozenset[str]  # The models whose predictions for a row come from fits that did not see it.
    folds: int
    repeats: int  # The most, if the plan leaves it to "auto".
    targeting: str
    bound: float
    trim: float
    population: str
    algorithm: str
    interval: str
    resamples: int
    level: float
    missing: str
    censoring: str
    censoring_bound: float
    link: str
    follow_up: str

    @classmethod
    def of(cls, plan: Analysis, sized: tuple[str, ...]) -> "ResolvedAnalysis":
        models = {key: model_of(model) for key, model in plan.models.items()}
        if plan.cross_fit is None:
            # A flexible learner's scores for its own training rows would all but reveal their treatment.
            held_out = {key for key, model in models.items() if key != "outcome_model" and isinstance(model, Library)}
        else:
            held_out = {True: set(models), "outcome": {"outcome_model"}, False: set()}[plan.cross_fit]
        return cls(
            plan=plan,
            sized=sized,
            traits=plan.traits,
            models=models,
            held_out=frozenset(held_out),
            folds=plan.folds or 10,
            repeats=_MOST_AUTOMATIC_REPEATS if plan.repeats == "auto" else plan.repeats or 1,
            targeting=plan.targeting or "",
            bound=plan.bound or 0,
            trim=plan.trim or 0,
            population=plan.population,
            algorithm=plan.algorithm or "",
            interval=plan.interval,
            resamples=plan.resamples or 0,
            level=plan.level,
            missing=plan.missing,
            censoring=plan.censoring or "",
            censoring_bound=plan.censoring_bound or 0,
            link=plan.link or "identity",
            follow_up=plan.follow_up or "",
        )

    @property
    def is_resampled(self) -> bool:
        return self.resamples > 0

    @property
    def has_learners(self) -> bool:
        return any(isinstance(model, Library) for model in self.models.values())

    @property
    def has_users_learners(self) -> bool:
        libraries = (model for model in self.models.values() if isinstance(model, Library))
        return not all(isinstance(learner, str) for library in libraries for learner in library.learners)

    @property
    def uses_folds(self) -> bool:
        return bool(self.held_out) or self.has_learners
