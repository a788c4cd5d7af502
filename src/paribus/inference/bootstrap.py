"""The nonparametric bootstrap of whole clusters, with percentile intervals."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.errors import ParibusError
from paribus.core.parallel import Workers, one_blas_thread
from paribus.core.records import Uncertainty
from paribus.core.streams import Stream
from paribus.inference.contrasts import Contrast

# The whole pipeline, from the rows of a resample to its parameters.
Pipeline = Callable[[Ints, Stream], Floats]

_BATCHES = 100


@dataclass(frozen=True)
class Resamples:
    values: Floats  # A row for each resample that succeeded.
    failures: Counter[str]


def resample_rows(cluster: Ints, stream: Stream) -> Ints:
    clusters = int(cluster.max()) + 1
    times = np.bincount(stream.generator().integers(clusters, size=clusters), minlength=clusters)
    return np.repeat(np.arange(len(cluster)), times[cluster])


def bootstrap(
    pipeline: Pipeline, cluster: Ints, resamples: int, stream: Stream, workers: Workers, label: str
) -> Resamples:
    def one(index: int) -> Floats | str:
        try:
            return pipeline(resample_rows(cluster, stream.child("rows", index)), stream.child("fits", index))
        except ParibusError as error:
            return str(error).partition("\n")[0]

    def batch(indices: Ints) -> list[Floats | str]:
        with one_blas_thread():
            return [one(index) for index in indices.tolist()]

    batches = np.array_split(np.arange(resamples), min(resamples, _BATCHES))
    outcomes = [outcome for some in workers.map(batch, batches, label) for outcome in some]
    values = np.array([outcome for outcome in outcomes if not isinstance(outcome, str)])
    return Resamples(values, Counter(outcome for outcome in outcomes if isinstance(outcome, str)))


def percentile(contrast: Contrast, values: Floats, level: float) -> Uncertainty:
    """A ratio of 0 or infinity takes its place in the order. One that is undefined counts against both limits."""
    with np.errstate(all="ignore"):
        draws = contrast.of(values)
    far = 1e300  # Interpolating between infinities would give NaN.
    low, high = (
        np.nan_to_num(draws, nan=-far, neginf=-far, posinf=far),
        np.nan_to_num(draws, nan=far, neginf=-far, posinf=far),
    )
    limits = (np.quantile(low, (1 - level) / 2, method="weibull"), np.quantile(high, (1 + level) / 2, method="weibull"))
    lower, upper = (contrast.report(float(limit)) for limit in limits)
    se = float(draws.std(ddof=1)) if np.isfinite(draws).all() else None
    if contrast.arm is not None:
        return Uncertainty(se, lower, upper)
    beyond = int(min(np.sum(low <= 0), np.sum(high >= 0)))
    return Uncertainty(se, lower, upper, min(1.0, 2 * (beyond + 1) / (len(draws) + 1)))
