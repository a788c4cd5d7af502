"""Inverse probability of treatment weighting (Robins, Hernán and Brumback 2000)."""

from paribus.estimators.fits import NuisanceFits
from paribus.estimators.sample import ArmMeans, Sample
from paribus.estimators.weighting import Weights, weighted_means
from paribus.spec.analysis import Analysis


def iptw(sample: Sample, fits: NuisanceFits, analysis: Analysis) -> ArmMeans:
    return weighted_means(sample, Weights.stabilised(sample, fits, analysis.bound or 0))
