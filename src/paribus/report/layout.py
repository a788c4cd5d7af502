"""Numbers, tables and paragraphs of plain text."""

import textwrap

_WIDTH = 100


def number(value: float | None, places: int) -> str:
    if value is None:
        return "-"
    return f"{value:.{places}f}" if abs(value) < 1e12 and places < 12 else f"{value:.3e}"


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)
    return "\n".join(f"  {line}".rstrip() for line in lines)


def wrap(text: str, first: str = "", rest: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False, break_long_words=False
    )


def bullets(notes: list[str], indent: str) -> str:
    return "\n".join(wrap(note, f"{indent}- ", f"{indent}  ") for note in notes)
