"""A simulation's folder: `study.json`, and a JSON file in `chunks` for each run of replicates."""

import contextlib
import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from paribus.core.errors import DataError, PlanError
from paribus.core.locks import locked
from paribus.core.notes import Count, Disclosure, Note, Piece, Private
from paribus.core.wording import listing, printable
from paribus.simulation.migration import migrated_note, migrated_study
from paribus.simulation.redaction import redacted_chunk, redacted_study
from paribus.simulation.replicates import NUMBERS, Chunk, Failure

FORMAT = 1
_IDENTITY = {"version": "the version of paribus", "plan": "the plan", "fingerprint": "the data"}


def digest_of_study(identity: dict[str, Any], first: Chunk) -> str:
    """What ties chunks to a study. The first replicate's numbers tell apart functions whose code is the same."""
    numbers = [f"{number:.6g}" for number in first.numbers.flat]
    return hashlib.sha256(json.dumps([identity, numbers], sort_keys=True).encode()).hexdigest()


def _pieces(note: Note) -> list[Any]:
    """A note as data, so that a report can apply stricter rules to it."""
    return [piece if isinstance(piece, str) else vars(piece) for piece in note.pieces]


def _note(pieces: list[Any]) -> Note:
    def read(piece: Any) -> Piece:
        return piece if isinstance(piece, str) else Count(**piece) if "number" in piece else Private(**piece)

    return Note.of("stored", map(read, pieces))


@dataclass(frozen=True)
class Store:
    folder: Path

    @property
    def _name(self) -> str:
        return printable(str(self.folder))

    def read_study(self) -> dict[str, Any] | None:
        if not (path := self.folder / "study.json").is_file():
            return None
        study = self._read(path)
        if not isinstance(study, dict) or study.get("format") != FORMAT:
            raise DataError(f"{self._name} is not in a format that this paribus knows.\nUse a later version.")
        if "pieces" not in study:
            return migrated_study(study)
        pieces = study.pop("pieces")
        return study | {"question": _note(pieces["question"]), "notes": list(map(_note, pieces["notes"]))}

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """For one run, from its first look at the folder to its last chunk."""
        others = [path for path in self.folder.glob("*") if path.suffix not in (".part", ".lock")]
        if self.folder.is_file() or (others and self.read_study() is None):
            raise PlanError(f"{self._name} holds something other than a simulation.\nName a new or empty folder.")
        with locked(self.folder, "simulation"):
            yield

    def check(self, identity: dict[str, Any]) -> dict[str, Any] | None:
        """The stored study, if there is one. It must be the one that is asked for."""
        if (study := self.read_study()) is None:
            return None
        if changed := [
            words for key, words in _IDENTITY.items() if study.get(key) != json.loads(json.dumps(identity[key]))
        ]:
            raise self._changed(listing(changed))
        return study

    def check_repeats(self, stored: Chunk, again: Chunk) -> None:
        """No digest can see all that the numbers depend on, but running a replicate again can."""
        before = stored.numbers[stored.numbers[:, 0] == again.replicates.start]
        if before.shape != again.numbers.shape or not np.allclose(before, again.numbers, 1e-6, 0, equal_nan=True):
            raise self._changed("the results of its first replicate")

    def _changed(self, what: str) -> PlanError:
        return PlanError(
            f"The simulation in {self._name} cannot be resumed, since {what} changed.\n"
            f"Name another folder. `paribus simulate {self._name}` shows what this one holds."
        )

    def write_study(self, study: dict[str, Any]) -> None:
        study = redacted_study(study, Disclosure())
        question, notes = study["question"], study["notes"]
        content = {"format": FORMAT, **study, "question": str(question), "notes": list(map(str, notes))}
        content["pieces"] = {"question": _pieces(question), "notes": list(map(_pieces, notes))}
        self._write(self.folder / "study.json", json.dumps(content, indent=1, allow_nan=False))

    def write(self, chunk: Chunk, study: dict[str, Any]) -> None:
        rows = [
            [int(row[0]), int(row[1]), *(None if value != value else value for value in row[2:])]
            for row in chunk.numbers.tolist()
        ]
        first, end = chunk.replicates.start, chunk.replicates.stop
        failures = redacted_chunk(chunk, Disclosure()).failures
        content = {"study": study.get("digest"), "first": first, "end": end, "keys": chunk.keys, "rows": rows}
        content["failures"] = [(*one[:3], str(one.cause)) for one in failures]
        content["pieces"] = [_pieces(one.cause) for one in failures]
        self._write(self.folder / "chunks" / f"{first:08d}-{end:08d}.json", json.dumps(content, allow_nan=False))

    def chunks(self, study: dict[str, Any]) -> list[Chunk]:
        return [self._chunk(path, study) for path in sorted(self.folder.glob("chunks/[0-9]*.json"))]

    def _chunk(self, path: Path, study: dict[str, Any]) -> Chunk:
        content = self._read(path)
        try:
            if content.get("study") != study.get("digest"):  # Version 0.1.0 wrote neither.
                raise DataError(
                    f"{printable(str(path))} is from another study.\n"
                    "Move it out of the folder. Resuming then runs those replicates for this one."
                )
            numbers = np.array(content["rows"], np.float64).reshape(-1, 2 + len(NUMBERS))
            if "pieces" in content:
                causes = list(map(_note, content["pieces"]))
            else:
                causes = [migrated_note(text, study) for *_, text in content["failures"]]
            failures = [
                Failure(*one)._replace(cause=cause) for one, cause in zip(content["failures"], causes, strict=True)
            ]
            return Chunk(range(content["first"], content["end"]), list(map(tuple, content["keys"])), numbers, failures)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise self._damaged(path, "it is not a chunk") from None

    def _read(self, path: Path) -> Any:
        try:
            return json.loads(path.read_bytes())
        except (OSError, ValueError) as error:
            raise self._damaged(path, getattr(error, "strerror", None) or "it is not valid JSON") from None

    def _damaged(self, path: Path, why: str) -> DataError:
        advice = "Delete it and resume, and it is run again." if path.parent.name == "chunks" else "Restore it."
        return DataError(f"{printable(str(path))} cannot be read: {why}.\n{advice}")

    def _write(self, path: Path, text: str) -> None:
        """Whole or not at all."""
        partial = path.with_name(f".{secrets.token_hex(4)}.part")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("w", encoding="ascii") as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            with contextlib.suppress(OSError):
                partial.unlink()
            raise DataError(
                f"The simulation cannot be saved in {self._name}: {error.strerror}.\n"
                "Every chunk saved so far is kept. Make room there, and the same command resumes."
            ) from None
