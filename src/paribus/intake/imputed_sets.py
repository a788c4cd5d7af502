"""Data sets that were imputed elsewhere, as cohorts that are coded and ordered alike."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from paribus.cohort.cohort import Cohort
from paribus.columns.column import Column, locate
from paribus.columns.lineage import sources
from paribus.columns.names import folded
from paribus.columns.series import series_named
from paribus.columns.spellings import group_spellings
from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.errors import DataError, arising
from paribus.core.notes import Note
from paribus.core.wording import quote
from paribus.intake.categories import with_inferred_categories
from paribus.intake.definition import DefinedTable
from paribus.intake.reading import read_as_declared
from paribus.io.stacks import Stack
from paribus.spec.question import Question, columns_of

_SHUFFLED, _FEWEST_MOVED = 0.7, 10  # The share of the changes that a shuffle would make, and their least number.

Definer = Callable[[pd.DataFrame, list[Note]], DefinedTable]


def read_imputed_sets(
    stack: Stack, question: Question, define: Definer, notes: list[Note]
) -> tuple[DefinedTable, Cohort]:
    """One set's table, and what the sets have in common. That cohort has everyone who is eligible in any set."""
    sets, rows = list[Cohort](), np.array(list(stack.sets.values()))
    for number, own in stack.sets.items():
        with arising(f"In imputed data set {number}: "):
            found = [] if sets else notes  # Those of the first stand for all.
            table = define(stack.frame.iloc[own], found)
            sets.append(read_as_declared(table, question, found))
            _refuse_incomplete(sets[-1], table.frame.index)
    is_in = np.zeros(rows.shape, bool)
    for own, cohort in zip(is_in, sets, strict=True):
        own[cohort.rows] = True
    table = define(stack.frame.iloc[rows[is_in.argmax(axis=0), np.arange(rows.shape[1])]], [])
    if same_rows := bool((is_in == is_in[0]).all()):
        common = sets[0]
    else:
        common = read_as_declared(table, question, [])
        template = (
            "Who is analysed depends on imputed values, and so differs between the data sets. Counts are averages, and "
            "the baseline table has everyone who is in any set."
        )
        notes.append(Note("sets_differ", template))
    common, *sets = _coded_alike([with_inferred_categories(common, notes), *sets])
    common, *sets = _with_imputed_marked(common, sets, _filled_in(stack, question))
    if stack.original is None:
        template = (
            "Without the incomplete data as set 0, a value counts as imputed only if it differs between the sets, so "
            "the tables may show too few missing values."
        )
        notes.append(Note("no_original", template))
    order = sets[0].canonical_rows(sets[1:]) if same_rows else None
    ordered = (one.in_canonical_order() if order is None else one.at(order) for one in sets)
    return table, replace(common, imputed_sets=tuple(ordered))


def _refuse_incomplete(cohort: Cohort, index: pd.Index) -> None:
    for part in (part for part in cohort.variables[len(cohort.outcomes) :] if part.missing.any()):
        raise DataError(
            f"{quote(part.name)} is still missing in {locate(index, cohort.rows[np.argmax(part.missing)])}.\n"
            "Impute it too. Give the incomplete data only as set 0 of imputed_set. For a value that does not apply, "
            "say what it is with derive, or leave those rows out with eligible."
        )


def _coded_alike(cohorts: list[Cohort]) -> list[Cohort]:
    """The first decides which numbers are categories."""
    first = cohorts[0]
    for other in cohorts[1:]:
        for name in (name for name, labels in _ends(other).items() if labels != _ends(first)[name]):
            raise _unlike(name)
    parts = {
        part: [_with_same_levels(same) for same in zip(*(getattr(one, part) for one in cohorts), strict=True)]
        for part in ("confounders", "auxiliary", "subgroups")
    }
    return [
        replace(
            cohort,
            treatment=replace(cohort.treatment, labels=first.treatment.labels),
            confounders=tuple(same[place] for same in parts["confounders"]),
            auxiliary=tuple(same[place] for same in parts["auxiliary"]),
            subgroups=tuple(same[place] for same in parts["subgroups"]),
        )
        for place, cohort in enumerate(cohorts)
    ]


def _ends(cohort: Cohort) -> dict[str, list[str]]:
    """The labels of the arms, and of each outcome's events."""
    labels = {outcome.name: outcome.labels for outcome in cohort.outcomes}
    labels[cohort.treatment.name] = cohort.treatment.labels
    return {name: list(map(folded, own)) for name, own in labels.items()}


def _unlike(name: str) -> DataError:
    return DataError(
        f"{quote(name)} does not have the same levels in every imputed data set, so their results cannot be pooled.\n"
        "Code it alike in each, and group any rare level with derive."
    )


def _with_same_levels(columns: Sequence[Column]) -> list[Column]:
    first = columns[0]
    if any(column.is_text != first.is_text for column in columns):
        raise _unlike(first.name)
    if first.is_text and any(column.labels != first.labels for column in columns):
        levels = group_spellings(first.name, Counter(word for one in columns for word in one.labels or ()), True)
        place = {word: float(number) for number, spellings in enumerate(levels) for word in spellings}
        labels = tuple(spellings[0] for spellings in levels)

        def recoded(column: Column) -> Column:
            code = np.array([*(place[word] for word in column.labels or ()), np.nan])
            values = code[np.nan_to_num(column.values, nan=-1).astype(np.int64)]
            return Column(first.name, values, labels, True, tuple(code[list(map(int, column.order))].tolist()))

        columns = list(map(recoded, columns))
    orders = sorted((column.order for column in columns), key=len, reverse=True)
    kind = replace(
        columns[0],
        order=tuple(dict.fromkeys(level for order in orders for level in order)),
        value_labels={code: label for column in columns for code, label in column.value_labels.items()},
    )
    return [replace(kind, values=column.values) for column in columns]


def _filled_in(stack: Stack, question: Question) -> Callable[[Sequence[str]], Bools]:
    """For some columns, the people for whom the original lacks something that they need and that was imputed."""
    headers, first = list(map(str, stack.frame.columns)), next(iter(stack.sets.values()))

    def of(names: Sequence[str]) -> Bools:
        filled = np.zeros(len(first), bool)
        are_there = set(map(folded, headers)) >= set(map(folded, names))  # `impute` fills derived columns themselves.
        for name in () if stack.original is None else names if are_there else sources(question, names):
            missing = series_named(stack.frame, name).isna().to_numpy()
            filled |= missing[stack.original] & ~missing[first]
        return filled

    return of


def _refuse_shuffled(name: str, own: Floats, versions: Sequence[Floats]) -> None:
    """Imputation would change how many rows have each value, and leave the observed rows as they are."""
    if not all(np.array_equal(np.sort(own), np.sort(values)) for values in versions):
        return
    by_chance = len(own) - np.sum(np.unique(own, return_counts=True)[1] ** 2) / len(own)
    if max(np.count_nonzero(values != own) for values in versions) > max(_SHUFFLED * by_chance, _FEWEST_MOVED):
        raise DataError(
            f"{quote(name)} has the same values in each imputed data set, but in other rows, so the sets are not in "
            "one order.\nName the column that identifies a person as id, or sort every set alike."
        )


def _with_imputed_marked(
    common: Cohort, sets: list[Cohort], filled_in: Callable[[Sequence[str]], Bools]
) -> list[Cohort]:
    """The common cohort with the imputed values missing, and then the sets, which know their imputed outcomes."""
    places = [np.searchsorted(common.rows, one.rows) for one in sets]

    def differing(name: str, own: Floats, versions: Sequence[Floats]) -> Bools:
        differs, pairs = np.zeros(len(own), bool), list(zip(places, versions, strict=True))
        for place, values in pairs:
            differs[place] |= (values != own[place]) & ~(np.isnan(values) & np.isnan(own[place]))
        if differs.any():
            _refuse_shuffled(name, own, versions)
        return differs

    def blanked(name: str, own: Floats, versions: Sequence[Floats]) -> Floats:
        return np.where(differing(name, own, versions) | filled_in([name])[common.rows], np.nan, own)

    def as_recorded(part: str) -> tuple[Column, ...]:
        return tuple(
            replace(column, values=blanked(column.name, column.values, [getattr(one, part)[at].values for one in sets]))
            for at, column in enumerate(getattr(common, part))
        )

    imputed = []
    for at, (spec, outcome) in enumerate(zip(common.question.outcomes, common.outcomes, strict=True)):
        versions, rows = [one.outcomes[at] for one in sets], filled_in(columns_of(spec))[common.rows]
        if any((one.missing != outcome.missing[place]).any() for one, place in zip(versions, places, strict=True)):
            raise DataError(
                f"Outcome {quote(outcome.name)} is missing in some data sets where others have it.\n"
                "Impute it in all of them or in none. Give the incomplete data only as set 0 of imputed_set."
            )
        for name, values in outcome.columns.items():
            rows = rows | differing(name, values, [one.columns[name] for one in versions])
        imputed.append(rows | outcome.missing)
    treatment = common.treatment
    recorded = replace(
        common,
        outcomes=tuple(outcome.blanked(rows) for outcome, rows in zip(common.outcomes, imputed, strict=True)),
        treatment=treatment.with_codes(blanked(treatment.name, treatment.codes, [one.treatment.codes for one in sets])),
        confounders=as_recorded("confounders"),
        auxiliary=as_recorded("auxiliary"),
        subgroups=as_recorded("subgroups"),
    )

    def marked(cohort: Cohort, place: Ints) -> Cohort:
        pairs = zip(cohort.outcomes, imputed, strict=True)
        return replace(cohort, outcomes=tuple(replace(outcome, imputed=rows[place]) for outcome, rows in pairs))

    return [recorded, *map(marked, sets, places)]
