"""How many people have each level, in the data as they were recorded.

What a report may name is judged by this alone, since imputed rows, resampled rows and a person's repeated rows would
make a rare level look common.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from paribus.cohort.cohort import Cohort
from paribus.columns.column import Column
from paribus.columns.labels import Label
from paribus.columns.names import folded
from paribus.columns.numbers import TRUTHS, as_number, as_text
from paribus.columns.series import series_named
from paribus.core.arrays import Bools, Ints
from paribus.core.cached import cached_property
from paribus.core.notes import Disclosure
from paribus.core.wording import quote
from paribus.intake.definition import DefinedTable
from paribus.io.people import identifier_of
from paribus.spec.question import Question, name_of
from paribus.spec.syntax import with_literals_replaced
from paribus.spec.time_to_event import TimeToEvent

RARE_LEVEL = "(a rare level)"

_MOST_ROWS_OF_ONE_PERSON = 20  # With no `id`, a cluster this small may be one person's visits.
_FLAGS = {"0", "1", *TRUTHS}  # These say no more than their column's name does.

People = dict[str, dict[str, int]]  # By column and level.


@dataclass(frozen=True)
class Census:
    cohort: Cohort
    person: Ints | None  # For each row of the user's table, unless each is a person.
    uncoded: dict[str, dict[Any, int]]  # By column, the levels that the cohort does not keep apart, or leaves out.
    unread: frozenset[str]  # Columns for which the cohort holds a placeholder.
    literals: People  # By expression, the people whom each of its literals stands for.
    of_outcomes: "Census | None" = None  # That of a simulation's `outcome_data`, where the outcome is read from.

    @classmethod
    def of(cls, table: DefinedTable, cohort: Cohort, unread: Iterable[str] = ()) -> "Census":
        frame, question, unread = table.frame, cohort.question, frozenset(unread)
        person = _persons(frame, question)
        names = [name for name, codes in question.missing_codes.items() if any(map(_is_text, codes))]
        names += [question.treatment] if cohort.has_other_arms or question.treatment in question.ordered else []
        names += [name for name in question.ordered if name not in question.columns]
        names += map(name_of, question.times_to_events)
        names = [name for name in names if name not in unread and _is_in(frame, name)]
        uncoded = {name: _tally(table.only_eligible(series_named(frame, name)), person) for name in names}
        return cls(cohort, person, uncoded, unread, _behind_literals(table, question, person))

    @cached_property
    def people(self) -> People:
        cohort, question = self.cohort, self.cohort.question
        found: People = {name: {} for name in question.columns}
        for name, tally in self.uncoded.items():
            written = [as_text(level) for key, level in _written_levels(question) if key == name]
            found[name] = {text: people for text in written if (people := _answering(tally, text))}
            if name not in question.missing_codes or name in (question.treatment, *map(name_of, question.outcomes)):
                found[name] |= {as_text(level): people for level, people in tally.items() if _is_text(level)}
        with_levels = [column for column in (*cohort.confounders, *cohort.auxiliary) if column.has_levels]
        for column in (*with_levels, *cohort.subgroups):
            found[column.name] |= self._levels_of(column)
        if question.treatment not in self.unread:
            listed = dict.fromkeys(map(as_text, question.ordered.get(question.treatment, ())), 0)
            found[question.treatment] = listed | found[question.treatment]
            for arm, (rows, label) in enumerate(zip(cohort.treatment.in_arm, cohort.treatment.labels, strict=True)):
                found[question.treatment] |= self._alike(rows, label, question.treated if arm else question.control)
        for spec, outcome in zip(question.outcomes, cohort.outcomes, strict=True):
            name = name_of(spec)
            if self.of_outcomes:
                found[name] = self.of_outcomes.people[name]
            elif name not in self.unread:
                causes = (spec.cause or ()) if isinstance(spec, TimeToEvent) else ()
                fewest = [found[name][text] for text in map(as_text, causes) if text in found[name]]
                for code, label in enumerate(outcome.labels, 1):
                    found[name] |= self._alike(outcome.columns[name] == code, label, question.event_level_of(spec))
                if len(fewest) > 1:  # The event's label lists them all.
                    found[name][outcome.labels[0]] = min(fewest)
        return {
            name: {
                level: people for level, people in levels.items() if level.lower() not in _FLAGS or self._is_scale(name)
            }
            for name, levels in found.items()
        }

    @property
    def rows_are_people(self) -> bool:
        """Whether it is known that nobody has two rows in the cohort."""
        if self.person is None:
            return True
        return bool(self.cohort.question.id) and pd.Index(self.person[self.cohort.rows]).is_unique

    @property
    def in_question(self) -> People:
        """Of the levels that the question names."""
        found = (self.of_outcomes.literals if self.of_outcomes else {}) | self.literals
        for name, level in _written_levels(self.cohort.question):
            if (people := self.people.get(name, {}).get(as_text(level))) is not None:
                found[name] = found.get(name, {}) | {as_text(level): people}
        return found

    def mentions(self, analyses: Iterable[str]) -> dict[str, int]:
        """For `Note.marked`. A level that is spelled as a column or an analysis is cannot be told from it."""
        names = {*self.people, *analyses}
        return mentions_of(pair for levels in self.people.values() for pair in levels.items() if pair[0] not in names)

    def may_name(self, column: str, level: str, disclosure: Disclosure) -> bool:
        return (people := self.people[column].get(level)) is None or disclosure.may_name(people)

    def _is_scale(self, name: str) -> bool:
        if name == self.cohort.treatment.name:
            return self.cohort.treatment.arms > 2
        columns = (*self.cohort.confounders, *self.cohort.auxiliary)
        return any(column.name == name and len(column.counts[0]) > 2 for column in columns)

    def _levels_of(self, column: Column) -> dict[str, int]:
        tally = _tally(pd.Series(column.values), None if self.person is None else self.person[self.cohort.rows])
        ordered = self.cohort.question.ordered.get(column.name, ())
        written = {as_text(level): tally.get(column.value_of(level), 0) for level in ordered}
        return written | {column.label(value): people for value, people in tally.items()}

    def _alike(self, rows: Bools, *spellings: object) -> dict[str, int]:
        people = rows.sum() if self.person is None else len(np.unique(self.person[self.cohort.rows][rows]))
        return {as_text(level): int(people) for level in spellings if level is not None}


def mentions_of(levels: Iterable[tuple[str, int]]) -> dict[str, int]:
    """The fewest people behind each level, by the ways in which messages write it."""
    mentions: dict[str, int] = {}
    for level, people in levels:
        for text in (quote(level), f"[{quote(level)[1:-1]}]"):
            mentions[text] = min(people, mentions.get(text, people))
    return mentions


def without_rare_levels(plan: Mapping[str, Any], people: People, disclosure: Disclosure) -> dict[str, Any]:
    """A plan as plain values, with the rare levels that its question names replaced. Models stay as written."""
    if not (question := plan["question"]):
        return dict(plan)

    def shown(column: str, level: Any) -> Any:
        if isinstance(level, list):
            return [shown(column, one) for one in level]
        count = people.get(column, {}).get(as_text(level))
        return level if count is None or disclosure.may_name(count) else RARE_LEVEL

    def within(table: Mapping[str, Any], column: str, *keys: str) -> dict[str, Any]:
        return {key: shown(column, table[key]) for key in keys if key in table}

    def of_outcome(outcome: Any) -> Any:
        if isinstance(outcome, list):
            return list(map(of_outcome, outcome))
        is_timed = isinstance(outcome, Mapping) and "event" in outcome
        return outcome | within(outcome, outcome["event"], "cause", "censored") if is_timed else outcome

    def of_expression(text: str) -> str:
        rare = [level for level, count in people.get(text, {}).items() if not disclosure.may_name(count)]
        return with_literals_replaced(text, rare, RARE_LEVEL)

    safe = question | within(question, question["treatment"], "treated", "control")
    safe["outcome"] = of_outcome(outcomes := question["outcome"])
    if isinstance(levels := question.get("event_level"), Mapping):
        safe["event_level"] = {column: shown(column, level) for column, level in levels.items()}
    else:
        for outcome in outcomes if isinstance(outcomes, list) else [outcomes]:
            safe |= within(question, outcome, "event_level") if isinstance(outcome, str) else {}
    for key in question.keys() & {"ordered", "missing_codes"}:
        safe[key] = {column: shown(column, levels) for column, levels in question[key].items()}
    for key in question.keys() & {"derive", "eligible"}:
        safe[key] = {name: of_expression(text) for name, text in question[key].items()}
    # No plan may have this key, so the copy is refused until it is restored, and cannot answer another question.
    guard = {"withheld": f"Restore each {RARE_LEVEL}, then delete this line."} if safe != question else {}
    return guard | dict(plan) | {"question": safe}


def _written_levels(question: Question) -> Iterator[tuple[str, object]]:
    """Each level in the question, with its column. A number that stands for a missing value is not one."""
    for outcome in question.outcomes:
        events = (
            [*(outcome.cause or ()), *(outcome.censored or ())]
            if isinstance(outcome, TimeToEvent)
            else [question.event_level_of(outcome)]
        )
        yield from ((name_of(outcome), level) for level in events if level is not None)
    yield from ((question.treatment, level) for level in (question.treated, question.control) if level is not None)
    yield from ((name, level) for name, levels in question.ordered.items() for level in levels)
    yield from ((name, code) for name, codes in question.missing_codes.items() for code in codes if _is_text(code))


def _persons(frame: pd.DataFrame, question: Question) -> Ints | None:
    if question.cluster is None or question.id is False:
        return None
    if question.id and _is_in(frame, question.id):
        return np.asarray(pd.factorize(series_named(frame, question.id), use_na_sentinel=False)[0])
    cluster = pd.factorize(series_named(frame, question.cluster), use_na_sentinel=False)[0]
    return np.where(np.bincount(cluster)[cluster] <= _MOST_ROWS_OF_ONE_PERSON, cluster, -1 - np.arange(len(frame)))


def _behind_literals(table: DefinedTable, question: Question, person: Ints | None) -> People:
    """Before the criteria, a person may have many rows."""
    if table.literals and (identifier := identifier_of(table.frame, question)) is not None:
        person = pd.factorize(identifier, use_na_sentinel=False)[0]
    return {
        text: {
            level: len(rows if person is None else np.unique(person[rows]))
            for level, rows in literals.items()
            if level.lower() not in _FLAGS
        }
        for text, literals in table.literals.items()
    }


def _is_in(frame: pd.DataFrame, name: str) -> bool:
    return folded(name) in map(folded, map(str, frame.columns))


def _tally(values: "pd.Series[Any]", person: Ints | None) -> dict[Any, int]:
    if person is not None:
        values = pd.DataFrame({"value": values.array, "person": person}).drop_duplicates()["value"]
    return {value: int(people) for value, people in values.value_counts().items() if people}


def _answering(tally: Mapping[Any, int], text: str) -> int:
    return sum(
        people
        for value, people in tally.items()
        if folded(as_text(value)) == folded(text) or (isinstance(value, Label) and value.answers_to(text))
    )


def _is_text(level: object) -> bool:
    return isinstance(level, str) and as_number(level) is None
