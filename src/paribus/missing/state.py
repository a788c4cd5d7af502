"""What changes as a chain runs."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from paribus.core.arrays import Floats
from paribus.missing.cluster_effects import Variances
from paribus.missing.imputers.equation import Mode

Modes = dict[Hashable, Mode | None]  # For each model.


@dataclass(frozen=True)
class State:
    columns: Floats  # As `Predictors.observed`, with the current draws filled in.
    modes: Modes
    drawn: dict[int, Floats] = field(default_factory=dict)  # By the variable's place.
    variances: Variances = field(default_factory=dict)
