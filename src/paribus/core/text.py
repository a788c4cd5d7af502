"""A file's bytes as text."""

from pathlib import Path

import charset_normalizer

from paribus.core.errors import ParibusError
from paribus.core.limits import MOST_BYTES
from paribus.core.wording import printable


def read_text(path: Path, refusal: type[ParibusError]) -> str:
    name = printable(str(path))
    try:
        if (size := path.stat().st_size) > MOST_BYTES:
            raise refusal(
                f"{name} is too large: it has {size:,} bytes, and the limit is {MOST_BYTES:,}.\n"
                "Keep only the rows and columns that the question needs."
            )
        content = path.read_bytes()
    except (OSError, ValueError) as error:
        raise refusal(f"{name} cannot be read: {getattr(error, 'strerror', error)}.\nCheck the path.") from None
    match = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise refusal(f"{name} is not a text file in UTF-8, UTF-16 or Windows-1252.\nSave it as UTF-8 text.")
    return str(match)
