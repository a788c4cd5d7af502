"""The memory that this process may use. Running short only refuses or slows, so no result depends on the machine."""

import contextlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from paribus.core.errors import DataError

_WORTH_CHECKING = 10**8  # Bytes.
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_ADVICE = "Group the confounders' levels, drop interactions, or run it with more memory."


def has_room_for(values: int) -> bool:
    """`values` is the number of floats that will be held at once."""
    return 8 * values <= _WORTH_CHECKING or 8 * values <= memory_left()


def refuse_if_short_of_memory(what: str, values: int) -> None:
    if not has_room_for(values):
        raise DataError(
            f"{what} is too large: it needs about {8 * values / 1e9:.1f} GB of memory, and there is room for "
            f"{max(memory_left(), 0) / 1e9:.1f} GB.\n{_ADVICE}"
        )


@contextlib.contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    """What is needed is known only roughly beforehand."""
    try:
        yield
    except MemoryError:
        raise DataError(f"The analysis is too large: it ran out of memory.\n{_ADVICE}") from None


def memory_left() -> int:
    """In bytes, under the limits of the machine, of a container or batch job, and of ulimit."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    left = [min([psutil.virtual_memory().total + psutil.swap_memory().total, *_group_limits()]) - used.rss]
    if psutil.LINUX:
        for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                left.append(limit - size)
    return min(left)


def _group_limits() -> Iterator[int]:
    """Those of Linux's control groups, in either version: the process's own group and each one above it."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, own = line.split(":", 2)
        if controllers in ("", "memory"):
            for group in (PurePosixPath(own), *PurePosixPath(own).parents):
                folder = _GROUPS / controllers / group.relative_to("/")
                with contextlib.suppress(OSError, ValueError):  # No such file, or "max".
                    yield int((folder / ("memory.limit_in_bytes" if controllers else "memory.max")).read_text())
