"""The quantities reported from the arm means, each on the scale where its interval is built."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.links import logit
from paribus.core.records import Measure


@dataclass(frozen=True)
class Contrast:
    name: str
    of: Callable[[Floats], Floats]  # From parameters, in the last axis, to the value on the working scale.
    gradient: Callable[[Floats], list[float]]
    logarithmic: bool = False
    arm: int | None = None  # Set when it is one arm's mean and no comparison.

    def report(self, value: float) -> float:
        if not self.logarithmic:
            return float(value)
        return math.inf if value > 709 else math.exp(value)

    def gradient_at(self, values: Floats) -> Floats:
        return np.array([*self.gradient(values), 0.0][: len(values)], np.float64)


TREATED = Contrast("treated", lambda means: means[..., 1], lambda _: [0, 1], arm=1)
CONTROL = Contrast("control", lambda means: means[..., 0], lambda _: [1, 0], arm=0)
DIFFERENCE = Contrast("difference", lambda means: means[..., 1] - means[..., 0], lambda _: [-1, 1])
RATIO = Contrast(
    "ratio",
    lambda risks: np.log(risks[..., 1]) - np.log(risks[..., 0]),
    lambda risks: [-1 / risks[0], 1 / risks[1]],
    logarithmic=True,
)
ODDS_RATIO = Contrast(
    "odds_ratio",
    lambda risks: logit(risks[..., 1]) - logit(risks[..., 0]),
    lambda risks: [-1 / (risks[0] * (1 - risks[0])), 1 / (risks[1] * (1 - risks[1]))],
    logarithmic=True,
)
CONDITIONAL_ODDS_RATIO = Contrast(
    "conditional_odds_ratio", lambda values: values[..., 2], lambda _: [0, 0, 1], logarithmic=True
)
HAZARD_RATIO = replace(CONDITIONAL_ODDS_RATIO, name="hazard_ratio")


def contrasts_for(measure: Measure, estimator: str) -> list[Contrast]:
    ratios = {"mean": [], "risk": [RATIO, ODDS_RATIO]}.get(measure.name, [RATIO])
    conditional = [CONDITIONAL_ODDS_RATIO] if estimator == "msm" and measure == Measure("risk") else []
    return [TREATED, CONTROL, DIFFERENCE, *ratios, *conditional]
