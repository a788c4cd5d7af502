"""From the entries of a library to learners that can be relied on."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.errors import FitError
from paribus.core.streams import Stream
from paribus.learners.adaptive_splines import adaptive_splines
from paribus.learners.bayes_glm import bayes_glm
from paribus.learners.boosting import boosting
from paribus.learners.forest import forest
from paribus.learners.gam import gam, gam_interaction
from paribus.learners.glm import glm, glm_interaction
from paribus.learners.lasso import lasso
from paribus.learners.mars import mars
from paribus.learners.mean import mean
from paribus.learners.problem import HeldOut, Learner, Predictor, Problem, Training
from paribus.learners.ridge_gam import ridge_gam, ridge_gam_without_each_cluster
from paribus.learners.scikit_learn import adapt
from paribus.learners.tree import pruned_tree, tree

LEARNERS: dict[str, Learner] = {
    learner.__name__: learner
    for learner in (
        *(mean, glm, glm_interaction, bayes_glm, gam, gam_interaction, ridge_gam),
        *(lasso, mars, adaptive_splines, tree, pruned_tree, forest, boosting),
    )
}
_WITHOUT_EACH_CLUSTER: dict[str, Callable[[Problem], HeldOut]] = {"ridge_gam": ridge_gam_without_each_cluster}

_HEED_INFLATION = ("ridge_gam", "adaptive_splines", "boosting")
_MANY_CLUSTERS = 40
_LEAST_PROBABILITY = 1e-6  # Keeps the log loss finite. For a very rare target it is a thousandth of its mean.


@dataclass(frozen=True)
class Member:
    """One of ours sees a continuous outcome with mean 0 and SD 1, so that its units cannot matter."""

    name: str
    learner: Learner
    is_ours: bool
    may_skip_folds: bool = False

    def fit(self, training: Training, stream: Stream) -> Predictor:
        problem = training.problem
        if not training.outcomes:
            raise FitError("a fold left no outcomes to learn from")
        if training.outcomes == 1 or len(problem.patterns) == 1:
            predictor, unit = mean(training, stream), (0.0, 1.0)
        elif self.is_ours:
            predictor, unit = self.learner(training.of(self._view(problem)), stream), problem.unit
        else:
            predictor, unit = self.learner(training, stream), (0.0, 1.0)
        restore = _restoring(unit, training.totals.average if problem.binary else None)
        return lambda features: restore(predictor(features))

    def _view(self, problem: Problem) -> Problem:
        return problem.standardised.within_clusters if self.name in _HEED_INFLATION else problem.standardised

    def needs_no_folds(self, problem: Problem) -> bool:
        """Among a few clusters, one would have too much say in the penalties that were chosen with it."""

        def are_many_or_alike() -> bool:
            if (clusters := np.count_nonzero(np.bincount(problem.cluster))) >= _MANY_CLUSTERS:
                return True
            return bool(clusters >= len(np.unique(problem.cluster * len(problem.patterns) + problem.pattern)) > 2)

        can = self.may_skip_folds and len(problem.patterns) > 1
        return can and bool(np.ptp(problem.outcome)) and problem.remember("many clusters", are_many_or_alike)

    def without_each_cluster(self, problem: Problem) -> HeldOut:
        held_out = _WITHOUT_EACH_CLUSTER[self.name](self._view(problem))
        restore = _restoring(problem.unit, problem.totals.average if problem.binary else None)
        return lambda features, cluster: restore(held_out(features, cluster))


def members_of(library: Sequence[object], binary: bool, weighted: bool, only_folds: bool) -> list[Member]:
    members, met = [], Counter[str]()
    for entry in library:
        if isinstance(entry, str):
            members.append(Member(entry, LEARNERS[entry], True, entry in _WITHOUT_EACH_CLUSTER and not only_folds))
        else:
            met[name := type(entry).__name__] += 1
            learner = adapt(entry, binary=binary, weighted=weighted)
            members.append(Member(name if met[name] == 1 else f"{name} {met[name]}", learner, False))
    return members


def _restoring(unit: tuple[float, float], risk: float | None) -> Callable[[Floats], Floats]:
    def restore(predictions: Floats) -> Floats:
        if not np.isfinite(predictions).all():
            raise FitError("it predicted values that are not finite")
        if risk is None:
            return unit[0] + unit[1] * predictions
        least = min(_LEAST_PROBABILITY, min(risk, 1 - risk) / 1000 or 1)
        return predictions.clip(least, 1 - least)

    return restore
