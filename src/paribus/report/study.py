"""A simulation study as plain text, from its JSON form."""

import math
from typing import Any

from paribus.core.records import Measure, Records
from paribus.core.wording import counted, printable
from paribus.report.layout import bullets, number, table, wrap
from paribus.report.naming import FRAMEWORKS


def render_study(study: dict[str, Any]) -> str:
    groups: dict[tuple[Any, ...], Records] = {}
    for row in study["performance"]:
        if row["contrast"] == "difference":
            groups.setdefault((row["framework"], row["measure"], row["time"]), []).append(row)
    blocks = [wrap(printable(study["question"]))]
    for (framework, measure, time), rows in groups.items():
        subject = f"{Measure(measure, time).title}, difference" if measure else "Difference"
        method = f" by {FRAMEWORKS[framework]}" * ("simulation" in study["plan"])
        blocks.append(
            f"{printable(subject)}: {counted(rows[0]['replicates'], 'replicate')}{method}, with Monte Carlo SEs"
        )
        blocks.append(_performance(rows))
    blocks.append("Verdict\n" + wrap(printable(study["verdict"]), "  ", "  "))
    for title, name, keys in (
        (
            "The SE on the cohort itself",
            "standard_errors",
            {"se": "SE", "corrected_se": "corrected", "corrected_se_mcse": "its Monte Carlo SE"},
        ),
        ("Sample Treatment's own bias", "bias_terms", {"bias_term": "bias term"}),
    ):
        if rows := study[name]:
            cells = ([_label(row), *("-" if row[key] is None else f"{row[key]:#.3g}" for key in keys)] for row in rows)
            blocks.append(table([[title, *keys.values()], *cells]))
    for title, rows in (("Rates", study["rates"]), ("Correlation with treatment", study["correlations"])):
        if rows:
            cells = (
                [printable(label), *(number(value, 3) for value in values)] for label, *values in map(dict.values, rows)
            )
            blocks.append(table([[title, *map(printable, list(rows[0])[1:])], *cells]))
    if study["notes"]:
        blocks.append("Notes\n" + bullets(list(map(printable, study["notes"])), "  "))
    return "\n\n".join([*blocks, f"Seed {study['seed']}."])


def _label(row: dict[str, Any]) -> str:
    return printable(
        row["analysis"] + ("" if row["time"] is None else f", {Measure(row['measure'], row['time']).title}")
    )


def _performance(rows: Records) -> str:
    def digits_for(name: str, significant: int) -> int:
        smallest = min((row[name] for row in rows if row[name]), default=1)
        return max(0, significant - 1 - math.floor(math.log10(smallest)))

    places, of_bias = digits_for("empirical_se", 3), digits_for("bias_mcse", 2)

    def with_error(row: dict[str, Any], name: str, digits: int, scale: float = 1) -> str:
        value, error = (None if row[key] is None else scale * row[key] for key in (name, f"{name}_mcse"))
        return "-" if value is None else f"{number(value, digits)} ({number(error, digits)})"

    header = ["", "truth", "bias", "empirical SE", "model SE", "coverage %", "power %", "failed"]
    cells = (
        [
            printable(row["analysis"]),
            number(row["truth"], places),
            with_error(row, "bias", max(places, of_bias)),
            *(number(row[name], places) for name in ("empirical_se", "model_se")),
            with_error(row, "coverage", 1, 100),
            number(row["power"] and 100 * row["power"], 0),
            f"{row['failed']:,}",
        ]
        for row in rows
    )
    return table([header, *cells])
