"""Confounders that are blank for a whole group, as cigarettes are for non-smokers. Nobody there is a donor."""

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.columns.column import Column
from paribus.core.arrays import Bools, Ints
from paribus.core.errors import DataError
from paribus.core.notes import Count, Note, Private, Value
from paribus.core.wording import quote
from paribus.missing.variables import clusters_of, is_of_clusters

_BY_CHANCE = 1e-8  # Small, since every level of every column is tried.
_FEWEST_ROWS = 8
_LEAST_SHARE = 0.005  # Of the rows. What is imputed for fewer cannot move the effect.
_NEIGHBOURS = 30


def refuse_structural_blanks(cohort: Cohort, may_use_indicators: bool = False) -> None:
    fewest = max(_FEWEST_ROWS, _LEAST_SHARE * len(cohort.rows))
    incomplete = [column for column in cohort.confounders if fewest <= column.missing.sum() < len(cohort.rows)]
    # Columns with few levels come first: being a non-smoker says more than having some number of pack-years.
    others = sorted((*cohort.confounders, *cohort.auxiliary), key=lambda other: not other.has_levels)
    cluster = clusters_of(cohort)
    for column in incomplete:
        for other in others:
            if other is column or not (blank := _blank_levels(*_in_units(column, other, cluster))).any():
                continue
            rows = np.append(blank, False)[other.level]
            if rows.sum() >= fewest:
                only_these = all(np.array_equal(one.missing, rows) for one in cohort.confounders if one.missing.any())
                raise _refusal(column, other, rows, may_use_indicators and only_these)


def _in_units(column: Column, other: Column, cluster: Ints | None) -> tuple[Column, Column]:
    """If the other is a variable of the clusters, each counts once. One that lacks a value borrows from the rest."""
    if cluster is None or not is_of_clusters(other, cluster):
        return column, other
    seen = np.flatnonzero(~other.missing)
    first = seen[np.unique(cluster[seen], return_index=True)[1]]
    is_observed = np.bincount(cluster, ~column.missing)[cluster[first]] > 0
    return Column(column.name, np.where(is_observed, 0, np.nan)), other.take(first)


def _blank_levels(column: Column, other: Column) -> Bools:
    """For each value of the other, whether the column is missing for all who have it, beyond chance."""
    levels, rows = other.counts
    level = np.searchsorted(levels, np.sort(other.values[column.missing]))  # In order, the search stays in the cache.
    missing = np.bincount(level, minlength=len(rows) + 1)[: len(rows)]
    blank: Bools = missing == rows
    if not blank.any():
        return blank
    if other.has_levels:
        rest, rest_missing = int(rows[~blank].sum()), int(missing[~blank].sum())
        blank[blank] = [_is_beyond_chance(size, rest, rest_missing) for size in rows[blank].tolist()]
        return blank
    # Of an amount, the longest stretch is held against the rows next to it. Values that are missing at random may
    # grow rare towards one end, but they do not stop all at once.
    edges = np.flatnonzero(np.diff(blank, prepend=False, append=False)).reshape(-1, 2)
    if (levels % 1).any():  # No number of a site, so donors on both sides of a stretch will do.
        edges = edges[(edges[:, 0] == 0) | (edges[:, 1] == len(rows))]
    stretch = np.zeros(len(rows), bool)
    if not len(edges):
        return stretch
    first, end = edges[np.argmax(np.diff(np.append(0, rows.cumsum())[edges]))]
    size = int(rows[first:end].sum())
    wanted = max(_NEIGHBOURS, size // 4)
    near = np.concatenate(
        [_nearest(np.arange(first)[::-1], rows, wanted), _nearest(np.arange(end, len(rows)), rows, wanted)]
    )
    stretch[first:end] = _is_beyond_chance(size, int(rows[near].sum()), int(missing[near].sum()))
    return stretch


def _nearest(places: Ints, rows: Ints, wanted: int) -> Ints:
    return places[: np.searchsorted(rows[places].cumsum(), wanted) + 1]


def _is_beyond_chance(size: int, others: int, others_missing: int) -> bool:
    """Fisher's exact test of a group with every value missing, against other rows."""
    drawn = np.arange(1, min(size, 2 * others) + 1)
    chance = np.prod((others_missing + drawn) / (others + drawn))
    return size >= _FEWEST_ROWS and bool(chance < _BY_CHANCE)


def _refusal(column: Column, other: Column, rows: Bools, indicators_will_do: bool) -> DataError:
    group = other.take(rows)
    levels, people = group.counts[0], int(rows.sum())
    where: Value = Note("at", "at {levels}", levels=group.describe_levels())
    if not other.has_levels and len(levels) > 1:
        span = Note("range", "from {low:g} to {high:g}", low=levels[0], high=levels[-1])
        where = Private(span, "in a certain range", int(group.counts[1][[0, -1]].min()))
    return DataError(
        Note(
            "structural_blanks",
            "Confounder {name} is blank for everyone with {other} {where}, so {rows} would be given the values of "
            "people unlike them.",
            name=quote(column.name),
            other=quote(other.name),
            where=where,
            rows=Count(people, "participant"),
        ),
        "If it does not apply to them, use derive to give them 0 or a level of their own, and keep both columns"
        + '; missing = "indicator" does the same' * indicators_will_do
        + ". If it applies but was never measured there, leave them out with eligible, for the effect in the others.",
    )
