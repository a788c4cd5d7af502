"""Pseudo-observations under censoring that depends on the arm and covariates (Rubin and van der Laan 2007).

A row starts from the outcome that Cox models of the events expect of it. Each time that it survives another piece
of the horizon, or its outcome becomes known, the change in that expectation is added, divided by the row's probability
of remaining uncensored. Whatever they expect, the result is unbiased if that probability is right and above 0.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paribus.core.arrays import Floats, Ints, by_term
from paribus.core.compiled import kernel
from paribus.core.errors import FitError
from paribus.survival.censoring import censoring_influence, cumulative_hazard
from paribus.survival.cox import CoxFit
from paribus.survival.follow_up import FollowUp, Steps, from_each_step
from paribus.survival.hazard_terms import HazardTerms, risk_sets
from paribus.survival.incidence import by_step, in_blocks, look_ahead, look_back

_PIECES = 20
_ROWS_IN_CACHE = 512


class _Batch(NamedTuple):
    """Some rows of one arm."""

    rows: Ints
    before_piece: Ints  # The arm's last censoring step before each piece.
    last_piece: Ints  # That in which each row's follow-up ends.
    last_step: Ints  # Of censoring.
    is_censored: Ints
    outcome: Floats  # Shape (2, rows): the risk and the time lost, for the rows that are not censored.


@dataclass(frozen=True)
class Layout:
    """All that stays the same from one resample to the next."""

    terms: HazardTerms
    arm: Ints
    censorings: Steps
    events: Steps  # Competing events count as one kind.
    block: Ints  # For each event step: its arm's blocks run from the middle of one piece to that of the next.
    batches: list[tuple[slice, _Batch]]  # Each with its arm's blocks.
    horizon: float
    most_log_weight: float  # How far a row's log weight may exceed that of an average row of its arm.

    @classmethod
    def of(cls, follow_up: FollowUp, horizon: float, terms: HazardTerms, arm: Ints, bound: float) -> "Layout":
        def piece_of(time: Floats, shift: float = 0) -> Ints:
            # Whole months or days often fall on an edge, and rounding must not decide their side.
            return np.minimum(np.floor(time / horizon * _PIECES + shift + 1e-5), _PIECES - 1).astype(np.int64)

        censorings, events = risk_sets(follow_up, horizon, arm)
        block = piece_of(events.time, -0.5)
        offset = np.repeat(_PIECES * np.arange(len(events.bounds) - 1), np.diff(events.bounds))
        last_piece, outcome, batches = piece_of(follow_up.time), follow_up.risk_and_time_lost(horizon), []
        for place, (first, end) in enumerate(itertools.pairwise(censorings.bounds)):
            before_piece = first + np.searchsorted(piece_of(censorings.time[first + 1 : end]), np.arange(_PIECES))
            blocks, own = slice(place * _PIECES, (place + 1) * _PIECES), np.flatnonzero(arm == place)
            for rows in np.array_split(own, 1 + len(own) // _ROWS_IN_CACHE):
                endings = last_piece[rows], censorings.of_row[rows], censorings.failure[rows], outcome.take(rows, 1)
                batches.append((blocks, _Batch(rows, before_piece, *endings)))
        block, most_log_weight = np.where(block < 0, -1, block + offset), -math.log(bound) if bound else math.inf
        return cls(terms, arm, censorings, events, block, batches, float(horizon), most_log_weight)


@kernel
def _augment(
    batch: _Batch,
    ahead: Floats,
    relative: Floats,
    cumulative: Floats,
    most_log_weight: float,
    measure: int,
    by_row: Floats,
    in_cumulative: Floats,
) -> tuple[Floats, Floats, Floats]:
    """The pseudo-observations, (2, rows); and one measure's derivatives in `ahead` and in the log of `relative`.

    `relative` and `cumulative` are the hazards of censoring. Parameters weight that measure `by_row`, (parameters,
    rows), and their derivatives are added to `in_cumulative`, (parameters, steps).
    """
    rows = len(batch.rows)
    pseudo, in_ahead, in_log_relative = np.empty((2, rows)), np.zeros((_PIECES, rows)), np.zeros(rows)
    for row in range(rows):
        own, earlier, risk, lost = relative[batch.rows[row]], 1.0, ahead[0, 0, row], ahead[0, 1, row]
        for piece in range(batch.last_piece[row] + 1):
            goes_on = piece < batch.last_piece[row]
            step = batch.before_piece[piece + 1] if goes_on else batch.last_step[row]
            log_weight, most = own * cumulative[step], cumulative[step] + most_log_weight
            weight = math.exp(min(log_weight, most)) if goes_on or not batch.is_censored[row] else 0.0
            of_risk = (ahead[piece + 1, 0, row] if goes_on else batch.outcome[0, row]) - ahead[piece, 0, row]
            of_lost = (ahead[piece + 1, 1, row] if goes_on else batch.outcome[1, row]) - ahead[piece, 1, row]
            risk, lost = risk + weight * of_risk, lost + weight * of_lost
            change, is_capped = weight * (of_lost if measure else of_risk), log_weight > most
            in_ahead[piece, row], earlier = earlier - weight, weight
            in_log_relative[row] += 0.0 if is_capped else change * log_weight
            for parameter in range(len(by_row)):
                in_cumulative[parameter, step] += by_row[parameter, row] * (change if is_capped else change * own)
        pseudo[0, row], pseudo[1, row] = risk, lost
    return pseudo, in_ahead, in_log_relative


@dataclass(frozen=True)
class Augmented:
    layout: Layout
    censoring: CoxFit
    events: tuple[CoxFit, ...]  # Of the cause of interest, and of any competing ones.
    cumulative: Floats  # The hazard of censoring, up to each of its steps.
    hazard: Floats  # That of the events, as `in_blocks` gives it and the next.
    remaining: Floats

    @classmethod
    def fit(cls, layout: Layout, mass: Floats, count: Floats) -> "Augmented":
        models = [(layout.censorings, 1), (layout.events, 1)]
        if layout.events.failure.max() > 1:
            models.append((layout.events, 2))
        try:
            fits = [
                CoxFit.of(layout.terms.design, steps, kind, mass, count, precision)
                for (steps, kind), precision in zip(models, layout.terms.precision, strict=False)
            ]
        except FitError:
            raise FitError(
                "A Cox model with the terms of censoring_model did not converge.\n"
                "Leave out of it any term that all but fixes the time of censoring or of the event."
            ) from None
        return cls._of(layout, *fits)

    @classmethod
    def _of(cls, layout: Layout, censoring: CoxFit, *events: CoxFit) -> "Augmented":
        hazard, blocks = np.array([fit.hazard for fit in events]), _PIECES * (len(layout.events.bounds) - 1)
        pooled = in_blocks(hazard, layout.events.time, layout.block, blocks, layout.horizon)
        cumulative = cumulative_hazard(layout.censorings, censoring.mass, censoring.relative)
        return cls(layout, censoring, events, cumulative, *pooled)

    def resampled(self, draws: Floats) -> "Augmented":
        """The fit to a resample that drew each row so many times."""
        return self._of(self.layout, *(fit.resampled(draws) for fit in (self.censoring, *self.events)))

    def _expectations(self) -> Iterator[tuple[slice, _Batch, Floats, Floats]]:
        """For each batch: its blocks, itself, its relative hazards of the events, and what `look_ahead` gives."""
        of_events = np.array([fit.relative for fit in self.events])
        for blocks, batch in self.layout.batches:
            relative = of_events.take(batch.rows, axis=1)
            yield blocks, batch, relative, look_ahead(self.hazard[blocks], self.remaining[blocks], relative)

    @property
    def pseudo_observations(self) -> Floats:
        """Of the risk and the time lost."""
        pseudo, no_parameters = np.empty((2, len(self.layout.arm))), np.empty((0, 0))
        censoring = self.censoring.relative, self.cumulative, self.layout.most_log_weight
        for _, batch, _, ahead in self._expectations():
            pseudo[:, batch.rows] = _augment(batch, ahead, *censoring, 0, no_parameters, no_parameters)[0]
        return np.where(self.censoring.mass > 0, pseudo, 0)

    @property
    def probability_uncensored(self) -> Floats:
        """For each row, up to the horizon, had it no event."""
        at_horizon = self.cumulative[self.layout.censorings.bounds[1:] - 1]
        return np.exp(-self.censoring.relative * at_horizon[self.layout.arm])

    @property
    def bounded(self) -> int:
        """The rows whose weight met its cap."""
        excess = (self.censoring.relative - 1) * self.cumulative[self.layout.censorings.of_row]
        return int(np.sum((excess > self.layout.most_log_weight) & (self.censoring.mass > 0)))

    def influence(self, measure: int, response: Floats) -> Floats:
        """What estimating the models adds to parameters with this derivative in each row's pseudo-observation."""
        layout, by_row, models = self.layout, by_term(response), 1 + len(self.events)
        in_log_relative, slopes = np.empty((models, len(response))), np.zeros((len(self.hazard), models, len(by_row)))
        in_cumulative = np.zeros((len(by_row), len(self.cumulative)))
        censoring = self.censoring.relative, self.cumulative, layout.most_log_weight
        for blocks, batch, relative, ahead in self._expectations():
            own, baseline = by_row.take(batch.rows, axis=1), (self.hazard[blocks], self.remaining[blocks])
            _, in_ahead, of_censoring = _augment(batch, ahead, *censoring, measure, own, in_cumulative)
            of_events = look_back(*baseline, relative, ahead, measure, in_ahead, own, slopes[blocks])
            in_log_relative[0, batch.rows], in_log_relative[1:, batch.rows] = of_censoring, of_events
        in_steps = by_step(slopes, self.hazard, self.remaining, layout.events.time, layout.block, layout.horizon)
        in_hazard = from_each_step(in_cumulative.T, layout.censorings)
        by_model = [(own * by_row).T for own in in_log_relative]
        influence = censoring_influence(self.censoring, self.cumulative, in_hazard, by_model[0])
        for fit in self.events:
            if fit.failed.any():
                influence += fit.influence(in_steps[fit.kind - 1], fit.design.T @ by_model[fit.kind])
        return influence
