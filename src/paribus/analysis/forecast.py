"""What a long analysis will do, and roughly how long it should take, said before it starts."""

from paribus.analysis.data_sets import PILOT, batches
from paribus.analysis.task import Task
from paribus.core.wording import counted, listing
from paribus.missing.chains import Chain
from paribus.spec.models import Library

LONG = 10  # Seconds.
# Seconds on one core of the machine in the manual: for each value that a learner sees in a fold, and each product of
# terms in a row of a regression.
_LEARNING, _REGRESSING = 3.5e-8, 1.2e-10
_COSTLY = {"forest": 30, "lasso": 5, "gam": 3, "gam_interaction": 8, "mars": 3, "pruned_tree": 3}
_AS_FEATURES, _AS_TERMS = 20, 50  # What a row costs apart from its columns.
_USUAL_SPLITS, _USUAL_SETS = 3, 25


def forecast(tasks: list[Task], chain: Chain | None, cores: int) -> str | None:
    """There is a task for each outcome. None if the work is short."""
    plan, rows = tasks[0].analysis.plan, len(tasks[0].sample.rows)
    splits = _USUAL_SPLITS if plan.repeats == "auto" else tasks[0].analysis.repeats
    seconds, steps = sum(map(_seconds_of_a_split, tasks)), []
    whole = seconds * splits
    if plan.imputation is not None:
        sets = plan.imputation.datasets or (_USUAL_SETS if chain and chain.iterations > 1 else PILOT)
        about = "" if plan.imputation.datasets else "about "
        made = f"impute {counted(len(chain.links), 'variable')} in {about}" if chain else "take each of "
        steps.append(f"{made}{sets:,} data sets")
        sharing = plan.shares_learners and tasks[0].analysis.has_learners
        drawing = sets * seconds_of_a_chain(chain) if chain else 0
        whole += drawing + seconds * (len(batches(0, sets, sharing)) - 1 + sharing * sets / 10)
        seconds = drawing + sets * seconds
    models = {key.removesuffix("_model") for task in tasks for key in task.designs}
    verb = "learn" if tasks[0].analysis.has_learners else "fit"
    steps.append(f"{verb} the {listing(sorted(models))} model{'s' * (len(models) > 1)}" if models else "estimate")
    if plan.is_resampled:
        steps.append(f"do that again on {plan.resamples or 1_000:,} resamples")
        whole += (plan.resamples or 1_000) * seconds
    if (whole := whole / cores) < LONG:
        return None
    return f"for {rows:,} participants, it will {', then '.join(steps)}. That should take roughly {duration(whole)}."


def _seconds_of_a_split(task: Task) -> float:
    outcome, seconds = task.sample.outcome, 0.0
    for key, design in task.designs.items():
        (_, rows, width), model = design.shape, task.analysis.models[key]
        fits = {
            "outcome_model": len(outcome.measures + outcome.curve),
            "treatment_model": task.sample.treatment.arms - 1,
        }
        if isinstance(model, Library):
            learners = sum(_COSTLY.get(one, 1) if isinstance(one, str) else _COSTLY["forest"] for one in model.learners)
            each = _LEARNING * rows * (width + _AS_FEATURES) * learners * (task.analysis.folds - 1)
        else:
            each = _REGRESSING * rows * (width + _AS_TERMS) ** 2
        seconds += fits.get(key, 1) * each
    return seconds


def seconds_of_a_chain(chain: Chain) -> float:
    models = (
        (link, terms) for link in chain.links for terms in (link.terms, *(one.terms for one in link.consequences))
    )
    products = sum(link.repeats * (len(terms.parts) + _AS_TERMS) ** 2 for link, terms in models)
    return _REGRESSING / 2 * chain.iterations * len(chain.predictors.observed) * products


def duration(seconds: float) -> str:
    unit, length = ("second", 1) if seconds < 55 else ("minute", 60) if seconds < 5_400 else ("hour", 3_600)
    return counted(int(float(f"{max(seconds / length, 1):.1g}")), unit)
