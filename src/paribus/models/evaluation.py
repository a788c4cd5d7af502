"""The value of an expression. Only what is listed here can be computed, so a plan cannot run code.

True is 1, false 0 and unknown NaN. A part is `needed` only in the rows where it can matter, and only there must it make
sense, so that ifelse(x > 0, log(x), 0) has a value everywhere.
"""

import ast
import functools
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from paribus.columns.column import Column
from paribus.columns.dates import days_between
from paribus.columns.labelled import labels_reverse_codes
from paribus.columns.numbers import as_number, as_text
from paribus.core.arrays import Bools, Floats
from paribus.core.errors import PlanError
from paribus.core.wording import listing, quote, suggestion
from paribus.models.operands import Operand, chosen, of_one_kind

Level = str | float

_LARGEST = 1e100
_ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_RISING: dict[type, Callable[..., Any]] = {ast.Lt: np.less, ast.LtE: np.less_equal}
_FALLING: dict[type, Callable[..., Any]] = {ast.Gt: np.greater, ast.GtE: np.greater_equal}
_EXTREMES = {"pmin": np.minimum, "pmax": np.maximum}
_USAGE = {
    "I": "I(age / 10)",
    "ifelse": "ifelse(smoker == 0, 0, cigarettes)",
    "coalesce": "coalesce(died, last_seen)",
    "is_missing": "is_missing(age)",
    "isin": "isin(site, 'north', 'west')",
    "pmin": "pmin(age, 90)",
    "pmax": "pmax(dose, 0)",
    "cut": "cut(age, 18, 65)",
}


def function_name(call: ast.Call) -> str:
    return ast.unparse(call.func).removeprefix("np.")


class Evaluator(ABC):
    functions: ClassVar[dict[str, Callable[[Floats], Floats]]] = {
        "abs": np.abs,
        "exp": np.exp,
        "log": np.log,
        "log2": np.log2,
        "log10": np.log10,
        "log1p": np.log1p,
        "sqrt": np.sqrt,
    }
    place: ClassVar[str] = "an expression"
    other_functions: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def column(self, placeholder: str, needed: Bools, levels: Sequence[Level] = ()) -> Operand:
        """`levels` are those that it is only held against."""

    @abstractmethod
    def where(self, rows: Bools, parts: Sequence[Operand]) -> str:
        """For a message: one of these rows."""

    @abstractmethod
    def occurs(self, operand: Operand, level: Level) -> bool:
        """Whether a level that these rows lack is known to be no mistake."""

    def picked(self, level: Level, rows: Bools) -> None:  # noqa: B027
        """Told of the rows that a literal stands for."""

    def met_blanks(self, operand: Operand, rows: Bools) -> None:  # noqa: B027
        """Told of the blanks that were taken to equal no level."""

    def value(self, node: ast.expr, needed: Bools) -> Operand:
        match node:
            case ast.Constant(None | str() as literal):
                return Operand.constant(literal)
            case ast.Constant(int(number) | float(number)) if abs(number) < _LARGEST:
                return Operand.constant(float(number))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))) if abs(number) < _LARGEST:
                return Operand.constant(-float(number))
            case ast.Name(name) if re.fullmatch(r"v\d+", name):
                return self.column(name, needed)
            case ast.Compare(left, [ast.Eq()], [right]):
                return self._equal(left, right, needed)
            case ast.Compare(left, [ast.NotEq()], [right]):
                return _negated(self._equal(left, right, needed))
            case ast.Compare(left, tests, rest):
                return self._in_order([self.value(one, needed) for one in (left, *rest)], list(map(type, tests)))
            case ast.UnaryOp(ast.Not(), inner):
                return _negated(self.condition(inner, needed))
            case ast.BoolOp(operator, parts):
                return self._joined(parts, int(isinstance(operator, ast.Or)), needed)
            case ast.UnaryOp(sign, inner) if type(sign) in _ARITHMETIC:
                return self._arithmetic(_ARITHMETIC[type(sign)], [self.value(inner, needed)], needed)
            case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                return self._two(_ARITHMETIC[type(sign)], self.value(left, needed), self.value(right, needed), needed)
            case ast.Call(_, arguments, []) if (name := function_name(node)) in (*self.functions, *_USAGE):
                return self._call(name, arguments, needed)
        raise PlanError(
            f"that is not allowed in {self.place}.\nUse arithmetic, comparisons, &, |, ! and the functions "
            f"{listing([*_USAGE, *self.functions, *self.other_functions], most=30)}."
        )

    def condition(self, node: ast.expr, needed: Bools) -> Operand:
        one = self.value(node, needed)
        neither = needed & ~one.column.missing & (one.values != 0) & (one.values != 1)
        reverses = bool(one.column.value_labels) and labels_reverse_codes(one.column)
        if one.column.is_text or one.is_date or not one.sources or reverses or neither.any():
            found = (
                "whose labels reverse its codes" if reverses else self.where(neither, [one]) if neither.any() else ""
            )
            raise PlanError(
                f"it needs true or false, and has {one.title}{found and ', '}{found}.\n"
                'Write each comparison in full, as in "stage == 1 | stage == 2" or "flag == \'Y\'".'
            )
        return one

    def _call(self, name: str, arguments: list[ast.expr], needed: Bools) -> Operand:
        match name, arguments:
            case "I", [inner]:
                return self.value(inner, needed)
            case "is_missing", [inner]:
                one = self.value(inner, needed)
                return Operand.computed(one.column.missing.astype(np.float64), [one])
            case "ifelse", [test, yes, no]:
                holds = self.condition(test, needed)
                sides = [(needed & (holds.values == truth), side) for truth, side in ((1, yes), (0, no))]
                found = self._chosen([(rows, self.value(side, rows)) for rows, side in sides])
                return replace(found, sources=found.sources | holds.sources)
            case "coalesce", [_, _, *_]:
                branches = []
                for place, argument in enumerate(arguments, 1):
                    one = self.value(argument, needed)
                    branches.append((needed & (~one.column.missing | (place == len(arguments))), one))
                    needed = needed & one.column.missing
                return self._chosen(branches)
            case "pmin" | "pmax", [_, _, *_]:
                parts = of_one_kind([self.value(argument, needed) for argument in arguments])
                extreme = functools.reduce(_EXTREMES[name], (one.amounts(may_be_date=True) for one in parts))
                return Operand.computed(extreme, parts, any(one.is_date for one in parts))
            case "isin", [inner, _, *_] if levels := self._literals(arguments[1:], needed):
                return self._among(inner, levels, needed)
            case "cut", [inner, _, *_] if points := self._literals(arguments[1:], needed):
                return _cut(self.value(inner, needed), points)
            case _, [inner] if name in self.functions:
                return self._arithmetic(self.functions[name], [self.value(inner, needed)], needed)
        raise PlanError(f"{name} cannot take those arguments.\nWrite it as in {_USAGE.get(name, f'{name}(age)')}.")

    def _literals(self, nodes: Sequence[ast.expr], needed: Bools) -> list[Level]:
        """None, unless all are such."""
        if any(isinstance(part, ast.Name) for node in nodes for part in ast.walk(node)):
            return []
        literals = [literal for node in nodes if (literal := self.value(node, needed).literal) is not None]
        return literals if len(literals) == len(nodes) else []

    def _chosen(self, branches: list[tuple[Bools, Operand]]) -> Operand:
        for rows, one in branches:
            if isinstance(one.literal, str):
                self.picked(one.literal, rows)
        return chosen(branches)

    def _arithmetic(self, function: Callable[..., Any], parts: list[Operand], needed: Bools) -> Operand:
        with np.errstate(all="ignore"):
            values = function(*(one.amounts() for one in parts))
        known = functools.reduce(np.logical_and, (~one.column.missing for one in parts))
        defined = known & (np.abs(values) < _LARGEST)
        if (undefined := needed & known & ~defined).any():
            raise PlanError(
                f"it is infinite or undefined {self.where(undefined, parts)}, as a division by 0 or the logarithm of 0 "
                "is.\nSay what it is there, as in ifelse(x > 0, log(x), 0), or change it, as to log(x + 1)."
            )
        return Operand.computed(np.where(defined, values, np.nan), parts)

    def _two(self, function: Callable[..., Any], left: Operand, right: Operand, needed: Bools) -> Operand:
        if function not in (np.add, np.subtract) or not (left.is_date or right.is_date):
            return self._arithmetic(function, [left, right], needed)
        left, right = left.as_date(), right.as_date()
        if function is np.subtract and right.is_date:
            left, right = of_one_kind([left, right])
            return Operand.computed(days_between(right.values, left.values), [left, right])
        date, days = (left, right) if left.is_date else (right, left)
        return Operand.computed(function(date.values, days.amounts()), [left, right], is_date=not days.is_empty)

    def _joined(self, nodes: list[ast.expr], decisive: int, needed: Bools) -> Operand:
        """One false part decides an "and" and one true part an "or", even if another is unknown."""
        parts, decided, unknown = [], np.zeros(1, bool), np.zeros(1, bool)
        for node in nodes:
            parts.append(one := self.condition(node, needed & ~decided))
            decided, unknown = decided | (one.values == decisive), unknown | one.column.missing
        return Operand.computed(np.where(decided, decisive, np.where(unknown, np.nan, 1 - decisive)), parts)

    def _in_order(self, parts: list[Operand], tests: list[type]) -> Operand:
        """18 <= age < 65 means what it does on paper."""
        if not any(signs.keys() >= set(tests) for signs in (_RISING, _FALLING)):
            raise PlanError(
                "it has comparisons in a row that do not point one way.\nJoin them with &, or add brackets."
            )
        differences = [_difference(left, right) for left, right in itertools.pairwise(parts)]
        fails = [
            ~np.isnan(difference) & ~(_RISING | _FALLING)[test](difference, 0)
            for difference, test in zip(differences, tests, strict=True)
        ]
        unknown = np.isnan(functools.reduce(np.add, differences))
        return Operand.computed(
            np.where(functools.reduce(np.logical_or, fails), 0, np.where(unknown, np.nan, 1)), parts
        )

    def _equal(self, left: ast.expr, right: ast.expr, needed: Bools) -> Operand:
        for node, other in ((left, right), (right, left)):
            if levels := self._literals([other], needed):
                return self._among(node, levels, needed)
        parts = [self.value(node, needed) for node in (left, right)]
        _refuse_comparing_with_missing(parts)
        first, second = of_one_kind(parts)
        difference = days_between(first.values, second.values) if first.is_date else first.values - second.values
        same = np.where(np.isnan(difference), np.nan, difference == 0)
        for one in parts:
            same = self._without_blanks(same, one, needed)
        return Operand.computed(same, parts)

    def _among(self, node: ast.expr, levels: list[Level], needed: Bools) -> Operand:
        one = self.column(node.id, needed, levels) if isinstance(node, ast.Name) else self.value(node, needed)
        found = np.zeros(len(one.values), bool)
        for level in levels:
            if one.is_date:
                rows = _difference(one, Operand.constant(level)) == 0
            else:
                rows = one.values == self._value_of(one, level)
            self.picked(level, rows)
            found |= rows
        values = np.where(one.column.missing, np.nan, found)
        as_words = one.column.is_text or any(isinstance(level, str) and as_number(level) is None for level in levels)
        return Operand.computed(self._without_blanks(values, one, needed) if as_words else values, [one])

    def _without_blanks(self, equal: Floats, one: Operand, needed: Bools) -> Floats:
        self.met_blanks(one, needed & one.blank)
        return np.where(one.blank, 0, equal)

    def _value_of(self, one: Operand, level: Level) -> float:
        """NaN for a level that only other rows have."""
        column, value = one.column, one.column.value_of(level)
        is_number = as_number(as_text(level)) is not None
        if column.is_text:
            is_sure = value is not None
        elif is_number or column.value_labels:
            is_listed = column.categorical or (column.has_at_most(2) and len(column.counts[0]) == 2)
            is_sure = value is not None and (not is_listed or value in column.counts[0])
        else:  # A flag of Y and blanks has no N, which would silently match nobody.
            is_flag = set(column.counts[0].tolist()) <= {0, 1}
            is_sure = is_flag and (value == 1 or (value == 0 and (0 in column.counts[0] or not one.blank.any())))
        is_ambiguous = value is None and any(label.answers_to(as_text(level)) for label in column.value_labels.values())
        if is_sure or (not is_ambiguous and (self.occurs(one, level) or one.is_empty)):
            return np.nan if value is None else value
        name, written = quote(column.name) if column.name else "what it compares", quote(as_text(level))
        if is_ambiguous:
            raise PlanError(
                f"{written} is the code of one level of {name} and the label of another.\n"
                f"Write the label in full, as among {column.describe_levels()}."
            )
        if not (column.has_levels or column.value_labels):
            raise PlanError(f"it compares {one.title}, with the text {written}.\nCompare it with a number.")
        labels = column.labels if column.is_text else map(column.label, column.counts[0].tolist())
        raise PlanError(
            f"{name} has no level {written}.{suggestion(as_text(level), labels or ())}\n"
            f"Check its spelling, or take it out: the levels are {column.describe_levels()}. For a blank, use "
            "is_missing."
        )


def _negated(one: Operand) -> Operand:
    return Operand.computed(1 - one.values, [one])


def _refuse_comparing_with_missing(parts: Sequence[Operand]) -> None:
    if any(not one.sources and one.is_empty for one in parts):
        raise PlanError("it compares with a missing value, which is never true or false.\nWrite is_missing(x).")


def _difference(left: Operand, right: Operand) -> Floats:
    """Its sign says which is the larger, the later, or the higher among ordered levels."""
    for sign, one, other in ((1, left, right), (-1, right, left)):
        if one.column.order and isinstance(other.literal, str):
            if (level := one.column.value_of(other.literal)) not in one.column.order:
                raise PlanError(f"{quote(other.literal)} is not among the ordered levels.\nCheck its spelling.")
            ranks = np.select([one.values == own for own in one.column.order], range(len(one.column.order)), np.nan)
            return np.asarray(sign * (ranks - one.column.order.index(level)))
    _refuse_comparing_with_missing([left, right])
    left, right = of_one_kind([left, right])
    first, second = (one.amounts(may_be_date=True) for one in (left, right))
    return days_between(second, first) if left.is_date else first - second


def _cut(one: Operand, points: list[Level]) -> Operand:
    """Each level includes its lower end."""
    edges = [Operand.constant(point).as_date() if one.is_date else Operand.constant(point) for point in points]
    place = functools.reduce(np.add, (_difference(one, edge) >= 0 for edge in edges), np.zeros(len(one.values)))
    if not (np.diff([edge.amounts(may_be_date=True)[0] for edge in edges]) > 0).all():
        raise PlanError("the points of cut do not rise.\nList each once, from lowest to highest.")
    words = [point if isinstance(point, str) else f"{point:.15g}" for point in points]
    below, above = ("before", "later") if one.is_date else ("under", "over")
    between = (f"{low} to {below} {high}" for low, high in itertools.pairwise(words))
    labels = (f"{below} {words[0]}", *between, f"{words[-1]} or {above}")
    order = tuple(map(float, range(len(labels))))
    return Operand(Column("", np.where(one.column.missing, np.nan, place), labels, True, order), one.sources)
