"""The one way in which work is spread over cores and its progress is reported."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Takes results as they come, their number and a label; hands the results on.
Tracker = Callable[[Iterable[Any], int, str], Iterable[Any]]


@functools.cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  The kernels use SciPy's BLAS, which must be loaded to be limited.

    return ThreadpoolController()


def one_blas_thread() -> Any:
    """A context in which BLAS sums in one order, whatever the number of workers."""
    return _thread_pools().limit(limits=1)


@dataclass(frozen=True)
class Workers:
    count: int = 1
    track: Tracker | None = None

    def map(
        self, task: Callable[[Item], Outcome], items: Sequence[Item], label: str, *, threads: bool = False
    ) -> list[Outcome]:
        """Results in the order of the items. Threads suit tasks that spend their time in kernels."""
        results: Iterable[Outcome]
        if self.count == 1 or len(items) == 1:
            results = map(task, items)
        else:
            from joblib import Parallel, delayed

            pool = Parallel(self.count, prefer="threads" if threads else None, return_as="generator")
            results = pool(delayed(task)(item) for item in items)
        return list(self.track(results, len(items), label) if self.track else results)
