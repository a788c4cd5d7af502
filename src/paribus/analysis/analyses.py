"""Running the analyses of a plan on a cohort."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from paribus.analysis.forecast import forecast
from paribus.analysis.imputed import Imputed
from paribus.analysis.resolve import check_supported
from paribus.analysis.result import AnalysisResult
from paribus.analysis.run import prepare, run
from paribus.analysis.task import Task
from paribus.analysis.tipping import tipping_points
from paribus.cohort.cohort import Cohort, about_outcome
from paribus.core.blas import one_blas_thread
from paribus.core.cached import cached_property
from paribus.core.errors import DataError, FitError, ParibusError, PlanError
from paribus.core.notes import Note
from paribus.core.parallel import Workers
from paribus.core.streams import Stream
from paribus.core.wording import quote
from paribus.intake.categories import with_inferred_categories
from paribus.missing.convergence import drift_notes
from paribus.missing.strategies import nine_methods, with_strategy
from paribus.models.nuisance import Fitter
from paribus.spec.analysis import Analysis

Work = Callable[[], list[AnalysisResult]]  # It gives a result for each outcome.


@dataclass(frozen=True)
class Compared:
    """One of the nine methods that `missing = "all"` stands for."""

    group: str
    method: str
    seconds: float = 0
    failure: ParibusError | None = None


def analyse(
    cohort: Cohort,
    analyses: Mapping[str, Analysis],
    seed: int,
    workers: Workers,
    announce: Callable[[str, str], None] | None = None,
    draws_curves: bool = False,
) -> tuple[dict[str, list[AnalysisResult]], dict[str, Compared]]:
    """Every analysis and outcome draws on the same streams, so none depends on which others run beside it."""
    expanded, compared = expand(analyses)
    planner, ready, results = Planner(cohort, Stream(seed), workers, draws_curves=draws_curves), dict[str, Work](), {}

    def attempt(name: str) -> None:
        started, failure = time.perf_counter(), None
        try:
            if name in ready:
                results[name] = ready.pop(name)()
            else:
                ready[name] = planner.plan(expanded[name], announce and partial(announce, name))
        except ParibusError as error:
            # That the data defeat one of the nine methods is part of the comparison.
            if name not in compared or not isinstance(error, DataError | FitError):
                raise error.within(f"In analysis {quote(name)}: " if len(expanded) > 1 else "") from None
            failure = DataError(error.finding, error.advice)  # Without its traceback, which holds the matrices.
        if name in compared:
            seconds = compared[name].seconds + time.perf_counter() - started
            compared[name] = replace(compared[name], seconds=seconds, failure=failure)

    with one_blas_thread():
        for name in expanded:  # A fault in the last analysis is found before any long fit.
            attempt(name)
        for name in list(ready):
            attempt(name)
    for group in dict.fromkeys(one.group for one in compared.values()):
        failures = [one.failure for one in compared.values() if one.group == group]
        if all(failures) and failures[-1]:
            raise failures[-1]
    return results, compared


def expand(analyses: Mapping[str, Analysis]) -> tuple[dict[str, Analysis], dict[str, Compared]]:
    expanded, compared = {}, {}
    for name, analysis in analyses.items():
        if analysis.missing != "all":
            expanded[name] = analysis
            continue
        for method, own in nine_methods(analysis).items():
            if (full := f"{name}/{method}") in analyses:
                raise PlanError(f"{quote(full)} is the name of one of {quote(name)}'s methods.\nRename that analysis.")
            expanded[full], compared[full] = own, Compared(name, method)
    return expanded, compared


@dataclass(frozen=True)
class Planner:
    cohort: Cohort
    stream: Stream
    workers: Workers = field(default_factory=Workers)
    brief: bool = False  # Whether to skip the diagnostics.
    draws_curves: bool = False  # Whether to estimate risks at enough times for a figure.

    def plan(self, analysis: Analysis, announce: Callable[[str], None] | None = None) -> Work:
        """Check an analysis against the data, and return the work that is left. If that is long, announce it."""
        check_supported(self.cohort, analysis)
        notes: list[Note] = []
        imputed = None
        if self.cohort.imputed_sets:
            imputed = Imputed.elsewhere(self.cohort, analysis, self.stream, self.brief)
        elif (analysis := with_strategy(analysis, self.cohort, notes)).missing == "impute":
            imputed = Imputed.of(self.cohort, analysis, self.stream, notes, self.brief)
        work: list[Work]
        if imputed:
            tasks, chain = imputed.first_tasks(self.workers), imputed.chain
            work = [partial(_imputed_results, replace(imputed, draws_curves=self.draws_curves), self.workers)]
        else:
            planned = [self._plan_one(cohort, fitter, analysis, notes.copy()) for cohort, fitter in self._by_outcome]
            tasks, chain, work = [task for task, _ in planned], None, [own for _, own in planned]
        if announce and (text := forecast(tasks, chain, self.workers.count)):
            announce(text)
        return lambda: [result for part in work for result in part()]

    @cached_property
    def _by_outcome(self) -> list[tuple[Cohort, Fitter]]:
        """Each is read as it would be alone, since whether numbers behave like categories depends on the outcome."""
        parts = self.cohort.by_outcome()
        parts = parts if len(parts) == 1 else [with_inferred_categories(cohort, []) for cohort in parts]
        return [(cohort, Fitter(self.stream, self.workers)) for cohort in parts]

    def _plan_one(self, cohort: Cohort, fitter: Fitter, analysis: Analysis, notes: list[Note]) -> tuple[Task, Work]:
        with about_outcome(cohort, self.cohort):
            selected, task = prepare(cohort, analysis, notes, self.workers)

        def result() -> list[AnalysisResult]:
            with about_outcome(cohort, self.cohort):
                fit = run(selected, task, fitter, notes, self.brief, self.draws_curves)
                return [AnalysisResult.of(fit, self.stream)]

        return task, result


def _imputed_results(imputed: Imputed, workers: Workers) -> list[AnalysisResult]:
    (fits, traces), results = imputed.fit(workers), []
    for fit in fits:
        result = AnalysisResult.of(fit, imputed.stream)
        notes = result.notes + (drift_notes(traces) if traces else [])
        sensitivity = tipping_points(imputed, fit, workers, notes) if imputed.imputation.tipping_point else []
        results.append(replace(result, notes=notes, traces=traces, sensitivity=sensitivity))
    return results
