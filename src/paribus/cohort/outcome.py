"""What every kind of outcome provides. The kinds themselves are in `outcomes`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, TypeVar

import numpy as np

from paribus.columns.column import Column
from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.cached import cached_property
from paribus.core.notes import Note
from paribus.core.parallel import Workers
from paribus.core.records import Family, FollowUpSummary, Measure
from paribus.inference.estimates import Estimates
from paribus.spec.question import OutcomeSpec
from paribus.spec.resolved import ResolvedAnalysis
from paribus.survival.follow_up import FollowUp

if TYPE_CHECKING:
    from paribus.cohort.cohort import Cohort
    from paribus.cohort.sample import Sample

Value = TypeVar("Value")


class Remember(Protocol):
    """Keeps what has been computed for these rows, so that other measures and analyses share it."""

    def __call__(self, what: Hashable, compute: Callable[[], Value], /) -> Value: ...


@dataclass(frozen=True)
class StandIn:
    """A column that tells imputation models of a time to an event. Where that is missing, it has a placeholder."""

    kind: Literal["marker", "indicator", "hazard", "entry"]
    column: Column
    follow_up: FollowUp
    cause: int = 0
    horizon: float = 0  # For a hazard, the outcome's last.


@dataclass(frozen=True)
class Response:
    """The column that an estimator averages in each arm."""

    measure: Measure
    values: Floats  # 0 where the outcome was not observed.
    family: Family
    # If models made it: from derivatives in each row's value, what estimating those models adds to the influence.
    influence: Callable[[Floats], Floats | None] = lambda _: None
    # If a subgroup's rows have values of their own: from who is in it, those values.
    within: Callable[[Bools], Floats] | None = None


@dataclass(frozen=True)
class Outcome(ABC):
    """The defaults are those of an outcome that is one column. Each field that is an array is by row."""

    name: str
    values: Floats  # NaN where it is missing.
    _: KW_ONLY
    labels: tuple[str, ...] = ()  # That of the event, if there is one, and then those of competing events.
    imputed: Bools | None = None

    @property
    @abstractmethod
    def family(self) -> Family: ...

    @property
    @abstractmethod
    def measures(self) -> list[Measure]:
        """Those of the table."""

    def leads_with(self, measure: Measure) -> bool:
        """Whether that is its first measure, at any horizon. A margin is in the unit of this one."""
        return measure.name == self.measures[0].name

    @property
    def curve(self) -> list[Measure]:
        """Further ones, for a curve alone."""
        return []

    @property
    def has_follow_up(self) -> bool:
        return False

    @cached_property
    def missing(self) -> Bools:
        return np.isnan(self.values)

    @property
    def recorded(self) -> Floats:
        """One number that stands for each row's outcome whatever the measure, or NaN."""
        return self.values

    @property
    def stands_for_a_person(self) -> Bools | bool:
        """The rows that count in a population: all, unless a person's follow-up is in several."""
        return True

    @property
    def informative(self) -> Bools:
        """The sets of rows of which a model needs enough: events and non-events, or else observed outcomes."""
        if self.labels:
            return np.array([self.recorded == 0, self.recorded == 1])
        return np.array([self.recorded > 0 if self.family == "poisson" else ~np.isnan(self.recorded)])

    def known(self, measure: Measure) -> Floats:
        """Each row's value of a measure, or NaN where it was missing or censoring hides it."""
        return self.recorded if self.imputed is None else np.where(self.imputed, np.nan, self.recorded)

    def prepared(
        self, cohort: "Cohort", sample: "Sample", analysis: ResolvedAnalysis, design: Floats | None, workers: Workers
    ) -> Self:
        """With what its responses need, which a resample keeps. `design` is that of `censoring_model`."""
        return self

    def responses(
        self, measure: Measure, sample: "Sample", analysis: ResolvedAnalysis, remember: Remember
    ) -> list[Response]:
        return [Response(measure, np.where(self.missing, 0, self.values), self.family)]

    def combined(self, of_responses: Sequence[Estimates]) -> Estimates:
        return of_responses[0]

    def why_not_known(self, sample: "Sample", rows: Bools) -> Note | None:
        """Why the outcomes of these rows do not show every measure in every arm, if they do not."""
        return None

    def stands_for(self, measure: Measure, rows: Bools) -> float:
        """For how many of these rows the last to be followed must stand."""
        return 1

    def described(
        self, sample: "Sample", analysis: ResolvedAnalysis, remember: Remember, terms: int, notes: list[Note]
    ) -> list[FollowUpSummary]:
        """`terms` are those of the outcome's model."""
        return []

    @property
    def imputable(self) -> dict[str, Floats]:
        """Its columns whose missing values imputation fills."""
        return {self.name: self.values}

    @property
    def partly_known(self) -> Bools:
        """The rows that lack it but have one of its columns, which only imputation can use."""
        return np.asarray(self.missing & np.any([~np.isnan(values) for values in self.imputable.values()], axis=0))

    def stand_ins(self, weight: Floats) -> list[StandIn]:
        """What else imputation models know of it."""
        return []

    def filled(self, columns: Mapping[str, Floats]) -> Self:
        return replace(self, values=columns[self.name], imputed=self.missing) if self.name in columns else self

    def shifted(self, rows: Bools, amount: float, uniform: Floats) -> Floats:
        """The values of these rows, moved by so much on the scale of `shift_unit`."""
        return self.values[rows] + amount

    @property
    def shift_unit(self) -> str:
        return ""

    @property
    def trends(self) -> list[tuple[Floats, str | None]]:
        """What confounders may predict of it, each with any scale on which a default model takes them as linear."""
        return [(self.values, "logit" if self.labels else "identity")]

    @property
    def columns(self) -> dict[str, Any]:
        """As a table holds it, with events coded from 1."""
        return {self.name: self.values}

    @property
    def spec(self) -> OutcomeSpec:
        """The question's outcome that reads `columns`."""
        return self.name

    @property
    def arrays(self) -> dict[str, Any]:
        return {
            name: value for name in self.__dataclass_fields__ if isinstance(value := vars(self).get(name), np.ndarray)
        }

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, **{name: values[rows] for name, values in self.arrays.items()})

    def stacked(self, other: "Outcome") -> Self:
        joined: dict[str, Any] = {name: np.append(values, other.arrays[name]) for name, values in self.arrays.items()}
        return replace(self, **joined)

    def zeroed(self) -> Self:
        """A placeholder, with no value missing."""
        zeros: dict[str, Any] = {name: np.zeros_like(values) for name, values in self.arrays.items()}
        return replace(self, **zeros)

    def blanked(self, rows: Bools) -> Self:
        return replace(self, values=np.where(rows, np.nan, self.values))
