"""The names of the things that a table's rows are about."""

from typing import Any

import pandas as pd

from paribus.core.records import Measure

FRAMEWORKS = {"generate": "Generate Treatment", "sample": "Sample Treatment"}


def grouped(table: pd.DataFrame, *keys: str) -> list[tuple[tuple[Any, ...], pd.DataFrame]]:
    """In order of first appearance, with None for a key that is null."""
    groups = table.reset_index(drop=True).groupby(list(keys), sort=False, dropna=False, observed=True)
    ordered = sorted(groups, key=lambda group: group[1].index[0])
    return [(tuple(None if pd.isna(part) else part for part in key), rows) for key, rows in ordered]


def measure_title(measure: Any, time: Any) -> str:
    return Measure(measure, None if pd.isna(time) else time).title


def quantity_title(measure: Any, time: Any, contrast: str) -> str:
    if contrast in ("treated", "control"):
        return f"{measure_title(measure, time)} if {contrast}"
    named = f"{measure_title(measure, None)} {contrast}" if pd.notna(measure) and "_" not in contrast else contrast
    return named[0].upper() + named[1:].replace("_", " ") + ("" if pd.isna(time) else f" by {time:.10g}")


def term_names(table: pd.DataFrame) -> list[str]:
    pairs = zip(table["variable"], table["level"], strict=True)
    return [variable if pd.isna(level) else f"{variable}: {level}" for variable, level in pairs]
