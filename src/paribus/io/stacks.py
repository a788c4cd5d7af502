"""Imputed data sets in one table: which of its rows is which person in which set."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from paribus.columns.column import locate
from paribus.columns.names import folded
from paribus.columns.series import read_column, series_named
from paribus.core.arrays import Ints
from paribus.core.errors import DataError
from paribus.core.wording import counted, quote
from paribus.io.people import identifier_of
from paribus.spec.question import Question

_NUMBERS_ROWS = re.compile(r"x?\.id|_mi_id|_mi")  # As mice and Stata name the row of the original.


@dataclass(frozen=True)
class Stack:
    frame: pd.DataFrame
    sets: dict[int, Ints]  # By its number, the rows of each completed set. Each has the people in one order.
    original: Ints | None = None  # Likewise, those of the incomplete data.

    @classmethod
    def of(cls, frames: Sequence[pd.DataFrame], question: Question) -> "Stack":
        """The frames are a set each, unless the question names a column that numbers the sets."""
        for place, other in enumerate(frames):
            if differing := sorted(map(str, set(other.columns) ^ set(frames[0].columns))):
                raise DataError(
                    f"Only one of the data sets 1 and {place + 1} has the column {quote(differing[0])}.\n"
                    "Give every data set the same columns."
                )
        frame = pd.concat(frames) if len(frames) > 1 else frames[0]
        if question.imputed_set is None:
            number = np.repeat(np.arange(1, len(frames) + 1), list(map(len, frames)))
        else:
            number = _set_numbers(frame, question.imputed_set)
        rows = {int(own): np.flatnonzero(number == own) for own in np.unique(number)}
        if (completed := len(rows.keys() - {0})) < 2:
            raise DataError(
                f"There is {'only one' if completed else 'no'} completed data set, and it takes several to show how "
                "uncertain the imputed values are.\nGive at least two. Or give the incomplete data as one table with "
                "no imputed_set, and paribus imputes them."
            )
        sets = _matched(frame, rows, question)
        original = sets.pop(0, None)
        return cls(frame, sets, original)


def _set_numbers(frame: pd.DataFrame, name: str) -> Ints:
    series = series_named(frame, name)
    column = read_column(series, name, "labels", None, [])
    if (wrong := ~((column.values >= 0) & (column.values % 1 == 0)) | (column.labels is not None)).any():
        row = int(np.argmax(wrong))
        raise DataError(
            f"imputed_set {quote(name)} has {quote(series.iloc[row])} in {locate(frame.index, row)}.\n"
            "Number the completed data sets from 1, and any incomplete original 0."
        )
    return column.values.astype(np.int64)


def _matched(frame: pd.DataFrame, rows: dict[int, Ints], question: Question) -> dict[int, Ints]:
    """By an identifier, or else by the index if that is the same in each set, or else by position."""
    numbering = [place for place, name in enumerate(frame.columns) if _NUMBERS_ROWS.fullmatch(folded(str(name)))]
    identifier = frame.iloc[:, numbering[0]] if numbering else identifier_of(frame, question)
    labels = frame.index.to_flat_index() if identifier is None else identifier
    person = pd.factorize(labels, use_na_sentinel=False)[0]
    # Someone with several rows has them in the same order in each set.
    keys = {number: _with_turn(person[own], len(frame)) for number, own in rows.items()}
    first, *others = rows
    places = {number: keys[number].get_indexer(keys[first]) for number in rows}
    is_stata = identifier is not None and folded(str(identifier.name)) == "_mi_id"
    if is_stata and first == 0 and all(set(keys[number]) == set(keys[others[0]]) <= set(keys[0]) for number in others):
        # In the mlong style, only set 0 has the people with nothing missing.
        return {number: np.where(own < 0, rows[0], rows[number][own]) for number, own in places.items()}
    for number in (number for number in others if len(rows[number]) != len(rows[first])):
        raise DataError(
            f"Data set {first} has {counted(len(rows[first]), 'row')}, and data set {number} has "
            f"{len(rows[number]):,}.\nGive every set all the rows, and choose among them with eligible. If these are "
            "in Stata's mlong style, keep _mi_id, or run mi convert flong."
        )
    if is_stata and first != 0 and identifier is not None and pd.to_numeric(identifier).max() > len(rows[first]):
        raise DataError(
            '"_mi_id" skips some people and there is no set 0, so the sets may hold only the incomplete rows, as in '
            "Stata's mlong style.\nGive set 0 too."
        )
    for number in (number for number in others if (places[number] < 0).any()):
        if identifier is None:
            return rows
        raise DataError(
            f"Data sets {first} and {number} do not have the same people in {quote(identifier.name)}.\n"
            "Give every set the same people. To match rows by their order instead, remove that column."
        )
    return {number: rows[number][own] for number, own in places.items()}


def _with_turn(person: Ints, people: int) -> pd.Index:
    keys: Ints = person + people * pd.Series(person).groupby(person).cumcount().to_numpy()
    return pd.Index(keys)
