"""Imputing a confounder whose effect is curved, so that the curve survives (after Bartlett et al. 2015).

If the outcome is high at both ends of a confounder, no regression of the confounder on the outcome can show it.
So candidates are drawn from the other covariates alone, and weighed by how likely each makes the row's treatment
and outcome. The current value is always one of them, which makes the step exact however few there are.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from paribus.core.arrays import Bools, Floats, Ints
from paribus.learners.likelihoods import climb, exponential_means
from paribus.learners.negative_binomial import NegativeBinomial
from paribus.missing.cluster_effects import ClusterEffects
from paribus.missing.consequences import Consequence
from paribus.missing.imputers.equation import Equation, Mode
from paribus.missing.imputers.linear import draw_regression
from paribus.missing.imputers.logistic import draw_log_odds
from paribus.missing.imputers.posterior import NEAR_ENOUGH, found, normal_noise
from paribus.missing.state import State
from paribus.missing.terms import Predictors, Terms
from paribus.missing.transitions import FEWEST, Coincidence, Transition
from paribus.survival.cox import CoxFit

CANDIDATES = 10
_MOST_LOG = 300
_FIRST_ROUNDS = 3
# Four SDs. The cube of an outlier would give a hazard beside which its risk sets' other rows were lost to rounding.
_FARTHEST = 2

# Drawn coefficients; and from some rows and their linear predictors, the log likelihoods up to a constant for each row.
_Draw = tuple[Floats, Callable[[Ints, Floats], Floats]]


class _Model(NamedTuple):
    terms: Terms
    rows: Ints  # Those that it is fitted to.
    values: Floats  # From which the clusters' effects are drawn too.
    draw: Callable[[Equation, np.random.Generator], _Draw]
    farthest: float = np.inf  # Its predictors are truncated there.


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
    for step, (terms, rows, values, draw, farthest) in enumerate(_models(consequences, predictors, state)):
        own, wanted, tried = (_within(farthest, one) for one in (columns, trial, encoded))
        seen, precision = terms.of(own, rows), terms.precision
        more, key = np.empty((len(columns), 0)), (place, step)
        if effects:
            more, precision = effects.widened(
                terms, columns, rows, seen, values[rows, None], key, state.variances, random
            )
            seen = np.hstack([seen, more[rows]])
        equation = Equation(seen, seen[:0], values[rows], 0, True, precision, state.modes.get(key))
        coefficients, log_likelihood = draw(equation, random)
        state.modes[key], power = equation.mode, np.count_nonzero(terms.parts == column, axis=1)
        coefficients, of_clusters = np.split(coefficients, [len(power)])
        factors = (coefficients * (power == np.arange(power.max() + 1)[:, None])) @ terms.of(wanted, everyone).T
        log_weight += log_likelihood(missing, more[missing] @ of_clusters + polyval(tried, factors, tensor=False))
    return np.asarray(candidates[np.argmax(log_weight + random.gumbel(size=candidates.shape), axis=0), everyone])


def _within(farthest: float, values: Floats) -> Floats:
    return values if farthest == np.inf else values.clip(-farthest, farthest)


def _models(consequences: list[Consequence], predictors: Predictors, state: State) -> Iterator[_Model]:
    """Several arms are a sequence of binary choices: each arm, among those who had none of the earlier ones."""
    # Only by these rows, even if their values are imputed, can a model learn what a placeholder means.
    placeholders = np.any([one.has_placeholder for one in predictors.variables if one.stand_in], axis=0)
    for consequence in consequences:
        variable, terms, part = predictors.variables[consequence.place], consequence.terms, consequence.part
        own, is_fitted = state.columns.T[predictors.spans[consequence.place]], ~variable.column.missing | placeholders
        if isinstance(part, Transition):
            yield _of_a_transition(terms, part, predictors, state)
        elif isinstance(part, Coincidence):
            yield _Model(
                terms, np.flatnonzero(part.at_stake), part.happened.astype(np.float64), partial(_logistic, *part)
            )
        elif len(variable.levels) == 2 or predictors.encodings[consequence.place].indicators:
            at_stake = np.ones(len(is_fitted), bool)
            for chosen in own > 0:
                rows = np.flatnonzero(at_stake & is_fitted)
                yield _Model(terms, rows, 1.0 * chosen, partial(_logistic, at_stake, chosen))
                at_stake = at_stake & ~chosen
        elif variable.is_counted:
            values, rows = variable.column.values.copy(), np.flatnonzero(is_fitted)
            values[variable.missing] = variable.values(state.drawn.get(consequence.place, np.empty(0)))
            if variable.is_count:
                yield from _of_a_count(terms, rows, values, variable.column.values)
            else:
                yield _of_a_transition(terms, Transition.of_person_time(values, rows), predictors, state)
        else:
            yield _Model(terms, np.flatnonzero(is_fitted), own[0], partial(_normal, own[0]))


def _of_a_transition(terms: Terms, transition: Transition, predictors: Predictors, state: State) -> _Model:
    in_arm = (state.columns[:, predictors.spans[0]] > 0).astype(np.int64)
    arm = in_arm @ np.arange(1, in_arm.shape[1] + 1)
    return _Model(terms, transition.row, transition.residuals, partial(_cox, transition, arm), _FARTHEST)


def _of_a_count(terms: Terms, rows: Ints, counts: Floats, observed: Floats) -> Iterator[_Model]:
    """A hurdle model, since having any at all often has causes of its own. It needs enough zeros and repeats."""
    at_stake = np.ones(len(counts), bool)
    if min(np.count_nonzero(observed == 0), np.count_nonzero(observed > 1)) >= FEWEST:
        yield _Model(terms, rows, np.minimum(counts, 1), partial(_logistic, at_stake, counts > 0))
        at_stake, rows, counts = counts > 0, rows[counts[rows] > 0], np.maximum(counts - 1, 0)
    yield _Model(terms, rows, np.log1p(counts), partial(_negative_binomial, at_stake, counts, counts[rows]))


def _normal(values: Floats, equation: Equation, random: np.random.Generator) -> _Draw:
    _, coefficients, spread = draw_regression(equation, random)
    return coefficients, lambda rows, linear: -(((values[rows] - linear) / spread) ** 2) / 2


def _logistic(at_stake: Bools, happened: Bools, equation: Equation, random: np.random.Generator) -> _Draw:
    def log_likelihood(rows: Ints, linear: Floats) -> Floats:
        log_total = np.maximum(linear, 0) + np.log1p(np.exp(-np.abs(linear)))
        return np.asarray(at_stake[rows] * (happened[rows] * linear - log_total))

    return draw_log_odds(equation, random, exactly=False), log_likelihood


def _negative_binomial(
    at_stake: Bools, counts: Floats, seen: Floats, equation: Equation, random: np.random.Generator
) -> _Draw:
    """The dispersion and the coefficients are found in turn, so each pass goes on from the last."""
    design, precision = equation.seen, equation.precision
    best = equation.mode.parameters if equation.mode else np.log(seen.mean()) * np.eye(1, len(precision))[0]
    for _ in range(1 if equation.mode else _FIRST_ROUNDS):
        family = NegativeBinomial.around(exponential_means(design, best), seen, len(precision))
        best, factor = equation.mode = found(Mode(*climb(family.of(design, seen), best, precision, NEAR_ENOUGH)))
    drawn = best + normal_noise(factor, random)
    return drawn, lambda rows, linear: at_stake[rows] * family.log_likelihood(counts[rows], linear)


def _cox(transition: Transition, arm: Ints, equation: Equation, random: np.random.Generator) -> _Draw:
    """Each arm has a baseline in each state."""
    steps = transition.spells.event_steps(np.inf, transition.state * (arm.max() + 1) + arm[transition.row])
    ridge, ones = np.append(1e12, equation.precision[1:]), np.ones(len(transition.row))  # It has no intercept.
    start = equation.mode.parameters if equation.mode else None
    fit = CoxFit.of(np.ascontiguousarray(equation.seen), steps, 1, ones, ones, ridge, start)
    equation.mode = Mode(fit.coefficients, fit.factor)
    drawn = replace(fit, coefficients=fit.coefficients + normal_noise(fit.factor, random))
    baseline, failed = transition.by_row(drawn.expected / drawn.relative), transition.by_row(transition.spells.status)

    def log_likelihood(rows: Ints, linear: Floats) -> Floats:
        return np.asarray(failed[rows] * linear - baseline[rows] * np.exp(np.minimum(linear, _MOST_LOG)))

    return drawn.coefficients, log_likelihood
