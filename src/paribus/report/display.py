"""A result as its readers meet it: variables under their labels, risks as percentages, and times with their unit."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from paribus.columns.names import folded
from paribus.columns.numbers import TRUTHS, as_number
from paribus.core.cached import cached_property
from paribus.core.notes import Note
from paribus.core.wording import quote
from paribus.diagnostics.flow import arm_columns
from paribus.report.by_outcome import Part
from paribus.report.rare_labels import ARM_KEYS
from paribus.report.setting import Setting
from paribus.spec.count import Count
from paribus.spec.question import Question

_UNITS = "hours|days|weeks|months|years"
# A name says its unit only in a usual form, so that "Five years survival" is not taken to be in years.
_NAMES_A_UNIT = re.compile(
    rf"(?:.*(?:\bin |, ?|\(|\[|_|person[ -]))?(?P<last>{_UNITS})[)\]]?"
    rf"|(?P<first>{_UNITS})[ _](?:to|until|since|from|of)[ _].*"
)
_LONGEST_IN_AN_ARM = 24  # A longer label of the treatment gives way to its column's name.
_SCALED = ("estimate", "se", "lower", "upper", "monte_carlo_error", "error")


def names_for(question: Question, in_file: object) -> dict[str, str]:
    """Each column's label, from the question or else the file. No two are alike, since they key the rows of tables."""
    own = {folded(str(name)): label for name, label in in_file.items()} if isinstance(in_file, Mapping) else {}
    columns = dict.fromkeys([*question.columns, *question.identifier, *question.derive, *question.in_expressions])
    names = {name: " ".join(str(question.labels.get(name) or own.get(folded(name)) or "").split()) for name in columns}
    names = {name: label or name for name, label in names.items()}
    while max((times := Counter(names.values())).values()) > 1:
        names = {
            name: f"{label} ({name})" if times[label] > 1 and label != name else label for name, label in names.items()
        }
    return names


def time_unit_of(question: Question, names: Mapping[str, str], notes: Iterable[Note]) -> str | None:
    """For a question with one outcome: the unit that its dates were read in, or that its time's name or label says."""
    (outcome,) = question.outcomes
    if isinstance(outcome, str):
        return None
    if isinstance(outcome, Count):
        column = outcome.person_time
    else:
        column = outcome.time or outcome.exit
        for note in notes:
            if note.code == "days" and note.says(name=quote(column)):
                return "days"
            is_its_origin = note.code == "time_origin" and note.says(entry=quote(outcome.entry), exit=quote(column))
            if is_its_origin and re.fullmatch(_UNITS, unit := str(dict(note.values)["unit"])):
                return unit
    for text in (names[column], column) if column else ():
        if found := _NAMES_A_UNIT.fullmatch(folded(text)):
            return found["last"] or found["first"]
    return None


@dataclass(frozen=True)
class Display:
    settings: Sequence[Setting]  # One for each outcome.

    @cached_property
    def arms(self) -> dict[str, str]:
        """By label. A code such as 1 or yes does not stand by itself."""
        setting = self.settings[0]
        column, arms = setting.question.treatment, setting.arms
        if len(arms) == 2 and any(as_number(arm) is not None or arm.lower() in TRUTHS for arm in arms):
            name = setting.name(column) if len(setting.name(column)) <= _LONGEST_IN_AN_ARM else column
            return {arm: f"{name} = {arm}" for arm in arms}
        return {arm: arm if as_number(arm) is None or f"Arm {arm}" in arms else f"Arm {arm}" for arm in arms}

    def setting(self, setting: Setting) -> Setting:
        return replace(setting, arms=tuple(self.arms.values()), is_for_readers=True)

    def part(self, part: Part) -> Part:
        tables = {name: self.table(table) for name, table in part.tables.items()}
        return Part(self.setting(part.setting), part.analyses, tables)

    def table(self, table: pd.DataFrame) -> pd.DataFrame:
        name = self.settings[0].name
        table = self._with_units(table) if {"measure", "time"} <= set(table.columns) else table
        changes: dict[str, Any] = {key: name for key in ("outcome", "variable", "subgroup") if key in table}
        if "missing" in table and "variable" not in table:
            changes["missing"] = lambda columns: tuple(map(name, columns))
        if len(self.arms) > 2 or "reference" in table:  # Otherwise two arms go by their parts.
            changes |= {key: lambda arm: self.arms.get(arm, arm) for key in ARM_KEYS if key in table}
        table = table.assign(**{key: table[key].map(new, na_action="ignore") for key, new in changes.items()})
        old, new = (arm_columns(list(arms)).values() for arms in (self.arms, self.arms.values()))
        return table.rename(columns=dict(zip(old, new, strict=True))) if len(self.arms) > 2 else table

    def _with_units(self, table: pd.DataFrame) -> pd.DataFrame:
        """It gains `until`, the horizon in words, and `unit`, that of a mean or a difference."""
        settings = {setting.question.outcome_name: setting for setting in self.settings}
        own = [settings[outcome] for outcome in table["outcome"]]
        until = [None if pd.isna(time) else one.time_title(time) for one, time in zip(own, table["time"], strict=True)]
        table = table.assign(until=pd.Series(until, table.index, object))
        if "contrast" not in table or "statistic" in table:
            return table
        units = [_unit(*row) for row in zip(own, table["measure"], table["contrast"], strict=True)]
        table["unit"] = pd.Series(units, table.index, object)
        scaled = table["per"] if "per" in table else [None] * len(table)
        rates = (
            _per(one, per) if name == "rate" else None
            for one, name, per in zip(own, table["measure"], scaled, strict=True)
        )
        table["per"] = pd.Series(rates, table.index, object)
        times = 1 + 99 * table["unit"].isin(["%", "percentage points"])
        return table.assign(**{key: table[key] * times for key in _SCALED if key in table})


def _per(setting: Setting, scaled: object) -> str:
    """The person-time of a rate. `scaled` is that of `in_readable_units`, if it has scaled the rate."""
    (outcome,) = setting.question.outcomes
    assert isinstance(outcome, Count)
    many = isinstance(scaled, str)
    unit = f"person-{setting.time_unit}" if setting.time_unit else "units"
    of = "" if setting.time_unit else f" of {setting.name(outcome.person_time or '')}"
    return f"{str(scaled).split()[0]} {unit}{of}" if many else unit.removesuffix("s") + of


def _unit(setting: Setting, measure: str, contrast: str) -> str | None:
    if contrast.endswith("ratio"):
        return None
    if measure == "risk":
        return "percentage points" if contrast == "difference" else "%"
    return setting.time_unit if measure in ("rmst", "time_lost") else None
