"""A report is passed on, so what a note says of one person or of the user's folders is taken out."""

import re
from collections.abc import Iterable
from pathlib import Path

_WITHHELD = {
    r"among values from \S+ to \S+,": "far from its other values,",
    r", which is at \S+ in the control arm \(.*?\) and \S+ in the treated arm \(.*?\)": "",
    r"; the first is at \S+\d": "",
    r"""(?<![^\s"'(])(?:[A-Za-z]:|\\)?[/\\]+(?:[^\s"'/\\]+[/\\]+)+""": "",  # The folders of an absolute path.
}


def discreet(note: str, inputs: Iterable[Path]) -> str:
    for path in inputs:
        note = note.replace(str(path), path.name)
    for pattern, instead in _WITHHELD.items():
        note = re.sub(pattern, instead, note)
    return note
