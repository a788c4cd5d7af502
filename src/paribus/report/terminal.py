"""A result as plain text."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from paribus.core.wording import counted, listing, printable, quote
from paribus.estimation.findings import Findings
from paribus.report.tables import arms_table, curves_table, estimates_table, follow_up_table, learners_table
from paribus.spec.question import Question
from paribus.spec.support import SUPPORT

_WIDTH = 100
_POPULATIONS = {"all": "in everyone", "treated": "in the treated", "control": "in the controls"}


@dataclass(frozen=True)
class Setting:
    """What is needed to put the question in words."""

    question: Question
    arms: tuple[str, str]  # The labels of control and treated.
    events: tuple[str, ...]  # The label of the event, if there is one, and then those of competing events.
    rows: int  # In the user's table.
    seed: int
    notes: list[str]  # Those that hold for every analysis.


def describe(setting: Setting) -> str:
    question = setting.question
    control, treated = (f"{printable(question.treatment)} = {printable(label)}" for label in setting.arms)
    ratios = ", and ratios are treated over control" if setting.events else ""
    sentences = [
        f"What is the effect of {treated} (treated) against {control} (control) on {_measured(setting)}?",
        f"The difference is treated minus control{ratios}.",
    ]
    if question.confounders:
        sentences.append(f"Confounders: {listing(map(printable, question.confounders), most=40)}.")
    for title, column in (("Sampling weights", question.weights), ("Clusters", question.cluster)):
        if column is not None:
            sentences.append(f"{title}: {printable(column)}.")
    return " ".join(sentences)


def _measured(setting: Setting) -> str:
    name, outcome = printable(setting.question.outcome_name), setting.question.time_to_event
    if not setting.events:
        return f"the mean of {name}"
    risk = f"the risk of {name} = {printable(setting.events[0])}"
    if outcome is None:
        return risk
    times = listing(f"{horizon:.10g}" for horizon in sorted(outcome.horizon))
    if outcome.time is None:
        by = f"{times} {outcome.unit + ' ' if outcome.unit else ''}after {printable(outcome.entry or '')}"
    else:
        by = f"{printable(outcome.time)} = {times}"
    other = "the time lost to it" if len(setting.events) > 1 else "the restricted mean survival time (RMST)"
    return f"{risk} by {by}, and on {other} until then"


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
    evidence = findings.evidence
    analysis = evidence.analysis
    fitted = {True: ", cross-fitted", "outcome": ", outcome model cross-fitted"}.get(analysis.cross_fit or False, "")
    heading = (
        f"Analysis {quote(name)}: {SUPPORT[analysis.estimator].title}{fitted}, {_POPULATIONS[analysis.population]}\n"
        f"  {len(evidence.rows.places):,} of {counted(setting.rows, 'row')} used; intervals: {analysis.interval}"
    )
    if analysis.bound:
        heading += f"; {counted(evidence.bounded, 'score')} bounded at {analysis.bound:.3g}"
    if analysis.censoring:
        heading += f"; censoring: {analysis.censoring}"
    blocks = [heading, estimates_table(findings.estimates, analysis.level), arms_table(evidence)]
    if outcome := setting.question.time_to_event:
        at_horizons = [one for one in evidence.follow_up if one.time in outcome.horizon]
        blocks.append(follow_up_table(at_horizons, len(setting.events) > 1))
        if outcome.curve:
            blocks.append(curves_table(findings.curves, analysis.level))
    if evidence.learners:
        blocks.append(learners_table(evidence))
    return blocks


def _wrap(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False, break_long_words=False
    )


def _bullets(notes: list[str], indent: str) -> str:
    return "\n".join(_wrap(note, f"{indent}- ", f"{indent}  ") for note in notes)
