"""Jump to reference (Carpenter, Roger and Kenward 2013): a missing outcome loses the effect of its arm.

It was drawn as missing at random, so it keeps what an earlier visit says of how far it lies from its arm's mean.
"""

from dataclasses import replace

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.cohort.trial import without_sparse_strata
from paribus.core.arrays import Floats, in_own_arm
from paribus.models.default_formulas import default_formula
from paribus.models.design import model_design
from paribus.models.regression import Regression


def as_in_control(completed: Cohort, recorded: Cohort, random: np.random.Generator) -> dict[str, Floats]:
    """The outcomes' columns, moved by a trial's working model. A Bayesian bootstrap draws that model's parameters."""
    cluster, arm, moved = completed.sampling.numbered().cluster, completed.treatment.arm, {}
    weight = completed.sampling.weight * random.standard_exponential(len(arm))[cluster]
    for cohort, before in zip(completed.by_outcome(), recorded.outcomes, strict=True):
        trial = replace(without_sparse_strata(cohort), question=cohort.question.model_copy(update={"randomised": True}))
        formula, family = default_formula("outcome_model", trial), cohort.outcome.family
        design = model_design(formula, cohort, "jump_to_reference", True, np.ones(len(arm), bool), [])[0]
        for name, values in cohort.outcome.imputable.items():
            means = Regression.fit(design, arm, values, weight / weight.mean(), family).predictions
            own, control, uniform = in_own_arm(means, arm), means[:, 0], random.random(len(arm))
            if family == "gaussian":
                jumped = values + control - own
            elif family == "binomial":  # Flipped just often enough to move the risk.
                room = np.maximum(np.where(control > own, 1 - own, own), 1e-12)
                jumped = np.where(uniform < np.abs(control - own) / room, control > own, values)
            else:
                jumped = values * np.maximum(control, 1e-12) / np.maximum(own, 1e-12)
                jumped = np.floor(jumped + uniform) if name == cohort.outcome.name else jumped
            moved[name] = np.where(np.isnan(before.imputable[name]), jumped, values)
    return moved
