"""One pass from a task to arm means. The bootstrap repeats exactly this."""

from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.errors import FitError
from paribus.estimation.nuisance import FittedModel, Fitter
from paribus.estimation.task import Task, check_arms
from paribus.estimators.fits import NuisanceFits
from paribus.estimators.matching import match
from paribus.estimators.registry import ESTIMATORS
from paribus.estimators.sample import ArmMeans
from paribus.spec.analysis import Analysis
from paribus.spec.support import SUPPORT


@dataclass(frozen=True)
class Pass:
    """The estimate from one split into folds."""

    task: Task  # After matching, its sample has the matching weights and the groups.
    models: dict[str, FittedModel]
    fits: NuisanceFits
    means: ArmMeans


def trim(task: Task, analysis: Analysis, fitter: Fitter) -> Task:
    if not analysis.trim:
        return task
    score = fitter.fit("treatment_model", task, analysis).fit.predictions[:, 0]
    trimmed = task.take(np.flatnonzero(np.minimum(score, 1 - score) >= analysis.trim))
    check_arms(trimmed.sample, f"That is after trimming at {analysis.trim:g}; use a smaller trim.")
    return trimmed


def estimate_arms(task: Task, analysis: Analysis, fitter: Fitter, split: int) -> Pass:
    needed = set(SUPPORT[analysis.estimator].keys) - {"msm_model"}
    if task.sample.observed.all():
        needed.discard("observation_model")
    if task.sample.matching_weight is not None:
        needed.discard("treatment_model")
    models = {key: fitter.fit(key, task, analysis, split) for key in analysis.models if key in needed}
    fits = NuisanceFits({key: model.fit for key, model in models.items()}, task.designs.get("msm_model"))
    if analysis.algorithm and task.sample.matching_weight is None:
        task = task.with_sample(match(task.sample, fits.score, analysis.algorithm))
        check_arms(task.sample, "Its clusters are the matched groups: the arms barely overlap.")
    means = ESTIMATORS[analysis.estimator](task.sample, fits, analysis)
    if not (np.isfinite(means.values).all() and np.isfinite(means.influence).all()):
        raise FitError("The estimate is not finite.\nSet a bound or trim, or use simpler models.")
    return Pass(task, models, fits, means)


def estimate_splits(task: Task, analysis: Analysis, fitter: Fitter) -> list[Pass]:
    return [estimate_arms(task, analysis, fitter, split) for split in range(analysis.repeats or 1)]


def values_of(passes: list[Pass]) -> Floats:
    return np.array([one.means.values for one in passes])
