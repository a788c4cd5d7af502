"""The quantities reported from the arm means, as weights over the parameters on a scale."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.links import logit
from paribus.core.records import Measure

Scale = Literal["identity", "log", "logit"]

# Each scale's transformation and its derivative.
_SCALES: dict[Scale, tuple[Callable[[Floats], Floats], Callable[[float], float]]] = {
    "identity": (np.asarray, lambda _: 1),
    "log": (np.log, lambda mean: 1 / mean),
    "logit": (logit, lambda risk: 1 / (risk * (1 - risk))),
}


@dataclass(frozen=True)
class Contrast:
    name: str
    weights: tuple[int, ...]  # Of the control arm, of the treated arm and, if it has one, of a model's coefficient.
    scale: Scale = "identity"

    @property
    def arm(self) -> int | None:
        """Set when it is one arm's mean and no comparison."""
        return self.weights.index(1) if sum(self.weights) and not self.is_conditional else None

    @property
    def is_conditional(self) -> bool:
        """Whether it is a model's coefficient, which is the logarithm of a ratio."""
        return len(self.weights) > 2

    @property
    def logarithmic(self) -> bool:
        return self.scale != "identity" or self.is_conditional

    def of(self, parameters: Floats) -> Floats:
        """From parameters, in the last axis, to the value on the working scale."""
        transform = _SCALES[self.scale][0]
        terms = (weight * transform(parameters[..., place]) for place, weight in enumerate(self.weights) if weight)
        return np.asarray(sum(terms))

    def gradient_at(self, parameters: Floats) -> Floats:
        gradient = np.zeros(len(parameters))
        for place, weight in enumerate(self.weights):
            gradient[place] = weight * _SCALES[self.scale][1](parameters[place])
        return gradient

    def report(self, value: float) -> float:
        if not self.logarithmic:
            return float(value)
        return math.inf if value > 709 else math.exp(value)


CONTROL = Contrast("control", (1, 0))
TREATED = Contrast("treated", (0, 1))
DIFFERENCE = Contrast("difference", (-1, 1))
RATIO = Contrast("ratio", (-1, 1), "log")
ODDS_RATIO = Contrast("odds_ratio", (-1, 1), "logit")
CONDITIONAL_ODDS_RATIO = Contrast("conditional_odds_ratio", (0, 0, 1))
HAZARD_RATIO = Contrast("hazard_ratio", (0, 0, 1))


def contrasts_for(measure: Measure, estimator: str) -> list[Contrast]:
    ratios = {"mean": [], "risk": [RATIO, ODDS_RATIO]}.get(measure.name, [RATIO])
    conditional = [CONDITIONAL_ODDS_RATIO] if estimator == "msm" and measure == Measure("risk") else []
    return [TREATED, CONTROL, DIFFERENCE, *ratios, *conditional]
