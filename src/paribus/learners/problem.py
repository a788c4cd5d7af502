"""A prediction problem, with identical rows collapsed, and the part of it that one fit may see."""

import math
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from paribus.core.arrays import Bools, Floats, Ints, order_by
from paribus.core.cached import cached_property
from paribus.core.clusters import between_shares, design_effect
from paribus.core.compiled import kernel
from paribus.core.streams import Stream
from paribus.inference.folds import Folds
from paribus.learners.totals import Totals, sum_by_pattern

Value = TypeVar("Value")

INNER_FOLDS = 10


def collapse(features: Floats) -> tuple[Floats, Ints]:
    """The distinct rows of a matrix, and which of them each row is."""
    order = order_by(list(features.T)) if features.shape[1] else np.arange(len(features))
    first, pattern = _runs(np.ascontiguousarray(features), order)
    return features.take(first, axis=0), pattern


@kernel
def _runs(features: Floats, order: Ints) -> tuple[Ints, Ints]:
    first, pattern, count = np.empty(len(order), np.int64), np.empty(len(order), np.int64), 0
    for row in order:
        same, column = count > 0, 0
        while same and column < features.shape[1]:
            same, column = features[row, column] == features[first[count - 1], column], column + 1
        if not same:
            first[count], count = row, count + 1
        pattern[row] = count - 1
    return first[:count], pattern


@dataclass
class Remembering:
    _memory: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Work that folds or learners have in common is done once."""
        if key not in self._memory:
            with self._memory.setdefault(("lock", key), threading.Lock()):
                if key not in self._memory:
                    self._memory[key] = compute()
        value: Value = self._memory[key]
        return value

    def forget(self) -> None:
        """What is remembered refers back to this, so it would otherwise wait for the garbage collector."""
        for value in self._memory.values():
            if isinstance(value, Remembering):
                value.forget()
        self._memory.clear()


@dataclass
class Problem(Remembering):
    """`patterns` holds every distinct row of features, those that are only to be predicted included.

    The other arrays have an entry for each row with an outcome. `weight` says how much a row pulls on a
    fit, and `row_count` how much evidence it is against penalties and leaf sizes.
    """

    patterns: Floats
    pattern: Ints
    outcome: Floats
    binary: bool
    weight: Floats
    row_count: float
    cluster: Ints
    treatments: int  # So many of the first features are indicators of arms.
    design_effect: float = 1.0  # That of the outcome's mean.

    @classmethod
    def of(
        cls,
        patterns: Floats,
        pattern: Ints,
        outcome: Floats,
        *,
        binary: bool,
        weight: Floats,
        cluster: Ints,
        treatments: int = 0,
    ) -> "Problem":
        count = 1 / (effect := design_effect(outcome, weight, cluster))
        scaled = weight * (count / weight.mean())
        return cls(patterns, pattern, outcome, binary, scaled, count, cluster, treatments, effect)

    def between(self, columns: Floats) -> Floats:
        """For columns by pattern, the share of each that lies between clusters, if that matters."""
        if self.design_effect == 1:
            return np.zeros(columns.shape[1])
        return between_shares(columns[self.pattern], self.weight, self.cluster)

    def inflation(self, between: Floats) -> Floats:
        """How many times the rows' count overstates the evidence on terms with these shares between clusters."""
        return np.maximum(self.row_count * (1 + (self.design_effect - 1) * between), 1).round(9)

    @property
    def within_clusters(self) -> "Problem":
        """For a learner that heeds `inflation`. A slope within clusters is far better known than the mean."""

        def compute() -> Problem:
            least = self.between(self.patterns[:, self.treatments :]).min(initial=1)
            count = 1 / (1 + (self.design_effect - 1) * least)
            return replace(self, weight=self.weight * (count / self.row_count), row_count=count)

        return self if self.design_effect == 1 else self.remember("within clusters", compute)

    def totals_of(self, rows: Bools) -> Totals:
        return Totals(
            *sum_by_pattern(self.pattern, self.outcome, self.weight, rows, len(self.patterns), self.row_count)
        )

    @cached_property
    def totals(self) -> Totals:
        return self.totals_of(np.ones(len(self.outcome), bool))

    @cached_property
    def unit(self) -> tuple[float, float]:
        """A continuous outcome's mean and SD."""
        return (0.0, 1.0) if self.binary else (float(self.outcome.mean()), float(self.outcome.std()))

    @property
    def standardised(self) -> "Problem":
        centre, spread = self.unit
        return self.remember("standardised", lambda: replace(self, outcome=(self.outcome - centre) / spread))

    @cached_property
    def main_effects_of(self) -> Callable[[Floats], Floats]:
        return with_intercept(self.patterns)

    @property
    def main_effects(self) -> Floats:
        return self.remember("main effects", lambda: self.main_effects_of(self.patterns))


def with_intercept(columns: Floats) -> Callable[[Floats], Floats]:
    """From features to an intercept and the features, on one scale to keep the equations well conditioned."""
    centre, spread = columns.mean(axis=0), columns.std(axis=0)
    spread[spread == 0] = 1

    def design_of(features: Floats) -> Floats:
        design = np.ones((len(features), 1 + len(centre)))
        np.subtract(features, centre, out=design[:, 1:])
        design[:, 1:] /= spread
        return design

    return design_of


@dataclass
class Split(Remembering):
    """A problem's rows, dealt into folds."""

    problem: Problem
    folds: Folds

    @cached_property
    def blocks(self) -> int:
        """Both the Super Learner's folds and a learner's own folds are unions of these blocks."""
        return math.lcm(self.folds.count, INNER_FOLDS)

    @cached_property
    def block(self) -> Ints:
        return self.folds.turn % self.blocks

    def training(self, fold: int | None = None) -> "Training":
        """All rows, or all but those of one fold."""
        return self.without(frozenset(() if fold is None else range(fold, self.blocks, self.folds.count)))

    def without(self, blocks: frozenset[int]) -> "Training":
        return self.remember(("training", blocks), lambda: Training(self, blocks))

    def only(self, blocks: frozenset[int]) -> "Training":
        return self.without(frozenset(range(self.blocks)) - blocks)


@dataclass
class Training(Remembering):
    split: Split
    left_out: frozenset[int]

    @property
    def problem(self) -> Problem:
        return self.split.problem

    @cached_property
    def rows(self) -> Bools:
        kept = np.ones(self.split.blocks, bool)
        kept[list(self.left_out)] = False
        return kept[self.split.block]

    @cached_property
    def totals(self) -> Totals:
        return self.problem.totals_of(self.rows)

    @cached_property
    def outcomes(self) -> int:
        """The number of different outcomes, up to two."""
        outcome = self.problem.outcome[self.rows]
        return len(outcome) and 1 + int(outcome.min() < outcome.max())

    def of(self, problem: Problem) -> "Training":
        """The same rows of a problem that was made from this one."""
        split = self.split.remember(("of", id(problem)), lambda: Split(problem, self.split.folds))
        return split.without(self.left_out)

    def inner_splits(self) -> list[tuple["Training", "Training"]]:
        """Folds for a learner's own cross-validation: what to fit on, and what is held out.

        With ten outer folds these are the other nine, so each fit serves two outer folds.
        """
        split = self.split
        used = split.remember("used blocks", lambda: frozenset(np.unique(split.block).tolist()))
        splits = []
        for fold in range(INNER_FOLDS):
            held = frozenset(range(fold, split.blocks, INNER_FOLDS)) - self.left_out
            if held & used and used - held - self.left_out:
                splits.append((split.without(self.left_out | held), split.only(held)))
        return splits


Predictor = Callable[[Floats], Floats]  # From rows of features to their expected outcomes.
Learner = Callable[[Training, Stream], Predictor]
# From features (layers, rows, width), and each row's cluster, to predictions (layers, rows) by fits that did not
# see that cluster.
HeldOut = Callable[[Floats, Ints], Floats]
