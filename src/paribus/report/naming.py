"""The names of the things that a table's rows are about."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from paribus.columns.numbers import TRUTHS
from paribus.core.records import Measure, Records
from paribus.core.wording import listing
from paribus.diagnostics.balance import MISSING
from paribus.report.layout import capitalised, typeset
from paribus.spec.analysis import Analysis
from paribus.spec.plan import DEFAULT_NAME

FRAMEWORKS = {"generate": "Generate Treatment", "sample": "Sample Treatment"}
MEASURE_KEYS = ("measure", "time")  # Rows that share these are on one scale.

POPULATIONS = {
    "all": "everyone analysed",
    "treated": "the treated",
    "control": "the controls",
    "overlap": "the overlap population",
}
ESTIMANDS = {
    "all": "average treatment effect (ATE)",
    "treated": "average treatment effect in the treated (ATT)",
    "control": "average treatment effect in the controls (ATC)",
    "overlap": "average treatment effect in the overlap population (ATO)",
}
_CROSS_FITTING = {True: ", cross-fitted", "outcome": ", outcome model cross-fitted"}


def grouped(table: pd.DataFrame, *keys: str) -> list[tuple[tuple[Any, ...], pd.DataFrame]]:
    """In order of first appearance, with None for a key that is null."""
    groups = table.reset_index(drop=True).groupby(list(keys), sort=False, dropna=False, observed=True)
    ordered = sorted(groups, key=lambda group: group[1].index[0])
    return [(tuple(None if pd.isna(part) else part for part in key), rows) for key, rows in ordered]


def records(table: pd.DataFrame) -> Records:
    """Its rows, with None for a null."""
    columns, cells = list(table.columns), table.to_numpy(object)
    return [dict(zip(columns, row, strict=True)) for row in np.where(pd.isna(cells), np.array(None), cells).tolist()]


def grouped_records(rows: Records, *keys: str) -> dict[tuple[Any, ...], Records]:
    """As `grouped`, which would take most of the time of printing."""
    groups: dict[tuple[Any, ...], Records] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def main_measure(rows: Records) -> Records:
    """The rows of the first measure, at the last horizon."""
    time = max((row["time"] for row in rows if row["time"] is not None), default=None)
    return [row for row in rows if (row["measure"], row["time"]) == (rows[0]["measure"], time)]


def measure_title(measure: Any, time: Any) -> str:
    return Measure(measure, None if pd.isna(time) else time).title


def measure_heading(row: Mapping[Any, Any]) -> str:
    """With the horizon, in words if the table has been through `Display`."""
    return measure_title(row["measure"], None) + _by(row)


def unit_title(row: Mapping[Any, Any]) -> str:
    """What follows the name of a mean or a difference to give its unit, if that is known."""
    if isinstance(row.get("per"), str) and not row.get("contrast", "").endswith("ratio"):
        return f" per {row['per']}"
    if not isinstance(unit := row.get("unit"), str):
        return ""
    return f", {unit}" if row["measure"] == "risk" else f", in {unit}"


def differences_unit(row: Mapping[Any, Any]) -> str:
    """The same, for a heading over both differences and ratios."""
    return f" (differences in {row['unit']})" if row.get("unit") else unit_title(row)


def _by(row: Mapping[Any, Any]) -> str:
    return "" if pd.isna(row["time"]) else f" by {row.get('until') or format(row['time'], '.10g')}"


def keys_to_name(table: pd.DataFrame) -> set[str]:
    """`outcome` if the table has several, and `arm` if it has three or more. Otherwise they go without saying."""
    outcomes, arms = (
        {label for key in keys if key in table for label in table[key].tolist() if isinstance(label, str)}
        for keys in (["outcome"], ["arm", "reference"])
    )
    return {key for key, labels, most in (("outcome", outcomes, 1), ("arm", arms, 2)) if len(labels) > most}


def quantity_title(row: Mapping[Any, Any], named: Collection[str] = ()) -> str:
    """What a row of any table is about. `named` is from `keys_to_name`.

    A table with no column of contrasts holds differences.
    """
    measure, contrast, unit = row["measure"], row.get("contrast", "difference"), unit_title(row)
    per, unit = (unit, "") if unit.startswith(" per") else ("", unit)
    if contrast in ("treated", "control"):
        title = f"{measure_heading(row)}{per} if {row['arm'] if 'arm' in named else contrast}"
    else:
        noun = f"{measure_title(measure, None)} {contrast}" if pd.notna(measure) and "_" not in contrast else contrast
        title = capitalised(noun.replace("_", " ")) + per + _by(row)
        if "arm" in named and pd.notna(row["reference"]):
            title += f", {comparison_title(row)}"
    title += unit
    if pd.notna(row.get("subgroup")):
        title += f", where {row['subgroup']} = {row['level']}"
    return f"{row['outcome']}: {title}" if "outcome" in named else title


def comparison_title(row: Mapping[Any, Any]) -> str:
    return f"{row['arm']} vs {row['reference']}"


def by_comparison(balance: pd.DataFrame) -> pd.DataFrame:
    """With three or more arms, each comparison goes by a name of its own, as if it were an analysis."""
    if "arm" not in keys_to_name(balance):
        return balance
    return balance.assign(analysis=[f"{row['analysis']}: {comparison_title(row)}" for row in records(balance)])


def run_titles(runs: Sequence[tuple[str, str]], outcomes: int) -> list[str]:
    """For pairs of an analysis and an outcome. Each analysis is named once, and alone if it has all the outcomes."""
    by_analysis = {name: [outcome for other, outcome in runs if other == name] for name, _ in runs}
    return [
        name if len(own) == outcomes else f"{name} ({listing(own, most=outcomes)})" for name, own in by_analysis.items()
    ]


def analysis_title(name: str, analysis: Analysis, has_other_arms: bool = False) -> str:
    method = analysis.traits.title + _CROSS_FITTING.get(analysis.cross_fit or False, "")
    trimmed = f", trimmed at {analysis.trim:g}" if analysis.trim else ""
    among = " in those who had one of the two arms" if has_other_arms and analysis.population == "all" else ""
    return f"{name}: {method}, for the {ESTIMANDS[analysis.population]}{among}{trimmed}"


def analysis_name(name: str) -> str:
    """As a sentence calls it."""
    return "the primary analysis" if name == DEFAULT_NAME else f"the analysis “{name}”"


def null_title(analysis: Analysis, as_percentage: bool = False) -> str:
    """Empty for the usual two-sided test of no effect."""
    if not analysis.features & {"margin", "alternative"}:
        return ""
    sides = {"greater": "one-sided, for a difference above", "less": "one-sided, for a difference below"}
    margin = analysis.margin or 0
    amount = typeset(f"{100 * margin:.10g} percentage points") if as_percentage else f"{margin:.10g}"
    return f"{sides.get(analysis.alternative or '', 'two-sided, against a difference of')} {amount}"


def term_names(table: pd.DataFrame) -> list[str]:
    """A flag goes by its variable alone."""
    pairs = list(zip(table["variable"], table["level"], strict=True))
    has_others = {name for name, level in pairs if pd.notna(level) and level != MISSING and not says_yes(level)}
    return [
        variable if pd.isna(level) or (says_yes(level) and variable not in has_others) else f"{variable}: {level}"
        for variable, level in pairs
    ]


def says_yes(level: str) -> bool:
    return level == "1" or TRUTHS.get(level.lower()) == 1
