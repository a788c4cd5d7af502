"""Which counts must be withheld beside the small ones, so that no small one follows from totals."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from paribus.core.notes import Disclosure

_ROUNDING = 1e-9


class Cell(NamedTuple):
    """A count of people. Equal counts of the same thing are one cell, in whichever tables they stand."""

    of: Hashable
    people: int


class Sum(NamedTuple):
    total: Cell
    parts: Sequence[Cell]


def cells_to_withhold(sums: Sequence[Sum], wanted_most: Sequence[Cell], disclosure: Disclosure) -> set[Cell]:
    """Show one cell after another, the wanted and then the largest first, unless it would settle a small one."""
    sums = [*sums, *_small_subtotals(sums, disclosure)]
    cells = list(dict.fromkeys(cell for total, parts in sums for cell in (total, *parts)))
    small = {cell for cell in cells if not disclosure.may_count(cell.people)}
    reader, withheld = _Reader(cells), set(small)
    for total, parts in sums:
        reader.learn(reader.combined([(total, -1), *((part, 1) for part in parts)]))
    rank = {cell: place for place, cell in enumerate(dict.fromkeys(wanted_most))}
    for cell in sorted(cells, key=lambda cell: (cell.people != 0, rank.get(cell, len(rank)), -cell.people)):
        if cell in small:
            continue
        if cell.people and small & reader.settled_by(cell):
            withheld.add(cell)
        else:
            reader.learn(reader.combined([(cell, 1)]))
    return withheld


def _small_subtotals(sums: Sequence[Sum], disclosure: Disclosure) -> Iterable[Sum]:
    """Two withheld cells that are known to add up to 2 are each 1."""
    for _, parts in sums:
        small = [part for part in parts if not disclosure.may_count(part.people)]
        if len(small) > 1 and not disclosure.may_count(people := sum(part.people for part in small)):
            yield Sum(Cell(tuple(small), people), small)


_Combination = dict[int, float]  # Coefficients, by unknown.


class _Reader:
    """Each cell in terms of the unknowns that a reader has left, kept up by Gaussian elimination."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self._terms: dict[Cell, _Combination] = {cell: {place: 1} for place, cell in enumerate(cells)}
        self._cells_with = {place: {cell} for place, cell in enumerate(cells)}

    def combined(self, cells: Iterable[tuple[Cell, float]]) -> _Combination:
        total: _Combination = defaultdict(float)
        for cell, times in cells:
            for unknown, coefficient in self._terms[cell].items():
                total[unknown] += times * coefficient
        return {unknown: coefficient for unknown, coefficient in total.items() if abs(coefficient) > _ROUNDING}

    def learn(self, known: _Combination) -> None:
        if not known:
            return
        pivot = self._rarest(known)
        for cell in list(self._cells_with[pivot]):
            terms = self._terms[cell]
            times = terms[pivot] / known[pivot]
            for unknown, coefficient in known.items():
                terms[unknown] = terms.get(unknown, 0) - times * coefficient
                self._cells_with[unknown].add(cell)
                if abs(terms[unknown]) <= _ROUNDING:
                    del terms[unknown]
                    self._cells_with[unknown].remove(cell)

    def settled_by(self, cell: Cell) -> set[Cell]:
        """Those that would be known once this one is."""
        if not (terms := self._terms[cell]):
            return set()
        pivot = self._rarest(terms)
        return {
            other
            for other in self._cells_with[pivot]
            if len(own := self._terms[other]) == len(terms)
            and not self.combined([(other, 1), (cell, -own[pivot] / terms[pivot])])
        }

    def _rarest(self, terms: _Combination) -> int:
        return min(terms, key=lambda unknown: len(self._cells_with[unknown]))
