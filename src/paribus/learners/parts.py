"""A large cohort in random parts that are learned one at a time, so that memory is bounded and time is linear."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.cached import cached_property
from paribus.core.streams import Stream
from paribus.learners.problem import Problem, collapse

MOST_ROWS = 100_000
_MOST_VALUES, _FEWEST_ROWS = 10_000_000, 25_000  # With many features a part has fewer rows.
_SCARCE = 1 / 8  # A kind of row is lent to other parts until it makes up this share of each, or all have all of it.


@dataclass(frozen=True)
class Target:
    """What a model is to learn. `features` has a layer for each setting of the treatment, or just one."""

    features: Floats
    layer: Ints  # The layer that each row was seen in.
    outcome: Floats
    known: Bools  # The rows that have an outcome. The others are only predicted.
    binary: bool
    weight: Floats
    cluster: Ints

    @property
    def parts(self) -> int:
        rows, width = len(self.outcome), int(self.features.shape[2])
        return math.ceil(rows / min(MOST_ROWS, max(_MOST_VALUES // max(width, 1), _FEWEST_ROWS)))

    def take(self, rows: Ints) -> "Target":
        layer, outcome, known = self.layer[rows], self.outcome[rows], self.known[rows]
        features = self.features.take(rows, axis=1)
        return Target(features, layer, outcome, known, self.binary, self.weight[rows], self.cluster[rows])

    @cached_property
    def problem(self) -> Problem:
        (layers, rows, width), known = self.features.shape, self.known
        patterns, pattern = collapse(self.features.reshape(layers * rows, width))
        return Problem.of(
            patterns,
            pattern.reshape(layers, rows)[self.layer[known], np.flatnonzero(known)],
            self.outcome[known],
            binary=self.binary,
            weight=self.weight[known],
            cluster=self.cluster[known],
            treatments=layers - 1,
        )

    def forget(self) -> None:
        if problem := vars(self).pop("problem", None):
            problem.forget()


@dataclass(frozen=True)
class Part:
    """Its own rows come first, and then those that it borrows only to learn from."""

    used: Ints  # Their places in the cohort.
    owned: int
    stream: Stream
    odds: Floats | None = None  # By layer: how many times more common borrowing has made events than non-events.

    def corrected(self, predictions: Floats) -> Floats:
        """By Bayes' rule, as after sampling cases and controls."""
        return predictions if self.odds is None else predictions / (predictions + (1 - predictions) * self.odds)


def divide(target: Target, stream: Stream) -> Iterator[Part]:
    """A rare arm or event is shared among the parts, since a tenth of it could be too little to learn from."""
    (layers, rows, _), count = target.features.shape, target.parts
    if count == 1:
        yield Part(np.arange(rows), rows, stream)
        return
    kind = np.where(target.known, 2 * target.layer + target.binary * (target.outcome == 1), 2 * layers)
    shuffled = stream.child("parts").generator().permutation(rows)
    home = np.empty(rows, np.int64)
    sizes = np.bincount(kind, minlength=2 * layers + 1)
    for one, size in enumerate(sizes):
        home[shuffled[kind[shuffled] == one]] = np.arange(size) % count
    reach = np.clip(_SCARCE * rows // np.maximum(sizes, 1), 1, count)  # The parts that each row of a kind serves.
    reach[-1] = 1
    odds = reach[1::2] / reach[:-1:2] if target.binary else None
    for index in range(count):
        distance = (home - index) % count
        own = np.flatnonzero(distance == 0)
        used = np.append(own, np.flatnonzero((distance > 0) & (distance < reach[kind])))
        yield Part(used, len(own), stream.child("part", index), odds)
