"""The variables of the imputation models, and what kind each is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.cohort.outcome import StandIn
from paribus.columns.column import Column
from paribus.core.arrays import Bools, Floats, Ints, number_by_appearance
from paribus.core.clusters import is_constant_within
from paribus.survival.follow_up import MISSING

Role = Literal["outcome", "treatment", "weight", "confounder", "auxiliary"]

_DISAGREEMENTS_EXPECTED = 3
_FEW_VALUES = 10  # A number column with no more than this is a set of codes or counts.


@dataclass(frozen=True)
class Variable:
    column: Column
    role: Role
    levels: Floats  # Its legal values, in order or commonest first. Empty if it is continuous.
    ordered: bool
    is_counted: bool = False  # A count or a person-time, which is never negative and changes by ratios.
    is_count: bool = False  # And not a person-time.
    is_subgroup: bool = False
    is_of_clusters: bool = False  # Whether the rows of a cluster all have one value.
    stand_in: StandIn | None = None

    @classmethod
    def of(cls, column: Column, role: Role, method: str) -> "Variable":
        # The other methods draw donors, so their values are legal anyway.
        is_few = method == "linear" and column.has_at_most(_FEW_VALUES)
        if not (column.order or column.has_levels or is_few):
            return cls(column, role, np.empty(0), True)
        levels, counts = column.counts
        if column.order:
            return cls(column, role, np.array([level for level in column.order if level in levels]), True)
        if column.categorical_by_default or len(levels) == 2:
            return cls(column, role, levels[np.argsort(-counts, kind="stable")], False)
        return cls(column, role, levels if is_few and len(levels) <= counts.sum() / 2 else np.empty(0), True)

    @cached_property
    def missing(self) -> Ints:
        return np.flatnonzero(self.column.missing)

    @cached_property
    def seen(self) -> Ints:
        return np.flatnonzero(~self.column.missing)

    @cached_property
    def has_placeholder(self) -> Bools:
        return self.stand_in.follow_up.status == MISSING if self.stand_in else np.zeros(len(self.column.values), bool)

    @cached_property
    def target(self) -> Floats:
        """`places`, kept for a variable that is drawn again and again."""
        return self.places()

    def places(self) -> Floats:
        """Its observed values or, if it is discrete, their places among the levels."""
        values = self.column.values[~self.column.missing]
        if not len(self.levels):
            return values
        order = np.argsort(self.levels)
        return order[np.searchsorted(self.levels[order], values)].astype(np.float64)

    def values(self, places: Floats) -> Floats:
        return self.levels[places.astype(np.int64)] if len(self.levels) else places

    def as_predictor(self, places: Floats) -> Floats:
        if not self.is_counted:
            return self.values(places)
        least = float(self.column.counts[0][0])
        return np.log1p((self.values(places) - least) / (least or 1))


def clusters_of(cohort: Cohort) -> Ints | None:
    """The groups whose rows are alike, numbered from 0: the clusters, or else a survey's strata."""
    sampling = cohort.sampling
    groups = sampling.cluster if cohort.question.cluster else sampling.survey.of_row if sampling.survey else None
    if groups is None or len(np.unique(groups)) in (1, len(groups)):
        return None
    return number_by_appearance(groups)


def is_of_clusters(column: Column, cluster: Ints | None) -> bool:
    """Whether its observed values agree within clusters, and enough of them for that to be no accident."""
    if cluster is None or not is_constant_within(column.values[~column.missing], seen := cluster[~column.missing]):
        return False
    shares = column.counts[1] / len(seen)
    return bool((len(seen) - len(np.unique(seen))) * (1 - shares @ shares) >= _DISAGREEMENTS_EXPECTED)


def variables_of(cohort: Cohort, method: str) -> list[Variable]:
    """Those that vary. The treatment is coded so that it does not matter which arm is called treated."""
    treatment, weight, cluster = cohort.treatment, cohort.sampling.weight, clusters_of(cohort)
    ranked = np.where(treatment.missing, np.nan, cohort.ranked_arm)
    # Outcomes may share a column, such as their person-time, which is imputed once.
    filled = {name: Column(name, values) for one in cohort.outcomes for name, values in one.imputable.items()}
    stand_ins = [stand_in for one in cohort.outcomes for stand_in in one.stand_ins(weight)]
    counted = {name for one in cohort.outcomes if one.family == "poisson" for name in one.imputable}
    counts = {one.name for one in cohort.outcomes if one.family == "poisson"}
    by_role: dict[Role, list[Column]] = {
        "treatment": [Column(treatment.name, ranked, categorical=treatment.arms > 2)],
        "outcome": [*filled.values(), *(one.column for one in stand_ins)],
        "weight": [Column(cohort.question.weights or "", weight)],
        "confounder": cohort.adjusted_for,
        "auxiliary": list(cohort.auxiliary),
    }
    return [
        replace(
            Variable.of(column, role, method),
            is_counted=column is filled.get(column.name) and column.name in counted,
            is_count=column is filled.get(column.name) and column.name in counts,
            is_subgroup=column.name in cohort.question.subgroups,
            is_of_clusters=is_of_clusters(column, cluster),
            stand_in=next((one for one in stand_ins if one.column is column), None),
        )
        for role, columns in by_role.items()
        for column in columns
        if not column.has_at_most(1)
    ]
