"""The risks at enough times to draw a curve, where the question asks for too few.

They come from the table's treatment model, and change nothing in the table. Each costs one fit of the outcome's model,
so they wait until they are wanted, and take one split into folds and no resamples.
"""

from dataclasses import replace

from paribus.analysis.arm_contrasts import ArmContrasts
from paribus.analysis.description import risk_covariance, risk_errors
from paribus.analysis.fit import FilledCurves
from paribus.analysis.keys import contrasts_of, key_of
from paribus.analysis.pipeline import estimate_measure
from paribus.analysis.replication import Replicates
from paribus.analysis.task import Task
from paribus.core.blas import one_blas_thread
from paribus.core.errors import ParibusError
from paribus.core.parallel import Workers
from paribus.core.records import EVERYONE, Measure
from paribus.models.nuisance import Fitter
from paribus.outcomes.time_to_event import Timed
from paribus.spec.question import Question


def with_times_to_draw(task: Task) -> Task | None:
    """None if no times are wanting."""
    if not isinstance(task.sample.outcome, Timed) or (outcome := task.sample.outcome.with_times_to_draw()) is None:
        return None
    return replace(task, sample=replace(task.sample, outcome=outcome), analysis=replace(task.analysis, repeats=1))


@one_blas_thread()
def fill_in(task: Task, fitter: Fitter, question: Question, needs_jackknife: bool) -> FilledCurves | None:
    """None if one of the times cannot be fitted, as with too few early events."""
    outcome, treatment, analysis = task.sample.outcome, task.sample.treatment, task.analysis
    assert isinstance(outcome, Timed)
    fitter = replace(fitter, workers=Workers(fitter.workers.count))  # The run's display of progress may be over.
    quantities, errors, at_risk = [], {}, {}
    for time in outcome.times:
        measure = Measure("risk", time, origin=outcome.origin)
        try:
            one = estimate_measure(task, measure, fitter.for_passing_work())
        except ParibusError:
            return None
        found = ArmContrasts(measure, one.everyone, one.sample, one.sample.everyone, analysis, Replicates())
        quantities += [
            found.quantity(key_of(outcome, measure, contrast, treatment, EVERYONE), measure, contrast)
            for _, contrast in contrasts_of(outcome, measure, treatment, question, analysis.traits)
            if not contrast.logarithmic
        ]
        errors[time] = risk_errors(one.sample, found.estimates)
        for arm, people in enumerate(outcome.follow_up.at_risk(time) @ task.sample.seen_in):
            at_risk[time, arm] = round(people)
    return FilledCurves(quantities, risk_covariance(errors), at_risk, needs_jackknife)
