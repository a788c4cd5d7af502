"""Pseudo-observations under censoring that depends on the arm and covariates (Rubin and van der Laan 2007).

A row starts from the outcome that Cox models of the events expect of it. Each time that it survives another piece
of the horizon, or its outcome becomes known, the change in that expectation is added, divided by the row's chance
of still being uncensored. Whatever those models expect, the result is unbiased if that chance is right.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel
from paribus.core.errors import FitError
from paribus.survival.censoring import censoring_influence, cumulative_hazard
from paribus.survival.cox import HAZARD, CoxFit, efron_sums, maximise, relative_hazards
from paribus.survival.follow_up import MISSING, FollowUp, Steps, from_each_step
from paribus.survival.incidence import in_blocks, look_ahead

_PIECES = 20
_PRIOR_PRECISION = 0.1  # Of a coefficient per SD. It matters only with a handful of censorings or events.


class Layout(NamedTuple):
    """All that stays the same from one resample to the next."""

    design: Floats
    arm: Ints
    censorings: Steps
    events: Steps  # Competing events count as one kind.
    block: Ints  # For each event step: its arm's blocks run from the middle of one piece to that of the next.
    before_piece: Ints  # For each arm, the last censoring step before each piece.
    piece: Ints  # The piece in which each row's follow-up ends.
    outcome: Floats  # The risk and the time lost, for the rows that are not censored.
    horizon: float
    ridge: float
    most_log_weight: float  # How far a row's log weight may exceed that of an average row of its arm.


class Models(NamedTuple):
    coefficients: Floats  # For censoring, the cause of interest and the competing causes.
    relative: Floats
    censoring: Floats  # The cumulative hazard at each censoring step.
    hazard: Floats
    remaining: Floats


def lay_out(follow_up: FollowUp, horizon: float, design: Floats, arm: Ints, bound: float) -> Layout:
    """The design has a layer for each arm. Its first column is the intercept, for which the baselines stand."""

    def piece_of(time: Floats, shift: float = 0) -> Ints:
        # Whole months or days often fall on an edge, and rounding must not decide their side.
        return np.minimum(np.floor(time / horizon * _PIECES + shift + 1e-5), _PIECES - 1).astype(np.int64)

    censorings, events = follow_up.censoring_steps(horizon, arm), follow_up.event_steps(horizon, arm)
    block, offset = piece_of(events.time, -0.5), np.repeat([0, _PIECES], np.diff(events.bounds))
    before_piece = [
        first + np.searchsorted(piece_of(censorings.time[first + 1 : end]), np.arange(_PIECES))
        for first, end in (censorings.bounds[:2], censorings.bounds[1:])
    ]
    return Layout(
        np.ascontiguousarray(design[arm, np.arange(len(arm)), 1:]),
        arm,
        censorings,
        events._replace(failure=np.minimum(events.failure, 2)),
        np.where(block < 0, -1, block + offset),
        np.array(before_piece),
        piece_of(follow_up.time),
        follow_up.risk_and_time_lost(horizon),
        float(horizon),
        _PRIOR_PRECISION * follow_up.copies,
        -math.log(bound) if bound else math.inf,
    )


@kernel
def fit_models(layout: Layout, mass: Floats, count: Floats, start: Floats) -> Models:
    design, events = layout.design, layout.events
    coefficients, relative = np.empty(start.shape), np.empty((3, len(mass)))
    hazard = np.empty((2, len(events.time)))
    for model in range(3):
        steps, kind = events if model else layout.censorings, max(model, 1)
        fitted = maximise(design, steps, kind, mass, count, layout.ridge, start[model])
        own = relative_hazards(design, fitted)
        for term in range(len(fitted)):
            coefficients[model, term] = fitted[term]
        for row in range(len(mass)):
            relative[model, row] = own[row]
        if model:
            sums = efron_sums(events, kind, mass, count, own)[0]
            for step in range(len(sums)):
                hazard[model - 1, step] = sums[step, HAZARD]
    blocks = 2 * layout.before_piece.shape[1]
    pooled, remaining = in_blocks(hazard, events.time, layout.block, blocks, layout.horizon)
    return Models(coefficients, relative, cumulative_hazard(layout.censorings, mass, relative[0]), pooled, remaining)


@kernel
def augment(layout: Layout, models: Models, mass: Floats, measure: int, response: Floats) -> tuple[Floats, ...]:
    """The pseudo-observations of the risk and the time lost.

    Also, for parameters with this `response` to one measure's values, their derivatives in the cumulative hazard
    of censoring and in each row's log relative hazard.
    """
    rows, pieces, parameters = len(mass), layout.before_piece.shape[1], response.shape[1]
    pseudo, ahead = np.zeros((2, rows)), np.empty((pieces, 3))
    in_cumulative, in_log_relative = np.zeros((len(models.censoring), parameters)), np.zeros((rows, parameters))
    of_events = models.relative[1:]
    for arm in range(2):
        blocks = slice(arm * pieces, (arm + 1) * pieces)
        hazard, remaining = models.hazard[blocks], models.remaining[blocks]
        for row in range(rows):
            if layout.arm[row] != arm or mass[row] == 0:
                continue
            look_ahead(hazard, remaining, of_events, row, ahead)
            risk, lost, relative, last = ahead[0, 0], ahead[0, 1], models.relative[0, row], layout.piece[row]
            for piece in range(last + 1 - layout.censorings.failure[row]):
                if piece < last:
                    step = layout.before_piece[arm, piece + 1]
                    next_risk, next_lost = ahead[piece + 1, 0], ahead[piece + 1, 1]
                else:
                    step = layout.censorings.of_row[row]
                    next_risk, next_lost = layout.outcome[0, row], layout.outcome[1, row]
                cumulative = models.censoring[step]
                capped = (relative - 1) * cumulative > layout.most_log_weight
                weight = math.exp(cumulative + layout.most_log_weight if capped else relative * cumulative)
                more_risk, more_lost = weight * (next_risk - ahead[piece, 0]), weight * (next_lost - ahead[piece, 1])
                risk, lost = risk + more_risk, lost + more_lost
                for parameter in range(parameters):
                    moved = response[row, parameter] * (more_lost if measure else more_risk)
                    in_cumulative[step, parameter] += moved if capped else moved * relative
                    in_log_relative[row, parameter] += 0.0 if capped else moved * relative * cumulative
            pseudo[0, row], pseudo[1, row] = risk, lost
    return pseudo, in_cumulative, in_log_relative


@dataclass(frozen=True)
class Augmented:
    layout: Layout
    models: Models
    censoring: CoxFit

    @classmethod
    def fit(cls, follow_up: FollowUp, layout: Layout, weight: Floats) -> "Augmented":
        mass, count = weight * (follow_up.status != MISSING), np.full(len(weight), 1 / follow_up.copies)
        models = fit_models(layout, mass, count, np.zeros((3, layout.design.shape[1])))
        if not np.isfinite(models.coefficients).all():
            raise FitError("A Cox model with the terms of censoring_model did not converge.\nGive it fewer terms.")
        censoring = CoxFit(layout.design, layout.censorings, 1, mass, count, layout.ridge, models.coefficients[0])
        return cls(layout, models, censoring)

    @property
    def pseudo_observations(self) -> Floats:
        return augment(self.layout, self.models, self.censoring.mass, 0, np.empty((len(self.layout.arm), 0)))[0]

    @property
    def chance_uncensored(self) -> Floats:
        """For each row, up to the horizon, had it no event."""
        at_horizon = self.models.censoring[self.layout.censorings.bounds[1:] - 1]
        return np.exp(-self.censoring.relative * at_horizon[self.layout.arm])

    @property
    def bounded(self) -> int:
        """The rows whose weight met its cap."""
        excess = (self.censoring.relative - 1) * self.models.censoring[self.layout.censorings.of_row]
        return int(np.sum((excess > self.layout.most_log_weight) & (self.censoring.mass > 0)))

    def influence(self, measure: int, response: Floats) -> Floats:
        """What estimating the censoring model adds. If that model is right, those of the events add nothing."""
        fit = self.censoring
        _, in_cumulative, in_log_relative = augment(self.layout, self.models, fit.mass, measure, response.copy())
        in_hazard = from_each_step(in_cumulative, fit.steps)
        return censoring_influence(fit, self.models.censoring, in_hazard, in_log_relative)
