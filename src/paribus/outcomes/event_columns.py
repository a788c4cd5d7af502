"""When and how each row's follow-up ended. Which level is the event is never guessed."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from paribus.columns.codes import are_all_real, refuse_suspected_codes, suspected_codes, without_codes
from paribus.columns.column import Column, locate
from paribus.columns.dates import refuse_far_from_the_rest, refuse_unclear_unit, time_between
from paribus.columns.detection import is_beyond_a_limit
from paribus.columns.labelled import labels_reverse_codes
from paribus.columns.numbers import MISSING_TEXTS, as_number, as_text
from paribus.columns.roles import named_level
from paribus.columns.series import read_column
from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.errors import DataError
from paribus.core.limits import MOST_CAUSES
from paribus.core.notes import Note, Private, listed
from paribus.core.wording import counted, listing, quote
from paribus.spec.time_to_event import TimeToEvent

_MEANS_NO_EVENT = re.compile(
    r"cnsr|(?<!li)cens(?!us)|alive|living|surviv(ed|or)|free|no.?event|^(surv|survival|lost|ltfu)$"
)
_NO_RIVAL = re.compile(r"lost|ltfu|withdr|censor|alive|moved|emigr|drop.?out|^unk(nown)?$|missing|^\.[a-z]$")
_FEWEST_TO_EXPECT_CENSORING = 30
_LARGEST_NUMBER = 100_000  # Past this, whole numbers may be dates with their digits run together.


class Endings(NamedTuple):
    time: Floats  # NaN if it or the status is missing.
    status: Ints  # -1 if it is missing, 0 for censored, 1 for the cause of interest, and from 2 for competing causes.
    causes: tuple[str, ...]  # The label of each status from 1.
    entry: Floats | None  # If it is delayed. The time is then that of exit.


def read_endings(
    series: Callable[[str], "pd.Series[Any]"],
    outcome: TimeToEvent,
    codes: Mapping[str, Sequence[object]],
    kept: Bools,
    notes: list[Note],
) -> Endings:
    """`kept` picks the rows to use. The others need not make sense."""
    index = series(outcome.event).index
    time, entry = _follow_up_time(series, outcome, codes, kept, notes)
    if (negative := kept & (time.values < 0)).any():
        row = int(np.argmax(negative))
        found = f"Column {quote(time.name)} has the negative time {time.values[row]:g}"
        if outcome.time is None:
            found = f"{quote(outcome.exit)} is before {quote(outcome.entry)}"
        raise DataError(
            f"{found} in {locate(index, row)}.\nCorrect it, or name it in missing_codes if it means that the time is "
            "not known. Leave out anyone whose follow-up ended before it began, with eligible."
        )
    time = time.take(kept)
    event = read_column(series(outcome.event), outcome.event, "labels", codes.get(outcome.event), notes).take(kept)
    status, causes = _read_status(event, outcome, are_all_real(outcome.event, codes), notes)
    if (blank := int(np.sum(event.missing & ~time.missing))) > np.sum((status == 0) & ~event.missing):
        raise DataError(
            f"The event column {quote(event.name)} is missing in {counted(blank, 'row')} with a time, which is more "
            "than are censored.\nIf an empty cell means that there was no event, say so with derive. If it is not "
            "known how follow-up ended, empty the time too."
        )
    if time.missing.any():
        _check_missing_times(time, event, status, notes)
    missing = time.missing | event.missing
    times, status = np.where(missing, np.nan, time.values), np.where(missing, -1, status)
    if entry is None:
        return Endings(times, status, causes, None)
    if (negative := kept & (entry < 0)).any():
        raise DataError(
            f"{quote(outcome.entry)} is negative in {locate(index, int(np.argmax(negative)))}.\n"
            "Count time from a point before anybody entered, or start those rows at 0 with pmax() in derive."
        )
    return Endings(entry[kept] + times, status, causes, entry[kept])


def _follow_up_time(
    series: Callable[[str], "pd.Series[Any]"],
    outcome: TimeToEvent,
    codes: Mapping[str, Sequence[object]],
    kept: Bools,
    notes: list[Note],
) -> tuple[Column, Floats | None]:
    """Its length, and any delayed entry."""
    if outcome.time is not None and series(outcome.time).dtype.kind == "m":
        notes.append(Note("days", "{name} and the horizon are counted in days.", name=quote(outcome.time)))
        return Column(outcome.time, series(outcome.time).to_numpy("timedelta64[ms]") / np.timedelta64(1, "D")), None
    if outcome.time is not None:
        return _read_times(series(outcome.time), outcome.time, codes, kept, notes), None
    assert outcome.entry is not None
    assert outcome.exit is not None
    names = (outcome.entry, outcome.exit)
    entry, exit = (without_codes(series(name), name, codes.get(name, ()), []).rename(name) for name in names)
    if _holds_plain_numbers(entry) and _holds_plain_numbers(exit):
        _check_keys_for_numbers(outcome)
        first, last = (_read_times(series(name), name, codes, kept, notes).values for name in names)
        refuse_far_from_the_rest(entry, first)
        refuse_far_from_the_rest(exit, last)
        time, unit = last - first, "their own unit"
        if outcome.delayed_entry:
            return Column(outcome.exit, time), first
    elif outcome.delayed_entry:
        raise DataError(
            f"{quote(names[0])} and {quote(names[1])} hold dates, and delayed entry needs times from an origin.\n"
            'Make those in derive, as in age_in = "(entry - birth) / 365.25", and name them as entry and exit.'
        )
    else:
        for name in names:
            without_codes(series(name), name, codes.get(name, ()), notes)
        if outcome.unit is None:
            refuse_unclear_unit(entry, exit, max(outcome.horizon))
        unit = outcome.unit or "days"
        time = time_between(entry, exit, outcome.date_order, unit)
    if np.isnan(time).all():
        raise DataError(f"No row has both {quote(names[0])} and {quote(names[1])}.\nCheck the two columns.")
    notes.append(
        Note(
            "time_origin",
            "Follow-up and the horizon are counted from {entry}, in {unit}. The median time to {exit} is {median:.5g}.",
            entry=quote(names[0]),
            unit=unit,
            exit=quote(names[1]),
            median=float(np.nanmedian(time)),
        )
    )
    return Column(outcome.exit, time), None


def _read_times(
    series: "pd.Series[Any]", name: str, codes: Mapping[str, Sequence[object]], kept: Bools, notes: list[Note]
) -> Column:
    try:
        column = read_column(series, name, "measurements", codes.get(name), notes)
    except DataError as error:
        advice = "Give each row's time as a plain number, censored or not. For dates, use entry and exit."
        if any(is_beyond_a_limit(value) for value in series if isinstance(value, str)):
            raise DataError(error.finding, f"{advice} A time past a limit is censored at that limit.") from None
        raise DataError(error.finding, f"{advice} If a value means not known, name it in missing_codes.") from None
    if column.labels is not None:
        raise DataError(f"Column {quote(name)} holds no times: it has {column.describe_levels()}.\nName another.")
    try:
        refuse_suspected_codes(column.take(kept), codes, may_be_capped=True)
    except DataError as error:
        censored = "If it marks those who had no event, give the time at which each was last seen."
        raise DataError(error.finding, f"{censored} {error.advice}") from None
    return column


def _check_keys_for_numbers(outcome: TimeToEvent) -> None:
    both = f"{quote(outcome.entry)} and {quote(outcome.exit)}"
    if outcome.unit not in (None, "days") or outcome.date_order:
        raise DataError(
            f"{both} hold numbers and not dates.\n"
            "Remove unit and date_order, and give horizon in the unit of those numbers."
        )
    if outcome.delayed_entry is None:
        raise DataError(
            f"{both} hold plain numbers, and whether entry is delayed cannot be told.\n"
            "If treatment begins at entry and the horizon is counted from there, add delayed_entry = false to the "
            "outcome, and the two are subtracted. If people were at risk before entry, as when treatment began "
            "earlier or the horizon is an age, set it to true."
        )


def _holds_plain_numbers(series: "pd.Series[Any]") -> bool:
    if series.dtype.kind in "iuf":
        return not (series.abs() > _LARGEST_NUMBER).any() or series.abs().min() <= _LARGEST_NUMBER
    texts = (text for text in map(as_text, series.dropna()) if text not in MISSING_TEXTS)
    return all((number := as_number(text)) is not None and abs(number) <= _LARGEST_NUMBER for text in texts)


def _read_status(
    column: Column, outcome: TimeToEvent, all_real: bool, notes: list[Note]
) -> tuple[Ints, tuple[str, ...]]:
    levels, _ = column.counts
    name, found = quote(column.name), f"{counted(len(levels), 'level')}: {column.describe_levels() or 'none'}"
    if len(levels) > MOST_CAUSES and (2 * len(levels) > len(column.values) or not _has_censoring(column, outcome)):
        raise DataError(
            f"The event column {name} has {found}.\nName the column that says how follow-up ended, and its levels for "
            "cause and censored."
        )
    cause, censored = _named_levels(column, outcome, levels, found)
    if both := set(cause) & set(censored):
        raise DataError(f"cause and censored both name {quote(column.label(both.pop()))}.\nName different levels.")
    competing = [level for level in levels.tolist() if level not in (*cause, *censored)]
    codes = suspected_codes(column)
    for level in [] if all_real else competing:
        if level in codes or _NO_RIVAL.search(column.label(level).lower()):
            raise DataError(
                f"The event column {name} has {quote(column.label(level))}, which would count as a competing event "
                "and does not look like one.\nAdd it to censored if they were last seen with no event, or to "
                "missing_codes if it is not known whether they had one. If it is a competing event, as a death of "
                f"unknown cause may be, rename it or set missing_codes = {{ {name} = [] }}."
            )
    labels = (
        " or ".join(map(column.label, cause) if cause else map(as_text, outcome.cause or ())),
        *map(column.label, competing),
    )
    numbers = dict.fromkeys(cause, 1) | {level: place + 2 for place, level in enumerate(competing)}
    if len(levels) > MOST_CAUSES and len(competing) > 1:  # The risk of the cause is the same however they are grouped.
        labels, numbers = (labels[0], "any other cause"), numbers | dict.fromkeys(competing, 2)
    status = np.array([*(numbers.get(level, 0) for level in levels.tolist()), 0])[column.level]
    if competing:
        uncensored = "" if np.isin(levels, censored).any() else " Nobody is censored."
        notes.append(
            Note(
                "competing_events",
                "In {name}, {ends} is taken as a competing event, which rules out {cause}.{uncensored}",
                name=name,
                ends=listed(map(column.named, competing)),
                cause=quote(labels[0]),
                uncensored=uncensored,
            )
        )
    return status, labels


def _has_censoring(column: Column, outcome: TimeToEvent) -> bool:
    """Or is said to have none."""
    return outcome.censored == () or any(column.value_of(level) in column.counts[0] for level in outcome.censored or ())


def _named_levels(column: Column, outcome: TimeToEvent, levels: Floats, found: str) -> tuple[list[float], list[float]]:
    # Where everyone is censored, the cause is in no row and there is no other level that it could have meant.
    if outcome.cause and len(levels) and set(levels.tolist()) <= set(map(column.value_of, outcome.censored or ())):
        return [value for level in outcome.cause if (value := column.value_of(level)) is not None], levels.tolist()
    cause = [named_level(column, "cause", level) for level in outcome.cause or ()]
    for level in outcome.censored or ():
        if column.value_labels and column.value_of(level) is None:  # Its rows would count as a competing event.
            named_level(column, "censored", level)
    censored = [value for level in outcome.censored or () if (value := column.value_of(level)) is not None]
    if outcome.censored and not np.isin(levels, censored).any() and len(levels) > 1:
        # Data need not have any censoring, but a wrong level would turn it all into a competing event.
        as_in_r = levels.tolist() == [1, 2] and cause == [2] and len(column.values) >= _FEWEST_TO_EXPECT_CENSORING
        if censored != [0] or column.is_text or as_in_r:
            raise DataError(
                f"censored is {listing(map(quote, outcome.censored), 'or')}, but {quote(column.name)} has the levels "
                f"{column.describe_levels()}.\nSet censored to one of those, or to [] if nobody is censored."
            )
    if cause and outcome.censored is not None:
        return cause, censored
    reversed_name = _MEANS_NO_EVENT.search(column.name.lower())
    usual = set(levels.tolist()) <= {0, 1} and set(cause) <= {1} and set(censored) <= {0} and outcome.censored != ()
    if usual and not column.is_text and not reversed_name and not labels_reverse_codes(column):
        return [1], [0]
    why = "Its name suggests that 1 may mean no event" if reversed_name else "Which one is the event cannot be told"
    raise DataError(
        f"The event column {quote(column.name)} has {found}. {why}.\n"
        "Name both cause (the event of interest) and censored in the outcome, or pass --cause and --censored. "
        "Any other level is a competing event."
    )


def _private(share: float, rows: Bools) -> Private | float:
    people = round(min(share, 1 - share) * int(rows.sum()))
    return Private(share, "a small part" if share < 0.5 else "most", people) if people else share


def _check_missing_times(time: Column, event: Column, status: Ints, notes: list[Note]) -> None:
    """A time that is written down only for the events is a common layout, and far from missing at random."""
    groups = {"with an event": status > 0, "with no event": (status == 0) & ~event.missing}
    shares = {name: float(time.missing[rows].mean()) for name, rows in groups.items() if rows.any()}
    parts = (
        Note("share", "{share:.0%} of participants {kind}", share=_private(share, groups[name]), kind=name)
        for name, share in shares.items()
    )
    found = Note("missing_times", "{name} is missing in {shares}.", name=quote(time.name), shares=listed(parts))
    if len(shares) == 2 and max(shares.values()) > 0.5 > 5 * min(shares.values()):
        raise DataError(found, "Every row needs the time of its event, or the time at which it was last seen.")
    if len(shares) == 2 and any(shares.values()):
        notes.append(found.framed(after=" If that depends on the event itself, the risks are biased."))
