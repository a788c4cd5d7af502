"""Levels and lists, as users may give them."""

import datetime
from collections.abc import Iterable, Iterator, KeysView, Sequence, ValuesView
from typing import Annotated, Any

from pydantic import BeforeValidator


def plain(value: Any) -> Any:
    """NumPy and pandas values as the Python values that they hold, and a date as its text."""
    if isinstance(value, datetime.date):
        return str(value).removesuffix(" 00:00:00")
    return value.tolist() if hasattr(value, "tolist") else value


def as_tuple(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, str) or not isinstance(value, Iterable):
        return (value,)
    if isinstance(value, set | frozenset):
        return tuple(sorted(value, key=str))
    return tuple(value) if isinstance(value, list | range | KeysView | ValuesView | Iterator) else value


Level = Annotated[bool | int | float | str, BeforeValidator(plain)]
Levels = Annotated[Sequence[Level], BeforeValidator(as_tuple)]
Names = Annotated[Sequence[str], BeforeValidator(as_tuple)]
