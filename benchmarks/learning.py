"""TMLE with ten learners and ten folds against R's, and each learner's held-out loss."""

from collections.abc import Callable

import generators
import numpy as np
import pandas as pd
from peer import Peer, median_run

import paribus as pb
from paribus.core.parallel import Workers
from paribus.core.streams import Stream
from paribus.inference.folds import deal
from paribus.learners.convex import loss
from paribus.learners.parts import Target
from paribus.learners.super_learner import super_learner

# The ten in learning.R.
LEARNERS = ("mean", "glm", "glm_interaction", "bayes_glm", "gam", "lasso", "mars", "tree", "pruned_tree", "forest")


def nhefs() -> pd.DataFrame:
    cohort = pb.datasets.nhefs().dropna(subset="wt82_71").rename(columns={"wt82_71": "y", "qsmk": "a"})
    numbers = ["y", "a", "sex", "race", "age", "smokeintensity", "smokeyrs", "wt71"]
    categories = pd.get_dummies(cohort[["education", "exercise", "active"]].astype(str), drop_first=True, dtype=int)
    return cohort[numbers].join(categories)


def simulated(generator: Callable[[int, np.random.Generator], generators.Generator]) -> pd.DataFrame:
    random = np.random.default_rng(1)
    return generator(2_000, random).cohort(random)


def compare_time(peer: Peer, title: str, cohort: pd.DataFrame) -> None:
    confounders = [name for name in cohort if name not in ("y", "a")]
    question = pb.Question(outcome="y", treatment="a", confounders=confounders)
    # Without cross-fitting, both make ten fits on folds and one on all rows, for each learner and model.
    analysis = pb.Analysis(outcome_model=LEARNERS, treatment_model=LEARNERS, cross_fit=False, interval="influence")
    ours = median_run(lambda seed: pb.estimate(cohort, question, analysis, seed=seed, workers=1, progress=False))
    peer.compare(
        f"TMLE, ten learners, {title}", "tmle, SuperLearner", ours, cohort, "targeted", confounders=confounders
    )


def loss_ratios(peer: Peer, cohort: pd.DataFrame, binary: bool) -> dict[str, float]:
    """Our held-out loss over R's, on the same folds."""
    names = [name for name in cohort if name != "y"]
    outcome, ones, rows = cohort["y"].to_numpy(float), np.ones(len(cohort)), np.arange(len(cohort))
    folds = deal(10, rows, [outcome > np.median(outcome)], Stream(1))
    target = Target(cohort[names].to_numpy(float)[None], 0 * rows, outcome, ones > 0, binary, ones, rows)
    ours = super_learner(LEARNERS, target, folds, Stream(1), Workers(), held_out=True, label="").learners
    theirs = peer.ask(cohort.assign(fold=folds.of_row), "held_out_predictions", confounders=names, binary=binary)
    limits = (1e-6, 1 - 1e-6) if binary else (-np.inf, np.inf)
    return {
        one.learner: (one.risk or np.nan) / loss(np.clip(theirs[one.learner], *limits), outcome, ones, binary)
        for one in ours
    }


def timed_cohorts() -> dict[str, pd.DataFrame]:
    return {"binary confounders": simulated(generators.interacting), "NHEFS": nhefs()}


def main(peer: Peer) -> None:
    for title, cohort in timed_cohorts().items():
        compare_time(peer, title, cohort)


def compare_losses(peer: Peer) -> None:
    columns = {}
    for title, cohort in (timed_cohorts() | {"curved": simulated(generators.curved)}).items():
        columns[f"{title}: outcome"] = loss_ratios(peer, cohort, binary=False)
        treatment = cohort.drop(columns="y").rename(columns={"a": "y"})
        columns[f"{title}: treatment"] = loss_ratios(peer, treatment, binary=True)
    print("\nHeld-out loss of each learner over that of its R counterpart (below 1 is better)\n")
    print(f"| Learner | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for learner in LEARNERS:
        print(f"| {learner} | {' | '.join(f'{column[learner]:.3f}' for column in columns.values())} |")
