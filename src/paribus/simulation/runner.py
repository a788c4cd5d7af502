"""Running the replicates that are still to do: here, on all cores, or on a Dask cluster."""

import itertools
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from importlib.metadata import version

import numpy as np

from paribus.core.errors import PlanError
from paribus.core.parallel import SECONDS_WORTH_PROCESSES, Workers
from paribus.core.wording import printable, quote
from paribus.simulation.replicates import Chunk, Job

_SECONDS_IN_CHUNK = 2.0
_MOST_IN_CHUNK = 1_000
_CHUNKS_PER_WORKER = 8
_SECONDS_TO_CONNECT = 10


def run(job: Job, replicates: int, done: list[Chunk], workers: Workers, scheduler: str | None) -> Iterator[Chunk]:
    """The chunks as they finish. How they are cut depends on the machine; no replicate's numbers do."""
    left = np.ones(replicates, bool)
    for chunk in done:
        left[chunk.replicates.start : chunk.replicates.stop] = False
    if not left.any():
        return
    first, started = int(np.argmax(left)), time.perf_counter()
    timed = job.run(range(first, first + 1))
    seconds, left[first] = time.perf_counter() - started, False
    yield timed

    size = int(
        np.clip(min(_SECONDS_IN_CHUNK / seconds, left.sum() / (_CHUNKS_PER_WORKER * workers.count)), 1, _MOST_IN_CHUNK)
    )
    edges = np.flatnonzero(np.diff(left, prepend=False, append=False)).reshape(-1, 2).tolist()
    parts = [range(start, min(start + size, end)) for begin, end in edges for start in range(begin, end, size)]
    if scheduler is not None:
        chunks = _on_cluster(job, parts, scheduler)
    else:
        chunks = (workers if seconds * left.sum() > SECONDS_WORTH_PROCESSES else Workers()).as_finished(job.run, parts)
    yield from workers.tracked(chunks, len(parts), "Simulating")


def _on_cluster(job: Job, parts: list[range], scheduler: str) -> Iterable[Chunk]:
    try:
        from distributed import Client, KilledWorker, as_completed
    except ImportError:
        raise PlanError('A scheduler needs Dask.\nInstall it with pip install "paribus[dask]".') from None
    try:
        client = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError):
        raise PlanError(
            f"No Dask scheduler answers at {quote(scheduler)}.\nCheck its address and that it runs."
        ) from None
    with client:
        # As a task's result the job can be made again if its worker is lost, which scattered data cannot.
        shared = client.submit(lambda: job, pure=False)
        waiting = (client.submit(_run_there, shared, part, version("paribus"), pure=False) for part in parts)
        running = as_completed(
            list(itertools.islice(waiting, max(64, 4 * sum(client.nthreads().values())))), loop=client.loop
        )
        for future in running:
            try:
                chunk = future.result()
            except (KilledWorker, OSError, ImportError, CancelledError) as error:
                raise PlanError(
                    f"The cluster could not go on: {printable(repr(error)[:200])}.\n"
                    "Check that it runs, with paribus on each worker. With a folder, the same command resumes."
                ) from None
            running.update(list(itertools.islice(waiting, 1)))
            yield chunk


def _run_there(job: Job, part: range, wanted: str) -> Chunk:
    if version("paribus") != wanted:
        raise PlanError(f"A worker has paribus {version('paribus')}, and not {wanted}.\nInstall one version on all.")
    return job.run(part)
