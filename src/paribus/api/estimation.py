"""Estimate a causal effect."""

from collections.abc import Sequence
from dataclasses import replace

from paribus.analysis.analyses import analyse, expand
from paribus.analysis.diagnostics import Diagnostics
from paribus.analysis.resolve import shared_plan
from paribus.api.imputation import Imputations
from paribus.api.inputs import Analyses, Data, cohort_from, plan_from
from paribus.api.result import Result
from paribus.core.memory import explaining_lack_of_memory
from paribus.core.notes import Note
from paribus.core.parallel import Workers
from paribus.core.wording import quote
from paribus.diagnostics.baseline import listed_orders
from paribus.diagnostics.census import Census
from paribus.missing.patterns import patterns_of
from paribus.report.display import names_for, time_unit_of
from paribus.report.progress import announce, reporting
from paribus.report.setting import Setting
from paribus.spec.plan import Plan
from paribus.spec.question import Question


def estimate(
    data: "Data | Plan | Sequence[Data]",
    question: Question | Plan | None = None,
    analyses: Analyses | None = None,
    *,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool = True,
    fine_curves: bool = True,
) -> Result:
    """Estimate the effect of the question's treatment on its outcome.

    Args:
        data: A DataFrame, which is never changed, or the path of a data file. A plan that names its
            data, or its path, may be given alone. A list holds data sets that were imputed elsewhere.
        question: The question, or a plan that holds the question, the analyses and a seed.
        analyses: One analysis, or several by name. The default is cross-fitted TMLE with a Super Learner.
        seed: Fixes every random choice. With none, one is drawn and kept in `result.plan`.
        workers: The cores to use, all by default. The numbers do not depend on it.
        progress: Whether to show progress on standard error.
        fine_curves: Whether a time to an event's risks can be had at enough times to draw. They are estimated when
            first wanted, and the result keeps the models' matrices until then. They change no other number. Without
            them, figures show the horizons alone.

    Returns:
        A `Result`. Its `table` has the estimates with their confidence intervals, its `notes` all that was left out,
        truncated or assumed, and `report` writes it up.

    Raises:
        ParibusError: The plan or the data cannot give a sound answer. The message says what to do.
    """
    plan = plan_from(data, question, analyses, seed)
    assert plan.seed is not None
    notes: list[Note] = []
    whole = data.as_cohort(plan.question, notes) if isinstance(data, Imputations) else None
    table, cohort = whole or cohort_from(data, plan, notes)
    frame = table.frame
    with reporting(progress) as tracker, explaining_lack_of_memory():
        team = Workers.up_to(workers, tracker)
        by_outcome, compared = analyse(
            cohort, plan.analysis, plan.seed, team, announce if progress else None, fine_curves
        )
    asked = expand(plan.analysis)[0]
    ran = {name: shared_plan(asked[name], [one.fit.analysis for one in own]) for name, own in by_outcome.items()}
    if cohort.imputed_sets:  # Their number is for the data to say.
        ran = {name: analysis.model_copy(update={"imputation": None}) for name, analysis in ran.items()}
    notes += [
        one.failure.finding.framed(f"{quote(name)} could not be run: ", f" {one.failure.advice}")
        for name, one in compared.items()
        if one.failure
    ]
    cohort = replace(cohort)  # The copy lets go of the matrices that the cohort remembers.
    parts, patterns, arms = cohort.by_outcome(), patterns_of(cohort), cohort.treatment.labels
    census, names = Census.of(table, cohort), names_for(cohort.question, frame.attrs.get("labels"))
    settings = [
        Setting(
            part.question,
            arms,
            part.outcome.labels,
            len(frame),
            patterns,
            plan.seed,
            notes,
            cohort.has_other_arms,
            names=names,
            time_unit=time_unit_of(part.question, names, notes),
            rows_are_people=census.rows_are_people,
        )
        for part in parts
    ]
    orders = listed_orders(frame, cohort)
    runs = [
        Diagnostics(name, part, results[place], len(frame), orders)
        for place, part in enumerate(parts)
        for name, results in by_outcome.items()
    ]
    plan = plan.model_copy(update={"analysis": ran})
    return Result(plan, settings, runs, census, compared, frame.index)
