"""Which values are missing, and in what patterns."""

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.core.arrays import Bools
from paribus.core.notes import Count, Listed, Note, listed
from paribus.core.records import Pattern
from paribus.core.wording import quote
from paribus.learners.problem import collapse
from paribus.spec.question import columns_of, name_of


def missing_by_column(cohort: Cohort) -> dict[str, Bools]:
    """For each outcome, the treatment and each confounder."""
    return {part.name: part.missing for part in cohort.variables}


def imputable(cohort: Cohort) -> dict[str, Bools]:
    """The columns among those that have missing values, and that imputation would fill."""
    outcomes = {name: np.isnan(values) for one in cohort.outcomes for name, values in one.imputable.items()}
    others = {part.name: part.missing for part in cohort.variables[len(cohort.outcomes) :]}
    return {name: rows for name, rows in (outcomes | others).items() if rows.any()}


def in_any(missing: dict[str, Bools]) -> Bools:
    return np.asarray(np.any(list(missing.values()), axis=0))


def describe(missing: dict[str, Bools]) -> Listed:
    counts = {name: Count(int(rows.sum())) for name, rows in missing.items() if rows.any()}
    return listed(Note("missing", "{name} ({rows})", name=quote(name), rows=rows) for name, rows in counts.items())


def patterns_of(cohort: Cohort) -> list[Pattern]:
    """Each set of variables that some rows lack, commonest first."""
    everything = missing_by_column(cohort) | {column.name: column.missing for column in cohort.auxiliary}
    if not (missing := {name: rows for name, rows in everything.items() if rows.any()}):
        return [Pattern((), len(cohort.rows))]
    lacking, pattern = collapse(np.column_stack(list(missing.values())).astype(np.float64))
    outcome = {name_of(spec): " or ".join(columns_of(spec)) for spec in cohort.question.outcomes}
    names, counts = np.array([outcome.get(name, name) for name in missing], object), np.bincount(pattern)
    return [Pattern(tuple(names[lacking[one] == 1]), int(counts[one])) for one in np.argsort(-counts, kind="stable")]
