"""Whether a confounder's effect is curved, and if so the models of what it causes: the treatment and the outcomes."""

from dataclasses import dataclass

import numpy as np

from paribus.cohort.outcome import StandIn
from paribus.learners.newton import cholesky, inverse_diagonal, solve
from paribus.missing.terms import Predictors, Terms
from paribus.missing.transitions import Coincidence, Transition, history
from paribus.missing.variables import Variable
from paribus.survival.follow_up import MISSING

_CURVED = 3  # The t statistic of a square, past which it is taken to be real.


@dataclass(frozen=True)
class Consequence:
    """The treatment or an outcome, with terms that hold the confounder."""

    place: int
    terms: Terms
    part: Transition | Coincidence | None = None  # Of the history, for a time to an event.


def in_sequence(predictors: Predictors) -> list[int]:
    """What a confounder causes. Each is modelled given those before it, so a count follows its person-time."""
    ranks = {
        place: 0 if one.role == "treatment" else 1 if one.stand_in else 3 if one.is_count else 2
        for place, one in enumerate(predictors.variables)
        if one.role in ("treatment", "outcome") and not (one.stand_in and one.stand_in.kind == "entry")
    }
    return sorted(ranks, key=ranks.__getitem__)


def consequences_if_curved(predictors: Predictors, place: int, ignored: list[int]) -> list[Consequence]:
    variables = predictors.variables
    if variables[place].role != "confounder" or variables[place].is_of_clusters or not predictors.has_powers(place):
        return []
    places = [other for other in in_sequence(predictors) if other not in ignored]
    without = {other: [*places[turn:], *ignored] for turn, other in enumerate(places)}
    timed = {other: stand_in for other in places if (stand_in := variables[other].stand_in)}
    hazards = {other: one for other, one in timed.items() if one.kind == "hazard"}
    told = [other for other in places if any(_is_told_by(one, variables[other]) for one in hazards.values())]
    for other, own in timed.items():  # No part of a time to an event is modelled given another, or of the history.
        without[other] += [part for part, one in timed.items() if one.follow_up is own.follow_up]
        without[other] += told if other in told else []
    if not any(_is_curved(predictors, place, other, without[other]) for other in places):
        return []
    plain = [other for other in places if other not in told]
    terms = {other: predictors.for_target(other, without[other], place) for other in [*plain, *hazards]}
    return [
        Consequence(other, terms[other], part) for other, part in [*dict.fromkeys(plain).items(), *history(hazards)]
    ]


def _is_told_by(hazard: StandIn, variable: Variable) -> bool:
    """Whether the history already counts it: the hazard, the cause's indicator, or the time as a person-time."""
    if own := variable.stand_in:
        return own.cause == hazard.cause and own.follow_up is hazard.follow_up
    known = ~variable.column.missing & (hazard.follow_up.status != MISSING)
    rank, values = hazard.follow_up.rank[known], variable.column.values[known]
    return variable.is_counted and bool(np.all(np.diff(values[np.lexsort((-values, rank))]) >= 0))


def _is_curved(predictors: Predictors, place: int, consequence: int, without: list[int]) -> bool:
    """By least squares on the rows that have both, with other missing values at their means."""
    confounder, caused = (predictors.variables[one] for one in (place, consequence))
    lacking = caused.has_placeholder if caused.stand_in and caused.stand_in.cause else caused.column.missing
    rows = np.flatnonzero(~(confounder.column.missing | lacking))
    main = predictors.main_effects([other for other in range(len(predictors.variables)) if other not in without])
    own, targets = (predictors.observed[rows, predictors.spans[one]].T for one in (place, consequence))
    design = np.column_stack([main.of(predictors.observed, rows), own[0] ** 2])
    if (freedom := len(rows) - design.shape[1]) < design.shape[1]:
        return False
    factor = cholesky(design.T @ design)
    for target in (one for one in targets if np.ptp(one)):  # The t of a constant is rounding error.
        coefficients = solve(factor, target @ design)
        variance = np.sum((target - design @ coefficients) ** 2) / freedom * inverse_diagonal(factor)[-1]
        if coefficients[-1] ** 2 > _CURVED**2 * variance:
            return True
    return False
