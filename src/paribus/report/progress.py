"""Progress bars and word of compilation, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from paribus.core.parallel import Tracker


class _Compiling(event.Listener):  # type: ignore[misc]
    """numba raises this event only when its cache has no compiled copy."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not _Compiling.announced and started.data["dispatcher"].py_func.__module__.startswith("paribus."):
            _Compiling.announced = True
            print(
                "Compiling on first use. This can take a minute, and later runs skip it.", file=sys.stderr, flush=True
            )

    def on_end(self, ended: Any) -> None:
        pass


def _track(results: Iterable[Any], total: int, label: str) -> Iterator[Any]:
    from rich.console import Console
    from rich.progress import track

    yield from track(results, label, total, console=Console(stderr=True), transient=True)


@contextmanager
def reporting(wanted: bool) -> Iterator[Tracker | None]:
    """Bars are drawn only where someone watches: in a terminal or a notebook."""
    if not wanted:
        yield None
        return
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    with event.install_listener("numba:compile", _Compiling()):
        yield _track if watched else None
