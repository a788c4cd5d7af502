"""When a generator's participants are lost to follow-up."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.errors import PlanError
from paribus.generators.calibration import solve_rising
from paribus.survival.censoring import cumulative_hazard
from paribus.survival.cox import CoxFit
from paribus.survival.follow_up import FollowUp


@dataclass(frozen=True)
class Censoring:
    times: list[Floats]  # For each arm. After the last of them comes the end of follow-up.
    cumulative: list[Floats]
    log_relative: Floats  # By row and arm.
    end: float

    @classmethod
    def constant(cls, edges: Floats, log_hazard: Floats) -> Self:
        """At the middles of these steps, the last of which ends follow-up."""
        arms = log_hazard.shape[1]
        return cls([(edges[1:] + edges[:-1]) / 2] * arms, [edges[1:]] * arms, log_hazard, float(edges[-1]))

    @classmethod
    def fitted(cls, fit: CoxFit, log_relative: Floats, follow_up: FollowUp, strata: list[int], arm: Ints) -> Self:
        """`strata` are the baselines of the arms."""
        bounds, end = fit.steps.bounds[1:-1], float(follow_up.times[-1])
        times = np.split(fit.steps.time, bounds)
        cumulative = np.split(cumulative_hazard(fit.steps, fit.mass, fit.relative), bounds)
        for place in set(strata):  # An arm that ends in a censoring is followed no further.
            if not follow_up.outlasts(end, np.array(strata)[arm] == place):
                cumulative[place][-1] = np.inf
        return cls([times[one] for one in strata], [cumulative[one] for one in strata], log_relative, end)

    def draw(self, rows: Ints, arm: Ints, random: np.random.Generator) -> Floats:
        reached = random.standard_exponential(len(rows)) * np.exp(-self.log_relative[rows, arm])
        by_arm = zip(self.times, self.cumulative, strict=True)
        return np.asarray(
            np.choose(arm, [np.append(times, self.end)[np.searchsorted(own, reached)] for times, own in by_arm])
        )

    def probability_uncensored(self, times: Floats, rows: Ints, arm: Ints | int) -> Floats:
        """Just before these times, whose last axis is by row."""
        by_arm = zip(self.times, self.cumulative, strict=True)
        before = np.choose(arm, [np.append(0, own)[np.searchsorted(steps, times)] for steps, own in by_arm])
        return np.asarray(np.exp(-np.exp(self.log_relative[rows, arm]) * before))

    def share(self, until: Floats, rows: Ints, arm: Ints) -> float:
        """Of these rows, that which is censored before those times."""
        return 1 - float(self.probability_uncensored(until, rows, arm).mean())

    def with_share(self, share: float, until: Floats, rows: Ints, arm: Ints) -> "Censoring":
        def moved(shift: float) -> Censoring:
            return replace(self, log_relative=self.log_relative + shift)

        found = moved(solve_rising(lambda shift: moved(shift).share(until, rows, arm) - share))
        if abs(found.share(until, rows, arm) - share) > 1e-6:
            raise PlanError(f"drop_out cannot reach {share:g}, since the events come too early.\nGive a smaller share.")
        return found
