"""Intervals from influence values."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from paribus.core.arrays import Floats, expit, logit, sum_by
from paribus.core.records import Uncertainty
from paribus.estimators.sample import ArmMeans, Sample
from paribus.inference.contrasts import Contrast


@dataclass(frozen=True)
class Variance:
    value: float
    freedom: float = math.inf


def textbook_variance(means: ArmMeans, sample: Sample, gradient: Floats) -> Variance:
    totals = np.bincount(sample.cluster, means.influence @ gradient)
    # The efficient influence function's variance is customarily a sample variance, and a sandwich is not.
    correction = len(totals) / (len(totals) - 1) if means.guard else 1
    return Variance(float(totals @ totals) * correction)


def small_sample_variance(means: ArmMeans, sample: Sample, gradient: Floats) -> Variance:
    return _corrected(means.influence, gradient, means, sample)


def guarded_variance(means: ArmMeans, sample: Sample, gradient: Floats) -> Variance:
    """The larger of the variance that was seen and the one that the models lead one to expect."""
    assert means.guard is not None
    seen = _corrected(means.guard.influence, gradient, means, sample)
    influence = means.guard.influence @ gradient
    as_if_independent = float(influence @ influence)
    # Taken as a ratio, the comparison carries over to clusters.
    shortfall = float(gradient @ means.guard.expected @ gradient) / as_if_independent if as_if_independent else 1
    return Variance(seen.value * max(shortfall, 1), seen.freedom)


VARIANCES = {"influence": textbook_variance, "small_sample": small_sample_variance, "guarded": guarded_variance}


def _corrected(influence: Floats, gradient: Floats, means: ArmMeans, sample: Sample) -> Variance:
    """Make up for what fitting takes out of the residuals, and find Satterthwaite's degrees of freedom."""
    weight = sum_by(sample.cluster, means.row_weight[:, None] * sample.seen_in)
    if means.jackknife is not None:
        squares = (means.jackknife @ gradient) ** 2 * (1 - 1 / len(weight))
    else:
        leverage = np.minimum((weight / weight.sum(axis=0)).max(axis=1), 0.75)
        outcomes = min(max(sample.independent_outcomes, 4 * means.terms), int(sample.observed.sum()))
        for_terms = max(outcomes - 2, 1) / max(outcomes - means.terms, 1)
        squares = np.bincount(sample.cluster, influence @ gradient) ** 2 / (1 - leverage) * for_terms
    total = float(squares.sum())
    scatter = float(np.sum((squares - squares.mean()) ** 2))
    # An arm that rests on few clusters limits the freedom, however alike their influence values look.
    most = float(np.sum(weight.sum(axis=0) ** 2 / np.sum(weight**2, axis=0) - 1))
    freedom = min(2 * total**2 / scatter if scatter else math.inf, most, len(squares) - 1)
    return Variance(total, max(freedom, 1))


def wald(contrast: Contrast, value: float, variance: Variance, level: float, within_unit: bool) -> Uncertainty:
    """With `within_unit`, the interval of a risk is built on the logit scale."""
    se, tail = math.sqrt(variance.value), (1 + level) / 2
    normal = variance.freedom == math.inf
    margin = se * float(ndtri(tail) if normal else stdtrit(variance.freedom, tail))
    if within_unit and 0 < value < 1:
        lower, upper = expit(logit(np.array(value)) + np.array([-margin, margin]) / (value * (1 - value))).tolist()
    else:
        lower, upper = contrast.report(value - margin), contrast.report(value + margin)
    if contrast.arm is not None:
        return Uncertainty(se, lower, upper)
    beyond = ndtr(-abs(value) / se) if normal else stdtr(variance.freedom, -abs(value) / se)
    return Uncertainty(se, lower, upper, 2 * float(beyond))
