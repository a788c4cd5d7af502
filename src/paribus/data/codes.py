"""Values that stand for a gap: those that the user declares, and those that only look the part."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from paribus.core.arrays import Floats, Ints
from paribus.core.errors import DataError, PlanError
from paribus.core.notes import Count, Note, Private, listed
from paribus.core.wording import quote
from paribus.data.column import Column
from paribus.data.labels import Label
from paribus.data.names import folded
from paribus.data.numbers import as_number, as_text

_CUSTOMARY = re.compile(r"-[1-9]|[789]|-?(9+[6-9]|8{2,}|7{2,})(\.9+)?")
_SEVERAL_NUMBERS = re.compile(r"-?[\d.]+([,; ]+-?[\d.]+)+")


def distinct_values(series: "pd.Series[Any]", name: str) -> tuple[Ints, list[Any]]:
    """Each row's place among them is -1 at a gap."""
    try:
        place, distinct = pd.factorize(series)
    except TypeError:
        raise DataError(f"Column {quote(name)} holds lists or the like.\nGive it one value in each row.") from None
    return place, list(distinct)


def without_codes(series: "pd.Series[Any]", name: str, codes: Sequence[object], notes: list[Note]) -> "pd.Series[Any]":
    if not codes:
        return series
    labels: dict[int, Label] = {}
    if series.dtype.kind in "iuf":
        numbers, texts = series.to_numpy(np.float64, na_value=np.nan), np.array("")
        place = np.arange(len(series))
    else:
        place, distinct = distinct_values(series, name)
        labels = {at: value for at, value in enumerate(distinct) if isinstance(value, Label)}
        written = [*map(as_text, distinct), "nan"]  # A gap's place is -1.
        numbers, texts = np.array([as_number(text) for text in written], float), np.array(list(map(folded, written)))
    gaps, found = np.zeros(len(series), bool), []
    for code in map(as_text, codes):
        if _SEVERAL_NUMBERS.fullmatch(code):
            raise PlanError(
                f"missing_codes has {quote(code)} for {quote(name)}, which is not one number.\n"
                "List each code on its own, with a point as the decimal mark."
            )
        number = as_number(code)
        # Single precision, which Stata uses, holds 999.9 only roughly.
        rough = 0 if number is None or number.is_integer() else 1e-7
        matches = texts == folded(code) if number is None else np.isclose(numbers, number, rtol=rough, atol=0)
        answering = [at for at, label in labels.items() if label.answers_to(code)]
        if labels:
            matches[answering] = True
            if number is not None and matches.sum() > 1:
                raise PlanError(
                    f"missing_codes has {quote(code)} for {quote(name)}, which is the code of one level and the label "
                    f"of another.\nWrite the label in full, such as {quote(labels[answering[0]])}."
                )
        rows = np.broadcast_to(matches, numbers.shape)[place]
        gaps |= rows
        found.append(Note("code", "{code} ({rows})", code=quote(code), rows=Count(int(np.sum(rows)), "row")))
    notes.append(Note("missing_codes", "In {name}, read as gaps: {codes}.", name=quote(name), codes=listed(found)))
    return series.mask(gaps)


def as_code(value: float) -> str:
    return f"{round(value, 3):.15g}"


def is_customary(value: float) -> bool:
    return bool(_CUSTOMARY.fullmatch(as_code(value)))


def likely_codes(values: Floats) -> list[float]:
    """Customary codes that lie well outside the other values, which are distinct and sorted."""
    ends = {*values[:3].tolist(), *values[-3:].tolist()}
    suspects = [value for value in ends if is_customary(value)]
    if not suspects or len(others := np.setdiff1d(values, suspects)) < 2:
        return []
    low, high = others[0], others[-1]
    margin = max((high - low) / 2, 3)
    return sorted(value for value in suspects if not low - margin <= value <= high + margin or value < -4 < 0 <= low)


def suspected_codes(column: Column) -> list[Note]:
    levels, _ = column.counts
    if column.labels is not None or (column.value_labels and column.categorical) or not (codes := likely_codes(levels)):
        return []
    name, others, written = quote(column.name), np.setdiff1d(levels, codes), ", ".join(map(as_code, codes))
    among = Note("range", "among values from {low:g} to {high:g}", low=others[0], high=others[-1])
    return [
        Note(
            "suspected_codes",
            "Column {name} has {codes} {where}, and this was taken at face value. If it stands for a gap, add "
            "missing_codes = {{ {name} = [{codes}] }} to the question.",
            name=name,
            codes=written,
            where=Private(among, "far from its other values"),
        )
    ]
