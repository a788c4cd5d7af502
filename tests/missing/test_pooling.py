import numpy as np
import pytest
from cohorts import ESTIMATORS, cell, followed, gappy, notes, row, run, simulated, until
from scipy.stats import t

import paribus as pb
from paribus.analysis import imputed
from paribus.core.records import Measure
from paribus.inference.contrasts import comparison
from paribus.inference.pooling import from_resamples
from paribus.inference.quantity import Quantity

QUESTION = {"treatment": "a", "confounders": ["age", "sex", "site"]}
FEW = {"datasets": 4, "iterations": 2}


def test_rubins_rules_by_hand():
    """The variance is 1 + 4/3, of which 4/7 is owed to the missing values."""
    pooled = pb.pool([1, 2, 3], [1, 1, 1])
    assert pooled["se"] == pytest.approx(1.528, abs=5e-4)
    assert pooled[["estimate", "freedom", "monte_carlo_error"]].tolist() == pytest.approx([2, 49 / 8, 3**-0.5])
    assert pooled["missing_information"] == pytest.approx((4 / 3 + 2 / (49 / 8 + 3)) / (7 / 3))
    assert pooled["upper"] == pytest.approx(2 + t.ppf(0.975, 49 / 8) * (7 / 3) ** 0.5)
    observed = 11 / 13 * 10 * 3 / 7
    assert pb.pool([1, 2, 3], [1, 1, 1], freedom=10)["freedom"] == pytest.approx(1 / (8 / 49 + 1 / observed))


def test_identical_estimates_give_finite_results():
    assert np.isfinite(pb.pool([2, 2, 2], [1, 1, 1], freedom=50)).all()
    assert pb.pool([2, 2], [1, 1])[["se", "upper", "missing_information"]].tolist() == pytest.approx(
        [1, 3.96, 0], abs=1e-3
    )


def test_ratios_are_pooled_on_the_log_scale():
    pooled = pb.pool([0.5, 2], [0.1, 0.1], ratio=True)
    assert [pooled["estimate"], pooled["lower"] * pooled["upper"]] == pytest.approx([1, 1])


@pytest.mark.parametrize(
    ("estimates", "se", "message"),
    [([1], [1], "One data set"), ([1, np.nan, 2], [1, 1, 1], "Data set 2"), ([1, 2], [1], "one length")],
)
def test_what_cannot_be_pooled(estimates, se, message):
    with pytest.raises(pb.DataError, match=message):
        pb.pool(estimates, se)


@pytest.mark.parametrize("outcome", ["y", "event", until()], ids=["continuous", "binary", "censored"])
@pytest.mark.parametrize("estimator", ["gformula", "iptw"])
def test_an_analysis_is_the_pool_of_those_of_its_data_sets(estimator, outcome):
    data, question = gappy(followed(), "y", "event", "a", "age", "site"), pb.Question(outcome=outcome, **QUESTION)
    keys = {"estimator": estimator, "interval": "influence"}
    result = run(data, pb.Analysis(imputation=FEW, **keys), outcome=outcome)
    alone = result.plan.analyses["primary"].model_copy(update={"missing": "auto", "imputation": None})
    tables = [run(one, alone, outcome=outcome).table for one in pb.impute(data, question, FEW, seed=1)]
    for place, ours in result.table.iterrows():
        each = ([table.loc[place, name] for table in tables] for name in ("estimate", "se"))
        expected = pb.pool(*each, ratio=ours["contrast"].endswith("ratio"), freedom=298)
        found = ours.to_dict() | result.pooling.loc[place].to_dict()
        assert [found[key] for key in expected.index[expected.index != "p_value"]] == pytest.approx(
            expected.drop("p_value").tolist()
        )


@pytest.mark.parametrize("estimator", [*ESTIMATORS, "cox"])
def test_every_estimator_on_a_time_to_an_event(estimator):
    data, analysis = followed(), pb.Analysis(estimator=estimator, imputation=FEW)
    whole, result = (run(one, analysis, outcome=until(curve=2)) for one in (data, gappy(data, "age", "a", "time")))
    assert cell(result)["estimate"] == pytest.approx(cell(whole)["estimate"], abs=1.5 * cell(result)["se"])
    assert cell(result)["se"] > cell(whole)["se"]
    assert set(result.traces["variable"]) == {"age", "a"}
    assert "is missing for 60 participants. They stay" in notes(result)
    assert (result.curves["band_upper"] > result.curves["upper"]).all()


def test_a_failure_in_one_data_set_is_never_pooled_away(monkeypatch):
    weigh, calls = imputed.run, []

    def fail_the_third(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise pb.FitError("It broke.\nMend it.")
        return weigh(*arguments)

    monkeypatch.setattr(imputed, "run", fail_the_third)
    with pytest.raises(pb.FitError, match="In imputed data set 3, so nothing can be pooled: It broke"):
        run(gappy(simulated(), "age"), pb.Analysis(estimator="iptw", imputation=FEW))


def test_a_ratio_that_some_data_set_lacks_is_undefined():
    data = gappy(simulated(), "event")
    data["event"] *= 1 - data["a"]
    result = run(data, pb.Analysis(estimator="iptw", imputation={"datasets": 20}), outcome="event")
    assert np.isnan(row(result, "ratio")["estimate"])
    assert 0 < row(result, "treated")["estimate"] < row(result, "treated")["upper"] < 1
    assert "has no events, so ratios have no estimate" in notes(result)


def test_the_analysis_of_variance_by_hand():
    """Resample means 1, 2 and 6 give MSB = 14, and the pairs give MSW = 2."""
    values = np.array([[0, 2], [1, 3], [5, 7]], float)
    found = from_resamples(
        Quantity(None, Measure("mean"), comparison("difference"), 0, 0.0), np.stack([0 * values, values], axis=-1), 2
    )
    assert (found.value, found.variance.value) == pytest.approx((3, 4 / 3 * 12 / 2 + 2 / 6))
    assert found.variance.freedom == pytest.approx((25 / 3) ** 2 / ((4 / 6 * 14) ** 2 / 2 + 2**2 / (3 * 4)))


@pytest.mark.parametrize(
    ("estimator", "outcome"), [("gformula", "y"), ("cox", until())], ids=["continuous", "censored"]
)
def test_resampling_and_then_imputing_agrees_with_rubins_rules(estimator, outcome):
    data, imputation = gappy(followed(400), "y", "age", "sex"), {"iterations": 2, "interactions": 1}
    rubin, resampled = (
        run(data, pb.Analysis(estimator=estimator, imputation=imputation, **keys), outcome=outcome)
        for keys in ({}, {"interval": "bootstrap", "resamples": 100})
    )
    np.testing.assert_allclose(resampled.table["se"], rubin.table["se"], rtol=0.3)
    assert ((resampled.table["estimate"] - rubin.table["estimate"]).abs() < 0.5 * rubin.table["se"]).all()
    settled = resampled.plan.analyses["primary"]
    assert (settled.interval, settled.resamples, settled.imputation.datasets) == ("bootstrap", 100, 2)
