"""Intervals from influence values."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from paribus.core.arrays import Floats, by_term
from paribus.core.cached import cached_property
from paribus.core.compiled import kernel
from paribus.core.records import Uncertainty
from paribus.inference.contrasts import Contrast
from paribus.inference.estimates import Estimates, OverlapVariance
from paribus.inference.sampling import Sampling

_MOST_LEVERAGE = 0.75
_PRIOR_ROWS = 5  # What the fitted models' noise is worth against the residuals.


@dataclass(frozen=True)
class Variance:
    value: float
    freedom: float = math.inf

    def quantile(self, level: float) -> float:
        """The standard errors on each side of an interval."""
        tail = (1 + level) / 2
        return float(ndtri(tail) if self.freedom == math.inf else stdtrit(self.freedom, tail))

    def p_value(self, deviate: float) -> float:
        return 2 * float(ndtr(-abs(deviate)) if self.freedom == math.inf else stdtr(self.freedom, -abs(deviate)))


@dataclass(frozen=True)
class Spread:
    """The variance of any contrast of one set of estimates."""

    errors: Floats  # (parameters, clusters)
    sizes: list[float] | None = None  # Each arm's effective number of clusters. None under the textbook's rule.
    clusters: int = 0  # Those that the population has rows in.
    overlap: OverlapVariance | None = None
    by_design: float = math.inf  # The degrees of freedom of a survey: clusters less strata.
    is_of_clusters: bool = False  # Whether that survey drew clusters.

    @classmethod
    def textbook(cls, estimates: Estimates, sampling: Sampling, members: Sampling, efficient: bool) -> "Spread":
        """The efficient influence function's variance is customarily a sample variance, and a sandwich is not."""
        errors = by_term(sampling.errors(sampling.totals(estimates.influence)))
        factor = sampling.clusters / (sampling.clusters - 1) if efficient and not sampling.survey else 1
        return cls(errors * math.sqrt(factor), by_design=members.freedom)

    @classmethod
    def corrected(
        cls,
        estimates: Estimates,
        sampling: Sampling,
        *,
        guarded: bool,
        seen_in: Floats,
        members: Sampling,
        outcomes: tuple[int, float],
        left_out: Floats | None,
    ) -> "Spread":
        """It makes up for what fitting takes out of the residuals.

        `members` are the population's rows.
        `outcomes` counts those that the models were fitted to, and then the independent ones that they are worth.
        `left_out` has the values without each cluster in turn.
        """
        overlap, (seen, independent) = estimates.overlap if guarded else None, outcomes
        pull = estimates.row_weight if estimates.row_time is None else estimates.row_weight * estimates.row_time
        inflation, sizes = _leverage(by_term(sampling.totals(pull[:, None] * seen_in)))
        terms = max(estimates.terms, estimates.arms)
        independent = min(max(independent, 4 * terms), seen)
        if left_out is not None:
            errors = by_term(np.nan_to_num(estimates.values - left_out)) * math.sqrt(1 - 1 / len(left_out))
        elif estimates.leverage is not None:
            # A logistic model is fitted by its few rows in doubt, so an average leverage is far too small.
            left = 1 - np.minimum(estimates.leverage * seen / independent, _MOST_LEVERAGE)
            errors = by_term(sampling.totals(estimates.influence / np.sqrt(left)[:, None]))
        else:
            for_terms = max(independent - estimates.arms, 1) / max(independent - terms, 1)
            errors = by_term(sampling.totals((overlap or estimates).influence)) * (inflation * math.sqrt(for_terms))
        if sampling.survey:  # Centring within strata has its own correction, for the means of the arms too.
            errors = errors * math.sqrt(1 - 1 / sampling.clusters)
        errors = by_term(sampling.errors(errors.T, corrected=True))
        is_of_clusters = bool(sampling.survey) and sampling.is_clustered
        return cls(errors, sizes.tolist(), members.clusters, overlap, members.freedom, is_of_clusters)

    def of(self, contrast: Contrast, gradient: Floats, log_slopes: Floats | None = None, trust: float = 1) -> Variance:
        """With Satterthwaite's degrees of freedom, under any rule but the textbook's.

        A score interval knows how a variance moves with the estimates, so that part of its scatter costs no freedom.
        `log_slopes` are then the derivatives of the logarithm of each parameter's variance in that parameter. Nor
        does the scatter cost much if the interval puts little `trust` in the variance.
        """
        if contrast.is_conditional:  # The skewness of its errors shows how its variance moves.
            errors = gradient @ self.errors
            slopes = gradient * (errors**2 @ errors / (errors @ errors or 1))
        else:
            slopes = 0 * gradient if log_slopes is None else log_slopes * gradient * (self.covariance @ gradient)
        total, of_squares = _moments(self.errors, gradient, slopes, contrast.weights[0][0], contrast.weights[-1][0])
        if self.sizes is None:
            return Variance(total, self.by_design)
        scatter = 0 if self.is_of_clusters else of_squares - total * total / self.clusters
        shortfall, most = self.shortfall(gradient)
        freedom = min(2 * total * total / scatter if scatter > 0 else math.inf, most) / max(trust**2, 1e-12)
        # An arm that rests on few clusters limits the freedom, however alike their influence values look.
        own = self.sizes[contrast.arm]
        others = (sum(self.sizes) - own) / (len(self.sizes) - 1)
        beside = others if contrast.reference is None else self.sizes[contrast.reference]
        return Variance(total * shortfall, max(min(freedom, own + beside - 2, self.clusters - 1, self.by_design), 1))

    @property
    def most_freedom(self) -> float:
        """Of the covariance of all arms."""
        if self.sizes is None:
            return self.by_design
        return max(min(sum(self.sizes) - len(self.sizes), self.clusters - 1, self.by_design), 1)

    @cached_property
    def covariance(self) -> Floats:
        return self.errors @ self.errors.T

    @cached_property
    def _overlap_covariances(self) -> Floats:
        assert self.overlap is not None
        return np.array([self.overlap.seen, self.overlap.implied, self.overlap.expected])

    def shortfall(self, gradient: Floats) -> tuple[float, float]:
        """How many times larger the variance is expected to be, if it is, and the most freedom that it can have.

        The residuals are believed as far as many rows carry the variance, and otherwise the models' own noise is
        (Smyth 2004). As a ratio the shortfall carries over to clusters.
        """
        if (overlap := self.overlap) is None:
            return 1, math.inf
        # A conditional odds ratio is no function of the means, but it varies as their difference does.
        arms = len(overlap.seen)
        slope = gradient if len(gradient) == arms else gradient[:arms] + gradient[arms:]
        seen, implied, expected = (self._overlap_covariances @ slope @ slope).tolist()
        if not (seen > 0 and implied > 0):
            return 1, math.inf
        freedom = _PRIOR_ROWS + implied * implied / max(float(slope**4 @ overlap.concentration), 1e-300)
        model_share = _PRIOR_ROWS / freedom
        return max(expected * (model_share / seen + (1 - model_share) / implied), 1), freedom


def _leverage(weight: Floats) -> tuple[Floats, Floats]:
    """From weights by arm and cluster: what each cluster's leverage asks of its error, and each arm's size."""
    shares = weight / weight.sum(axis=1, keepdims=True)
    return 1 / np.sqrt(1 - shares.max(axis=0).clip(0, _MOST_LEVERAGE)), 1 / np.vecdot(shares, shares)


@kernel
def _moments(errors: Floats, gradient: Floats, slopes: Floats, one: int, other: int) -> tuple[float, float]:
    """The sum of a contrast's squared errors, and the sum of squares of what `slopes` leaves of those.

    It uses only these two parameters, which for an arm's own mean are the same.
    """
    first, second, is_pair = errors[one], errors[other], other != one
    squares = fourths = 0.0
    for cluster in range(len(first)):
        error = gradient[one] * first[cluster] + is_pair * gradient[other] * second[cluster]
        foreseen = slopes[one] * first[cluster] + is_pair * slopes[other] * second[cluster]
        squares, fourths = squares + error**2, fourths + (error**2 - foreseen) ** 2
    return squares, fourths


def wald(contrast: Contrast, value: float, variance: Variance, level: float, null: float = 0) -> Uncertainty:
    se = math.sqrt(variance.value)
    half = se * variance.quantile(level)
    p_value = None if contrast.reference is None else variance.p_value((value - null) / se)
    return Uncertainty(se, contrast.report(value - half), contrast.report(value + half), p_value)
