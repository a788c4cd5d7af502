"""Intervals from influence values."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from paribus.core.arrays import Floats
from paribus.core.compiled import kernel
from paribus.core.records import Uncertainty
from paribus.estimators.sample import ArmMeans, Guard, Sample
from paribus.inference.contrasts import Contrast
from paribus.learners.columns import by_term

_PRIOR_ROWS = 5  # What the fitted models' noise is worth against the residuals.


@dataclass(frozen=True)
class Variance:
    value: float
    freedom: float = math.inf


class Spread:
    """The variance of any contrast of one set of arm means, under one rule."""

    def __init__(self, rule: str, means: ArmMeans, sample: Sample, efficient: bool) -> None:
        self._guard = means.guard if rule == "guarded" else None
        self._errors = by_term(sample.by_cluster(means.influence if self._guard is None else self._guard.influence))
        clusters, self._most_freedom = self._errors.shape[1], math.inf
        if rule == "influence":
            # The efficient influence function's variance is customarily a sample variance, and a sandwich is not.
            self._errors = self._errors * math.sqrt(clusters / (clusters - 1) if efficient else 1)
            return
        # Make up for what fitting takes out of the residuals.
        inflation, sizes = _leverage(by_term(sample.by_cluster(means.row_weight[:, None] * sample.seen_in)))
        if means.jackknife is not None:
            self._errors = by_term(means.jackknife) * math.sqrt(1 - 1 / clusters)
        else:
            outcomes = min(max(sample.independent_outcomes, 4 * means.terms), int(np.count_nonzero(sample.observed)))
            for_terms = max(outcomes - 2, 1) / max(outcomes - means.terms, 1)
            self._errors = self._errors * (inflation * math.sqrt(for_terms))
        # An arm that rests on few clusters limits the freedom, however alike their influence values look.
        self._most_freedom = min(sizes - 2, clusters - 1)

    def of(self, gradient: Floats) -> Variance:
        """With Satterthwaite's degrees of freedom, under any rule but the textbook's."""
        total, of_squares = _moments(self._errors, gradient)
        if self._most_freedom == math.inf:
            return Variance(total)
        scatter = of_squares - total**2 / self._errors.shape[1]
        freedom = min(2 * total**2 / scatter if scatter > 0 else math.inf, self._most_freedom)
        shortfall, most = (1, math.inf) if self._guard is None else _shortfall(self._guard, gradient)
        return Variance(total * shortfall, max(min(freedom, most), 1))


@kernel
def _leverage(weight: Floats) -> tuple[Floats, float]:
    """From weights by arm and cluster: what each cluster's leverage asks of its error, and the arms' effective size."""
    control, treated = weight[0], weight[1]
    of_control = of_treated = control_squares = treated_squares = 0.0
    for one in range(len(control)):
        of_control, control_squares = of_control + control[one], control_squares + control[one] ** 2
        of_treated, treated_squares = of_treated + treated[one], treated_squares + treated[one] ** 2
    inflation, per_control, per_treated = np.empty(len(control)), 1 / of_control, 1 / of_treated
    for one in range(len(control)):
        inflation[one] = 1 / math.sqrt(1 - min(max(control[one] * per_control, treated[one] * per_treated), 0.75))
    return inflation, of_control**2 / control_squares + of_treated**2 / treated_squares


@kernel
def _moments(errors: Floats, gradient: Floats) -> tuple[float, float]:
    """The sums of the contrast's squared errors and of their squares. There are two or three parameters."""
    squares = fourths = 0.0
    last = gradient[2] if len(gradient) > 2 else 0.0
    control, treated, third = errors[0], errors[1], errors[len(gradient) - 1]
    for row in range(len(control)):
        square = (gradient[0] * control[row] + gradient[1] * treated[row] + last * third[row]) ** 2
        squares, fourths = squares + square, fourths + square * square
    return squares, fourths


def _shortfall(guard: Guard, gradient: Floats) -> tuple[float, float]:
    """How many times larger the variance is expected to be, if it is, and the most freedom that it can have.

    The residuals are believed as far as many rows carry the variance, and otherwise the models' own noise is
    (Smyth 2004). As a ratio the shortfall carries over to clusters.
    """
    # A conditional odds ratio is no function of the two means, but it varies as their difference does.
    slope = gradient[:2] if gradient[0] or gradient[1] else np.array([-1.0, 1.0])
    seen, implied, expected = (float(slope @ one @ slope) for one in (guard.seen, guard.implied, guard.expected))
    if not (seen > 0 and implied > 0):
        return 1, math.inf
    freedom = _PRIOR_ROWS + implied**2 / max(float(slope**4 @ guard.concentration), 1e-300)
    model_share = _PRIOR_ROWS / freedom
    return max(expected * (model_share / seen + (1 - model_share) / implied), 1), freedom


def wald(contrast: Contrast, value: float, variance: Variance, level: float, span: float | None) -> Uncertainty:
    """The interval of a value that lies between 0 and `span` is built on the logit scale."""
    se, tail = math.sqrt(variance.value), (1 + level) / 2
    normal = variance.freedom == math.inf
    margin = se * float(ndtri(tail) if normal else stdtrit(variance.freedom, tail))
    if span is not None and 0 < (share := value / span) < 1:
        odds, factor = share / (1 - share), math.exp(min(margin / (value * (1 - share)), 700))
        lower, upper = span / (1 + factor / odds), span / (1 + 1 / factor / odds)
    else:
        lower, upper = contrast.report(value - margin), contrast.report(value + margin)
    if contrast.arm is not None:
        return Uncertainty(se, lower, upper)
    beyond = ndtr(-abs(value) / se) if normal else stdtr(variance.freedom, -abs(value) / se)
    return Uncertainty(se, lower, upper, 2 * float(beyond))
