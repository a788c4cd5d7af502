"""The Super Learner (van der Laan, Polley and Hubbard 2007)."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Bools, Floats, Ints, sum_by
from paribus.core.errors import FitError
from paribus.core.notes import Note, Private
from paribus.core.parallel import Workers
from paribus.core.streams import Stream
from paribus.core.wording import printable
from paribus.inference.folds import Folds
from paribus.learners.convex import convex_weights, loss
from paribus.learners.library import Member, members_of
from paribus.learners.parts import Part, Target, divide
from paribus.learners.problem import Split, collapse
from paribus.learners.records import LearnerRecord

_ROWS_WORTH_THREADS = 500  # With fewer distinct rows the fits are mostly Python, which threads only slow.
_NO_USE = 0.1  # A learner has clearly lost if its weight is two SEs under this.


@dataclass(frozen=True)
class _Fit:
    """One learner's predictions for some rows, each (rows, layers)."""

    rows: Ints  # Their places in the cohort.
    predictions: Floats
    predict: Callable[[Floats, Ints], Floats] | None  # From other features of some of them, and their places in `rows`.


@dataclass(frozen=True)
class Ensemble:
    predictions: Floats  # (rows, layers)
    learners: list[LearnerRecord]
    losers: frozenset[str]  # Those that are not worth fitting on another split.
    depends_on_folds: bool
    _features: Floats | None
    _fits: list[tuple[float, _Fit]]

    def given(self, features: Floats) -> Floats:
        """The predictions if the same rows had other features. Each row keeps its fold."""
        changed, predictions = np.any(features != self._features, axis=(0, 2)), self.predictions.copy()
        predictions[changed] = 0
        for weight, fit in self._fits:
            assert fit.predict is not None
            if len(places := np.flatnonzero(changed[fit.rows])):
                predictions[fit.rows[places]] += weight * fit.predict(features.take(fit.rows[places], axis=1), places)
        return predictions


def super_learner(
    library: Sequence[object],
    target: Target,
    folds: Folds,
    stream: Stream,
    workers: Workers,
    *,
    held_out: bool,
    label: str,
    losers: Collection[str] = (),
    keep_models: bool = False,
    only_folds: bool = False,
) -> Ensemble:
    """With `held_out`, a row is predicted by the fits that did not see it; otherwise by fits on all rows."""
    known, binary = target.known, target.binary
    outcome, weight, seen = target.outcome[known], target.weight[known], (np.flatnonzero(known), target.layer[known])
    members = members_of(library, binary, bool(np.ptp(weight) > 0), only_folds)
    fits, failures = defaultdict[tuple[str, bool], list[_Fit]](list), dict[str, str]()
    for index, part in enumerate(divide(target, stream)):
        title = label + f", part {index + 1} of {target.parts}" * (target.parts > 1)
        sound = [member for member in members if member.name not in (*failures, *losers)]
        for name, is_held_out, found in _learn(sound, target, part, folds, held_out, keep_models, workers, title):
            if isinstance(found, str):
                failures[name] = found
            else:
                fits[name, is_held_out].append(found)
    if not (names := [member.name for member in members if member.name not in (*failures, *losers)]):
        reasons = "; ".join(f"{name}: {reason}" for name, reason in failures.items())
        raise FitError(
            Note("learners_failed", "Every learner failed{why}.", why=Private(f" ({reasons})", "")),
            'Add a simpler one, such as "bayes_glm".',
        )

    def joined(is_held_out: bool) -> Floats:
        predictions = np.empty((len(names), len(known), len(target.features)))
        for name, own in zip(names, predictions, strict=True):
            for fit in fits[name, is_held_out]:
                own[fit.rows] = fit.predictions
        return predictions

    validated = (everyone := joined(True))[:, *seen]
    weights = convex_weights(validated, outcome, weight, binary)
    risks = {name: loss(own, outcome, weight, binary) for name, own in zip(names, validated, strict=True)}
    share = dict(zip(names, weights.tolist(), strict=True))
    folded = {name for name in names if len(fits[name, True]) > target.parts}
    lost = frozenset(np.array(names)[_have_lost(validated, weights, target)].tolist())
    return Ensemble(
        np.tensordot(weights, everyone if held_out else joined(False), 1),
        [
            LearnerRecord(
                one.name, risks.get(one.name), share.get(one.name, 0.0), failures.get(one.name), one.name in folded
            )
            for one in members
        ],
        lost,
        any(share[name] > 0 or name not in lost for name in folded) or target.parts > 1,
        target.features if keep_models else None,
        [(share[name], fit) for name in names if keep_models and share[name] for fit in fits[name, held_out]],
    )


def _have_lost(validated: Floats, weights: Floats, target: Target) -> Bools:
    known, blend = target.known, weights @ validated
    precision = target.weight[known] / (blend * (1 - blend) if target.binary else 1)
    departures = validated - blend
    pulls = sum_by(target.cluster[known], (departures * precision * (target.outcome[known] - blend)).T)
    most = pulls.sum(axis=0) + 2 * np.linalg.norm(pulls, axis=0)
    return np.asarray((weights < _NO_USE) & (most < (_NO_USE - weights) * (departures**2 @ precision)))


def _learn(
    members: list[Member],
    cohort: Target,
    part: Part,
    folds: Folds,
    held_out: bool,
    keep_models: bool,
    workers: Workers,
    label: str,
) -> list[tuple[str, bool, _Fit | str]]:
    """Each fit for the part's own rows, or the reason why it failed, with its learner and whether it is held out."""
    target, own = cohort if cohort.parts == 1 else cohort.take(part.used), np.arange(part.owned)
    problem, folds = target.problem, Folds(folds.count, folds.turn[part.used])
    split = Split(problem, Folds(folds.count, folds.turn[target.known]))

    def without_each_cluster(member: Member) -> _Fit:
        model, cluster = member.without_each_cluster(problem), target.cluster

        def predict(features: Floats, places: Ints) -> Floats:
            return part.corrected(model(features, cluster[places]).T)

        return _Fit(part.used[own], predict(target.features[:, : part.owned], own), predict)

    def without_a_fold(member: Member, fold: int | None) -> _Fit:
        rows = own if fold is None else np.flatnonzero(folds.of_row[: part.owned] == fold)
        model = member.fit(split.training(fold), part.stream.child(member.name, str(fold)))

        def spread(patterns: Floats, pattern: Ints) -> Floats:
            return part.corrected(model(patterns)[pattern].reshape(layers, -1).T)

        def predict(features: Floats, places: Ints) -> Floats:
            return spread(*collapse(np.vstack(list(features))))

        layers = len(target.features)
        patterns, pattern = split.remember(
            ("wanted", fold), lambda: collapse(np.vstack(list(target.features.take(rows, axis=1))))
        )
        return _Fit(part.used[rows], spread(patterns.copy(), pattern), predict)  # A user's learner may write on it.

    def run(task: tuple[Member, int | None, bool]) -> _Fit | str:
        member, fold, is_held_out = task
        try:
            if is_held_out and fold is None:  # It is the same for every split.
                fit = problem.remember((member.name, "without each cluster"), lambda: without_each_cluster(member))
            else:
                fit = without_a_fold(member, fold)
        except Exception as error:  # A user's estimator may raise anything.
            return printable(str(error).partition("\n")[0][:200]) or type(error).__name__
        return fit if keep_models else _Fit(fit.rows, fit.predictions, None)

    tasks: list[tuple[Member, int | None, bool]] = [(member, None, False) for member in members if not held_out]
    for member in members:
        tasks += [(member, fold, True) for fold in ([None] if member.needs_no_folds(problem) else range(folds.count))]
    team = workers if len(problem.patterns) >= _ROWS_WORTH_THREADS else Workers(1, workers.track)
    found = team.map(run, tasks, label, threads=True)
    split.forget()
    if cohort.parts > 1:
        target.forget()
    return [(member.name, is_held_out, fit) for (member, _, is_held_out), fit in zip(tasks, found, strict=True)]
