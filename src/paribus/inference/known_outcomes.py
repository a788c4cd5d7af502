"""How much each arm's known outcomes can say of a bounded measure, apart from the variance that they show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.clusters import design_effect, effective_size
from paribus.estimators.sample import ArmMeans, Sample

_LEAST_RISK = 0.05  # Of the average, for a row that a model gives none.


@dataclass(frozen=True)
class KnownOutcomes:
    """Every array has an entry for each arm."""

    sample: Sample
    means: ArmMeans

    @cached_property
    def uniform(self) -> dict[int, float]:
        """The arms in which every known outcome is at one end of its range, and that end."""
        return {
            arm: end
            for arm, (known, *at_ends) in enumerate(self.sample.known_counts.tolist())
            for end, at_end in zip(self.sample.measure.ends or (), at_ends, strict=True)
            if at_end == known > 0
        }

    @cached_property
    def events(self) -> Floats:
        """The events or the non-events, whichever are fewer, as so many independent ones."""
        counts = self.sample.known_counts
        return np.asarray((counts[:, 0] - counts[:, 1:].max(axis=1)) / self._design_effects)

    @cached_property
    def design_sizes(self) -> Floats:
        """The effective sample sizes that the weights, the clusters and the rows' prognosis imply."""
        sample, time = self.sample, self.sample.measure.time
        with np.errstate(invalid="ignore"):
            sizes = np.fmin(effective_size(self._weights), self._sizes_by_prognosis()) / self._design_effects
        if sample.follow_up is not None and time is not None:
            for arm in self.uniform:
                # Where all events were seen early, the curve's end rests on the last row (Peto et al. 1977).
                stands_for = sample.follow_up.last_row_counts_for(time, sample.arm == arm)
                sizes[arm] = min(sizes[arm], sample.seen_in[:, arm].sum() / stands_for)
        return np.fmax(sizes, 1)

    @cached_property
    def _weights(self) -> Floats:
        """Shape (rows, arms)."""
        return (self.means.row_weight * ~np.isnan(self.sample.known_outcome))[:, None] * self.sample.seen_in

    @cached_property
    def _design_effects(self) -> Floats:
        """Those of the clusters. An arm without variation cannot show its own, and a cluster then counts as one row."""
        sample, effects = self.sample, np.ones(2)
        for arm, weight in enumerate(self._weights.T):
            if not (sample.is_clustered and weight.any()):
                continue
            if arm in self.uniform:
                effects[arm] = effective_size(weight) / effective_size(sample.by_cluster(weight[:, None]))[0]
            else:
                effects[arm] = design_effect(np.nan_to_num(sample.known_outcome), weight, sample.cluster)
        return effects

    def _sizes_by_prognosis(self) -> Floats:
        """An arm says less of everyone's risk if its rows, or those with little weight, are the ones at low risk."""
        sizes, span, population = np.full(2, np.inf), self.sample.measure.span, self.sample.population_share
        if self.means.predictions is None:
            return sizes
        # Both arms' predictions are taken together, since those for an arm without events show no pattern.
        share = (self.means.predictions.sum(axis=1) / (2 * span)).clip(0, 1)
        for arm, weight in enumerate(self._weights.T):
            rarer = share if self.means.values[arm] < span / 2 else 1 - share
            relative = _LEAST_RISK + rarer / max(float(population @ rarer), 1e-9)
            sizes[arm] = (weight @ relative) ** 2 / (weight**2 @ relative) / (population @ relative)
        return sizes
