"""Combining the analyses of several completed data sets."""

import math
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from paribus.core.arrays import Floats
from paribus.inference.analytic import Variance
from paribus.inference.quantity import Pooling, Quantity


def rubin(values: Floats, variances: Floats, complete_freedom: float) -> tuple[Variance, Pooling]:
    """Rubin's (1987) rules, with the degrees of freedom of Barnard and Rubin (1999)."""
    sets, between = len(values), float(np.var(values, ddof=1))
    added = (1 + 1 / sets) * between
    total = float(np.mean(variances)) + added
    share = added / total if total else 0.0
    inverse = share**2 / (sets - 1)
    if complete_freedom < math.inf:
        observed = (complete_freedom + 1) / (complete_freedom + 3) * complete_freedom * (1 - share)
        inverse += 1 / max(observed, 1e-9)
    freedom = max(1 / inverse, 1) if inverse else math.inf
    return Variance(total, freedom), Pooling(share + (1 - share) * 2 / (freedom + 3), math.sqrt(between / sets))


def pooled(results: list[Quantity], level: float, rows: int) -> Quantity:
    """It is undefined if it is so in any data set: leaving that one out would bias it."""
    first = results[0]
    if any(one.value is None for one in results):
        return Quantity(first.measure, first.contrast, None)
    values = np.array([one.value for one in results])
    whole = Quantity(first.measure, first.contrast, float(values.mean()))
    uniform = [one.uniform for one in results if one.uniform]
    if len(uniform) == len(results) and len({one.end for one in uniform}) == 1:
        return replace(whole, uniform=min(uniform, key=lambda one: one.size))
    deviate = float(ndtri((1 + level) / 2))
    each = [Variance((one.uniform.room(level) / deviate) ** 2) if one.uniform else one.variance for one in results]
    variances = [one for one in each if one is not None]
    if len(variances) < len(results):
        return replace(whole, pooling=Pooling(None, float(values.std(ddof=1)) / math.sqrt(len(values))))
    freedom = float(np.mean([min(one.freedom, rows - 2) for one in variances]))
    variance, pooling = rubin(values, np.array([one.value for one in variances]), freedom)
    return replace(
        whole, variance=variance, pooling=pooling, span=next((one.span for one in results if one.span), None)
    )


def from_resamples(quantity: Quantity, parameters: Floats | None) -> Quantity:
    """By a one-way analysis of variance over resamples, each imputed a few times (von Hippel and Bartlett 2021)."""
    if quantity.value is None:
        return quantity
    with np.errstate(all="ignore"):
        values = None if parameters is None else quantity.contrast.of(parameters)
    if values is None or not np.isfinite(values).all():
        return replace(quantity, variance=None if values is None else Variance(math.nan), pooling=None)
    resamples, sets = values.shape
    between, within = sets * float(values.mean(axis=1).var(ddof=1)), float(values.var(axis=1, ddof=1).mean())
    total = (1 + 1 / resamples) * (between - within) / sets + within / (resamples * sets)
    scatter = ((1 + 1 / resamples) * between) ** 2 / (resamples - 1) + within**2 / (resamples * (sets - 1))
    # Too few resamples can leave no sign of any sampling variance, and then there is no interval.
    variance = Variance(total, max((sets * total) ** 2 / scatter, 1)) if between > within else Variance(math.nan)
    pooling = Pooling(None, math.sqrt(between / (resamples * sets)))
    return replace(quantity, value=float(values.mean()), variance=variance, pooling=pooling)
