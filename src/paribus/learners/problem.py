"""A prediction problem, with identical rows collapsed, and the part of it that one fit may see."""

import math
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from paribus.core.arrays import Bools, Floats, Ints, order_by
from paribus.core.clusters import design_effect
from paribus.core.compiled import kernel
from paribus.core.streams import Stream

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
class Problem:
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
    turn: Ints  # The place of the row's cluster in the order in which folds are dealt.
    folds: int
    _memory: dict[Hashable, Any] = field(default_factory=dict)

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
        turn: Ints,
        folds: int,
    ) -> "Problem":
        count = 1 / design_effect(outcome, weight, cluster)
        scaled = weight * (count / weight.mean())
        return cls(patterns, pattern, outcome, binary, scaled, count, cluster, turn, folds)

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Work that folds or learners have in common is done once."""
        if key not in self._memory:
            with self._memory.setdefault(("lock", key), threading.Lock()):
                if key not in self._memory:
                    self._memory[key] = compute()
        value: Value = self._memory[key]
        return value

    @cached_property
    def blocks(self) -> int:
        """Both the Super Learner's folds and a learner's own folds are unions of these blocks."""
        return math.lcm(self.folds, INNER_FOLDS)

    @cached_property
    def block(self) -> Ints:
        return self.turn % self.blocks

    def training(self, fold: int | None = None) -> "Training":
        """All rows, or all but those of one fold."""
        left_out = () if fold is None else range(fold, self.blocks, self.folds)
        return self.without(frozenset(left_out))

    def without(self, blocks: frozenset[int]) -> "Training":
        return Training(self, blocks)

    def totals_of(self, blocks: frozenset[int]) -> "Totals":
        return self.remember(("totals", blocks), lambda: self.without(frozenset(range(self.blocks)) - blocks).totals)

    @cached_property
    def standardised(self) -> tuple["Problem", float, float]:
        """The problem with a continuous outcome at mean 0 and SD 1, and that outcome's own mean and SD."""
        centre, spread = (0.0, 1.0) if self.binary else (float(self.outcome.mean()), float(self.outcome.std()))
        return replace(self, outcome=(self.outcome - centre) / spread, _memory={}), centre, spread

    @cached_property
    def main_effects(self) -> Floats:
        """An intercept and the features, put on one scale to keep the equations well conditioned."""
        return with_intercept(self.patterns)


def with_intercept(columns: Floats) -> Floats:
    design = np.ones((len(columns), 1 + columns.shape[1]))
    scaled = np.subtract(columns, columns.mean(axis=0), out=design[:, 1:])
    spread = np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / len(columns))
    scaled /= np.where(spread > 0, spread, 1)
    return design


@dataclass(frozen=True)
class Totals:
    """Sufficient statistics for each pattern that occurs among some rows."""

    patterns: Ints
    count: Floats
    weight: Floats
    mean: Floats
    within: float  # The weighted squared deviations of the rows from their pattern's mean.
    total_weight: float
    average: float
    sum_of_squares: float


@kernel
def _totals(
    pattern: Ints, outcome: Floats, weight: Floats, rows: Bools, patterns: int, row_count: float
) -> tuple[Ints, Floats, Floats, Floats, float, float, float, float]:
    sums, size, squares = np.zeros((patterns, 3)), 0, 0.0
    for row in range(len(rows)):
        if rows[row]:
            own = np.uint64(pattern[row])
            size += sums[own, 0] == 0
            sums[own, 0] += 1
            sums[own, 1] += weight[row]
            sums[own, 2] += weight[row] * outcome[row]
            squares += weight[row] * outcome[row] ** 2
    present, count, mass, mean = np.empty(size, np.int64), np.empty(size), np.empty(size), np.empty(size)
    place, total_weight, total, between = 0, 0.0, 0.0, 0.0
    for one in range(patterns):
        if sums[one, 0]:
            present[place], count[place], mass[place] = one, sums[one, 0] * row_count, sums[one, 1]
            mean[place] = sums[one, 2] / sums[one, 1]
            total_weight, total = total_weight + sums[one, 1], total + sums[one, 2]
            squares -= sums[one, 2] * mean[place]
            place += 1
    for place in range(size):
        between += mass[place] * (mean[place] - total / total_weight) ** 2
    within = max(squares, 0.0)
    return present, count, mass, mean, within, total_weight, total / total_weight, within + between


@dataclass(frozen=True)
class Training:
    problem: Problem
    left_out: frozenset[int]

    @cached_property
    def rows(self) -> Bools:
        kept = np.ones(self.problem.blocks, bool)
        kept[list(self.left_out)] = False
        return kept[self.problem.block]

    @cached_property
    def totals(self) -> Totals:
        own = self.problem
        return Totals(*_totals(own.pattern, own.outcome, own.weight, self.rows, len(own.patterns), own.row_count))

    @cached_property
    def outcomes(self) -> int:
        """The number of different outcomes, up to two."""
        outcome = self.problem.outcome[self.rows]
        return len(outcome) and 1 + int(outcome.min() < outcome.max())

    def inner_splits(self) -> list[tuple["Training", Totals]]:
        """Folds for a learner's own cross-validation: what to fit on, and what is held out.

        With ten outer folds these are the other nine, so each fit serves two outer folds.
        """
        problem = self.problem
        used = problem.remember("used blocks", lambda: frozenset(np.unique(problem.block).tolist()))
        splits = []
        for fold in range(INNER_FOLDS):
            held = frozenset(range(fold, problem.blocks, INNER_FOLDS)) - self.left_out
            if held & used and used - held - self.left_out:
                splits.append((problem.without(self.left_out | held), problem.totals_of(held)))
        return splits


# Fits on the training rows and predicts the outcome of the patterns asked for.
Learner = Callable[[Training, Ints, Stream], Floats]
