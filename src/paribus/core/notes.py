"""What the user must be told, as data: a code, its values, and which of them could point to a person."""

import re
import string
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from paribus.core.wording import counted, listing, quote

FEWEST_TO_NAME = 5  # What fewer people have may be somebody's name, or a remark about them.
_RARE_LEVEL = "a rare level"


@dataclass(frozen=True)
class Disclosure:
    """The rules for output that is passed on, such as a report."""

    min_count: int = 0  # Counts of people from 1 to just below this are suppressed.
    complements: frozenset[int] = frozenset()  # Larger counts that would give a suppressed one away.

    def may_name(self, people: int) -> bool:
        return people >= max(FEWEST_TO_NAME, self.min_count)

    def may_count(self, people: float) -> bool:
        return not (0 < people < self.min_count or people in self.complements)


@dataclass(frozen=True)
class Count:
    """A number of people, with its noun if it has one."""

    number: int
    noun: str = ""
    in_words: str = ""  # What stands for both where it may be shown, such as "once".

    def text(self, disclosure: Disclosure | None) -> str:
        if disclosure is None or disclosure.may_count(self.number):
            return self.in_words or (counted(self.number, self.noun) if self.noun else f"{self.number:,}")
        if self.number < disclosure.min_count:
            return f"fewer than {Count(disclosure.min_count, self.noun).text(None)}"
        return "[withheld]" + f" {self.noun}s" * bool(self.noun)

    def __str__(self) -> str:
        return self.text(None)


@dataclass(frozen=True)
class Private:
    """A value that so many people have. If they are few, `instead` stands for it in output that is passed on."""

    value: "Value"
    instead: str = "(withheld)"
    people: int = 1

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True)
class Listed:
    """Values in a sentence, as in "a, b and c"."""

    items: tuple["Value", ...]
    most: int

    def __bool__(self) -> bool:
        return bool(self.items)

    def __str__(self) -> str:
        return _in_full(_pieces(self))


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

    @classmethod
    def of(cls, code: str, pieces: Iterable["Piece"]) -> "Note":
        values = {f"piece_{place}": piece for place, piece in enumerate(pieces)}
        return cls(code, "".join(f"{{{name}}}" for name in values), **values)

    @property
    def pieces(self) -> list["Piece"]:
        """Its text from start to end, with only counts and private values left as data."""
        return list(_pieces(self))

    @property
    def subject(self) -> Hashable:
        """The same for notes that differ only in their figures."""
        return self.code, self.template, tuple(_subject(value) for _, value in self.values)

    def text(self, disclosure: Disclosure | None = None) -> str:
        """In full for the analyst, or as it may be passed on."""
        return _in_full(_pieces(self.redacted(disclosure) if disclosure else self))

    def marked(self, mentions: Mapping[str, int]) -> "Note":
        """With each level that it mentions, marked or not, private to the number of people given for that text."""
        return Note.of(self.code, (part for piece in self.pieces for part in _marked(piece, mentions)))

    def redacted(self, disclosure: Disclosure) -> "Note":
        """With nothing left in it that these rules withhold. Stricter ones can still be applied."""
        counts = {piece.number for piece in self.pieces if isinstance(piece, Count) and piece.number}
        if counts and min(counts) < disclosure.min_count:  # The others may add up to a total with it.
            disclosure = replace(disclosure, complements=disclosure.complements | counts)
        return Note.of(self.code, (_redacted(piece, disclosure) for piece in self.pieces))

    def __str__(self) -> str:
        return self.text()

    def framed(self, before: str = "", after: str = "") -> "Note":
        """The same note between other words."""
        before, after = (text.replace("{", "{{").replace("}", "}}") for text in (before, after))
        return Note(self.code, before + self.template + after, **dict(self.values))

    def says(self, **values: "Value") -> bool:
        return set(values.items()) <= set(self.values)


Value = str | int | float | Count | Private | Listed | Note
Piece = str | Count | Private


def listed(values: Iterable[Value], most: int = 10) -> Listed:
    return Listed(tuple(values), most)


def level(label: str, people: int) -> Private:
    """A level of a column, in quotes."""
    return Private(quote(label), _RARE_LEVEL, people)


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


def _pieces(value: Value, spec: str = "") -> Iterator[Piece]:
    match value:
        case Note():
            values = dict(value.values)
            for words, name, own_spec, _ in string.Formatter().parse(value.template):
                yield from filter(None, [words])
                yield from () if name is None else _pieces(values[name], own_spec or "")
        case Listed():
            items = {f"item_{place}": item for place, item in enumerate(value.items[: value.most + 1])}
            fields = (f"{{item_{place}:{spec}}}" for place in range(len(value.items)))
            yield from _pieces(Note("list", listing(fields, most=value.most), **items))
        case Private():
            inner = list(_pieces(value.value, spec))
            people = min(piece.people for piece in (value, *inner) if isinstance(piece, Private))
            yield Private(_in_full(inner), value.instead, people)
        case Count():
            yield value
        case _:
            yield format(value, spec)


def _in_full(pieces: Iterable[Piece]) -> str:
    return "".join(map(str, pieces))


def _marked(piece: Piece, mentions: Mapping[str, int]) -> list[Piece]:
    text = _in_full([piece])
    if isinstance(piece, Count) or not (found := [mention for mention in mentions if mention in text]):
        return [piece]
    if isinstance(piece, Private):
        return [replace(piece, people=min(piece.people, *map(mentions.__getitem__, found)))]
    parts = re.split(f"({'|'.join(map(re.escape, sorted(found, key=len, reverse=True)))})", text)
    return [Private(part, _RARE_LEVEL, mentions[part]) if part in found else part for part in parts]


def _redacted(piece: Piece, disclosure: Disclosure) -> Piece:
    match piece:
        case Count() if not disclosure.may_count(piece.number):
            return piece.text(disclosure)
        case Private() if not disclosure.may_name(piece.people):
            return piece.instead
    return piece
