"""Continuous and binary outcomes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.links import expit, logit
from paribus.core.records import Measure
from paribus.core.streams import Stream
from paribus.generators.predictions import Fitting
from paribus.spec.analysis import Model

_LEAST_RISK = 1e-12


@dataclass(frozen=True)
class Plain:
    linear: Floats  # Each row's mean or log odds under each arm.
    noise: float | tuple[Floats, Floats] | None  # A normal SD, each arm's residuals, or None if it is binary.

    @classmethod
    def fit(cls, model: Model, fitting: Fitting, rows: int) -> Self:
        """For the first `rows` of the fitting's cohort."""
        cohort = fitting.cohort
        predicted = fitting.predict(model, "outcome_model", cohort.outcome, cohort.binary)
        if cohort.binary:
            return cls(logit(predicted[:rows].clip(_LEAST_RISK, 1 - _LEAST_RISK)), None)
        control, treated = (
            (cohort.outcome - predicted[:, arm])[fitting.known & (cohort.treated == arm)] for arm in (0, 1)
        )
        return cls(predicted[:rows], (control - control.mean(), treated - treated.mean()))

    def shifted(self, by_arm: Floats) -> Self:
        return replace(self, linear=self.linear + by_arm)

    def expected(self, measure: Measure) -> Floats:
        return expit(self.linear) if self.noise is None else self.linear

    def draw(self, rows: Ints, arm: Ints, stream: Stream) -> tuple[Floats, None]:
        random, linear = stream.generator(), self.linear[rows, arm]
        if self.noise is None:
            return (random.random(len(rows)) < expit(linear)).astype(np.float64), None
        if not isinstance(self.noise, tuple):
            return linear + self.noise * random.standard_normal(len(rows)), None
        uniform = random.random(len(rows))
        control, treated = (residuals[(uniform * len(residuals)).astype(np.int64)] for residuals in self.noise)
        return linear + np.where(arm, treated, control), None
