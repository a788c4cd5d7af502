"""Imputing a confounder whose effect is curved, so that the curve survives (after Bartlett et al. 2015).

If the outcome is high at both ends of a confounder, no regression of the confounder on the outcome can show it.
So candidates are drawn from the other covariates alone, and weighed by how likely each makes the row's treatment
and outcome. The current value is always one of them, which makes the step exact however few there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyval

from paribus.core.arrays import Bools, Floats, Ints
from paribus.learners.newton import cholesky, inverse_diagonal, solve
from paribus.missing.cluster_effects import ClusterEffects
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.linear import draw_regression
from paribus.missing.imputers.logistic import draw_log_odds
from paribus.missing.state import State
from paribus.missing.terms import Predictors, Terms
from paribus.outcomes.time_to_event import CUMULATIVE_HAZARD

CANDIDATES = 10
_CURVED = 3  # The t statistic of a square, past which it is taken to be real.


@dataclass(frozen=True)
class Consequence:
    """The treatment or an outcome, with terms that hold the confounder."""

    place: int
    terms: Terms


def consequences_if_curved(predictors: Predictors, place: int, ignored: list[int]) -> list[Consequence]:
    variables = predictors.variables
    if variables[place].role != "confounder" or variables[place].is_of_clusters or not predictors.has_powers(place):
        return []
    # Of a time to an event, the indicators; its cumulative hazards stay among the covariates.
    outcomes = [
        other for other, one in enumerate(variables) if one.role == "outcome" and one.column.name != CUMULATIVE_HAZARD
    ]
    places = [other for other, one in enumerate(variables) if one.role == "treatment"]
    places += [other for other in outcomes if other not in ignored]
    without = {other: [*places[turn:], *ignored] for turn, other in enumerate(places)}
    if not any(_is_curved(predictors, place, other, without[other]) for other in places):
        return []
    return [Consequence(other, predictors.for_target(other, without[other], place)) for other in places]


def _is_curved(predictors: Predictors, place: int, consequence: int, without: list[int]) -> bool:
    """By least squares on the rows that have both, with other missing values at their means."""
    rows = np.flatnonzero(~np.any([predictors.variables[one].column.missing for one in (place, consequence)], axis=0))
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


def _equations(
    consequences: list[Consequence], predictors: Predictors, columns: Floats
) -> Iterator[tuple[Terms, Floats, bool, Bools, Ints]]:
    """With their terms, values, whether those are binary, the rows that they apply to, and those to fit to.

    Several arms are a sequence of binary choices: each arm, among those who had none of the earlier ones.
    """
    for consequence in consequences:
        variable, at_stake = predictors.variables[consequence.place], np.ones(len(columns), bool)
        binary = len(variable.levels) == 2 or predictors.encodings[consequence.place].indicators
        for values in columns.T[predictors.spans[consequence.place]]:
            rows = variable.seen[at_stake[variable.seen]]
            yield consequence.terms, (values > 0).astype(np.float64) if binary else values, binary, at_stake, rows
            at_stake = at_stake & (values <= 0)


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
    for step, (terms, values, binary, at_stake, rows) in enumerate(_equations(consequences, predictors, columns)):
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
        coefficients, spread = (
            (draw_log_odds(equation, random, exactly=False), 1.0) if binary else draw_regression(equation, random)[1:]
        )
        state.modes[key], power = equation.mode, np.count_nonzero(terms.parts == column, axis=1)
        coefficients, of_clusters = np.split(coefficients, [len(power)])
        factors = (coefficients * (power == np.arange(power.max() + 1)[:, None])) @ terms.of(trial, everyone).T
        linear = more[missing] @ of_clusters + polyval(encoded, factors, tensor=False)
        if binary:
            log_total = np.maximum(linear, 0) + np.log1p(np.exp(-np.abs(linear)))
            log_weight += at_stake[missing] * (values[missing] * linear - log_total)
        else:
            log_weight -= ((values[missing] - linear) / spread) ** 2 / 2
    return np.asarray(candidates[np.argmax(log_weight + random.gumbel(size=candidates.shape), axis=0), everyone])
