"""A fit as the records that users see."""

from dataclasses import dataclass, field, replace

import numpy as np

from paribus.analysis.fit import AnalysisFit
from paribus.core.arrays import Floats
from paribus.core.blas import one_blas_thread
from paribus.core.cached import cached_property
from paribus.core.notes import Note
from paribus.core.records import (
    PROPORTIONAL_HAZARDS,
    CurvePoint,
    Estimate,
    JointTest,
    Measure,
    PooledEstimate,
    SeedError,
    ShiftedEstimate,
    Traces,
    Uncertainty,
)
from paribus.core.streams import Stream
from paribus.core.wording import quote
from paribus.inference.bands import pointwise_level
from paribus.inference.contrasts import Contrast
from paribus.inference.quantity import Quantity

_SIGNIFICANT = 0.05
_NOISY = 0.15  # The SD over seeds, in SEs, past which more work is advised.


@dataclass(frozen=True)
class AnalysisResult:
    fit: AnalysisFit
    estimates: list[Estimate]
    tests: list[JointTest]
    curves: list[CurvePoint]
    bands: Stream
    pooling: list[PooledEstimate]
    seed_errors: list[SeedError]
    notes: list[Note]
    traces: Traces | None = None
    sensitivity: list[ShiftedEstimate] = field(default_factory=list)

    @classmethod
    def of(cls, fit: AnalysisFit, stream: Stream) -> "AnalysisResult":
        notes, by_measure = fit.notes.copy(), {key: own.copy() for key, own in fit.measure_notes.items()}
        tabulated = fit.tabulated
        estimates = [one.estimate(fit.analysis.level, by_measure.get(one.measure, notes)) for one in tabulated]
        pooling = [record for one in tabulated if (record := one.pooling_record())]
        errors = [error for one, row in zip(tabulated, estimates, strict=True) if (error := one.seed_error(row.se))]
        if any((one.share_of_se or 0) > _NOISY for one in errors if one.contrast == "difference" and not one.subgroup):
            template = (
                "Another seed could move the estimate by over {most:.0%} of its SE. More {more} would lessen that."
            )
            more = "resamples" if pooling and fit.analysis.is_resampled else "datasets" if pooling else "repeats"
            notes.append(Note("monte_carlo_error", template, most=_NOISY, more=more))
        tests = [hypothesis.test() for hypothesis in fit.hypotheses]
        for hypothesis, test in zip(fit.hypotheses, tests, strict=True):
            if test.contrast == PROPORTIONAL_HAZARDS:
                notes += [_not_proportional(test)] if (test.p_value or 0) < _SIGNIFICANT and test.statistic else []
            elif test.p_value is None:
                by_measure[hypothesis.measure].append(_why_untested(test))
        notes = list(dict.fromkeys(notes + _labelled(by_measure)))
        bands = stream.child("bands")
        return cls(fit, estimates, tests, _curves(fit, bands), bands, pooling, errors, notes)

    @cached_property
    def fine_curves(self) -> list[CurvePoint]:
        """At enough times to draw. They pass through `curves`."""
        with one_blas_thread():
            return _fine_curves(self.fit, self.bands) or self.curves


def _not_proportional(test: JointTest) -> Note:
    return Note(
        "not_proportional",
        "The treatment's hazard ratio changes over time (p = {p:.2g}), so it is an average and the risks that rest on "
        'it may be biased. Put the treatment in strata() in outcome_model, set follow_up = "horizon", or use an '
        "estimator that does not assume proportional hazards.",
        p=test.p_value or 0,
    )


def _why_untested(test: JointTest) -> Note:
    return Note(
        "untested",
        "There is no test {of} on the {scale} scale. It needs {needs} estimates with standard errors, from more "
        "participants or clusters than it has degrees of freedom.",
        of="that the arms are equal" if test.subgroup is None else f"of effect modification by {quote(test.subgroup)}",
        scale=test.contrast,
        needs="every arm to have" if test.subgroup is None else "two levels or more, and each level to have",
    )


def _labelled(by_measure: dict[Measure, list[Note]]) -> list[Note]:
    """A note says which measure it is about, unless it holds for all."""
    return [
        note if all(note in other for other in by_measure.values()) else note.framed(f"{measure.title}: ")
        for measure, notes in by_measure.items()
        for note in notes
    ]


def _curves(fit: AnalysisFit, stream: Stream) -> list[CurvePoint]:
    """Each arm's risk and the differences over time, in everyone, with pointwise and simultaneous limits."""
    if fit.risk_covariance is None:
        return []
    return _points(fit.quantities, fit.risk_covariance, _at_risk(fit), fit.analysis.level, stream)


def _fine_curves(fit: AnalysisFit, stream: Stream) -> list[CurvePoint]:
    """The table's own values stand at the horizons. Between them there are no limits if those need resamples."""
    if fit.filled_curves is None or (filled := fit.filled_curves()) is None:
        return []
    between = [one for one in filled.quantities if one.measure not in fit.measure_notes]
    covariance: Floats | None = filled.risk_covariance
    if fit.analysis.is_resampled or filled.needs_jackknife:
        between, covariance = [replace(one, variance=None, proportions=None) for one in between], None
    return _points([*fit.quantities, *between], covariance, filled.at_risk | _at_risk(fit), fit.analysis.level, stream)


def _at_risk(fit: AnalysisFit) -> dict[tuple[float, int], int]:
    names = [arm.arm for arm in (fit.arms[-1], *fit.arms[:-1])]
    return {(one.time, names.index(one.arm)): one.at_risk for one in fit.follow_up}


def _points(
    quantities: list[Quantity],
    covariance: Floats | None,
    at_risk: dict[tuple[float, int], int],
    level: float,
    stream: Stream,
) -> list[CurvePoint]:
    """Without a covariance there is no band."""
    points, risks = [], dict[Contrast, list[Quantity]]()
    for one in quantities:
        if one.measure.name == "risk" and one.key.subgroup is None and not one.contrast.logarithmic:
            risks.setdefault(one.contrast, []).append(one)
    for contrast, own in risks.items():
        wider = None
        if covariance is not None:
            gradient = contrast.gradient_at(np.zeros(covariance.shape[1]))
            wider = pointwise_level(np.einsum("a,satb,b->st", gradient, covariance, gradient), level, stream)
        for one in sorted(own, key=lambda one: one.measure.time or 0):
            time, limits = one.measure.time or 0, one.estimate(level, [])
            band = Uncertainty() if wider is None else limits if wider == level else one.estimate(wider, [])
            numbers = (limits.estimate, limits.se, limits.lower, limits.upper, band.lower, band.upper)
            followed = sum(at_risk[time, arm] for arm in set(contrast.arms))
            points.append(CurvePoint(time, contrast.name, *numbers, followed, limits.arm, limits.reference))
    return points
