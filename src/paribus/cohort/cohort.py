"""The user's table as checked arrays, one for each part of the question."""

import functools
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from paribus.cohort.outcome import Outcome
from paribus.cohort.treatment import Treatment
from paribus.columns.column import Column
from paribus.core.arrays import Bools, Ints, order_by
from paribus.core.cached import cached_property
from paribus.core.errors import arising
from paribus.core.wording import quote
from paribus.inference.sampling import Sampling
from paribus.spec.question import Question

Value = TypeVar("Value")


def indicator_name(column: str, question: Question) -> str:
    """That of the confounder which marks its missing values."""
    name = f"{column} (missing)"
    while name in question.columns:
        name += "'"
    return name


@dataclass(frozen=True)
class Cohort:
    question: Question
    rows: Ints  # Each row's position in the user's table.
    outcomes: tuple[Outcome, ...]
    treatment: Treatment
    confounders: tuple[Column, ...]
    sampling: Sampling
    auxiliary: tuple[Column, ...] = ()
    # Copies of those confounders, each with its `order`. They stay as recorded when a confounder is merged or filled.
    subgroups: tuple[Column, ...] = ()
    has_other_arms: bool = False  # Whether rows of a treatment that is not compared were left out.
    indicators: tuple[str, ...] = ()  # The confounders that mark missing values in others.
    redundant: frozenset[str] = frozenset()  # Confounders that only a formula which names them will use.
    remaining: tuple[int, ...] = ()  # The rows of the user's table that are left after each criterion.
    # Data sets that were imputed elsewhere. This cohort is then what they have in common, with the rest missing.
    imputed_sets: tuple["Cohort", ...] = ()

    @property
    def outcome(self) -> Outcome:
        """For the steps that take one outcome at a time."""
        (outcome,) = self.outcomes
        return outcome

    @cached_property
    def features(self) -> set[str]:
        """As the table of refusals names them."""
        present = {"several arms": self.treatment.arms > 2, "imputed sets": bool(self.imputed_sets)}
        return self.question.features | {feature for feature, holds in present.items() if holds}

    @property
    def variables(self) -> list[Outcome | Treatment | Column]:
        return [*self.outcomes, self.treatment, *self.confounders]

    @property
    def adjusted_for(self) -> list[Column]:
        return [column for column in self.confounders if column.name not in self.redundant]

    @cached_property
    def by_size(self) -> Ints:
        """The arms from largest to smallest: an order that depends neither on labels nor on which is the control."""
        in_arm = self.treatment.in_arm
        sizes: list[int] = [int(np.count_nonzero(rows)) for rows in in_arm]
        if len(set(sizes)) == len(sizes):
            return np.argsort(sizes)[::-1]

        def compare(one: int, other: int) -> int:
            """Arms of one size, as in a trial, go by the first column in which their values differ."""
            if sizes[one] != sizes[other]:
                return sizes[other] - sizes[one]
            for values in (*(column.values for column in self.confounders), *(own.values for own in self.outcomes)):
                first, second = (np.sort(np.nan_to_num(values[in_arm[arm]], nan=np.inf)) for arm in (one, other))
                if (differ := np.flatnonzero(first != second)).size:
                    return -1 if first[differ[0]] < second[differ[0]] else 1
            return 0

        return np.array(sorted(range(len(sizes)), key=functools.cmp_to_key(compare)))

    @cached_property
    def ranked_arm(self) -> Ints:
        """The place of each row's arm in `by_size`, or 0 if it has none."""
        ranks = np.append(self.by_size.argsort(), 0)
        return np.asarray(ranks[np.where(self.treatment.missing, -1, self.treatment.codes).astype(np.int64)])

    def in_canonical_order(self, with_auxiliary: bool = False) -> "Cohort":
        """Sorted by content, so that no result depends on the order of the user's rows."""
        more = [self.treatment.missing, *(column.values for column in self.auxiliary)] if with_auxiliary else []
        cluster, *content = self._content
        return self.take(order_by([cluster, *more, *content][::-1]))

    def canonical_rows(self, versions: Sequence["Cohort"]) -> Ints:
        """Its `rows` in canonical order, with ties settled by other versions of the same rows."""
        cluster, *content = self._content
        pairs = (pair for other in versions for pair in zip(other._content[1:], content, strict=True))
        differing = [values for values, own in pairs if not np.array_equal(values, own, equal_nan=True)]
        return self.rows[order_by([cluster, *differing, *content][::-1])]

    @cached_property
    def copies(self) -> int:
        """How many times over the table holds each cluster's rows. They must be in canonical order."""
        differs = np.zeros(len(self.rows) - 1, bool)
        for values in self._content:
            differs |= (values[1:] != values[:-1]) & (values[1:] == values[1:])  # Missing values are alike.
            if differs.all():
                return 1
        return int(np.gcd.reduce(np.append(np.flatnonzero(differs) + 1, len(self.rows))))

    @property
    def _content(self) -> list[Any]:
        """From the least significant to the most."""
        columns = [column.values for column in (*self.subgroups, *reversed(self.adjusted_for))]
        outcomes = [values for one in self.outcomes for name, values in one.arrays.items() if name != "imputed"]
        return [self.sampling.cluster, self.ranked_arm, self.sampling.weight, *columns, *reversed(outcomes)]

    def remember(self, what: Hashable, compute: Callable[[], Value], /) -> Value:
        """Analyses of the same rows share what is made from them."""
        memory = self.__dict__.setdefault("_memory", {})
        if what not in memory:
            memory[what] = compute()
        value: Value = memory[what]
        return value

    def with_columns(self, change: Callable[[Column], Column], **others: Any) -> "Cohort":
        """With a change to each confounder, auxiliary and subgroup variable."""
        parts = {part: tuple(map(change, getattr(self, part))) for part in ("confounders", "auxiliary", "subgroups")}
        changed: dict[str, Any] = parts | others
        return replace(self, **changed)

    def take(self, rows: Ints | Bools) -> "Cohort":
        if rows.dtype == bool and rows.all():
            return self
        return self.with_columns(
            lambda column: column.take(rows),
            rows=self.rows[rows],
            outcomes=tuple(outcome.take(rows) for outcome in self.outcomes),
            treatment=self.treatment.with_codes(self.treatment.codes[rows]),
            sampling=self.sampling.take(rows),
        )

    def at(self, places: Ints) -> "Cohort":
        """The rows at these positions in the user's table, in that order."""
        position = np.empty(self.rows.max() + 1, np.int64)
        position[self.rows] = np.arange(len(self.rows))
        return self.take(position[places])

    def by_outcome(self) -> list["Cohort"]:
        if len(self.outcomes) == 1:
            return [self]
        pairs = zip(self.question.outcomes, self.outcomes, strict=True)
        return [replace(self, question=self.question.about(spec), outcomes=(outcome,)) for spec, outcome in pairs]

    def stacked(self, other: "Cohort") -> "Cohort":
        """These rows and then the other's, whose columns are coded alike, as independent people."""
        more = iter((*other.confounders, *other.auxiliary, *other.subgroups))  # In the order of `with_columns`.
        return self.with_columns(
            lambda column: replace(column, values=np.append(column.values, next(more).values)),
            rows=np.arange(len(self.rows) + len(other.rows)),
            outcomes=tuple(own.stacked(others) for own, others in zip(self.outcomes, other.outcomes, strict=True)),
            treatment=self.treatment.with_codes(np.append(self.treatment.codes, other.treatment.codes)),
            sampling=Sampling.independent(np.append(self.sampling.weight, other.sampling.weight)),
        )


def about_outcome(part: Cohort, whole: Cohort) -> AbstractContextManager[None]:
    """An error says which outcome it is about, if there are several."""
    return arising(f"For the outcome {quote(part.outcome.name)}: ") if len(whole.outcomes) > 1 else nullcontext()
