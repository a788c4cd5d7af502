"""The user's table as checked arrays, one for each part of the question."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.errors import DataError
from paribus.core.limits import MOST_LEVELS
from paribus.core.wording import counted, quote
from paribus.data.codes import as_code, likely_codes
from paribus.data.column import Column, locate
from paribus.data.names import place_of
from paribus.data.roles import read_arms, read_outcome
from paribus.data.series import Holds, read_column
from paribus.spec.question import Question

_FEW_CLUSTERS = 10
_FEW_VALUES = 5  # An outcome with no more values than this may be a set of codes.


@dataclass(frozen=True)
class Cohort:
    question: Question
    rows: Ints  # Each row's position in the user's table.
    outcome: Floats  # NaN at a gap, here and in the treatment and confounders.
    event: str | None  # The label of a binary outcome's event.
    treated: Floats
    arms: tuple[str, str]  # The labels of control and treated.
    confounders: tuple[Column, ...]
    weight: Floats
    cluster: Ints
    redundant: frozenset[str] = frozenset()  # Confounders that only a formula which names them will use.

    @property
    def adjusted_for(self) -> list[Column]:
        return [column for column in self.confounders if column.name not in self.redundant]

    @property
    def in_smaller_arm(self) -> Bools:
        """The arms told apart in a way that does not depend on which is called treated."""
        in_smaller: Bools = self.treated == (self.treated.mean() <= 0.5)
        return in_smaller

    def in_canonical_order(self) -> "Cohort":
        """Sorted by content, so that no result depends on the order of the user's rows."""
        confounders = [column.values for column in reversed(self.adjusted_for)]
        return self.take(np.lexsort([self.cluster, self.in_smaller_arm, self.weight, *confounders, self.outcome]))

    @property
    def binary(self) -> bool:
        return self.event is not None

    def take(self, rows: Ints | Bools) -> "Cohort":
        return replace(
            self,
            rows=self.rows[rows],
            outcome=self.outcome[rows],
            treated=self.treated[rows],
            confounders=tuple(column.take(rows) for column in self.confounders),
            weight=self.weight[rows],
            cluster=self.cluster[rows],
        )


def read_cohort(frame: pd.DataFrame, question: Question, notes: list[str]) -> Cohort:
    headers = [str(header) for header in frame.columns]
    places = {name: place_of(name, headers) for name in question.columns}
    _refuse_two_names_for_one_column(places)
    if frame.empty:
        raise DataError("The data have no rows.\nGive a table with a row for each person.")

    def column(name: str, holds: Holds) -> Column:
        series = frame.iloc[:, places[name]]
        if holds == "codes" and series.dtype.kind in "iu" and name == question.cluster:
            series = series.astype(str).where(series.notna())  # As text, long identifiers keep every digit.
        return read_column(series, name, holds, question.missing_codes.get(name, ()), notes)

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

    outcome = column(question.outcome, "measurements").take(kept)
    values, event = read_outcome(outcome, question)
    confounders = tuple(
        column(name, "codes" if name in question.categorical else "anything").take(kept)
        for name in question.confounders
    )
    for confounder in confounders:
        _refuse_identifier(confounder, declared=confounder.name in question.categorical)
    for measured in (outcome, *confounders):
        notes += _suspected_codes(measured)
    if event is None and len(outcome.counts()[0]) <= _FEW_VALUES:
        notes.append(f"Outcome {quote(outcome.name)} is averaged as a number. It has only {outcome.describe_levels()}.")
    if not confounders:
        notes.append("No confounders were named, so this is a causal effect only if treatment was randomised.")
    rows = np.flatnonzero(kept)
    return Cohort(
        question, rows, values, event, arms.treated[kept], arms.labels, confounders, weight[kept], cluster[kept]
    )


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


def _refuse_identifier(column: Column, declared: bool) -> None:
    if not column.categorical:
        return
    levels, counts = column.counts()
    if len(levels) > MOST_LEVELS or (len(levels) > _FEW_VALUES and 2 * len(levels) > counts.sum()):
        advice = "Take it out of categorical if it is a measurement. " if declared and not column.is_text else ""
        kind = "an identifier or free text" if 2 * len(levels) > counts.sum() else f"past the limit of {MOST_LEVELS:,}"
        raise DataError(
            f"Confounder {quote(column.name)} has {len(levels):,} different values in {counts.sum():,} rows, such as "
            f"{quote(column.label(levels[0]))}: it is {kind}.\n{advice}Take it out of confounders, or group its levels."
        )


def _suspected_codes(column: Column) -> list[str]:
    levels, _ = column.counts()
    if column.labels is not None or not (codes := likely_codes(levels)):
        return []
    name, others, written = quote(column.name), np.setdiff1d(levels, codes), ", ".join(map(as_code, codes))
    return [
        f"Column {name} has {written} among values from {others[0]:g} to {others[-1]:g}, and this was taken at face "
        f"value. If it stands for a gap, add missing_codes = {{ {name} = [{written}] }} to the question."
    ]
