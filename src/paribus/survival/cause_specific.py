"""A Cox model for each cause, and what they predict under each arm."""

from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Bools, Floats, Ints, stable_order
from paribus.core.errors import FitError
from paribus.core.records import Measure
from paribus.survival.cox import CoxFit, relative_hazards
from paribus.survival.follow_up import CAUSE, MISSING, FollowUp, is_by
from paribus.survival.incidence import BATCH, by_step, in_blocks, look_ahead, look_back
from paribus.survival.interpolation import grid_for, interpolate

RIDGE = 1e-10  # For each row. It only keeps a coefficient finite where a group has no events.
_MOST_EXACT = 50_000_000  # Rows times event times, past which neighbouring times share a block.
_FEWEST_BLOCKS = 256


@dataclass(frozen=True)
class CauseSpecific:
    follow_up: FollowUp
    design: Floats  # A layer for each arm.
    stratum: Ints  # (arms, rows): the baseline that each row has under each arm.
    fits: list[CoxFit]  # The cause of interest comes first.

    @classmethod
    def fit(cls, follow_up: FollowUp, design: Floats, arm: Ints, weight: Floats, until: float) -> "CauseSpecific":
        """The design's first column is the intercept, for which the baseline stands; or it numbers several from 1."""
        stratum, design = design[:, :, 0].round().astype(np.int64) - 1, design[:, :, 1:]
        seen, own = np.ascontiguousarray(design[arm, np.arange(len(arm))]), stratum[arm, np.arange(len(arm))]
        if len(np.unique(stratum)) > len(np.unique(own)):
            raise FitError(
                "A stratum of the Cox model has nobody in one arm.\n"
                "Group its levels, or take the treatment out of strata()."
            )
        steps = follow_up.event_steps(until, own if own.any() else None)
        mass, count = weight * (follow_up.status != MISSING), np.full(len(arm), 1 / follow_up.copies)
        causes = range(CAUSE, max(CAUSE, int(follow_up.status.max())) + 1)
        fits = [CoxFit.of(seen, steps, cause, mass, count, RIDGE * len(arm)) for cause in causes]
        return cls(follow_up, design, stratum, fits)

    @property
    def has_hazard_ratio(self) -> bool:
        """It has none if the arms have baselines of their own, or if nobody had the event."""
        return bool(np.all(self.stratum == self.stratum[0]) and self.fits[0].failed.any())

    def ends_early(self, horizon: float) -> Bools:
        """The rows in whose stratum, under some arm, nobody is followed to the horizon or beyond."""
        steps = self.fits[0].steps
        own = np.searchsorted(steps.bounds, steps.of_row[~self.follow_up.ends_before(horizon)], side="right") - 1
        return np.asarray(~np.isin(self.stratum, own).all(axis=0))

    def _steps_of(self, stratum: int) -> slice:
        return slice(*self.fits[0].steps.bounds[stratum : stratum + 2])

    def blocks(self, horizon: float, stratum: int = 0) -> Ints:
        """The block of each of a stratum's steps: its own if that is affordable, and -1 past the horizon."""
        time = self.fits[0].steps.time[self._steps_of(stratum)]
        within, place = int(np.count_nonzero(is_by(time, horizon))), np.arange(len(time))
        blocks = min(within, max(_FEWEST_BLOCKS, _MOST_EXACT // self.stratum.shape[1]))
        return np.where(place < within, place * blocks // within, -1)

    def predict(self, measure: Measure, share: Floats) -> tuple[Floats, Floats]:
        """Each row's outcome under each arm, and what the models' estimation adds to their means by `share`."""
        predictions, influence = np.zeros((2, len(share), len(self.design)))
        baselines = np.array([fit.hazard for fit in self.fits])
        for arm, layer in enumerate(self.design):
            relative = np.array([relative_hazards(layer @ fit.coefficients) for fit in self.fits])
            in_steps, in_rows = np.zeros((*baselines.shape, 1)), np.zeros((*relative.shape, 1))
            order, sizes = stable_order(self.stratum[arm]), np.bincount(self.stratum[arm])
            for stratum, rows in enumerate(np.split(order, sizes.cumsum()[:-1])):
                if len(rows):
                    steps = self._steps_of(stratum)
                    found = self._within(
                        stratum, measure, baselines[:, steps].copy(), relative.take(rows, 1), share[rows]
                    )
                    predictions[rows, arm], in_steps[:, steps], in_rows[:, rows] = found
            for fit, in_hazard, in_log_relative in zip(self.fits, in_steps, in_rows, strict=True):
                influence[:, arm] += fit.influence(in_hazard, layer.T @ in_log_relative)[:, 0]
        return predictions, influence

    def _within(
        self, stratum: int, measure: Measure, baselines: Floats, relative: Floats, share: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The rows' predictions; and the derivatives of their sum in each step's hazard and each row's log hazard."""
        assert measure.time is not None
        block, time = self.blocks(measure.time, stratum), self.fits[0].steps.time[self._steps_of(stratum)]
        blocks = int(block.max()) + 1
        hazard, remaining = in_blocks(baselines, time, block, blocks, measure.time)
        grid = grid_for(hazard, relative)
        shares = interpolate(grid, relative, measure.sign * share, np.empty((0, 0)))[0]
        slopes, at_points = np.zeros((blocks, len(self.fits) + 1, 1)), np.empty((2 + len(self.fits), len(shares)))
        for first in range(0, len(shares), BATCH):
            batch = slice(first, first + BATCH)
            points, by_row = grid.points[:, batch].copy(), shares[None, batch]
            ahead, at_start = look_ahead(hazard, remaining, points), np.ones(by_row.shape)
            at_points[:2, batch] = ahead[0, :2]
            at_points[2:, batch] = look_back(hazard, remaining, points, ahead, measure.place, at_start, by_row, slopes)
        at_rows = interpolate(grid, relative, share, at_points)[1]
        in_steps = by_step(slopes, hazard, remaining, time, block, measure.time)
        return measure.pick(at_rows[:2]), in_steps, (measure.sign * share * at_rows[2:])[:, :, None]
