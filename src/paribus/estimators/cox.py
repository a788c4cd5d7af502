"""The g-formula on a Cox model, or on one for each competing cause (Benichou and Gail 1990; Chen and Tsiatis 2001)."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np

from paribus.cohort.outcome import Response
from paribus.cohort.sample import Sample
from paribus.core.notes import Note
from paribus.estimators.standardisation import conditional_shifts, no_single_ratio, same_effect_notes, standardise
from paribus.inference.estimates import Estimates
from paribus.models.nuisance import NuisanceFits
from paribus.outcomes.time_to_event import Timed
from paribus.spec.resolved import ResolvedAnalysis
from paribus.survival.cause_specific import CauseSpecific

_FEW = 0.05


def estimate(sample: Sample, response: Response, fits: NuisanceFits, analysis: ResolvedAnalysis) -> Iterator[Estimates]:
    """Average each row's predicted curve under each arm. Add the log hazard ratios, if the model has single ones."""
    hazards = hazards_of(sample, fits)
    model, has_ratio = hazards.fits[0], hazards.has_hazard_ratio
    notes = same_effect_notes(sample, hazards.design, "hazard ratio") if has_ratio else []
    if any(fit.is_unbounded for fit in hazards.fits):
        template = (
            "A coefficient of a Cox model is unbounded, as when a group has no events of some cause. If it is the "
            "treatment's, the hazard ratio is undefined."
        )
        notes.append(Note("cox_unbounded", template))
    if hazards.stratum.any() and sample.everyone.share @ hazards.ends_early(response.measure.time or 0) > _FEW:
        template = (
            "Over {most:.0%} of the population is in strata that nobody is followed in to the horizon. Their curves "
            "stay flat from the last event, so the risks may be too low."
        )
        notes.append(Note("short_strata", template, most=_FEW))
    for population in sample.populations:
        predictions, of_models = hazards.predict(response.measure, population.share)
        means, influence = standardise(population, predictions)
        log_ratios, gradient = fits.remember(
            (_key(fits), population.member.tobytes()),
            partial(conditional_shifts, population, hazards.design, model.coefficients),
        )
        log_ratios = log_ratios if has_ratio else np.full(len(means), np.nan)
        influence = np.hstack([influence + of_models, model.influence_of_coefficients(gradient)])
        yield Estimates(
            np.append(means, log_ratios),
            influence,
            sample.weight * sample.observed,
            0 * influence,
            has_coefficients=True,
            terms=1 + len(model.coefficients),
            predictions=predictions,
            trend=(lambda: model.trend(np.eye(sample.treatment.arms)[sample.arm, 1:])) if has_ratio else None,
            notes=notes + no_single_ratio(log_ratios, "hazard ratio", "outcome_model"),
        )


def hazards_of(sample: Sample, fits: NuisanceFits) -> CauseSpecific:
    def fit() -> CauseSpecific:
        assert isinstance(sample.outcome, Timed)
        until = sample.outcome.times[-1] if fits.analysis.follow_up == "horizon" else np.inf
        return CauseSpecific.fit(
            sample.outcome.follow_up, fits.designs["outcome_model"], sample.arm, sample.weight, until
        )

    return fits.remember(_key(fits), fit)


def _key(fits: NuisanceFits) -> Hashable:
    return "hazards", fits.analysis.models["outcome_model"], fits.analysis.follow_up
