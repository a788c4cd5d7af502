"""A plasmode replicate of 10,000 rows with a binary outcome and five estimators, against glm and tmle."""

import numpy as np
import pandas as pd
from peer import Peer, average, median_run

import paribus as pb
from paribus.core.links import expit

OURS, THEIRS = 300, 10  # Replicates in a run.
QUESTION = pb.Question(outcome="y", treatment="a", confounders=["w1", "w2", "w3"])
PLASMODE = pb.Plasmode(
    treatment_model="w1 + w2 + w3", outcome_model={"Intercept": -1.8, "a": 1.1, "w1": 0.24, "w2": 0.08, "w3": 0.8}
)
ANALYSES = {
    "tmle": pb.Analysis(outcome_model="a + w1 + w2 + w3", treatment_model="w1 + w2 + w3", cross_fit="outcome"),
    **{name: pb.Analysis(estimator=name) for name in ("unadjusted", "iptw", "gformula", "ps_regression")},
}


def source(rows: int = 10_000) -> pd.DataFrame:
    """Confounders as in Shaw et al. (2025)."""
    random = np.random.default_rng(1)
    w1, w2, w3 = random.normal(size=rows), random.normal(0.5, size=rows), (random.random(rows) < 0.4) * 1
    return pd.DataFrame({"w1": w1, "w2": w2, "w3": w3, "a": (random.random(rows) < expit(-0.5 + 0.9 * w1 + w3)) * 1})


def main(peer: Peer) -> None:
    cohort = source()

    def run(seed: int) -> pb.Study:
        return pb.simulate(cohort, QUESTION, ANALYSES, PLASMODE, replicates=OURS, seed=seed, workers=1, progress=False)

    ours = median_run(run, average)
    ours["seconds"] /= OURS
    for name, sandwich in {"glm, lm, tmle": False, "The same with sandwich": True}.items():
        job = {"replicates": THEIRS, "sandwich": sandwich}
        peer.compare("A plasmode replicate", name, ours, cohort, "replicates", repeats=THEIRS, **job)
