"""The time between two columns of dates. The order of day and month is never guessed."""

import calendar
import datetime
import re
from collections import defaultdict
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from paribus.core.arrays import Floats
from paribus.core.errors import DataError
from paribus.core.wording import quote
from paribus.data.column import locate
from paribus.data.numbers import GAPS, as_text

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:length]: place + 1 for place, name in enumerate(_MONTHS) for length in (3, 4, 9)}
_CLOCK = re.compile(
    r"[t\s,:]+(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*(?:([ap])\.?m\.?)?\s*(?:z|utc|[-+]\d\d:?\d\d)?$",
)
_PART = re.compile(r"([0-9]+)(?:st|nd|rd|th)?|([a-z]+)")
_PACKED = {"ymd": (4, 6), "dmy": (2, 4), "mdy": (2, 4)}  # Where eight digits are cut.
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_STAND_INS = tuple(datetime.date(*day).toordinal() for day in ((1899, 12, 30), (1899, 12, 31), (1900, 1, 1)))
_PLAUSIBLE = (datetime.date(1600, 1, 1).toordinal(), datetime.date(2200, 1, 1).toordinal())
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_FEWEST_BACKWARDS = 5


class _Written(NamedTuple):
    style: str  # Dates of one style must all have one order.
    days: dict[str, float]  # The day under each order that gives a real date.


def days_between(entry: "pd.Series[Any]", exit: "pd.Series[Any]", order: str | None) -> Floats:
    """NaN where a date is missing. A time of day counts if both columns have one, by the local clock."""
    zones = {str(series.dt.tz) for series in (entry, exit) if series.dtype.kind == "M"}
    if len(zones) > 1:
        raise DataError(f"{quote(entry.name)} and {quote(exit.name)} are in different time zones.\nPut both in one.")
    columns = [_Dates(series) for series in (entry, exit)]
    orders = _settle_orders(columns, order)
    first, last = (column.days(orders) for column in columns)
    for column, days in zip(columns, (first, last), strict=True):
        odd = np.isin(days, _STAND_INS) | (days < _PLAUSIBLE[0]) | (days > _PLAUSIBLE[1])
        if odd.any():
            column.refuse(
                int(np.argmax(odd)),
                "which looks like a stand-in and not a real date",
                "Give the date on which the person was last seen, or name it in missing_codes if that is not known.",
            )
    if not all((days % 1 > 0).any() for days in (first, last)):
        first, last = np.floor(first), np.floor(last)
    return np.round((last - first) * 86_400, 3) / 86_400


class _Dates:
    def __init__(self, series: "pd.Series[Any]") -> None:
        self.series = series
        self.written: list[_Written | None] = []
        if series.dtype.kind != "M":
            self.code, texts = pd.factorize(series.map(as_text, na_action="ignore"))
            self.written = [None if text in (*GAPS, "NaT") else _read(text.lower()) for text in texts]

    def days(self, orders: dict[str, str]) -> Floats:
        if self.series.dtype.kind == "M":
            moments = self.series.dt.tz_localize(None).to_numpy("datetime64[ms]")
            days: Floats = (moments - np.datetime64(0, "D")) / np.timedelta64(1, "D") + _EPOCH
            return days
        values = [np.nan if one is None else one.days[orders[one.style]] for one in self.written]
        return np.array([*values, np.nan])[self.code]  # A gap's code is -1.

    def row_of(self, place: int) -> int:
        return int(np.argmax(self.code == place))

    def spell(self, row: int) -> str:
        return (
            f"{quote(self.series.name)} has {quote(as_text(self.series.iloc[row]))} in {locate(self.series.index, row)}"
        )

    def refuse(self, row: int, finding: str, advice: str) -> NoReturn:
        raise DataError(f"Column {self.spell(row)}, {finding}.\n{advice}")


def _settle_orders(columns: list[_Dates], named: str | None) -> dict[str, str]:
    """For each style of date, the one order that fits all those written in it."""
    by_style: dict[str, list[tuple[_Dates, int, dict[str, float]]]] = defaultdict(list)
    for column in columns:
        for place, one in enumerate(column.written):
            if one is not None:
                if not one.days:
                    advice = "Write it as 2010-03-25, or name it in missing_codes if it stands for a gap."
                    column.refuse(column.row_of(place), "which is not a whole date", advice)
                by_style[one.style].append((column, place, one.days))
    if named is not None and not by_style:
        raise DataError("date_order is given, but the dates are not written as text.\nRemove it.")
    fitting = {}
    for style, dates in by_style.items():
        # A year of four digits at the front, or a month's name, leaves nothing to name.
        orders = [named] if named and any(named in days for _, _, days in dates) else list(_ORDERS)
        if named and orders != [named] and style[0] not in "Ymd":
            dates[0][0].refuse(dates[0][0].row_of(dates[0][1]), f"which is not {_ORDERS[named]}", "Check date_order.")
        for column, place, days in dates:
            if not (left := [order for order in orders if order in days]):
                finding = f"which is not {_ORDERS[orders[0]]} as {'date_order says' if named else 'other dates are'}"
                column.refuse(column.row_of(place), finding, "Write all dates alike, best as 2010-03-25.")
            orders = left
        fitting[style] = orders
    settled = {style: orders[0] for style, orders in fitting.items()}
    for style, orders in fitting.items():
        # With two-digit years, nearly any date is also a real one when read backwards, but then not a likely one.
        if "ymd" in orders[1:] and _backwards(columns, settled | {style: "ymd"}) >= _FEWEST_BACKWARDS:
            orders.remove("ymd")
        for column, place, days in by_style[style]:
            if len({days[order] for order in orders}) > 1:
                column.refuse(
                    column.row_of(place),
                    f"and the dates are ambiguous: all could be {' or '.join(_ORDERS[order] for order in orders)}",
                    f"Set date_order to {' or '.join(map(quote, orders))}, or write the dates as 2010-03-25.",
                )
    return settled


def _backwards(columns: list[_Dates], orders: dict[str, str]) -> int:
    return int(np.sum(columns[1].days(orders) < columns[0].days(orders)))


def _read(text: str) -> _Written:
    within_day = 0.0
    if clock := _CLOCK.search(text):
        hour = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
        within_day, text = (hour + (int(clock[2]) + float(clock[3] or 0) / 60) / 60) / 24, text[: clock.start()]
    parts = [digits or word for digits, word in _PART.findall(text)]
    if within_day > 1 or not text[:1].isalnum():
        return _Written("", {})
    if len(parts) == 1 and len(digits := parts[0].zfill(8)) == 8 and len(parts[0]) > 6:
        style = "packed"
        cut = {order: [digits[:first], digits[first:end], digits[end:]] for order, (first, end) in _PACKED.items()}
    elif len(parts) == 3:
        shape = "".join("m" if part.isalpha() else "Y" if len(part) == 4 else "n" for part in parts)
        style = ("d" if shape[:2] == "nm" else "") + shape + "".join(sorted(set(_PART.sub("", text)) - {" "}))
        cut = dict.fromkeys(_ORDERS, parts)
    else:
        return _Written("", {})
    days = {order: _ordinal(**dict(zip(order, fields, strict=True))) for order, fields in cut.items()}
    return _Written(style, {order: day + within_day for order, day in days.items() if day})


def _ordinal(d: str, m: str, y: str) -> int:
    """The day's number, or 0 if there is no such day."""
    month = int(m) if m.isdigit() and len(m) <= 2 else _MONTH_NUMBERS.get(m, 0)
    if not (d.isdigit() and len(d) <= 2 and y.isdigit() and len(y) in (2, 4) and 1 <= month <= 12):
        return 0
    # Only differences are used. A cohort that straddles 1950 with two-digit years is refused as running backwards.
    year = int(y) if len(y) == 4 else int(y) + (1900 if int(y) >= 50 else 2000)
    if year < 1000 or not 1 <= int(d) <= calendar.monthrange(year, month)[1]:
        return 0
    return datetime.date(year, month, int(d)).toordinal()
