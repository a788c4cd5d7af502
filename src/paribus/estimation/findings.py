"""Running analyses on a cohort, from its gaps to their records."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.clusters import effective_size
from paribus.core.errors import ParibusError
from paribus.core.parallel import Workers, one_blas_thread
from paribus.core.records import ArmSummary, Estimate
from paribus.core.streams import Stream
from paribus.core.wording import counted, quote
from paribus.data.cohort import Cohort
from paribus.data.screening import refuse_confounders_within_clusters
from paribus.estimation.defaults import check_supported, with_default_models, with_defaults_for_size
from paribus.estimation.nuisance import Fitter
from paribus.estimation.pipeline import Pass, estimate_splits, trim, values_of
from paribus.estimation.positivity import check_levels, overlap_notes
from paribus.estimation.resampling import jackknife, resample
from paribus.estimation.selection import select
from paribus.estimation.task import Task, build_task
from paribus.estimators.sample import ARMS, ArmMeans, Sample
from paribus.inference.summary import Summary, average
from paribus.learners.super_learner import LearnerRecord
from paribus.spec.analysis import Analysis


@dataclass(frozen=True)
class Findings:
    analysis: Analysis  # With every default filled in.
    estimates: list[Estimate]
    arms: list[ArmSummary]
    bounded: int
    learners: dict[str, list[LearnerRecord]]
    rows: Ints  # The positions in the user's table of the rows used, to which the next two belong.
    score: Floats | None
    weight: Floats
    notes: list[str]


def analyse(cohort: Cohort, analyses: Mapping[str, Analysis], seed: int, workers: Workers) -> dict[str, Findings]:
    """Every analysis draws on the same streams, so none depends on which others run beside it."""
    fitter = Fitter(Stream(seed), workers)
    selections: dict[tuple[str, bool], tuple[Cohort, list[str]]] = {}

    def prepare(analysis: Analysis) -> tuple[Cohort, Task, Analysis, list[str]]:
        check_supported(cohort.question, analysis)
        choice = (analysis.missing, analysis.estimator != "unadjusted")
        if choice not in selections:
            notes: list[str] = []
            selections[choice] = select(cohort, *choice, notes), notes
        selected, notes = selections[choice][0], selections[choice][1].copy()
        analysis = with_default_models(analysis, selected, notes)
        if analysis.uses_folds:
            refuse_confounders_within_clusters(selected)
        return selected, build_task(selected, analysis, notes), analysis, notes

    prepared, findings, name = {}, {}, ""
    with one_blas_thread():
        try:
            for name, analysis in analyses.items():  # A fault in the last analysis is found before any long fit.
                prepared[name] = prepare(analysis)
            for name in analyses:
                findings[name] = _run(*prepared.pop(name), fitter)
        except ParibusError as error:
            if len(analyses) == 1:
                raise
            raise type(error)(f"In analysis {quote(name)}: {error}") from None
    return findings


def _run(cohort: Cohort, task: Task, analysis: Analysis, notes: list[str], fitter: Fitter) -> Findings:
    trimmed = trim(task, analysis, fitter)
    if analysis.trim:
        notes += fitter.fit("treatment_model", task, analysis).notes
        left_out = len(task.rows) - len(trimmed.rows)
        notes.append(
            f"Trimming at {analysis.trim:g} left out {counted(left_out, 'row')}."
            + (" The population has changed: the effect is that in the rows that remain." if left_out else "")
        )
    check_levels(cohort.take(np.isin(cohort.rows, trimmed.rows)), analysis, notes)
    analysis = with_defaults_for_size(analysis, trimmed.sample)
    passes = estimate_splits(trimmed, analysis, fitter)
    means, final = average([one.means for one in passes]), passes[0].task
    for one in passes:
        notes += [note for model in one.models.values() for note in model.notes]
    notes += means.notes

    means = replace(means, jackknife=jackknife(trimmed, analysis, means.values, fitter, notes))
    resamples = None
    if analysis.interval == "bootstrap":
        resamples = resample(
            final if analysis.algorithm else task, analysis, fitter.stream.child("bootstrap"), fitter.workers, notes
        )
    estimates = Summary(means, values_of(passes), final.sample, analysis, resamples).estimates(notes)

    scores = [one.fits.score for one in passes if "treatment_model" in one.models]
    score = np.mean(scores, axis=0) if scores else None
    arms = _arm_summaries(means, final.sample, score)
    notes += overlap_notes(passes[0], arms, means, analysis)
    return Findings(
        analysis,
        estimates,
        arms,
        means.bounded,
        _learners(passes),
        final.rows,
        score,
        means.row_weight,
        list(dict.fromkeys(notes)),
    )


def _arm_summaries(means: ArmMeans, sample: Sample, score: Floats | None) -> list[ArmSummary]:
    sizes = effective_size(means.row_weight[:, None] * sample.seen_in)
    summaries = []
    for arm in (1, 0):
        rows = sample.arm == arm
        events = int(sample.outcome[rows].sum()) if sample.binary else None
        extremes = (None, None) if score is None else (float(score[rows].min()), float(score[rows].max()))
        summaries.append(
            ArmSummary(
                ARMS[arm], int(rows.sum()), int(sample.observed[rows].sum()), events, float(sizes[arm]), *extremes
            )
        )
    return summaries


def _learners(passes: list[Pass]) -> dict[str, list[LearnerRecord]]:
    """Each learner's risk and weight, averaged over the splits."""

    def mean(records: tuple[LearnerRecord, ...]) -> LearnerRecord:
        risks = [record.risk for record in records if record.risk is not None]
        weight = float(np.mean([record.weight for record in records]))
        return LearnerRecord(records[0].learner, float(np.mean(risks)) if risks else None, weight)

    return {
        key: [mean(records) for records in zip(*(one.models[key].learners for one in passes), strict=True)]
        for key, model in passes[0].models.items()
        if model.learners
    }
