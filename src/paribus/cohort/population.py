"""The people in whom an effect is estimated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from paribus.columns.column import Column
from paribus.core.arrays import Bools, Floats
from paribus.core.records import EVERYONE, Group

OWN_ARM = {"control": 0, "treated": 1}  # Of the populations that are those who had one.


def groups_of(subgroups: Sequence[Column]) -> list[Group]:
    """Everyone first, and then each level of each subgroup variable."""
    return [EVERYONE, *(Group(column.name, column.label(value)) for column in subgroups for value in column.order)]


def members_of(subgroups: Sequence[Column], rows: int) -> dict[Group, Bools]:
    levels = (column.values == value for column in subgroups for value in column.order)
    return dict(zip(groups_of(subgroups), [np.ones(rows, bool), *levels], strict=True))


def tilt_of(population: str, propensity: Floats) -> Floats:
    """Each row's probability, given its confounders, of being in the population.

    The overlap of two arms has the product of their probabilities (Li, Morgan and Zaslavsky 2018; Li and Li 2019).
    """
    if population == "overlap":
        return np.asarray(1 / np.sum(1 / np.maximum(propensity, 1e-15), axis=1))
    return propensity[:, OWN_ARM[population]] if population in OWN_ARM else np.ones(len(propensity))


@dataclass(frozen=True)
class Population:
    """A group of rows, which may be narrowed to those who had one arm, or tilted to those who could have had any."""

    group: Group
    member: Bools  # The group's rows, in every arm.
    name: str  # As the key `population` has it.
    seen_in: Floats  # (rows, arms): 1 for the arm in which a member's outcome was observed.
    weight: float  # That of its rows.
    share: Floats  # Each row's share of that.
    # If the shares rest on a fitted score: from derivatives in each row's log share, that fit's influence.
    influence_of_shares: Callable[[Floats], Floats] | None = None

    @property
    def own_arm(self) -> int | None:
        return OWN_ARM.get(self.name)

    def tilt(self, propensity: Floats) -> Floats:
        return tilt_of(self.name, propensity)

    def log_tilt_slopes(self, propensity: Floats) -> Floats:
        """The derivatives of the tilt's logarithm in each arm's probability."""
        if self.name == "overlap":
            return self.tilt(propensity)[:, None] / propensity**2
        slopes = np.zeros_like(propensity)
        if self.own_arm is not None:
            slopes[:, self.own_arm] = 1 / propensity[:, self.own_arm]
        return slopes
