"""How names, counts and suggestions appear in messages."""

import difflib
import unicodedata
from collections.abc import Iterable

_LONGEST_QUOTE = 60


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a file cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cf", "Cs") else character
        for character in text
    )


def quote(value: object) -> str:
    text = str(value)
    return f'"{printable(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")}"'


def listing(items: Iterable[str], last: str = "and", most: int = 10) -> str:
    words = list(items)
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the nearest choice, with a space before it, or nothing."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {quote(by_lower_case[near[0]])}?" if near else ""
