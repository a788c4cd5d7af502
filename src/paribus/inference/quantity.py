"""One row of the table, with all that its interval needs at any level."""

import math
from dataclasses import dataclass

from paribus.core.arrays import Floats
from paribus.core.notes import Note
from paribus.core.records import Estimate, Measure, PooledEstimate, Uncertainty
from paribus.inference.analytic import Variance, wald
from paribus.inference.bootstrap import percentile
from paribus.inference.contrasts import Contrast


@dataclass(frozen=True)
class Uniform:
    """An arm in which every known outcome is at one end of its range."""

    end: float
    other_end: float
    size: float  # The effective number of those outcomes.

    def room(self, level: float) -> float:
        """How far towards the other end the truth may lie, by Clopper and Pearson's limit."""
        return float((self.other_end - self.end) * (1 - ((1 - level) / 2) ** (1 / self.size)))


@dataclass(frozen=True)
class Pooling:
    missing_information: float | None
    monte_carlo_error: float


@dataclass(frozen=True)
class Quantity:
    measure: Measure
    contrast: Contrast
    value: float | None  # On the working scale.
    variance: Variance | None = None
    span: float | None = None  # The top of the range within which an analytic interval is kept.
    draws: Floats | None = None  # From the bootstrap, in order.
    uniform: Uniform | None = None
    pooling: Pooling | None = None

    def uncertainty(self, level: float) -> Uncertainty:
        if self.value is None:
            return Uncertainty()
        if self.uniform is not None:
            limits = (self.uniform.end, self.uniform.end + self.uniform.room(level), self.value)
            return Uncertainty(None, min(limits), max(limits))
        if self.draws is not None:
            return percentile(self.contrast, self.draws, level)
        if self.variance is None:
            return Uncertainty()
        if not self.variance.value > 0:
            return Uncertainty(math.nan)
        return wald(self.contrast, self.value, self.variance, level, self.span)

    def pooling_record(self) -> PooledEstimate | None:
        if self.pooling is None:
            return None
        freedom = self.variance.freedom if self.variance and math.isfinite(self.variance.freedom) else None
        key = (self.measure.name, self.measure.time, self.contrast.name)
        return PooledEstimate(*key, self.pooling.missing_information, self.pooling.monte_carlo_error, freedom)

    def estimate(self, level: float, rows: int, notes: list[Note]) -> Estimate:
        found = vars(self.uncertainty(level))
        numbers = {key: number if number is None or math.isfinite(number) else None for key, number in found.items()}
        name = self.contrast.name
        if numbers != found or (numbers["se"] is None and numbers["lower"] is not None and self.contrast.logarithmic):
            subject = name.replace("_", " ") + " arm" * (self.contrast.arm is not None)
            notes.append(
                Note("unstable", "The {name} is too unstable for a finite standard error or limit.", name=subject)
            )
        estimate = None if self.value is None else self.contrast.report(self.value)
        return Estimate(self.measure.name, self.measure.time, name, estimate, **numbers, n=rows)
