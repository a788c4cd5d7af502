"""Plain records of results. None stands for a value that is undefined."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Uncertainty:
    se: float | None = None  # For a ratio, that of its logarithm.
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Estimate:
    measure: str
    time: float | None
    contrast: str
    estimate: float | None
    se: float | None
    lower: float | None
    upper: float | None
    p_value: float | None
    n: int


@dataclass(frozen=True)
class ArmSummary:
    arm: str
    rows: int
    outcomes: int  # Those that were observed.
    events: int | None
    effective_size: float
    lowest_score: float | None
    highest_score: float | None
