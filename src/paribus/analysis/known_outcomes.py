"""How much each arm's known outcomes can say of a risk, a time or a count, apart from the variance that they show."""

from dataclasses import dataclass

import numpy as np

from paribus.cohort.population import Population
from paribus.cohort.sample import Sample
from paribus.core.arrays import Bools, Floats, by_term
from paribus.core.cached import cached_property
from paribus.core.clusters import design_effect, effective_size
from paribus.core.compiled import kernel
from paribus.core.records import Measure
from paribus.inference.estimates import Estimates
from paribus.inference.sampling import Sampling
from paribus.inference.score import trust_in

_LEAST_RISK = 0.05  # Of the average, for a row that a model gives none.
_FEWEST_CASES = 5  # For their weights to show that they were sampled apart.


@dataclass(frozen=True)
class KnownOutcomes:
    """Every array has an entry for each arm."""

    measure: Measure
    estimates: Estimates
    sample: Sample
    population: Population
    sampling: Sampling

    @cached_property
    def uniform(self) -> dict[int, float]:
        """The arms in which every known outcome is at one end of its range, and that end."""
        if self.measure.ends is None:
            return {}
        known, *at_ends = self._tallies.tolist()
        by_end = zip(self.measure.ends, at_ends, strict=True)
        return {arm: end for end, counts in by_end for arm, count in enumerate(counts) if count == known[arm] > 0}

    @cached_property
    def events(self) -> Floats:
        """The events or the non-events, whichever are fewer, as so many independent ones of the design's weight.

        Many events among light rows say nothing of the heavy rows.
        """
        means = self.estimates.values[: self.estimates.arms].clip(0, self.measure.span)
        expected = np.minimum(means, self.measure.span - means) / self.one_event
        return np.asarray(np.minimum(self._counts / self._design_effects, expected).round(6))

    @cached_property
    def one_event(self) -> Floats:
        """What it adds to the arm's estimate."""
        return (1 / self.estimates.person_time if self.measure.is_counted else self.measure.span) / self.design_sizes

    @cached_property
    def design_sizes(self) -> Floats:
        """The effective sample sizes that the weights, the clusters and the rows' prognosis imply."""
        estimates, population = self.estimates, self.population
        # All arms' predictions are taken together, since those for an arm without events show no pattern.
        expected = np.empty(0) if estimates.predictions is None else estimates.predictions.sum(axis=1) / estimates.arms
        means, as_case = estimates.values[: estimates.arms], self._weight_as_a_case * np.ones(len(population.share))
        sizes = _design_sizes(
            by_term(self._weights), as_case, expected, population.share, means, float(self.measure.span)
        )
        sizes /= self._design_effects
        for arm in self.uniform:
            # Where all events were seen early, the curve's end rests on the last row (Peto et al. 1977).
            rows = self.sample.treatment.in_arm[arm] & population.member
            if (stands_for := self.sample.outcome.stands_for(self.measure, rows)) > 1:
                sizes[arm] = min(sizes[arm], population.seen_in[:, arm].sum() / stands_for)
        return np.maximum(sizes, 1)

    @cached_property
    def _known(self) -> Floats:
        return self.sample.outcome.known(self.measure)

    @cached_property
    def _is_known(self) -> Bools:
        return self.sample.observed & ~np.isnan(self._known)

    @cached_property
    def _tallies(self) -> Floats:
        """Shape (3, arms): the known outcomes, then those of them at each end of the range."""
        flags = [self._is_known, *(self._known == end for end in self.measure.ends or ())]
        in_arms = self.sample.treatment.in_arm & self.population.member
        return np.array([[np.count_nonzero(rows & flag) for rows in in_arms] for flag in flags], np.float64)

    @property
    def _counts(self) -> Floats:
        return np.asarray(self._tallies[0] - self._tallies[1:].max(axis=0))

    @cached_property
    def _weights(self) -> Floats:
        """Shape (rows, arms): how far each known outcome moves its arm's estimate. A Cox model does not say."""
        estimates, seen_in = self.estimates, self.population.seen_in
        weights = np.abs(estimates.response[:, : estimates.arms]) * seen_in
        if not weights.max(axis=0).all():
            weights = estimates.row_weight[:, None] * seen_in
        return np.asarray(weights if self._is_known.all() else weights * self._is_known[:, None])

    @cached_property
    def _weight_as_a_case(self) -> Floats | float:
        """Over each row's own sampling weight. It is 1 unless nearly all cases are lighter than nearly all others."""
        if (weight := self.sample.weight).min() == weight.max():
            return 1.0
        recorded = self.sample.outcome.recorded
        cases, others = weight[recorded >= 1], weight[recorded < 1]
        if cases.sum() > others.sum():
            cases, others = others, cases
        sampled_apart = len(cases) >= _FEWEST_CASES and np.quantile(cases, 0.9) < np.quantile(others, 0.1)
        return np.asarray(cases @ cases / cases.sum() / weight) if sampled_apart else 1.0

    @cached_property
    def _design_effects(self) -> Floats:
        """Those of the clusters.

        An arm that drew no cluster at high risk hides its own, so the largest serves all. Few events cannot show
        any, and then a cluster comes to count as one row.
        """
        sampling, most, shown = self.sampling, np.ones(self.estimates.arms), 1.0
        if not sampling.is_clustered:
            return most
        for arm, weight in enumerate(self._weights.T):
            if weight.any():
                most[arm] = effective_size(weight) / effective_size(sampling.totals(weight[:, None]))[0]
                if arm not in self.uniform:
                    shown = max(shown, design_effect(np.nan_to_num(self._known), weight, sampling.cluster))
        effects = np.minimum(shown, most)
        return np.asarray(effects * (most / effects) ** (1 - trust_in(self._counts.sum() / shown)))


@kernel
def _design_sizes(
    weights: Floats, as_case: Floats, expected: Floats, share: Floats, means: Floats, span: float
) -> Floats:
    """An arm says less of everyone's risk if its rows, or those with little weight, are at low risk.

    A row's risk is its `expected` amount of the arm's rarer kind of outcome, over the population's.
    """
    sizes, rarer = np.ones(len(weights)), np.zeros(len(share))
    for arm, weight in enumerate(weights):
        average = 0.0
        for row in range(len(expected)):
            within = min(max(expected[row], 0.0), span)
            rarer[row] = within if means[arm] < span / 2 else span - within
            average += share[row] * rarer[row]
        per_average = 1 / max(average, 1e-9 * min(span, 1.0))
        total = squares = at_risk = squares_at_risk = 0.0
        for row in range(len(weight)):
            risk, square = _LEAST_RISK + rarer[row] * per_average, weight[row] ** 2 * as_case[row]
            total, squares = total + weight[row], squares + square
            at_risk, squares_at_risk = at_risk + weight[row] * risk, squares_at_risk + square * risk
        if total > 0:
            sizes[arm] = min(total**2 / squares, at_risk**2 / (squares_at_risk * (_LEAST_RISK + average * per_average)))
    return sizes
