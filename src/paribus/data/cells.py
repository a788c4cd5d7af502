"""A file's columns of text as numbers, under the decimal mark that the file uses."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from paribus.core.arrays import Bools, Floats
from paribus.core.errors import DataError
from paribus.core.wording import quote
from paribus.data.numbers import Texts, are_gaps, is_number, mostly_numbers, parse

_ANY_MARK = ""


@dataclass(frozen=True)
class Cells:
    name: str
    texts: Texts
    present: Bools  # Cells that are not gaps.
    numeric: Bools  # Cells to read as numbers. The others, such as "UNK", stay text.
    readings: dict[str, Floats]  # The numeric cells under each decimal mark that fits them all.

    @classmethod
    def of(cls, name: str, texts: Texts) -> "Cells":
        present = numeric = ~are_gaps(texts)
        if not (readings := _readings(texts[present])):
            code, distinct = pd.factorize(texts[present].astype(object))
            numbers = np.array([is_number(text) for text in distinct])
            if mostly_numbers(numbers, np.bincount(code)):
                numeric = present.copy()
                numeric[present] = numbers[code]
                readings = _readings(texts[numeric])
        return cls(name, texts, present, numeric, readings)

    def values(self, marks: set[str], separator: str, lines: list[int], codes: bool) -> Floats | Texts:
        """With `codes`, the column stays text if numbers would merge some, as they would 250.1 and 250.10."""
        numbers = self._settled(marks, separator, lines) if self.readings else None
        if numbers is not None and codes and len(set(numbers.tolist())) < len(set(self.texts[self.numeric].tolist())):
            numbers = None
        if _ANY_MARK in self.readings and _has_leading_zero(self.texts[self.numeric]):  # As a postcode has.
            numbers = None
        all_numbers = numbers is not None and self.numeric is self.present
        column = np.full(len(self.texts), np.nan if all_numbers else None)
        if not all_numbers:
            column[self.present] = self.texts[self.present]
        if numbers is not None:
            column[self.numeric] = numbers
        return column

    def _settled(self, marks: set[str], separator: str, lines: list[int]) -> Floats:
        if len(self.readings) == 1:
            return next(iter(self.readings.values()))
        marked = self.readings["."] != self.readings[","]
        first = np.flatnonzero(self.numeric)[np.argmax(marked)]
        mark, other = ".," if "." in self.texts[first] else ",."
        usual = {",": ".", ";": ","}.get(separator)  # The decimal mark that goes with the separator.
        # Decimals are written to a fixed length or without final zeros, so "642" beside "4.510" means thousands.
        like_thousands = not marked.all() and np.strings.endswith(self.texts[self.numeric][marked], "0").any()
        # Another column is not enough to multiply by 1,000: its "1,2" may be a list of answers.
        if marks == {other} and (usual == other or like_thousands):
            return self.readings[other]
        if marks == {mark} or (mark == "." and not like_thousands and (usual == "." or not (usual or marks))):
            return self.readings[mark]
        raise DataError(
            f"Column {quote(self.name)} has {quote(self.texts[first])} on line {lines[first]:,}, and whether that "
            "mark is a decimal mark or separates thousands cannot be told.\n"
            "Save the file without thousands separators, with commas between values and decimal points."
        )


def _has_leading_zero(texts: Texts) -> bool:
    return bool(np.any(np.strings.startswith(texts, "0") & np.strings.isdigit(texts) & (np.strings.str_len(texts) > 1)))


def decimal_marks(columns: Iterable[Cells]) -> set[str]:
    """The marks that some column can only be read with."""
    return {next(iter(cells.readings)) for cells in columns if len(cells.readings) == 1} - {_ANY_MARK}


def _readings(texts: Texts) -> dict[str, Floats]:
    if any((np.strings.find(texts, mark) >= 0).any() for mark in ".,"):
        return {mark: numbers for mark in ".," if (numbers := parse(texts, mark)) is not None}
    whole = parse(texts, ".")
    # Long identifiers would lose their last digits as numbers, and different ones would merge.
    if whole is None or (np.isfinite(whole) & (np.abs(whole) >= 2**53)).any():
        return {}
    return {_ANY_MARK: whole}
