"""What is true under a generator, and what an estimator would find there with no noise in the outcomes.

A generator here has one outcome. Values have the shape that `rerun` gives: (measures, groups, parameters).
"""

import functools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from paribus.analysis.pipeline import estimate_measure, rerun, values_of
from paribus.analysis.task import Task, build_task
from paribus.cohort.cohort import Cohort
from paribus.cohort.population import members_of, tilt_of
from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.streams import Stream
from paribus.estimators.cox import hazards_of
from paribus.generators.generator import Generator
from paribus.generators.hazards import Hazards
from paribus.generators.missingness import blanked, columns_of
from paribus.inference.sampling import Sampling
from paribus.models.default_formulas import default_formula
from paribus.models.nuisance import Fitter
from paribus.models.propensity import propensity_regression
from paribus.models.regression import Regression, single_shifts
from paribus.outcomes.time_to_event import Timed
from paribus.spec.analysis import Analysis
from paribus.spec.models import Formula
from paribus.survival.follow_up import FollowUp
from paribus.survival.marginal import marginal_log_ratios

_STEPS = 64  # For the Cox model's projection.
_MOST_DESIGN_ROWS = 3_000_000


def with_default_formulas(generator: Generator, framework: str, analysis: Analysis) -> Analysis:
    """Those of a replicate, since with subgroups their terms depend on its size."""
    if not generator.cohort.subgroups or analysis.traits.doubly_robust:
        return analysis
    drawn = generator.draw(framework, Stream(0)).complete
    unset = (key for key in ("outcome_model", "treatment_model") if analysis.uses(key) and not getattr(analysis, key))
    return analysis.model_copy(update={key: default_formula(key, drawn) for key in unset})


def true_values(generator: Generator, framework: str, analysis: Analysis) -> Floats:
    """Each arm's mean in the analysis's population, then any log odds or hazard ratios that it reports.

    Those are projections: the values that the analysis's own model tends to, whether or not it is right.
    """
    cohort, probabilities = generator.cohort, generator.probabilities(framework)
    kept, outcome = _kept(generator, framework, analysis), cohort.outcome
    share = _in_population(generator, framework, analysis, kept)
    means = _means(generator, share)
    if analysis.traits.fits_hazards:
        coefficients = _cox_projection(generator, framework, analysis, kept)
    elif analysis.traits.gives_hazard_ratio:
        if not outcome.has_follow_up:
            return means
        coefficients = _marginal_projection(generator, np.outer(share, kept @ probabilities / kept.sum()))
    elif analysis.traits.ratio and outcome.family == "binomial":
        coefficients = _logistic_projection(generator, analysis, np.outer(share, kept @ probabilities / kept.sum()))
    else:
        return means
    return np.concatenate([means, np.broadcast_to(coefficients, means.shape)], axis=2)


def _in_population(generator: Generator, framework: str, analysis: Analysis, weight: Floats) -> Floats:
    by_own_scores = analysis.population == "overlap" and framework == "sample"
    scores = _scores(generator, framework, analysis) if by_own_scores else generator.probabilities(framework)
    return weight * tilt_of(analysis.population, scores)


def _means(generator: Generator, share: Floats) -> Floats:
    outcome, members = generator.cohort.outcome, members_of(generator.cohort.subgroups, len(share))
    shares = np.array(list(members.values())) * share
    with np.errstate(invalid="ignore"):
        return np.array([generator.outcome.means(measure, shares) for measure in outcome.measures + outcome.curve])


def _kept(generator: Generator, framework: str, analysis: Analysis) -> Floats:
    """Each row's weight, or 0 if the analysis would trim it once its own score had no sampling error."""
    weight = generator.cohort.sampling.weight
    return weight * (_scores(generator, framework, analysis).min(axis=1) >= analysis.trim) if analysis.trim else weight


def _scores(generator: Generator, framework: str, analysis: Analysis) -> Floats:
    """The analysis's own propensity scores, once they have no sampling error."""
    cohort, probabilities = generator.cohort, generator.probabilities(framework)
    task = build_task(generator.draw_complete("sample", Stream(0), np.arange(len(cohort.rows))), analysis, [])
    if isinstance(task.analysis.models.get("treatment_model"), Formula):
        design = task.designs["treatment_model"]
        probabilities = propensity_regression(design, probabilities.T.copy(), cohort.sampling.weight).predictions
    elif framework == "sample":
        probabilities = task.fits(Fitter(Stream(0))).treatment.predictions
    return probabilities


def _logistic_projection(generator: Generator, analysis: Analysis, weight: Floats) -> Floats:
    """The model fitted to every row's true risk under each arm, which weigh as stabilised weights make them."""
    cohort, _, arm = _under_each_arm(generator, np.ones_like(weight))
    design = build_task(cohort, analysis, []).designs[analysis.traits.compared_by]
    risks = generator.outcome.expected(cohort.outcome.measures[0])
    coefficients = Regression.fit(design, arm, risks.ravel(), weight.ravel(), "binomial").coefficients
    return _log_ratios(design, coefficients, members_of(cohort.subgroups, len(arm)).values())


def _cox_projection(generator: Generator, framework: str, analysis: Analysis, kept: Floats) -> Floats:
    task = _cox_task(generator, analysis, _thinned(generator, kept)[:, None] * generator.probabilities(framework))
    hazards = hazards_of(task.sample, task.fits(Fitter(Stream(0))))
    log_ratios = _log_ratios(hazards.design, hazards.fits[0].coefficients, task.sample.members.values())
    return log_ratios if hazards.has_hazard_ratio else np.nan * log_ratios


def _marginal_projection(generator: Generator, weight: Floats) -> Floats:
    """The Cox model of the arm alone, with every row under each arm, weighing as stabilised weights make it."""
    weight = weight * _thinned(generator, np.ones(len(weight)))[:, None]
    cohort = _every_ending(generator, weight)
    outcome, treatment, weight = cohort.outcome, cohort.treatment, cohort.sampling.weight
    assert isinstance(outcome, Timed)
    follow_up = FollowUp.of(outcome.values, outcome.status, weight)
    fit = functools.partial(marginal_log_ratios, follow_up, outcome.times[-1], treatment.arm, treatment.arms)
    return np.array([fit(weight * member, False)[0] for member in members_of(cohort.subgroups, len(weight)).values()])


def _log_ratios(design: Floats, coefficients: Floats, members: Iterable[Bools]) -> Floats:
    """Shape (groups, arms). They are NaN for a group in which the model has no single ones."""
    by_group = (single_shifts(design[:, member]) if member.any() else None for member in members)
    return np.array([np.full(len(design), np.nan) if shifts is None else shifts @ coefficients for shifts in by_group])


def _under_each_arm(generator: Generator, weight: Floats) -> tuple[Cohort, Ints, Ints]:
    """A row for each person and arm that has any weight, with their places and arms. No outcome is missing."""
    rows, arm = np.nonzero(weight)
    people = generator.people(rows)
    outcomes, treatment = (people.outcome.zeroed(),), people.treatment.with_codes(arm)
    sampling = Sampling(weight[rows, arm], rows)
    return replace(people, outcomes=outcomes, treatment=treatment, sampling=sampling, auxiliary=()), rows, arm


def _thinned(generator: Generator, weight: Floats) -> Floats:
    """Evenly spaced rows, few enough for the Cox model's design: it has each under each arm, and a layer for each."""
    assert isinstance(generator.outcome, Hazards)
    size = len(weight) * generator.cohort.treatment.arms**2 * _STEPS * (1 + generator.outcome.hazard.shape[1])
    return np.asarray(weight * (np.arange(len(weight)) % (1 + size // _MOST_DESIGN_ROWS) == 0))


def _cox_values(generator: Generator, framework: str, analysis: Analysis) -> Floats:
    """The means are moved by as much as thinning the rows moves their truth."""
    kept, outcome, fitter = _kept(generator, framework, analysis), generator.cohort.outcome, Fitter(Stream(0))
    thinned = _thinned(generator, kept)
    task = _cox_task(generator, analysis, thinned[:, None] * generator.probabilities(framework))
    values = np.array([values_of(estimate_measure(task, one, fitter)) for one in outcome.measures + outcome.curve])
    whole, part = (_means(generator, _in_population(generator, framework, analysis, one)) for one in (kept, thinned))
    values[..., : generator.cohort.treatment.arms] += whole - part
    return values


def _cox_task(generator: Generator, analysis: Analysis, weight: Floats) -> Task:
    return build_task(_every_ending(generator, weight), analysis.model_copy(update={"trim": None}), [])


def _every_ending(generator: Generator, weight: Floats) -> Cohort:
    """Every way in which each row's follow-up could end in each arm, with its weight there times its probability."""
    hazards, outcome, arms = generator.outcome, generator.cohort.outcome, generator.cohort.treatment.arms
    assert isinstance(hazards, Hazards)
    horizons = sorted({measure.time or 0 for measure in outcome.measures})
    parts = []
    for arm in range(arms):
        people, rows, _ = _under_each_arm(generator, weight * (np.arange(arms) == arm))
        time, status, probability = hazards.possible_outcomes(rows, arm, horizons, _STEPS)
        person, ending = np.nonzero(probability > 1e-14)
        own = people.take(person)
        assert isinstance(own.outcome, Timed)
        ended = replace(own.outcome, values=time[ending], status=status[ending])
        sampling = replace(own.sampling, weight=own.sampling.weight * probability[person, ending])
        parts.append(replace(own, outcomes=(ended,), sampling=sampling))
    return functools.reduce(Cohort.stacked, parts)


def noiseless_values(
    generator: Generator, framework: str, analysis: Analysis, stream: Stream, with_missing: bool
) -> Floats:
    """The estimator on the generating distribution: expected outcomes, and each row in each arm by its probability.

    `with_missing` has outcomes missing as often as the generator makes them so.
    """
    traits, mechanisms = analysis.traits, generator.mechanisms if with_missing else []
    if traits.fits_hazards:
        return _cox_values(generator, framework, analysis)
    if framework == "generate":
        if traits.doubly_robust and not all(isinstance(one, str) for one in analysis.models.values()):
            return true_values(generator, framework, analysis)  # Given the whole distribution, learners find it.
        analysis = analysis.model_copy(update={"cross_fit": False, "repeats": None} if analysis.cross_fit else {})
    if traits.tends_to and (framework == "generate" or mechanisms):
        analysis = analysis.model_copy(update={"estimator": traits.tends_to, "algorithm": None, "bound": 0})
    weight = generator.cohort.sampling.weight[:, None] * generator.probabilities(framework)
    cohort, rows, arm = _under_each_arm(generator, weight)
    for mechanism in mechanisms:
        lost = mechanism.probability(columns_of(cohort), {})
        weight = np.append(cohort.sampling.weight * (1 - lost), cohort.sampling.weight * lost)
        rows, arm = np.tile(rows, 2), np.tile(arm, 2)
        cohort = replace(cohort.stacked(blanked(cohort, {mechanism.name: lost >= 0})), sampling=Sampling(weight, rows))
    task, fitter, outcome, found = build_task(cohort, analysis, []), Fitter(stream), cohort.outcome, []
    for measure in outcome.measures + outcome.curve:
        expected = generator.outcome.without_noise(outcome, measure, rows, arm).blanked(outcome.missing)
        found.append(rerun(replace(task, sample=replace(task.sample, outcome=expected)), fitter)[0])
    if traits.gives_hazard_ratio and outcome.has_follow_up:  # Expected outcomes have no hazards.
        return np.concatenate(
            [found, true_values(generator, framework, analysis)[..., cohort.treatment.arms :]], axis=2
        )
    return np.array(found)
