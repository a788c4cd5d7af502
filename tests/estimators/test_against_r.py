"""NHEFS against R. Each value's source and tolerance stand beside it in reference/nhefs_estimates.csv."""

import functools

import pandas as pd
import pytest
from cohorts import FROM_R, R_FEATURES, REFERENCE, row, run

import paribus as pb

CATEGORIES = ["education", "exercise", "active"]
CURVED = ["age", "smokeintensity", "smokeyrs", "wt71"]
TERMS = " + ".join([*R_FEATURES, *CATEGORIES, *(f"I({name}**2)" for name in CURVED)])
EXPECTED = pd.read_csv(REFERENCE / "nhefs_estimates.csv")


@functools.cache
def table(outcome):
    regression = {"outcome_model": f"qsmk + {TERMS}" + " + qsmk:smokeintensity" * (outcome == "wt82_71")}
    score = {"treatment_model": TERMS}
    both = regression | score | {"cross_fit": False}
    keys = {
        "unadjusted": {"estimator": "unadjusted"},
        "gformula": {"estimator": "gformula", **regression},
        "iptw": {"estimator": "iptw", "bound": 0, **score},
        "iptw_treated": {"estimator": "iptw", "bound": 0, "population": "treated", **score},
        "ps_regression": {"estimator": "ps_regression", **score},
        "aipw": {"estimator": "aipw", "bound": 0, **both},
        "tmle_weights": {"targeting": "weights", **both},
        "tmle_covariate": {"targeting": "covariate", **both},
        "matching": {"estimator": "matching", "algorithm": "generalized", **score},
    }
    analyses = {name: pb.Analysis(missing="complete_case", interval="influence", **own) for name, own in keys.items()}
    question = {
        "outcome": outcome,
        "treatment": "qsmk",
        "confounders": R_FEATURES + CATEGORIES,
        "categorical": CATEGORIES,
    }
    return run(pb.datasets.nhefs(), analyses, **question).table.set_index(["analysis", "contrast"])


@pytest.mark.parametrize("expected", list(EXPECTED.itertuples()), ids=lambda one: "-".join(one[1:5]))
def test_reference_value(expected):
    ours = table(expected.outcome).loc[(expected.analysis, expected.contrast), expected.field]
    assert ours == pytest.approx(expected.value, abs=expected.tolerance)


@pytest.mark.parametrize(
    ("case", "keys", "question"),
    [
        ("weights", {}, {}),
        ("covariate", {"targeting": "covariate"}, {}),
        ("bounded", {"bound": 0.2}, {}),
        ("sampling_weights", {}, {"weights": "education"}),
    ],
)
def test_extended_tmle_matches_r(case, keys, question):
    terms = " + ".join(R_FEATURES)
    models = {"outcome_model": f"qsmk + {terms}", "treatment_model": terms, "observation_model": f"qsmk + {terms}"}
    analysis = pb.Analysis(cross_fit=False, interval="influence", **models, **keys)
    ours = row(
        run(pb.datasets.nhefs(), analysis, outcome="wt82_71", treatment="qsmk", confounders=R_FEATURES, **question)
    )
    assert ours["n"] == 1629
    assert ours[["estimate", "se"]].to_dict() == pytest.approx(FROM_R["extended_tmle"][case], abs=1e-4)
