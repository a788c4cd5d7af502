"""The nonparametric bootstrap of whole clusters, with percentile intervals."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.blas import one_blas_thread
from paribus.core.errors import ParibusError
from paribus.core.notes import Note
from paribus.core.parallel import Workers
from paribus.core.records import Uncertainty
from paribus.core.streams import Stream, tally
from paribus.inference.contrasts import Contrast

# The whole pipeline, from the rows of a resample to its parameters.
Pipeline = Callable[[Ints, Stream], Floats]
# The same for many resamples, from how often each drew each cluster. NaN leaves a resample to the pipeline.
Shortcut = Callable[[Floats], Floats]

_BATCHES = 100
_DRAWS_IN_CACHE = 50_000
_BATCHES_WORTH_THREADS = 8


@dataclass(frozen=True)
class Resamples:
    values: Floats  # An entry for each resample that succeeded.
    failures: Counter[Note]


def draw(clusters: int, resamples: range, stream: Stream) -> Floats:
    """How often each resample draws each cluster. Each has its own stretch of the stream, however they are batched."""
    generator = stream.generator()
    generator.bit_generator.advance(resamples.start * clusters)  # type: ignore[attr-defined]
    return tally(generator.random((len(resamples), clusters)))


def rows_drawn(cluster: Ints, times: Floats) -> Ints:
    return np.repeat(np.arange(len(cluster)), times.astype(np.int64)[cluster])


def bootstrap(
    pipeline: Pipeline, cluster: Ints, resamples: int, stream: Stream, workers: Workers, shortcut: Shortcut | None
) -> Resamples:
    clusters, of_rows = int(cluster.max()) + 1, stream.child("rows")

    def one(index: int) -> Floats | Note:
        rows = rows_drawn(cluster, draw(clusters, range(index, index + 1), of_rows)[0])
        try:
            return pipeline(rows, stream.child("fits", index))
        except ParibusError as error:
            return error.finding

    def batch(indices: Ints) -> list[Floats | Note]:
        with one_blas_thread():
            return [one(index) for index in indices.tolist()]

    values, left = [], np.arange(resamples)
    if shortcut is not None:
        size = max(1, _DRAWS_IN_CACHE // len(cluster))
        parts = [range(resamples)[first : first + size] for first in range(0, resamples, size)]
        quick = workers if len(parts) >= _BATCHES_WORTH_THREADS else Workers()
        done = np.concatenate(
            quick.map(lambda part: shortcut(draw(clusters, part, of_rows)), parts, "Bootstrap", threads=True)
        )
        finished = np.isfinite(done).all(axis=(1, 2))
        values, left = [done[finished]], left[~finished]
    failures: Counter[Note] = Counter()
    if left.size:
        batches = np.array_split(left, min(left.size, _BATCHES))
        few = shortcut is not None and left.size < _BATCHES  # Not worth starting processes for.
        for outcomes in (Workers() if few else workers).map(batch, batches, "Bootstrap"):
            failures.update(outcome for outcome in outcomes if isinstance(outcome, Note))
            values += [outcome[None] for outcome in outcomes if not isinstance(outcome, Note)]
    return Resamples(np.concatenate(values) if values else np.empty(0), failures)


def percentile(contrast: Contrast, draws: Floats, level: float) -> Uncertainty:
    """From sorted draws. A ratio of 0 or infinity keeps its place; an undefined one counts against both limits."""
    far = 1e300  # Interpolating between infinities would give NaN.
    low = high = draws
    if not (finite := math.isfinite(draws[0]) and math.isfinite(draws[-1])):
        low, high = (np.sort(np.nan_to_num(draws, nan=side, neginf=-far, posinf=far)) for side in (-far, far))
    tail = max((len(draws) + 1) * (1 - level) / 2 - 1, 0)
    place, part = int(tail), tail % 1
    lower = contrast.report(float(low[place] + part * (low[place + 1] - low[place])))
    upper = contrast.report(float(high[-1 - place] + part * (high[-2 - place] - high[-1 - place])))
    deviations = draws - draws.sum() / len(draws) if finite else None
    se = None if deviations is None else math.sqrt(deviations @ deviations / (len(draws) - 1))
    if contrast.arm is not None:
        return Uncertainty(se, lower, upper)
    beyond = int(min(low.searchsorted(0, "right"), len(high) - high.searchsorted(0)))
    return Uncertainty(se, lower, upper, min(1.0, 2 * (beyond + 1) / (len(draws) + 1)))
