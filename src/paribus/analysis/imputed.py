"""An analysis under multiple imputation: complete the data, estimate within each set, and pool."""

import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from paribus.analysis.data_sets import PILOT, Batch, SharedModels, batches, one_by_one, sets_needed
from paribus.analysis.fit import AnalysisFit
from paribus.analysis.forecast import seconds_of_a_chain
from paribus.analysis.pipeline import rerun
from paribus.analysis.pooled import FIRST_BATCH, Pool, from_bootstrap
from paribus.analysis.run import prepare, run
from paribus.analysis.selection import screen_what_is_observed
from paribus.analysis.task import Task
from paribus.cohort.cohort import Cohort, about_outcome
from paribus.core.arrays import Floats, Ints
from paribus.core.blas import one_blas_thread
from paribus.core.errors import PlanError, arising
from paribus.core.notes import Note
from paribus.core.parallel import SECONDS_WORTH_PROCESSES, Workers
from paribus.core.records import Traces
from paribus.core.streams import Stream
from paribus.core.wording import quote
from paribus.diagnostics.balance import compare_arms
from paribus.diagnostics.positivity import note_levels_before_imputing
from paribus.inference.bootstrap import bootstrap
from paribus.missing.chains import Chain
from paribus.missing.completion import Completion
from paribus.missing.given_sets import GivenSets
from paribus.missing.imputers.linear import linear
from paribus.missing.strategies import imputation_notes
from paribus.missing.structural import refuse_structural_blanks
from paribus.models.nuisance import Fitter
from paribus.spec.analysis import Analysis
from paribus.spec.imputation import Imputation
from paribus.spec.resolved import ResolvedAnalysis

# With this many, the time goes in kernels, and processes would each need a copy of the data.
_CELLS_WORTH_THREADS, _CELLS_OF_A_ROW = 300_000, 12  # A row costs so much apart from its confounders.
_SECONDS_WORTH_THREADS = 0.3
_MOST_CELLS_KEPT = 1_000_000  # A larger completed data set gives its curves at once, so that it can be let go.

_Fitted = tuple[list[AnalysisFit], Floats]  # For each outcome of a data set, and the traces of its chain.


def _in_data_set(index: int) -> AbstractContextManager[None]:
    return arising(f"In imputed data set {index + 1}, so nothing can be pooled: ")


def _refuse_categories_of_draws(completion: Completion, analysis: Analysis) -> None:
    """Each value that `linear` draws would become a level of its own."""
    formulas = " ".join(model for model in analysis.models.values() if isinstance(model, str))
    for link in completion.chain.links:
        name = link.variable.column.name
        if link.imputer is linear and re.search(rf"\b(C|factor)\(\s*`?{re.escape(name)}`?\s*\)", formulas):
            raise PlanError(f"{quote(name)} would be imputed as a measurement.\nList it under categorical.")


@dataclass(frozen=True)
class Imputed:
    """The outcomes share the completed data sets. Each list has an entry for each outcome."""

    completion: Completion | GivenSets
    analyses: list[Analysis]
    stream: Stream
    notes: list[list[Note]]
    brief: bool = False  # Whether to skip the diagnostics.
    draws_curves: bool = False  # They are filled in from the first batch of data sets, which share their models.

    @classmethod
    def of(cls, cohort: Cohort, analysis: Analysis, stream: Stream, notes: list[Note], brief: bool) -> "Imputed":
        assert analysis.imputation is not None
        for part in cohort.by_outcome():
            with about_outcome(part, cohort):
                screen_what_is_observed(part, analysis.traits.adjusts)
        refuse_structural_blanks(cohort, may_use_indicators=True)
        completion = Completion.of(cohort, analysis.imputation, notes)
        _refuse_categories_of_draws(completion, analysis)
        by_outcome = [
            notes
            + note_levels_before_imputing(part, analysis.population)
            + imputation_notes(cohort, analysis.imputation)
            for part in completion.cohort.by_outcome()
        ]
        return cls(completion, [analysis] * len(by_outcome), stream, by_outcome, brief)

    @classmethod
    def elsewhere(cls, cohort: Cohort, analysis: Analysis, stream: Stream, brief: bool) -> "Imputed":
        given, outcomes = GivenSets(cohort), len(cohort.outcomes)
        return cls(given, [given.settled(analysis)] * outcomes, stream, [given.notes()] * outcomes, brief)

    @property
    def chain(self) -> Chain | None:
        return self.completion.chain if isinstance(self.completion, Completion) else None

    def first_tasks(self, workers: Workers) -> list[Task]:
        """Making them shows any fault in the plan."""
        with _in_data_set(0):
            return [task for _, task, _ in self._tasks(0, workers)[0]]

    @property
    def imputation(self) -> Imputation:
        assert self.analyses[0].imputation is not None
        return self.analyses[0].imputation

    def fit(self, workers: Workers) -> tuple[list[AnalysisFit], Traces | None]:
        resampled, cohort = self.analyses[0].interval == "bootstrap", self.completion.cohort
        within = {"interval": "auto", "resamples": None} if resampled else {}
        first = replace(self, analyses=[one.model_copy(update=within) for one in self.analyses])
        pools, traces = [Pool(int(cohort.rows.max()) + 1, notes) for notes in self.notes], []
        for fits, trace in first._data_sets(pools, workers):
            traces.append(trace)
            for pool, fit in zip(pools, fits, strict=True):
                pool.add(fit)
        imputation = self.imputation.model_copy(update={"datasets": len(traces)})
        pooled = [_with_keys(pool.fit(), imputation=imputation) for pool in pools]
        if resampled:
            settled = replace(self, analyses=[fit.analysis.plan for fit in pooled])
            pooled = settled._by_bootstrap(pooled, self.analyses[0].resamples or 1_000, workers)
        if isinstance(self.completion, GivenSets):
            return pooled, None
        return pooled, Traces(self.completion.imputed, np.array(traces))

    def _data_sets(self, pools: list[Pool], workers: Workers) -> Iterator[_Fitted]:
        """In order, until the pools have enough. The first has every core, and settles the defaults for the others."""
        models, started = SharedModels(0) if self.analyses[0].shares_learners else None, time.perf_counter()
        yield (first := self._fit_one(0, models, workers))
        # Its chain was run beforehand, to try the plan.
        seconds = time.perf_counter() - started + (seconds_of_a_chain(self.chain) if self.chain else 0)
        cohort, sharing = self.completion.cohort, bool(models and models.learned)
        is_large = len(cohort.rows) * (len(cohort.confounders) + _CELLS_OF_A_ROW) >= _CELLS_WORTH_THREADS
        made, wanted = 1, self.imputation.datasets or PILOT
        while made < wanted:
            work = batches(made, min(wanted, PILOT) if sharing and models else wanted, sharing)
            plans = {batch.turn: [batch.plan_after(fit) for fit in first[0]] for batch in work}
            shared: dict[int, SharedModels | None] = {
                batch.turn: models or SharedModels(batch.sets.start) for batch in work if sharing
            }
            # Only threads can share models, so a process takes a whole batch.
            threads = is_large or len(shared) == 1
            is_long = seconds * len(work) > (_SECONDS_WORTH_THREADS if threads else SECONDS_WORTH_PROCESSES)
            yield from self._fit_all(work, plans, shared, workers if is_long else Workers(1, workers.track), threads)
            if sharing and models:  # The first batch is done, and shows how long one takes.
                seconds = time.perf_counter() - started
            models, made = None, work[-1].sets.stop
            wanted = self.imputation.datasets or sets_needed(pools, made)

    def _fit_all(
        self,
        work: list[Batch],
        plans: dict[int, list[Analysis]],
        shared: dict[int, SharedModels | None],
        workers: Workers,
        threads: bool,
    ) -> Iterator[_Fitted]:
        """In order. `plans` and `shared` go by each batch's turn, and its models are let go once it is done."""
        spare = Workers(max(workers.count // len(shared), 1) if threads and shared else 1)

        def fit_batch(batch: Batch) -> dict[int, _Fitted]:
            settled = replace(self, analyses=plans[batch.turn])
            return {index: settled._fit_one(index, shared.get(batch.turn), spare) for index in batch.sets}

        made, ready, ends = work[0].sets.start, dict[int, _Fitted](), {one.sets.stop: one.turn for one in work}
        doing = f"{'Imputing' if self.chain else 'Analysing'} data sets {made + 1} to {work[-1].sets.stop}"
        tasks = one_by_one(work, workers.count) if threads else work
        for fitted in workers.lazily(fit_batch, tasks, doing, threads=threads):
            ready |= fitted
            while made in ready:
                yield ready.pop(made)
                made += 1
                if ends.get(made) in shared:  # The key stays, since another thread may be pickling the rest.
                    shared[ends[made]] = None

    def _tasks(self, index: int, workers: Workers) -> tuple[Iterator[tuple[Cohort, Task, list[Note]]], Floats]:
        completed, trace = self.completion.data_set(index, self.stream, self.imputation.shift)

        def each() -> Iterator[tuple[Cohort, Task, list[Note]]]:
            for cohort, analysis in zip(completed.by_outcome(), self.analyses, strict=True):
                with about_outcome(cohort, completed):
                    prepared = prepare(cohort, analysis, notes := list[Note](), workers)
                yield *prepared, notes

        return each(), trace

    def _fit_one(self, index: int, shared: SharedModels | None, workers: Workers) -> _Fitted:
        fits, completion = [], self.completion
        known = completion.levels if isinstance(completion, GivenSets) else completion.cohort.confounders
        with shared.used_by(index) if shared else nullcontext(), _in_data_set(index), one_blas_thread():
            tasks, trace = self._tasks(index, workers)
            for outcome, (cohort, task, notes) in enumerate(tasks):
                ensembles = partial(shared.ensembles, index, outcome) if shared else None
                fitter = Fitter(self.stream.child("fits", index), workers, ensembles=ensembles)
                with about_outcome(cohort, self.completion.cohort):
                    fits.append(
                        fit := run(cohort, task, fitter, notes, self.brief, self.draws_curves and index < FIRST_BATCH)
                    )
                if fit.filled_curves and completion.cohort.rows.size * len(known) > _MOST_CELLS_KEPT:
                    fit.filled_curves()
                if not self.brief:
                    used = cohort if np.array_equal(cohort.rows, fit.rows.places) else cohort.at(fit.rows.places)
                    fit.balance = compare_arms(used, known, fit.rows.weight, fit.rows.propensity, fit.analysis)
        return fits, trace

    def _by_bootstrap(self, fits: list[AnalysisFit], resamples: int, workers: Workers) -> list[AnalysisFit]:
        cohort, notes = self.completion.cohort, list[Note]()
        cohort = replace(cohort, sampling=cohort.sampling.for_resampling())
        measures = [len(outcome.measures + outcome.curve) for outcome in cohort.outcomes]

        def again(rows: Ints, stream: Stream) -> Floats:
            """Shape (data sets, the measures of all outcomes, groups, means and coefficients)."""
            drawn, values = (
                replace(self, completion=Completion.of(cohort.take(rows), self.imputation, []), stream=stream),
                [],
            )
            for index in range(self.imputation.datasets or 0):
                tasks = drawn._tasks(index, Workers())[0]
                found = (rerun(task, Fitter(stream.child("fits", index))) for _, task, _ in tasks)
                values.append(np.vstack([_padded(own, 2 * cohort.treatment.arms) for own in found]))
            return np.array(values)

        values = bootstrap(again, cohort.sampling.numbered(), resamples, self.stream.child("bootstrap"), workers, notes)
        by_outcome = [None] * len(fits) if values is None else np.split(values, np.cumsum(measures)[:-1], axis=2)
        pooled = []
        for fit, part, own in zip(fits, cohort.by_outcome(), by_outcome, strict=True):
            final = _with_keys(replace(fit, notes=fit.notes + notes), interval="bootstrap", resamples=resamples)
            pooled.append(from_bootstrap(final, part, own))
        return pooled


def _with_keys(fit: AnalysisFit, **keys: Any) -> AnalysisFit:
    return replace(fit, analysis=ResolvedAnalysis.of(fit.analysis.plan.model_copy(update=keys), ()))


def _padded(values: Floats, parameters: int) -> Floats:
    """A model may have coefficients for one kind of outcome and not for another."""
    return np.pad(values, [(0, 0), (0, 0), (0, parameters - values.shape[2])])
