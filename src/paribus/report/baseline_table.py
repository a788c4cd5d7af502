"""Table 1: the participants' characteristics, in total and by arm, with their standardised differences."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from paribus.columns.numbers import TRUTHS
from paribus.core.cached import cached_property
from paribus.core.records import Records
from paribus.diagnostics.baseline import FEWEST_TO_SUMMARISE
from paribus.report.blocks import Indented, Table
from paribus.report.layout import count, number, places_for
from paribus.report.naming import grouped_records, records, says_yes
from paribus.report.setting import Setting
from paribus.report.suppression import RARE_LEVELS

_MOST_ARMS_ACROSS = 4  # More would not fit a printed page.
_SKEWED = 0.2  # The distance from the median to the mean, in SDs, past which the median is given.
_TOTAL = None  # The `arm` of the rows for all arms together.


@dataclass(frozen=True)
class Baseline:
    """Of one analysis and outcome. The tables are redacted, and they and the setting are for readers."""

    setting: Setting
    by_arm: pd.DataFrame
    totals: pd.DataFrame
    balance: pd.DataFrame
    sizes: Mapping[str | None, float]  # By each arm's name in `by_arm`. None counts those in no arm.

    def tables(self, title: str, remark: str = "", topic: str = "") -> Iterator[Table]:
        names = list(self.setting.labels)
        for page, places in enumerate(np.array_split(range(len(names)), math.ceil(len(names) / _MOST_ARMS_ACROSS))):
            arms: list[str | None] = [*([] if page else [_TOTAL]), *(names[place] for place in places)]
            extras = {} if page else self._extras
            header = ["Characteristic", *map(self._heading, arms), *extras]
            rows = [row for own in self._variables.values() for row in self._rows(own, arms, list(extras.values()))]
            footnote = "" if page else f"{self._footnote()} {remark}".strip()
            yield Table(title + ", continued" * bool(page), header, rows, footnote, topic=topic, is_continued=page > 0)

    def missing_by_arm(self) -> Table:
        arms, rows = list(self.setting.labels), []
        for (variable,), own in self._variables.items():
            missing = {row["arm"]: row["missing"] for row in own}
            if any(missing[arm] != 0 for arm in arms):
                shares = (None if missing[arm] is None else 100 * missing[arm] / self.sizes[arm] for arm in arms)
                rows.append([variable, *map(_with_percentage, (missing[arm] for arm in arms), shares)])
        header = [self.setting.covariate.capitalize(), *map(self._heading, arms)]
        return Table("Missing values by arm, n (%)", header, rows, topic="missing")

    @cached_property
    def _variables(self) -> dict[tuple[Any, ...], Records]:
        return grouped_records([*records(self.totals), *records(self.by_arm)], "variable")

    @cached_property
    def _balance(self) -> dict[tuple[Any, ...], Records]:
        return grouped_records(records(self.balance), "variable", "level")

    @cached_property
    def _extras(self) -> dict[str, str]:
        """The keys of the columns that follow the arms, by their heading."""
        missing = {"Missing, n": "missing"} if self.by_arm["missing"].ne(0).any() else {}
        if self.balance["after"].isna().all() or self.setting.question.randomised:
            return missing | {"SMD": "before"}
        return missing | {"SMD before": "before", "SMD after": "after"}

    def _heading(self, arm: str | None) -> str:
        size = sum(self.sizes[name] for name in self.setting.labels) if arm is _TOTAL else self.sizes[arm]
        return f"{'Total' if arm is None else self.setting.labels[arm]} (n\u00a0=\u00a0{count(size)})"

    def _rows(self, own: Records, arms: list[str | None], extras: list[str]) -> Iterator[list[str]]:
        variable, levels = own[0]["variable"], grouped_records(own, "level")

        def line(title: str, level: str | None, cells: list[str], is_first: bool = True) -> list[str]:
            missing = count(own[0]["missing"]) if is_first else ""
            more = (missing if key == "missing" else self._difference(variable, level, key) for key in extras)
            return [title, *cells, *more]

        def counts(level: str) -> list[str]:
            by_arm = {row["arm"]: row for row in levels[level,]}
            return [_with_percentage(by_arm[arm]["rows"], by_arm[arm]["percent"]) for arm in arms]

        compared = [level for (level,) in levels if (variable, level) in self._balance]
        if (None,) in levels:
            kind, summaries = _summaries(own)
            yield line(f"{variable}, {kind}", None, [summaries[arm] for arm in arms])
        elif len(levels) == 2 and len(compared) == 1 and (RARE_LEVELS,) not in levels:  # One level says all.
            (level,) = compared
            is_flag = says_yes(level) and any(other == "0" or TRUTHS.get(other.lower()) == 0 for (other,) in levels)
            yield line(f"{variable}, n (%)" if is_flag else f"{variable}: {level}, n (%)", level, counts(level))
        else:
            yield line(f"{variable}, n (%)", None, [""] * len(arms))
            yield from (line(Indented(level), level, counts(level), is_first=False) for (level,) in levels)

    def _difference(self, variable: str, level: str | None, stage: str) -> str:
        """With three or more arms, the largest of those from the control."""
        if not (values := [row[stage] for row in self._balance.get((variable, level), [])]):
            return ""
        return "-" if None in values else number(round(max(values, key=abs), 2) + 0.0, 2)

    def _footnote(self) -> str:
        setting, unit = self.setting, self.setting.unit
        words = ["Values are as recorded, with none imputed, and percentages are of those with a value."]
        if setting.question.weights is not None:
            words.append("Counts are unweighted, and all else uses the sampling weights.")
        if self.sizes[None]:
            words.append(f"{unit.capitalize()}s whose treatment is missing ({count(self.sizes[None])}) are not shown.")
        if self.by_arm.loc[self.by_arm["level"].isna(), "mean"].isna().any():
            words.append(f"A summary of fewer than {FEWEST_TO_SUMMARISE} values is withheld.")
        control, *others = setting.arms
        which = f"{others[0]} minus {control}" if len(others) == 1 else f"the largest of any arm from {control}"
        stages = ", before and after weighting" if "after" in self._extras.values() else ""
        words.append(f"SMD, standardised mean difference ({which}){stages}.")
        if kinds := {_summaries(own)[0] for own in self._variables.values() if own[0]["level"] is None}:
            words.append("SD, standard deviation." * ("mean (SD)" in kinds))
            words.append("IQR, interquartile range, given for skewed variables." * ("median (IQR)" in kinds))
        return " ".join(filter(None, words))


def _with_percentage(people: float | None, percent: float | None) -> str:
    return count(people) + ("" if percent is None or math.isnan(percent) else f" ({percent:.1f})")


def _summaries(rows: Records) -> tuple[str, dict[str | None, str]]:
    """What they are, and each arm's. The total chooses the kind and the decimals, unless it is withheld."""
    if (first := next((row for row in rows if row["sd"] is not None), None)) is None:
        return "mean (SD)", {row["arm"]: "-" for row in rows}
    places = max(places_for(first["sd"], first["mean"], digits=2), int(first["sd"] < 100))
    is_skewed = first["median"] is not None and abs(first["mean"] - first["median"]) > _SKEWED * first["sd"]
    keys = ("median", "q1", "q3") if is_skewed else ("mean", "sd")
    if is_skewed and all((row[key] or 0) % 1 == 0 for row in rows for key in keys):
        places = 0
    form = "{} ({})" if not is_skewed else "{} ({} to {})"
    if is_skewed and all(row[key] is None or row[key] >= 0 for row in rows for key in keys):
        form = "{} ({}\N{EN DASH}{})"
    cells = {row["arm"]: form.format(*(number(row[key], places) for key in keys)) for row in rows}
    withheld = {row["arm"]: "-" for row in rows if row["mean"] is None}
    return "median (IQR)" if is_skewed else "mean (SD)", cells | withheld
