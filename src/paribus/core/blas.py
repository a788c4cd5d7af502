"""BLAS on one thread while any analysis runs, and as it was afterwards."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

_LARGE_BLOCK = 30_000_000


@functools.cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  The kernels use SciPy's BLAS, which must be loaded to be limited.

    # Once glibc has freed a block this large, it reuses smaller ones and stops faulting fresh pages in for each array.
    np.empty(_LARGE_BLOCK, np.uint8)
    return ThreadpoolController()


class _SharedLimit:
    """Most builds of BLAS have one setting for the process, which only the thread that changed it may restore.

    Analyses in several threads end in any order, so a thread of its own holds it from the first to the last.
    """

    def __init__(self) -> None:
        self._turn, self._users = threading.Lock(), 0
        self._is_set, self._is_over = threading.Event(), threading.Event()

    def __enter__(self) -> None:
        with self._turn:
            if not self._users:
                self._is_set.clear()
                self._is_over.clear()
                self._holder = threading.Thread(target=self._hold, args=[_thread_pools()], daemon=True)
                self._holder.start()
                self._is_set.wait()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._turn:
            self._users -= 1
            if not self._users:
                self._is_over.set()
                self._holder.join()

    def _hold(self, pools: Any) -> None:
        try:
            with pools.limit(limits=1):
                self._is_set.set()
                self._is_over.wait()
        finally:  # Nobody may wait for a limit that could not be set.
            self._is_set.set()


_shared_limit = _SharedLimit()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context in which BLAS sums in one order, whatever the number of workers."""
    with _shared_limit, _thread_pools().limit(limits=1):  # The second is for builds with a setting for each thread.
        yield
