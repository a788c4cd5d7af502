"""Imputing a confounder whose effect is curved, so that the curve survives (after Bartlett et al. 2015).

If the outcome is high at both ends of a confounder, no regression of the confounder on the outcome can show it.
So candidates are drawn from the other covariates alone, and weighed by how likely each makes the row's treatment
and outcome. The current value is always one of them, which makes the step exact however few there are.
The likelihood of a time to an event is that of a Cox model for each cause, with a baseline for each arm.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from paribus.cohort.outcome import StandIn
from paribus.core.arrays import Bools, Floats, Ints
from paribus.learners.newton import cholesky, inverse_diagonal, solve
from paribus.missing.cluster_effects import ClusterEffects
from paribus.missing.imputers.equation import Equation, Mode
from paribus.missing.imputers.linear import draw_regression
from paribus.missing.imputers.logistic import draw_log_odds
from paribus.missing.imputers.posterior import normal_noise
from paribus.missing.state import State
from paribus.missing.terms import Predictors, Terms
from paribus.missing.variables import Variable
from paribus.survival.cox import CoxFit
from paribus.survival.follow_up import MISSING

CANDIDATES = 10
_CURVED = 3  # The t statistic of a square, past which it is taken to be real.
_MOST_LOG = 300


@dataclass(frozen=True)
class Consequence:
    """The treatment or an outcome, with terms that hold the confounder."""

    place: int
    terms: Terms


def in_sequence(predictors: Predictors) -> list[int]:
    """What a confounder causes. Each is modelled given those before it."""
    ranks = {
        place: 0 if one.role == "treatment" else 1 if one.stand_in else 2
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
    for other, own in timed.items():  # No part of a time to an event is modelled given another.
        without[other] += [part for part, one in timed.items() if one.follow_up is own.follow_up]
    if not any(_is_curved(predictors, place, other, without[other]) for other in places):
        return []
    hazards = [one for one in timed.values() if one.kind == "hazard"]
    modelled = (other for other in places if not any(_is_told_by(one, variables[other]) for one in hazards))
    return [Consequence(other, predictors.for_target(other, without[other], place)) for other in modelled]


def _is_told_by(hazard: StandIn, variable: Variable) -> bool:
    """Whether its Cox model already counts the variable: the cause's indicator, or the time as a person-time."""
    if own := variable.stand_in:
        return own.kind == "indicator" and own.cause == hazard.cause and own.follow_up is hazard.follow_up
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


class _Model(NamedTuple):
    terms: Terms
    values: Floats
    at_stake: Bools  # The rows that it applies to.
    rows: Ints  # Those that it is fitted to.
    binary: bool = False
    hazard: StandIn | None = None


def _models(consequences: list[Consequence], predictors: Predictors, columns: Floats) -> Iterator[_Model]:
    """Several arms are a sequence of binary choices: each arm, among those who had none of the earlier ones."""
    # Only by these rows, even if their values are imputed, can a model learn what a placeholder means.
    placeholders = np.any([one.has_placeholder for one in predictors.variables if one.stand_in], axis=0)
    for consequence in consequences:
        variable, at_stake = predictors.variables[consequence.place], np.ones(len(columns), bool)
        if (hazard := variable.stand_in) and hazard.kind == "hazard":
            residuals = (hazard.follow_up.status == hazard.cause) - hazard.column.values  # For the clusters' effects.
            known = ~variable.has_placeholder
            yield _Model(consequence.terms, residuals, known, np.flatnonzero(known), hazard=hazard)
            continue
        binary = len(variable.levels) == 2 or predictors.encodings[consequence.place].indicators
        for values in columns.T[predictors.spans[consequence.place]]:
            rows = np.flatnonzero(at_stake & (~variable.column.missing | placeholders))
            yield _Model(
                consequence.terms, (values > 0).astype(np.float64) if binary else values, at_stake, rows, binary
            )
            at_stake = at_stake & (values <= 0)


def _draw_cox(
    hazard: StandIn, arm: Ints, rows: Ints, equation: Equation, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Drawn coefficients, and with them the cumulative hazard of its arm's baseline over each row's time at risk."""
    steps, ones = hazard.follow_up.take(rows).event_steps(np.inf, arm[rows]), np.ones(len(rows))
    ridge = np.append(1e12, equation.precision[1:])  # The baseline takes the intercept's place.
    start = equation.mode.parameters if equation.mode else None
    fit = CoxFit.of(np.ascontiguousarray(equation.seen), steps, hazard.cause, ones, ones, ridge, start)
    equation.mode = Mode(fit.coefficients, fit.factor)
    drawn = replace(fit, coefficients=fit.coefficients + normal_noise(fit.factor, random))
    baseline = np.zeros(len(hazard.column.values))
    baseline[rows] = drawn.expected / drawn.relative
    return drawn.coefficients, baseline


def choose(
    candidates: Floats,
    place: int,
    consequences: list[Consequence],
    predictors: Predictors,
    state: State,
    random: np.random.Generator,
    effects: ClusterEffects | None,
) -> Floats:
    """One from each column of `candidates`, which has a column for each missing value."""
    columns, missing, column = state.columns, predictors.variables[place].missing, predictors.spans[place].start
    trial, everyone, log_weight = columns.T.take(missing, axis=1).T, np.arange(len(missing)), np.zeros(candidates.shape)
    trial[:, column] = 1  # Each term then gives the factor of a power of the confounder.
    encoded = predictors.encodings[place].columns(candidates.ravel()).reshape(candidates.shape)
    for step, (terms, values, at_stake, rows, binary, hazard) in enumerate(_models(consequences, predictors, columns)):
        seen, precision, more, key = (
            terms.of(columns, rows),
            terms.precision,
            np.empty((len(columns), 0)),
            (place, step),
        )
        if effects:
            more, precision = effects.widened(
                terms, columns, rows, seen, values[rows, None], key, state.variances, random
            )
            seen = np.hstack([seen, more[rows]])
        equation = Equation(seen, seen[:0], values[rows], 2 * binary, True, precision, state.modes.get(key))
        if hazard:
            in_arm = (columns[:, predictors.spans[0]] > 0).astype(np.int64)
            coefficients, baseline = _draw_cox(
                hazard, in_arm @ np.arange(1, in_arm.shape[1] + 1), rows, equation, random
            )
        elif binary:
            coefficients = draw_log_odds(equation, random, exactly=False)
        else:
            _, coefficients, spread = draw_regression(equation, random)
        state.modes[key], power = equation.mode, np.count_nonzero(terms.parts == column, axis=1)
        coefficients, of_clusters = np.split(coefficients, [len(power)])
        factors = (coefficients * (power == np.arange(power.max() + 1)[:, None])) @ terms.of(trial, everyone).T
        linear = more[missing] @ of_clusters + polyval(encoded, factors, tensor=False)
        if hazard:
            failed = hazard.follow_up.status[missing] == hazard.cause
            log_weight += failed * linear - baseline[missing] * np.exp(np.minimum(linear, _MOST_LOG))
        elif binary:
            log_total = np.maximum(linear, 0) + np.log1p(np.exp(-np.abs(linear)))
            log_weight += at_stake[missing] * (values[missing] * linear - log_total)
        else:
            log_weight -= ((values[missing] - linear) / spread) ** 2 / 2
    return np.asarray(candidates[np.argmax(log_weight + random.gumbel(size=candidates.shape), axis=0), everyone])
