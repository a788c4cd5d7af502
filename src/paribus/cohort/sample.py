"""What an estimator is given: the rows of one outcome, each with a known arm."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.cohort.outcome import Outcome
from paribus.cohort.population import OWN_ARM, Population, members_of
from paribus.cohort.screening import adjusts_for_clusters
from paribus.cohort.treatment import Treatment
from paribus.cohort.trial import allocation_of, randomisation_strata
from paribus.columns.column import Column
from paribus.core.arrays import Bools, Floats, Ints, in_own_arm, number_by_appearance
from paribus.core.cached import cached_property
from paribus.core.clusters import design_effect
from paribus.core.errors import DataError
from paribus.core.notes import Count, Note
from paribus.core.records import EVERYONE, Group
from paribus.inference.sampling import Sampling
from paribus.spec.models import Known


class Tilt(NamedTuple):
    by_row: Floats  # How much each row counts in the population.
    influence: Callable[[Floats], Floats] | None  # As `Population.influence_of_shares`.


@dataclass(frozen=True)
class Sample:
    rows: Ints  # Positions in the user's table.
    outcome: Outcome
    treatment: Treatment
    by_size: Ints  # As in the cohort.
    sampling: Sampling  # Numbered, with weights that average 1 in the cohort.
    subgroups: tuple[Column, ...]
    population: str
    allocation: Known | None  # In a trial.
    fold_units: Ints | None  # What folds keep whole, if not the clusters.
    too_small: frozenset[Group] = frozenset()
    matching_weight: Floats | None = None
    tilt: Tilt | None = None  # For the overlap population, once there is a propensity score.

    @classmethod
    def of(cls, cohort: Cohort, population: str = "all") -> "Sample":
        def make() -> Sample:
            sampling = cohort.sampling.numbered(float(cohort.sampling.weight.mean()))
            sampling = replace(sampling, strata=sampling.strata or randomisation_strata(cohort, sampling))
            parts = cohort.outcome, cohort.treatment, cohort.by_size, sampling, cohort.subgroups
            units = number_by_appearance(cohort.rows) if adjusts_for_clusters(cohort) else None
            return cls(cohort.rows, *parts, population, allocation_of(cohort), units)

        return cohort.remember(("sample", population), make)

    @property
    def own_arm(self) -> int | None:
        """That of the population, if it is those who had one."""
        return OWN_ARM.get(self.population)

    @property
    def is_tilted(self) -> bool:
        return self.population == "overlap"

    @cached_property
    def for_fitting(self) -> Sampling:
        return self.sampling if self.fold_units is None else Sampling(self.weight, self.fold_units)

    @property
    def arm(self) -> Ints:
        return self.treatment.arm

    @property
    def weight(self) -> Floats:
        return self.sampling.weight

    @cached_property
    def observed(self) -> Bools:
        return ~self.outcome.missing

    @cached_property
    def seen_in(self) -> Floats:
        """Shape (rows, arms): 1 for the arm in which the row's outcome was observed."""
        return (self.treatment.in_arm & self.observed).astype(np.float64).T

    @cached_property
    def seen_share(self) -> Floats:
        """The weighted share of all rows whose outcome was observed in each arm."""
        return self.weight @ self.seen_in / float(self.weight.sum())

    @cached_property
    def members(self) -> dict[Group, Bools]:
        return members_of(self.subgroups, len(self.rows))

    @cached_property
    def everyone(self) -> Population:
        return self._population(EVERYONE, self.seen_in)

    @cached_property
    def populations(self) -> list[Population]:
        """Everyone, and then the levels that have an estimate. A resample may have lost an arm of one."""
        found = [self.everyone]
        for group, member in self.members.items():
            if group != EVERYONE and group not in self.too_small:
                seen_in = self.seen_in * member[:, None]
                found += [self._population(group, seen_in)] if seen_in.any(axis=0).all() else []
        return found

    def _population(self, group: Group, seen_in: Floats) -> Population:
        member = self.members[group]
        weight = self.weight * (member if self.own_arm is None else member & self.treatment.in_arm[self.own_arm])
        weight *= self.outcome.stands_for_a_person
        weight, influence = (weight * self.tilt.by_row, self.tilt.influence) if self.tilt else (weight, None)
        total = float(weight.sum())
        return Population(group, member, self.population, seen_in, total, weight / total, influence)

    @cached_property
    def independent_outcomes(self) -> float:
        """The observed outcomes, discounted towards their clusters as far as they or the treatment cluster."""
        if not self.sampling.is_clustered:
            return float(np.count_nonzero(self.observed))
        seen = self.sampling.take(self.observed)
        effect = max(
            design_effect(values[self.observed], seen.weight, seen.cluster)
            for values in (self.outcome.recorded, *self.seen_in.T)
        )
        return max(len(seen.cluster) / effect, float(seen.clusters))

    @cached_property
    def identity(self) -> tuple[bytes, bytes]:
        """Tells apart samples of other rows or clusters of one data set."""
        return self.rows.tobytes(), self.sampling.cluster.tobytes() if self.sampling.is_clustered else b""

    def own(self, by_arm: Floats) -> Floats:
        """From a column for each arm, each row's value in its own."""
        return in_own_arm(by_arm, self.arm)

    def take(self, rows: Ints) -> "Sample":
        return replace(
            self,
            rows=self.rows[rows],
            outcome=self.outcome.take(rows),
            treatment=self.treatment.with_codes(self.treatment.codes[rows]),
            sampling=self.sampling.take(rows).numbered(),
            subgroups=tuple(column.take(rows) for column in self.subgroups),
            matching_weight=None if self.matching_weight is None else self.matching_weight[rows],
            fold_units=None if self.fold_units is None else number_by_appearance(self.fold_units[rows]),
            tilt=None,
        )

    def check_arms(self, advice: str) -> None:
        for arm, clusters in enumerate(np.count_nonzero(self.sampling.totals(self.seen_in), axis=0).tolist()):
            if clusters < 2:
                unit = "cluster" if self.seen_in[:, arm].sum() > clusters else "participant"
                finding = Note(
                    "arm_too_small",
                    "The {arm} arm has {units} with an outcome, and a variance needs two.",
                    arm=self.treatment.title(arm),
                    units=Count(clusters, unit, f"{'only one' if clusters else 'no'} {unit}"),
                )
                raise DataError(finding, advice)
        if self.outcome.measures[0].ends is None and np.ptp(self.outcome.values[self.observed]) == 0:
            raise DataError(f"The outcome does not vary among the participants analysed.\n{advice}")
