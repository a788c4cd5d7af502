"""A cross-fitted estimate on NHEFS from the mean, a GLM and a forest, against cleverly and DoubleML."""

from learning import nhefs
from peer import Peer, median_run

import paribus as pb

LIBRARY = ("mean", "glm", "forest")


def main(peer: Peer) -> None:
    cohort = nhefs()
    question = pb.Question(outcome="y", treatment="a", confounders=list(cohort.columns.drop(["y", "a"])))
    for name, estimator in (("cleverly", "tmle"), ("DoubleML", "aipw")):
        analysis = pb.Analysis(estimator=estimator, outcome_model=LIBRARY, treatment_model=LIBRARY)
        ours = median_run(
            lambda seed, own=analysis: pb.estimate(cohort, question, own, seed=seed, workers=1, progress=False)
        )
        peer.compare(f"Cross-fitted {estimator.upper()} with a forest, NHEFS", name, ours, cohort, name)
