"""Bias and coverage of each imputer when data are missing at random and complete cases mislead, by simulation."""

from pathlib import Path

import censoring_coverage
import generators
import numpy as np
import pandas as pd
import study
from imputing import IN_MICE
from peer import Peer

import paribus as pb
from paribus.core.links import expit

SIZES = {"datasets": 10, "iterations": 5}
IMPUTERS = {method: {"method": method, "interactions": 1} for method in IN_MICE} | {"default": {}}
CATEGORIES = ["w3", "w4"]
IN_BOTH = 50  # The replicates that mice also imputes.


def mixed(random: np.random.Generator, rows: int = 500) -> tuple[pd.DataFrame, pb.Question, str]:
    """The outcome and confounders of four kinds are missing, depending on the arm and on a proxy of the outcome."""
    w1, w2 = random.normal(size=rows), random.integers(2, size=rows)
    w3, w4 = random.integers(3, size=rows), np.digitize(0.5 * w1 + random.logistic(size=rows), [-1, 0, 1])
    risk = 0.6 * w1 + 0.5 * w2 + 0.6 * (w3 == 1) + 0.3 * w4 - 0.9
    treated = (random.random(rows) < expit(0.7 * risk)) * 1
    outcome = 0.5 * treated + risk + random.normal(size=rows)
    proxy = outcome + 0.7 * random.normal(size=rows)
    cohort = pd.DataFrame({"y": outcome, "a": treated, "w1": w1, "w2": w2, "w3": w3, "w4": w4, "proxy": proxy})
    confounders = ["w1", "w2", *CATEGORIES]
    for name in ("y", *confounders):
        cohort[name] = cohort[name].mask(random.random(rows) < expit(-2 + 0.8 * proxy * treated))
    keys = {"categorical": CATEGORIES, "ordered": {"w4": range(4)}, "auxiliary": ["proxy"]}
    return cohort, pb.Question(outcome="y", treatment="a", confounders=confounders, **keys), "gformula"


def interacting(random: np.random.Generator, rows: int = 2_000) -> tuple[pd.DataFrame, pb.Question, str]:
    """Confounding by interactions. Three confounders are missing, depending on the arm and the outcome."""
    cohort = generators.interacting(rows, random).cohort(random)
    for name in ("z2", "z3", "z4"):
        cohort[name] = cohort[name].mask(random.random(rows) < expit(-1.5 + 0.8 * cohort["y"] * cohort["a"]))
    return cohort, pb.Question(outcome="y", treatment="a", confounders=list(cohort)[2:]), "tmle"


def censored(random: np.random.Generator, rows: int = 500) -> tuple[pd.DataFrame, pb.Question, str]:
    """A time to an event. Two confounders are missing, depending on the arm and on whether the event was seen."""
    cohort, events, _, censoring = censoring_coverage.follow("dependent", rows, random)
    event = np.where(cohort["a"], events[1], events[0])
    cohort["time"], cohort["status"] = np.minimum(np.minimum(event, censoring), 6), event < np.minimum(censoring, 6)
    for name in ("w1", "w2"):
        cohort[name] = cohort[name].mask(random.random(rows) < expit(-1.5 + 1.2 * cohort["status"] * cohort["a"]))
    outcome = pb.TimeToEvent(time="time", event="status", horizon=censoring_coverage.HORIZON)
    return cohort, pb.Question(outcome=outcome, treatment="a", confounders=["w1", "w2", "w3"]), "gformula"


def draw(scenario: str, index: int) -> tuple[pd.DataFrame, pb.Question, str]:
    return {"mixed": mixed, "interacting": interacting, "censored": censored}[scenario](
        np.random.default_rng([2028, index])
    )


def replicate(scenario: str, interval: str, index: int) -> pd.DataFrame:
    cohort, question, estimator = draw(scenario, index)
    if interval == "bootstrap":
        imputation = IMPUTERS["pmm"] | {"iterations": 5}
        analyses = {"pmm": pb.Analysis(estimator=estimator, imputation=imputation, interval=interval, resamples=50)}
    else:
        sizes = SIZES | ({"datasets": 5} if estimator == "tmle" else {})
        analyses = {"complete_case": pb.Analysis(estimator=estimator, missing="complete_case")}
        analyses |= {name: pb.Analysis(estimator=estimator, imputation=own | sizes) for name, own in IMPUTERS.items()}
    table = pb.estimate(cohort, question, analyses, seed=index, workers=1, progress=False).table
    return table.query("contrast == 'difference' and measure != 'rmst'").assign(replicate=index)


def by_mice(peer: Peer, method: str, replicates: int, folder: Path) -> pd.DataFrame:
    if not (stored := folder / f"mice-{method}-{replicates}.csv").exists():
        cohorts = pd.concat(draw("mixed", index)[0].assign(replicate=index) for index in range(replicates))
        job = {"categorical": ["w2", *CATEGORIES], "model": "y ~ a + w1 + w2 + w3 + w4", **SIZES, "datasets": 5}
        pd.DataFrame(peer.ask(cohorts, "each_replicate", method=IN_MICE[method], **job)).to_csv(stored, index=False)
    return pd.read_csv(stored)


def main() -> None:
    parser = study.parser_for(__doc__, 300)
    parser.add_argument("--rscript", default="Rscript")
    settings = parser.parse_args()
    truths = {"mixed": 0.5, "interacting": 0.2, "censored": censoring_coverage.truths("dependent")["risk", 3]}
    header = ["Scenario", "Replicates", "Method", "Bias", "Bias / SD", "SE / SD", "Coverage"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    most, found = settings.replicates, {}
    for scenario, interval, share in [
        ("mixed", "auto", 1),
        ("mixed", "bootstrap", 0.4),
        ("censored", "auto", 0.6),
        ("interacting", "auto", 0.4),
    ]:
        settings.replicates = round(share * most)
        found[scenario, interval] = study.run_cell(settings, replicate, scenario, interval)
        for name, row in study.performance(found[scenario, interval], truths[scenario]).iterrows():
            method = f"{name}{', bootstrap' * (interval == 'bootstrap')}"
            numbers = f"{row['bias']:.3f} | {row['bias / SD']:.2f} | {row['SE / SD']:.2f} | {row['coverage']:.1f}"
            print(f"| {scenario} | {settings.replicates} | {method} | {numbers} |", flush=True)

    peer, shared = Peer.in_r(settings.rscript, "imputing"), min(IN_BOTH, most)
    print(f"\n| Method | Our estimate less mice's, on {shared} cohorts (its SE) | Our SE over mice's |\n|---|---|---|")
    for method in IN_MICE:
        theirs = by_mice(peer, method, shared, settings.folder)
        ours = found["mixed", "auto"].query("analysis == @method").head(shared).reset_index()
        gap = ours["estimate"] - theirs["estimate"]
        print(
            f"| {method} | {gap.mean():.3f} ({gap.sem():.3f}) | {ours['se'].mean() / theirs['se'].mean():.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
