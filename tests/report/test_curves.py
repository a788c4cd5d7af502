"""The curves that are drawn come from the one run, and change nothing else in it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cohorts import followed, gappy, run, until
from pages import Page
from sklearn.linear_model import Ridge

import paribus as pb
from paribus.analysis import filling_in, imputed, pipeline
from paribus.cli.main import main

FORMULAS = {"treatment_model": "age + sex", "outcome_model": "a + age"}
LIMITS = ["estimate", "lower", "upper", "at_risk"]


@pytest.mark.parametrize(
    "keys",
    [
        {"estimator": "iptw", "censoring": "by_treatment", "imputation": {"datasets": 2}},
        {"estimator": "matching", "censoring": "independent", "missing": "indicator", "trim": 0.2},
        {"estimator": "cox", "missing": "complete_case", "follow_up": "horizon"},
        {"missing": "complete_case", "censoring": "by_treatment", **FORMULAS},
    ],
)
def test_they_are_the_curves_of_asking_for_ten_times(keys):
    data = gappy(followed(), "age")
    result, asked = (run(data, pb.Analysis(**keys), outcome=until([1, 3], curve=curve)) for curve in (None, 10))
    pd.testing.assert_frame_equal(result.fine_curves(), asked.curves)
    pd.testing.assert_frame_equal(result.table, asked.table)
    assert set(result.curves["time"]) == set(result.follow_up["time"]) == {1, 3}


def test_with_learned_models_they_pass_through_the_estimates_and_lie_near_those_asked_for():
    analysis = pb.Analysis(outcome_model=["mean", "glm"], treatment_model="age", folds=2, imputation={"datasets": 7})
    result, asked = (run(gappy(followed(), "age"), analysis, outcome=until(curve=curve)) for curve in (None, 10))
    fine = result.fine_curves()
    np.testing.assert_array_equal(fine.query("time == 3")[LIMITS], result.curves[LIMITS])
    assert ((fine["estimate"] - asked.curves["estimate"]).abs() < 0.5 * fine["se"]).all()
    assert (fine["band_upper"] > fine["upper"]).all()
    without = pb.estimate(gappy(followed(), "age"), result.plan, workers=1, progress=False, fine_curves=False)
    assert without.table.equals(result.table)
    assert without.fine_curves().equals(result.curves)


@pytest.mark.parametrize(
    ("keys", "question"),
    [
        ({"interval": "bootstrap", "resamples": 20}, {}),
        ({"interval": "bootstrap", "resamples": 10, "imputation": {"iterations": 1}}, {}),
        ({}, {"cluster": "c"}),
    ],
)
def test_an_interval_that_needs_resamples_or_the_jackknife_is_given_at_the_horizon_alone(keys, question, tmp_path):
    data = gappy(followed(), *["age"] * ("imputation" in keys)).assign(c=np.arange(300) % 12)
    result = run(data, pb.Analysis(estimator="iptw", censoring="by_treatment", **keys), outcome=until(), **question)
    fine = result.fine_curves()
    assert fine["estimate"].count() == 30
    assert set(fine.dropna(subset="lower")["time"]) == {3}
    assert fine["band_lower"].isna().all()
    assert "Bars show pointwise" in Page.of(result, tmp_path).text


def test_an_early_time_that_cannot_be_fitted_leaves_the_horizons(monkeypatch):
    def failing(*_):
        raise pb.FitError("Too few events.\nChoose a later time.")

    whole = run(followed(), "iptw", outcome=until())
    monkeypatch.setattr(filling_in, "estimate_measure", failing)
    pd.testing.assert_frame_equal(run(followed(), "iptw", outcome=until()).fine_curves(), whole.curves)


def test_once_they_are_estimated_a_report_runs_no_estimator_but_the_crude_one(monkeypatch, tmp_path):
    result, named, used = run(followed(), pb.Analysis(**FORMULAS), outcome=until()), pipeline.estimator_named, set()
    result.fine_curves()
    monkeypatch.setattr(pipeline, "estimator_named", lambda name: used.add(name) or named(name))
    assert "Number at risk" in Page.of(result, tmp_path).drawn
    assert used == {"unadjusted"}


@pytest.mark.parametrize("missing", [[], ["age"]])
def test_they_wait_until_they_are_wanted_and_are_estimated_once(monkeypatch, missing):
    data, filled = gappy(followed(), *missing), []
    monkeypatch.setattr("paribus.analysis.run.fill_in", lambda *given: filled.append(1) or filling_in.fill_in(*given))
    result = run(data, "iptw", outcome=until())
    result.to_dict()
    assert not filled
    copy = pickle.loads(pickle.dumps(result))
    assert copy.fine_curves().equals(result.fine_curves())
    assert result.fine_curves()["time"].nunique() == 10
    assert len(filled) == (5 if missing else 1)


def test_a_later_change_to_the_users_learner_does_not_reach_them():
    analysis = pb.Analysis(estimator="aipw", outcome_model=[learner := Ridge()], treatment_model="age", folds=2)
    expected, result = (
        run(followed(), analysis, outcome=until()).fine_curves(),
        run(followed(), analysis, outcome=until()),
    )
    learner.set_params(alpha=1e6)
    assert result.fine_curves().equals(expected)


def test_those_of_large_imputed_data_sets_are_estimated_at_once_and_are_the_same(monkeypatch):
    data = gappy(followed(), "age")
    analysis = pb.Analysis(outcome_model=["mean", "glm"], treatment_model=["glm"], folds=2, imputation={"datasets": 6})
    deferred = run(data, analysis, outcome=until()).fine_curves()
    monkeypatch.setattr(imputed, "_MOST_CELLS_KEPT", 0)
    result = run(data, analysis, outcome=until())
    monkeypatch.setattr(filling_in, "estimate_measure", None)
    assert result.fine_curves().equals(deferred)


def test_the_command_line_fills_them_in_only_for_a_figure(monkeypatch, tmp_path):
    followed().to_csv(tmp_path / "cohort.csv", index=False)
    words = ["--time", "time", "--event", "status", "--horizon", "3", "--treatment", "a", "--estimator", "unadjusted"]
    words, filled = ["estimate", str(tmp_path / "cohort.csv"), *words], []
    monkeypatch.setattr("paribus.analysis.run.fill_in", lambda *given: filled.append(filling_in.fill_in(*given)))
    assert (main(words), len(filled)) == (0, 0)
    assert (main([*words, "--report", str(tmp_path / "report.html")]), len(filled)) == (0, 1)


def test_the_figure_draws_them_with_the_numbers_at_risk():
    data = followed()
    result = run(data, "iptw", outcome=until())
    risks, _, counts = result.plot_curves().axes
    treated = result.fine_curves().query("contrast == 'treated'")
    np.testing.assert_allclose(risks.lines[0].get_ydata()[1:], treated["estimate"])
    at_risk = {text.get_position()[0]: int(text.get_text()) for text in counts.texts if text.get_position()[1] == 0}
    assert len(at_risk) == 11
    assert at_risk == {time: (data.query("a == 1")["time"] >= time).sum() for time in at_risk}
