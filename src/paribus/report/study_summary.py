"""A simulation's verdict and performance: the start of its report, and all that a notebook shows."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from paribus.report.blocks import Block, Paragraph, Table
from paribus.report.layout import number, places_for, with_limits
from paribus.report.naming import FRAMEWORKS, grouped, quantity_title


def summary(question: str, verdict: str, performance: pd.DataFrame, intervals: pd.DataFrame) -> list[Block]:
    differences = performance["contrast"] == "difference"
    table = performance_table("Performance of the differences", performance[differences], intervals[differences])
    return [Paragraph(question), Paragraph(verdict, "Verdict.", "key"), *[table] * bool(table.rows)]


def under(framework: str, frameworks: "pd.Series[str]") -> str:
    """Generate Treatment alone goes without saying."""
    return f", by {FRAMEWORKS[framework]}" * bool((frameworks != "generate").any())


def performance_table(title: str, performance: pd.DataFrame, intervals: pd.DataFrame) -> Table:
    both = performance.join(intervals[intervals.columns.difference(performance.columns)])

    def rows() -> Iterator[list[str]]:
        for (framework, *quantity), own in grouped(both, "framework", "measure", "time", "contrast"):
            yield [quantity_title(*quantity) + under(framework, both["framework"])]
            places = places_for(own["bias_mcse"].min(), own["truth"].abs().max(), digits=2)
            for one in own.to_dict("records"):
                yield _cells(one, places)

    header = ["Analysis", "Truth", "Bias", "Empirical SE", "Model SE", "Coverage, %", "Power, %", "Failed"]
    footnote = "In brackets are 95% Monte Carlo intervals."
    if (both["contrast"] != "difference").any():
        footnote += " The truth is a ratio, and bias and SEs are on the log scale."
    return Table(title, header, list(rows()), footnote)


def _cells(one: Mapping[Any, Any], places: int) -> list[str]:
    return [
        one["analysis"],
        number(one["truth"], places),
        with_limits(one["bias"], one["bias_lower"], one["bias_upper"], places),
        *(number(one[key], places) for key in ("empirical_se", "model_se")),
        with_limits(100 * one["coverage"], 100 * one["coverage_lower"], 100 * one["coverage_upper"], 1),
        number(100 * one["power"], 0),
        f"{one['failed']:,}",
    ]
