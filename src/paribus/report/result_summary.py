"""The main estimates in a sentence, and the notes: the start of a report, and all that a notebook shows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from paribus.core.notes import Count, Disclosure, Note
from paribus.core.wording import listing
from paribus.report import effect_tables
from paribus.report.blocks import Block, Bullets, Paragraph, Table
from paribus.report.by_outcome import Part, for_each
from paribus.report.display import Display
from paribus.report.estimate_tables import estimates, interval_title, overall, places_of
from paribus.report.importance import by_importance
from paribus.report.layout import limits, number, places_for_ratio, typeset
from paribus.report.methods.estimation import population_title
from paribus.report.naming import POPULATIONS, analysis_name, comparison_title, main_measure, measure_heading
from paribus.report.setting import Setting, describe

_DIGITS = 2  # Of a standard error.


def summary(parts: Sequence[Part], main: str) -> list[Block]:
    settings = [part.setting for part in parts]
    shown = list(map(Display(settings).part, parts))
    tables = for_each(shown, lambda part: [all_estimates(part), *effect_tables.tables(part)])
    return [
        Paragraph(describe(*settings) + settings[0].caveat + source_of(main, parts[0])),
        *(headline(part, main) for part in shown),
        *tables,
    ]


def source_of(main: str, part: Part) -> str:
    """A sentence on whose the headlines are, with a space before it, unless there is only one analysis."""
    return f" This summary is of {analysis_name(main)}." if len(part.analyses) > 1 else ""


def all_estimates(part: Part, disclosure: Disclosure | None = None) -> Table:
    unit = part.setting.unit
    sizes = {
        row["analysis"]: f"[withheld] {unit}s" if row["n"] is None else Count(int(row["n"]), unit).text(disclosure)
        for row in overall(part.tables["table"])
    }
    return estimates(part, sizes, _DIGITS)


def notes(
    setting: Setting,
    by_analysis: Mapping[str, list[Note]],
    disclosure: Disclosure | None = None,
    is_wanted: Callable[[Note], bool] = lambda _: True,
    noun: str = "Notes",
) -> Iterator[Bullets]:
    """Each is given once, under the analyses that it holds for."""
    lists = {tuple(by_analysis): setting.notes.copy()}
    for note in dict.fromkeys(note for own in by_analysis.values() for note in own):
        lists.setdefault(tuple(name for name, own in by_analysis.items() if note in own), []).append(note)
    for names, own in lists.items():
        which = listing(names, most=len(names)) if len(names) < len(by_analysis) else "every analysis"
        if items := [Paragraph(note.text(disclosure)) for note in by_importance(filter(is_wanted, own))]:
            yield Bullets(items, f"{noun} on {which}" if len(by_analysis) > 1 else "")


def headline(part: Part, name: str) -> Paragraph:
    """Of one analysis. The part is for readers."""
    setting, analysis = part.setting, part.analyses[name]
    rows = main_measure([row for row in overall(part.tables["table"]) if row["analysis"] == name])
    means, lead = [row for row in rows if row["reference"] is None], f"{setting.outcome_title}."
    if any(row["estimate"] is None for row in means):
        return Paragraph("Its estimate is not shown: see the notes.", lead, "key")
    places, heading = places_of(rows, _DIGITS), measure_heading(means[0])
    measure = heading[0].lower() + heading[1:] + (f" per {means[0]['per']}" if means[0].get("per") else "")

    def amount(row: dict[str, Any]) -> str:
        own = places_for_ratio(row["se"]) if row["contrast"] == "ratio" else places
        value = typeset(number(row["estimate"], own)) + {None: "", "%": "%"}.get(row["unit"], f" {row['unit']}")
        if row["reference"] is None:
            return value
        interval = typeset(limits(row["lower"], row["upper"], own))
        return f"{value} ({'with no CI' if interval == '-' else f'{interval_title(analysis)} {interval}'})"

    each = listing(f"{amount(row)} with {row['arm']}" for row in means)
    if analysis.traits.adjusts:
        population = population_title(analysis, setting.has_other_arms) + (" after trimming" if analysis.trim else "")
        start = "The" if population == POPULATIONS["all"] else f"In {population}, the"
        found = f"{start} adjusted {measure} was {each}."
    else:
        found = f"With no adjustment, the {measure} was {each}."
    effects = [row for row in rows if row["contrast"] in ("difference", "ratio") and row["estimate"] is not None]
    if len(means) == 2:
        compared = "The " + " and the ".join(f"{row['contrast']} was {amount(row)}" for row in effects)
    else:
        against = (row for row in effects if (row["contrast"], row["reference"]) == ("difference", setting.arms[0]))
        compared = "The difference was " + listing(f"{amount(row)} for {comparison_title(row)}" for row in against)
    return Paragraph(f"{found} {compared}.", lead, "key")
