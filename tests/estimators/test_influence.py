"""Standard errors, checked as strictly as estimates."""

import numpy as np
import pytest
from cohorts import row, run, simulated

import paribus as pb


def on_working_scale(result):
    table = result.table
    return np.where(table["contrast"].str.endswith("ratio"), np.log(table["estimate"].abs()), table["estimate"])


@pytest.mark.parametrize("outcome", ["y", "event"])
@pytest.mark.parametrize(
    ("estimator", "population"),
    [
        ("unadjusted", "all"),
        *((name, "all") for name in ("gformula", "iptw", "ps_regression", "msm")),
        *((name, "treated") for name in ("gformula", "iptw", "ps_regression")),
        ("msm", "control"),
    ],
)
def test_the_sandwich_is_the_derivative_in_each_clusters_weight(estimator, population, outcome):
    """With gaps, weights, clusters and capped weights at once, so that every nuisance term counts."""
    data, random = simulated(240), np.random.default_rng(1)
    data.loc[random.random(240) < data["age"] / 250, outcome] = np.nan
    data["w"], data["clinic"] = random.uniform(0.5, 2, 240), np.arange(240) % 8
    bound = {"bound": 0.5} if estimator in ("iptw", "msm") else {}
    analysis = pb.Analysis(estimator=estimator, population=population, interval="influence", **bound)

    def nudged(clinic, change):
        weight = data["w"] * (1 + change * (data["clinic"] == clinic))
        return run(data.assign(w=weight), analysis, outcome=outcome, weights="w", cluster="clinic")

    slopes = [(on_working_scale(nudged(k, 1e-4)) - on_working_scale(nudged(k, -1e-4))) / 2e-4 for k in range(8)]
    np.testing.assert_allclose(nudged(0, 0).table["se"], np.sqrt(np.sum(np.square(slopes), axis=0)), rtol=1e-5)


@pytest.mark.parametrize("population", ["all", "treated", "control"])
@pytest.mark.parametrize("estimator", ["aipw", "tmle"])
def test_the_efficient_influence_function_is_the_sandwich_of_saturated_models(estimator, population):
    data, random = simulated(), np.random.default_rng(1)
    data.loc[random.random(300) < 0.1 + 0.2 * data["sex"], "y"] = np.nan
    data["w"], data["clinic"] = random.uniform(0.5, 2, 300), np.arange(300) % 30
    question = {"confounders": ["sex"], "weights": "w", "cluster": "clinic"}
    shared = {"outcome_model": "a * sex", "population": population, "interval": "influence"}
    models = {"treatment_model": "sex", "observation_model": "a * sex", "cross_fit": False, "bound": 0}
    efficient = run(data, pb.Analysis(estimator=estimator, **shared, **models), **question)
    sandwich = run(data, pb.Analysis(estimator="gformula", **shared), **question)
    np.testing.assert_allclose(efficient.table["se"], sandwich.table["se"] * np.sqrt(30 / 29), rtol=1e-6)


@pytest.mark.parametrize("estimator", ["tmle", "aipw", "iptw", "msm"])
def test_the_guard_counts_rows_that_could_have_had_a_large_weight(estimator):
    """One stratum of 200 has two treated rows, which happen to sit on their mean."""
    data = simulated(400).assign(s=np.repeat([0, 1], 200))
    data["a"] = np.where(data["s"], np.arange(400) >= 398, np.arange(400) % 2)
    data["y"] = np.random.default_rng(0).normal(size=400) * (np.arange(400) < 398)
    models = {"iptw": {}, "msm": {"msm_model": "a * s"}}.get(estimator, {"outcome_model": "a * s", "cross_fit": False})
    keys = {"estimator": estimator, "treatment_model": "s", "bound": 0, **models}
    guarded, textbook = (
        row(run(data, pb.Analysis(interval=rule, **keys), confounders=["s"])) for rule in ("auto", "influence")
    )
    truth = np.sqrt((1 / 100 + 1 / 100 + 1 / 2 + 1 / 198) / 4)
    assert guarded["upper"] - guarded["estimate"] == pytest.approx(1.96 * truth, rel=0.1)
    assert textbook["se"] < truth / 3


def test_the_guard_believes_many_residuals_that_are_small_where_weights_are_large():
    random = np.random.default_rng(0)
    data = simulated(4_000).assign(s=np.repeat([0, 1], 2_000))
    data["a"] = 1 * (random.random(4_000) < np.where(data["s"], 0.1, 0.5))
    data["y"] = random.normal(size=4_000) * np.where(data["s"], 0.3, 2)
    keys = {"outcome_model": "a * s", "treatment_model": "s", "cross_fit": False}
    truth = np.sqrt((4 / 1_000 * 2 + 0.09 / 200 + 0.09 / 1_800) / 4)
    assert row(run(data, pb.Analysis(**keys), confounders=["s"]))["se"] == pytest.approx(truth, rel=0.06)


def test_few_clusters_give_the_t_interval_of_their_means():
    data = simulated(240).assign(clinic=np.arange(240) % 8)
    data["a"] = data["clinic"] % 2
    means = data.groupby(["a", "clinic"])["y"].mean()
    ours = row(run(data, "unadjusted", confounders=[], cluster="clinic"))
    assert ours["se"] == pytest.approx(np.sqrt(means[0].var() / 4 + means[1].var() / 4))
    assert (ours["upper"] - ours["estimate"]) / ours["se"] >= 2.4469  # t with 6 degrees of freedom.


@pytest.mark.parametrize("interval", ["auto", "influence"])
def test_the_interval_ends_where_the_p_value_says(cohort, interval):
    first = row(run(cohort, pb.Analysis(estimator="iptw", interval=interval), outcome="event"))
    level = 1 - first["p_value"]
    second = row(run(cohort, pb.Analysis(estimator="iptw", interval=interval, level=level), outcome="event"))
    assert min(abs(second["lower"]), abs(second["upper"])) < 1e-9


def test_few_clusters_and_a_formula_give_the_jackknife(cohort):
    cohort["clinic"] = cohort.index % 12
    whole = row(run(cohort, "gformula", cluster="clinic"))
    without = np.array([row(run(cohort[cohort["clinic"] != k], "gformula"))["estimate"] for k in range(12)])
    assert whole["se"] == pytest.approx(np.sqrt(11 / 12 * np.sum((without - whole["estimate"]) ** 2)))


def test_the_guard_is_quiet_when_weights_follow_the_outcome():
    """All cases, and one in fifty of the rest."""
    data, random = simulated(60_000), np.random.default_rng(1)
    data["event"] *= random.random(len(data)) < 0.02
    data = data[(data["event"] == 1) | (random.random(len(data)) < 0.02)]
    data["w"] = np.where(data["event"], 1, 50)
    guarded, textbook = (
        row(run(data, pb.Analysis(interval=rule), outcome="event", weights="w"))["se"] for rule in ("auto", "influence")
    )
    assert guarded == pytest.approx(textbook, rel=0.15)
