"""From a cohort with missing values to completed cohorts."""

from dataclasses import dataclass, field, replace

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.cohort.screening import same_information, without_redundancy
from paribus.columns.column import Column
from paribus.core.arrays import Floats
from paribus.core.errors import DataError, PlanError
from paribus.core.notes import Count, Note
from paribus.core.streams import Stream
from paribus.core.wording import listing, quote
from paribus.missing.chains import Chain
from paribus.missing.patterns import imputable
from paribus.missing.reference import as_in_control
from paribus.missing.shifts import shifted
from paribus.missing.state import Modes
from paribus.missing.variables import clusters_of, is_of_clusters, variables_of
from paribus.spec.imputation import Imputation, Shift
from paribus.spec.refusals import refuse_unsound

_FEWEST_OBSERVED = 3
_FEWEST_CLUSTERS = 5


@dataclass(frozen=True)
class Completion:
    cohort: Cohort  # In canonical order, with its missing values.
    chain: Chain
    jumps: bool  # Whether missing outcomes jump to reference.
    _first: dict[Stream, tuple[Cohort, Floats, Modes]] = field(default_factory=dict)

    @classmethod
    def of(cls, cohort: Cohort, imputation: Imputation, notes: list[Note]) -> "Completion":
        """The imputation has every default filled in."""
        _refuse_what_cannot_be_imputed(cohort, imputation)
        cohort = without_redundancy(cohort, notes).in_canonical_order(with_auxiliary=True)
        chain = Chain.of(variables_of(cohort, imputation.method or ""), imputation, cohort)
        if cut_short := dict.fromkeys(chain.predictors.cut_short):
            notes.append(
                Note(
                    "interactions_cut",
                    "There is no room for every interaction in the models that impute {names}. They keep the lowest "
                    "orders, among the covariates most related to the treatment and the outcome.",
                    names=listing(map(quote, cut_short)),
                )
            )
        return cls(cohort, chain, bool(imputation.jump_to_reference))

    @property
    def imputed(self) -> list[str]:
        return [link.variable.column.name for link in self.chain.links]

    def data_set(self, index: int, stream: Stream, shift: Shift | None) -> tuple[Cohort, Floats]:
        """As `draw`, with its imputed outcomes shifted.

        The first is kept, since it is also drawn to try a plan. The others' fits set out from where its own ended.
        """
        if stream not in self._first:
            modes: Modes = {}
            self._first[stream] = *self.draw(stream.child("imputation", 0), modes), modes
        (cohort, traces, modes), own = self._first[stream], stream.child("imputation", index)
        if index:
            cohort = replace(cohort)  # The matrices that it remembers are let go.
            self._first[stream] = cohort, traces, modes
            cohort, traces = self.draw(own, modes.copy())
        return shifted(cohort, shift, own.child("shift")), traces

    def draw(self, stream: Stream, modes: Modes | None = None) -> tuple[Cohort, Floats]:
        """A completed cohort, and the traces of its chain."""
        cohort, (imputed, traces) = self.cohort, self.chain.run(stream.generator(), modes)
        filled = {}
        for name, link, values in zip(self.imputed, self.chain.links, imputed, strict=True):
            filled[name] = link.variable.column.values.copy()
            filled[name][link.variable.missing] = values
        treatment = cohort.treatment
        if treatment.name in filled:
            treatment = treatment.with_codes(cohort.by_size[filled[treatment.name].astype(np.int64)])
            if cohort.by_size.tolist() == [1, 0]:  # The trace is then still that of the share treated.
                turn = self.imputed.index(treatment.name)
                traces[:, turn, 0] = 1 - traces[:, turn, 0]

        def complete(column: Column) -> Column:
            if not column.missing.any():
                return column
            values = filled[column.name] if column.name in filled else _like_its_twin(column.name, cohort, filled)
            return replace(column, values=np.where(column.missing, values, column.values))

        outcomes = tuple(outcome.filled(filled) for outcome in cohort.outcomes)
        completed = cohort.with_columns(complete, outcomes=outcomes, treatment=treatment)
        if self.jumps:
            moved = as_in_control(completed, cohort, stream.child("jump").generator())
            outcomes = tuple(one.filled(moved) if one.missing.any() else one for one in cohort.outcomes)
            completed = replace(completed, outcomes=outcomes)
        return completed, traces


def _like_its_twin(name: str, cohort: Cohort, filled: dict[str, Floats]) -> Floats:
    """A redundant confounder has the same missing values as one that was imputed, or is constant."""
    column = next(one for one in (*cohort.confounders, *cohort.auxiliary) if one.name == name)
    levels, seen = column.counts[0], ~column.missing
    if len(levels) == 1:
        return np.full(len(seen), levels[0])
    twin = next(other for other in cohort.adjusted_for if same_information(column, other))
    known, first = np.unique(twin.values[seen], return_index=True)
    own, wanted = column.values[seen][first], filled[twin.name]
    values = np.interp(wanted, known, own)
    beyond = wanted - wanted.clip(known[0], known[-1])
    return np.asarray(values + beyond * (own[-1] - own[0]) / (known[-1] - known[0]))


def _refuse_what_cannot_be_imputed(cohort: Cohort, imputation: Imputation) -> None:
    question = cohort.question
    refuse_unsound(cohort.features | imputation.features | {"imputation"})
    if keys := sorted(imputation.features):
        timed = any(outcome.has_follow_up for outcome in cohort.outcomes)
        if timed or not imputable(cohort).keys() & set(question.outcome_columns):
            why = "is a time to an event, which is never imputed" if timed else "has no missing values"
            raise PlanError(
                f"There are no imputed outcomes to shift, since the outcome {why}.\nRemove {listing(keys)}."
            )
    cluster = clusters_of(cohort)
    for column in (one for one in (*cohort.confounders, *cohort.auxiliary) if one.missing.any()):
        if column.has_at_most(1) or np.count_nonzero(~column.missing) < _FEWEST_OBSERVED:
            raise DataError(
                Note(
                    "too_few_observed",
                    "{name} has {missing} and only {levels}, which is too little to impute from.",
                    name=quote(column.name),
                    missing=Count(int(column.missing.sum()), "missing value"),
                    levels=column.describe_levels() or "missing values",
                ),
                'If an empty cell means "no", say so with derive. Otherwise leave the column out, and report that it '
                "could not be adjusted for.",
            )
        if cluster is None or not is_of_clusters(column, cluster):
            continue
        if (known := len(np.unique(cluster[~column.missing]))) < min(_FEWEST_CLUSTERS, cluster.max() + 1):
            raise DataError(
                f"{quote(column.name)} has one value in each cluster, and is known in only {known}, which is too few "
                'to impute from.\nFind its other values, or set missing = "indicator".'
            )
    if cohort.has_other_arms and cohort.treatment.missing.any():
        raise DataError(
            f"{quote(question.treatment)} has missing values and more than two levels, so a participant without one "
            "may belong to neither arm.\nRemove treated to analyse every arm. Or leave those rows out with eligible, "
            'or set missing to "weight_outcome", "indicator" or "complete_case".'
        )
