"""Timing the same work in paribus and in a peer, one thread each and a process each."""

import json
import multiprocessing
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import paribus as pb

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
SECONDS = 5  # Each side repeats its work until it has used this long, and its median run counts.
HEADER = "| Work | Peer | Its time | Ours | Ratio | Its memory | Ours | Its estimate (SE) | Ours |\n" + "|---" * 9 + "|"

Run = dict[str, float]


def peak_megabytes() -> float:
    """Of this process, on Linux. getrusage would count the parent's too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def difference(result: pb.Result) -> Run:
    row = result.table.query("contrast == 'difference'").iloc[0]
    return {"estimate": row["estimate"], "se": row["se"]}


def average(study: pb.Study) -> Run:
    """Of the first analysis."""
    row = study.performance.query("contrast == 'difference'").iloc[0]
    return {"estimate": row["truth"] + row["bias"], "se": row["empirical_se"]}


def figure(value: float) -> str:
    """Two significant digits."""
    return f"{float(f'{value:.2g}'):,g}"


def timed_runs(
    work: Callable[[int], Any], seconds: float, answer: Callable[[Any], Run] = lambda _: {}, least: int = 1
) -> list[Run]:
    runs: list[Run] = []
    while sum(one["seconds"] for one in runs) < seconds or len(runs) < least:
        started = time.process_time()
        result = work(len(runs) + 1)
        runs.append({"seconds": time.process_time() - started, **answer(result), "memory": peak_megabytes()})
    return runs


def median_run(work: Callable[[int], Any], answer: Callable[[Any], Run] = difference, least: int = 1) -> Run:
    def repeat() -> None:
        work(0)  # Loads the compiled kernels, as the peer has loaded its packages.
        sender.send(medians(timed_runs(work, SECONDS, answer, least)))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=repeat)
    child.start()
    sender.close()
    try:
        return receiver.recv()
    finally:
        child.join()


def medians(runs: list[Run]) -> Run:
    return {key: statistics.median(one[key] for one in runs) for key in runs[0]}


@dataclass(frozen=True)
class Peer:
    command: list[str | Path]  # It takes the files of a job and of its answer.

    @classmethod
    def in_r(cls, rscript: str, script: str) -> "Peer":
        return cls([rscript, Path(__file__).with_suffix(".R"), Path(__file__).with_name(f"{script}.R")])

    def ask(self, cohort: pd.DataFrame | Path, work: str, patience: float | None = None, **job: Any) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            data, question, answer = (Path(folder, name) for name in ("data.csv", "job.json", "answer.json"))
            if isinstance(cohort, Path):
                data = cohort
            else:
                cohort.to_csv(data, index=False)
            question.write_text(json.dumps({"data": str(data), "work": work, **job}))
            subprocess.run([*self.command, question, answer], check=True, env=os.environ | ONE_THREAD, timeout=patience)
            return json.loads(answer.read_text())

    def compare(
        self, title: str, name: str, ours: Run, cohort: pd.DataFrame, work: str, repeats: int = 1, **job: Any
    ) -> None:
        theirs = medians(self.ask(cohort, work, seconds=SECONDS, **job))
        theirs["seconds"] /= repeats
        ratio = theirs["seconds"] / ours["seconds"]
        cells = [title, name, *(f"{side['seconds']:.3g} s" for side in (theirs, ours))]
        cells += [
            f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2g}x",
            *(f"{side['memory']:.0f} MB" for side in (theirs, ours)),
        ]
        cells += [f"{side['estimate']:.3f} ({side['se']:.3f})" for side in (theirs, ours)]
        print(f"| {' | '.join(cells)} |", flush=True)
