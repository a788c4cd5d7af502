"""The Super Learner (van der Laan, Polley and Hubbard 2007)."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Bools, Floats, sum_by
from paribus.core.errors import FitError
from paribus.core.notes import Note, Private
from paribus.core.parallel import Workers
from paribus.core.streams import Stream
from paribus.inference.folds import Folds
from paribus.learners.convex import convex_weights, loss
from paribus.learners.library import members_of
from paribus.learners.part_fits import Job, LearnerFit, fit_in_parts
from paribus.learners.parts import Target, divide
from paribus.learners.records import LearnerRecord

_NO_USE = 0.1  # A learner has clearly lost if its weight is two SEs under this.


@dataclass(frozen=True)
class Ensemble:
    predictions: Floats  # (rows, layers)
    learners: list[LearnerRecord]
    losers: frozenset[str]  # Those that are not worth fitting on another split.
    depends_on_folds: bool
    _features: Floats | None
    _fits: list[tuple[float, LearnerFit]]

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
    fits, failures = defaultdict[tuple[str, bool], list[LearnerFit]](list), dict[str, str]()
    tried = [member for member in members if member.name not in losers]
    jobs = [Job(member, None) for member in tried if not held_out]
    jobs += [Job(member, fold) for member in tried for fold in range(folds.count)]
    for job, found in fit_in_parts(jobs, target, list(divide(target, stream)), folds, keep_models, workers, label):
        if isinstance(found, str):
            failures[job.member.name] = found
        else:
            fits[job.member.name, job.fold is not None].append(found)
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
