"""A column in a few words, as an analysis would take it. No value is shown that could point to one person."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from paribus.columns.codes import distinct_values, suspected_codes, without_codes
from paribus.columns.column import Column, locate
from paribus.columns.customary import as_code
from paribus.columns.detection import is_beyond_a_limit
from paribus.columns.labelled import codes_of, labelled_as_missing
from paribus.columns.labels import Label, means_missing
from paribus.columns.numbers import MISSING_TEXTS, as_text, is_number, is_sheet_error, mostly_numbers
from paribus.columns.series import looks_like_date, read_column
from paribus.core.errors import DataError
from paribus.core.limits import MOST_LEVELS
from paribus.core.notes import FEWEST_TO_NAME
from paribus.core.wording import counted, listing, quote
from paribus.intake.categories import names_a_group

_MOST_SHOWN = 12
_PERSONAL = re.compile(
    r"(^|[^a-z])(ids?|seqn|mrn|ssn|nhs|u?subjid|(pat|patient|person|record|pt|p)id|(sur|first|last|fore)?names?"
    r"|initials|e?mail|(tele)?phone|address|zip(code)?|postcode|dob)($|[^a-z])"
)
_IMPERSONAL = re.compile(r"drug|treatment|arm|group|site|cent(re|er)|clinic\W|clinic_|hospital|region")


class Sketch(NamedTuple):
    words: str
    may_be_categories: bool = False  # Whether its numbers look like codes.
    suspected_codes: tuple[float | str, ...] = ()  # Values that look as if they stand for a missing value.
    may_be_amounts: bool = False  # Whether it is categories only by its value labels.


def sketch(series: "pd.Series[Any]", name: str) -> Sketch:
    missing = int(series.isna().sum())
    if missing == len(series):
        return Sketch("empty")
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    personal = bool(_PERSONAL.search(words)) and not _IMPERSONAL.match(words)
    if series.dtype.kind in "mM":
        found = Sketch("dates" if series.dtype.kind == "M" else "durations")
    elif texts := _too_many_texts(series):
        found = Sketch(f"text with {texts:,} different values, too many to adjust for")
    else:
        try:
            column = read_column(series, name, "anything", None, [])
            found, missing = _usable(column, personal), int(column.missing.sum())
        except DataError:
            found = _unusable(series, name)
    return found._replace(
        words=f"{found.words}; {counted(missing, 'missing value') if missing else 'no missing values'}"
    )


def _too_many_texts(series: "pd.Series[Any]") -> int:
    """Their number, if it is past the limit. This spares reading each of a million identifiers."""
    if pd.api.types.infer_dtype(series) != "string":
        return 0
    distinct = series.dropna().unique()
    readable = sum(is_number(text) or looks_like_date(text) for text in map(as_text, distinct[:MOST_LEVELS]))
    return len(distinct) if len(distinct) > MOST_LEVELS > 2 * readable else 0


def _usable(column: Column, personal: bool) -> Sketch:
    levels, counts = column.counts
    whole = bool((levels % 1 == 0).all())
    different = f"{len(levels):,} different values"
    if len(levels) > _MOST_SHOWN and whole and len(levels) == counts.sum() > 100:
        return Sketch("all different, as an identifier is")
    if personal and (column.is_text or whole):
        return Sketch(f"{different}, not shown since they may identify people")
    if column.categorical and len(levels) > max(FEWEST_TO_NAME, min(MOST_LEVELS, counts.sum() / 2)):
        return Sketch(f"text with {different}, too many to adjust for")
    unknown = tuple(label.code for label in column.value_labels.values() if means_missing(label))
    labelled = column.categorical and bool(column.value_labels) and not column.is_text
    if column.categorical and len(levels) > 2 * _MOST_SHOWN:  # Names repeat too, if people have several rows.
        return Sketch(f"{len(levels):,} categories", suspected_codes=unknown, may_be_amounts=labelled)
    if column.has_levels:
        kind = {1: "constant", 2: "binary"}.get(len(levels), f"{len(levels):,} categories")
        return Sketch(f"{kind}: {_levels(column)}", suspected_codes=unknown, may_be_amounts=labelled)
    codes = () if len(levels) == counts.sum() else tuple(suspected_codes(column))
    if len(levels) <= _MOST_SHOWN and whole and np.abs(levels).max() < 10_000:
        return Sketch(f"whole numbers: {_levels(column)}", True, codes)
    # Two digits show the scale, and are nobody's own.
    low, high = (f"{float(f'{value:.2g}'):.15g}" for value in np.setdiff1d(levels, codes)[[0, -1]])
    apart = f", and {listing(map(as_code, codes))}" if codes else ""
    kind = "whole numbers" if whole else "numbers"
    return Sketch(f"{kind} from about {low} to {high}{apart}", whole and names_a_group(column.name), codes)


def _levels(column: Column) -> str:
    def written(value: float) -> str:
        if value in column.value_labels and not column.is_text:
            return f"{value:.15g} = {quote(column.label(value))}"
        return column.label(value) if column.labels is None else quote(column.label(value))

    levels, counts = column.counts
    harmless = (np.abs(levels) < 10_000) & (not column.is_text and len(levels) <= _MOST_SHOWN)
    showable = np.flatnonzero((counts >= FEWEST_TO_NAME) | harmless)
    shown = np.sort(showable[np.argsort(-counts[showable], kind="stable")[:_MOST_SHOWN]])
    words = [f"{written(levels[place])} ({counts[place]:,})" for place in shown]
    if rest := len(levels) - len(shown):
        words.append(f"{counted(rest, 'rarer level')} ({counts.sum() - counts[shown].sum():,})")
    return ", ".join(words)


def _unusable(series: "pd.Series[Any]", name: str) -> Sketch:
    """The refusal itself would quote a cell, which may be anybody's."""
    try:
        place, distinct = distinct_values(series, name)
    except DataError:
        return Sketch("lists or the like, which cannot be used")
    if (codes := codes_of(distinct)) is not None:
        labels = {float(value.code): value for value in distinct if isinstance(value, Label)}
        if missing := labelled_as_missing(labels, np.unique(codes)):
            found = listing(f"{as_code(code)} = {quote(labels[code])}" for code in missing)
            return Sketch(f"{_without(series, name, missing)}, and {found}", suspected_codes=tuple(missing))
    texts, counts = [as_text(value) for value in distinct], np.bincount(place[place >= 0])
    present = np.array([text not in MISSING_TEXTS for text in texts])
    if not present.any():
        return Sketch("empty")
    if mostly_numbers(np.array([looks_like_date(text) for text in texts])[present], counts[present]):
        return Sketch("dates")
    numeric = np.array([is_number(text) for text in texts])
    numbers = mostly_numbers(numeric[present], counts[present])
    odd = present & (~numeric if numbers else np.array([is_sheet_error(text) for text in texts]))
    if not odd.any():
        return Sketch(f"{present.sum():,} different values that need mending; an analysis that uses them says how")
    rows, kind = np.flatnonzero(odd[place] & (place >= 0)), "numbers" if numbers else "text"
    strays = [texts[at] for at in np.flatnonzero(odd)]
    if numbers and any(map(is_beyond_a_limit, strays)):
        return Sketch("numbers, some of them beyond a detection limit, which need numbers in their place")
    blanks = tuple(text for text in strays if len(text) <= 15 and means_missing(text))[:_MOST_SHOWN]
    shown = [quote(text) for text in strays if text in blanks or is_sheet_error(text)]
    return Sketch(
        f"{kind}, with {listing(shown, 'or') if len(shown) == len(strays) else 'other text'} in "
        f"{counted(len(rows), 'row')} from {locate(series.index, rows[0])}",
        suspected_codes=blanks,
    )


def _without(series: "pd.Series[Any]", name: str, codes: list[float]) -> str:
    return sketch(without_codes(series, name, codes, []), name).words.rpartition(";")[0] or "empty"
