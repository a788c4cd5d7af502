"""The error of AIPW with the generator's own models. It averages exactly 0, and any good estimator's is like it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paribus.cohort.population import OWN_ARM, tilt_of
from paribus.core.arrays import Floats, by_term
from paribus.core.cached import cached_property
from paribus.core.records import Key, Measure
from paribus.generators.generator import Generator, Replicate

Totals = dict[tuple[str | None, str | None, float | None], Floats]
UNKNOWN = (math.nan, math.nan)


class _Expected(NamedTuple):
    outcome: int  # Its place.
    measure: Measure
    values: Floats  # By row and then arm, in one line.
    centred: Floats  # (arms, rows): the same less their part of the truth.
    true: Floats  # By arm, as is the next.
    sizes: Floats


@dataclass(frozen=True)
class Oracle:
    generator: Generator
    population: str

    @cached_property
    def _tilt(self) -> Floats:
        return tilt_of(self.population, self.generator.probabilities("generate"))

    @cached_property
    def _measures(self) -> list[_Expected]:
        found, cohort = [], self.generator.cohort
        share = cohort.sampling.weight * self._tilt * self.generator.size / len(cohort.rows)
        for place, (outcome, generator) in enumerate(zip(cohort.outcomes, self.generator.outcomes, strict=True)):
            for measure in outcome.measures:
                expected, sizes = generator.expected(measure), share @ generator.denominator
                true = share @ expected / sizes
                centred = by_term(expected - true * generator.denominator)
                found.append(_Expected(place, measure, expected.ravel(), centred, true, sizes))
        return found

    def totals(self, replicate: Replicate) -> Totals:
        """By outcome, measure and time, what each cluster adds to each arm's error."""
        cohort, rows, assignment = replicate.complete, replicate.rows, self.generator.assignment
        if assignment is None or cohort.sampling.survey:  # Clusters that are drawn within strata are not independent.
            return {}
        arm, in_arm, tilt = cohort.treatment.arm, cohort.treatment.in_arm, self._tilt[rows]
        is_own = self.population in OWN_ARM and assignment.blocks is None
        member = in_arm[OWN_ARM[self.population]] if is_own else tilt
        # Truncating, as estimators do, only changes the weight of a residual, and so biases nothing here.
        size, cell = self.generator.size, rows * len(in_arm) + arm
        inverse = tilt / np.maximum(assignment.propensity.take(cell), 2 / math.sqrt(size) / math.log(size))
        found: Totals = {}
        for place, measure, expected, centred, true, sizes in self._measures:
            outcome, generator = cohort.outcomes[place], self.generator.outcomes[place]
            residuals = generator.residuals(outcome, measure, rows, arm, expected[cell], true[arm])
            errors = member * centred.take(rows, axis=1) + in_arm * (inverse * replicate.observed[place] * residuals)
            errors *= cohort.sampling.weight / sizes[:, None]
            found[outcome.name, measure.name, measure.time] = cohort.sampling.totals(errors.T)
        return found

    def of(self, key: Key, totals: Totals) -> tuple[float, float]:
        """For a difference in the whole population, the error and an unbiased estimate of its variance."""
        if key.contrast != "difference" or key.subgroup is not None or (own := totals.get(key[:3])) is None:
            return UNKNOWN
        labels = self.generator.cohort.treatment.labels
        errors = own[:, labels.index(key.arm)] - own[:, labels.index(key.reference)]
        return float(errors.sum()), float(errors @ errors)
