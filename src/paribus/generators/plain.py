"""Continuous and binary outcomes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from paribus.cohort.outcome import Outcome
from paribus.core.arrays import Floats, Ints, in_own_arm
from paribus.core.errors import PlanError
from paribus.core.links import expit, logit
from paribus.core.records import Measure
from paribus.core.wording import quote
from paribus.generators.calibration import solve_rising
from paribus.generators.draws import Draws
from paribus.generators.noise import Noise
from paribus.generators.outcomes import OutcomeGenerator, averaged_over_arms
from paribus.generators.predictions import Predicting, from_table
from paribus.outcomes.binary import Binary
from paribus.outcomes.continuous import Continuous
from paribus.spec.analysis import Analysis
from paribus.spec.models import WrittenModel
from paribus.spec.plasmode import Coefficients, Plasmode

_LEAST_RISK = 1e-12


@dataclass(frozen=True)
class Plain(OutcomeGenerator):
    linear: Floats
    noise: float | Noise | None  # A normal SD, the cohort's own, or None if it is binary.

    @classmethod
    def fit(cls, model: WrittenModel, predicting: Predicting, assumed: Analysis | None) -> Self:
        outcome, known, arm = predicting.cohort.outcome, predicting.known, predicting.cohort.treatment.arm
        predicted = predicting.outcomes(model, outcome.values, outcome.family)
        if outcome.family == "binomial":
            return cls(logit(predicted.clip(_LEAST_RISK, 1 - _LEAST_RISK)), None)
        predicted = predicted if predicting.has_arms else averaged_over_arms(predicted)
        weight, seen = predicting.cohort.sampling.weight, in_own_arm(predicted, arm)
        # A fit's own residuals are too small, since it has followed their noise, and held-out ones as much too large.
        own, held_out = (
            np.var((outcome.values - one)[known]) for one in (seen, predicting.held_out(model, outcome.values))
        )
        variance = max(min(np.sqrt(own * held_out), 2 * own), outcome.values[known].var() - seen[known].var())

        def spread_of(sizes: Floats) -> Floats:
            return replace(predicting, notes=[]).outcomes(("ridge_gam",), sizes, "gaussian")

        noise = Noise.fit(predicted, np.where(known, outcome.values, np.nan), arm, spread_of)
        noise = noise.with_variance(float(variance), noise.support.held(seen[known]), np.flatnonzero(known), arm[known])
        unit = float(outcome.values[known].std())

        def shift(place: int) -> float:
            """Holding the means within bounds must not move the arm's."""
            share, own = weight * predicting.known_in_arm[place], predicted[:, place]
            if (noise.support.held(own) == own).all():
                return 0
            return unit * solve_rising(lambda by: float(share @ (noise.support.held(own + unit * by) - own)))

        return cls(predicted + list(map(shift, range(predicted.shape[1]))), noise)

    @classmethod
    def given(cls, plasmode: Plasmode, table: Coefficients, predicting: Predicting) -> Self:
        outcome = predicting.cohort.outcome
        if outcome.family == "gaussian" and plasmode.outcome_sd is None:
            raise PlanError(f"The outcome {quote(outcome.name)} is continuous.\nGive outcome_sd.")
        return cls(from_table(table, predicting.cohort, "outcome_model"), plasmode.outcome_sd)

    @staticmethod
    def placeholder(spec: str, plasmode: Plasmode, zeros: Floats) -> Outcome:
        return Continuous(spec, zeros) if plasmode.outcome_sd else Binary(spec, zeros, labels=("1",))

    @staticmethod
    def to_compare(outcome: Outcome) -> dict[str, Floats]:
        zeros = {"outcome of 0": np.where(outcome.missing, np.nan, outcome.values == 0)}
        return {"outcome": outcome.recorded} | (zeros if outcome.family == "gaussian" else {})

    def of_first(self, rows: int) -> Self:
        noise = self.noise
        noise = replace(noise, reach=noise.reach[:rows], pool=noise.pool[:rows]) if isinstance(noise, Noise) else noise
        return replace(self, linear=self.linear[:rows], noise=noise)

    def shifted(self, by: Floats) -> Self:
        return replace(self, linear=self.linear + by)

    def without_effect(self) -> Self:
        noise = self.noise.alike_in_every_arm() if isinstance(self.noise, Noise) else self.noise
        return replace(self, linear=averaged_over_arms(self.linear), noise=noise)

    def expected(self, measure: Measure) -> Floats:
        if isinstance(self.noise, Noise):
            return self.noise.support.held(self.linear)
        return expit(self.linear) if self.noise is None else self.linear

    def draw(self, rows: Ints, draws: Draws) -> dict[str, Any]:
        linear = self.linear[rows, draws.arm]
        if self.noise is None:
            return {"values": (draws.uniform() < expit(linear)).astype(np.float64)}
        if not isinstance(self.noise, Noise):
            return {"values": linear + self.noise * draws.normal()}
        uniform, rounding = draws.uniform(), draws.random.random(len(rows))
        return {"values": self.noise.draw(self.noise.support.held(linear), rows, draws.arm, uniform, rounding)}
