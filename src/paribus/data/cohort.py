"""The user's table as checked arrays, one for each part of the question."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from paribus.core.arrays import Bools, Floats, Ints, order_by
from paribus.core.errors import DataError
from paribus.core.limits import MOST_LEVELS
from paribus.core.wording import counted, quote
from paribus.data.codes import suspected_codes
from paribus.data.column import Column, locate
from paribus.data.endings import read_endings
from paribus.data.names import place_of
from paribus.data.roles import read_arms, read_outcome, with_order
from paribus.data.series import Holds, read_column
from paribus.spec.question import Question

Value = TypeVar("Value")

_FEW_CLUSTERS = 10
_FEW_VALUES = 5  # An outcome with no more values than this may be a set of codes.


@dataclass(frozen=True)
class Cohort:
    question: Question
    rows: Ints  # Each row's position in the user's table.
    outcome: Floats  # NaN at a gap, here and in the treatment and confounders. For a time to an event, the time.
    events: tuple[str, ...]  # The label of the event, if there is one, and then those of competing events.
    treated: Floats
    arms: tuple[str, str]  # The labels of control and treated.
    confounders: tuple[Column, ...]
    weight: Floats
    cluster: Ints
    status: Ints | None = None  # For a time to an event: how follow-up ended, as in `Endings`.
    auxiliary: tuple[Column, ...] = ()
    imputed_outcome: Bools | None = None
    has_other_arms: bool = False  # Whether rows of a third treatment were left out.
    indicators: tuple[str, ...] = ()  # The confounders that mark gaps in others.
    redundant: frozenset[str] = frozenset()  # Confounders that only a formula which names them will use.

    @property
    def adjusted_for(self) -> list[Column]:
        return [column for column in self.confounders if column.name not in self.redundant]

    @functools.cached_property
    def in_smaller_arm(self) -> Bools:
        """The arms told apart in a way that does not depend on which is called treated."""
        in_smaller: Bools = self.treated == (np.sum(self.treated == 1) <= np.sum(self.treated == 0))
        return in_smaller

    def in_canonical_order(self, with_auxiliary: bool = False) -> "Cohort":
        """Sorted by content, so that no result depends on the order of the user's rows."""
        more = [np.isnan(self.treated), *(column.values for column in self.auxiliary)] if with_auxiliary else []
        cluster, *content = self._content
        return self.take(order_by([cluster, *more, *content][::-1]))

    @functools.cached_property
    def copies(self) -> int:
        """How many times over the table holds each cluster's rows. They must be in canonical order."""
        differs = np.zeros(len(self.rows) - 1, bool)
        for values in self._content:
            differs |= (values[1:] != values[:-1]) & (values[1:] == values[1:])  # Gaps are alike.
            if differs.all():
                return 1
        return int(np.gcd.reduce(np.append(np.flatnonzero(differs) + 1, len(self.rows))))

    @property
    def _content(self) -> list[Any]:
        confounders = [column.values for column in reversed(self.adjusted_for)]
        status = [] if self.status is None else [self.status]
        return [self.cluster, self.in_smaller_arm, self.weight, *confounders, *status, self.outcome]

    def remember(self, what: Hashable, compute: Callable[[], Value]) -> Value:
        """Analyses of the same rows share what is made from them."""
        memory = self.__dict__.setdefault("_memory", {})
        if what not in memory:
            memory[what] = compute()
        value: Value = memory[what]
        return value

    @property
    def binary(self) -> bool:
        return bool(self.events) and self.status is None

    def stacked(self, other: "Cohort") -> "Cohort":
        """These rows and then the other's, whose columns are coded alike."""

        def join(own: tuple[Column, ...], others: tuple[Column, ...]) -> tuple[Column, ...]:
            return tuple(
                replace(one, values=np.append(one.values, more.values)) for one, more in zip(own, others, strict=True)
            )

        everyone = np.arange(len(self.rows) + len(other.rows))
        return replace(
            self,
            rows=everyone,
            cluster=everyone,
            confounders=join(self.confounders, other.confounders),
            auxiliary=join(self.auxiliary, other.auxiliary),
            status=None if self.status is None or other.status is None else np.append(self.status, other.status),
            outcome=np.append(self.outcome, other.outcome),
            treated=np.append(self.treated, other.treated),
            weight=np.append(self.weight, other.weight),
        )

    def take(self, rows: Ints | Bools) -> "Cohort":
        if rows.dtype == bool and rows.all():
            return self
        return replace(
            self,
            rows=self.rows[rows],
            outcome=self.outcome[rows],
            treated=self.treated[rows],
            confounders=tuple(column.take(rows) for column in self.confounders),
            auxiliary=tuple(column.take(rows) for column in self.auxiliary),
            weight=self.weight[rows],
            cluster=self.cluster[rows],
            status=None if self.status is None else self.status[rows],
            imputed_outcome=None if self.imputed_outcome is None else self.imputed_outcome[rows],
        )


def read_cohort(frame: pd.DataFrame, question: Question, notes: list[str]) -> Cohort:
    headers = [str(header) for header in frame.columns]
    places = {name: place_of(name, headers) for name in question.columns}
    _refuse_two_names_for_one_column(places)
    if frame.empty:
        raise DataError("The data have no rows.\nGive a table with a row for each person.")

    @functools.cache
    def series(name: str) -> "pd.Series[Any]":
        return frame.iloc[:, places[name]]

    def column(name: str, holds: Holds) -> Column:
        values = series(name)
        if holds == "codes" and values.dtype.kind in "iu" and name == question.cluster:
            values = values.astype(str).where(values.notna())  # As text, long identifiers keep every digit.
        return read_column(values, name, holds, question.missing_codes.get(name, ()), notes)

    treatment = column(question.treatment, "labels")
    arms = read_arms(treatment, question)
    kept = ~arms.elsewhere
    if not kept.all():
        notes.append(
            f"Left out {counted(int(arms.elsewhere.sum()), 'row')} with another level of {quote(treatment.name)}: "
            f"{treatment.take(arms.elsewhere).describe_levels()}."
        )
    weight = np.ones(len(frame))
    if question.weights is not None:
        weight = _sampling_weights(column(question.weights, "measurements"), frame.index, kept)
        if unweighted := int(np.sum(kept & (weight == 0))):
            notes.append(f"Left out {counted(unweighted, 'row')} with a weight of 0 in {quote(question.weights)}.")
            kept &= weight > 0
    cluster = np.arange(len(frame))
    if question.cluster is not None:
        cluster = _clusters(column(question.cluster, "codes"), frame.index, kept)
        if (clusters := len(np.unique(cluster[kept]))) < _FEW_CLUSTERS:
            notes.append(f"There are only {clusters} clusters, so standard errors are themselves very uncertain.")

    rows, status = np.flatnonzero(kept), None
    if isinstance(question.outcome, str):
        values, events = _plain_outcome(column(question.outcome, "measurements").take(kept), question, notes)
    else:
        values, status, events = read_endings(series, question.outcome, question.missing_codes, kept, notes)

    def covariate(name: str, key: str) -> Column:
        declared = name in question.categorical
        found = with_order(column(name, "codes" if declared else "anything"), series(name), question.ordered.get(name))
        _refuse_identifier(found := found.take(kept), declared, key)
        notes.extend(suspected_codes(found))
        return found

    confounders = tuple(covariate(name, "confounders") for name in question.confounders)
    auxiliary = tuple(covariate(name, "auxiliary") for name in question.auxiliary)
    if not confounders:
        notes.append("No confounders were named, so this is a causal effect only if treatment was randomised.")
    treated = arms.treated[kept]
    return Cohort(
        question,
        rows,
        values,
        events,
        treated,
        arms.labels,
        confounders,
        weight[kept],
        cluster[kept],
        status,
        auxiliary,
        has_other_arms=bool(arms.elsewhere.any()),
    )


def _plain_outcome(outcome: Column, question: Question, notes: list[str]) -> tuple[Floats, tuple[str, ...]]:
    values, event = read_outcome(outcome, question)
    notes += suspected_codes(outcome)
    if event is None and len(outcome.counts[0]) <= _FEW_VALUES:
        notes.append(f"Outcome {quote(outcome.name)} is averaged as a number. It has only {outcome.describe_levels()}.")
    return values, () if event is None else (event,)


def _refuse_two_names_for_one_column(places: dict[str, int]) -> None:
    first: dict[int, str] = {}
    for name, place in places.items():
        if first.setdefault(place, name) != name:
            raise DataError(f"{quote(first[place])} and {quote(name)} name the same column.\nName it once.")


def _sampling_weights(column: Column, index: pd.Index, kept: Bools) -> Floats:
    bad = np.flatnonzero(kept & ~(column.values >= 0) if column.labels is None else kept)
    if bad.size:
        found = "a gap" if column.gaps[bad[0]] else quote(column.label(column.values[bad[0]]))
        raise DataError(
            f"The weights {quote(column.name)} have {found} in {locate(index, bad[0])}.\n"
            "Give every row a weight that is a number and not negative."
        )
    if not column.values[kept].any():
        raise DataError(f"The weights {quote(column.name)} are all 0.\nCheck the column.")
    return column.values


def _clusters(column: Column, index: pd.Index, kept: Bools) -> Ints:
    if (gaps := np.flatnonzero(kept & column.gaps)).size:
        raise DataError(
            f"The cluster {quote(column.name)} has a gap in {locate(index, gaps[0])}.\n"
            "Give every row a cluster; a person in none gets one of their own."
        )
    return np.unique(column.values, return_inverse=True)[1]


def _refuse_identifier(column: Column, declared: bool, key: str) -> None:
    if not column.categorical:
        return
    levels, counts = column.counts
    if len(levels) > MOST_LEVELS or (len(levels) > _FEW_VALUES and 2 * len(levels) > counts.sum()):
        advice = "Take it out of categorical if it is a measurement. " if declared and not column.is_text else ""
        kind = "an identifier or free text" if 2 * len(levels) > counts.sum() else f"past the limit of {MOST_LEVELS:,}"
        part = "Confounder" if key == "confounders" else "Column"
        raise DataError(
            f"{part} {quote(column.name)} has {len(levels):,} different values in {counts.sum():,} rows, such as "
            f"{quote(column.label(levels[0]))}: it is {kind}.\n{advice}Take it out of {key}, or group its levels."
        )
