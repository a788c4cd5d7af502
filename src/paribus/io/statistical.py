"""The files of Stata, SPSS and SAS. Values that they declare missing are read as missing."""

import contextlib
import mmap
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyreadstat

from paribus.columns.labels import with_labels
from paribus.columns.numbers import MISSING_TEXTS, MISSING_WORDS, as_typed
from paribus.core.arrays import Floats
from paribus.core.errors import DataError
from paribus.core.limits import MOST_CELLS, MOST_ROWS
from paribus.core.text import CODE_PAGES, decode
from paribus.core.wording import printable
from paribus.io.cells import Cells
from paribus.io.missing_words import rows_with_words, with_words
from paribus.io.request import Request, Table, assemble, refuse_too_large

_DAY, _SECOND = 86_400_000, 1_000  # In milliseconds.
_CALENDAR = np.array(["0001-01-01", "9999-12-31"], "datetime64[ms]")
_PERIODS_IN_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
_BYTES = "ISO-8859-1"  # In this encoding, each byte is the character of its number.
_RECORD = 80  # Bytes, in a transport file.
_WIDTH = "0123456789."  # What may follow the name of a SAS format.
_RENAMED = re.compile(r"_duplicated\d+$")  # What pyreadstat adds to a name that comes again.


class _Clock(NamedTuple):
    formats: str  # A pattern for the display formats that mark a number as a time, in any letter case.
    unit: int
    origin: str | None  # None for a duration.


class _Program(NamedTuple):
    name: str
    read: Callable[..., tuple[Any, Any]]
    clocks: tuple[_Clock, ...]


class _BadTextError(DataError):
    """Some text is not in the encoding that the file declares."""


# pyreadstat knows only the commonest of these formats, and leaves the others as counts of days or seconds.
_STATA = (_Clock(r"%-?t?d.*", _DAY, "1960-01-01"), _Clock(r"%-?tc.*", 1, "1960-01-01"))
_SPSS = (
    _Clock(r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*", _SECOND, "1582-10-14"),
    _Clock(r"[DM]?TIME[\d.]*", _SECOND, None),
)
_SAS = (
    _Clock(
        r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YYQC)|EURDFDT|NLDATM[LMSW]?|(E|B|IS)8601D[TNXZ])[\d.]*",
        _SECOND,
        "1960-01-01",
    ),
    _Clock(
        r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(WEEK|WORD)DAT[EX]|MONYY|YYMON|JULIAN|(YY)?WEEK[UVW]"
        r"|NLDATE([LMSW]|Y[MQW][LMS]?)?|EURDF(DD|DE|MY|WDX|WKX)|(E|B|IS)8601DA)[\d.]*",
        _DAY,
        "1960-01-01",
    ),
    _Clock(r"(TIME|HHMM|TIMEAMPM|(E|B|IS)8601TM)[\d.]*", _SECOND, None),
)
_TRANSPORT = _Program("SAS transport", pyreadstat.read_xport, _SAS)
# user_missing stays off: with it, read_dta turns some missing values into 0.
_PROGRAMS = {
    ".dta": _Program("Stata", pyreadstat.read_dta, _STATA),
    ".sav": _Program("SPSS", pyreadstat.read_sav, _SPSS),
    ".zsav": _Program("SPSS", pyreadstat.read_sav, _SPSS),
    ".sas7bdat": _Program("SAS", pyreadstat.read_sas7bdat, _SAS),
    ".xpt": _TRANSPORT,
}


@dataclass
class _Decoder:
    """For text that ReadStat hands over byte for byte. Each is taken alone, since a file may mix encodings."""

    file: str
    encoding: str | None
    guessed: bool = False

    def __call__(self, text: Any) -> Any:
        if not isinstance(text, str) or text.isascii() or max(text) > "\xff":  # Stata's long texts come decoded.
            return text
        try:
            text, guessed = decode(text.encode(_BYTES), self.encoding) or (text, True)
        except UnicodeError:
            if self.encoding:
                raise DataError(
                    f"{self.file} has text that is not valid in {printable(self.encoding)}.\n"
                    f"Set encoding to the one in which it was saved, {CODE_PAGES}."
                ) from None
            guessed = True
        self.guessed |= guessed
        return text

    def column(self, values: "pd.Series[Any]") -> "pd.Series[Any]":
        texts = values.unique().tolist()
        is_plain = all(text.isascii() for text in texts if isinstance(text, str))
        return values if is_plain else values.map({text: self(text) for text in texts})


def read_statistical(path: Path, request: Request) -> Table:
    program = _PROGRAMS[path.suffix.lower()]
    if request.encoding is None and _declares_encoding(path, program):
        # ReadStat stops at one stray label, even of a column that is not read.
        with contextlib.suppress(_BadTextError):
            return _table(path, program, request, None)
    decoder = _Decoder(printable(str(path)), request.encoding)
    return replace(_table(path, program, request, decoder), guessed=decoder.guessed)


def _declares_encoding(path: Path, program: _Program) -> bool:
    if program.name == "Stata":  # It has used UTF-8 since format 118, which Stata 14 brought.
        with path.open("rb") as file:
            return re.search(rb"<release>1(1[89]|2)", file.read(_RECORD)) is not None
    return program is not _TRANSPORT


def _table(path: Path, program: _Program, request: Request, decoder: _Decoder | None) -> Table:
    name, encoding = printable(str(path)), _BYTES if decoder else None
    decoded: Callable[[Any], Any] = decoder or (lambda text: text)
    _, about = _load(program, path, metadataonly=True, encoding=encoding)
    rows = _transport_rows(path, about) if program is _TRANSPORT else about.number_rows or 0  # Not all declare it.
    refuse_too_large(name, rows, len(about.column_names))
    titles = dict.fromkeys(about.column_names)
    header = [first if (first := _RENAMED.sub("", column or "")) in titles else column or "" for column in titles]
    header = list(map(decoded, header))
    places = request.places(header)
    refuse_too_large(name, rows, len(header), len(places))
    names = {about.column_names[place]: header[place] for place in places}
    most_rows = 0 if rows else min(MOST_ROWS, MOST_CELLS // max(len(places), 1)) + 1
    frame, about = _load(
        program, path, usecols=list(names), disable_datetime_conversion=True, row_limit=most_rows, encoding=encoding
    )
    refuse_too_large(name, len(frame), len(header), len(places))
    labels = _catalogue_labels(path, about, encoding) if program.name == "SAS" else about.variable_value_labels
    columns = []
    for stored in names:
        values, own = frame[stored], {decoded(code): decoded(text) for code, text in labels.get(stored, {}).items()}
        if about.readstat_variable_types[stored] != "string":
            columns.append(_numbers(values, about, own, program))
        else:
            columns.append(_texts(decoder.column(values) if decoder else values, own))
    descriptions = {names[stored]: decoded(text) for stored, text in about.column_names_to_labels.items() if text}
    index = pd.RangeIndex(1, len(frame) + 1, name="row")
    return Table(assemble(list(names.values()), columns, index), descriptions=descriptions)


def _load(program: _Program, path: Path, **settings: Any) -> tuple[Any, Any]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "column .* is duplicated")  # Refused later, if it is wanted.
            return program.read(path.absolute(), **settings)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError, OSError) as error:
        bad_text = isinstance(error, UnicodeError) or re.search("encoding|character set", str(error))
        raise (_BadTextError if bad_text else DataError)(
            f"{printable(str(path))} cannot be read as a file of {program.name}: {printable(str(error))}.",
            "Check that it is whole and that its name has the right ending, or save it again as CSV.",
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


def _catalogue_labels(path: Path, about: Any, encoding: str | None) -> dict[str, dict[Any, str]]:
    """SAS keeps its labels in a catalogue beside the data."""
    beside = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalogue = next((one for one in beside if one.is_file()), None)
    if catalogue is None or not about.variable_to_label:
        return {}
    formats = _load(_Program("SAS formats", pyreadstat.read_sas7bcat, ()), catalogue, encoding=encoding)[1].value_labels
    by_name = {name.rstrip(_WIDTH).upper(): labels for name, labels in formats.items()}
    return {column: by_name.get(used.rstrip(_WIDTH).upper(), {}) for column, used in about.variable_to_label.items()}


def _texts(values: "pd.Series[Any]", labels: dict[Any, str]) -> "pd.Series[Any]":
    """These programs leave a missing text empty, but keep the NA of a CSV file that they import."""
    missing = values.astype(str).str.strip().isin(set(MISSING_TEXTS) - set(labels))
    texts, values = values.fillna(""), values.mask(missing)
    if texts[missing].str.strip().isin(MISSING_WORDS).any():
        cells = Cells.of("", texts.tolist())
        if (words := rows_with_words(cells) & missing.to_numpy()).any():
            values = with_words(values, cells, words, sure=False)
    return with_labels(values, labels) if labels else values


def _numbers(values: "pd.Series[Any]", about: Any, labels: dict[Any, str], program: _Program) -> Any:
    numbers, shown_as = values.to_numpy(np.float64), about.original_variable_types[values.name] or ""
    if period := re.match(r"%-?t([wmqh])", shown_as):
        numbers, shown_as = _first_days(numbers, _PERIODS_IN_A_YEAR[period[1]]), "%td"
    for formats, unit, origin in program.clocks:
        if re.fullmatch(formats, shown_as, re.IGNORECASE):
            elapsed = np.clip(np.round(numbers * unit), -1e15, 1e15).astype("timedelta64[ms]")
            return elapsed if origin is None else np.clip(np.datetime64(origin) + elapsed, *_CALENDAR)
    if about.readstat_variable_types[values.name] == "float":
        numbers = as_typed(numbers.astype(np.float32))
    return with_labels(pd.Series(numbers), labels) if labels else numbers


def _first_days(periods: Floats, in_a_year: int) -> Floats:
    """Stata's weeks, months, quarters or half-years as its days. All count from 1960, and a year has 52 weeks."""
    years, within = np.divmod(np.floor(np.clip(periods, -1e6, 1e6)), in_a_year)
    months, days = (0, 7 * within) if in_a_year == 52 else (within * 12 / in_a_year, 0)
    start = np.datetime64("1960-01") + (12 * years + months).astype("timedelta64[M]")
    return np.asarray((start - np.datetime64("1960-01-01")) / np.timedelta64(1, "D") + days)
