"""What an imputation model knows of a row's cluster: the means of its predictors, and a drawn effect.

They are further predictors, so they serve every imputer. The effects come from a linear model with random intercepts,
by a Gibbs sampler in which its coefficients and their variance are drawn with the effects integrated out.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats, Ints, by_term, sum_by
from paribus.learners.columns import cross_products
from paribus.learners.newton import cholesky, solve
from paribus.missing.imputers.posterior import normal_noise
from paribus.missing.terms import PRECISION, Predictors, Terms

_RATIOS = np.geomspace(1e-3, 1e3, 121)  # Of the effects' variance to that of the rows.
_LOG_PRIOR = np.log(np.sqrt(_RATIOS) / (1 + _RATIOS))  # Half-Cauchy for the ratio of SDs.
_FIRST_RATIO, _FIRST_ROUNDS = 0.3, 5
_CLUSTERS_PER_MEAN, _MOST_MEANS, _CLUSTERS_PER_TERM = 4, 30, 3
_MOST_EFFECTS = 6  # For a variable with many categories, those of the commonest.
_BINS = 32

Variances = dict[Hashable, tuple[float, float]]  # For each model, its last ratio of variances and residual SD.


@dataclass(frozen=True)
class ClusterEffects:
    cluster: Ints  # Numbered from 0.
    predictors: Predictors
    varying: list[int]  # The columns that vary within clusters, those that matter most first.

    @classmethod
    def of(cls, cluster: Ints, predictors: Predictors) -> "ClusterEffects":
        within = (place for place in predictors.by_relevance if not predictors.variables[place].is_of_clusters)
        return cls(cluster, predictors, [column for place in within for column in predictors.columns_of(place)])

    def between(self, place: int, terms: Terms, columns: Floats) -> tuple[Floats, Floats, Floats]:
        """For a variable of the clusters: a row of means for each, their precisions, and its value or NaN."""
        variable, used = self.predictors.variables[place], set(terms.parts[:, 0].tolist())
        values = np.full(self.cluster.max() + 1, np.nan)
        values[self.cluster[variable.seen]] = variable.target
        ranked = (column for other in self.predictors.by_relevance for column in self.predictors.columns_of(other))
        room = np.count_nonzero(~np.isnan(values)) // _CLUSTERS_PER_TERM
        means = self.means(columns[:, [0, *[column for column in ranked if column in used][:room]]])
        precision = np.append(terms.precision[0], np.full(means.shape[1] - 1, PRECISION))
        return _as_bins(means) if self.predictors.for_trees else means, precision, values

    def means(self, columns: Floats) -> Floats:
        """Shape (clusters, columns)."""
        return sum_by(self.cluster, columns) / np.bincount(self.cluster)[:, None]

    def widened(
        self,
        terms: Terms,
        columns: Floats,
        seen: Ints,
        design: Floats,
        targets: Floats,
        key: Hashable,
        variances: Variances,
        random: np.random.Generator,
        *,
        arm: Ints | None = None,
    ) -> tuple[Floats, Floats]:
        """Every row's further predictors, and the prior precisions of all the model's terms.

        `design` is that of the `seen` rows, and `targets` has a column for each thing to predict in them. With `arm`,
        each arm of a cluster has a further effect, as when the treatment's differs between sites.
        """
        used, clusters = set(terms.parts[:, 0].tolist()), int(np.count_nonzero(np.bincount(self.cluster[seen])))
        averaged = [column for column in self.varying if column in used][
            : min(clusters // _CLUSTERS_PER_MEAN, _MOST_MEANS)
        ]
        more = self.means(columns[:, averaged])[self.cluster] if averaged else np.empty((len(columns), 0))
        targets = targets[:, :_MOST_EFFECTS]
        for group in [self.cluster] if arm is None else [self.cluster, self.cluster * (arm.max() + 1) + arm]:
            precision = np.append(terms.precision, np.full(more.shape[1], PRECISION))
            own = np.hstack([design, more[seen]])
            key_of_group, groups = (key, more.shape[1]), group.max() + 1
            effects = _effects(own, precision, targets, group[seen], groups, key_of_group, variances, random)
            more = np.hstack([more, effects[group]])
        precision = np.append(terms.precision, np.full(more.shape[1], PRECISION))
        return _as_bins(more) if self.predictors.for_trees else more, precision


def _as_bins(columns: Floats) -> Floats:
    low = columns.min(axis=0)
    return np.asarray(np.floor((columns - low) / np.maximum(columns.max(axis=0) - low, 1e-300) * (_BINS - 1)))


def _effects(
    design: Floats,
    precision: Floats,
    targets: Floats,
    group: Ints,
    groups: int,
    key: Hashable,
    variances: Variances,
    random: np.random.Generator,
) -> Floats:
    """Shape (groups, targets), each in SDs of its target. A group with no row has a draw from their distribution."""
    sizes, sums = np.bincount(group, minlength=groups), sum_by(group, design, groups)
    squares = cross_products(by_term(design), np.ones(len(design))) + np.diag(precision)
    distinct, of_size = np.unique(sizes, return_inverse=True)
    log_determinants = np.log1p(np.outer(_RATIOS, distinct)) @ np.bincount(of_size)
    drawn = np.empty((groups, targets.shape[1]))
    for place, values in enumerate(targets.T):
        target = (values - values.mean()) / (values.std() or 1)
        totals, last = np.bincount(group, target, groups), variances.get((key, place))
        ratio, spread = (_FIRST_RATIO, 0.0) if last is None else last
        for _ in range(_FIRST_ROUNDS if last is None else 1):
            shrinking = ratio / (1 + sizes * ratio)
            factor = cholesky(squares - (sums.T * shrinking) @ sums)
            coefficients = solve(factor, target @ design - (shrinking * totals) @ sums) + spread * normal_noise(
                factor, random
            )
            residuals, left = target - design @ coefficients, totals - sums @ coefficients
            between = (_RATIOS[:, None] / (1 + np.outer(_RATIOS, distinct))) @ np.bincount(of_size, left**2)
            unexplained = np.maximum(residuals @ residuals - between, 1e-12)
            log_posterior = _LOG_PRIOR - (log_determinants + len(target) * np.log(unexplained)) / 2
            chosen = int(np.argmax(log_posterior + random.gumbel(size=len(_RATIOS))))
            ratio, spread = _RATIOS[chosen], np.sqrt(unexplained[chosen] / random.chisquare(len(target)))
        variances[key, place], shrinking = (ratio, spread), ratio / (1 + sizes * ratio)
        drawn[:, place] = shrinking * left + spread * np.sqrt(shrinking) * random.standard_normal(groups)
    return drawn
