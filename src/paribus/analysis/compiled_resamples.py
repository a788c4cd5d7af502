"""The bootstrap of `gformula` on pseudo-observations and of `cox`, with each resample as weights on the rows.

It gives what the pipeline would, and leaves to the pipeline any resample that might have to be refused. It
serves two arms with no subgroups, and nothing else.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from paribus.analysis.task import Task
from paribus.core.arrays import Bools, Floats, Ints, sum_by
from paribus.core.compiled import kernel
from paribus.core.errors import FitError
from paribus.estimators.cox import hazards_of
from paribus.inference.bootstrap import Shortcut
from paribus.learners.linked import linked_means, linked_regression
from paribus.learners.newton import cholesky, inner, solve
from paribus.models.nuisance import Fitter
from paribus.models.regression import single_shifts
from paribus.outcomes.time_to_event import Timed
from paribus.survival.augmented import Augmented
from paribus.survival.cox import CoxFit, linear_predictor, relative_hazards
from paribus.survival.cox_in_step import fit_in_step
from paribus.survival.incidence import in_blocks, incidence
from paribus.survival.interpolation import grid_for, interpolate
from paribus.survival.jackknife import leave_one_out

_WORTH_DOING_IN_STEP = 24  # Resamples.
# From how often each resample drew each row, to parameters by horizon: (risk or time lost, resample, parameter).
ByHorizon = Callable[[Floats], dict[float, Floats]]


def shortcut_for(task: Task, fitter: Fitter) -> Shortcut | None:
    sample, outcome, compiled = task.sample, task.sample.outcome, _COMPILED.get(task.analysis.plan.estimator)
    is_plain = sample.treatment.arms == 2 and not sample.subgroups and not task.analysis.trim
    is_plain &= not (sample.is_tilted or sample.sampling.survey)
    if not (compiled and is_plain and isinstance(outcome, Timed) and outcome.entry is None):
        return None
    if np.ptp(task.designs["outcome_model"][:, :, 0]) > 1e-6:  # A Cox model has several baselines.
        return None
    by_horizon, last, cluster = compiled(task, outcome, fitter), outcome.times[-1], sample.sampling.cluster
    measures = outcome.measures + outcome.curve
    never_censored = outcome.follow_up.censored_before(last) @ sample.seen_in == 0
    lasting = sample.seen_in * (~outcome.follow_up.ends_before(last)[:, None] | never_censored)
    holds = np.sign(sum_by(cluster, np.column_stack([sample.seen_in, lasting])))
    in_order = np.array_equal(cluster, np.arange(len(cluster)))

    def shortcut(draws: Floats) -> Floats:
        computed = by_horizon(draws if in_order else draws.take(cluster, axis=1))
        values = np.stack([computed[measure.time or 0][measure.place] for measure in measures], axis=1)
        for place, measure in enumerate(measures):
            values[:, place, :2] = measure.pick(computed[measure.time or 0])[:, :2]
        values[_lacking(draws, holds)] = np.nan
        return values[:, :, None]

    return shortcut


def _gformula(task: Task, outcome: Timed, fitter: Fitter) -> ByHorizon:
    sample, design, analysis, follow_up = task.sample, task.designs["outcome_model"], task.analysis, outcome.follow_up
    seen = design[sample.arm, np.arange(len(sample.arm))]
    weight, in_population = sample.weight * sample.observed, sample.everyone.share
    by_term = np.ascontiguousarray(seen.T * weight), np.ascontiguousarray(seen.T)
    to_total = np.vstack([*design.transpose(0, 2, 1), np.ones(len(weight))]).T * in_population[:, None]
    stratum = None if analysis.censoring == "independent" else sample.arm
    memory = fitter.memory(sample, analysis)
    models = {time: outcome.pseudo_observations(time, sample, analysis, memory).model for time in outcome.times}
    steps = {horizon: follow_up.event_steps(horizon, stratum) for horizon in models}

    def at(horizon: float, draws: Floats) -> Floats:
        if (model := models[horizon]) is None:
            pseudo = leave_one_out(steps[horizon], draws, weight, follow_up.unit, horizon, False)
        else:
            pseudo = _augment_each(model, draws)
        if analysis.link == "identity":
            return _linear_each(*by_term, draws @ to_total, draws, pseudo)
        return _linked_each(seen, design, weight, in_population, draws, pseudo, horizon, analysis.link == "logit")

    return lambda draws: {horizon: at(horizon, draws) for horizon in models}


def _cox(task: Task, outcome: Timed, fitter: Fitter) -> ByHorizon:
    sample, hazards = task.sample, hazards_of(task.sample, task.fits(fitter))
    model, horizons, shifts = hazards.fits[0], outcome.times, single_shifts(hazards.design)
    start, blocks = np.array([fit.coefficients for fit in hazards.fits]), np.array(list(map(hazards.blocks, horizons)))
    in_population, people = sample.everyone.share, model.count * (model.mass > 0)
    order, design = np.argsort(-model.steps.of_row, kind="stable"), np.ascontiguousarray(hazards.design)

    def by_horizon(draws: Floats) -> dict[float, Floats]:
        fitted = np.full((len(draws), *start.shape), np.nan)
        baselines = np.empty((len(draws), len(start), len(model.steps.time)))
        if len(draws) >= _WORTH_DOING_IN_STEP:
            mass, count = (np.multiply(draws.T, own[:, None], order="C") for own in (model.mass, people))
            for cause, own in enumerate(start):
                found = fit_in_step(model.design, model.steps, order, cause + 1, mass, count, model.ridge, own)
                fitted[:, cause], baselines[:, cause] = found[0].T, found[1].T
        if (left := np.isnan(fitted).any(axis=(1, 2))).any():
            fitted[left], baselines[left] = _cox_each(hazards.fits, draws[left])
        shares = draws * in_population
        means = _incidence_each(design, fitted, baselines, model.steps.time, blocks, np.array(horizons), shares)
        log_ratios = np.full((len(draws), 2), np.nan) if shifts is None else fitted[:, 0] @ shifts.T
        means = np.concatenate([means, np.broadcast_to(log_ratios, means.shape)], axis=3)
        means[:, :, ~np.isfinite(fitted).all(axis=(1, 2))] = np.nan
        return dict(zip(horizons, means, strict=True))

    return by_horizon


_COMPILED = {"gformula": _gformula, "cox": _cox}


@kernel
def _lacking(draws: Floats, holds: Floats) -> Bools:
    """Each arm needs two clusters with an outcome, and one that is followed to the horizon."""
    lacking = np.ones(len(draws), np.bool_)
    for resample in range(len(draws)):
        control = treated = control_lasts = treated_lasts = 0.0
        for cluster in range(len(holds) - 1, -1, -1):  # Those followed longest tend to come last.
            if draws[resample, cluster]:
                control, treated = control + holds[cluster, 0], treated + holds[cluster, 1]
                control_lasts, treated_lasts = control_lasts + holds[cluster, 2], treated_lasts + holds[cluster, 3]
                if min(control, treated) >= 2 and min(control_lasts, treated_lasts) >= 1:
                    lacking[resample] = False
                    break
    return lacking


@kernel
def _times(first: Floats, second: Floats) -> Floats:
    product = np.empty(len(first))
    for row in range(len(first)):
        product[row] = first[row] * second[row]
    return product


def _augment_each(model: Augmented, draws: Floats) -> Floats:
    pseudo = np.full((len(draws), 2, draws.shape[1]), np.nan)
    for own, times in zip(pseudo, draws, strict=True):
        with suppress(FitError):
            own[:] = model.resampled(times).pseudo_observations
    return pseudo


@kernel
def _linear_each(weighted: Floats, seen: Floats, totals: Floats, draws: Floats, pseudo: Floats) -> Floats:
    """The designs have a row for each term, so that every sum runs along memory.

    `totals` are those of the terms over each resample's population, under each arm; and last, its weight.
    """
    terms, rows = seen.shape
    means, products = np.zeros((2, len(draws), 2)), np.empty((terms, terms))
    sides, drawn = np.empty((2, terms)), np.empty(rows)
    for resample in range(len(draws)):
        times, of_risk, of_lost = draws[resample], pseudo[resample, 0], pseudo[resample, 1]
        for term in range(terms):
            own, values, risk, lost, square = weighted[term], seen[term], 0.0, 0.0, 0.0
            for row in range(rows):
                mass = drawn[row] = times[row] * own[row]
                risk, lost, square = risk + mass * of_risk[row], lost + mass * of_lost[row], square + mass * values[row]
            sides[0, term], sides[1, term], products[term, term] = risk, lost, square
            for other in range(0, term, 2):  # Two at a time, so that each load serves both.
                first, second, one, two = seen[other], seen[other + 1], 0.0, 0.0
                for row in range(rows):
                    one, two = one + drawn[row] * first[row], two + drawn[row] * second[row]
                products[term, other], products[term, other + 1] = one, two
        factor = cholesky(products)
        for measure in range(2):
            coefficients = solve(factor, sides[measure])
            for arm in range(2):
                for term in range(terms):
                    means[measure, resample, arm] += totals[resample, arm * terms + term] * coefficients[term]
                means[measure, resample, arm] /= totals[resample, -1]
    return means


@kernel
def _linked_each(
    seen: Floats,
    design: Floats,
    weight: Floats,
    in_population: Floats,
    draws: Floats,
    pseudo: Floats,
    horizon: float,
    logit: bool,
) -> Floats:
    means = np.zeros((2, len(draws), 2))
    for resample in range(len(draws)):
        mass, share = _times(draws[resample], weight), _times(draws[resample], in_population)
        for measure in range(2):
            span = horizon if measure else 1.0
            coefficients = linked_regression(seen, pseudo[resample, measure] / span, mass, logit)
            for arm in range(2):
                predicted = linked_means(design[arm], coefficients, logit)[0]
                means[measure, resample, arm] = span * _times(share, predicted).sum() / share.sum()
    return means


def _cox_each(fits: list[CoxFit], draws: Floats) -> tuple[Floats, Floats]:
    """For each resample and cause, the coefficients and the baseline; or NaN."""
    fitted = np.full((len(draws), len(fits), len(fits[0].coefficients)), np.nan)
    baselines = np.full((len(draws), len(fits), len(fits[0].steps.time)), np.nan)
    for resample, times in enumerate(draws):
        for cause, fit in enumerate(fits):
            with suppress(FitError):
                own = fit.resampled(times)
                fitted[resample, cause], baselines[resample, cause] = own.coefficients, own.hazard
    return fitted, baselines


@kernel
def _incidence_each(
    design: Floats, fitted: Floats, baselines: Floats, time: Floats, blocks: Ints, horizons: Floats, shares: Floats
) -> Floats:
    resamples, causes, _ = fitted.shape
    means, relative = np.empty((len(horizons), 2, resamples, 2)), np.empty((causes, shares.shape[1]))
    no_values = np.empty((0, 0))
    for resample in range(resamples):
        population = shares[resample].sum()
        for arm in range(2):
            for cause in range(causes):
                for row, value in enumerate(relative_hazards(linear_predictor(design[arm], fitted[resample, cause]))):
                    relative[cause, row] = value
            for place in range(len(horizons)):
                block = blocks[place]
                hazard, remaining = in_blocks(baselines[resample], time, block, block.max() + 1, horizons[place])
                grid = grid_for(hazard, relative)
                at_points = interpolate(grid, relative, shares[resample], no_values)[0]
                predictions = incidence(hazard, remaining, grid.points)
                for measure in range(2):
                    means[place, measure, resample, arm] = inner(predictions[measure], at_points) / population
    return means
