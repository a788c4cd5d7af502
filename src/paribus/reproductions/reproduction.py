"""Running a study, and what that returns."""

from collections.abc import Sequence
from contextlib import nullcontext
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from paribus.core.cached import cached_property
from paribus.core.errors import DataError, PlanError
from paribus.core.locks import locked
from paribus.core.wording import counted, printable
from paribus.report.layout import wrap
from paribus.reproductions import andersen, dashti, grid, shaw
from paribus.reproductions.cells import TOLERATED, Cell
from paribus.reproductions.running import Design, Run
from paribus.reproductions.text import tables_of
from paribus.spec.checked import refuse_unknown_choice

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DESIGNS = {"andersen": andersen.DESIGN, "shaw": shaw.DESIGN, "dashti": dashti.DESIGN, "coverage": grid.DESIGN}
_FEWEST_REPLICATES = 2
_DEFAULT_SEED = 1


class Reproduction:
    """Our figures for some tables of a study, beside any that were published."""

    def __init__(self, design: Design, cells: dict[str, list[Cell]], runs: dict[str, Run]) -> None:
        self._design, self._cells, self._runs = design, cells, runs
        self._run = next(iter(runs.values()))

    @cached_property
    def cells(self) -> pd.DataFrame:
        """A row for each figure. `agrees` says whether it is within three Monte Carlo SEs of the published one."""
        return pd.DataFrame(self._records()).astype(dict.fromkeys(("published", "ours", "mcse"), float))

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """A matplotlib figure for each table."""
        from paribus.report.plots.canvas import SETTINGS_IN_USE
        from paribus.reproductions.figures import figure_of

        with SETTINGS_IN_USE:
            return {name: figure_of(own, self._design.tables[name].drawn) for name, own in self._cells.items()}

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        notes = [self._design.note, *(f"{name}: {self._design.tables[name].note}" for name in self._cells)]
        about = {"study": self._design.title, "cells": self._records(), "notes": notes + self._agreement()}
        return about | {"seed": self._run.seed, "version": version("paribus")}

    def __repr__(self) -> str:
        blocks = [wrap(self._design.title), wrap(self._design.note)]
        for name, own in self._cells.items():
            heading = f"{name}, {counted(self._runs[name].replicates, 'replicate')}. {self._design.tables[name].note}"
            blocks += [wrap(heading), *tables_of(own)]
        key = "A cell is " + "the published figure / " * bool(self._agreement()) + "ours (its Monte Carlo SE)."
        kept = [f"The replicates and figures are in {printable(str(self._run.folder))}."] * bool(self._run.folder)
        return "\n\n".join([*blocks, wrap(" ".join([key, *self._agreement(), *kept, f"Seed {self._run.seed}."]))])

    def _records(self) -> list[dict[str, Any]]:
        return [cell.record() for own in self._cells.values() for cell in own]

    def _agreement(self) -> list[str]:
        agree = [cell.agrees for own in self._cells.values() for cell in own if cell.published]
        sentence = (
            f"{agree.count(True):,} of {counted(len(agree), 'published figure')} agree within {TOLERATED} Monte Carlo "
            "SEs of the difference, allowing for rounding." + " The others are marked with !." * (False in agree)
        )
        return [sentence] * bool(agree)


def reproduce(
    study: str,
    tables: str | Sequence[str] | None = None,
    *,
    replicates: int | None = None,
    full: bool = False,
    seed: int | None = None,
    workers: int | None = None,
    out: str | Path | None = None,
    progress: bool = True,
) -> Reproduction:
    """Run a published study again, or the grid of coverage.

    Args:
        study: `andersen`, `shaw`, `dashti` or `coverage`.
        tables: The tables to run. By default, those of the short version or of the full one.
        replicates: For each scenario. By default, as in the short version or the full one.
        full: Whether to run the version that the manual reports, which takes an hour or so on two cores.
        seed: Fixes every random choice. It is 1 by default, as in the manual.
        workers: The cores to use, all by default. The numbers do not depend on it.
        out: A folder to keep the replicates and the figures in. The same call resumes.
        progress: Whether to show progress on standard error.
    """
    refuse_unknown_choice("study", study, tuple(DESIGNS))
    design, seed = DESIGNS[study], _DEFAULT_SEED if seed is None else seed
    for key, value, least in (("seed", seed, 0), ("replicates", replicates, _FEWEST_REPLICATES)):
        if value is not None and not (isinstance(value, Integral) and value >= least):
            raise PlanError(f"{key} cannot be {printable(repr(value))}.\nGive a whole number from {least}.")
    sizes = {name: table.full if full else table.short for name, table in design.tables.items()}
    names = [tables] if isinstance(tables, str) else tables or [name for name, size in sizes.items() if size]
    names = list(design.tables) if list(names) == ["all"] else names
    for name in names:
        refuse_unknown_choice("A table", name, tuple(design.tables), ' "all" is every one.')

    folder = None if out is None else Path(out, f"{study}-seed-{seed}")
    fewest = min(filter(None, sizes.values()))
    runs = {name: Run(replicates or sizes[name] or fewest, int(seed), workers, folder, progress) for name in names}
    with nullcontext() if folder is None else locked(folder, "reproduction"):
        cells = {name: list(design.tables[name].cells(run)) for name, run in runs.items()}
        done = Reproduction(design, cells, runs)
        if folder is not None:
            _save(done.figures, folder)
    return done


def _save(figures: dict[str, "Figure"], folder: Path) -> None:
    try:
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.png", dpi=110)
    except OSError as error:
        raise DataError(
            f"A figure cannot be saved in {printable(str(folder))}: {error.strerror}.\n"
            "The replicates are kept. Make room there, and the same command resumes."
        ) from None
