"""The default analysis against DoubleML with LightGBM. The peer always has the complete columns alone."""

from pathlib import Path

import numpy as np
import pandas as pd
from learning import nhefs
from peer import Peer, Run, average, median_run

import paribus as pb

INCOMPLETE = ["adld3p", "urin1"]
REPLICATES = 100


def rhc(path: Path) -> pd.DataFrame:
    data = pd.read_csv(path)
    ranges = (
        data.loc[:, first:last] for first, last in [("cardiohx", "das2d3pc"), ("aps1", "ph1"), ("wtkilo1", "ortho")]
    )
    confounders = pd.concat([*ranges, data[["cat1", "ca", "race", "income", *INCOMPLETE]]], axis=1)
    return confounders.assign(y=1 * (data["dth30"].str.lower() == "yes"), a=1 * (data["swang1"] == "RHC"))


def main(peer: Peer, path: Path | None) -> None:
    cohorts = {"NHEFS": (nhefs(), nhefs())}
    if path:
        whole = rhc(path)
        complete = whole.drop(columns=INCOMPLETE)
        one_missing = complete.assign(age=complete["age"].mask(np.arange(len(complete)) == 5))
        ours = {"RHC": complete, "RHC with one empty cell": one_missing, "RHC with two variables imputed": whole}
        cohorts |= {name: (cohort, complete) for name, cohort in ours.items()}
    for name, (cohort, theirs) in cohorts.items():
        question = pb.Question(outcome="y", treatment="a", confounders=list(cohort.columns.drop(["y", "a"])))
        found = median_run(
            lambda seed, own=(cohort, question): pb.estimate(*own, seed=seed, workers=1, progress=False), least=5
        )
        numbers = pd.get_dummies(theirs, drop_first=True, dtype=float)
        peer.compare(f"The default, {name}", "DoubleML, LightGBM", found, numbers, "LightGBM")
        if name == "RHC":
            found = one_replicate(cohort, question)
            peer.compare("A replicate of the default, RHC", "DoubleML, LightGBM", found, numbers, "LightGBM")


def one_replicate(cohort: pd.DataFrame, question: pb.Question) -> Run:
    """With its share of fitting the generator."""

    def simulate(seed: int) -> pb.Study:
        return pb.simulate(cohort, question, replicates=REPLICATES if seed else 2, seed=seed, workers=1, progress=False)

    found = median_run(simulate, average)
    return found | {"seconds": found["seconds"] / REPLICATES}
