"""Confounders that add nothing, and confounders that make the question unanswerable."""

import math
from dataclasses import replace

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.columns.column import Column
from paribus.core.arrays import Bools, Floats, number_by_appearance
from paribus.core.compiled import kernel
from paribus.core.errors import DataError
from paribus.core.notes import Count, Note, Private
from paribus.core.wording import listing, quote

_FEWEST_TO_TELL = 5  # With fewer events, chance may put them all at one end of a confounder.
_ROUNDING = 1e-12
_ROWS_TO_TRY = 100
_PROBE, _MARKS_APART = np.sin(np.arange(4_096.0) ** 2) / 64, 1e-5
_CLUSTERS_PER_VALUE = 10  # A number column whose values repeat this often is also judged value by value.


def without_redundancy(cohort: Cohort, notes: list[Note]) -> Cohort:
    """Merge levels seen once into the commonest, and drop constants and copies of earlier confounders."""
    kept: list[Column] = []
    merged: list[Column] = []
    marks: list[float] = []  # Of those kept.
    for column in cohort.confounders:
        name = quote(column.name)
        if column.has_levels and len(column.counts[0]) > 1 and column.counts[1].min() == 1:
            levels, counts = column.counts
            lone = levels[counts == 1]
            notes.append(
                Note(
                    "lone_levels",
                    "Covariate {name} has {levels} seen {once}{which}, which cannot be adjusted for: counted as "
                    "{other}.",
                    name=name,
                    levels=Count(len(lone), "level"),
                    once=Count(1, "time", "once"),
                    which=Private(f" ({listing(quote(column.label(value)) for value in lone)})", ""),
                    other=column.named(levels[np.argmax(counts)]),
                )
            )
            if not column.inferred_categories:  # A formula may still use its numbers, so each model merges its own.
                column = column.with_lone_levels_merged()
        mark = _mark(column)
        alike = (other for other, its in zip(kept, marks, strict=True) if not abs(mark - its) > _MARKS_APART)
        if column.has_levels and len(column.counts[0]) == 1:
            notes.append(Note("constant", "Covariate {name} is constant, so it adjusts for nothing.", name=name))
        elif twin := next((other for other in alike if same_information(column, other)), None):
            notes.append(
                Note(
                    "duplicate",
                    "Covariate {name} duplicates {twin}, so it adds nothing.",
                    name=name,
                    twin=quote(twin.name),
                )
            )
        else:
            kept.append(column)
            marks.append(mark)
        merged.append(column)
    redundant = {column.name for column in merged} - {column.name for column in kept}
    return replace(cohort, confounders=tuple(merged), redundant=frozenset(redundant))


def _mark(column: Column) -> float:
    """A number that columns with the same information share, which spares comparing every pair."""
    values = column.values[: len(_PROBE)][~column.missing[: len(_PROBE)]]
    if column.categorical:
        values = number_by_appearance(np.unique(values, return_inverse=True)[1]).astype(np.float64)
    if not (values != values[:1]).any():
        return 0.0
    values = values - values.mean()
    return float(abs(values @ _PROBE[: len(values)]) / np.linalg.norm(values))


@kernel
def _proportional(first: Floats, second: Floats, unexplained: float) -> bool:
    one, other, squares, other_squares, products = first.mean(), second.mean(), 0.0, 0.0, 0.0
    for row in range(len(first)):
        squares, other_squares = squares + (first[row] - one) ** 2, other_squares + (second[row] - other) ** 2
        products += (first[row] - one) * (second[row] - other)
    return products**2 > (1 - unexplained) * squares * other_squares


def same_information(first: Column, second: Column) -> bool:
    def agree(rows: slice) -> bool:
        if ((missing := first.missing[rows]) != second.missing[rows]).any():
            return False
        one, other = first.values[rows][~missing], second.values[rows][~missing]
        if not len(one):
            return True
        if any(constant := [not (values != values[0]).any() for values in (one, other)]):
            return all(constant)
        if first.categorical and second.categorical:
            groups = [number_by_appearance(np.unique(values, return_inverse=True)[1]) for values in (one, other)]
            return np.array_equal(groups[0], groups[1])
        if (first.categorical or second.categorical) and len(np.unique(one)) > 2:
            return False
        return _proportional(one, other, _ROUNDING)

    # Most pairs differ within a few rows, which spares a pass over all rows for each pair.
    return agree(slice(64)) and agree(slice(None))


def screen_copies_of_outcome(cohort: Cohort, notes: list[Note]) -> None:
    known = cohort.take(~cohort.outcome.missing)
    values, events = known.outcome.values, known.outcome.recorded == 1
    for column in known.adjusted_for:
        name, outcome = quote(column.name), quote(known.outcome.name)
        telling = bool(known.outcome.labels) and _FEWEST_TO_TELL <= events.sum() <= len(events) - _FEWEST_TO_TELL
        nearly = _proportional(column.values, values, 1e-3)
        if (nearly and _proportional(column.values, values, _ROUNDING)) or (
            telling and _tells(column, events, known.sampling.clusters)
        ):
            raise DataError(
                f"Confounder {name} is a copy of the outcome {outcome}, or gives it away.\nTake it out of confounders."
            )
        if nearly:
            notes.append(
                Note(
                    "near_copy",
                    "Covariate {name} is nearly a copy of {outcome}. Unless it was measured before treatment, it "
                    "hides the effect.",
                    name=name,
                    outcome=outcome,
                )
            )


def refuse_separating_confounder(cohort: Cohort) -> None:
    """The cohort has two arms."""
    treated, treatment = cohort.treatment.in_arm[1], quote(cohort.treatment.name)
    for column in cohort.adjusted_for:
        name, tells = quote(column.name), _tells(column, treated, cohort.sampling.clusters)
        by_group = column.inferred_categories and is_assigned_by_level(column, cohort.treatment.in_arm)
        may_be_groups = (tells or by_group) and not column.categorical and not column.has_at_most(_FEWEST_TO_TELL)
        if may_be_groups and not _ranges_apart(column.values, treated):
            raise DataError(
                f"Participants with the same {name} {'' if tells else 'often '}have the same {treatment}, though the "
                "arms' values overlap. It looks as if whole groups, such as schools or clinics, were given one "
                "treatment.\n"
                "If so their rows are not independent: name the column of the groups as cluster. Keep this confounder "
                "if it is an amount, and list it under numeric. If it only numbers the groups, it is that column."
            )
        if tells:
            raise DataError(
                f"Confounder {name} separates the arms of {treatment} completely: its value tells the treatment, so "
                "nobody in one arm is comparable to anybody in another, and positivity fails.\n"
                "Take it out of confounders if it is a copy or a result of treatment. If it names groups that were "
                "randomised whole, make it the cluster instead. If it decided treatment, these data cannot show the "
                "effect."
            )


def is_assigned_by_level(column: Column, in_arm: Bools) -> bool:
    """Whether over a third of each arm is at levels that the other arms lack."""
    rows = np.array([np.bincount(column.level, own) for own in in_arm])
    return bool(np.all(3 * (rows * (rows == rows.sum(axis=0))).sum(axis=1) > rows.sum(axis=1)))


def _tells(column: Column, flag: Bools, clusters: int) -> bool:
    """Whether a row's value in the column gives away its flag."""
    some = slice(None, None, 1 + math.isqrt(len(flag)) // 10)  # Enough rows for values to repeat, if they do.
    values, flagged = column.values[some], flag[some]
    one, other = np.sort(values[flagged]), values[~flagged]
    is_shared = len(one) and (one.take(one.searchsorted(other), mode="clip") == other).any()
    if not is_shared and (column.categorical or column.has_at_most(clusters // _CLUSTERS_PER_VALUE)):
        by_level = np.bincount(column.level, flag)
        if np.all((by_level == 0) | (by_level == column.counts[1])):
            return True
    return not column.categorical and _ranges_apart(column.values, flag)


def _ranges_apart(values: Floats, flag: Bools) -> bool:
    some, flagged = values[:: 1 + len(flag) // _ROWS_TO_TRY], flag[:: 1 + len(flag) // _ROWS_TO_TRY]
    one, other = some[flagged], some[~flagged]
    if len(one) and len(other) and one.min() < other.max() and other.min() < one.max():  # A few rows show overlap.
        return False
    low, high = sorted((values[flag], values[~flag]), key=np.mean)
    if low.max() != high.min():
        return bool(low.max() < high.min())
    # Ranges that only touch are apart, unless a good part of either stands at the value that they share.
    return bool(max(np.mean(low == low.max()), np.mean(high == high.min())) < 0.2)


def adjusts_for_clusters(cohort: Cohort) -> bool:
    """Whether a confounder marks the clusters, as a site does. Only a fit that has seen a cluster can adjust for it."""

    def marks_them(column: Column) -> bool:
        pairs = np.unique(column.level * (cluster.max() + 1) + cluster)
        return bool(np.mean(np.bincount(pairs // (cluster.max() + 1))[column.level] == 1) > 0.5)

    cluster, categories = cohort.sampling.cluster, (one for one in cohort.adjusted_for if one.categorical_by_default)
    return cohort.question.cluster is not None and any(map(marks_them, categories))
