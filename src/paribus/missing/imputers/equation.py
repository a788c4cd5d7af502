"""What an imputer is given."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.cached import cached_property


class Mode(NamedTuple):
    """Where a fit ended, which is a good place for the next to start."""

    parameters: Floats
    factor: Floats  # The Cholesky factor of the posterior's precision.


@dataclass
class Equation:
    """One variable given the others. The first column of the predictors is constant."""

    seen: Floats  # The predictors of the rows in which the variable is observed.
    wanted: Floats  # The predictors of the rows in which it is missing.
    target: Floats  # Its observed values; for a discrete variable, their places among its levels.
    levels: int  # 0 if it is continuous.
    ordered: bool
    precision: Floats  # Of each coefficient's normal prior.
    mode: Mode | None = None  # That of an earlier fit to much the same data, until this one's replaces it.
    times: int = 1  # A regression for an ordered variable can draw each missing value several times over.

    @cached_property
    def centre(self) -> float:
        return float(self.target.sum()) / len(self.target)

    @property
    def spread(self) -> float:
        deviations = self.target - self.centre
        return math.sqrt(deviations @ deviations / len(deviations))

    def predicted(self, coefficients: Floats) -> Floats:
        return np.concatenate([self.wanted @ coefficients] * self.times)


# Draws a value for each missing value, in the terms of `target`.
Imputer = Callable[[Equation, np.random.Generator], Floats]
