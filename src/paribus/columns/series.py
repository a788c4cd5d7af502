"""Reading a pandas column strictly: numbers stay numbers, and nothing becomes a category by accident."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from paribus.columns import detection
from paribus.columns.codes import distinct_values, without_codes
from paribus.columns.column import Column, Holds, locate
from paribus.columns.labelled import blank_levels_note, codes_of, labelled_column
from paribus.columns.labels import Label
from paribus.columns.names import folded, place_of
from paribus.columns.numbers import (
    MERGED,
    MISSING_TEXTS,
    MISSING_WORDS,
    TRUTHS,
    UNCALCULATED,
    UNREAD,
    as_number,
    as_text,
    is_number,
    is_sheet_error,
    mostly_numbers,
)
from paribus.columns.spellings import group_spellings
from paribus.core.arrays import Bools, Ints
from paribus.core.errors import DataError
from paribus.core.notes import Note, level, listed
from paribus.core.wording import quote

_MENDS = {
    MERGED: "Unmerge the cells, and give each row its own value.",
    UNCALCULATED: "It is a formula that was never worked out. Open the workbook in Excel and save it again.",
    UNREAD: "In R, make it numbers, text, a factor, dates, or times with a time zone.",
}
_DATE = re.compile(r"\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4}.*|\d{1,2}[A-Za-z]{3}\d{4}")
_WITH_UNIT = re.compile(r"[$€£]?\s*-?[\d.,]*\d\s*([^\d\s-].*)?")
_MOST_DOSES = 10  # Up to this many numbers with a unit, such as "10 mg", make sense as categories.
_LARGEST = 1e60  # Fourth powers of larger numbers, times weights, would overflow.


def read_column(
    series: "pd.Series[Any]", name: str, holds: Holds, codes: Sequence[object] | None, notes: list[Note]
) -> Column:
    """`codes` stand for a missing value. An empty list says that every value is real."""
    if series.dtype.kind in "mMc":
        raise DataError(f"Column {quote(name)} holds {series.dtype} values.\nTurn them into numbers with derive.")
    if series.dtype.kind not in "iufb" and holds not in ("labels", "codes"):
        _refuse_blanking_a_limit(series, name, codes or ())
    series = without_codes(series, name, codes or (), notes)
    if series.dtype.kind in "iuf" or pd.api.types.infer_dtype(series) == "floating":  # Its texts may have been codes.
        plain = (
            isinstance(series.dtype, np.dtype) and series.dtype.kind != "O"
        )  # It needs no search for missing values.
        values = np.array(series.values, np.float64) if plain else series.to_numpy(np.float64, True, np.nan)
        column = Column(name, values, None, holds == "codes")
    else:
        column = _from_text(series, name, holds, codes is not None and not codes, notes)
    if (huge := np.flatnonzero(np.abs(column.values) > _LARGEST)).size:
        raise DataError(
            f"Column {quote(name)} has the infinite or absurd value {quote(series.iloc[huge[0]])} in "
            f"{locate(series.index, huge[0])}.\nCorrect it, as by taking no logarithm of 0. Empty the cell only if the "
            "value is not known."
        )
    if column.missing.all():
        raise DataError(f"Column {quote(name)} is empty.\nFill it, or leave it out of the question.")
    return column


def _refuse_blanking_a_limit(series: "pd.Series[Any]", name: str, codes: Sequence[object]) -> None:
    limits = {folded(code) for code in codes if isinstance(code, str) and detection.is_beyond_a_limit(code)}
    for text in map(as_text, distinct_values(series, name)[1] if limits else ()):
        if folded(text) in limits:
            finding = f"In {quote(name)}, {quote(text)} is listed as a missing value, but it marks a detection limit."
            raise DataError(finding, detection.ADVICE)


def _from_text(series: "pd.Series[Any]", name: str, holds: Holds, all_real: bool, notes: list[Note]) -> Column:
    row_code, distinct = distinct_values(series, name)
    typed = isinstance(series.dtype, pd.CategoricalDtype) and holds != "amounts"
    if (codes := codes_of(distinct)) is not None:
        return labelled_column(name, distinct, codes, row_code, holds, typed, all_real, notes)
    if typed and holds == "measurements":  # It may owe its dtype to the labels of values that are now missing.
        typed = not any(isinstance(level, Label) for level in series.cat.categories)
    texts = [as_text(value) for value in distinct]
    for place, text in enumerate(texts):
        if is_sheet_error(text):
            raise DataError(
                f"Column {quote(name)} has the spreadsheet error {quote(text)} in "
                f"{locate(series.index, int(np.argmax(row_code == place)))}.\n"
                + _MENDS.get(text, "Correct it, or name it in missing_codes if it stands for a missing value.")
            )
    rows_with = Counter[str]()
    for text, rows in zip(texts, np.bincount(row_code[row_code >= 0]).tolist(), strict=True):
        rows_with[text] += rows
    del rows_with[""]
    numbers = {text: as_number(text) for text in rows_with if text not in MISSING_TEXTS}

    def column(value_of: dict[str, Any], labels: tuple[str, ...] | None, categorical: bool) -> Column:
        # A missing value's code is -1, which picks the NaN at the end.
        values = np.array([*(value_of.get(text, np.nan) for text in texts), np.nan], np.float64)
        of_texts = (value for value in distinct if isinstance(value, Label) and isinstance(value.code, str))
        value_labels = {value_of[label]: label for label in of_texts if label in value_of}
        return Column(name, values[row_code], labels, categorical, value_labels=value_labels)

    truths = {text: TRUTHS.get(text.lower(), number) for text, number in numbers.items()}
    if set(truths.values()) <= {0, 1} and None in numbers.values() and rows_with.keys().isdisjoint(MISSING_WORDS):
        spelled = {truths[text]: text.lower() for text in sorted(truths)}
        return column(truths, (spelled.get(0, "no"), spelled.get(1, "yes")), False)
    if None not in numbers.values() and (holds != "codes" or len(set(numbers.values())) == len(numbers)):
        return column(numbers, None, holds == "codes" or typed)

    if holds not in ("labels", "codes"):
        _refuse_damaged_numbers(series, name, texts, row_code, holds)
    levels = group_spellings(name, rows_with, declared=holds in ("labels", "codes"))
    for spellings in [spellings for spellings in levels if len(spellings) > 1][:10]:
        which = listed(level(text, rows_with[text]) for text in spellings)
        notes.append(Note("spellings", "In {name}, {which} were read as one level.", name=quote(name), which=which))
    if blanks := [level(text, rows) for text, rows in rows_with.items() if text in MISSING_TEXTS]:
        notes.append(blank_levels_note(name, blanks))
    places = {text: place for place, spellings in enumerate(levels) for text in spellings}
    return column(places, tuple(spellings[0] for spellings in levels), True)


def looks_like_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def _refuse_damaged_numbers(
    series: "pd.Series[Any]", name: str, texts: list[str], row_code: Ints, holds: Holds
) -> None:
    present = np.array([text not in MISSING_TEXTS for text in texts])
    numeric = np.array([is_number(text) for text in texts])
    words = {text for text in texts if text not in MISSING_TEXTS}
    otherwise = " If the column holds categories, list it under categorical." * (holds == "anything")

    def refuse(culprits: Bools, finding: str, advice: str) -> NoReturn:
        row = int(np.argmax(culprits[row_code] & (row_code >= 0)))
        place = locate(series.index, row)
        raise DataError(
            f"Column {quote(name)} {finding} {quote(texts[row_code[row]])} in {place}.\n{advice}{otherwise}"
        )

    if mostly_numbers(numeric[present], np.bincount(row_code[row_code >= 0])[present]):
        if (limits := np.array([detection.is_beyond_a_limit(text) for text in np.where(numeric, "", texts)])).any():
            refuse(limits, "holds numbers, but marks a detection limit or a cap with", detection.ADVICE)
        if (unsure := np.isin(texts, detection.NOT_DONE_OR_NOT_DETECTED)).any():
            advice = "If it means not done, empty those cells. It may instead mean below a detection limit."
            refuse(unsure, "holds numbers, but has", f"{advice} {detection.ADVICE}")
        if (others := present & ~numeric).any():
            advice = "Correct it, or name it in missing_codes if it means that the value is not known."
            refuse(others, "holds numbers, but has", advice)
        commas = np.array(["," in text for text in texts])
        refuse(
            commas,
            "holds numbers written with commas, such as",
            "Write them with a decimal point and no separator of thousands.",
        )
    if all(map(looks_like_date, words)):
        refuse(present, "holds dates, such as", "Turn them into numbers, such as years or days, with derive.")
    if len(words) > _MOST_DOSES and all(_WITH_UNIT.fullmatch(text) for text in words):
        refuse(present, "holds numbers with a unit, such as", "Convert them all to one unit, and then remove it.")


def series_named(frame: pd.DataFrame, name: str) -> "pd.Series[Any]":
    return frame.iloc[:, place_of(name, list(map(str, frame.columns)))]
