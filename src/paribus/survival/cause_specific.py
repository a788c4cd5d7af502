"""A Cox model for each cause, and what they predict under each arm."""

import math
from dataclasses import dataclass, field

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.survival.cox import CoxFit, relative_hazards
from paribus.survival.follow_up import CAUSE, MISSING, FollowUp
from paribus.survival.incidence import in_blocks, incidence

_RIDGE = 1e-10  # For each row. It only keeps a coefficient finite where a group has no events.
_MOST_EXACT = 50_000_000  # Rows times event times, past which neighbouring times share a block.
_FEWEST_BLOCKS = 256


@dataclass(frozen=True)
class Predicted:
    """Indexed by risk or time lost, then by row, then by arm."""

    values: Floats
    influence: Floats  # What estimating the models adds to the values' means.


@dataclass(frozen=True)
class CauseSpecific:
    follow_up: FollowUp
    design: Floats  # A layer for each arm.
    fits: list[CoxFit]  # The cause of interest comes first.
    _latest: dict[tuple[float, bytes], Predicted] = field(default_factory=dict)

    @classmethod
    def fit(cls, follow_up: FollowUp, design: Floats, arm: Ints, weight: Floats) -> "CauseSpecific":
        """On all follow-up. The design's first column is the intercept, for which the baseline stands."""
        design = np.ascontiguousarray(design[:, :, 1:])
        seen, steps = design[arm, np.arange(len(arm))], follow_up.event_steps(math.inf)
        mass, count = weight * (follow_up.status != MISSING), np.full(len(arm), 1 / follow_up.copies)
        causes = range(CAUSE, max(CAUSE, int(follow_up.status.max())) + 1)
        fits = [CoxFit.of(seen, steps, cause, mass, count, _RIDGE * len(arm)) for cause in causes]
        return cls(follow_up, design, fits)

    def blocks(self, horizon: float) -> Ints:
        """The block of each step: its own if that is affordable, and -1 past the horizon."""
        steps = self.fits[0].steps
        within = 1 + int(steps.of_row.max(where=self.follow_up.events_by(horizon) > 0, initial=0))
        blocks = min(within, max(_FEWEST_BLOCKS, _MOST_EXACT // len(steps.of_row)))
        place = np.arange(len(steps.time))
        return np.where(place < within, place * blocks // within, -1)

    def predict(self, horizon: float, share: Floats) -> Predicted:
        """`share` is each row's part in the means. A horizon's two measures are asked for in turn."""
        if (key := (horizon, share.tobytes())) not in self._latest:
            self._latest.clear()
            self._latest[key] = self._predict(horizon, share)
        return self._latest[key]

    def _predict(self, horizon: float, share: Floats) -> Predicted:
        block, baselines = self.blocks(horizon), np.array([fit.hazard for fit in self.fits])
        hazard, remaining = in_blocks(baselines, self.fits[0].steps.time, block, int(block.max()) + 1, horizon)
        relative = (np.array([relative_hazards(layer, fit.coefficients) for fit in self.fits]) for layer in self.design)
        by_arm = [incidence(hazard, remaining, under_arm, share) for under_arm in relative]
        values, in_hazard, in_log_relative = (np.stack(parts, axis=-1) for parts in zip(*by_arm, strict=True))
        influence = np.zeros_like(values)
        for measure, cause in np.ndindex(2, len(self.fits)):
            in_coefficients = np.einsum("art,ra->ta", self.design, in_log_relative[measure, cause])
            in_steps = in_hazard[measure, cause, block] * (block >= 0)[:, None]
            influence[measure] += self.fits[cause].influence(in_steps, in_coefficients)
        return Predicted(values, influence)
