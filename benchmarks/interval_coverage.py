"""How often the 95% interval of the difference covers the truth, by simulation.

Each finished cell is kept in --folder, so the same command resumes. Empty that folder after changing the code.
"""

import argparse
from pathlib import Path

import generators
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import paribus as pb

CELLS = [
    *((name, rows) for name in ("simple", "interacting", "linear", "curved", "binary") for rows in (500, 2_000)),
    *((name, 1_000) for name in ("missing_outcomes", "clinics", "survey", "poor_overlap")),
    ("rare_treatment", 2_000),
]
# Elsewhere main effects are the right models, so the estimators that rest on formulas can be judged too.
NOT_MAIN_EFFECTS = ("interacting", "curved")
BY_FORMULA = ("gformula", "iptw", "ps_regression", "msm", "matching")


def replicate(name: str, rows: int, index: int) -> pd.DataFrame:
    random = np.random.default_rng([2026, rows, index])
    world = getattr(generators, name)(rows, random)
    design = {key: key for key in world.design}
    question = pb.Question(outcome="y", treatment="a", confounders=list(world.confounders), **design)
    analyses = {"default": pb.Analysis(), "textbook": pb.Analysis(interval="influence")}
    for estimator in ("aipw", *(() if name in NOT_MAIN_EFFECTS else BY_FORMULA)):
        if not (estimator == "matching" and design):
            by_arm = name == "missing_outcomes" and estimator not in ("aipw", "gformula")
            analyses[estimator] = pb.Analysis(estimator=estimator, observation_model="a * w1" if by_arm else None)
    table = pb.estimate(world.cohort(random), question, analyses, seed=index, workers=1, progress=False).table
    return table[table["contrast"] == "difference"]


def performance(estimates: pd.DataFrame, truth: float) -> pd.DataFrame:
    by_analysis = estimates.assign(covers=(estimates["lower"] <= truth) & (truth <= estimates["upper"])).groupby(
        "analysis", sort=False
    )
    spread = by_analysis["estimate"].std()
    return pd.DataFrame(
        {
            "coverage": 100 * by_analysis["covers"].mean(),
            "bias / SD": (by_analysis["estimate"].mean() - truth) / spread,
            "SE / SD": by_analysis["se"].mean() / spread,
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=1_000)
    parser.add_argument("--folder", type=Path, default=Path("coverage-study"))
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    others = ("textbook", "aipw", *BY_FORMULA)
    print(f"| Scenario | Rows | default | its bias / SD | its SE / SD | {' | '.join(others)} |")
    print("|---" * (len(others) + 5) + "|")
    for name, rows in CELLS:
        stored = arguments.folder / f"{name}-{rows}-{arguments.replicates}.csv"
        if not stored.exists():
            tables = Parallel(-1)(delayed(replicate)(name, rows, index) for index in range(arguments.replicates))
            pd.concat(tables).to_csv(stored.with_suffix(".part"), index=False)
            stored.with_suffix(".part").rename(stored)
        measured = performance(pd.read_csv(stored), generators.truth(getattr(generators, name)))
        default = "{:.1f} | {:.2f} | {:.2f}".format(*measured.loc["default"])
        rest = " | ".join(f"{measured['coverage'][one]:.1f}" if one in measured.index else "" for one in others)
        print(f"| {name} | {rows:,} | {default} | {rest} |", flush=True)


if __name__ == "__main__":
    main()
