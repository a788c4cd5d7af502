"""What a result and a study share: a report, and an export of their tables."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from paribus.report.blocks import Block, Document
from paribus.report.destination import MANIFESTS, TABLES, check_export, check_report, write_whole
from paribus.report.discretion import discreet


class Reported(ABC):
    _JOB: ClassVar[str]

    def report(self, path: str | Path) -> Path:
        """Write one HTML file that needs no other, and holds no person's row. Its name must end in .html."""
        return write_report(path, self)

    def export(self, folder: str | Path) -> Path:
        """Write each table to a CSV file that is safe to open in a spreadsheet, with the plan beside them."""
        from paribus.report.spreadsheet import export

        target = check_export(folder, self._JOB, self._inputs())
        tables = self._tables()
        for name in (name for name, table in tables.items() if "failure" in table):
            tables[name] = tables[name].assign(failure=tables[name]["failure"].map(self._tidy, na_action="ignore"))
        export(target, MANIFESTS[self._JOB], self._about(), tables)
        return target

    def _repr_html_(self) -> str:
        from paribus.report.html import fragment

        return fragment(self._summary())

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in TABLES[self._JOB]}

    def _tidy(self, note: str) -> str:
        return discreet(note, self._named_files())

    def _inputs(self) -> list[Path]:
        """All that must not be overwritten."""
        return self._named_files()

    @abstractmethod
    def _named_files(self) -> list[Path]: ...

    @abstractmethod
    def _about(self) -> dict[str, Any]:
        """The notes, the plan, the fingerprint and the versions, fit to be passed on."""

    @abstractmethod
    def _summary(self) -> list[Block]: ...

    @abstractmethod
    def _document(self) -> Document: ...


def write_report(path: str | Path, *parts: Reported) -> Path:
    from paribus.report.html import page

    target = check_report(path, [file for part in parts for file in part._inputs()])
    write_whole({target: page([part._document() for part in parts]).encode()})
    return target
