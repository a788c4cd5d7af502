"""Stratified folds that keep clusters whole."""

from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Bools, Ints, stable_order
from paribus.core.cached import cached_property
from paribus.core.compiled import kernel
from paribus.core.streams import Stream


@dataclass(frozen=True)
class Folds:
    count: int
    turn: Ints  # For each row, the place of its cluster in the deal.

    @cached_property
    def of_row(self) -> Ints:
        return self.turn % self.count


def deal(count: int, cluster: Ints, traits: list[Bools], stream: Stream) -> Folds:
    """Shuffle the clusters, sort them by the traits that they hold, and deal them out like cards.

    The strata are in Gray-code order, so the holders of each of the first two traits are dealt in one run
    and a handful of them fall into different folds.
    """
    clusters = int(cluster.max()) + 1
    stratum = np.zeros(clusters, np.int64)
    for trait in traits:
        _split(stratum, cluster, trait)
    shuffled = stable_order(stream.generator().permutation(clusters))
    order = shuffled[stable_order(stratum[shuffled])]
    return Folds(min(count, clusters), stable_order(order)[cluster])


@kernel
def _split(stratum: Ints, cluster: Ints, trait: Bools) -> None:
    holds = np.zeros(len(stratum), np.int64)
    for row in range(len(cluster)):
        holds[np.uint64(cluster[row])] |= trait[row]
    for one in range(len(stratum)):
        stratum[one] = 2 * stratum[one] + (holds[one] ^ (stratum[one] & 1))
