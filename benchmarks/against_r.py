"""paribus against R on the same data in one run, one thread each: CPU time of TMLE, and each learner's loss."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import generators
import numpy as np
import pandas as pd

import paribus as pb
from paribus.core.parallel import Workers
from paribus.core.streams import Stream
from paribus.learners.convex import loss
from paribus.learners.folds import deal
from paribus.learners.super_learner import Target, super_learner
from paribus.spec import support

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
RUNS = 3
LEARNERS = tuple(name for name in support.LEARNERS if name != "gam_interaction")  # The ten that R has.


def nhefs() -> pd.DataFrame:
    cohort = pb.datasets.nhefs().dropna(subset="wt82_71").rename(columns={"wt82_71": "y", "qsmk": "a"})
    numbers = ["y", "a", "sex", "race", "age", "smokeintensity", "smokeyrs", "wt71"]
    categories = pd.get_dummies(cohort[["education", "exercise", "active"]].astype(str), drop_first=True, dtype=int)
    return cohort[numbers].join(categories)


def simulated(generator: generators.Generator) -> pd.DataFrame:
    random = np.random.default_rng(1)
    return generator(2_000, random).cohort(random)


def ask_r(rscript: str, cohort: pd.DataFrame, **job: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        data, question, answer = (Path(folder, name) for name in ("data.csv", "job.json", "answer.json"))
        cohort.to_csv(data, index=False)
        question.write_text(json.dumps({"data": str(data), **job}))
        script = Path(__file__).with_name("peer.R")
        subprocess.run([rscript, script, question, answer], check=True, env=os.environ | ONE_THREAD)
        return json.loads(answer.read_text())


def compare_time(rscript: str, title: str, cohort: pd.DataFrame) -> None:
    confounders = [name for name in cohort if name not in ("y", "a")]
    question = pb.Question(outcome="y", treatment="a", confounders=confounders)
    # Without cross-fitting, both make ten fits on folds and one on all rows, for each learner and model.
    analysis = pb.Analysis(outcome_model=LEARNERS, treatment_model=LEARNERS, cross_fit=False, interval="influence")

    def run(seed: int) -> dict[str, float]:
        started = time.process_time()
        result = pb.estimate(cohort, question, analysis, seed=seed, workers=1, progress=False)
        row = result.table.set_index("contrast").loc["difference"]
        return {"seconds": time.process_time() - started, "estimate": row["estimate"], "se": row["se"]}

    run(0)  # Loads the compiled kernels, as R has loaded its packages.
    ours = [run(seed) for seed in range(1, RUNS + 1)]
    theirs = ask_r(rscript, cohort, work="tmle", confounders=confounders, runs=RUNS)
    r, paribus = ({key: statistics.median(one[key] for one in runs) for key in runs[0]} for runs in (theirs, ours))
    answers = " | ".join(f"{side['estimate']:.3f} ({side['se']:.3f})" for side in (r, paribus))
    ratio = r["seconds"] / paribus["seconds"]
    print(f"| {title} | {r['seconds']:.1f} s | {paribus['seconds']:.2f} s | {ratio:.0f}x | {answers} |", flush=True)


def loss_ratios(rscript: str, cohort: pd.DataFrame, binary: bool) -> dict[str, float]:
    """Our held-out loss over R's, on the same folds."""
    names = [name for name in cohort if name != "y"]
    outcome, ones, rows = cohort["y"].to_numpy(float), np.ones(len(cohort)), np.arange(len(cohort))
    folds = deal(10, rows, [outcome > np.median(outcome)], Stream(1))
    target = Target(cohort[names].to_numpy(float)[None], 0 * rows, outcome, ones > 0, binary, ones, rows)
    ours = super_learner(LEARNERS, target, folds, Stream(1), Workers(), held_out=True, label="").learners
    theirs = ask_r(rscript, cohort.assign(fold=folds.of_row), work="losses", confounders=names, binary=binary)
    limits = (1e-6, 1 - 1e-6) if binary else (-np.inf, np.inf)
    return {
        one.learner: (one.risk or np.nan) / loss(np.clip(theirs[one.learner], *limits), outcome, ones, binary)
        for one in ours
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--only", choices=["time", "loss"])
    arguments = parser.parse_args()
    cohorts = {"binary confounders": simulated(generators.interacting), "NHEFS": nhefs()}
    if arguments.only != "loss":
        print(f"TMLE with ten learners and ten folds: median CPU time of {RUNS} runs\n")
        print("| Data | R | paribus | Ratio | R's estimate (SE) | Ours |\n|---|---|---|---|---|---|")
        for title, cohort in cohorts.items():
            compare_time(arguments.rscript, f"{title}, {len(cohort):,} rows", cohort)
    if arguments.only != "time":
        columns = {}
        for title, cohort in (cohorts | {"curved": simulated(generators.curved)}).items():
            columns[f"{title}: outcome"] = loss_ratios(arguments.rscript, cohort, binary=False)
            treatment = cohort.drop(columns="y").rename(columns={"a": "y"})
            columns[f"{title}: treatment"] = loss_ratios(arguments.rscript, treatment, binary=True)
        print("\nHeld-out loss of each learner over that of its R counterpart (below 1 is better)\n")
        print(f"| Learner | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
        for learner in LEARNERS:
            print(f"| {learner} | {' | '.join(f'{column[learner]:.3f}' for column in columns.values())} |")


if __name__ == "__main__":
    main()
