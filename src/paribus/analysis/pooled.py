"""The fits to several completed data sets as one. Only a few numbers are kept of each."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from paribus.analysis.fit import AnalysisFit, DeferredCurves, FilledCurves, Rows
from paribus.cohort.cohort import Cohort
from paribus.cohort.population import groups_of
from paribus.core.arrays import Floats
from paribus.core.notes import Note
from paribus.core.records import Group, Measure
from paribus.diagnostics.balance import averaged
from paribus.inference.bootstrap import without_failures
from paribus.inference.joint import Hypothesis, pooled_hypothesis
from paribus.inference.pooling import from_resamples, hypothesis_from_resamples, pooled
from paribus.inference.score import FEW_EVENTS
from paribus.learners.records import mean_records

Record = TypeVar("Record")

FIRST_BATCH = 5  # The data sets in which curves are filled in.


class Pool:
    def __init__(self, places: int, notes: list[Note]) -> None:
        """`places` is the number of rows in the user's table."""
        self._used, self._notes, self._fits = np.zeros(places), notes, list[AnalysisFit]()
        self._totals: dict[str | Measure, Floats] = {}

    def add(self, fit: AnalysisFit) -> None:
        rows = fit.rows
        self._used[rows.places] += 1
        columns: dict[str | Measure, Floats | None] = {"propensity": rows.propensity, "weight": rows.weight}
        for key, values in (*columns.items(), *rows.pseudo_observations.items()):
            if values is not None:
                self._totals.setdefault(key, np.zeros((len(self._used), *values.shape[1:])))[rows.places] += values
        self._fits.append(replace(fit, rows=Rows(np.empty(0, np.int64), np.empty(0))))

    def fit(self) -> AnalysisFit:
        fits, first, kept = self._fits, self._fits[0], np.flatnonzero(self._used)
        means = {key: (total[kept].T / self._used[kept]).T for key, total in self._totals.items()}
        pseudo = {key: values for key, values in means.items() if isinstance(key, Measure)}

        def alike(name: str) -> list[Any]:
            return list(zip(*(getattr(one, name) for one in fits), strict=True))

        return AnalysisFit(
            analysis=first.analysis,
            rows=Rows(kept, means["weight"], means.get("propensity"), pseudo),
            notes=self._notes + _merged([one.notes for one in fits]),
            measure_notes={key: _merged([one.measure_notes[key] for one in fits]) for key in first.measure_notes},
            quantities=list(map(pooled, alike("quantities"))),
            hypotheses=[pooled_hypothesis(same, first.size) for same in alike("hypotheses")],
            risk_covariance=None if first.risk_covariance is None else _risk_covariance(fits),
            arms=list(map(_mean, alike("arms"))),
            follow_up=list(map(_mean, alike("follow_up"))),
            learners={
                key: mean_records([one.learners[key] for one in fits if key in one.learners]) for key in first.learners
            },
            balance=first.balance and averaged([one.balance for one in fits if one.balance]),
            filled_curves=first.filled_curves and DeferredCurves(partial(_filled_curves, fits[:FIRST_BATCH])),
        )


def from_bootstrap(fit: AnalysisFit, cohort: Cohort, values: Floats | None) -> AnalysisFit:
    """`values` has shape (resamples, data sets, measures, groups, parameters)."""
    measures, groups = cohort.outcome.measures + cohort.outcome.curve, groups_of(cohort.subgroups)

    def block(measure: Measure, group: Group) -> Floats | None:
        place = measures.index(measure) if measure in measures else 0  # A hazard ratio is the same in all.
        return None if values is None else without_failures(values[:, :, place, groups.index(group)])

    too_few = {
        (one.measure, one.key.group)
        for one in fit.quantities
        if one.proportions and one.proportions.events.min() < FEW_EVENTS
    }
    quantities = [
        one
        if (part := (one.measure, one.key.group)) in too_few
        else from_resamples(one, block(*part), cohort.treatment.arms, cohort.sampling.freedom)
        for one in fit.quantities
    ]

    def resampled(one: Hypothesis) -> Hypothesis:
        if any((one.measure, group) in too_few for group in one.groups):
            return one
        own = None if values is None else values[:, :, measures.index(one.measure), list(map(groups.index, one.groups))]
        return hypothesis_from_resamples(one, own, cohort.treatment.arms)

    fit = replace(fit, hypotheses=list(map(resampled, fit.hypotheses)))
    note = Note("few_to_bootstrap", "Where an arm has too few events to resample, Rubin's rules stand.")
    return replace(fit, quantities=quantities, notes=[*fit.notes, note] if too_few else fit.notes)


def _mean(records: Sequence[Record]) -> Record:
    """Each number that differs between the records is averaged, and a count stays whole."""
    fields: dict[str, Any] = dict(vars(records[0]))
    for key, value in fields.items():
        if len(set(values := [vars(record)[key] for record in records])) > 1:
            if None in values:
                fields[key] = None
                continue
            fields[key] = round(float(np.mean(values))) if isinstance(value, int) else float(np.mean(values))
    return type(records[0])(**fields)


def _filled_curves(fits: Sequence[AnalysisFit]) -> FilledCurves | None:
    """They are estimated in order, since the first data set's models may serve the others."""
    if len(each := [one for fit in fits if (one := fit.filled_curves and fit.filled_curves())]) < len(fits):
        return None
    return replace(
        each[0],
        quantities=[pooled(same) for same in zip(*(one.quantities for one in each), strict=True)],
        risk_covariance=_risk_covariance(each),
        at_risk={key: round(float(np.mean([one.at_risk[key] for one in each]))) for key in each[0].at_risk},
    )


def _risk_covariance(results: Sequence[AnalysisFit | FilledCurves]) -> Floats:
    def risks(fit: AnalysisFit | FilledCurves) -> list[float | None]:
        means = (one for one in fit.quantities if one.contrast.reference is None and one.key.subgroup is None)
        in_order = sorted(means, key=lambda one: (one.measure.time, one.contrast.arm))
        return [one.value for one in in_order if one.measure.name == "risk"]

    within = np.array([one.risk_covariance for one in results]).mean(axis=0)
    between = np.cov(np.array(list(map(risks, results))), rowvar=False).reshape(within.shape)
    return np.asarray(within + (1 + 1 / len(results)) * between)


def _merged(notes: list[list[Note]]) -> list[Note]:
    """Notes that differ only in their figures appear once."""
    alike: dict[Hashable, dict[int, list[Note]]] = defaultdict(lambda: defaultdict(list))
    for dataset, own in enumerate(notes):
        for note in own:
            alike[note.subject][dataset].append(note)
    merged = []
    for versions in alike.values():
        first = next(iter(versions.values()))
        scope = f" That is so in {len(versions)} of the {len(notes)} data sets." * (len(versions) < len(notes))
        differ = any(list(map(str, version)) != list(map(str, first)) for version in versions.values())
        scope += " The figures are from one data set." * differ
        merged += [note.framed(after=scope) if scope else note for note in first]
    return merged
