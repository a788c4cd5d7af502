"""The rows below a text file's header, as Arrow's reader splits them, and the lines on which they stand."""

import csv
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from paribus.core.arrays import Bools
from paribus.core.cached import cached_property

_INVISIBLE = "".join(map(chr, range(33))) + "\u00a0"
_OPENING = 3  # Columns that mostly suffice to show that a row is neither blank nor a remark.
_BLOCK, _LARGEST_BLOCK = 1 << 20, (1 << 31) - 1  # Bytes. Small blocks are quicker, but a row must fit in one.


class Dialect(NamedTuple):
    separator: str
    padded: bool = True  # Whether spaces before a value are skipped, so that a run of them separates only once.

    def reader(self, lines: Any) -> Any:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.padded)

    def without_padding(self, text: bytes) -> bytes:
        """Arrow cannot skip spaces. They matter before a quote, and where they separate."""
        mark = re.escape(self.separator).encode()
        if self.separator == " ":
            padding = self.padded and (text.startswith(b" ") or any(gap in text for gap in (b"  ", b"\n ", b" \n")))
        else:
            padding = b'"' in text and b' "' in text
        pattern = rb'(?<![^%b\n])(?: *("[^"]*(?:""[^"]*)*")| +)|(?<! ) +(?=\n)' % mark
        return re.sub(pattern, rb"\1", text) if padding else text


class Rows:
    """Those that are not blank and have `width` cells. Lines end in a line feed, and the text in an empty line."""

    def __init__(self, text: bytes, dialect: Dialect, width: int, first_line: int, wanted: Sequence[int]) -> None:
        self._text, self._dialect = dialect.without_padding(text), dialect
        self.width, self._names = width, list(map(str, range(width)))
        needed = sorted({*self._names[:_OPENING], self._names[-1], *(str(place) for place in wanted if place < width)})
        self._needed, others = self._split(self._text, needed)
        fits = np.ones(len(self._needed) + len(others), bool)
        fits[[row.number - 1 for row in others]] = False
        breaks = np.zeros(len(fits), np.int32)
        lines = np.arange(first_line, first_line + len(fits))
        self.broken: dict[int, tuple[str, ...]] = {}  # The cells of rows that run over several lines, by the first.
        if b'"' in text and len(fits) < text.count(b"\n"):
            breaks[fits] = sum(pc.count_substring(column, "\n").to_numpy() for column in map(self._cells, range(width)))
            breaks[~fits] = [row.text.count("\n") for row in others]
            lines += np.cumsum(breaks) - breaks
            columns = (self._cells(place).filter(breaks[fits] > 0).to_pylist() for place in range(width))
            self.broken = dict(zip(lines[fits & (breaks > 0)].tolist(), zip(*columns, strict=True), strict=True))
        self.unclosed = int(lines[-1]) if breaks[-1] else None  # The line of a quote that took in the empty one.
        # The cells of the other rows, by line. The csv module takes no huge cell.
        self.ragged: dict[int, list[str]] = {
            int(lines[row.number - 1]): next(dialect.reader([row.text[: csv.field_size_limit()]]))
            for row in others
            if row.text.strip(f'{_INVISIBLE}"{dialect.separator}')
        }

        filled, first = np.zeros(len(self._needed), np.int8), np.zeros(len(self._needed), np.int32)
        for place in range(width):
            if not (open_rows := filled < 2)[:-1].any():
                break
            first[filled == 0], column = place, self._cells(place)
            filled[open_rows] += is_filled(column if open_rows.all() else column.filter(open_rows))
        self._kept = filled > 0
        self.line = lines[fits][self._kept]
        self.first = first[self._kept]  # The place of each row's first value,
        self.alone = filled[self._kept] == 1  # and whether it has no other.

    def _split(self, text: bytes, names: list[str], block: int = _BLOCK) -> tuple[pa.Table, list[Any]]:
        others = []

        def set_aside(row: Any) -> str:
            others.append(row)
            return "skip"

        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text),
                # Rows are numbered only on one thread.
                pyarrow.csv.ReadOptions(column_names=self._names, use_threads=False, block_size=block),
                pyarrow.csv.ParseOptions(
                    delimiter=self._dialect.separator,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), include_columns=names, check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            if block == _LARGEST_BLOCK:
                raise
            return self._split(text, names, _LARGEST_BLOCK)
        return table, others

    def column(self, place: int, quotes: bool = False) -> pa.ChunkedArray:
        """With `quotes`, a cell that was quoted begins and ends with one."""
        column = self._with_quotes.column(place) if quotes else self._cells(place)
        rows = len(self.line)
        return column[:rows] if self._kept[:rows].all() else column.filter(self._kept)

    def _cells(self, place: int) -> pa.ChunkedArray:
        needed = self._needed.schema.get_field_index(str(place)) >= 0
        return (self._needed if needed else self._whole).column(str(place))

    @cached_property
    def _whole(self) -> pa.Table:
        """Few files need their other columns, so the text is split again only when one is asked for."""
        return self._split(self._text, self._names)[0]

    @cached_property
    def _with_quotes(self) -> pa.Table:
        """Of three quotes, one opens or closes the cell as before, and two stand for a quote inside it."""
        return self._split(self._text.replace(b'"', b'"""'), self._names)[0]

    def is_quoted(self, place: int) -> Bools:
        if b'"' not in self._text:
            return np.zeros(len(self.line), bool)
        return np.asarray(pc.starts_with(self.column(place, quotes=True), '"'))


def is_filled(column: pa.ChunkedArray) -> Bools:
    return np.asarray(pc.not_equal(pc.utf8_ltrim(column, _INVISIBLE), ""))
