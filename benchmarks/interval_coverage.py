"""How often each estimator's 95% interval of the difference covers the truth, where main effects are right."""

import generators
import numpy as np
import pandas as pd
import study

import paribus as pb

CELLS = [
    *((name, 500) for name in ("linear", "binary")),
    *((name, 1_000) for name in ("missing_outcomes", "clinics", "survey", "poor_overlap")),
    ("rare_treatment", 2_000),
]
BY_FORMULA = ("gformula", "iptw", "ps_regression", "msm", "matching")


def replicate(name: str, rows: int, index: int) -> pd.DataFrame:
    random = np.random.default_rng([2026, rows, index])
    world = getattr(generators, name)(rows, random)
    design = {key: key for key in world.design}
    question = pb.Question(outcome="y", treatment="a", confounders=list(world.confounders), **design)
    analyses = {"default": pb.Analysis(), "textbook": pb.Analysis(interval="influence")}
    for estimator in ("aipw", *BY_FORMULA):
        if not (estimator == "matching" and design):
            by_arm = name == "missing_outcomes" and estimator not in ("aipw", "gformula")
            analyses[estimator] = pb.Analysis(estimator=estimator, observation_model="a * w1" if by_arm else None)
    table = pb.estimate(world.cohort(random), question, analyses, seed=index, workers=1, progress=False).table
    return table[table["contrast"] == "difference"]


def main() -> None:
    settings = study.parser_for(__doc__, 1_000).parse_args()
    others = ("textbook", "aipw", *BY_FORMULA)
    print(f"| Scenario | Rows | default | its bias / SD | its SE / SD | {' | '.join(others)} |")
    print("|---" * (len(others) + 5) + "|")
    for name, rows in CELLS:
        estimates = study.run_cell(settings, replicate, name, rows)
        measured = study.performance(estimates, generators.truth(getattr(generators, name)))
        default = "{:.1f} | {:.2f} | {:.2f}".format(*measured.loc["default"])
        rest = " | ".join(f"{measured['coverage'][one]:.1f}" if one in measured.index else "" for one in others)
        print(f"| {name} | {rows:,} | {default} | {rest} |", flush=True)


if __name__ == "__main__":
    main()
