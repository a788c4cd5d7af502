"""A simulation's tables, from the DataFrames that users hold."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from paribus.core.wording import counted, printable, quote
from paribus.report.blocks import Block, Paragraph, Table
from paribus.report.layout import count, limits, number, places_for
from paribus.report.naming import FRAMEWORKS, POPULATIONS, grouped_records, keys_to_name, quantity_title, records
from paribus.simulation.judging import BROKEN, HOLDS, NO_TRUTH, OPEN
from paribus.simulation.keys import QUANTITY_KEYS, Condition, condition_title, varying
from paribus.simulation.performance import null_of
from paribus.simulation.sample_size import SEARCH
from paribus.simulation.scenarios import APART
from paribus.simulation.stored import StoredStudy
from paribus.spec.plasmode import BASE

Tables = Mapping[str, pd.DataFrame]

_MOST_ACROSS = 4  # Analyses.


def summary(question: str, verdict: str, tables: Tables, power: float | None) -> list[Block]:
    """The start of a report, and all that a notebook shows."""
    return [
        Paragraph(question),
        Paragraph(verdict, "Verdict.", "key"),
        *main_tables(tables, power, tables["intervals"]),
    ]


def main_tables(tables: Tables, power: float | None, intervals: pd.DataFrame | None = None) -> list[Table]:
    base = tables["performance"][tables["performance"]["scenario"] == BASE]
    found = [*sample_size_table(tables, power), *findings_tables(tables["judgements"])]
    return [
        *found,
        *differences_tables(base, intervals)[: 1 if intervals is not None else 2],
        *confounding_table(tables["confounding"]),
    ]


def estimand_of(keys: Mapping[str, Any]) -> str:
    """In whom the effect of an analysis, as a plan holds it, is estimated."""
    return POPULATIONS[keys.get("population", "all")] + (f", trimmed at {keys['trim']:g}" if keys.get("trim") else "")


def size_sentences(sizes: pd.DataFrame, study: StoredStudy, named: set[str]) -> dict[str, list[str]]:
    """By analysis, for each of the base's effects."""
    sentences, power = dict[str, list[str]](), study.power or 0
    for row in (row for row in records(sizes) if row["scenario"] == BASE and row["n"] is not None):
        null, alpha = null_of(row | {"contrast": "difference"}, study.nulls), 100 * (1 - study.levels[row["analysis"]])
        test = f"two-sided at {alpha:.3g}%" if null.alternative == "two_sided" else f"one-sided at {alpha / 2:.3g}%"
        test += f", against a margin of {null.margin:g}" * bool(null.margin)
        effect = "" if row["effect"] is None else f" at an effect of {row['effect']:g}"
        sentences.setdefault(row["analysis"], []).append(
            f"For {100 * power:g}% power{effect} ({quantity_title(row, named)}; {test}), {quote(row['analysis'])} "
            f"needs {row['n']:,} participants in all (95% Monte Carlo interval {row['lower']:,} to {row['upper']:,})."
        )
    return sentences


def sample_size_table(tables: Tables, power: float | None) -> Iterator[Table]:
    if power is None or (sizes := tables["sample_size_by_difference"]).empty:
        return
    named, rows = keys_to_name(tables["performance"]), list[list[str]]()
    judged = records(first_framework(tables["judgements"]))
    broken = {tuple(row[key] for key in SEARCH) for row in judged if row["finding"] in BROKEN}
    for own in grouped_records(records(sizes), "measure", "time", "outcome", "arm", "reference").values():
        rows.append([quantity_title(own[0], named)])
        for row in own:
            size = count(row["n"]) + " (it breaks)" * (tuple(row[key] for key in SEARCH) in broken)
            interval = "-" if row["n"] is None else f"{row['lower']:,} to {row['upper']:,}"
            rows.append([row["analysis"], condition_title(row, ["effect"]), size, interval])
    header = ["Analysis", "Scenario", "Participants", "95% Monte Carlo interval"]
    footnote = "Participants are in all arms, before drop-out. The size of an analysis that breaks is not to be used."
    yield Table(f"Sample size for {100 * power:g}% power", header, rows, footnote, worded=2)


def first_framework(judgements: pd.DataFrame) -> pd.DataFrame:
    """Each analysis's finding in each condition, with that condition's `title`."""
    table, keys = judgements.drop_duplicates(["analysis", *Condition._fields]), varying(judgements, "analysis")
    return table.assign(title=[condition_title(row, keys) for row in records(table)])


def findings_tables(judgements: pd.DataFrame) -> Iterator[Table]:
    """None if there is only one condition."""
    table = first_framework(judgements)
    if table["title"].nunique() < 2:
        return
    names, by_title = list(table["analysis"].unique()), grouped_records(records(table), "scenario", "title")
    footnote = "Each cell has the finding, with the coverage in brackets."
    for start in range(0, len(names), _MOST_ACROSS):
        shown, rows = names[start : start + _MOST_ACROSS], list[list[str]]()
        for (scenario, title), own in by_title.items():
            cells = {row["analysis"]: _finding(row) for row in own}
            apart = ["Shown apart, since no analysis can withstand it"]
            rows += [apart] * (scenario == APART and apart not in rows) + [
                [title, *(cells.get(name, "-") for name in shown)]
            ]
        yield Table("Where each analysis holds and breaks", ["Scenario", *shown], rows, footnote, len(shown) + 1)


def _finding(row: Mapping[str, Any]) -> str:
    word: str = (
        row["finding"] if row["finding"] in (HOLDS, OPEN, NO_TRUTH) else row["finding"].split(" and ")[0].upper()
    )
    return word + ("" if row["coverage"] is None else f" ({row['coverage']:.0%})")


def confounding_table(table: pd.DataFrame) -> Iterator[Table]:
    if not (table["c_statistic"] > 0.501).any():
        return
    places = places_for(table["crude_bias"].abs().max(), None)
    rows = [
        [printable(name), number(bias, places), number(statistic, 3)]
        for name, bias, statistic in table.to_numpy(object)
    ]
    footnote = (
        "The cohort's crude bias is its first unadjusted difference less a doubly robust one. Its c-statistic is that "
        "of held-out propensity scores, and so is a little low."
    )
    header = ["", "Crude bias", "C-statistic of treatment"]
    yield Table("The strength of confounding", header, rows, footnote * bool((table["scenario"] == "cohort").any()))


def under(framework: str, frameworks: "pd.Series[str]") -> str:
    """Generate Treatment alone goes without saying."""
    return f", by {FRAMEWORKS[framework]}" if (frameworks != "generate").any() else ""


def differences_tables(performance: pd.DataFrame, intervals: pd.DataFrame | None = None) -> list[Table]:
    """That of the whole population, and then any of the subgroups."""
    differences = performance[performance["contrast"] == "difference"]
    in_everyone = differences["subgroup"].isna()
    return [
        performance_table(f"Performance of the differences{where}", performance, differences.index[rows], intervals)
        for where, rows in (("", in_everyone), (" in the subgroups", ~in_everyone))
        if rows.any()
    ]


def performance_table(title: str, performance: pd.DataFrame, shown: pd.Index, intervals: pd.DataFrame | None) -> Table:
    """Without `intervals` it gives Monte Carlo SEs, which are narrow enough for a terminal."""
    named, performance = keys_to_name(performance), performance.loc[shown]
    footnote = "In brackets are Monte Carlo SEs."
    if intervals is not None:
        performance = performance.join(intervals[intervals.columns.difference(performance.columns)])
        footnote = "In brackets are 95% Monte Carlo intervals."
    if (performance["contrast"] != "difference").any():
        footnote += " The truth is a ratio, and bias and SEs are on the log scale."
    elif performance["subgroup"].isna().all():
        footnote += " The verdict's bias may differ, since it uses control variates where there are any."
    rows, keys, is_null = [], varying(performance), performance["type_i_error"].notna()
    tests = {"power": "Power, %"} if not is_null.all() else {}
    tests |= {"type_i_error": "Type I error, %"} if is_null.any() else {}
    has_conditions = bool(keys) or bool((performance["scenario"] != BASE).any())
    groups = grouped_records(records(performance), "framework", *Condition._fields, *QUANTITY_KEYS, "contrast")
    for (framework, *_), own in groups.items():
        counts = sorted({row["replicates"] for row in own})
        replicates = f"{counts[0]:,} to " * (len(counts) > 1) + counted(counts[-1], "replicate")
        heading = f"{condition_title(own[0], keys)}: " * has_conditions + quantity_title(own[0], named)
        rows.append([f"{heading}{under(framework, performance['framework'])} ({replicates})"])
        places = max(
            places_for(min((row[key] for row in own if row[key]), default=None), own[0]["truth"], digits)
            for key, digits in (("empirical_se", 3), ("bias_mcse", 2))
        )
        rows += [_cells(row, places, tests) for row in own]
    header = ["Analysis", "Truth", "Bias", "Empirical SE", "Model SE", "Coverage, %", *tests.values(), "Failed"]
    return Table(title, header, rows, footnote)


def _cells(row: Mapping[str, Any], places: int, tests: Iterable[str]) -> list[str]:
    return [
        row["analysis"],
        number(row["truth"], places),
        _with_error(row, "bias", places),
        *(number(row[key], places) for key in ("empirical_se", "model_se")),
        _with_error(row, "coverage", 1, scale=100),
        *(
            "-" if row[key] is None or (key == "power") != (row["type_i_error"] is None) else number(100 * row[key], 1)
            for key in tests
        ),
        count(row["failed"]),
    ]


def _with_error(row: Mapping[str, Any], name: str, places: int, scale: float = 1) -> str:
    keys = (name, f"{name}_mcse", f"{name}_lower", f"{name}_upper")
    value, se, lower, upper = (None if row.get(key) is None else scale * row[key] for key in keys)
    error = number(se, places) if lower is None else limits(lower, upper, places)
    return number(value, places) + ("" if error == "-" else f" ({error})")


def against_the_cohort(tables: Tables) -> Iterator[Table]:
    for name, title in (("rates", "Rates"), ("correlations", "Each confounder's correlation with treatment")):
        if not (table := tables[name]).empty:
            rows = [[first, *(number(value, 3) for value in values)] for first, *values in table.to_numpy(object)]
            header = ["", *(FRAMEWORKS.get(column, column.capitalize()) for column in table.columns[1:])]
            yield Table(f"{title}, in the cohort and in the replicates", header, rows)


def corrections(tables: Tables) -> Iterator[Table]:
    named = keys_to_name(tables["performance"])
    for name, title, columns in (
        (
            "standard_errors",
            "The SE on the cohort itself, corrected by its error in the simulation",
            {"se": "SE", "corrected_se": "Corrected", "corrected_se_mcse": "Its Monte Carlo SE"},
        ),
        ("bias_terms", "The bias that Sample Treatment itself adds", {"bias_term": "Bias term"}),
    ):
        rows = [
            [
                row["analysis"],
                quantity_title(row, named),
                *("-" if row[key] is None else f"{row[key]:#.3g}" for key in columns),
            ]
            for row in records(tables[name])
            if row["subgroup"] is None and row[list(columns)[-1]] is not None
        ]
        if rows:
            yield Table(title, ["Analysis", "", *columns.values()], rows, worded=2)
