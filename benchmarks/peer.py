"""Timing the same work in R and in paribus, one thread each."""

import json
import os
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
RUNS = 3
HEADER = "| Work | R | paribus | Ratio | R's estimate (SE) | Ours |\n|---|---|---|---|---|---|"


def median_run(work: Callable[[int], pb.Result], runs: int = RUNS, clock: Any = time.process_time) -> dict[str, float]:
    def timed(seed: int) -> dict[str, float]:
        started = clock()
        result = work(seed)
        seconds = clock() - started
        row = result.table.query("contrast == 'difference'").iloc[0]
        return {"seconds": seconds, "estimate": row["estimate"], "se": row["se"]}

    timed(0)  # Loads the compiled kernels, as R has loaded its packages.
    return _medians([timed(seed) for seed in range(1, runs + 1)])


def _medians(runs: list[dict[str, float]]) -> dict[str, float]:
    return {key: statistics.median(one[key] for one in runs) for key in runs[0]}


@dataclass(frozen=True)
class Peer:
    rscript: str
    script: Path

    def ask(self, cohort: pd.DataFrame, work: str, **job: Any) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            data, question, answer = (Path(folder, name) for name in ("data.csv", "job.json", "answer.json"))
            cohort.to_csv(data, index=False)
            question.write_text(json.dumps({"data": str(data), "work": work, **job}))
            command = [self.rscript, Path(__file__).with_suffix(".R"), self.script, question, answer]
            subprocess.run(command, check=True, env=os.environ | ONE_THREAD)
            return json.loads(answer.read_text())

    def compare(
        self, title: str, ours: dict[str, float], cohort: pd.DataFrame, work: str, repeats: int = 1, **job: Any
    ) -> None:
        theirs = _medians(self.ask(cohort, work, runs=RUNS, **job))
        theirs["seconds"] /= repeats
        times = " | ".join(f"{side['seconds']:.3g} s" for side in (theirs, ours))
        answers = " | ".join(f"{side['estimate']:.3f} ({side['se']:.3f})" for side in (theirs, ours))
        print(f"| {title} | {times} | {theirs['seconds'] / ours['seconds']:.0f}x | {answers} |", flush=True)
