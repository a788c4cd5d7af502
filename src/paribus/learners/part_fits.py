"""Every fit that a Super Learner needs, in each part of a cohort, as one queue of work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.parallel import Workers
from paribus.core.wording import printable
from paribus.inference.folds import Folds
from paribus.learners.library import Member
from paribus.learners.parts import Part, Target
from paribus.learners.problem import Remembering, Split, collapse

_ROWS_WORTH_THREADS = 500  # With fewer distinct rows the fits are mostly Python, which threads only slow.


@dataclass(frozen=True)
class LearnerFit:
    """One learner's predictions for some rows, each (rows, layers)."""

    rows: Ints  # Their places in the cohort.
    predictions: Floats
    predict: Callable[[Floats, Ints], Floats] | None  # From other features of some of them, and their places in `rows`.


class Job(NamedTuple):
    member: Member
    fold: int | None  # The one that is held out, or None for a fit to all rows.


@dataclass
class _InPart(Remembering):
    cohort: Target
    part: Part
    folds: Folds
    keep_models: bool

    def run(self, job: Job) -> LearnerFit | str | None:
        """The fit for the part's own rows, the reason why it failed, or None if it is not needed."""
        (member, fold), (target, split) = job, self.remember("rows", self._rows)
        try:
            if fold is None or not member.needs_no_folds(split.problem):
                fit = self._without_a_fold(member, fold, target, split)
            elif fold == 0:  # It is the same for every split.
                name = member.name, "without each cluster"
                fit = split.problem.remember(name, lambda: self._without_each_cluster(member, target))
            else:
                return None
        except Exception as error:  # A user's estimator may raise anything.
            return printable(str(error).partition("\n")[0][:200]) or type(error).__name__
        return fit if self.keep_models else LearnerFit(fit.rows, fit.predictions, None)

    def forget(self) -> None:
        target, split = self.remember("rows", self._rows)
        split.forget()
        if target is not self.cohort:
            target.forget()
        super().forget()

    def _rows(self) -> tuple[Target, Split]:
        target = self.cohort if self.cohort.parts == 1 else self.cohort.take(self.part.used)
        return target, Split(target.problem, Folds(self.folds.count, self.folds.turn[self.part.used][target.known]))

    def _without_each_cluster(self, member: Member, target: Target) -> LearnerFit:
        part, own = self.part, np.arange(self.part.owned)
        model, cluster = member.without_each_cluster(target.problem), target.cluster

        def predict(features: Floats, places: Ints) -> Floats:
            return part.corrected(model(features, cluster[places]).T)

        return LearnerFit(part.used[own], predict(target.features[:, : part.owned], own), predict)

    def _without_a_fold(self, member: Member, fold: int | None, target: Target, split: Split) -> LearnerFit:
        part, own = self.part, self.part.used[: self.part.owned]
        rows = np.arange(len(own)) if fold is None else np.flatnonzero(self.folds.of_row[own] == fold)
        model = member.fit(split.training(fold), part.stream.child(member.name, str(fold)))

        def by_row(patterns: Floats, pattern: Ints) -> Floats:
            return part.corrected(model(patterns)[pattern].reshape(layers, -1).T)

        def distinct(features: Floats) -> tuple[Floats, Ints]:
            return collapse(np.vstack(list(features)))

        layers = len(target.features)
        patterns, pattern = split.remember(("wanted", fold), lambda: distinct(target.features.take(rows, axis=1)))
        # The learners share the patterns, and a user's may write on what it is given.
        return LearnerFit(own[rows], by_row(patterns.copy(), pattern), lambda features, _: by_row(*distinct(features)))


def fit_in_parts(
    jobs: list[Job], cohort: Target, parts: list[Part], folds: Folds, keep_models: bool, workers: Workers, label: str
) -> Iterator[tuple[Job, LearnerFit | str]]:
    if len(parts) == 1 and len(cohort.problem.patterns) < _ROWS_WORTH_THREADS:
        workers = Workers(1, workers.track)
    in_parts = [_InPart(cohort, part, folds, keep_models) for part in parts]
    # A part's first job prepares it, and the others would wait. So with several workers it goes a part ahead.
    ahead = 1.5 * (workers.count > 1)
    queue = sorted(np.ndindex(len(parts), len(jobs)), key=lambda at: at[0] - ahead * (at[1] == 0))
    results = workers.lazily(lambda at: in_parts[at[0]].run(jobs[at[1]]), queue, label, threads=True)
    for (part, job), found in zip(queue, results, strict=True):
        if job == len(jobs) - 1:
            in_parts[part].forget()
        if found is not None:
            yield jobs[job], found
