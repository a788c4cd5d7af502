"""The efficient influence function of an arm's mean, which AIPW and TMLE both solve."""

from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats
from paribus.estimators.fits import NuisanceFits
from paribus.estimators.sample import ArmMeans, Guard, Sample
from paribus.estimators.standardisation import standardise
from paribus.estimators.weighting import population_chance


@dataclass(frozen=True)
class InverseProbabilities:
    values: Floats  # The weight that each row would have in each arm.
    belonging: Floats  # Each row's chance of belonging to the population.
    bounded: int

    @classmethod
    def of(cls, sample: Sample, fits: NuisanceFits, bound: float) -> "InverseProbabilities":
        observed = fits.chance_observed(len(sample.arm))
        belonging, _ = population_chance(sample, fits.score)
        chance = np.column_stack([1 - fits.score, fits.score]) * observed
        numerator = np.column_stack([belonging, belonging])
        if sample.population != "all":  # The population's own arm needs no weight for treatment.
            own = int(sample.population == "treated")
            chance[:, own], numerator[:, own] = observed[:, own], 1
        return cls(numerator / np.maximum(chance, bound), belonging, int(np.sum((chance < bound).any(axis=1))))


def efficient_means(sample: Sample, predictions: Floats, inverse: InverseProbabilities, means: Floats) -> ArmMeans:
    shares = sample.weight[:, None] * sample.seen_in * inverse.values / sample.population_weight
    residuals = sample.outcome[:, None] - predictions
    of_predictions = sample.population_share[:, None] * (predictions - means)
    guard = Guard(
        standardise(sample, predictions)[1] + shares / shares.sum(axis=0) * residuals,
        _expected_covariance(sample, predictions, inverse, shares),
    )
    row_weight = shares.sum(axis=1) * sample.population_weight
    return ArmMeans(means, of_predictions + shares * residuals, row_weight, inverse.bounded, guard=guard)


def _expected_covariance(sample: Sample, predictions: Floats, inverse: InverseProbabilities, shares: Floats) -> Floats:
    """Counts the rows that could have had a large weight, and not only the few that did."""
    if sample.binary:
        noise = np.maximum(predictions * (1 - predictions), 0)
    else:
        seen = sample.weight[:, None] * sample.seen_in
        noise = np.sum(seen * (sample.outcome[:, None] - predictions) ** 2, axis=0) / seen.sum(axis=0)
    # The sampling weight of the rows that carry the variance: in a case-control sample, the cases'.
    carried = shares * ((sample.outcome[:, None] - predictions) ** 2 + 1e-200)
    typical_weight = sample.weight @ carried / carried.sum(axis=0)
    of_residuals = (sample.weight * inverse.belonging) @ (inverse.values * noise) * typical_weight
    _, of_predictions = standardise(sample, predictions)
    covariance: Floats = of_predictions.T @ of_predictions + np.diag(of_residuals / sample.population_weight**2)
    return covariance
