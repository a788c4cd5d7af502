"""Very large cohorts, the gain from a second core, and start-up. Each case has a fresh process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from peer import figure, peak_megabytes

import paribus as pb
from paribus.core.links import expit

SIZES = ((1_000_000, 30), (10_000, 300))
CASES = ("default", "aipw", "survival by iptw", "survival by cox", "imputation")
ON_TWO_CORES = {
    "1,000 replicates of the default, 2,500 x 6": ("simulation", 2_500, 6),
    "The default's bootstrap, 1,000 x 6": ("bootstrap", 1_000, 6),
    "The default with two variables imputed, 60,000 x 8": ("imputation by default", 60_000, 8),
    "The default, 600,000 x 30": ("default", 600_000, 30),
    "Survival by `iptw`, 1,000,000 x 30": ("survival by iptw", 1_000_000, 30),
}


def cohort_of(rows: int, width: int) -> pd.DataFrame:
    """Half the confounders are binary. Six act through curves or products, and the true difference is 1."""
    random = np.random.default_rng(1)
    values = random.standard_normal((width, rows))
    values[1::2] = values[1::2] > 0.5
    main, bent = values[:20].sum(axis=0) / 3 - 1, values[0] * values[1] + np.abs(values[2]) + values[3] * values[5]
    bent += np.sin(2 * values[4]) - 0.9
    treated = 1.0 * (random.random(rows) < expit(0.6 * main + 0.4 * bent - 0.6))
    event, censoring = random.standard_exponential((2, rows)) * np.exp([-0.4 * main + 0.3 * treated, 1 + 0 * main])
    frame = pd.DataFrame(values.T, columns=[f"w{place}" for place in range(width)], copy=False)
    outcome = main + 0.6 * bent + treated + random.standard_normal(rows)
    ending = pd.DataFrame({"time": np.minimum(event, censoring), "event": 1.0 * (event < censoring)})
    return pd.concat([frame, ending.assign(a=treated, y=outcome)], axis=1)


def work(case: str, cohort: pd.DataFrame, workers: int) -> None:
    confounders = [name for name in cohort if name[0] == "w"]
    kind, _, estimator = case.rpartition(" by ")
    outcome = pb.TimeToEvent(time="time", event="event", horizon=1) if kind == "survival" else "y"
    question = pb.Question(outcome=outcome, treatment="a", confounders=confounders)
    keys, terms = {"seed": 1, "workers": workers, "progress": False}, " + ".join(confounders)
    if case == "simulation":
        plasmode = pb.Plasmode(treatment_model=terms, outcome_model=f"a + {terms}")
        pb.simulate(cohort, question, pb.Analysis(), plasmode, replicates=1_000 if len(cohort) > 200 else 2, **keys)
        return
    if case.startswith("imputation"):
        missing = np.random.default_rng(1).random((2, len(cohort))) < 0.1
        cohort = cohort.assign(w0=cohort["w0"].mask(missing[0]), w1=cohort["w1"].mask(missing[1]))
        imputation = {"datasets": 2, "iterations": 2, "interactions": 1}
        analysis = pb.Analysis(estimator="gformula", imputation=imputation) if case == "imputation" else pb.Analysis()
    elif case == "aipw":
        analysis = pb.Analysis(estimator="aipw", outcome_model=f"a + {terms}", treatment_model=terms)
    elif case == "bootstrap":
        analysis = pb.Analysis(interval="bootstrap", resamples=1_000 if len(cohort) > 200 else 10)
    else:
        analysis = pb.Analysis() if case == "default" else pb.Analysis(estimator=estimator)
    result = pb.estimate(cohort, question, analysis, fine_curves=False, **keys)
    assert not any("failed" in note for note in result.notes), result.notes


def measure(case: str, rows: int, width: int, workers: int) -> dict[str, float]:
    """In this process, after a small run has loaded the kernels."""
    work(case, cohort_of(200, 6), 1)
    cohort, started = cohort_of(rows, width), time.perf_counter()
    work(case, cohort, workers)
    return {"seconds": time.perf_counter() - started, "gigabytes": peak_megabytes() / 1e3}


def in_fresh_processes(*arguments: object, copies: int = 1) -> dict[str, float]:
    """The copies run at once, and the last one answers."""
    command = [sys.executable, __file__, json.dumps(arguments)]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(copies)]
    return [json.loads(one.communicate()[0]) for one in running][-1]


def large_cohorts() -> None:
    print(f"\n| Analysis | {' | '.join(f'{rows:,} x {width}' for rows, width in SIZES)} |\n|---|---|---|")
    for case in CASES:
        found = (in_fresh_processes(case, *size, 2) for size in SIZES)
        cells = (f"{figure(one['seconds'])} s, {one['gigabytes']:.1f} GB" for one in found)
        print(f"| {case} | {' | '.join(cells)} |", flush=True)


def cores() -> None:
    """The machine's own gain is that of two separate runs at once, which share nothing but the hardware."""
    print("\n| Work | One worker | Two | Gain | The machine's own |\n|---|---|---|---|---|")
    for title, case in ON_TWO_CORES.items():
        one, two, apart = (
            in_fresh_processes(*case, workers, copies=copies)["seconds"] for workers, copies in ((1, 1), (2, 1), (1, 2))
        )
        print(f"| {title} | {figure(one)} s | {figure(two)} s | {one / two:.2f} | {2 * one / apart:.2f} |", flush=True)


def start_up() -> None:
    def seconds(*words: object, **environment: str) -> float:
        started, command = time.perf_counter(), [sys.executable, "-m", "paribus", *words]
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
        return time.perf_counter() - started

    print()
    with tempfile.TemporaryDirectory() as folder:
        pb.datasets.nhefs().to_csv(path := Path(folder, "nhefs.csv"), index=False)
        default = [
            "estimate",
            path,
            "--outcome",
            "death",
            "--treatment",
            "qsmk",
            "--confounders",
            "sex,age,wt71,smokeyrs",
        ]
        commands = {"--help": ["--help"], "gformula": [*default, "--estimator", "gformula"], "default": default}
        for title, words in commands.items():
            first, *later = (seconds(*words, NUMBA_CACHE_DIR=f"{folder}/{title}") for _ in range(6))
            print(f"{title}: {figure(first)} s at first, and then {figure(np.median(later))} s", flush=True)
        for workers in "12":
            cold = seconds("compile", "--workers", workers, NUMBA_CACHE_DIR=f"{folder}/{workers}")
            print(f"compile --workers {workers}: {figure(cold)} s", flush=True)


if __name__ == "__main__":
    print(json.dumps(measure(*json.loads(sys.argv[1]))))
