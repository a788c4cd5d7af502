"""What the user must be told, as data: a code, its values, and which of them could point to a person."""

import string
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

from paribus.core.wording import counted, listing, quote

FEWEST_TO_NAME = 5  # What fewer people have may be somebody's name, or a remark about them.


@dataclass(frozen=True)
class Disclosure:
    """The rules for output that is passed on, such as a report."""

    min_count: int = 0  # Counts of people from 1 to just below this are suppressed.

    def may_name(self, people: int) -> bool:
        return people >= max(FEWEST_TO_NAME, self.min_count)

    def may_count(self, people: float) -> bool:
        return not 0 < people < self.min_count


@dataclass(frozen=True)
class Count:
    """A number of people, with its noun if it has one."""

    number: int
    noun: str = ""

    def text(self, disclosure: Disclosure | None) -> str:
        if disclosure and not disclosure.may_count(self.number):
            return f"fewer than {Count(disclosure.min_count, self.noun).text(None)}"
        return counted(self.number, self.noun) if self.noun else f"{self.number:,}"


@dataclass(frozen=True)
class Private:
    """A value that so many people have. If they are few, `instead` stands for it in output that is passed on."""

    value: "Value"
    instead: str = "(withheld)"
    people: int = 1


@dataclass(frozen=True)
class Listed:
    """Values in a sentence, as in "a, b and c"."""

    items: tuple["Value", ...]
    most: int

    def __bool__(self) -> bool:
        return bool(self.items)

    def __str__(self) -> str:
        return _Writer(None).format_field(self, "")


@dataclass(frozen=True, init=False)
class Note:
    """The template is a literal for `str.format`, so that nothing in users' text is read as a field.

    A value that is text, such as a column's name, says what the note is about. Numbers are its figures.
    """

    code: str
    template: str
    values: tuple[tuple[str, "Value"], ...]

    def __init__(self, code: str, template: str, /, **values: "Value") -> None:
        vars(self).update(code=code, template=template, values=tuple(values.items()))

    @property
    def subject(self) -> Hashable:
        """The same for notes that differ only in their figures."""
        return self.code, self.template, tuple(_subject(value) for _, value in self.values)

    def text(self, disclosure: Disclosure | None = None) -> str:
        """In full for the analyst, or as it may be passed on."""
        return _Writer(disclosure).vformat(self.template, (), dict(self.values))

    def __str__(self) -> str:
        return self.text()

    def framed(self, before: str = "", after: str = "") -> "Note":
        """The same note between other words."""
        before, after = (text.replace("{", "{{").replace("}", "}}") for text in (before, after))
        return Note(self.code, before + self.template + after, **dict(self.values))

    def says(self, **values: "Value") -> bool:
        return set(values.items()) <= set(self.values)


Value = str | int | float | Count | Private | Listed | Note


def listed(values: Iterable[Value], most: int = 10) -> Listed:
    return Listed(tuple(values), most)


def level(label: str, people: int) -> Private:
    """A level of a column, in quotes."""
    return Private(quote(label), "a rare level", people)


def _subject(value: Value) -> Hashable:
    match value:
        case str():
            return value
        case Note():
            return value.subject
        case Private():
            return _subject(value.value)
        case Listed():
            return tuple(map(_subject, value.items))
    return None


@dataclass
class _Writer(string.Formatter):
    disclosure: Disclosure | None

    def format_field(self, value: Any, format_spec: str) -> str:
        match value:
            case Note() | Count():
                return value.text(self.disclosure)
            case Private() if self.disclosure and not self.disclosure.may_name(value.people):
                return value.instead
            case Private():
                return self.format_field(value.value, format_spec)
            case Listed():
                return listing((self.format_field(item, format_spec) for item in value.items), most=value.most)
        return format(value, format_spec)
