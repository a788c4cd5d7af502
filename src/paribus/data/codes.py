"""Values that stand for a gap: those that the user declares, and those that only look the part."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from paribus.core.arrays import Floats
from paribus.core.errors import PlanError
from paribus.core.wording import counted, listing, quote
from paribus.data.column import Column
from paribus.data.names import folded
from paribus.data.numbers import as_number, as_text

_CUSTOMARY = re.compile(r"-[1-9]|[789]|-?(9+[6-9]|8{2,}|7{2,})(\.9+)?")
_SEVERAL_NUMBERS = re.compile(r"-?[\d.]+([,; ]+-?[\d.]+)+")


def without_codes(series: "pd.Series[Any]", name: str, codes: Sequence[object], notes: list[str]) -> "pd.Series[Any]":
    if not codes:
        return series
    if series.dtype.kind in "iuf":
        numbers, texts = series.to_numpy(np.float64, na_value=np.nan), np.array("")
    else:
        written = [as_text(value) for value in series]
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
        gaps |= matches
        found.append(f"{quote(code)} ({counted(int(np.sum(matches)), 'row')})")
    notes.append(f"In {quote(name)}, read as gaps: {listing(found)}.")
    return series.mask(gaps)


def as_code(value: float) -> str:
    return f"{round(value, 3):.15g}"


def likely_codes(values: Floats) -> list[float]:
    """Customary codes that lie well outside the other values, which are distinct and sorted."""
    ends = {*values[:3].tolist(), *values[-3:].tolist()}
    suspects = [value for value in ends if _CUSTOMARY.fullmatch(as_code(value))]
    if not suspects or len(others := np.setdiff1d(values, suspects)) < 2:
        return []
    low, high = others[0], others[-1]
    margin = max((high - low) / 2, 3)
    return sorted(value for value in suspects if not low - margin <= value <= high + margin or value < -4 < 0 <= low)


def suspected_codes(column: Column) -> list[str]:
    levels, _ = column.counts
    if column.labels is not None or not (codes := likely_codes(levels)):
        return []
    name, others, written = quote(column.name), np.setdiff1d(levels, codes), ", ".join(map(as_code, codes))
    return [
        f"Column {name} has {written} among values from {others[0]:g} to {others[-1]:g}, and this was taken at face "
        f"value. If it stands for a gap, add missing_codes = {{ {name} = [{written}] }} to the question."
    ]
