"""One analysis of one outcome in one data set."""

import itertools
from dataclasses import replace
from functools import partial

from paribus.analysis.description import Description
from paribus.analysis.filling_in import fill_in, with_times_to_draw
from paribus.analysis.fit import AnalysisFit, DeferredCurves, Rows
from paribus.analysis.pipeline import estimate_measures, trim
from paribus.analysis.replication import replicate
from paribus.analysis.selection import note_trimming, select
from paribus.analysis.subgroups import without_small_levels
from paribus.analysis.summary import summarise
from paribus.analysis.task import Task, build_task
from paribus.cohort.cohort import Cohort
from paribus.core.notes import Note
from paribus.core.parallel import Workers
from paribus.diagnostics.positivity import check_levels
from paribus.models.nuisance import Fitter
from paribus.spec.analysis import Analysis


def prepare(cohort: Cohort, analysis: Analysis, notes: list[Note], workers: Workers) -> tuple[Cohort, Task]:
    """Select the rows, settle the defaults and build the matrices. A fault in the plan shows here, before any fit."""
    selected = select(cohort, analysis.missing, analysis.traits.adjusts, notes)
    return selected, build_task(selected, analysis, notes, workers)


def run(
    cohort: Cohort, whole: Task, fitter: Fitter, notes: list[Note], brief: bool = False, draws_curves: bool = False
) -> AnalysisFit:
    """With `brief`, the diagnostics and joint tests are skipped. No estimate depends on them or on `draws_curves`."""
    task = trim(whole, fitter)
    note_trimming(whole, task, fitter, notes)
    check_levels(cohort, task.sample, task.analysis, notes)
    task = without_small_levels(task, notes)

    passes = estimate_measures(task, fitter)
    first = next(passes)
    replicates = replicate(cohort, whole, replace(task, sample=first.sample), fitter, notes)

    fit = AnalysisFit(task.analysis, Rows(task.sample.rows, first.everyone[0].row_weight), notes)
    description = None if brief else Description(task, fitter, first)
    for place, one in enumerate(itertools.chain([first], passes)):
        everyone = summarise(one, place, replicates, cohort.question, fit, brief)
        if description:
            description.add(one, everyone)
    if draws_curves and (finer := with_times_to_draw(task)):
        needs_jackknife = replicates.left_out is not None
        fit.filled_curves = DeferredCurves(partial(fill_in, finer, fitter, cohort.question, needs_jackknife))
        if task.analysis.has_users_learners:  # Their settings may have been changed by the time of drawing.
            fit.filled_curves()
    return description.of(fit) if description else fit
