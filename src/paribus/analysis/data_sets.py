"""How many data sets are imputed, and which of them share their learned models.

A doubly robust estimate is insensitive to small changes in its models, so a batch of data sets shares those that were
learned on its first. The more information is missing, the more batches there are.
"""

import itertools
import math
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from paribus.analysis.fit import AnalysisFit
from paribus.analysis.pooled import Pool
from paribus.learners.super_learner import Ensemble
from paribus.spec.analysis import Analysis

_ENDS = (5, 10, 15, 20, 30, 40, 50, 60, 80, 100, 125, 150, 175, 200)  # Of the batches.
PILOT, _WITHOUT_INTERVAL = _ENDS[0], 20
_LATER_BATCHES = 50
_FOR_THE_ESTIMATE = 150  # Times the fraction, this many keep the Monte Carlo error under 0.08 SEs.
_FOR_THE_SE = 1 / (2 * 0.05**2)  # Times its square, this many keep the SE's own within 5%.


@dataclass(frozen=True)
class Batch:
    sets: range
    turn: int  # Its place among the batches.

    def plan_after(self, first: AnalysisFit) -> Analysis:
        """With these numbers of splits into folds, the mean of equal batches is as steady as the first data set."""
        plan, splits = first.analysis.plan, max(one.splits for one in first.quantities)
        fewer = {"repeats": math.ceil(splits / (2 * self.turn + 1))}
        return plan.model_copy(update=fewer) if plan.repeats == "auto" else plan


class SharedModels:
    """Those of a batch. The earliest data set that needs a model learns it, however many are fitted at once."""

    def __init__(self, first: int) -> None:
        self._first, self._finished = first, dict[int, threading.Event]()
        self.learned: dict[Hashable, tuple[int, dict[int, Ensemble]]] = {}  # With the data set that learned each.

    @contextmanager
    def used_by(self, index: int) -> Iterator[None]:
        try:
            yield
        finally:
            self._finished.setdefault(index, threading.Event()).set()

    def ensembles(self, index: int, outcome: int, model: Hashable) -> dict[int, Ensemble]:
        """Those for a data set to use, or an empty place for it to fill."""
        for earlier in range(self._first, index):
            if (outcome, model) in self.learned and self.learned[outcome, model][0] < earlier:
                break
            self._finished.setdefault(earlier, threading.Event()).wait()
        return self.learned.setdefault((outcome, model), (index, {}))[1]


def batches(made: int, wanted: int, sharing: bool) -> list[Batch]:
    """What is left of them. They are the same whether the number wanted was given or found."""
    later = range(_ENDS[-1] + _LATER_BATCHES, wanted, _LATER_BATCHES)
    ends = [end for end in (0, *_ENDS, *later) if end < wanted] if sharing else range(wanted)
    pairs = enumerate(itertools.pairwise([*ends, wanted]))
    return [Batch(range(max(start, made), end), turn) for turn, (start, end) in pairs if end > made]


def one_by_one(work: list[Batch], workers: int) -> list[Batch]:
    """Each data set alone, for threads. The first of a batch goes early, so that the rest need not wait for it."""
    alone = [
        (batch.turn - (workers - 1) * (index == batch.sets.start), Batch(range(index, index + 1), batch.turn))
        for batch in work
        for index in batch.sets
    ]
    return [one for _, one in sorted(alone, key=lambda pair: (pair[0], -pair[1].turn))]


def sets_needed(pools: list[Pool], made: int) -> int:
    """From an upper limit of the largest fraction of missing information, as in von Hippel (2020)."""
    if made < PILOT:
        return PILOT
    shares = [
        (made + 1) * one.pooling.monte_carlo_error**2 / one.variance.value
        for pool in pools
        for one in pool.fit().tabulated
        if one.pooling and one.variance and one.variance.value > 0 and not one.contrast.logarithmic
    ]
    if not shares:
        return max(made, _WITHOUT_INTERVAL)

    def would_do(sets: int) -> bool:
        upper = 1 - (1 - max(shares)) / (1 + max(shares) * math.expm1(1.96 * math.sqrt(2 / sets)))
        return sets >= max(_FOR_THE_ESTIMATE * upper, 1 + _FOR_THE_SE * upper**2)

    # A pilot may overstate the fraction, so it is looked at again on the way.
    within_reach = [sets for sets in _ENDS if made <= sets <= 4 * made]
    return next(filter(would_do, within_reach), within_reach[-1])
