"""Intervals from influence values."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from paribus.core.arrays import Floats, expit, logit, sum_by
from paribus.core.clusters import effective_size
from paribus.core.records import Uncertainty
from paribus.estimators.sample import ArmMeans, Guard, Sample
from paribus.inference.contrasts import Contrast


@dataclass(frozen=True)
class Variance:
    value: float
    freedom: float = math.inf


def variance_by(rule: str, means: ArmMeans, sample: Sample, gradient: Floats, efficient: bool) -> Variance:
    if rule == "influence":
        totals = np.bincount(sample.cluster, means.influence @ gradient)
        # The efficient influence function's variance is customarily a sample variance, and a sandwich is not.
        return Variance(float(totals @ totals) * (len(totals) / (len(totals) - 1) if efficient else 1))
    if rule == "small_sample":
        return _corrected(means.influence, gradient, means, sample)
    assert means.guard is not None
    corrected = _corrected(means.guard.influence, gradient, means, sample)
    return Variance(corrected.value * _shortfall(means.guard, gradient), corrected.freedom)


def _shortfall(guard: Guard, gradient: Floats) -> float:
    """The expected variance over the one seen, if larger. As a ratio it carries over to clusters."""
    # A conditional odds ratio is no function of the two means, but it varies as their difference does.
    in_means = gradient[:2] if gradient[:2].any() else np.array([-1.0, 1.0])
    seen = float(np.sum((guard.seen @ in_means) ** 2))
    return max(float(in_means @ guard.expected @ in_means) / seen, 1) if seen else 1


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
    most = float(np.sum(effective_size(weight) - 1))
    freedom = min(2 * total**2 / scatter if scatter else math.inf, most, len(squares) - 1)
    return Variance(total, max(freedom, 1))


def wald(contrast: Contrast, value: float, variance: Variance, level: float, span: float | None) -> Uncertainty:
    """The interval of a value that lies between 0 and `span` is built on the logit scale."""
    se, tail = math.sqrt(variance.value), (1 + level) / 2
    normal = variance.freedom == math.inf
    margin = se * float(ndtri(tail) if normal else stdtrit(variance.freedom, tail))
    if span is not None and 0 < (share := value / span) < 1:
        limits = logit(np.array(share)) + np.array([-margin, margin]) / (value * (1 - share))
        lower, upper = (span * expit(limits)).tolist()
    else:
        lower, upper = contrast.report(value - margin), contrast.report(value + margin)
    if contrast.arm is not None:
        return Uncertainty(se, lower, upper)
    beyond = ndtr(-abs(value) / se) if normal else stdtr(variance.freedom, -abs(value) / se)
    return Uncertainty(se, lower, upper, 2 * float(beyond))
