"""Wald tests of several contrasts at once.

The covariance is itself estimated. It is taken for a Wishart matrix with the same total variance, so that the statistic
is nearly Hotelling's, as one contrast's is nearly Student's under Satterthwaite's rule.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, fdtrc

from paribus.core.arrays import Floats
from paribus.core.records import Group, JointTest, Key, Measure
from paribus.inference.contrasts import Contrast

Part = tuple[
    Floats, float
]  # An estimated part of a covariance, independent of the others, with its degrees of freedom.
_SINGULAR = 1e-10
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Hypothesis:
    """That the contrasts are all 0 in everyone; or, with a subgroup, that each is the same at every level.

    With no contrasts, its values are the scores of a check of a model.
    """

    key: Key
    measure: Measure
    groups: tuple[Group, ...]
    contrasts: tuple[Contrast, ...]
    values: Floats  # (groups, contrasts), on the working scale. NaN for a level that has no estimate.
    parts: tuple[Part, ...] = ()  # Of the covariance of the values in that order. With none, there is no test.

    @property
    def restrictions(self) -> Floats:
        """The combinations of the values that are 0 if it holds."""
        levels = np.eye(len(self.groups))[np.isfinite(self.values).all(axis=1)]
        return np.asarray(
            np.kron(levels if self.key.subgroup is None else levels[1:] - levels[:1], np.eye(self.values.shape[1])),
            np.float64,
        )

    def whitening(self, covariance: Floats) -> Floats | None:
        """The restrictions, recombined to have unit covariance. None if there are none, or some have no variance."""
        if not len(restrictions := self.restrictions):
            return None
        strengths, directions = np.linalg.eigh(restrictions @ covariance @ restrictions.T)
        if not strengths[0] > _SINGULAR * covariance.diagonal().max():
            return None
        return np.asarray((directions / np.sqrt(strengths)).T @ restrictions)

    def test(self) -> JointTest:
        key, size = self.key, len(self.restrictions)
        untested = JointTest(key.outcome, key.measure, key.time, key.subgroup, key.contrast, None, size, None)
        if not self.parts or (whitening := self.whitening(np.sum([part for part, _ in self.parts], axis=0))) is None:
            return untested
        statistic = float(np.sum((whitening @ np.nan_to_num(self.values).ravel()) ** 2))
        if (freedom := freedom_of(self.parts, whitening)) == math.inf:
            return replace(untested, statistic=statistic, p_value=float(chdtrc(size, statistic)))
        if (left := freedom - size + 1) <= _ROUNDING:  # With as many clusters as restrictions, none is left.
            return untested
        return replace(
            untested, statistic=statistic, p_value=float(fdtrc(size, left, statistic * left / (size * freedom)))
        )


def freedom_of(parts: Sequence[Part], whitening: Floats) -> float:
    """That of the parts' sum."""
    shares = ((whitening @ part @ whitening.T, freedom) for part, freedom in parts)
    scatter = sum((np.sum(share**2) + np.trace(share) ** 2) / freedom for share, freedom in shares)
    return len(whitening) * (len(whitening) + 1) / float(scatter) if scatter else math.inf


def freedom_shown_by(errors: Floats, whitening: Floats, clusters: int) -> float:
    """From each cluster's errors, which have shape (values, clusters)."""
    size = len(whitening)
    scatter = float(np.sum(np.sum((whitening @ errors) ** 2, axis=0) ** 2)) - size / clusters
    return size * (size + 1) / scatter if scatter > 0 else math.inf


def pooled_hypothesis(each: Sequence[Hypothesis], rows: int) -> Hypothesis:
    """By Rubin's rules for a vector. For one contrast, the degrees of freedom are Barnard and Rubin's."""
    sets, values = len(each), np.array([one.values for one in each])
    pooled = replace(each[0], values=values.mean(axis=0), parts=())
    if not all(one.parts for one in each):
        return pooled
    within = np.mean([one.parts[0][0] for one in each], axis=0)
    between = (1 + 1 / sets) * np.atleast_2d(np.cov(np.nan_to_num(values).reshape(sets, -1), rowvar=False))
    if (whitening := pooled.whitening(within + between)) is None:
        return pooled
    # The part within has its share of the total to the third power in Barnard and Rubin's rule.
    share = float(np.trace(whitening @ within @ whitening.T)) / len(whitening)
    complete = float(np.mean([min(one.parts[0][1], rows - 2) for one in each]))
    observed = (complete + 1) / (complete + 3) * complete * share**3
    return replace(pooled, parts=((within, observed), (between, sets - 1)))
