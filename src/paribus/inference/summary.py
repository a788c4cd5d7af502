"""The table of one analysis: every contrast with its interval, or the reason why it has none."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from paribus.core.arrays import Floats
from paribus.core.clusters import effective_size
from paribus.core.records import Estimate, Uncertainty
from paribus.estimators.sample import ARMS, ArmMeans, Guard, Sample
from paribus.inference.analytic import Variance, variance_by, wald
from paribus.inference.bootstrap import percentile
from paribus.inference.contrasts import DIFFERENCE, RATIO, Contrast, contrasts_for
from paribus.spec.analysis import Analysis
from paribus.spec.support import SUPPORT

_FEW_EVENTS = 10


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
        guard=Guard(mean(guards, "influence"), mean(guards, "seen"), mean(guards, "expected")),
    )


@dataclass(frozen=True)
class Summary:
    means: ArmMeans
    splits: Floats  # The parameters from each split into folds.
    sample: Sample
    analysis: Analysis
    resamples: Floats | None  # None unless the bootstrap ran and enough resamples succeeded.

    def estimates(self, notes: list[str]) -> list[Estimate]:
        notes += self._notes()
        rows = []
        for contrast in contrasts_for(self.sample.binary, self.analysis.estimator):
            value = self._value(contrast)
            uncertainty = Uncertainty() if value is None else self._uncertainty(contrast, value)
            numbers = {
                key: number if number is None or math.isfinite(number) else None
                for key, number in asdict(uncertainty).items()
            }
            if numbers != asdict(uncertainty) or (
                numbers["se"] is None and numbers["lower"] is not None and contrast.logarithmic
            ):
                notes.append(
                    f"The {contrast.name.replace('_', ' ')} is too unstable for a finite standard error or limit."
                )
            estimate = None if value is None else contrast.report(value)
            measure = "risk" if self.sample.binary else "mean"
            rows.append(Estimate(measure, None, contrast.name, estimate, **numbers, n=len(self.sample.arm)))
        return rows

    @cached_property
    def _uniform(self) -> dict[int, int]:
        """The arms in which all binary outcomes are the same, with that outcome."""
        seen = self.sample.seen_in
        risks = self.sample.outcome @ seen / seen.sum(axis=0)
        return {arm: int(risks[arm]) for arm in (0, 1) if self.sample.binary and risks[arm] in (0, 1)}

    def _value(self, contrast: Contrast) -> float | None:
        values = self.means.values
        if contrast.name == "conditional_odds_ratio" and len(values) < 3:
            return None
        if contrast is RATIO and (0 in self._uniform.values() or values[:2].min() <= 0):
            return None
        if (
            contrast.logarithmic
            and contrast is not RATIO
            and (self._uniform or not (abs(values[:2] - 0.5) < 0.5).all())
        ):
            return None
        return float(contrast.of(values))

    def _uncertainty(self, contrast: Contrast, value: float) -> Uncertainty:
        analysis = self.analysis
        if not analysis.has_valid_interval:
            return Uncertainty()
        if contrast.arm in self._uniform:
            room = self._room(contrast.arm)
            return Uncertainty(None, *((1 - room, 1.0) if self._uniform[contrast.arm] else (0.0, room)))
        if analysis.interval == "bootstrap" and not self._uniform:
            return Uncertainty() if self.resamples is None else percentile(contrast, self.resamples, analysis.level)

        rule = "small_sample" if analysis.interval == "bootstrap" else analysis.interval
        gradient = contrast.gradient_at(self.means.values)
        variance = variance_by(rule, self.means, self.sample, gradient, SUPPORT[analysis.estimator].doubly_robust)
        # An arm without variation shows no variance of its own; its exact limit stands in.
        unseen = sum((gradient[arm] * self._room(arm) / ndtri((1 + analysis.level) / 2)) ** 2 for arm in self._uniform)
        of_splits = np.var(self.splits @ gradient, ddof=1) / len(self.splits) if len(self.splits) > 1 else 0
        total = Variance(variance.value + float(unseen + of_splits), variance.freedom)
        if not total.value > 0:
            return Uncertainty(math.nan)
        within_unit = self.sample.binary and contrast.arm is not None and rule != "influence"
        return wald(contrast, value, total, analysis.level, within_unit)

    def _room(self, arm: int) -> float:
        """Clopper and Pearson's limit for a risk when nobody in the arm had the event."""
        sample = self.sample
        by_cluster = np.bincount(sample.cluster, self.means.row_weight * sample.seen_in[:, arm])
        return float(1 - ((1 - self.analysis.level) / 2) ** (1 / effective_size(by_cluster.astype(np.float64))))

    def _notes(self) -> list[str]:
        notes = []
        if not self.analysis.has_valid_interval:
            notes.append(
                f"There is no interval, since {self.analysis.estimator} has no valid standard error with learners. "
                "Give formulas, or use tmle or aipw."
            )
        if len(self.splits) > 1:
            differences = DIFFERENCE.of(self.splits)
            notes.append(
                f"Over {len(differences)} splits into folds the difference ran from {differences.min():.4g} to "
                f"{differences.max():.4g} (SD {differences.std(ddof=1):.2g})."
            )
        if not self.sample.binary:
            return notes
        for arm, name in enumerate(ARMS):
            outcomes = self.sample.outcome[self.sample.seen_in[:, arm] > 0]
            if arm in self._uniform:
                found, lost = (("only events", "odds ratios are"), ("no events", "ratios are"))[not self._uniform[arm]]
                notes.append(
                    f"The {name} arm has {found}, so {lost} undefined. Its risk has an exact interval and no "
                    "standard error, and the other intervals are analytic ones widened to match."
                )
            elif not 0 < self.means.values[arm] < 1:
                notes.append(f"The {name} risk falls outside 0 to 1, so ratios are undefined. tmle cannot do that.")
            elif min(outcomes.sum(), len(outcomes) - outcomes.sum()) < _FEW_EVENTS:
                notes.append(
                    f"In the {name} arm {outcomes.sum():.0f} of {len(outcomes):,} had the event. With so few of one "
                    "kind, intervals are rough."
                )
        return notes
