"""Inverse probability of treatment weighting (Robins, Hernán and Brumback 2000)."""

from dataclasses import replace

import numpy as np

from paribus.core.arrays import Floats, logit
from paribus.estimators.fits import NuisanceFits, Regression
from paribus.estimators.sample import ArmMeans, Sample
from paribus.estimators.weighting import Weights, weighted_means
from paribus.spec.analysis import Analysis


def iptw(sample: Sample, fits: NuisanceFits, analysis: Analysis) -> ArmMeans:
    weights = Weights.stabilised(sample, fits, analysis.bound or 0)
    means = weighted_means(sample, weights)
    if analysis.interval != "guarded":
        return means
    return replace(means, guard=weights.guard(means.influence, _outcomes_along(fits.score, sample), means.values))


def _outcomes_along(score: Floats, sample: Sample) -> Floats:
    """Each arm's trend in the score's logit: a rough idea of the outcomes of rows with large weights."""
    line = np.column_stack([np.ones(len(score)), logit(np.clip(score, 1e-3, 1 - 1e-3))])
    design = np.array([np.hstack([line, 0 * line]), np.hstack([0 * line, line])])
    return Regression.fit(
        design, sample.arm, sample.outcome, sample.weight * sample.observed, sample.binary
    ).predictions
