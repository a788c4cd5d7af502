"""Compilation of kernels with numba."""

import gc
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that loops vectorise, but NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
# A kernel that others call is then copied into each. If shared, its rounding would depend on which loaded first.
_OPTIONS["forceinline"] = True
_OWN_DIGEST = zlib.crc32(Path(__file__).read_bytes())


def is_ours(compiling: Any) -> bool:
    """Of numba's event, which it raises only when its cache has no compiled copy."""
    return bool(compiling.data["dispatcher"].py_func.__module__.startswith("paribus."))


class _PausingCollection(event.Listener):  # type: ignore[misc]
    """The compiler makes millions of objects, and searching them for garbage would take an eighth of its time."""

    def __init__(self) -> None:
        self._paused: list[bool] = []  # For each kernel that is being compiled. numba has one thread do so at a time.

    def on_start(self, compiling: Any) -> None:
        self._paused.append(is_ours(compiling) and gc.isenabled())
        if self._paused[-1]:
            gc.disable()

    def on_end(self, _: Any) -> None:
        if self._paused and self._paused.pop():
            gc.enable()


event.register("numba:compile", _PausingCollection())


def kernel(function: Function, inline: str = "never") -> Function:
    try:
        return cast(Function, numba.njit(cache=True, inline=inline, **_OPTIONS)(_named_after_imports(function)))
    except RuntimeError:  # No folder is writable: compile for this process alone.
        return cast(Function, numba.njit(inline=inline, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A step of a hot loop. Calling it would count references to each of its arrays."""
    return kernel(function, inline="always")


def is_kept(compiled: Any) -> bool:
    """Whether later processes will find this kernel compiled."""
    return is_jitted(compiled) and compiled.stats.cache_path is not None


def _named_after_imports(function: Function) -> Function:
    """numba's cache goes by a kernel's name and own file, so digests of its imports and our options join the name."""
    digest = _OWN_DIGEST
    for other in (value.py_func for value in list(function.__globals__.values()) if is_jitted(value)):
        if other.__module__ != function.__module__:
            name = f"{other.__module__}.{other.__qualname__}".encode()
            digest = zlib.crc32(Path(other.__code__.co_filename).read_bytes() + name, digest)
    function.__qualname__ += f"_{digest:08x}"
    return function
