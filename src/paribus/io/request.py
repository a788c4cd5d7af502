"""What is asked of a data file, and what its reader gives back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from paribus.columns.lineage import refuse_taken_names, refuse_unsound_lineage, sources
from paribus.columns.names import folded, place_of
from paribus.core.cached import cached_property
from paribus.core.errors import DataError
from paribus.core.limits import table_too_large
from paribus.core.notes import Note
from paribus.io.people import shows_layout
from paribus.spec.question import Question


@dataclass(frozen=True)
class Request:
    wanted: Collection[str] = ()  # With none, every column is.
    coded: Collection[str] = ()  # These hold categories, so different texts in them never become one number.
    whole: bool = False  # Whether the other columns are read too.
    required: bool = False  # Whether a wanted column that is absent is refused before any row is read.
    sheet: str | None = None
    encoding: str | None = None
    missing_codes: Mapping[str, Sequence[object]] = field(default_factory=dict)
    derived: Collection[str] = ()  # No column may have these names.

    @classmethod
    def of(cls, question: Question) -> "Request":
        refuse_unsound_lineage(question)
        named = [*question.columns, *question.identifier, *question.in_expressions]
        return cls(
            wanted=sources(question, [*named, *filter(None, [question.imputed_set])]),
            derived=list(question.derive),
            coded=question.coded,
            sheet=question.sheet,
            encoding=question.encoding,
            missing_codes=question.missing_codes,
        )

    @cached_property
    def keys(self) -> set[str]:
        return {folded(name) for name in self.wanted}

    def is_coded(self, name: str) -> bool:
        return folded(name) in map(folded, self.coded)

    def is_all_real(self, name: str) -> bool:
        return any(folded(name) == folded(other) and not codes for other, codes in self.missing_codes.items())

    def places(self, header: Sequence[str]) -> list[int]:
        """The columns to read. Identifiers are among them. If a wanted one is absent all are, to be offered."""
        refuse_taken_names(self.derived, header)
        if self.required:
            for name in self.wanted:
                place_of(name, header)
        keys = [folded(name) for name in header]
        some = self.keys and not self.whole and self.keys <= set(keys)
        return [place for place, key in enumerate(keys) if (key in self.keys or shows_layout(key) if some else key)]


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    faults: dict[str, DataError] = field(default_factory=dict)  # Columns left as text, since their numbers are unsure.
    descriptions: dict[str, str] = field(default_factory=dict)
    sheets: tuple[str, ...] = ()  # The one that was read, and then any that could as well have been meant.
    notes: dict[str, Note] = field(default_factory=dict)  # By column.
    guessed: bool = False  # Whether text was taken for Windows-1252.


def refuse_too_large(name: str, rows: int, columns: int, read: int = 1) -> None:
    """`read` is the number of columns that will be held in memory."""
    if reason := table_too_large(rows, columns, read):
        raise DataError(f"{name} is too large: {reason}.\nKeep only the rows and columns that the question needs.")


def assemble(names: Sequence[str], columns: Sequence[Any], index: pd.Index) -> pd.DataFrame:
    """Names may repeat, and no column is copied."""
    frame = pd.DataFrame(dict(enumerate(columns)), index=pd.RangeIndex(len(index)), copy=False)
    frame.columns, frame.index = pd.Index(names), index
    return frame
