"""The g-formula (Robins 1986)."""

from paribus.estimators.fits import NuisanceFits
from paribus.estimators.sample import ArmMeans, Sample
from paribus.estimators.standardisation import in_predictions, same_effect_notes, standardise
from paribus.spec.analysis import Analysis


def gformula(sample: Sample, fits: NuisanceFits, analysis: Analysis) -> ArmMeans:
    """Learn from the observed outcomes, then predict everyone's under each arm."""
    means, influence = standardise(sample, fits.outcome.predictions)
    influence += fits.outcome.influence(in_predictions(sample))
    model = fits.outcome.regression
    terms = 2 if model is None else len(model.coefficients)
    return ArmMeans(
        means, influence, sample.weight * sample.observed, terms=terms, notes=same_effect_notes(sample, model)
    )
