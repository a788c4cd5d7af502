"""Columns of dates, and the time between them. The order of day and month is never guessed.

The parsers of dateutil and pandas swap day and month where the order asked for fails, and complete a partial date.
"""

import datetime
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from paribus.columns.codes import distinct_values
from paribus.columns.column import locate
from paribus.columns.numbers import MISSING_TEXTS, Texts, as_text, is_number
from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.errors import DataError
from paribus.core.wording import quote

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:length]: place + 1 for place, name in enumerate(_MONTHS) for length in (3, 4, 9)}
_CLOCK = re.compile(
    r"(?:[t\s,:]+(?=\d{1,2}:)|t(?=\d{6})|(?<=\d{4})\s(?=\d\d\.\d\d$))(\d{1,2})[:.]?(\d\d)(?::?(\d\d(?:\.\d+)?))?"
    r"\s*(?:([ap])\.?m\.?)?\s*(?:z|utc|[a-z]{2,3}t|[-+]\d\d(?::?\d\d)?)?$",
)
_MISSING = {*MISSING_TEXTS, "NaT"}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,\s]+")
_PART = re.compile(r"([0-9]+)(?:st|nd|rd|th)?|([a-z]+)")
_PACKED = {"ymd": (4, 6), "dmy": (2, 4), "mdy": (2, 4)}  # Where eight digits are cut.
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_STAND_INS = tuple(datetime.date(*day).toordinal() for day in ((1899, 12, 30), (1899, 12, 31), (1900, 1, 1)))
_PLAUSIBLE = (datetime.date(1600, 1, 1).toordinal(), datetime.date(2200, 1, 1).toordinal())
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_FEWEST_BACKWARDS = 5
_MOST_MONTHS = 120
_ROWS_TRIED = 1_000
_PACKED_RANGE = (19_000_101, 21_001_231)
_MOST_STAND_INS, _FEWEST_REAL, _FAR_IN_DAYS = 3, 5, 3_000


class _Written(NamedTuple):
    style: str  # Dates of one style must all have one order.
    days: dict[str, int]  # The day under each order that gives a real date.


def time_between(entry: "pd.Series[Any]", exit: "pd.Series[Any]", order: str | None, unit: str) -> Floats:
    """NaN where a date is missing. A time of day counts if both columns mostly have one, by the local clock."""
    entry, exit = _without_arrow(entry), _without_arrow(exit)
    zones = {str(series.dt.tz) for series in (entry, exit) if series.dtype.kind == "M"}
    if len(zones) > 1:
        raise DataError(f"{quote(entry.name)} and {quote(exit.name)} are in different time zones.\nPut both in one.")
    columns = [_Dates(series) for series in (entry, exit)]
    if order is not None and not any(one for column in columns for one in column.written):
        raise DataError("date_order is given, but the dates are not written as text.\nRemove it.")
    orders = _settle_orders(columns, order, spans=True)
    first, last = (column.days(orders) for column in columns)
    _refuse_stand_ins(entry, first)
    _refuse_stand_ins(exit, last)
    if unit in ("days", "weeks"):
        return days_between(first, last) / (7 if unit == "weeks" else 1)
    first, last = _on_one_clock(first, last)
    known = ~np.isnan(last - first)
    time = np.full(len(known), np.nan)
    time[known] = _anniversaries(first[known] - _EPOCH, last[known] - _EPOCH, 12 if unit == "years" else 1)
    return time


def days_between(first: Floats, last: Floats) -> Floats:
    first, last = _on_one_clock(first, last)
    return np.round((last - first) * 86_400, 3) / 86_400


def _on_one_clock(first: Floats, last: Floats) -> tuple[Floats, Floats]:
    whole = np.floor(first), np.floor(last)
    are_timed = all(2 * np.sum(days > own) > np.sum(days > 0) for days, own in zip((first, last), whole, strict=True))
    return (first, last) if are_timed else whole


def read_days(
    series: "pd.Series[Any]", others: "Callable[[], list[pd.Series[Any]]]", order: str | None, all_real: bool
) -> Floats:
    """Each date's `day_number`. If it takes more to tell day from month, the dates among `others` are looked at."""
    dates = _Dates(_without_arrow(series))
    for place, one in enumerate(dates.written):
        if one and one.days and "Y" not in one.style:
            dates.refuse(place, "which does not show its century", "Write the dates as 2010-03-25.")
    try:
        orders = _settle_orders([dates], order)
    except DataError:
        orders = _settle_orders([dates, *(_Dates(other) for other in others() if holds_dates(other))], order)
    days = dates.days(orders)
    if not all_real:
        _refuse_stand_ins(series, days)
    return days


def holds_dates(series: "pd.Series[Any]") -> bool:
    """Whether most of its cells are dates, stored or written out."""
    if series.dtype.kind in "iufbmc":
        return False
    rows = np.flatnonzero(series.notna())
    texts = [
        text for text in map(as_text, series.iloc[rows[:: 1 + len(rows) // _ROWS_TRIED]]) if text not in MISSING_TEXTS
    ]
    return 2 * sum(not is_number(text) and is_date(text) for text in texts) > len(texts)


def unpacked(numbers: Floats) -> Texts | None:
    """Numbers such as 20100325 as text, if most are dates. Their differences would not be days."""
    low, high = _PACKED_RANGE
    if 2 * np.sum((numbers >= low) & (numbers <= high)) <= np.sum(~np.isnan(numbers)):
        return None
    place, distinct = pd.factorize(numbers)
    texts = [f"{digits[:4]}-{digits[4:6]}-{digits[6:]}" for digits in map(as_text, distinct.tolist())]
    return np.array([*texts, None], object)[place] if 2 * sum(map(is_date, texts)) > len(texts) else None


def day_number(moment: datetime.datetime) -> float:
    return (moment.replace(tzinfo=None) - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1) + _EPOCH


def as_moments(days: Floats) -> Any:
    return np.round((days - _EPOCH) * 86_400_000).astype("timedelta64[ms]") + np.datetime64(0, "ms")


def refuse_unclear_unit(entry: "pd.Series[Any]", exit: "pd.Series[Any]", horizon: float) -> None:
    """Stata counts %tm dates in months, so a short horizon for such dates is unlikely to be meant in days."""
    monthly = (series.dtype.kind == "M" and (series.dropna().dt.day == 1).all() for series in (entry, exit))
    if horizon <= _MOST_MONTHS and all(monthly):
        raise DataError(
            f"{quote(entry.name)} and {quote(exit.name)} are whole months, and whether the horizon {horizon:g} is in "
            'days cannot be told.\nAdd unit = "months", "years" or "days" to the outcome, with horizon in that unit.'
        )


def _without_arrow(series: "pd.Series[Any]") -> "pd.Series[Any]":
    """Arrow's dates lack most of the methods of pandas' own."""
    if not (isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind == "M"):
        return series
    moments = series.array.__arrow_array__().to_pandas(date_as_object=False)
    return pd.Series(moments.array, series.index, name=series.name)


def _anniversaries(first: Floats, last: Floats, months: int) -> Floats:
    """The periods of so many calendar months between two days, so that an anniversary is a whole number."""

    def month_of(days: Floats) -> Ints:
        return np.floor(days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)

    def start_of(month: Ints) -> Ints:
        return month.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)

    def after(periods: Ints) -> Floats:
        month = month_of(first) + periods * months
        day = np.minimum(start_of(month) + np.floor(first) - start_of(month_of(first)), start_of(month + 1) - 1)
        return np.asarray(day + first % 1)

    whole = (month_of(last) - month_of(first)) // months
    whole -= after(whole) > last + 1e-8
    return np.asarray(whole + np.maximum(last - after(whole), 0) / (after(whole + 1) - after(whole)))


def refuse_far_from_the_rest(series: "pd.Series[Any]", days: Floats) -> None:
    """A few days that lie many years from all the others, such as 2099-12-31 or the zero of some program."""
    distinct = np.unique(days[~np.isnan(days)])
    for few in range(1, min(_MOST_STAND_INS, len(distinct) - _FEWEST_REAL) + 1):
        for apart, rest in ((distinct[:few], distinct[few:]), (distinct[-few:], distinct[:-few])):
            distance = max(rest[0] - apart[-1], apart[0] - rest[-1])
            _refuse_stand_in(series, np.isin(days, apart) & (distance > max(_FAR_IN_DAYS, np.ptp(rest))))


def _refuse_stand_ins(series: "pd.Series[Any]", days: Floats) -> None:
    _refuse_stand_in(series, np.isin(np.floor(days), _STAND_INS) | (days < _PLAUSIBLE[0]) | (days > _PLAUSIBLE[1]))
    refuse_far_from_the_rest(series, days)


def _refuse_stand_in(series: "pd.Series[Any]", rows: Bools) -> None:
    if rows.any():
        _refuse(
            series,
            int(np.argmax(rows)),
            "which looks like a stand-in and not a real date",
            "Give the real date (for someone still followed, the last on which they were seen), or name it in "
            "missing_codes if that is not known. If it is real, give the follow-up as a time.",
        )


def _refuse(series: "pd.Series[Any]", row: int, finding: str, advice: str) -> NoReturn:
    found = f"{quote(as_text(series.iloc[row]))} in {locate(series.index, row)}"
    raise DataError(f"Column {quote(series.name)} has {found}, {finding}.\n{advice}")


class _Dates:
    def __init__(self, series: "pd.Series[Any]") -> None:
        self.series = series
        self.written: list[_Written | None] = []
        if series.dtype.kind != "M":
            code, distinct = distinct_values(series.astype(object), str(series.name))
            # Timestamps seldom repeat, but their dates do, and those take the longest to read.
            places: dict[str | None, int] = {}
            of_text, within_day = [], []
            for text in map(as_text, distinct):
                date, clock = (None, 0.0) if text in _MISSING else _without_clock(text)
                of_text.append(places.setdefault(date, len(places)))
                within_day.append(clock)
            self.code, self.within_day = np.array([*of_text, -1])[code], np.array([*within_day, 0])[code]
            self.written = [None if date is None else _read(date) for date in places]
            self._refuse_half_converted()

    def _refuse_half_converted(self) -> None:
        """A spreadsheet that expects the other order swaps day and month where it can, and leaves the rest as text."""
        typed = [place for place, one in enumerate(self.written) if one and one.days and one.style.startswith("nn")]
        dates = [value for value in self.series.dropna().tolist() if isinstance(value, datetime.date)] if typed else []
        if dates and all(date.day <= 12 for date in dates):
            self.refuse(
                typed[0],
                "which is text, beside stored dates whose day and month may have been swapped",
                "Import the dates again in their own order of day and month, or write all as 2010-03-25.",
            )

    def days(self, orders: dict[str, str]) -> Floats:
        if self.series.dtype.kind == "M":
            moments = self.series.dt.tz_localize(None).to_numpy("datetime64[ms]")
            days: Floats = (moments - np.datetime64(0, "D")) / np.timedelta64(1, "D") + _EPOCH
            return days
        values = [np.nan if one is None else one.days[orders[one.style]] for one in self.written]
        return np.asarray(np.array([*values, np.nan])[self.code] + self.within_day)  # A missing value's code is -1.

    def refuse(self, place: int, finding: str, advice: str) -> NoReturn:
        """`place` is that of a distinct date."""
        _refuse(self.series, int(np.argmax(self.code == place)), finding, advice)


def _settle_orders(columns: list[_Dates], named: str | None, spans: bool = False) -> dict[str, str]:
    """For each style of date, the one order that fits all those written in it. `spans` are an entry and an exit."""
    by_style: dict[str, list[tuple[_Dates, int, dict[str, int]]]] = defaultdict(list)
    for column in columns:
        for place, one in enumerate(column.written):
            if one is not None:
                if not one.days:
                    advice = (
                        "Write it as 2010-03-25 (only English months are read). For someone still followed, give the "
                        "date last seen. Name it in missing_codes only if the date is not known."
                    )
                    column.refuse(place, "which cannot be read as a whole date", advice)
                by_style[one.style].append((column, place, one.days))
    fitting = {}
    for style, dates in by_style.items():
        orders = list(_ORDERS)
        for column, place, days in dates:
            if not (left := [order for order in orders if order in days]):
                finding = f"which is not {_ORDERS[orders[0]]} as other dates are"
                column.refuse(place, finding, "Write all dates alike, best as 2010-03-25.")
            orders = left
        if "m" in style:  # With a month's name, only a year that cannot be a day comes first.
            orders = orders[:1]
        elif named in orders:
            orders = [named]
        elif named and orders != ["ymd"]:
            column, place, _ = next(date for date in dates if named not in date[2])
            column.refuse(place, f"which is not {_ORDERS[named]}", "Check date_order.")
        fitting[style] = orders
    settled = {style: orders[0] for style, orders in fitting.items()}
    for style, orders in fitting.items():
        # With two-digit years, nearly any date is also a real one when read backwards, but then not a likely one.
        if spans and "ymd" in orders[1:] and _backwards(columns, settled | {style: "ymd"}) >= _FEWEST_BACKWARDS:
            orders.remove("ymd")
        for column, place, days in by_style[style]:
            if len({days[order] for order in orders}) > 1:
                column.refuse(
                    place,
                    f"and the dates are ambiguous: all could be {' or '.join(_ORDERS[order] for order in orders)}",
                    f"Set date_order to {' or '.join(map(quote, orders))}, or write the dates as 2010-03-25."
                    if spans
                    else "Write the dates as 2010-03-25.",
                )
    return settled


def _backwards(columns: list[_Dates], orders: dict[str, str]) -> int:
    return int(np.sum(columns[1].days(orders) < columns[0].days(orders)))


def is_date(text: str) -> bool:
    return bool(_read(_without_clock(text)[0]).days)


def _without_clock(text: str) -> tuple[str, float]:
    """The date in lower case, and the share of its day that has passed. An impossible time leaves no date."""
    text = text.lower()
    if not (clock := _CLOCK.search(text)):
        return text, 0.0
    hours, minutes, seconds, half = clock.groups()
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    within_day = (hour + (int(minutes) + float(seconds or 0) / 60) / 60) / 24
    return text[: clock.start()] if within_day <= 1 else "", within_day


def _read(text: str) -> _Written:
    text = _WEEKDAY.sub("", text)
    parts = [digits or word for digits, word in _PART.findall(text)]
    if not text[:1].isalnum():
        return _Written("", {})
    if len(parts) == 1 and len(digits := parts[0].zfill(8)) == 8 and len(parts[0]) > 6:
        style = "packed"
        cut = {order: [digits[:first], digits[first:end], digits[end:]] for order, (first, end) in _PACKED.items()}
    elif len(parts) == 3:
        shape = "".join("m" if part.isalpha() else "Y" if len(part) == 4 else "n" for part in parts)
        style = shape + "".join(sorted(set(_PART.sub("", text)) - {" "}))
        cut = dict.fromkeys(_ORDERS, parts)
    else:
        return _Written("", {})
    days = {order: _ordinal(**dict(zip(order, fields, strict=True))) for order, fields in cut.items()}
    return _Written(style, {order: day for order, day in days.items() if day})


def _ordinal(d: str, m: str, y: str) -> int:
    """The day's number, or 0 if there is no such day."""
    month = int(m) if m.isdigit() and len(m) <= 2 else _MONTH_NUMBERS.get(m, 0)
    if not (d.isdigit() and len(d) <= 2 and y.isdigit() and len(y) in (2, 4)):
        return 0
    # Only differences are used. A cohort that straddles 1950 with two-digit years is refused as running backwards.
    year = int(y) if len(y) == 4 else int(y) + (1900 if int(y) >= 50 else 2000)
    try:
        return datetime.date(year, month, int(d)).toordinal() if year >= 1000 else 0
    except ValueError:
        return 0
