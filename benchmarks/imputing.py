"""Imputing and pooling against mice."""

import generators
import numpy as np
import pandas as pd
from peer import Peer, median_run

import paribus as pb
from paribus.core.links import expit

CONFOUNDERS = ["z1", "z2", "z3", "z4", "z5"]
QUESTION = pb.Question(outcome="y", treatment="a", confounders=CONFOUNDERS, auxiliary=["age"])
IN_MICE = {"linear": "norm", "pmm": "pmm", "cart": "cart", "forest": "rf"}


def with_missing_values(rows: int) -> pd.DataFrame:
    """Five variables are each missing in about a quarter of rows, often together."""
    random = np.random.default_rng(1)
    generator = generators.interacting(rows, random)
    cohort, careless = generator.cohort(random).assign(**generator.auxiliary), 2.5 * random.normal(size=rows)
    for name in ("z2", "z3", "z4", "a", "y"):
        cohort.loc[random.random(rows) < expit(-2.6 + 0.9 * cohort["z1"] + 0.9 * cohort["z5"] + careless), name] = (
            np.nan
        )
    return cohort


def main(peer: Peer) -> None:
    cohort, sizes = with_missing_values(2_000), {"datasets": 20, "iterations": 5}
    job = {"categorical": ["a", *CONFOUNDERS], "model": f"y ~ a + {' + '.join(CONFOUNDERS)}", **sizes}
    for method in ("pmm", "cart", "forest"):
        analysis = pb.Analysis(estimator="gformula", imputation={"method": method, "interactions": 1, **sizes})
        ours = median_run(
            lambda seed, own=analysis: pb.estimate(cohort, QUESTION, own, seed=seed, workers=1, progress=False)
        )
        peer.compare(f"Imputing by {method}", "mice", ours, cohort, "impute_and_pool", method=IN_MICE[method], **job)
