"""Pseudo-observations: their bootstrap against prodlim with boot, and a million rows against a sort."""

import time
import timeit

import numpy as np
import pandas as pd
from peer import Peer, median_run

import paribus as pb


def trial(rows: int) -> pd.DataFrame:
    """The first scenario of Andersen, Syriopoulou and Parner (2017)."""
    random = np.random.default_rng(1)
    treated, (l1, l2) = random.integers(2, size=rows), random.normal(0, 0.2, (2, rows))
    event = random.exponential(1 / (0.511 * 1.37**treated * 1.1 ** (l1 + l2)))
    censoring = np.minimum(random.exponential(1 / 0.31, rows), 1)
    ending = {"time": np.minimum(event, censoring), "status": (event < censoring) * 1}
    return pd.DataFrame({**ending, "a": treated, "l1": l1, "l2": l2})


def main(peer: Peer) -> None:
    cohort, outcome = trial(200), pb.TimeToEvent(time="time", event="status", horizon=1)
    question = pb.Question(outcome=outcome, treatment="a", confounders=["l1", "l2"])
    analysis = pb.Analysis(estimator="gformula", censoring="independent", interval="bootstrap")
    ours = median_run(
        lambda seed: pb.estimate(cohort, question, analysis, seed=seed, workers=1, progress=False, fine_curves=False)
    )
    peer.compare("Bootstrap of pseudo-observations", "prodlim, boot", ours, cohort, "bootstrap")


def against_a_sort() -> None:
    large = trial(1_000_000)
    times, status = large["time"].to_numpy(), large["status"].to_numpy()
    work = (lambda: pb.pseudo_observations(times, status, 1), lambda: np.argsort(times))
    pseudo, sort = (min(timeit.repeat(one, timer=time.process_time, number=1, repeat=5)) for one in work)
    print(f"\nA million pseudo-observations: {pseudo:.2f} s, which is {pseudo / sort:.1f} times NumPy's argsort.")
