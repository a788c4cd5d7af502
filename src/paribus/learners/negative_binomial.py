"""The likelihood of counts that vary more or less than Poisson's do."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from paribus.core.arrays import Floats, by_term
from paribus.learners.columns import cross_products
from paribus.learners.likelihoods import Likelihood, exponential_means

_LOG_SIZES = (-5.0, 12.0)
_LEAST_SCALE = 0.01


@dataclass(frozen=True)
class NegativeBinomial:
    """A count's variance is scale (mean + mean² / size). A scale under 1 makes it a quasi-likelihood."""

    size: float
    scale: float = 1

    @classmethod
    def around(cls, means: Floats, counts: Floats, terms: int) -> "NegativeBinomial":
        """The size by maximum likelihood, and the scale by Pearson's statistic if Poisson's variance is too large."""
        from scipy.optimize import minimize_scalar

        linear, (distinct, times) = np.log(means := np.maximum(means, 1e-300)), np.unique(counts, return_counts=True)

        def loss(log_size: float) -> float:
            size = math.exp(log_size)
            constant = times @ (gammaln(distinct + size) - gammaln(size) - distinct * log_size)
            return -float(constant + cls(size).log_likelihood(counts, linear).sum())

        size = math.exp(minimize_scalar(loss, bounds=_LOG_SIZES, method="bounded", options={"xatol": 0.01}).x)
        pearson = np.sum((counts - means) ** 2) / means.sum() * len(counts) / max(len(counts) - terms, 1)
        return cls(size, float(np.clip(pearson, _LEAST_SCALE, 1)))

    def log_likelihood(self, counts: Floats, linear: Floats) -> Floats:
        """Without the terms that do not hold the mean."""
        return np.asarray(
            (counts * linear - (counts + self.size) * np.logaddexp(0, linear - math.log(self.size))) / self.scale
        )

    def of(self, design: Floats, counts: Floats) -> Likelihood:
        columns, total = by_term(design), (counts + self.size) / self.scale

        def likelihood(coefficients: Floats) -> tuple[Callable[[], float], Floats, Callable[[], Floats]]:
            means = exponential_means(design, coefficients)
            share = means / (means + self.size)
            return (
                lambda: float(self.log_likelihood(counts, design @ coefficients).sum()),
                columns @ (counts / self.scale - total * share),
                lambda: cross_products(columns, total * share * (1 - share)),
            )

        return likelihood
