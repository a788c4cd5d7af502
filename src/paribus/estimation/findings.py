"""Running analyses on a cohort, from its gaps to their records."""

from collections.abc import Mapping
from dataclasses import dataclass

from paribus.core.errors import ParibusError
from paribus.core.parallel import Workers, one_blas_thread
from paribus.core.records import CurvePoint, Estimate, Measure
from paribus.core.streams import Stream
from paribus.core.wording import quote
from paribus.data.cohort import Cohort
from paribus.data.screening import refuse_confounders_within_clusters
from paribus.estimation.curves import curves_of
from paribus.estimation.defaults import check_supported, with_default_models
from paribus.estimation.evidence import Evidence, weigh_evidence
from paribus.estimation.nuisance import Fitter
from paribus.estimation.selection import select
from paribus.estimation.task import Task, build_task
from paribus.spec.analysis import Analysis


@dataclass(frozen=True)
class Findings:
    evidence: Evidence
    estimates: list[Estimate]
    curves: list[CurvePoint]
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
                findings[name] = _findings(weigh_evidence(*prepared.pop(name), fitter), fitter.stream)
        except ParibusError as error:
            if len(analyses) == 1:
                raise
            raise type(error)(f"In analysis {quote(name)}: {error}") from None
    return findings


def _findings(evidence: Evidence, stream: Stream) -> Findings:
    notes, by_measure = evidence.notes.copy(), {key: own.copy() for key, own in evidence.measure_notes.items()}
    estimates = [
        one.estimate(evidence.analysis.level, len(evidence.rows.places), by_measure.get(one.measure, notes))
        for one in evidence.quantities
        if one.measure in by_measure or one.measure.time is None
    ]
    notes += _labelled(by_measure)
    curves = curves_of(evidence, stream.child("bands"), notes)
    return Findings(evidence, estimates, curves, list(dict.fromkeys(notes)))


def _labelled(by_measure: dict[Measure, list[str]]) -> list[str]:
    """A note says which measure it is about, unless it holds for all."""
    return [
        note if all(note in other for other in by_measure.values()) else f"{measure.title}: {note}"
        for measure, notes in by_measure.items()
        for note in notes
    ]
