"""The cohort that a simulation draws on, whose outcome or treatment may be unknown."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from paribus.cohort.cohort import Cohort
from paribus.columns.lineage import behind, behind_outcomes, sources
from paribus.columns.names import folded, place_of
from paribus.columns.numbers import TRUTHS, as_number, as_text
from paribus.core.errors import DataError, PlanError, arising
from paribus.core.notes import Count, Note
from paribus.core.wording import quote
from paribus.generators.kinds import generator_of
from paribus.intake.categories import with_inferred_categories
from paribus.intake.definition import DefinedTable, define
from paribus.intake.reading import read_as_declared, read_defined
from paribus.io.people import refuse_rows_that_are_not_people
from paribus.missing.patterns import in_any, missing_by_column
from paribus.missing.strategies import refuse_missing_weights
from paribus.missing.structural import refuse_structural_blanks
from paribus.spec.plasmode import Plasmode
from paribus.spec.question import Question, definition_title
from paribus.spec.refusals import refuse_unsound
from paribus.spec.syntax import parse_expression

ArmsSeen = Literal["all", "controls", "pooled"]


@dataclass(frozen=True)
class Source:
    """Where the outcome or the treatment is not known, the cohort holds a placeholder with no missing value."""

    cohort: Cohort
    knows_outcome: bool = True
    knows_treatment: bool = True
    outside: Cohort | None = None  # The rows of `outcome_data`, coded as the cohort's are.
    arms_seen: ArmsSeen = "all"  # Those of the rows that the outcome's model is fitted to.

    @property
    def unread(self) -> list[str]:
        """The columns that have a placeholder."""
        question = self.cohort.question
        outcomes = [] if self.knows_outcome else _of_outcomes_alone(question)
        return outcomes if self.knows_treatment else [*outcomes, question.treatment]


def taking_turns(cohort: Cohort) -> Cohort:
    """With placeholder arms."""
    return replace(cohort, treatment=cohort.treatment.with_codes(np.arange(len(cohort.rows)) % cohort.treatment.arms))


def _of_outcomes_alone(question: Question) -> list[str]:
    """When follow-up began may also be adjusted for."""
    return [name for name in question.outcome_columns if name not in question.adjusted_for]


def columns_to_read(question: Question, plasmode: Plasmode) -> list[str]:
    """A simulation that takes no outcome from the cohort does not read what that is derived from either."""
    names = question.columns
    if plasmode.blind or plasmode.outcome_data:
        names = [name for name in names if name not in _of_outcomes_alone(question)]
        question = _without_outcomes(question)
    return sources(question, [*names, *question.identifier, *question.in_expressions])


def _without_outcomes(question: Question) -> Question:
    """With only the derived columns that something else than an outcome needs."""
    hidden, parts = (
        behind_outcomes(question),
        {*question.columns, *question.identifier} - {*_of_outcomes_alone(question)},
    )
    needs = [("derive", name, text) for name, text in question.derive.items() if folded(name) in map(folded, parts)]
    needs += [("eligible", name, text) for name, text in question.eligible.items()]
    used = behind(question, parts)
    for key, name, text in needs:
        used |= (own := behind(question, parse_expression(text).columns))
        for column in (column for column in own if column in hidden):
            raise PlanError(
                f"{definition_title(key, name, text)} reads {quote(hidden[column])}, which is the outcome or goes into "
                "it, and this simulation does not look at the cohort's outcomes.\nTake it out of the plan for the "
                "simulation. If that column was known when treatment began, make it a confounder or entry."
            )
    for name in (name for name in parts if folded(name) in hidden):
        raise PlanError(
            f"{quote(name)} goes into the outcome, and this simulation does not look at the cohort's outcomes.\n"
            "Take it out of the plan for the simulation, or make it a confounder if it was known when treatment began."
        )
    derive = {name: text for name, text in question.derive.items() if folded(name) in used}
    return question.model_copy(update={"derive": derive})


def read_source(
    frame: pd.DataFrame, question: Question, plasmode: Plasmode, outside: pd.DataFrame | None, notes: list[Note]
) -> tuple[Source, DefinedTable, DefinedTable | None]:
    """With the tables of the cohort and of `outcome_data`."""
    refuse_unsound(question.features | plasmode.features)
    absent = _absent(frame, question)
    knows_outcome = not (plasmode.blind or outside is not None)
    knows_outcome &= not (plasmode.outcome_is_given and absent >= set(question.outcome_columns))
    is_given = plasmode.treatment_probability is not None or isinstance(plasmode.treatment_model, Mapping)
    is_given |= bool(question.randomised) and plasmode.treatment_model is None
    table = _defined(frame, question if knows_outcome else _without_outcomes(question), notes)
    arms = _arms_in(table, question) if is_given and "sample" not in plasmode.frameworks else "all"
    with arising("In outcome_data: "):
        other = None if outside is None else _defined(outside, question, [])
    if other is not None:
        source = _with_outside(_blinded(table, question, arms), other, question, arms == "all", plasmode.blind, notes)
    elif knows_outcome and arms == "all":
        source = Source(read_defined(table, question, notes))
    else:
        own = table if knows_outcome else _blinded(table, question, arms)
        source = _with_placeholders(own, question, plasmode, knows_outcome, arms, notes)
    refuse_unsound(source.cohort.features | plasmode.features)  # Only the data show how many arms there are.
    refuse_missing_weights(source.cohort)
    refuse_structural_blanks(source.cohort)
    return source, table, other


def _absent(frame: pd.DataFrame, question: Question) -> set[str]:
    present = {folded(str(header)) for header in frame.columns}
    return {name for name in question.columns if not present.issuperset(map(folded, sources(question, [name])))}


def _defined(frame: pd.DataFrame, question: Question, notes: list[Note]) -> DefinedTable:
    """A treatment that cannot be derived is left absent."""
    if question.treatment in _absent(frame, question):
        derive = {name: text for name, text in question.derive.items() if name != question.treatment}
        question = question.model_copy(update={"derive": derive})
    return define(frame, question, notes)


def _arms_in(table: DefinedTable, question: Question) -> ArmsSeen:
    """One level alone is that of the controls, unless it is plainly the treated's, which reading then refuses."""
    headers = [folded(str(header)) for header in table.frame.columns]
    if (name := folded(question.treatment)) not in headers:
        return "pooled"
    values = table.frame.iloc[:, headers.index(name)][table.eligible].dropna().unique()
    levels = {folded(as_text(level)) for level in values} - {""}
    if len(levels) != 1:
        return "all" if levels else "pooled"
    (level,) = levels
    if question.treated is not None:
        return "all" if level == folded(as_text(question.treated)) else "controls"
    return "all" if question.control is None and TRUTHS.get(level, as_number(level)) == 1 else "controls"


def _blinded(table: DefinedTable, question: Question, arms: ArmsSeen) -> DefinedTable:
    """With only the question's other columns."""
    frame, headers = table.frame, [str(header) for header in table.frame.columns]
    names = [name for name in question.columns if name not in _of_outcomes_alone(question)]
    names = [name for name in names if arms == "all" or name != question.treatment]
    own = frame.iloc[:, [place_of(name, headers) for name in names]].set_axis(names, axis="columns")
    unread = {folded(name) for name in question.outcome_columns}
    others = frame.iloc[:, [place for place, header in enumerate(headers) if folded(header) not in unread]]
    refuse_rows_that_are_not_people(others, question, table.eligible)
    return replace(table, frame=own)


def _with_treatment(table: DefinedTable, question: Question, levels: list[Any]) -> DefinedTable:
    """With a placeholder, in which the eligible rows take turns at these levels."""
    frame = table.frame.loc[:, [folded(str(header)) != folded(question.treatment) for header in table.frame.columns]]
    turns = np.array(levels)[(np.cumsum(table.eligible) + 1) % len(levels)]
    return replace(table, frame=frame.assign(**{question.treatment: turns}))


def _without_arms(question: Question) -> Question:
    """As it reads a treatment of 0 and 1."""
    others = {
        key: {name: levels for name, levels in getattr(question, key).items() if name != question.treatment}
        for key in ("ordered", "missing_codes")
    }
    return question.model_copy(update={"treated": None, "control": None, **others})


def _with_placeholders(
    table: DefinedTable, question: Question, plasmode: Plasmode, knows_outcome: bool, arms: ArmsSeen, notes: list[Note]
) -> Source:
    read = question
    if arms != "all":
        table, read = _with_treatment(table, question, [0, 1]), _without_arms(question)
    if not knows_outcome:
        name, question = question.outcome_name, question.model_copy(update={"id": False})
        codes = {column: codes for column, codes in read.missing_codes.items() if column in table.frame.columns}
        read = read.model_copy(update={"outcome": name, "event_level": None, "id": False, "missing_codes": codes})
        table = replace(table, frame=table.frame.assign(**{name: (np.cumsum(table.eligible) + 1) % 2}))
    cohort = with_inferred_categories(read_as_declared(table, read, notes), notes, knows_outcome, arms == "all")
    if not knows_outcome:
        (spec,) = question.outcomes
        cohort = replace(cohort, outcomes=(generator_of(spec).placeholder(spec, plasmode, np.zeros(len(cohort.rows))),))
    arms_seen = "all" if plasmode.outcome_is_given else arms
    return Source(replace(cohort, question=question), knows_outcome, arms == "all", None, arms_seen)


def _with_outside(
    table: DefinedTable,
    outside: DefinedTable,
    question: Question,
    knows_treatment: bool,
    blind: bool,
    notes: list[Note],
) -> Source:
    """The two are read as one table, so that a level means the same in both."""
    question, arms = question.model_copy(update={"id": False}), _arms_in(outside, question)
    if arms != "all":
        question = question if knows_treatment else _without_arms(question)
        named = [level for level in (question.control, question.treated) if level is not None]
        levels = (named or table.frame[question.treatment].dropna().tolist())[:1] if knows_treatment else [0, 1]
        outside = _with_treatment(outside, question, levels)
    own, headers = table.frame, [str(header) for header in outside.frame.columns]
    try:
        places = [place_of(name, headers) for name in question.columns]
    except DataError as error:
        raise error.within("In outcome_data: ") from None
    stacked = pd.concat([own, outside.frame.iloc[:, places].set_axis(question.columns, axis="columns")])
    both = read_as_declared(DefinedTable(stacked, np.append(table.eligible, outside.eligible)), question, notes)
    both = with_inferred_categories(both, notes, knows_treatment=arms == "all")
    cohort, other = both.take(both.rows < len(own)), both.take(both.rows >= len(own))

    if blind and arms == "all" and _are_the_same_people(cohort, other):
        raise DataError("outcome_data holds the cohort's own people, so it would unblind the study.\nName other data.")
    if (incomplete := in_any(missing_by_column(other))).any():
        notes.append(
            Note(
                "incomplete_outcome_data",
                "Left out {rows} of outcome_data for their missing values.",
                rows=Count(int(incomplete.sum()), "row"),
            )
        )
    other = other.take(~incomplete)
    lacks_an_arm = not other.treatment.in_arm.any(axis=1).all() if arms == "all" else not len(other.rows)
    if lacks_an_arm or any(np.ptp(one.values) == 0 for one in other.outcomes):
        raise DataError(
            "outcome_data has too few complete rows.\nIt needs outcomes that vary, in every arm or in controls alone."
        )
    for own_column, other_column in zip(cohort.confounders, other.confounders, strict=True):
        lacking = ~(own_column.missing | np.isin(own_column.values, other_column.values))
        if (own_column.categorical_by_default or len(own_column.counts[0]) == 2) and lacking.any():
            raise DataError(
                f"outcome_data has no row with {quote(own_column.name)} at {own_column.take(lacking).describe_levels()}"
                ", so it cannot show their outcomes.\nGroup the levels with derive, or leave them out with eligible."
            )
    cohort = cohort if knows_treatment else taking_turns(cohort)
    return Source(
        replace(cohort, outcomes=tuple(outcome.zeroed() for outcome in cohort.outcomes)),
        False,
        knows_treatment,
        other.in_canonical_order(),
        arms,
    )


def _are_the_same_people(cohort: Cohort, other: Cohort) -> bool:
    """Wholly, or nearly all of those whom their treatment and confounders single out."""
    tables = (
        pd.DataFrame([one.treatment.codes, *(column.values for column in one.confounders)]).T for one in (cohort, other)
    )
    own, others = (pd.util.hash_pandas_object(table, index=False).value_counts().sort_index() for table in tables)
    singled_out = own.index[own == 1]
    return own.equals(others) or singled_out.isin(others.index[others == 1]).sum() >= max(0.9 * len(singled_out), 20)
