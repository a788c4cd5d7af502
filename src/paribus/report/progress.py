"""Progress, in a terminal or a notebook, and word of compilation."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event

from paribus.core.compiled import is_ours
from paribus.core.parallel import Tracker
from paribus.core.wording import quote

_SECONDS_BETWEEN_UPDATES = 1


class _Compiling(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, started: Any) -> None:
        if not _Compiling.announced and is_ours(started):
            _Compiling.announced = True
            print(
                "Compiling on first use. This can take a minute, and later runs skip it.", file=sys.stderr, flush=True
            )

    def on_end(self, ended: Any) -> None:
        pass


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def announce(analysis: str, forecast: str) -> None:
    say(f"Analysis {quote(analysis)}: {forecast}")


def _track(results: Iterable[Any], total: int, label: str) -> Iterator[Any]:
    from rich.console import Console
    from rich.progress import track

    yield from track(results, label, total, console=Console(stderr=True), transient=True)


class _NotebookLine:
    """One line of a cell's output, which appears only if the work lasts. rich's bars would need ipywidgets."""

    def __init__(self) -> None:
        self._started = self._updated = time.monotonic()
        self._output: Any = None

    def track(self, results: Iterable[Any], total: int, label: str) -> Iterator[Any]:
        for done, result in enumerate(results, 1):
            if time.monotonic() - self._updated >= _SECONDS_BETWEEN_UPDATES:
                self._show(f"{label}: {done / total:.0%}")
            yield result

    def finish(self) -> None:
        if self._output is not None:
            self._show(f"Ran for {time.monotonic() - self._started:,.0f} s.")

    def _show(self, text: str) -> None:
        from IPython.display import display

        if self._output is None:
            self._output = display({"text/plain": text}, raw=True, display_id=True)
        else:
            self._output.update({"text/plain": text}, raw=True)
        self._updated = time.monotonic()


def _is_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@contextmanager
def reporting(wanted: bool) -> Iterator[Tracker | None]:
    """Progress is shown only where someone watches."""
    if not wanted:
        yield None
        return
    with event.install_listener("numba:compile", _Compiling()):
        if threading.current_thread() is not threading.main_thread():  # A bar takes over the process's streams.
            yield None
        elif _is_notebook():
            line = _NotebookLine()
            try:
                yield line.track
            finally:
                line.finish()
        else:
            yield _track if sys.stderr is not None and sys.stderr.isatty() else None
