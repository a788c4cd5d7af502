"""What is known of a plasmode study before any replicate is judged. It is stored with the replicates."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from paribus.analysis.analyses import Planner
from paribus.analysis.keys import contrasts_of, key_of
from paribus.analysis.task import build_task
from paribus.analysis.truth import noiseless_values, true_values, with_default_formulas
from paribus.cohort.cohort import Cohort, about_outcome
from paribus.cohort.population import groups_of
from paribus.core.arrays import Floats
from paribus.core.errors import ParibusError
from paribus.core.notes import Note
from paribus.core.parallel import Workers
from paribus.core.records import Key
from paribus.core.streams import Stream
from paribus.core.wording import listing, quote
from paribus.generators.generator import Generator
from paribus.generators.recruitment import log_odds_of
from paribus.generators.source import Source
from paribus.inference.contrasts import Contrast
from paribus.simulation.keys import Condition, Setting
from paribus.simulation.replicates import Job
from paribus.simulation.stored import Value
from paribus.spec.analysis import Analysis
from paribus.spec.models import Formula, default_library
from paribus.spec.plasmode import Plasmode

_ROUNDING = 1e-9
_AS_THEY_ARE = Analysis(estimator="unadjusted")


def _rows(cohort: Cohort, analysis: Analysis) -> Iterator[tuple[Key, Contrast, tuple[int, int]]]:
    """Those of the analysis's table, each with the place of its measure and its group."""
    outcome, treatment = cohort.outcome, cohort.treatment
    for (place, group), (turn, one) in itertools.product(
        enumerate(groups_of(cohort.subgroups)), enumerate(outcome.measures)
    ):
        for measure, contrast in contrasts_of(outcome, one, treatment, cohort.question, analysis.traits):
            yield key_of(outcome, measure, contrast, treatment, group), contrast, (turn, place)


def _by_outcome(generator: Generator, framework: str, analysis: Analysis) -> Iterator[tuple[Generator, Analysis]]:
    return ((part, with_default_formulas(part, framework, analysis)) for part in generator.by_outcome())


def first_difference(cohort: Cohort) -> Key:
    """What a user's own estimator is taken to be about."""
    rows = _rows(cohort.by_outcome()[0], _AS_THEY_ARE)
    return next(key for key, contrast, _ in rows if contrast.name == "difference")


def truths(generator: Generator, job: Job) -> list[Value]:
    records = []
    for framework, (name, analysis) in itertools.product(job.frameworks, job.analyses.items()):
        if isinstance(analysis, Analysis):
            found = _truths_of(generator, framework, analysis)
        else:
            found = {job.own_key: _truths_of(generator, framework, _AS_THEY_ARE)[job.own_key]}
        found |= {key: None for key in found if key.group in job.rare_groups}
        records += [Value(Setting(job.condition, framework, name), key, truth) for key, truth in found.items()]
    return records


def _truths_of(generator: Generator, framework: str, asked: Analysis) -> dict[Key, float | None]:
    found, arms = {}, generator.cohort.treatment.arms
    for part, analysis in _by_outcome(generator, framework, asked):
        values = true_values(part, framework, analysis)
        for key, contrast, place in _rows(part.cohort, analysis):
            with np.errstate(all="ignore"):
                value = float(contrast.of(values[place]))
            # An effect that was solved to be 0 must be exactly that, for its relative bias to be undefined.
            rounding = _ROUNDING * (1 if contrast.logarithmic else np.abs(values[place][:arms]).max())
            found[key] = contrast.report(value * (abs(value) > rounding)) if np.isfinite(value) else None
    return found


def bias_terms(
    generator: Generator, condition: Condition, analyses: Mapping[str, Analysis], stream: Stream, notes: list[Note]
) -> list[Value]:
    """What Sample Treatment alone adds to each analysis's differences, in this cohort."""
    records, arms = [], generator.cohort.treatment.arms
    for name, asked in analyses.items():
        for part, analysis in _by_outcome(generator, "sample", asked):
            try:
                with about_outcome(part.cohort, generator.cohort):
                    found = noiseless_values(part, "sample", analysis, stream, with_missing=False)
            except ParibusError as error:
                notes.append(error.finding.framed(f"{quote(name)} has no bias term: "))
                continue
            truth = true_values(part, "sample", analysis)
            for key, contrast, place in _rows(part.cohort, analysis):
                if contrast.name == "difference" and np.isfinite(term := contrast.of(found[place] - truth[place])):
                    is_rounding = abs(term) < _ROUNDING * np.abs(truth[place][:arms]).max()
                    records.append(Value(Setting(condition, "sample", name), key, 0.0 if is_rounding else float(term)))
    return records


def shared_forms(generator: Generator, plasmode: Plasmode, analyses: Mapping[str, Analysis]) -> dict[str, list[str]]:
    """For each analysis, its models that can be the generator exactly, or have all of its learners, for any outcome."""
    shared = {}
    for name, asked in analyses.items():
        parts = _by_outcome(generator, plasmode.frameworks[0], asked)
        if keys := {key for part, analysis in parts for key in _shared_models(part, plasmode, analysis)}:
            shared[name] = sorted(keys)
    return shared


def _shared_models(generator: Generator, plasmode: Plasmode, analysis: Analysis) -> Iterator[str]:
    cohort = generator.cohort
    generating = {"outcome_model": (plasmode.outcome_model, generator.outcome.linear.T)}
    if generator.assignment and np.ptp(generator.assignment.propensity, axis=0).any():
        generating["treatment_model"] = (plasmode.treatment_model, log_odds_of(generator.assignment.propensity).T[1:])
    task = build_task(generator.draw_complete("sample", Stream(0), np.arange(len(cohort.rows))), analysis, [])
    for key, (model, linear) in generating.items():
        if key not in analysis.traits.keys or key not in task.analysis.models:
            continue
        if not isinstance(own := task.analysis.models[key], Formula):
            library = model or default_library(len(cohort.rows))
            same = isinstance(library, tuple) and all(learner in own.learners for learner in library)
        else:
            same_link = key == "treatment_model" or not cohort.outcome.has_follow_up or analysis.traits.fits_hazards
            same = same_link and _spans(task.designs[key], linear)
        if same:
            yield key


def _spans(design: Floats, linear: Floats) -> bool:
    """With a single layer, each row of `linear` is taken by itself."""
    design = design.reshape(-1, design.shape[2])
    linear = linear.reshape(-1, len(design)).T
    return bool(np.std(linear - design @ np.linalg.lstsq(design, linear)[0]) <= 1e-6 * linear.std() + 1e-12)


def real_standard_errors(
    cohort: Cohort,
    condition: Condition,
    analyses: Mapping[str, Analysis],
    seed: int,
    workers: Workers,
    notes: list[Note],
) -> list[Value]:
    planner, records = Planner(cohort, Stream(seed), workers), []
    for name, analysis in analyses.items():
        try:
            rows = [
                row for result in planner.plan(analysis)() for row in result.estimates if row.contrast == "difference"
            ]
            records += [Value(Setting(condition, None, name), row.key, row.se) for row in rows]
        except ParibusError as error:
            notes.append(error.finding.framed(f"{quote(name)} cannot be run on the cohort itself: "))
    return records


def caveats(source: Source, generator: Generator, plasmode: Plasmode, analyses: Mapping[str, object]) -> list[Note]:
    notes = []
    if "sample" in plasmode.frameworks:
        notes.append(
            Note(
                "sample_treatment",
                "Sample Treatment misleads: each row keeps its treatment, so none could have had the other, and this "
                "cohort's chance imbalances become a bias in every replicate. That counts against estimators that use "
                "the propensity score, and spares outcome regression. The bias terms show its size; judge by Generate "
                "Treatment.",
            )
        )
    imposed = [quote(one.name) for one in generator.mechanisms if one.terms or plasmode.drop_out is None]
    if imposed and plasmode.missingness == "observed":
        notes.append(
            Note(
                "gaps_imposed",
                "Missing values in {names} are imposed by models of the cohort's own, given its complete columns and "
                "which others are missing. In the base they are missing at random by construction.",
                names=listing(imposed),
            )
        )
    if not source.knows_outcome:
        missing = " No outcome is missing in the replicates." * (
            plasmode.missingness == "observed" and not plasmode.drop_out
        )
        notes.append(Note("blind", "The cohort's outcome was not read.{missing}", missing=missing))
    if source.arms_seen == "pooled":
        template = (
            "The outcomes come with no treatment, so they are taken to be of both arms, and their overall rate is "
            "kept. If they are historical controls, give the treatment's column the control's level in every row."
        )
        notes.append(Note("pooled_arms", template))
    if source.cohort.question.weights is not None:
        notes.append(
            Note(
                "weights_kept",
                "Each drawn row keeps its sampling weight, on which its new treatment and outcome do not depend.",
            )
        )
    has_choice = len(generator.outcomes) > 1 or generator.cohort.treatment.arms > 2
    if has_choice and any(map(callable, analyses.values())):
        template = "Your own estimator is taken to be of the first outcome, and of the first arm against the control."
        notes.append(Note("own_estimator", template))
    if any(isinstance(one, Analysis) and one.features & {"shift", "jump_to_reference"} for one in analyses.values()):
        template = "The truth has no shift and no jump to reference, so an analysis with one is biased by design."
        notes.append(Note("truth_unshifted", template))
    if any(isinstance(analysis, Analysis) and analysis.trim for analysis in analyses.values()):
        notes.append(
            Note(
                "trimmed_truth",
                "With trim, the truth is for the rows that would be kept if the score had no sampling error.",
            )
        )
    return notes
