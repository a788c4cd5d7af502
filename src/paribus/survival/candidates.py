"""The terms that a hazard model might gain, and the few of them that its residuals point to.

A candidate is a product of two factors, in all arms or in one. The first is 1, a predictor or a term that was added
before. The second is a predictor, or a curve or a step in a predictor's rank.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel

_BINS = 64
_FARTHEST = 4  # In SDs. One outlier must not decide a hazard.
_LARGEST_PRODUCT = 9
_MOST_PAIRED = 64
_PROPOSED = 16
_ROWS_IN_CACHE = 1_024
_SHAPES_WORTH = 12  # A predictor's curves and steps are so alike that they are worth about this many tests.

_RANKS = (np.arange(_BINS) + 0.5) / _BINS
_NORMAL = ndtri(_RANKS)
_KNOTS = np.linspace(-1.5, 1.5, 7)[:, None]
_WAVES = np.cos(np.pi * np.arange(1, 5)[:, None] * _RANKS)
_CURVES = np.vstack([_NORMAL, _NORMAL**2, _WAVES, *(np.maximum(side * (_NORMAL - _KNOTS), 0) for side in (1, -1))])
_STEPS = 2.0 * (np.arange(_BINS) >= np.arange(1, _BINS)[:, None])
_FAMILIES = [(shapes - shapes.mean(axis=1, keepdims=True)).T for shapes in (_CURVES, _STEPS)]  # Shape (bins, shapes).


@dataclass(frozen=True)
class Predictors:
    linear: Floats  # Shape (rows, predictors), centred. A measurement has an SD of 1, and an indicator a range of 2.
    bins: NDArray[np.uint8]  # Shape (measurements, rows): each value's rank, in `_BINS` steps.

    @classmethod
    def of(cls, rows: int, measurements: list[Floats], indicators: list[NDArray[np.bool_]]) -> "Predictors":
        linear = np.empty((rows, len(measurements) + len(indicators)))
        bins = np.empty((len(measurements), rows), np.uint8)
        for place, values in enumerate(measurements):
            _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
            bins[place] = ((counts.cumsum() - counts / 2) * _BINS // rows)[level]
            linear[:, place] = ((values - values.mean()) / (values.std() or 1)).clip(-_FARTHEST, _FARTHEST)
        for place, indicator in enumerate(indicators, len(measurements)):
            linear[:, place] = 2 * (indicator - indicator.mean())
        return cls(linear, bins)

    @cached_property
    def total_variance(self) -> float:
        return float(np.vdot(self.linear, self.linear)) / len(self.linear) or 1.0

    @property
    def threshold(self) -> float:
        """The chi-square that the best of so many candidates seldom reaches by chance."""
        paired = min(self.linear.shape[1], _MOST_PAIRED)
        return 2 * math.log(3 * (self.linear.shape[1] + paired * (paired + 1) / 2 + _SHAPES_WORTH * len(self.bins)))

    def propose(self, added: Floats, coefficients: Floats, arm: Ints, residual: Floats, variance: Floats) -> Floats:
        """The candidates with the largest score statistics, each taken alone. Shape (rows, candidates)."""
        paired = np.sort(np.argsort(-np.abs(coefficients), kind="stable")[:_MOST_PAIRED])
        parents, totals = np.hstack([np.ones((len(arm), 1)), added]), np.bincount(arm, variance).astype(np.float64)

        def first_factor(place: int) -> Floats:
            is_parent = place < parents.shape[1]
            return parents[:, place] if is_parent else self.linear[:, paired[place - parents.shape[1]]]

        sums = np.zeros((3, len(totals), parents.shape[1] + len(paired), len(paired)))
        for place in range(len(totals)):
            own = np.flatnonzero(arm == place)
            for rows in np.array_split(own, 1 + len(own) // _ROWS_IN_CACHE):
                second = self.linear.take(rows, axis=0).take(paired, axis=1)
                first = np.hstack([parents[rows], second]).T
                weighted = first * variance[rows]
                sums[:, place] += (first * residual[rows]) @ second, weighted @ second, (weighted * first) @ second**2
        of_products = _statistics(sums, totals)
        of_products[0, 0] = 0  # These are the main effects.
        of_products[:, parents.shape[1] :] *= np.tri(len(paired))
        by_bin = _sums_by_bin(self.bins, parents, arm, residual, variance)
        of_shapes = [
            _statistics(np.array([by_bin[0] @ shapes, by_bin[1] @ shapes, by_bin[2] @ shapes**2]), totals)
            for shapes in _FAMILIES
        ]

        # Only the best curve and the best step of each predictor compete, or near copies would fill the list.
        tables = [of_products, *(statistics.max(axis=-1) for statistics in of_shapes)]
        ranked = np.concatenate([table.ravel() for table in tables])
        ends, columns = np.cumsum([table.size for table in tables]), []
        for place in np.argsort(-ranked.round(6), kind="stable")[: min(_PROPOSED, np.count_nonzero(ranked > 1))]:
            kind = int(np.searchsorted(ends, place, "right"))
            where, first, second = np.unravel_index(place - ends[kind] + tables[kind].size, tables[kind].shape)
            if kind:
                shape = of_shapes[kind - 1][where, first, second].argmax()
                column = parents[:, first] * _FAMILIES[kind - 1][self.bins[second], shape]
            else:
                column = first_factor(int(first)) * self.linear[:, paired[second]]
            columns.append(column.clip(-_LARGEST_PRODUCT, _LARGEST_PRODUCT) * (arm == where - 1 if where else 1))
        return np.array(columns).reshape(-1, len(arm)).T


def _statistics(sums: Floats, totals: Floats) -> Floats:
    """For all arms together and then for each, in the first axis.

    `sums` has shape (3, arms, ...): each candidate times the residual, times the variance, and squared times the
    variance. `totals` are the arms' variances.
    """
    score, first, second = sums
    spread = second - (first.T**2 / np.maximum(totals, 1e-300)).T + 1e-9 * second + 1e-300
    return np.concatenate([[score.sum(axis=0) ** 2 / spread.sum(axis=0)], score**2 / spread])


@kernel
def _sums_by_bin(bins: NDArray[np.uint8], parents: Floats, arm: Ints, residual: Floats, variance: Floats) -> Floats:
    """Shape (3, arms, parents, measurements, bins), with the three sums that `_statistics` takes."""
    sums = np.zeros((3, arm.max() + 1, parents.shape[1], len(bins), _BINS))
    for measurement in range(len(bins)):
        for row in range(len(arm)):
            for parent in range(parents.shape[1]):
                value, own, place = parents[row, parent], arm[row], bins[measurement, row]
                sums[0, own, parent, measurement, place] += value * residual[row]
                sums[1, own, parent, measurement, place] += value * variance[row]
                sums[2, own, parent, measurement, place] += value * value * variance[row]
    return sums
