"""Records as DataFrames."""

from dataclasses import fields
from typing import Any

import pandas as pd

from paribus.core.records import Pattern, Records, Traces


def frame_of(records: Records, kind: Any, *more: str) -> pd.DataFrame:
    """The records of each analysis. A number that may be undefined is NaN, even if none is defined."""
    columns = ["analysis", *(field.name for field in fields(kind)), *more]
    may_be_null = [field.name for field in fields(kind) if field.type in (float | None, int | None)]
    return pd.DataFrame(records, columns=columns).astype(dict.fromkeys(may_be_null, float))


def patterns_frame(patterns: list[Pattern]) -> pd.DataFrame:
    return pd.DataFrame(map(vars, patterns))


def traces_frame(traces: Traces) -> pd.DataFrame:
    sets, iterations = traces.values.shape[:2]
    keys: list[Any] = [range(1, sets + 1), range(1, iterations + 1), traces.variables]
    index = pd.MultiIndex.from_product(keys, names=["dataset", "iteration", "variable"])
    return pd.DataFrame(traces.values.reshape(-1, 2), index, ["mean", "sd"]).reset_index()
