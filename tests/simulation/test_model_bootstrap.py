import numpy as np
import pytest
from cohorts import followed, gappy, notes, row, run, simulated, until

import paribus as pb

TERMS = "age + sex + site"
BOTH = {"outcome_model": f"a + {TERMS}", "treatment_model": TERMS, "folds": 3}


@pytest.mark.parametrize("framework", ["generate", "sample"])
@pytest.mark.parametrize(
    ("estimator", "outcome", "keys"),
    [
        ("tmle", "event", BOTH),
        ("iptw", "y", {}),
        ("unadjusted", "y", {}),
        ("gformula", until(), {}),
        ("cox", until(), {}),
    ],
)
def test_it_is_centred_and_agrees_with_the_analytic_interval(estimator, outcome, keys, framework):
    """`unadjusted` is far from the generator's truth, and so tests the centre."""
    data = gappy(followed(500), "y")
    analytic = run(data, pb.Analysis(estimator=estimator, **keys), outcome=outcome).table
    analysis = pb.Analysis(estimator=estimator, interval="model_bootstrap", framework=framework, resamples=150, **keys)
    ours = run(data, analysis, outcome=outcome).table
    np.testing.assert_array_equal(ours["estimate"], analytic["estimate"])
    np.testing.assert_allclose(ours["se"], analytic["se"], rtol=0.3)
    below = (ours["estimate"] - ours["lower"]) / (ours["upper"] - ours["lower"])
    assert below.between(0.3, 0.7).all()


def test_a_learned_treatment_model_is_for_generate_treatment_only():
    for keys in ({}, {"treatment_model": ["forest"]}):
        with pytest.raises(pb.PlanError, match="can be inconsistent"):
            pb.Analysis(interval="model_bootstrap", framework="sample", **keys)
    keys = {"outcome_model": ["glm"], "treatment_model": ["glm"], "folds": 3}
    result = run(simulated(), pb.Analysis(interval="model_bootstrap", resamples=60, **keys))
    assert row(result)["se"] == pytest.approx(row(run(simulated(), pb.Analysis(**keys)))["se"], rel=0.3)
    assert "only as right as its generator" in notes(result)
    assert result.plan.analyses["primary"].framework == "generate"


@pytest.mark.parametrize(("question", "message"), [({"cluster": "y"}, "not clusters"), ({}, "joined to imputation")])
def test_refusals(question, message):
    with pytest.raises(pb.PlanError, match=message):
        run(gappy(simulated(), "age"), pb.Analysis(interval="model_bootstrap"), outcome="event", **question)
