"""What paribus returns can be pickled, and is then as it was."""

import pickle

import pandas as pd
import pytest
from cohorts import followed, gappy, run, simulate, simulated, until

import paribus as pb

FEW_SETS = {"datasets": 2, "iterations": 1}


def copied(original):
    return pickle.loads(pickle.dumps(original))


def assert_same_report(original, copy, folder):
    assert copy.to_dict() == original.to_dict()
    assert copy.report(folder / "copy.html").read_bytes() == original.report(folder / "original.html").read_bytes()


@pytest.mark.parametrize(
    ("outcome", "keys"),
    [
        ("event", {"estimator": "iptw", "treatment_model": ["glm"], "imputation": FEW_SETS}),
        (until(), {"estimator": "cox", "missing": "complete_case"}),
    ],
)
def test_a_result(outcome, keys, tmp_path):
    result = run(gappy(followed(), "age"), pb.Analysis(**keys), outcome=outcome)
    assert_same_report(result, copied(result), tmp_path)
    assert copied(result).rows.equals(result.rows)


def test_a_study(tmp_path):
    data, question = gappy(followed(), "age"), {"outcome": until()}
    study = simulate(data, "unadjusted", question, 2, treatment_model="age", outcome_model="a + age")
    assert_same_report(study, copy := copied(study), tmp_path)
    assert copy.data(1).equals(study.data(1))


def test_a_study_of_lambdas_loses_only_its_generator(tmp_path):
    functions = lambda random: pd.DataFrame({"y": random.normal(size=9)}), None, lambda data: (data["y"].mean(), 0.3)
    study = pb.simulate(*functions, truth=0, replicates=3, workers=1)
    assert_same_report(study, copy := copied(study), tmp_path)
    with pytest.raises(pb.PlanError, match="has no generator"):
        copy.data(0)
    assert len(study.data(0)) == 9


def test_imputations():
    question = pb.Question(outcome="y", treatment="a", confounders=["age", "site"])
    sets = pb.impute(gappy(simulated(), "age", "site"), question, FEW_SETS, seed=1, workers=1)
    assert copied(sets)[1].equals(sets[1])
    assert repr(copied(sets)) == repr(sets)
