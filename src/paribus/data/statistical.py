"""The files of Stata, SPSS and SAS. Values that they declare missing are gaps."""

import functools
import mmap
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd
import pyreadstat

from paribus.core.errors import DataError
from paribus.core.limits import MOST_CELLS, MOST_ROWS
from paribus.core.wording import printable
from paribus.data.labels import with_labels
from paribus.data.numbers import GAPS, as_typed
from paribus.data.request import Request, Table, assemble, refuse_too_large

_DAY, _SECOND = 86_400_000, 1_000  # In milliseconds.
_CALENDAR = np.array(["0001-01-01", "9999-12-31"], "datetime64[ms]")
_RECORD = 80  # Bytes, in a transport file.
_WIDTH = "0123456789."  # What may follow the name of a SAS format.
_RENAMED = re.compile(r"_duplicated\d+$")  # What pyreadstat adds to a name that comes again.


class _Clock(NamedTuple):
    formats: str  # A pattern for the display formats that mark a number as a time.
    unit: int
    origin: str | None  # None for a duration.


class _Program(NamedTuple):
    name: str
    read: Callable[..., tuple[Any, Any]]
    clocks: tuple[_Clock, ...]


# pyreadstat knows only the commonest of these formats, and leaves the others as counts of days or seconds.
_STATA = (_Clock(r"%-?t?d.*", _DAY, "1960-01-01"), _Clock(r"%-?t[cC].*", 1, "1960-01-01"))
_SPSS = (
    _Clock(r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*", _SECOND, "1582-10-14"),
    _Clock(r"[DM]?TIME[\d.]*", _SECOND, None),
)
_SAS = (
    _Clock(r"(DATETIME|DATEAMPM|MDYAMPM|DTDATE|NLDATM|(E|B|IS)8601D[TNZ])[\d.]*", _SECOND, "1960-01-01"),
    _Clock(
        r"(DATE|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(WEEK|WORD)DAT[EX]|MONYY|YYMON|NLDATE|EURDFDE|(E|B|IS)8601DA)[\d.]*",
        _DAY,
        "1960-01-01",
    ),
    _Clock(r"(TIME|HHMM|TIMEAMPM|(E|B|IS)8601TM)[\d.]*", _SECOND, None),
)
# A transport file does not say how its text is encoded, and Latin-1 hands over its bytes as they are.
_TRANSPORT = _Program("SAS transport", functools.partial(pyreadstat.read_xport, encoding="ISO-8859-1"), _SAS)
_PROGRAMS = {
    ".dta": _Program("Stata", pyreadstat.read_dta, _STATA),
    ".sav": _Program("SPSS", pyreadstat.read_sav, _SPSS),
    ".zsav": _Program("SPSS", pyreadstat.read_sav, _SPSS),
    ".sas7bdat": _Program("SAS", pyreadstat.read_sas7bdat, _SAS),
    ".xpt": _TRANSPORT,
}


def read_statistical(path: Path, request: Request) -> Table:
    name, program = printable(str(path)), _PROGRAMS[path.suffix.lower()]
    _, about = _load(program, path, metadataonly=True)
    rows = _transport_rows(path, about) if program is _TRANSPORT else about.number_rows or 0  # Not all declare it.
    refuse_too_large(name, rows, len(about.column_names))
    titles = dict.fromkeys(about.column_names)
    header = [first if (first := _RENAMED.sub("", column or "")) in titles else column or "" for column in titles]
    places = request.places(header)
    refuse_too_large(name, rows, len(header), len(places))
    stored = [about.column_names[place] for place in places]
    one_too_many = min(MOST_ROWS, MOST_CELLS // max(len(places), 1)) + 1
    frame, about = _load(
        program, path, usecols=stored, disable_datetime_conversion=True, row_limit=0 if rows else one_too_many
    )
    refuse_too_large(name, len(frame), len(header), len(places))
    labels = _catalogue_labels(path, about) if program.read is pyreadstat.read_sas7bdat else about.variable_value_labels
    descriptions = {column: text for column, text in about.column_names_to_labels.items() if text}
    if program is _TRANSPORT:
        texts = [column for column in stored if about.readstat_variable_types[column] == "string"]
        decoded = _decoded({*descriptions.values(), *(text for column in texts for text in frame[column].dropna())})
        descriptions = {column: decoded[text] for column, text in descriptions.items()}
        frame = frame.assign(**{column: frame[column].map(decoded) for column in texts})
    columns = [_column(frame[column], about, labels.get(column, {}), program.clocks) for column in stored]
    index = pd.RangeIndex(1, len(frame) + 1, name="row")
    return Table(assemble([header[place] for place in places], columns, index), descriptions=descriptions)


def _load(program: _Program, path: Path, **settings: Any) -> tuple[Any, Any]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "column .* is duplicated")  # Refused later, if it is wanted.
            return program.read(path.absolute(), **settings)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError, OSError) as error:
        raise DataError(
            f"{printable(str(path))} cannot be read as a file of {program.name}: {printable(str(error))}.\n"
            "Check that it is whole and that its name has the right ending, or save it again as CSV."
        ) from None


def _transport_rows(path: Path, about: Any) -> int:
    """The format does not count its rows, so a cut would go unseen and a second data set be read as more rows."""
    name = printable(str(path))
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        member = b"HEADER RECORD*******MEMB"
        if content.find(member, content.find(member) + 1) >= 0:
            raise DataError(f"{name} holds several data sets.\nSave the one to analyse in a file of its own.")
        start = content.find(b"HEADER RECORD*******OBS") + _RECORD
        rows, rest = divmod(len(content) - start, max(int(sum(about.variable_storage_width.values())), 1))
        if len(content) % _RECORD or content[len(content) - rest :].strip(b" \0"):
            raise DataError(f"{name} is cut short: it ends in the middle of a record.\nCopy or save it again.")
    return rows


def _decoded(texts: set[str]) -> dict[str, str]:
    ordered = sorted(texts)
    content = "\n".join(ordered).encode("latin-1")
    match = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "cp1252"]).best()
    return {text: text.encode("latin-1").decode(match.encoding if match else "latin-1") for text in ordered}


def _catalogue_labels(path: Path, about: Any) -> dict[str, dict[Any, str]]:
    """SAS keeps its labels in a catalogue beside the data."""
    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalogue = next((one for one in beside if one.is_file()), None)
    if catalogue is None or not about.variable_to_label:
        return {}
    formats = _load(_Program("SAS formats", pyreadstat.read_sas7bcat, ()), catalogue)[1].value_labels
    by_name = {name.rstrip(_WIDTH).upper(): labels for name, labels in formats.items()}
    return {column: by_name.get(used.rstrip(_WIDTH).upper(), {}) for column, used in about.variable_to_label.items()}


def _column(values: "pd.Series[Any]", about: Any, labels: dict[Any, str], clocks: tuple[_Clock, ...]) -> Any:
    kind = about.readstat_variable_types[values.name]
    if kind == "string":
        values = values.mask(values.astype(str).str.strip().isin(set(GAPS) - set(labels)))
        return with_labels(values, labels) if labels else values
    numbers = values.to_numpy(np.float64)
    for formats, unit, origin in clocks:
        if re.fullmatch(formats, about.original_variable_types[values.name] or ""):
            elapsed = np.clip(np.round(numbers * unit), -1e15, 1e15).astype("timedelta64[ms]")
            return elapsed if origin is None else np.clip(np.datetime64(origin) + elapsed, *_CALENDAR)
    numbers = as_typed(numbers.astype(np.float32)) if kind == "float" else numbers
    return with_labels(pd.Series(numbers), labels) if labels else numbers
