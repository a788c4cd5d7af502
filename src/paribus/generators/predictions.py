"""What a generating model expects of each row under each arm."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.core.arrays import Bools, Floats, in_own_arm, sum_by
from paribus.core.errors import FitError, PlanError
from paribus.core.notes import Note
from paribus.core.parallel import Workers
from paribus.core.records import Family
from paribus.core.streams import Stream
from paribus.core.wording import listing, printable, quote
from paribus.generators.restoring import restored
from paribus.inference.sampling import Sampling
from paribus.learners.problem import collapse
from paribus.learners.records import failure_notes
from paribus.models.design import learner_features, model_design, term_values
from paribus.models.fitting import Fit, Fitting
from paribus.models.formula import default_term, main_effects, parse_formula
from paribus.spec.models import Formula, Library, Model, WrittenModel, model_of
from paribus.spec.plasmode import Coefficients

INTERCEPT = "Intercept"

_FOLDS = 10
_MEMORISE = ("tree", "pruned_tree", "forest")  # Like any of the user's, they may all but repeat their own rows.
_LEVEL = re.compile(r"(`[^`]+`|[^\W\d][\w.]*)\[([^\]]+)\]")


def from_table(table: Coefficients, cohort: Cohort, key: str) -> Floats:
    """The linear predictor, with a column for each arm unless it is the treatment's own."""
    layers, names = 1, [column.name for column in cohort.confounders]
    if key != "treatment_model":
        layers, names = cohort.treatment.arms, [cohort.treatment.name, *names]
    linear = np.full((layers, len(cohort.rows)), float(table.get(INTERCEPT, 0)))
    for term, coefficient in table.items():
        if term != INTERCEPT:
            text = _LEVEL.sub(lambda match: f"I({match[1]} == {match[2]!r})", term)
            try:
                formula = parse_formula(text, tuple(names))
                if not (values := term_values(formula, cohort, layers)).any():
                    raise PlanError("it is 0 in every row.\nCheck its level, or remove it.")
                linear += coefficient * values
            except PlanError as error:
                raise PlanError(f"The term {quote(term)} of the simulation's {key} is not valid: {error}") from None
    return linear.T


def in_words(model: Coefficients | WrittenModel) -> str:
    if isinstance(model, Mapping):
        return "given coefficients"
    if isinstance(model, str):
        return f"the formula {quote(model)}"
    names = (learner if isinstance(learner, str) else type(learner).__name__ for learner in model)
    return f"a Super Learner of {listing(map(printable, names))}"


def is_restored(model: Model) -> bool:
    """Whether it is learned from all rows and then given back its strength. Other learners predict held-out rows."""
    return isinstance(model, Library) and all(isinstance(one, str) and one not in _MEMORISE for one in model.learners)


@dataclass(frozen=True)
class Predicting:
    """Fits models to the `known` rows of a complete cohort, and predicts all."""

    cohort: Cohort
    known: Bools
    stream: Stream
    workers: Workers
    notes: list[Note]
    has_arms: bool = True  # If not, the arms of the known rows are placeholders.

    @property
    def known_in_arm(self) -> Bools:
        """Shape (arms, rows)."""
        return self.known & self.cohort.treatment.in_arm

    @property
    def main_effects(self) -> str:
        """The formula of what has no model of the user's."""
        return " + ".join([main_effects([self.cohort.treatment.name]), *map(default_term, self.cohort.adjusted_for)])

    def design(self, formula: str, key: str) -> Floats:
        return model_design(
            formula, self.cohort, f"the simulation's {key}", key != "treatment_model", self.known, self.notes
        )[0]

    def outcomes(self, model: WrittenModel, values: Floats, family: Family) -> Floats:
        def fit(problem: Fitting) -> Fit:
            return problem.regression(values, self.known, family, self.cohort.treatment.arm)

        found = self._predict(model_of(model), "outcome_model", fit, [values == 1] if family == "binomial" else [])
        if not is_restored(model_of(model)):
            return found
        return restored(found, self.cohort.treatment.arm, values, self._weight(self.known), family)

    def held_out(self, model: WrittenModel, values: Floats) -> Floats:
        """A continuous outcome's predictions in each row's own arm, from fits that did not see the row."""
        arm = self.cohort.treatment.arm

        def fit(problem: Fitting) -> Fit:
            return replace(problem, held_out=True).regression(values, self.known, "gaussian", arm)

        return in_own_arm(replace(self, notes=[])._predict(model_of(model), "outcome_model", fit, []), arm)

    def propensity(self, model: Model) -> Floats:
        in_arm, by_size = self.cohort.treatment.in_arm, self.cohort.by_size
        found = self._predict(model, "treatment_model", lambda fit: fit.propensity(in_arm, by_size), [in_arm[1]])
        if not is_restored(model):
            return found
        (largest, *others), odds, layer = by_size, np.ones_like(found), np.zeros(len(found), np.int64)
        for arm in others:  # Each against the largest, as it was learned.
            share, weight = (
                found[:, [arm]] / found[:, [arm, largest]].sum(axis=1, keepdims=True),
                self._weight(in_arm[arm] | in_arm[largest]),
            )
            share = restored(share, layer, 1.0 * in_arm[arm], weight, "binomial")
            odds[:, [arm]] = share / np.maximum(1 - share, 1e-12)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def _weight(self, rows: Bools) -> Floats:
        return np.asarray(rows * self.cohort.sampling.weight / self.cohort.sampling.weight.mean())

    def _predict(self, model: Model, key: str, fit: Callable[[Fitting], Fit], strata: list[Bools]) -> Floats:
        cohort, is_learned = self.cohort, isinstance(model, Library)
        sampling = Sampling(cohort.sampling.weight, cohort.sampling.cluster).numbered(cohort.sampling.weight.mean())
        held_out = is_learned and not is_restored(model)
        traits = [*cohort.treatment.in_arm[cohort.by_size[:0:-1]], *strata, self.known]
        folds = partial(sampling.folds, _FOLDS, traits, self.stream.child("folds"))
        try:
            if isinstance(model, Formula):
                design = self.design(model.text, key)
            else:
                design = learner_features(cohort, key, key != "treatment_model") if is_learned else np.empty(0)
            stream = self.stream.child(key)
            found = fit(
                Fitting(key, model, design, sampling, held_out, folds, stream, self.workers, only_folds=held_out)
            )
        except FitError as error:
            raise error.within(f"The simulation's {key} could not be fitted: ") from None
        if not is_learned:
            return found.predictions
        self.notes.extend(failure_notes(found.learners, f"the simulation's {key}"))
        # Rows that no analysis can tell apart must not differ by their fold, which would be a hidden confounder.
        pattern = collapse(design[0])[1]
        return np.asarray((sum_by(pattern, found.predictions) / np.bincount(pattern)[:, None])[pattern])
