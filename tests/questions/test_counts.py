"""Counts and rates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from cohorts import KINDS, NUMBERS, ask, cell, gappy, notes, row, run, three_armed, with_formulas
from pages import Page
from scipy.optimize import brentq

import paribus as pb

RATE = KINDS["rate"]


def two_armed(rows=300):
    return three_armed(rows).assign(a=lambda data: 1 * (data["a"] == "A"))


def test_a_rate_by_hand():
    """Rates of 6 / 4 and 3 / 6. The residuals, count less rate times time, are -1.5, -1, 2.5 and -0.5, 0, 0.5."""
    data = pd.DataFrame({"a": [1, 1, 1, 0, 0, 0], "falls": [0, 2, 4, 0, 1, 2], "years": [1, 2, 1, 1, 2, 3]})
    result = run(data, pb.Analysis(estimator="unadjusted", interval="influence"), outcome=RATE, confounders=[])
    assert result.table["measure"].eq("rate").all()
    np.testing.assert_allclose(result.table["estimate"], [1.5, 0.5, 1, 3])
    variances = np.array([9.5 / 16, 0.5 / 36])
    np.testing.assert_allclose(result.table["se"] ** 2, [*variances, variances.sum(), variances @ [1 / 1.5**2, 4]])


def test_a_formula_is_poisson_with_robust_errors():
    data = two_armed()
    fit = sm.GLM(data["visits"], sm.add_constant(data[["a", "age"]]), sm.families.Poisson()).fit(cov_type="HC0")
    analysis = pb.Analysis(estimator="gformula", interval="influence")
    ratio = row(run(data, analysis, outcome=KINDS["count"], confounders=["age"]), "ratio")
    assert (np.log(ratio["estimate"]), ratio["se"]) == pytest.approx((fit.params["a"], fit.bse["a"]), rel=1e-6)


@pytest.mark.parametrize("estimator", ["tmle", "aipw", "gformula", "iptw", "msm", "ps_regression"])
def test_the_unit_of_person_time_only_scales_the_rates(estimator):
    data = three_armed()
    years, days = (
        ask(data.assign(years=data["years"] * unit), with_formulas(estimator), outcome=RATE).table for unit in (1, 365)
    )
    days.loc[days["contrast"] != "ratio", NUMBERS[:4]] *= 365
    np.testing.assert_allclose(days[NUMBERS], years[NUMBERS], rtol=1e-5)


def test_a_person_time_of_one_gives_the_mean():
    data = three_armed().assign(years=1)
    rate, mean = (ask(data, outcome=outcome).table for outcome in (RATE, pb.Count(count="falls")))
    np.testing.assert_allclose(rate[NUMBERS], mean[NUMBERS], rtol=1e-6)


def test_an_arm_without_events_has_the_poisson_score_limit():
    data = pd.DataFrame({"a": np.arange(200) % 2, "years": 0.5})
    data["falls"] = 1 * ((data["a"] == 0) & (data.index < 24))
    result = run(data, pb.Analysis(estimator="unadjusted", interval="influence"), outcome=RATE, confounders=[])
    treated = row(result, "treated")
    limit = brentq(lambda rate: 50 * rate / np.sqrt(50 * rate) - 1.959964, 1e-9, 1)
    assert (treated["estimate"], treated["lower"], treated["upper"]) == pytest.approx((0, 0, limit), rel=1e-4, abs=1e-9)
    assert row(result)["upper"] < 0
    assert 0 < row(result, "ratio")["upper"] < 1
    assert "The treated arm has no events" in notes(result)


@pytest.mark.parametrize("estimator", ["tmle", "gformula", "iptw"])
def test_no_events_at_all_is_an_answer(estimator):
    found = row(run(two_armed().assign(falls=0), estimator, outcome=RATE, confounders=["age"]))
    assert found["lower"] < found["estimate"] == 0 < found["upper"]


def test_overdispersion_widens_the_interval():
    data = two_armed(2_000)
    clumped = data.assign(visits=np.where(data.index % 10 == 0, 10, 0) * data["visits"])
    plain, wide = (
        row(run(one, "gformula", outcome=KINDS["count"], confounders=["age"], missing_codes={"visits": []}), "ratio")
        for one in (data, clumped)
    )
    assert np.log(wide["upper"] / wide["lower"]) > 3 * np.log(plain["upper"] / plain["lower"])


def unequally_followed(rows=20_000):
    random = np.random.default_rng(1)
    age, a = random.normal(size=rows), random.integers(2, size=rows)
    years = random.lognormal(-0.5 * a, 0.9)
    falls = random.poisson(3 * years * np.exp(0.5 * age) * 0.7**a)
    return pd.DataFrame({"age": age, "a": a, "years": years, "falls": falls}), random.logistic(size=rows)


@pytest.mark.parametrize("method", ["pmm", "linear"])
def test_counts_that_are_missing_after_short_follow_up_are_imputed_at_each_arms_rate(method):
    data, noise = unequally_followed()
    lost = noise < -0.8 - 1.5 * np.log(data["years"])
    question = pb.Question(outcome=RATE, treatment="a", confounders=["age"])
    holed = data.assign(falls=data["falls"].mask(lost))
    imputed = pd.concat(pb.impute(holed, question, {"method": method, "datasets": 3}, seed=1, workers=1))
    found, real = (one[lost.loc[one.index].to_numpy()].groupby("a")["falls"].mean() for one in (imputed, data))
    np.testing.assert_allclose(found, real, rtol=0.04)


def test_few_events_and_many_confounders_do_not_inflate_imputed_counts():
    random, names, ratios = np.random.default_rng(1), list("pqrstuvwxz"), []
    question = pb.Question(outcome=pb.Count(count="falls"), treatment="a", confounders=names)
    for seed in range(8):
        data = pd.DataFrame(random.normal(size=(3_000, 10)), columns=names).assign(a=np.arange(3_000) % 2)
        data["falls"] = np.where(lost := random.random(3_000) < 0.3, np.nan, random.poisson(0.06, 3_000))
        sets = pb.impute(data, question, {"datasets": 5}, seed=seed, workers=1)
        ratios.append(np.mean([one["falls"][lost] for one in sets]) / data["falls"].mean())
    assert np.mean(ratios) == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("name", ["falls", "years"])
def test_a_fixed_follow_up_may_vary_by_rounding(name):
    data = two_armed().assign(years=lambda data: (400 * data["age"] + 365.25) - 400 * data["age"])
    assert data["years"].nunique() > 2
    found = cell(run(gappy(data, name), "unadjusted", outcome=RATE, confounders=["age"]), "rate", "control")
    assert found["estimate"] == pytest.approx(data.query("a == 0")["falls"].mean() / 365.25, rel=0.2)


@pytest.mark.parametrize(("name", "said"), [("falls", True), ("age", False)])
def test_the_methods_say_how_counts_were_imputed(name, said, tmp_path):
    analysis = pb.Analysis(estimator="unadjusted", imputation={"datasets": 2})
    page = Page.of(run(gappy(two_armed(), name), analysis, outcome=RATE, confounders=["age"]), tmp_path)
    assert ("matching on a Poisson regression" in page.html) == said


def test_imputed_person_time_does_not_depend_on_its_unit():
    data, noise = unequally_followed(500)
    question, years = pb.Question(outcome=RATE, treatment="a", confounders=["age"]), data["years"].mask(noise > 1)
    one, other = (
        pb.impute(data.assign(years=years * unit), question, {"datasets": 2}, seed=1, workers=1)[0]["years"] / unit
        for unit in (0.001, 365)
    )
    np.testing.assert_allclose(one, other)


@pytest.mark.parametrize("method", ["pmm", "linear", "cart"])
def test_imputed_counts_and_times_are_legal_and_shared(method):
    data = three_armed()
    for place, name in enumerate(["falls", "visits", "years"]):
        data[name] = data[name].mask(data.index % 7 == place)
    outcomes = [RATE, pb.Count(count="visits", person_time="years")]
    question = pb.Question(outcome=outcomes, treatment="a", control="none", confounders=["age"])
    imputation = {"method": method, "datasets": 2}
    sets = pb.impute(data, question, imputation, seed=1, workers=1)
    assert all((one[["falls", "visits"]] % 1 == 0).all(axis=None) and (one["years"] > 0).all() for one in sets)
    found = ask(data, pb.Analysis(estimator="unadjusted", imputation=imputation), outcome=outcomes).table
    totals = [one[one["a"] == "none"][["falls", "visits", "years"]].sum() for one in sets]
    rates = np.mean([own[["falls", "visits"]] / own["years"] for own in totals], axis=0)
    np.testing.assert_allclose(found.query("contrast == 'control'")["estimate"], rates)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("falls", -1, r'The count "falls" is -1 in row 8 .*\nA count is a whole number from 0'),
        ("falls", 2.5, "is 2.5 in row 8"),
        ("years", 0, r'The person-time "years" is 0 in row 8 .*\nPerson-time must be above 0'),
        ("years", -3, "is -3 in row 8"),
    ],
)
def test_bad_counts_are_refused(column, value, message):
    data = three_armed().astype({"falls": float})
    data.loc[7, column] = value
    with pytest.raises(pb.DataError, match=message):
        ask(data, "iptw", outcome=RATE)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"outcome": []}, "empty list"),
        ({"outcome": ["y", "y"]}, "could not be told apart"),
        ({"outcome": {"person_time": "years"}}, 'The key "count" is missing'),
        ({"outcome": "falls", "person_time": "years"}, "It belongs in the outcome"),
        ({"outcome": RATE, "confounders": ["years"]}, "is among the confounders"),
        ({"outcome": ["y", "event"], "event_level": 1}, "Give it by column"),
        ({"outcome": ["y", "event"], "event_level": {"evnt": 1}}, 'Did you mean "event"'),
    ],
)
def test_bad_outcomes_are_refused(keys, message):
    with pytest.raises(pb.PlanError, match=message):
        pb.Question(treatment="a", **keys)


def test_an_error_says_which_outcome_it_is_about():
    data = three_armed()
    with pytest.raises(pb.DataError, match='For the outcome "y": The "B" arm has no participant'):
        ask(data.assign(y=data["y"].mask(data["a"] == "B")), "iptw", outcome=["event", "y"])


@pytest.mark.parametrize("estimator", ["gformula", "msm", "ps_regression"])
def test_a_level_that_an_arm_lacks_borrows_no_infinite_effect(estimator):
    """The first level has no events among its controls, and the last has no treated rows."""
    data = two_armed(600)
    data.loc[(data["site"] == "north") & (data["a"] == 0), "visits"] = 0
    data.loc[data.index[data["a"] == 0][:4], ["site", "visits"]] = "yard", 2
    result = run(data, estimator, outcome=KINDS["count"], confounders=["age"], subgroups=["site"])
    assert row(result, "treated")["estimate"].iloc[0] == pytest.approx(data["visits"][data["a"] == 1].mean(), rel=0.3)


def test_known_person_time_is_used_or_said_not_to_be():
    data = three_armed()
    data["falls"] = data["falls"].mask(data["years"] < 0.7)
    assert ask(data, "unadjusted", outcome=RATE).plan.analysis["primary"].missing == "impute"
    assert "imputation would use it" in notes(
        ask(data, pb.Analysis(estimator="unadjusted", missing="weight_outcome"), outcome=RATE)
    )
