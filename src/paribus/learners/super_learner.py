"""The Super Learner (van der Laan, Polley and Hubbard 2007)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.errors import FitError
from paribus.core.parallel import Workers
from paribus.core.streams import Stream
from paribus.core.wording import printable
from paribus.learners.bayes_glm import bayes_glm
from paribus.learners.convex import convex_weights, loss
from paribus.learners.folds import Folds
from paribus.learners.forest import forest
from paribus.learners.gam import gam, gam_interaction
from paribus.learners.glm import glm, glm_interaction
from paribus.learners.lasso import lasso
from paribus.learners.mars import mars
from paribus.learners.mean import mean
from paribus.learners.problem import Learner, Problem, Training, collapse
from paribus.learners.scikit_learn import adapt
from paribus.learners.tree import pruned_tree, tree

LEARNERS: dict[str, Learner] = {
    learner.__name__: learner
    for learner in (mean, glm, glm_interaction, bayes_glm, gam, gam_interaction, lasso, mars, tree, pruned_tree, forest)
}

_LEAST_PROBABILITY = 1e-6  # Keeps the log loss finite.
_ROWS_WORTH_THREADS = 500  # With fewer distinct rows the fits are mostly Python, which threads only slow.


@dataclass(frozen=True)
class Target:
    """What a model is to learn. `features` has a layer for each setting of the treatment, or just one."""

    features: Floats
    layer: Ints  # The layer that each row was seen in.
    outcome: Floats
    known: Bools  # The rows that have an outcome. The others are only predicted.
    binary: bool
    weight: Floats
    cluster: Ints


@dataclass(frozen=True)
class LearnerRecord:
    learner: str
    risk: float | None  # The cross-validated loss.
    weight: float
    failure: str | None = None


@dataclass(frozen=True)
class Ensemble:
    predictions: Floats  # A row for each row, a column for each layer.
    learners: list[LearnerRecord]


def super_learner(
    library: Sequence[object],
    target: Target,
    folds: Folds,
    stream: Stream,
    workers: Workers,
    *,
    held_out: bool,
    label: str,
) -> Ensemble:
    """With `held_out`, a row is predicted by the fits that did not see it; otherwise by fits on all rows."""
    known, binary = target.known, target.binary
    outcome, weight = target.outcome[known], target.weight[known]
    learners = _resolve(library, binary, weighted=bool(np.ptp(weight) > 0))
    layers, rows, width = target.features.shape
    patterns, pattern = collapse(target.features.reshape(layers * rows, width))
    pattern = pattern.reshape(layers, rows).T
    seen = (np.flatnonzero(known), target.layer[known])
    problem = Problem.of(
        patterns,
        pattern[seen],
        outcome,
        binary=binary,
        weight=weight,
        cluster=target.cluster[known],
        turn=folds.turn[known],
        folds=folds.count,
    )
    if len(patterns) < _ROWS_WORTH_THREADS:
        workers = Workers(1, workers.track)

    def fit_all(names: list[str], parts: list[int | None]) -> tuple[dict[str, Floats], dict[str, str]]:
        """Fit each learner without each fold (None: on all rows) and predict the rows that belong to it."""
        jobs = []
        for fold in parts:
            inside = np.arange(rows) if fold is None else np.flatnonzero(folds.of_row == fold)
            wanted, place = np.unique(pattern[inside], return_inverse=True)
            jobs.append((problem.training(fold), inside, wanted, place.reshape(-1, layers)))
        predictions = {name: np.empty((rows, layers)) for name in names}

        def run(task: tuple[str, int]) -> str | None:
            name, job = task
            training, inside, wanted, place = jobs[job]
            try:
                own_stream = stream.child(name, str(parts[job]))
                predictions[name][inside] = _fit(learners[name], training, wanted, own_stream)[place]
            except Exception as error:  # A user's estimator may raise anything.
                return printable(str(error).partition("\n")[0][:200]) or type(error).__name__
            return None

        tasks = [(name, job) for job in range(len(jobs)) for name in names]
        outcomes = zip(tasks, workers.map(run, tasks, label, threads=True), strict=True)
        failed = {name: reason for (name, _), reason in outcomes if reason}
        return {name: values for name, values in predictions.items() if name not in failed}, failed

    validated, failures = fit_all(list(learners), list(range(folds.count)))
    final = validated
    if not held_out:
        final, late_failures = fit_all(list(validated), [None])
        failures |= late_failures
    if not final:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in failures.items())
        raise FitError(f'Every learner failed ({reasons}).\nAdd a simpler one, such as "bayes_glm".')

    weights = convex_weights(np.array([validated[name][seen] for name in final]), outcome, weight, binary)
    share = dict(zip(final, weights.tolist(), strict=True))
    records = [
        LearnerRecord(name, None, 0.0, failures[name])
        if name in failures
        else LearnerRecord(name, loss(validated[name][seen], outcome, weight, binary), share[name])
        for name in learners
    ]
    return Ensemble(np.tensordot(weights, np.array(list(final.values())), 1), records)


def _resolve(library: Sequence[object], binary: bool, weighted: bool) -> dict[str, Learner]:
    learners = {}
    met: Counter[str] = Counter()
    for entry in library:
        if isinstance(entry, str):
            learners[entry] = _on_unit_scale(LEARNERS[entry])
        else:
            name = type(entry).__name__
            met[name] += 1
            learners[name if met[name] == 1 else f"{name} {met[name]}"] = adapt(entry, binary=binary, weighted=weighted)
    return learners


def _on_unit_scale(learner: Learner) -> Learner:
    """Let a learner see a continuous outcome with mean 0 and SD 1, so that its units cannot matter."""

    def scaled(training: Training, wanted: Ints, stream: Stream) -> Floats:
        standard, centre, spread = training.problem.standardised
        own = standard.remember(("training", training.left_out), lambda: standard.without(training.left_out))
        return centre + spread * learner(own, wanted, stream)

    return scaled


def _fit(learner: Learner, training: Training, wanted: Ints, stream: Stream) -> Floats:
    problem = training.problem
    if not training.outcomes:
        raise FitError("a fold left no outcomes to learn from")
    nothing_to_learn = training.outcomes == 1 or len(problem.patterns) == 1
    predictions = (mean if nothing_to_learn else learner)(training, wanted, stream)
    if not np.isfinite(predictions).all():
        raise FitError("it predicted values that are not finite")
    return predictions.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY) if problem.binary else predictions
