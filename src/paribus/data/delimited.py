"""Delimited text as people save it. Nothing is guessed that could change a value."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from paribus.core.errors import DataError
from paribus.core.text import read_text
from paribus.core.wording import counted, printable, quote
from paribus.data.cells import Cells, decimal_marks
from paribus.data.names import folded
from paribus.data.numbers import Texts

_SEPARATORS = "\t;|,"  # A tie goes to the earlier one: commas may be decimal marks, and tabs are nothing else.
_TEXT = np.dtypes.StringDType()
_LINES_SEARCHED = 200
_ROWS_AT_ONCE = 20_000
_SUMMARY = re.compile(r"(grand |sub-?)?totals?|sum|mean|average", re.IGNORECASE)
_OTHER_FORMATS = (
    ".xlsx",
    ".xls",
    ".ods",
    ".dta",
    ".sav",
    ".sas7bdat",
    ".xpt",
    ".parquet",
    ".rds",
    ".rdata",
    ".gz",
    ".zip",
)

Row = tuple[int, list[str]]  # A line's number and its cells.


def read_delimited(
    path: Path, wanted: Collection[str] = (), codes: Collection[str] = (), whole: bool = False
) -> pd.DataFrame:
    """The wanted columns, or all if `whole`, if some are not there or if none are named. The index holds lines.

    The columns named in `codes` hold categories, so different texts in them never become one number.
    """
    name = printable(str(path))
    if path.suffix.lower() in _OTHER_FORMATS:
        raise DataError(
            f"{name} is not delimited text, which is the only kind of file that paribus reads.\n"
            "Save it as CSV, or load it with pandas and pass the DataFrame to paribus.estimate."
        )
    text = read_text(path, DataError)
    keys = {folded(column) for column in wanted}
    separator, header_line, header = _find_header(text, keys, name)
    complete = not whole and keys and keys <= {folded(cell) for cell in header}
    places = [place for place, cell in enumerate(header) if (folded(cell) in keys if complete else cell.strip())]

    def body() -> Iterator[Row]:
        return (row for row in _rows(text, separator, len(header), name) if row[0] > header_line)

    lines, texts = _cells(body(), header, places, name)
    columns = [Cells.of(header[place].strip(), cells) for place, cells in zip(places, texts, strict=True)]
    marks = decimal_marks(columns)
    if not marks and any(len(cells.readings) == 2 for cells in columns):  # The other columns may tell.
        some = zip(*(cells for _, cells in itertools.islice(body(), _ROWS_AT_ONCE)), strict=True)
        marks = decimal_marks(Cells.of("", np.strings.strip(np.array(cells, _TEXT))) for cells in some)
    coded = {folded(column) for column in codes}
    values = [cells.values(marks, separator, lines, folded(cells.name) in coded) for cells in columns]
    frame = pd.DataFrame(dict(enumerate(values)), index=pd.Index(lines, name="line"))
    return frame.set_axis([cells.name for cells in columns], axis="columns")


def _rows(text: str, separator: str, width: int, name: str) -> Iterator[Row]:
    """Every row that is not blank."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and any(_holds_rows(cell, separator, width) for cell in cells):
                raise csv.Error("a quotation mark opens there and takes in the lines below")
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"Line {line:,} of {name} cannot be read: {error}.\nClose or remove the quote.") from None


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell of several lines has just the separators that swallowed rows would."""
    counts = [part.count(separator) for part in cell.splitlines()]
    return len(counts) > 1 and (width - 1 in counts[1:] or sum(counts) == (width - 1) * (len(counts) - 1))


def _find_header(text: str, keys: set[str], name: str) -> tuple[str, int, list[str]]:
    """The row that names most wanted columns; failing that, the first full row of the most regular table."""
    start = "".join(itertools.islice(io.StringIO(text, newline=""), _LINES_SEARCHED))
    best: tuple[tuple[int, ...], str, Row] | None = None
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, cells) for cells in reader if "".join(cells).strip()]
        except csv.Error:
            continue
        regularity = max(Counter(len(cells) for _, cells in rows if len(cells) > 1).values(), default=0)
        filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in rows]
        for row, count in zip(rows, filled, strict=True):
            found = len(keys & {folded(cell) for cell in row[1]})
            # A column of row names has no heading.
            full = count > 1 and count + (not row[1][0].strip()) >= max(filled)
            rank = (found, regularity, full)
            if best is None or rank > best[0]:
                best = (rank, separator, row)
    if best is None:
        raise DataError(f"{name} holds no table.\nGive a file with a row of column names and a row for each person.")
    return best[1], *best[2]


def _cells(body: Iterator[Row], header: list[str], places: list[int], name: str) -> tuple[list[int], list[Texts]]:
    width = max(place for place, cell in enumerate(header) if cell.strip()) + 1
    lines: list[int] = []
    pieces: list[Texts] = []
    labels: Counter[str] = Counter()
    last: list[Row] = []
    length = None
    while rows := list(itertools.islice(body, _ROWS_AT_ONCE)):
        for line, cells in rows:
            # Rows may all end in a spare separator, but one row longer than the rest has been shifted.
            length = length or Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
            if len(cells) < width or len(cells) != length or "".join(cells[len(header) :]).strip():
                raise DataError(
                    f"Line {line:,} of {name} has {counted(len(cells), 'value')} and the header has {width:,}: "
                    f"it begins {quote(cells[0])}.\n"
                    "Remove it if it is not a person's row; otherwise look for a missing or an unquoted separator, "
                    "or row names with no heading."
                )
        lines += [line for line, _ in rows]
        labels.update(filter(_SUMMARY.fullmatch, (_label(cells) for _, cells in rows)))
        last = (last + rows)[-3:]
        kept = [[cells[place].strip() for place in places] for _, cells in rows]
        pieces.append(np.array(kept, _TEXT))
    if not lines:
        raise DataError(f"{name} has a header and no rows below it.\nGive a file with a row for each person.")
    for line, cells in last:
        if labels[_label(cells)] == 1:
            raise DataError(
                f"Line {line:,} of {name} begins {quote(_label(cells))}: it is a summary row and not a person's.\n"
                "Delete that row. If it is a person's after all, move it higher up."
            )
    return lines, [np.concatenate([piece[:, column] for piece in pieces]) for column in range(len(places))]


def _label(cells: list[str]) -> str:
    return next(cell for cell in cells if cell.strip()).strip(" :")
