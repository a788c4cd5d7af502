"""One writer at a time in a folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from paribus.core.errors import PlanError
from paribus.core.wording import printable


@contextmanager
def locked(folder: Path, writer: str, seconds_to_wait: float = 0) -> Iterator[None]:
    """Make the folder, and keep out other writers of this kind. Readers take no lock.

    The operating system holds the lock, so it ends with the process however that ends.
    """
    from filelock import FileLock, Timeout

    path = folder / f".{writer}.lock"
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(path, timeout=seconds_to_wait))
        except Timeout:
            raise PlanError(
                f"Another {writer} is writing in {printable(str(folder))}.\nWait for it to end, or name another folder."
            ) from None
        except OSError:  # A read-only folder can still be read, and a write there fails with its own message.
            pass
        else:
            held.callback(_remove, path)
        yield


def _remove(path: Path) -> None:
    """While it is still held: filelock starts again if the file that it locked has been removed."""
    with suppress(OSError):  # Windows removes no open file.
        path.unlink()
