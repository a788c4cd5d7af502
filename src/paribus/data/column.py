"""One column of the user's table as an array of numbers, read strictly."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.errors import DataError
from paribus.core.wording import counted, listing, quote
from paribus.data.names import folded
from paribus.data.numbers import GAPS, is_number
from paribus.data.spellings import group_spellings

_TRUTHS = {"no": 0, "yes": 1, "n": 0, "y": 1, "false": 0, "true": 1}
_DATE = re.compile(r"\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4}.*|\d{1,2}[A-Za-z]{3}\d{4}")
_WITH_UNIT = re.compile(r"[$€£]?\s*-?[\d.,]+\s*[%$€£°A-Za-z/]*")
_MOST_DOSES = 10  # Up to this many numbers with a unit, such as "10 mg", make sense as categories.
_LARGEST = 1e100  # Squares of larger numbers, times weights, would overflow.


@dataclass(frozen=True)
class Column:
    """`values` is NaN at a gap. For text, it holds each row's place in `labels`."""

    name: str
    values: Floats
    labels: tuple[str, ...] | None = None
    categorical: bool = False
    respelled: tuple[tuple[str, ...], ...] = ()  # Sets of texts that were read as one level.

    @property
    def gaps(self) -> Bools:
        return np.isnan(self.values)

    @property
    def is_text(self) -> bool:
        return self.labels is not None and self.categorical

    def take(self, rows: Ints | Bools) -> "Column":
        return replace(self, values=self.values[rows])

    def counts(self) -> tuple[Floats, Ints]:
        return np.unique(self.values[~self.gaps], return_counts=True)

    def label(self, value: float) -> str:
        return f"{value:.15g}" if self.labels is None else self.labels[int(value)]

    def describe_levels(self) -> str:
        levels = zip(*self.counts(), strict=True)
        return listing(f"{quote(self.label(value))} ({counted(count, 'row')})" for value, count in levels)

    def value_of(self, level: object) -> float | None:
        """The value that a level stands for, as a user may write it."""
        text = _as_text(level)
        if self.labels is not None and self.categorical:
            alike = [label for label in self.labels if folded(label) == folded(text)]
            found = text if text in self.labels else alike[0] if len(alike) == 1 else None
            return None if found is None else self.labels.index(found)
        return _number(text) if text.lower() not in _TRUTHS else _TRUTHS[text.lower()]


def _as_text(value: object) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return f"{value:.0f}" if whole else str(value).strip()


def _number(text: str) -> float | None:
    if "," not in text and is_number(text, "."):
        return float(re.sub(r"[^-+.\deE]", "", text.replace("\u2212", "-")))
    return np.inf if text.lower().lstrip("+-") in ("inf", "infinity") else None


def locate(index: pd.Index, row: int) -> str:
    return f"row {row + 1} ({'line' if index.name == 'line' else 'index'} {quote(index[row])[1:-1]})"


def read_column(series: "pd.Series[Any]", name: str, codes: Sequence[object] = (), categorical: bool = False) -> Column:
    """`codes` are values that stand for a gap. Only a `categorical` column may mix numbers and text."""
    categorical = categorical or isinstance(series.dtype, pd.CategoricalDtype)
    if series.dtype.kind in "iuf":
        values = series.to_numpy(np.float64, na_value=np.nan, copy=True)
        coded = [number for code in codes if (number := _number(_as_text(code))) is not None]
        values[np.isin(values, coded)] = np.nan
        column = Column(name, values, None, categorical)
    elif series.dtype.kind in "mMc":
        raise DataError(
            f"Column {quote(name)} holds {series.dtype} values.\nTurn it into a number, such as a year or days."
        )
    else:
        column = _from_text(series, name, {_as_text(code) for code in codes}, categorical)
    if (huge := np.flatnonzero(np.abs(column.values) > _LARGEST)).size:
        raise DataError(
            f"Column {quote(name)} has the infinite or absurd value {quote(series.iloc[huge[0]])} in "
            f"{locate(series.index, huge[0])}.\nCorrect it, or leave the cell empty."
        )
    if column.gaps.all():
        raise DataError(f"Column {quote(name)} is empty.\nFill it, or leave it out of the question.")
    return column


def _from_text(series: "pd.Series[Any]", name: str, codes: set[str], categorical: bool) -> Column:
    try:
        row_code, distinct = pd.factorize(series)
    except TypeError:
        raise DataError(f"Column {quote(name)} holds lists or the like.\nGive it one value in each row.") from None
    texts = [_as_text(value) for value in distinct]
    coded = {_number(code) for code in codes} - {None}
    present = {text for text in texts if text and text not in codes and _number(text) not in coded}
    words = present.difference(GAPS)

    def column(value_of: dict[str, Any], labels: tuple[str, ...] | None, categories: bool) -> Column:
        # A gap's code is -1, which picks the NaN at the end.
        values = np.array([*(value_of.get(text, np.nan) for text in texts), np.nan], np.float64)
        return Column(name, values[row_code], labels, categories)

    if words and all(text.lower() in _TRUTHS for text in words):
        spelled = {_TRUTHS[text.lower()]: text.lower() for text in sorted(words)}
        labels = (spelled.get(0, "no"), spelled.get(1, "yes"))
        return column({text: _TRUTHS[text.lower()] for text in words}, labels, False)
    numbers = {text: _number(text) for text in words}
    if None not in numbers.values() and len(set(numbers.values())) >= len(words) * categorical:
        return column(numbers, None, categorical)
    if not categorical:
        _refuse_damaged_numbers(series, name, texts, row_code, words)
    rows_with = Counter[str]()
    for text, rows in zip(texts, np.bincount(row_code[row_code >= 0]).tolist(), strict=True):
        rows_with[text] += rows
    levels = group_spellings(name, {text: rows_with[text] for text in present}, declared=categorical)
    places = {text: place for place, spellings in enumerate(levels) for text in spellings}
    respelled = tuple(tuple(spellings) for spellings in levels if len(spellings) > 1)
    return replace(column(places, tuple(spellings[0] for spellings in levels), True), respelled=respelled)


def _refuse_damaged_numbers(
    series: "pd.Series[Any]", name: str, texts: list[str], row_code: Ints, words: set[str]
) -> None:
    """Text that is really a measurement must not become categories."""
    rows_with = np.bincount(row_code[row_code >= 0], minlength=len(texts))
    counted_in = np.array([text in words for text in texts])
    numeric = counted_in & np.array([is_number(text) for text in texts])

    def refuse(culprits: Bools, finding: str, advice: str) -> None:
        row = int(np.argmax(culprits[row_code] & (row_code >= 0)))
        raise DataError(
            f"Column {quote(name)} {finding} {quote(texts[row_code[row]])} in {locate(series.index, row)}.\n{advice}"
        )

    if_categories = "If the column holds categories, list it under categorical."
    digits = sum(is_number(text) for text in words)
    if digits and (2 * rows_with[numeric].sum() > rows_with[counted_in].sum() or 2 * digits > len(words)):
        if (others := counted_in & np.array([not is_number(text) for text in texts])).any():
            advice = f"Correct it, or name it in missing_codes if it stands for a gap. {if_categories}"
            refuse(others, "holds numbers, but has", advice)
        commas = np.array(["," in text for text in texts])
        refuse(
            commas,
            "holds numbers written with commas, such as",
            "Write them all with a decimal point and no other mark.",
        )
    if all(_DATE.fullmatch(text) for text in words):
        refuse(counted_in, "holds dates, such as", f"Turn them into numbers, such as years or days. {if_categories}")
    if len(words) > _MOST_DOSES and all(_WITH_UNIT.fullmatch(text) for text in words):
        refuse(counted_in, "holds numbers with a unit, such as", f"Remove the unit. {if_categories}")
