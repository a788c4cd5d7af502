"""What one analysis of one outcome found, in one data set or pooled over several."""

from collections.abc import Callable
from dataclasses import dataclass, field

from paribus.core.arrays import Floats, Ints
from paribus.core.notes import Note
from paribus.core.records import ArmSummary, FollowUpSummary, Group, Measure
from paribus.diagnostics.balance import Balance
from paribus.inference.joint import Hypothesis
from paribus.inference.quantity import Quantity
from paribus.learners.records import LearnerRecord
from paribus.spec.resolved import ResolvedAnalysis

# A model's key, and the measure that it was fitted to if it has a fit for each.
ModelName = tuple[str, Measure | None]


@dataclass(frozen=True)
class Rows:
    places: Ints  # The positions in the user's table of the rows used, to which the rest belong.
    weight: Floats
    propensity: Floats | None = None  # (rows, arms)
    pseudo_observations: dict[Measure, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class FilledCurves:
    """The risks and their differences at the times of a drawn curve, the horizons included."""

    quantities: list[Quantity]
    risk_covariance: Floats  # (times, arms, times, arms)
    at_risk: dict[tuple[float, int], int]  # By time and arm.
    needs_jackknife: bool  # If so, their own variances are too small.


class DeferredCurves:
    """Curves that are estimated when they are first wanted, or pickled. The matrices that they need are then let go."""

    def __init__(self, estimate: Callable[[], FilledCurves | None]) -> None:
        self._curves: Callable[[], FilledCurves | None] | FilledCurves | None = estimate

    def __call__(self) -> FilledCurves | None:
        if callable(curves := self._curves):
            curves = self._curves = curves()
        return curves

    def __getstate__(self) -> dict[str, FilledCurves | None]:
        return {"_curves": self()}


@dataclass
class AnalysisFit:
    analysis: ResolvedAnalysis
    rows: Rows
    notes: list[Note]
    measure_notes: dict[Measure, list[Note]] = field(default_factory=dict)  # For each measure of the table.
    quantities: list[Quantity] = field(default_factory=list)  # The table's, and the risks at a curve's other times.
    # The rest are diagnostics, which a simulation skips.
    hypotheses: list[Hypothesis] = field(default_factory=list)
    risk_covariance: Floats | None = None  # (times, arms, times, arms)
    arms: list[ArmSummary] = field(default_factory=list)
    follow_up: list[FollowUpSummary] = field(default_factory=list)
    learners: dict[ModelName, list[LearnerRecord]] = field(default_factory=dict)
    balance: Balance | None = None  # Only for imputed data, which are not kept to compute it later.
    filled_curves: DeferredCurves | None = None

    @property
    def tabulated(self) -> list[Quantity]:
        """Everyone's rows come first, and then each level's."""
        by_group: dict[Group, list[Quantity]] = {}
        for one in self.quantities:
            if one.measure in self.measure_notes or one.measure.time is None:
                by_group.setdefault(one.key.group, []).append(one)
        return [one for own in by_group.values() for one in own]

    @property
    def size(self) -> int:
        """The rows used; on average, if trimming leaves other rows in each imputed data set."""
        return self.quantities[0].size
