"""A result as plain text."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from paribus.core.records import Estimate
from paribus.core.wording import counted, listing, printable, quote
from paribus.estimation.findings import Findings
from paribus.spec.question import Question
from paribus.spec.support import SUPPORT

_WIDTH = 100
_POPULATIONS = {"all": "in everyone", "treated": "in the treated", "control": "in the controls"}
_NAMES = {"ratio": "risk ratio", "odds_ratio": "odds ratio", "conditional_odds_ratio": "conditional odds ratio"}


@dataclass(frozen=True)
class Setting:
    """What is needed to put the question in words."""

    question: Question
    arms: tuple[str, str]  # The labels of control and treated.
    event: str | None
    rows: int  # In the user's table.
    seed: int
    notes: list[str]  # Those that hold for every analysis.


def describe(setting: Setting) -> str:
    question = setting.question
    control, treated = (f"{printable(question.treatment)} = {printable(label)}" for label in setting.arms)
    outcome = printable(question.outcome)
    measure = (
        f"the mean of {outcome}" if setting.event is None else f"the risk of {outcome} = {printable(setting.event)}"
    )
    ratios = "" if setting.event is None else ", and ratios are treated over control"
    sentences = [
        f"What is the effect of {treated} (treated) against {control} (control) on {measure}?",
        f"The difference is treated minus control{ratios}.",
    ]
    if question.confounders:
        sentences.append(f"Confounders: {listing(map(printable, question.confounders), most=40)}.")
    for title, column in (("Sampling weights", question.weights), ("Clusters", question.cluster)):
        if column is not None:
            sentences.append(f"{title}: {printable(column)}.")
    return " ".join(sentences)


def render(setting: Setting, findings: Mapping[str, Findings]) -> str:
    common = [
        note for note in next(iter(findings.values())).notes if all(note in one.notes for one in findings.values())
    ]
    blocks = [_wrap(describe(setting))]
    for name, one in findings.items():
        blocks += _analysis(name, one, setting)
        if own := [note for note in one.notes if note not in common]:
            blocks.append(_bullets(own, "  "))
    if setting.notes or common:
        blocks.append("Notes\n" + _bullets([*setting.notes, *common], "  "))
    blocks.append(_wrap(f"These are causal effects only if no confounder is left out. Seed {setting.seed}."))
    return "\n\n".join(blocks)


def _analysis(name: str, findings: Findings, setting: Setting) -> list[str]:
    analysis = findings.analysis
    fitted = {True: ", cross-fitted", "outcome": ", outcome model cross-fitted"}.get(analysis.cross_fit or False, "")
    heading = (
        f"Analysis {quote(name)}: {SUPPORT[analysis.estimator].title}{fitted}, {_POPULATIONS[analysis.population]}\n"
        f"  {len(findings.rows):,} of {counted(setting.rows, 'row')} used; intervals: {analysis.interval}"
    )
    if analysis.bound:
        heading += f"; {counted(findings.bounded, 'score')} bounded at {analysis.bound:.3g}"
    blocks = [heading, _estimates(findings.estimates, analysis.level), _arms(findings)]
    if findings.learners:
        blocks.append(_learners(findings))
    return blocks


def _estimates(estimates: Sequence[Estimate], level: float) -> str:
    def number(value: float | None, places: int) -> str:
        if value is None:
            return "-"
        return f"{value:.{places}f}" if abs(value) < 1e12 and places < 12 else f"{value:.3e}"

    # Three significant digits of the difference's standard error, in every row on that scale.
    difference = next(row for row in estimates if row.contrast == "difference")
    scale = difference.se or abs(difference.estimate or 0) / 10 or 1
    table = [["", "estimate", "SE", f"{level * 100:g}% interval", "p"]]
    for row in estimates:
        ratio = row.contrast in _NAMES
        places = 3 if ratio else max(0, 2 - math.floor(math.log10(scale)))
        label = _NAMES.get(row.contrast, f"{row.measure} {'difference' if row is difference else 'if ' + row.contrast}")
        limits = (
            "-"
            if row.lower is None and row.upper is None
            else f"{number(row.lower, places)} to {number(row.upper, places)}"
        )
        p_value = "" if row.p_value is None else "<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}"
        se = number(row.se, places) + (" (log)" if ratio and row.se else "")
        table.append([label, number(row.estimate, places), se, limits, p_value])
    return _table(table)


def _arms(findings: Findings) -> str:
    binary, scored = findings.arms[0].events is not None, findings.score is not None
    table = [["", "rows", "outcomes", *["events"] * binary, "effective size", *["propensity score"] * scored]]
    for arm in findings.arms:
        events = [f"{arm.events:,}"] if binary else []
        scores = [f"{arm.lowest_score:.3f} to {arm.highest_score:.3f}"] if scored else []
        table.append([arm.arm, f"{arm.rows:,}", f"{arm.outcomes:,}", *events, f"{arm.effective_size:,.0f}", *scores])
    return _table(table)


def _learners(findings: Findings) -> str:
    cells = {
        key: {one.learner: "failed" if one.risk is None else f"{one.weight:.2f} ({one.risk:#.4g})" for one in records}
        for key, records in findings.learners.items()
    }
    names = dict.fromkeys(name for column in cells.values() for name in column)
    header = ["weight (risk)", *(key.replace("_", " ") for key in cells)]
    return _table(
        [header, *([printable(name), *(column.get(name, "") for column in cells.values())] for name in names)]
    )


def _table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
    return "\n".join(f"  {line}".rstrip() for line in lines)


def _wrap(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False, break_long_words=False
    )


def _bullets(notes: list[str], indent: str) -> str:
    return "\n".join(_wrap(note, f"{indent}- ", f"{indent}  ") for note in notes)
