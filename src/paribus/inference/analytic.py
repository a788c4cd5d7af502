"""Intervals from influence values."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from paribus.core.arrays import Floats
from paribus.core.clusters import effective_size
from paribus.core.compiled import kernel
from paribus.core.records import Uncertainty
from paribus.estimators.sample import ArmMeans, Guard, Sample
from paribus.inference.contrasts import Contrast


@dataclass(frozen=True)
class Variance:
    value: float
    freedom: float = math.inf


class Spread:
    """The variance of any contrast of one set of arm means, under one rule."""

    def __init__(self, rule: str, means: ArmMeans, sample: Sample, efficient: bool) -> None:
        self._guard = means.guard if rule == "guarded" else None
        self._errors = sample.by_cluster(means.influence if self._guard is None else self._guard.influence)
        clusters, self._most_freedom = len(self._errors), math.inf
        if rule == "influence":
            # The efficient influence function's variance is customarily a sample variance, and a sandwich is not.
            self._errors = self._errors * math.sqrt(clusters / (clusters - 1) if efficient else 1)
            return
        # Make up for what fitting takes out of the residuals.
        weight = sample.by_cluster(means.row_weight[:, None] * sample.seen_in)
        if means.jackknife is not None:
            self._errors = means.jackknife * math.sqrt(1 - 1 / clusters)
        else:
            leverage = np.minimum((weight / weight.sum(axis=0)).max(axis=1), 0.75)
            outcomes = min(max(sample.independent_outcomes, 4 * means.terms), int(sample.observed.sum()))
            for_terms = max(outcomes - 2, 1) / max(outcomes - means.terms, 1)
            self._errors = self._errors * np.sqrt(for_terms / (1 - leverage))[:, None]
        # An arm that rests on few clusters limits the freedom, however alike their influence values look.
        self._most_freedom = min(float(np.sum(effective_size(weight) - 1)), clusters - 1)

    def of(self, gradient: Floats) -> Variance:
        """With Satterthwaite's degrees of freedom, under any rule but the textbook's."""
        total, of_squares = _moments(np.asfortranarray(self._errors).T, gradient)
        if self._most_freedom == math.inf:
            return Variance(total)
        scatter = of_squares - total**2 / len(self._errors)
        freedom = min(2 * total**2 / scatter if scatter > 0 else math.inf, self._most_freedom)
        return Variance(total * (1 if self._guard is None else _shortfall(self._guard, gradient)), max(freedom, 1))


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


def _shortfall(guard: Guard, gradient: Floats) -> float:
    """The expected variance over the one seen, if larger. As a ratio it carries over to clusters."""
    # A conditional odds ratio is no function of the two means, but it varies as their difference does.
    in_means = gradient[:2] if gradient[:2].any() else np.array([-1.0, 1.0])
    seen = _moments(np.asfortranarray(guard.seen).T, in_means)[0]
    return max(float(in_means @ guard.expected @ in_means) / seen, 1) if seen else 1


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
