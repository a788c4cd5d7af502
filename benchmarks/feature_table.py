"""Time and memory of every feature, through Python and the command line, beside a peer. Each has a fresh process."""

import json
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.csv
import pyreadstat
import tomli_w
import xlwt
from features import CONFOUNDERS, FEATURES, Feature, cohort_of
from peer import Peer, figure, medians, peak_megabytes, timed_runs

import paribus as pb

SMALL = 1_000
SECONDS, PATIENCE = 1, 40  # How long each side repeats its work, and when a peer is given up.
HEADER = (
    "| Feature | Peer | Small: Python | Command | Ratio | Large: rows | Python | Command | Ratio | MB "
    "| Growth: time | Memory |\n" + "|---" * 12 + "|"
)
_LEAST_MEGABYTES = 10  # Less than this is noise.


def write_xls(data: pd.DataFrame, path: Path) -> None:
    """pandas cannot."""
    book = xlwt.Workbook()
    sheet = book.add_sheet("Cohort")
    for column, (name, values) in enumerate(data.items()):
        for row, value in enumerate([name, *values]):
            if pd.notna(value):
                sheet.write(row, column, value)
    book.save(path)


_read_workbook = partial(pd.read_excel, engine="calamine")
# For each ending, how to write it and the fastest library that reads it in Python.
FORMATS = {
    ".csv": (partial(pd.DataFrame.to_csv, index=False), lambda path: pyarrow.csv.read_csv(path).to_pandas()),
    ".csv.gz": (partial(pd.DataFrame.to_csv, index=False), lambda path: pyarrow.csv.read_csv(path).to_pandas()),
    ".parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    ".feather": (pd.DataFrame.to_feather, pd.read_feather),
    ".dta": (partial(pd.DataFrame.to_stata, write_index=False), pd.read_stata),
    ".sav": (pyreadstat.write_sav, pyreadstat.read_sav),
    ".xpt": (pyreadstat.write_xport, pyreadstat.read_xport),
    ".sas7bdat": (pyreadstat.write_sas7bdat, pyreadstat.read_sas7bdat),
    ".xlsx": (partial(pd.DataFrame.to_excel, index=False), _read_workbook),
    ".xls": (write_xls, _read_workbook),
    ".ods": (partial(pd.DataFrame.to_excel, index=False, engine="odf"), _read_workbook),
}


def sizes_of(feature: Feature) -> list[int]:
    return sorted({SMALL, feature.large // 10, feature.large})


def in_python(feature: Feature, folder: Path) -> dict[int, dict[str, float]]:
    """By size, the smallest first, so that each peak is its own."""
    plan, found = pb.Plan.model_validate(feature.plan), {}
    for rows in sizes_of(feature):
        if feature.reads:
            work = partial(pb.read, folder / f"{rows}{feature.reads}")
        else:
            run = pb.estimate if feature.simulation is None else pb.simulate
            work = partial(run, pd.read_parquet(folder / f"{rows}.parquet"), plan, workers=1, progress=False)
        if feature.writes:
            work = partial(_write, work, feature.writes[0], folder / feature.writes[1])
        if rows == SMALL:
            work()  # Loads the kernels, as the peer has loaded its packages.
        found[rows] = medians(timed_runs(lambda _, work=work: work(), SECONDS)) | {"memory": peak_megabytes()}
    return found


def _write(estimate: Any, method: str, path: Path) -> None:
    getattr(estimate(), method)(path)


class Table:
    def __init__(self, folder: Path, seed: int, in_r: Peer, python: Peer) -> None:
        self.folder, self.in_r, self.python = folder, in_r, python
        self.cohort = cache(partial(cohort_of, seed=seed))

    def file(self, rows: int, ending: str) -> Path:
        if not (path := self.folder / f"{rows}{ending}").exists():
            if ending == ".rds":
                self.in_r.ask(self.file(rows, ".csv"), "feature", peer="saveRDS", file=str(path), **FEATURES[0].plan)
            else:
                FORMATS[ending][0](self.cohort(rows), path)
        return path

    def command(self, feature: Feature, rows: int) -> float:
        """Elapsed seconds, from start-up and reading the file to the last output."""
        plan = self.folder / "plan.toml"
        plan.write_text(tomli_w.dumps({"data": self.file(rows, feature.reads or ".csv").name, **feature.plan}))
        words = ["estimate" if feature.simulation is None else "simulate", plan, "--workers", "1"]
        words += [f"--{feature.writes[0]}", self.folder / feature.writes[1]] if feature.writes else []
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "paribus", *words], check=True, capture_output=True)
        return time.perf_counter() - started

    def ratio(self, feature: Feature, rows: int, ours: float) -> str:
        """The peer's time over ours."""
        path, keys = self.file(rows, feature.reads or ".csv"), {"seconds": SECONDS, "patience": PATIENCE}
        try:
            if feature.peer == "read":
                runs = timed_runs(lambda _: FORMATS[feature.reads][1](path), SECONDS)
            elif feature.peer == "lightgbm":
                data = self.cohort(rows)
                numbers = pd.get_dummies(data[[*CONFOUNDERS, "a"]], drop_first=True, dtype=float)
                runs = self.python.ask(numbers.assign(y=data[feature.plan["question"]["outcome"]]), "lightgbm", **keys)
            else:
                job = {"peer": feature.peer, "file": str(path), **feature.plan, **keys}
                runs = self.in_r.ask(self.file(rows, ".csv"), "feature", **job)
        except subprocess.TimeoutExpired:
            return f">{figure(PATIENCE / 2 / ours)}"  # Half is allowed for its start-up.
        return figure(medians(runs)["seconds"] / ours)

    def row(self, feature: Feature) -> list[str]:
        for rows in sizes_of(feature):
            self.file(rows, feature.reads or ".parquet")
        output = subprocess.run(
            [sys.executable, __file__, feature.title, self.folder], check=True, stdout=subprocess.PIPE
        )
        found = {int(rows): run for rows, run in json.loads(output.stdout).items()}
        small, tenth, large = found[SMALL], found[feature.large // 10], found[feature.large]
        cells = [feature.title, feature.peer]
        for rows, run in ((SMALL, small), (feature.large, large)):
            cells += [f"{rows:,}"] * (rows > SMALL) + [figure(run["seconds"]), figure(self.command(feature, rows))]
            cells.append(self.ratio(feature, rows, run["seconds"]))
        added = [max(run["memory"] - small["memory"], _LEAST_MEGABYTES) for run in (tenth, large)]
        growth = [large["seconds"] / tenth["seconds"], added[1] / added[0]]
        return [*cells, figure(large["memory"]), *map(figure, growth)]


def main(in_r: Peer, python: Peer, seed: int, matching: str) -> None:
    print("\n" + HEADER, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        table = Table(Path(folder), seed, in_r, python)
        for feature in (one for one in FEATURES if matching in one.title):
            print(f"| {' | '.join(table.row(feature))} |", flush=True)


if __name__ == "__main__":
    print(json.dumps(in_python(next(one for one in FEATURES if one.title == sys.argv[1]), Path(sys.argv[2]))))
