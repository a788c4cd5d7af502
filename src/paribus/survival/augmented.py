"""Pseudo-observations under censoring that depends on the arm and covariates (Rubin and van der Laan 2007).

A row starts from the outcome that Cox models of the events expect of it. Each time that it survives another piece
of the horizon, or its outcome becomes known, the change in that expectation is added, divided by the row's chance
of still being uncensored. Whatever they expect, the result is unbiased if that chance is right and above 0.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paribus.core.arrays import Floats, Ints, by_term, stable_order
from paribus.core.compiled import inlined, kernel
from paribus.core.errors import FitError
from paribus.survival.censoring import censoring_influence, cumulative_hazard
from paribus.survival.cox import HAZARD, CoxFit, efron_sums, linear_predictor, maximise, relative_hazards
from paribus.survival.follow_up import MISSING, FollowUp, Steps, from_each_step
from paribus.survival.hazard_terms import HazardTerms, risk_sets
from paribus.survival.incidence import BATCH, batch_of, by_step, in_blocks, look_ahead, look_back

_PIECES = 20


class Layout(NamedTuple):
    """All that stays the same from one resample to the next."""

    design: Floats
    arm: Ints
    by_arm: Ints  # The rows, in order of arm.
    batches: Ints  # Where each batch of those begins, and where the last ends. A batch has one arm.
    censorings: Steps
    events: Steps  # Competing events count as one kind.
    block: Ints  # For each event step: its arm's blocks run from the middle of one piece to that of the next.
    before_piece: Ints  # For each arm, the last censoring step before each piece.
    piece: Ints  # The piece in which each row's follow-up ends.
    outcome: Floats  # The risk and the time lost, for the rows that are not censored.
    horizon: float
    precision: Floats  # By model and term.
    most_log_weight: float  # How far a row's log weight may exceed that of an average row of its arm.


class Models(NamedTuple):
    coefficients: Floats  # For censoring, the cause of interest and the competing causes.
    relative: Floats
    censoring: Floats  # The cumulative hazard at each censoring step.
    hazard: Floats
    remaining: Floats


def lay_out(follow_up: FollowUp, horizon: float, terms: HazardTerms, arm: Ints, bound: float) -> Layout:
    def piece_of(time: Floats, shift: float = 0) -> Ints:
        # Whole months or days often fall on an edge, and rounding must not decide their side.
        return np.minimum(np.floor(time / horizon * _PIECES + shift + 1e-5), _PIECES - 1).astype(np.int64)

    censorings, events = risk_sets(follow_up, horizon, arm)
    block, offset = (
        piece_of(events.time, -0.5),
        np.repeat(_PIECES * np.arange(len(events.bounds) - 1), np.diff(events.bounds)),
    )
    before_piece = [
        first + np.searchsorted(piece_of(censorings.time[first + 1 : end]), np.arange(_PIECES))
        for first, end in itertools.pairwise(censorings.bounds)
    ]
    return Layout(
        terms.design,
        arm,
        stable_order(arm),
        np.union1d(np.arange(0, len(arm), BATCH), np.bincount(arm).cumsum()),
        censorings,
        events,
        np.where(block < 0, -1, block + offset),
        np.array(before_piece),
        piece_of(follow_up.time),
        follow_up.risk_and_time_lost(horizon),
        float(horizon),
        terms.precision,
        -math.log(bound) if bound else math.inf,
    )


@kernel
def fit_models(layout: Layout, mass: Floats, count: Floats, start: Floats) -> Models:
    design, events = layout.design, layout.events
    coefficients, relative = np.empty(start.shape), np.empty((3, len(mass)))
    hazard = np.empty((2, len(events.time)))
    for model in range(3):
        steps, kind = events if model else layout.censorings, max(model, 1)
        fitted = maximise(design, steps, kind, mass, count, layout.precision[model], start[model])
        own = relative_hazards(linear_predictor(design, fitted))
        for term in range(len(fitted)):
            coefficients[model, term] = fitted[term]
        for row in range(len(mass)):
            relative[model, row] = own[row]
        if model:
            sums = efron_sums(events, kind, mass, count, own)[0]
            for step in range(len(sums)):
                hazard[model - 1, step] = sums[step, HAZARD]
    blocks = layout.before_piece.size
    pooled, remaining = in_blocks(hazard, events.time, layout.block, blocks, layout.horizon)
    return Models(coefficients, relative, cumulative_hazard(layout.censorings, mass, relative[0]), pooled, remaining)


@inlined
def _weight(layout: Layout, models: Models, row: int, piece: int) -> tuple[int, float, bool]:
    """For a row that leaves a piece uncensored: the last censoring step by then, its weight, and if it is capped."""
    goes_on = piece < layout.piece[row]
    step = layout.before_piece[layout.arm[row], piece + 1] if goes_on else layout.censorings.of_row[row]
    log_weight, most = models.relative[0, row] * models.censoring[step], models.censoring[step] + layout.most_log_weight
    return step, math.exp(min(log_weight, most)), log_weight > most


@inlined
def _news(layout: Layout, ahead: Floats, row: int, place: int, piece: int, measure: int) -> float:
    """How the expected outcome of a row, at this place in its batch, changes on leaving a piece uncensored."""
    after: float = ahead[piece + 1, measure, place] if piece < layout.piece[row] else layout.outcome[measure, row]
    return after - float(ahead[piece, measure, place])


@inlined
def _batch(layout: Layout, models: Models, batch: int) -> tuple[Ints, slice, Floats]:
    """Its rows, its arm's blocks, and its relative hazards of the events."""
    rows = layout.by_arm[layout.batches[batch] : layout.batches[batch + 1]]
    first = layout.arm[rows[0]] * _PIECES
    return rows, slice(first, first + _PIECES), batch_of(models.relative[1:], rows)


@kernel
def augment(layout: Layout, models: Models, mass: Floats) -> Floats:
    """The pseudo-observations of the risk and the time lost."""
    pseudo = np.zeros((2, len(mass)))
    for batch in range(len(layout.batches) - 1):
        rows, blocks, of_events = _batch(layout, models, batch)
        ahead = look_ahead(models.hazard[blocks], models.remaining[blocks], of_events)
        for place, row in enumerate(rows):
            if mass[row] > 0:
                risk, lost = ahead[0, 0, place], ahead[0, 1, place]
                for piece in range(layout.piece[row] + 1 - layout.censorings.failure[row]):
                    weight = _weight(layout, models, row, piece)[1]
                    risk += weight * _news(layout, ahead, row, place, piece, 0)
                    lost += weight * _news(layout, ahead, row, place, piece, 1)
                pseudo[0, row], pseudo[1, row] = risk, lost
    return pseudo


@kernel
def _differentiate(layout: Layout, models: Models, measure: int, by_row: Floats) -> tuple[Floats, Floats, Floats]:
    """For parameters that weight the pseudo-observations `by_row`, their derivatives in the cumulative hazard of
    censoring, and `look_back`'s slopes. Last, each pseudo-observation's own in each model's log relative hazard.
    """
    parameters, in_log_relative = len(by_row), np.zeros(models.relative.shape)
    in_cumulative, slopes = np.zeros((len(models.censoring), parameters)), np.zeros((len(models.hazard), 3, parameters))
    for batch in range(len(layout.batches) - 1):
        rows, blocks, of_events = _batch(layout, models, batch)
        hazard, remaining, own = models.hazard[blocks], models.remaining[blocks], batch_of(by_row, rows)
        ahead, by_block = look_ahead(hazard, remaining, of_events), np.zeros((_PIECES, len(rows)))
        for place, row in enumerate(rows):
            by_block[0, place], relative = 1, models.relative[0, row]
            for piece in range(layout.piece[row] + 1 - layout.censorings.failure[row]):
                step, weight, capped = _weight(layout, models, row, piece)
                by_block[piece, place] -= weight
                if piece < layout.piece[row]:
                    by_block[piece + 1, place] += weight
                moved = weight * _news(layout, ahead, row, place, piece, measure) * (1.0 if capped else relative)
                in_log_relative[0, row] += 0.0 if capped else moved * models.censoring[step]
                for parameter in range(parameters):
                    in_cumulative[step, parameter] += moved * own[parameter, place]
        in_events = look_back(hazard, remaining, of_events, ahead, measure, by_block, own, slopes[blocks])
        for place, row in enumerate(rows):
            in_log_relative[1, row], in_log_relative[2, row] = in_events[0, place], in_events[1, place]
    return in_cumulative, slopes, in_log_relative


@dataclass(frozen=True)
class Augmented:
    layout: Layout
    models: Models
    censoring: CoxFit
    events: list[CoxFit]

    @classmethod
    def fit(cls, follow_up: FollowUp, layout: Layout, weight: Floats) -> "Augmented":
        mass, count = weight * (follow_up.status != MISSING), np.full(len(weight), 1 / follow_up.copies)
        models = fit_models(layout, mass, count, np.zeros((3, layout.design.shape[1])))
        if not np.isfinite(models.coefficients).all():
            raise FitError(
                "A Cox model with the terms of censoring_model did not converge.\n"
                "Leave out of it any term that all but fixes the time of censoring or of the event."
            )
        parts = zip(
            (layout.censorings, layout.events, layout.events),
            (1, 1, 2),
            layout.precision,
            models.coefficients,
            strict=True,
        )
        censoring, *events = (CoxFit(layout.design, steps, kind, mass, count, *rest) for steps, kind, *rest in parts)
        return cls(layout, models, censoring, [fit for fit in events if fit.failed.any()])

    @property
    def pseudo_observations(self) -> Floats:
        return augment(self.layout, self.models, self.censoring.mass)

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
        """What estimating the models adds to parameters with this derivative in each row's pseudo-observation."""
        layout, models = self.layout, self.models
        by_row = by_term(response)
        in_cumulative, slopes, in_log_relative = _differentiate(layout, models, measure, by_row)
        in_steps = by_step(slopes, models.hazard, models.remaining, layout.events.time, layout.block, layout.horizon)
        in_hazard = from_each_step(np.asfortranarray(in_cumulative), layout.censorings)
        by_model = [(own * by_row).T for own in in_log_relative]
        influence = censoring_influence(self.censoring, models.censoring, in_hazard, by_model[0])
        for fit in self.events:
            influence += fit.influence(in_steps[fit.kind - 1], layout.design.T @ by_model[fit.kind])
        return influence
