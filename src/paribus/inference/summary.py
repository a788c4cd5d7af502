"""Every contrast of one measure, with its variance, or the reason why it has none."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from paribus.core.arrays import Floats
from paribus.core.clusters import effective_size
from paribus.core.notes import Count, Note
from paribus.core.records import Measure
from paribus.estimators.sample import ARMS, ArmMeans, Guard, Sample
from paribus.inference.analytic import Spread, Variance
from paribus.inference.contrasts import DIFFERENCE, HAZARD_RATIO, ODDS_RATIO, RATIO, Contrast, contrasts_for
from paribus.inference.quantity import Quantity, Uniform
from paribus.spec.analysis import Analysis
from paribus.spec.support import SUPPORT

_FEW_EVENTS = 10
_UNBOUNDED = 10  # A log hazard ratio this large is on its way to infinity.


def average(splits: list[ArmMeans]) -> ArmMeans:
    """The mean of the estimates from several splits into folds, whose influence values are the mean of theirs."""
    if len(splits) == 1:
        return splits[0]

    def mean(parts: Sequence[object], name: str) -> Floats:
        return np.asarray(np.mean([getattr(part, name) for part in parts], axis=0))

    guards = [split.guard for split in splits]
    return replace(
        splits[0],
        values=mean(splits, "values"),
        influence=mean(splits, "influence"),
        row_weight=mean(splits, "row_weight"),
        bounded=max(split.bounded for split in splits),
        guard=Guard(*(mean(guards, field.name) for field in fields(Guard))),
    )


@dataclass(frozen=True)
class Summary:
    means: ArmMeans
    splits: Floats  # The parameters from each split into folds.
    sample: Sample
    analysis: Analysis
    resamples: Floats | None  # None unless the bootstrap ran and enough resamples succeeded.
    centre: Floats | None  # For the model-based bootstrap, the parameters that the resamples vary about.

    def quantities(self, notes: list[Note]) -> list[Quantity]:
        notes += self._notes()
        return [self.quantity(contrast) for contrast in contrasts_for(self.sample.measure, self.analysis.estimator)]

    def quantity(self, contrast: Contrast) -> Quantity:
        analysis, measure, value = self.analysis, self.sample.measure, self._value(contrast)
        if value is None or not self._has_interval:
            return Quantity(measure, contrast, value)
        if contrast.arm in self._uniform:
            return Quantity(measure, contrast, value, uniform=self._uniform[contrast.arm])
        if analysis.is_resampled and not self._uniform:
            draws = None if self.resamples is None else self._draws(contrast, value, self.resamples)
            return Quantity(measure, contrast, value, draws=draws)
        gradient = contrast.gradient_at(self.means.values)
        variance = self._spread.of(gradient)
        # An arm without variation shows no variance of its own; its exact limit stands in.
        more = sum(
            (gradient[arm] * one.room(analysis.level) / ndtri((1 + analysis.level) / 2)) ** 2
            for arm, one in self._uniform.items()
        )
        more += np.var(self.splits @ gradient, ddof=1) / len(self.splits) if len(self.splits) > 1 else 0
        ends = measure.ends if contrast.arm is not None and analysis.interval != "influence" else None
        span = None if ends is None else max(ends)
        return Quantity(measure, contrast, value, Variance(variance.value + float(more), variance.freedom), span)

    @cached_property
    def _has_interval(self) -> bool:
        return self.analysis.has_valid_interval

    def _draws(self, contrast: Contrast, value: float, resamples: Floats) -> Floats:
        """In order. A model-based resample's error stands for the estimate's, so it is taken off the estimate."""
        with np.errstate(all="ignore"):
            draws = contrast.of(resamples)
            return np.sort(draws if self.centre is None else value - (draws - contrast.of(self.centre)))

    @cached_property
    def _spread(self) -> Spread:
        rule = "small_sample" if self.analysis.is_resampled else self.analysis.interval
        return Spread(rule, self.means, self.sample, SUPPORT[self.analysis.estimator].doubly_robust)

    @cached_property
    def _uniform(self) -> dict[int, Uniform]:
        sample, uniform = self.sample, {}
        if (ends := sample.measure.ends) is None:
            return {}
        for arm, (known, *at_ends) in enumerate(sample.known_counts.tolist()):
            for at_end, (end, other_end) in zip(at_ends, (ends, ends[::-1]), strict=True):
                if at_end == known > 0:
                    rows = (sample.known_outcome == end) & (sample.arm == arm)
                    by_cluster = np.bincount(sample.cluster, self.means.row_weight * rows).astype(np.float64)
                    size = float(effective_size(by_cluster)) if by_cluster.any() else 1
                    if sample.follow_up is not None and sample.measure.time is not None:
                        # Where all events were seen early, the curve's end rests on the last row (Peto et al. 1977).
                        stands_for = sample.follow_up.last_row_counts_for(sample.measure.time, sample.arm == arm)
                        size = min(size, sample.seen_in[:, arm].sum() / stands_for)
                    uniform[arm] = Uniform(end, other_end, size)
        return uniform

    def _value(self, contrast: Contrast) -> float | None:
        values = self.means.values
        if contrast is HAZARD_RATIO:
            defined = len(values) == 3 and abs(values[2]) < _UNBOUNDED
        elif contrast is RATIO:
            defined = min(values[0], values[1]) > 0 and all(one.end for one in self._uniform.values())
        elif contrast.logarithmic:
            inside = not self._uniform and 0 < values[0] < 1 and 0 < values[1] < 1
            defined = inside and (contrast is ODDS_RATIO or len(values) == 3)
        else:
            defined = True
        return float(contrast.of(values)) if defined else None

    def _notes(self) -> list[Note]:
        notes, measure = [], self.sample.measure
        if not self._has_interval:
            notes.append(
                Note(
                    "no_interval",
                    "There is no interval, since {estimator} has no valid standard error with learners. "
                    "Give formulas, or use tmle or aipw.",
                    estimator=self.analysis.estimator,
                )
            )
        if len(self.splits) > 1:
            differences = DIFFERENCE.of(self.splits)
            notes.append(
                Note(
                    "splits",
                    "Over {splits} splits into folds the difference ran from {low:.4g} to {high:.4g} (SD {sd:.2g}).",
                    splits=len(differences),
                    low=differences.min(),
                    high=differences.max(),
                    sd=differences.std(ddof=1),
                )
            )
        if measure.ends is None:
            return notes
        for arm, name in enumerate(ARMS):
            known, _, events = self.sample.known_counts[arm].tolist()
            if arm in self._uniform and measure.name == "risk":
                found, lost = ("only events", "odds ratios") if self._uniform[arm].end else ("no events", "ratios")
                notes.append(
                    Note(
                        "uniform_arm",
                        "The {arm} arm has {found}, so {lost} are undefined. Its risk has an exact interval and no "
                        "standard error, and the other intervals are analytic ones widened to match.",
                        arm=name,
                        found=found,
                        lost=lost,
                    )
                )
            if is_outside(self.means.values[arm], measure):
                remedy = "tmle cannot do that" if self.sample.binary else "gformula with a link and cox cannot do that"
                notes.append(
                    Note(
                        "outside",
                        "The {arm} {noun} falls outside 0 to {top:g}, so it cannot be right and "
                        "ratios may be undefined. {remedy}.",
                        arm=name,
                        noun=measure.noun,
                        top=max(measure.ends),
                        remedy=remedy,
                    )
                )
            elif measure.name == "risk" and 0 < min(events, known - events) < _FEW_EVENTS:
                notes.append(
                    Note(
                        "few_events",
                        "In the {arm} arm {events} of {known} known outcomes are events. With so "
                        "few of one kind, intervals are rough.",
                        arm=name,
                        events=Count(events),
                        known=Count(known),
                    )
                )
        return notes


def is_outside(value: float, measure: Measure) -> bool:
    """Whether an arm's value is impossible by more than rounding."""
    return measure.ends is not None and abs(value / max(measure.ends) - 0.5) > 0.5 + 1e-9
