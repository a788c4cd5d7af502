"""Pseudo-observations under each assumption about censoring."""

from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.records import Measure
from paribus.survival.augmented import Augmented, Layout
from paribus.survival.censoring import cumulative_hazard
from paribus.survival.follow_up import MISSING, FollowUp
from paribus.survival.hazard_terms import HazardTerms
from paribus.survival.jackknife import leave_one_out
from paribus.survival.truncated import linearised


@dataclass(frozen=True)
class PseudoObservations:
    values: Floats  # The risk and the time lost.
    model: Augmented | None = None

    @classmethod
    def by_jackknife(
        cls, follow_up: FollowUp, horizon: float, weight: Floats, stratum: Ints | None, carry_forward: bool = False
    ) -> "PseudoObservations":
        if follow_up.entry is not None and stratum is not None:
            return cls(linearised(follow_up, horizon, weight * (follow_up.status != MISSING), stratum))
        if not follow_up.censored_before(horizon).any():  # The jackknife would give these, less rounding.
            return cls(follow_up.risk_and_time_lost(horizon))
        steps, mass = follow_up.event_steps(horizon, stratum), weight * (follow_up.status != MISSING)
        return cls(
            leave_one_out(steps, np.ones((1, len(mass))), mass, follow_up.unit, float(horizon), carry_forward)[0]
        )

    @classmethod
    def by_model(
        cls, follow_up: FollowUp, horizon: float, weight: Floats, arm: Ints, terms: HazardTerms, bound: float
    ) -> "PseudoObservations":
        if not follow_up.censored_before(horizon).any():  # As in a resample that drew none of the few.
            return cls(follow_up.risk_and_time_lost(horizon))
        mass, count = weight * (follow_up.status != MISSING), np.full(len(weight), 1 / follow_up.copies)
        model = Augmented.fit(Layout.of(follow_up, horizon, terms, arm, bound), mass, count)
        return cls(model.pseudo_observations, model)

    def influence(self, measure: Measure, response: Floats) -> Floats | None:
        """What the models of `by_model` add to parameters with this derivative in each row's pseudo-observation."""
        return None if self.model is None else self.model.influence(measure.place, measure.sign * response)


def probability_uncensored(follow_up: FollowUp, horizon: float, weight: Floats, stratum: Ints) -> Floats:
    """For each row, its stratum's Kaplan-Meier probability of remaining uncensored up to the horizon."""
    if follow_up.entry is not None or not follow_up.censored_before(horizon).any():
        return np.ones(len(weight))
    steps = follow_up.censoring_steps(horizon, stratum)
    cumulative = cumulative_hazard(steps, weight * (follow_up.status != MISSING), np.ones(len(weight)))
    return np.exp(-cumulative[steps.bounds[1:] - 1])[stratum]
