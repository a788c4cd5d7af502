"""Choosing among the methods, and what each does."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from cohorts import ESTIMATORS, REFERENCE, assert_same, followed, gappy, notes, row, run, simulated, until

import paribus as pb
from paribus.cli.main import main
from paribus.core import parallel
from paribus.core.links import expit, logit

FEW = {"datasets": 3, "iterations": 2}


@pytest.mark.parametrize(
    ("names", "question", "chosen"),
    [
        (["y"], {}, "weight_outcome"),
        (["y"], {"auxiliary": ["event"]}, "impute"),
        (["age"], {}, "impute"),
        (["a", "y", "site"], {}, "impute"),
        (["time"], {"outcome": until(), "auxiliary": ["event"]}, "weight_outcome"),
    ],
)
def test_auto_says_what_it_chose(names, question, chosen):
    result = run(gappy(followed(), *names), "iptw", **question)
    settled = result.plan.analyses["primary"]
    assert f'missing = "auto" chose "{chosen}"' in notes(result)
    assert "missing at random" in notes(result)
    assert (settled.missing, settled.imputation is not None) == (chosen, chosen == "impute")
    assert (result.table["n"] == 300).all()


def test_with_no_missing_values_every_strategy_is_the_same(cohort):
    for strategy in ("complete_case", "indicator", "impute"):
        assert_same(run(cohort, pb.Analysis(missing=strategy)), run(cohort))


@pytest.mark.parametrize("method", ["linear", "pmm", "cart", "forest"])
def test_imputing_undoes_the_bias_of_complete_cases(method):
    data = simulated(4_000)
    lost = np.random.default_rng(1).random(4_000) < expit(1.5 * data["a"] * (data["y"] - 4) - 1)
    incomplete = data.assign(sex=data["sex"].mask(lost))
    whole, dropped = (
        row(run(one, pb.Analysis(estimator="gformula", missing="complete_case"))) for one in (data, incomplete)
    )
    imputed = row(run(incomplete, pb.Analysis(estimator="gformula", imputation={"method": method, "datasets": 5})))
    assert abs(imputed["estimate"] - whole["estimate"]) < abs(dropped["estimate"] - whole["estimate"]) / 3


@pytest.mark.parametrize("estimator", ESTIMATORS[1:])
def test_indicators_are_main_effects_in_every_model(estimator):
    data = gappy(simulated(), "age", "site", "y", "a")
    by_hand = data.assign(no_age=data["age"].isna(), no_site=data["site"].isna()).fillna({"age": 0, "site": "west"})

    def analysis(missing, more):
        terms = "age + site" + more
        models = {"outcome_model": f"a + {terms}", "treatment_model": terms, "observation_model": f"a + {terms}"}
        keys = {key: model for key, model in models.items() if pb.Analysis(estimator=estimator).uses(key)}
        return pb.Analysis(
            estimator=estimator, missing=missing, **keys, **{"cross_fit": False} if estimator == "aipw" else {}
        )

    marked = run(data, analysis("indicator", ""), confounders=["age", "site"])
    if estimator == "msm":  # Its own model keeps the meaning that it was given.
        marked = run(data, analysis("indicator", "").model_copy(update={"msm_model": "a"}), confounders=["age", "site"])
    plain = analysis("weight_outcome", " + no_age + no_site").model_copy(
        update={"msm_model": "a"} if estimator == "msm" else {}
    )
    expected = run(by_hand, plain, confounders=["age", "site", "no_age", "no_site"])
    assert row(marked)["estimate"] == pytest.approx(
        row(expected)["estimate"], rel=0.02 if estimator == "matching" else 1e-7
    )
    assert row(marked)["n"] == 240
    assert "does not confound" in notes(marked)
    assert_same(pb.estimate(data, marked.plan), marked)


def test_nhefs_against_tmle_and_mice():
    categories = ["education", "exercise", "active"]
    confounders = ["sex", "race", "age", "smokeintensity", "smokeyrs", "wt71", "income", "price71", *categories]
    terms, expected = " + ".join(confounders), pd.read_csv(REFERENCE / "nhefs_missing.csv")
    models = {"outcome_model": f"qsmk + {terms}", "treatment_model": terms, "observation_model": f"qsmk + {terms}"}
    analyses = {name: {"missing": name, "cross_fit": False, **models} for name in ("weight_outcome", "indicator")}
    for method in ("linear", "pmm", "cart", "forest"):
        imputation = {"method": method, "interactions": 1, "datasets": 60, "iterations": 3}
        analyses[f"impute_{method}"] = {"estimator": "gformula", "imputation": imputation}
    question = {"confounders": confounders, "categorical": categories, "auxiliary": ["ht", "cholesterol"]}
    asked = {name: pb.Analysis(interval="influence", **keys) for name, keys in analyses.items()}
    table = run(pb.datasets.nhefs(), asked, outcome="wt82_71", treatment="qsmk", **question).table
    for one in expected.itertuples():
        ours = table.set_index(["analysis", "contrast"]).loc[(one.analysis, one.contrast), one.field]
        assert ours == pytest.approx(one.value, abs=one.tolerance), one


def test_all_nine_side_by_side():
    data = gappy(simulated(), "y", "a", "age")
    result = run(data, pb.Analysis(estimator="iptw", missing="all", imputation=FEW))
    comparison = result.comparison.set_index("method")
    assert comparison["n"].tolist() == [120, 180, 240, *[300] * 6]
    assert comparison["estimate"].nunique() == 9
    assert (comparison["seconds"] > 0).all()
    alone = run(data, pb.Analysis(estimator="iptw", imputation=FEW | {"method": "pmm", "interactions": 4}))
    assert comparison.loc["pmm_four_way", "estimate"] == row(alone)["estimate"]
    assert_same(pb.estimate(data, result.plan), result)
    assert "pmm_two_way" in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


def test_a_method_that_the_data_defeat_is_shown_as_failed():
    data = gappy(simulated(), "y", "a", "age", "sex", "site")
    result = run(data, pb.Analysis(estimator="iptw", missing="all", imputation=FEW))
    assert list(result.comparison["method"][:2]) == ["indicator", "linear"]
    assert '"primary/complete_case" could not be run: Every participant has a missing value.' in notes(result)
    assert "complete_case failed" in " ".join(str(result).split())


def test_patterns_traces_and_rows():
    data = gappy(simulated(), "y", "age")
    data.loc[:24, "age"] = np.nan
    result = run(data, pb.Analysis(estimator="iptw", imputation=FEW))
    assert dict(result.patterns.to_numpy().tolist()) == {(): 165, ("age",): 75, ("y",): 55, ("y", "age"): 5}
    question = pb.Question(outcome="y", treatment="a", confounders=["age", "sex", "site"])
    last = pb.impute(data, question, FEW, seed=1)[-1]["age"][data["age"].isna()]
    trace = result.traces.set_index(["dataset", "iteration", "variable"]).loc[(3, 2, "age")]
    assert [trace["mean"], trace["sd"]] == pytest.approx([last.mean(), last.std(ddof=0)])
    assert result.rows["score"].corr(data["age"]) > 0.7


def test_workers_and_row_order_do_not_matter_and_the_plan_file_reruns(monkeypatch, tmp_path):
    monkeypatch.setattr(parallel, "SECONDS_WORTH_PROCESSES", 0)
    gappy(simulated(), "y", "a", "site").to_csv(file := tmp_path / "cohort.csv", index=False)
    result = run(file, pb.Analysis(imputation=FEW | {"shift": {"treated": -1}}))
    (tmp_path / "plan.toml").write_text(result.plan.to_toml())
    assert pb.estimate(tmp_path / "plan.toml", workers=2).table.equals(result.table)
    assert_same(pb.estimate(pb.read(file)[::-1], result.plan, workers=1), result)


def test_a_redundant_confounder_with_missing_values_changes_nothing():
    data, analysis = gappy(simulated(), "age", "site"), pb.Analysis(estimator="iptw", imputation=FEW)
    more = data.assign(months=12 * data["age"], region=data["site"].str[::-1], one=1)
    assert_same(run(more, analysis, confounders=["age", "sex", "site", "months", "region", "one"]), run(data, analysis))


def test_memory_does_not_grow_with_the_data_sets():
    data = gappy(simulated(20_000), "y")

    def peak(datasets):
        tracemalloc.start()
        run(data, pb.Analysis(estimator="iptw", imputation={"datasets": datasets, "interactions": 1}))
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    peak(2)
    assert peak(24) < 1.1 * peak(4)


def test_a_shift_moves_only_its_arms_imputed_outcomes():
    data = gappy(simulated(), "y")
    plain, moved = (
        run(data, pb.Analysis(estimator="unadjusted", imputation=FEW | keys)).table["estimate"]
        for keys in ({}, {"shift": {"treated": -3}})
    )
    change = -3 * data.query("a == 1")["y"].isna().mean()
    assert (moved - plain).tolist() == pytest.approx([change, 0, change])


@pytest.mark.parametrize("shift", [-1, 1.5])
def test_a_binary_outcome_is_shifted_in_log_odds(shift):
    data, question = gappy(simulated(20_000), "event"), pb.Question(outcome="event", treatment="a", confounders=["age"])
    plain, moved = (
        pb.impute(data, question, {"datasets": 2} | keys, seed=1)[0][data["event"].isna()].groupby("a")["event"].mean()
        for keys in ({}, {"shift": {"control": shift}})
    )
    assert (logit(moved) - logit(plain)).tolist() == pytest.approx([shift, 0], abs=0.12)


@pytest.mark.parametrize(("outcome", "tolerance"), [("y", 0.011), ("event", 0.1)])
def test_at_the_tipping_point_the_interval_reaches_zero(outcome, tolerance):
    data = simulated(1_500).assign(y=lambda data: data["y"] - 1.5 * data["a"])
    data = gappy(data, outcome, "age")
    result = run(data, pb.Analysis(estimator="iptw", imputation=FEW | {"tipping_point": True}), outcome=outcome)
    points = result.sensitivity.query("is_tipping_point").set_index("arm")["shift"]
    assert list(points.index) == ["treated", "control"]
    assert points["treated"] < 0 < points["control"]
    for arm, shift in points.items():
        again = row(run(data, pb.Analysis(estimator="iptw", imputation=FEW | {"shift": {arm: shift}}), outcome=outcome))
        assert abs(again["lower"]) < tolerance * row(result)["se"]
        assert f"{arm} arm's imputed outcomes are shifted past {shift:.3g}" in notes(result)


def test_an_interval_that_takes_in_zero_is_tipped_both_ways():
    data = gappy(simulated(600).assign(y=lambda data: data["y"] - 2 * data["a"]), "y")
    result = run(data, pb.Analysis(estimator="gformula", imputation=FEW | {"tipping_point": True}))
    below, above = result.sensitivity.query("is_tipping_point and arm == 'treated'").itertuples()
    assert below.shift < 0 < above.shift
    assert [below.upper, above.lower] == pytest.approx([0, 0], abs=0.002)


def test_imputed_outcomes_do_not_shorten_the_interval_of_an_arm_with_no_events():
    data = gappy(simulated(), "event")
    data["event"] *= 1 - data["a"]
    result = run(data, pb.Analysis(estimator="unadjusted", imputation={"datasets": 20}), outcome="event")
    assert row(result, "treated")["upper"] > 1.96**2 / (data.query("a == 1")["event"].count() + 1.96**2)


def test_a_result_that_no_shift_tips():
    data = simulated(600).assign(event=lambda data: (data["y"] + 4 * data["a"] > 4) * 1.0)
    data.loc[data.query("a == 1").index[:3], "event"] = np.nan
    result = run(data, pb.Analysis(estimator="iptw", imputation=FEW | {"tipping_point": True}), outcome="event")
    assert "No shift of the treated arm's imputed outcomes as far as -10 in log odds" in notes(result)
    assert "The control arm has no missing outcomes" in notes(result)
    assert not result.sensitivity["is_tipping_point"].any()


def test_too_many_interactions_are_cut_short_with_a_note():
    random = np.random.default_rng(1)
    data = gappy(simulated(), "y").join(pd.DataFrame(random.normal(size=(300, 40))).add_prefix("x"))
    analysis = pb.Analysis(estimator="gformula", imputation=FEW | {"interactions": 4})
    result = run(data, analysis, confounders=list(data)[3:])
    assert "no room for every interaction" in notes(result)
    assert row(result)["estimate"] == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize(
    ("change", "question", "keys", "message"),
    [
        ({"age": np.nan}, {}, {}, '"age" is empty'),
        ({"sex": lambda data: data["sex"].replace(0, np.nan)}, {}, {}, 'If an empty cell means "no"'),
        ({"age": lambda data: data["age"].where(data["a"] == 1)}, {}, {}, "never observed in the control arm"),
        ({"y": lambda data: data["y"].where(data["a"] == 1)}, {}, {}, "control arm has no participant with an outcome"),
        ({"sex": lambda data: data["a"].where(data["sex"] == 1)}, {}, {}, "separates the arms"),
        ({"sex": lambda data: data["a"].where(data["sex"] == 1)}, {}, {"missing": "indicator"}, "separates the arms"),
        ({"sex": lambda data: data["y"].where(data["sex"] == 1)}, {}, {}, "copy of the outcome"),
        (
            {"age": lambda data: data["age"].mask(data["event"] == 1)},
            {"outcome": "event"},
            {},
            "in a row with the event",
        ),
        ({"a": np.tile([0, 1, 2, np.nan], 75)}, {"treated": 1, "control": 0}, {}, "may belong to neither arm"),
        ({}, {}, {"imputation": {"method": "linear"}, "treatment_model": "C(age)"}, "List it under categorical"),
        ({}, {}, {"imputation": {"shift": {"treated": 1}}, "missing": "all"}, "only six of the nine"),
        ({}, {}, {"imputation": {"shift": {1: 2}}}, 'Unknown key "1"'),
        ({}, {"auxiliary": ["age"]}, {}, "2 times in confounders and auxiliary"),
        ({}, {"auxiliary": ["y"]}, {}, "always used to impute"),
        ({}, {"ordered": {"site": ["north", "south"]}}, {}, "does not list each level"),
        ({}, {}, {"imputation": {"datasets": 1}}, "One alone would not show"),
        ({}, {}, {"imputation": {"method": "rf"}}, "Choose pmm, linear, cart or forest"),
        ({}, {}, {"imputation": {"method": "cart", "interactions": 2}}, "finds interactions by itself"),
        ({}, {}, {"imputation": {"shift": -2}}, "does not say which arm"),
        ({}, {}, {"imputation": {"shift": {"treated": 1}}}, "outcome has no missing values"),
        ({}, {"outcome": until()}, {"imputation": {"tipping_point": True}}, "never imputed"),
        ({}, {}, {"imputation": FEW, "missing": "indicator"}, "imputation is not used"),
        ({}, {}, {"imputation": {"method": "pmm"}, "missing": "all"}, "tries every imputer"),
        ({}, {}, {"estimator": "matching", "interval": "bootstrap"}, "matched groups"),
    ],
)
def test_refusals(change, question, keys, message):
    with pytest.raises(pb.ParibusError, match=message):
        run(gappy(followed(), "age").assign(**change), pb.Analysis(**keys), **question)


def test_a_level_with_no_observed_outcome_in_an_arm_is_noted_before_imputing(cohort):
    cohort.loc[(cohort["site"] == "west") & (cohort["a"] == 1), "y"] = np.nan
    result = run(cohort, pb.Analysis(estimator="iptw", imputation=FEW | {"method": "cart"}))
    assert 'The treated arm has no observed outcome with "site" at "west"' in notes(result)
    assert "pulls the effect towards none" in notes(result)


def test_with_clusters_all_nine_methods_are_compared():
    data = gappy(simulated(), "age").assign(clinic=np.arange(300) % 150)
    assert (
        len(run(data, pb.Analysis(estimator="iptw", missing="all", imputation=FEW), cluster="clinic").comparison) == 9
    )


def test_a_completed_file_keeps_its_identifiers(tmp_path):
    data = gappy(simulated(), "age").assign(postcode=[f"{code:05d}" for code in range(300)])
    data.to_csv(tmp_path / "cohort.csv", index=False)
    completed = pb.impute(tmp_path / "cohort.csv", pb.Question(outcome="y", treatment="a", confounders=["age"]), FEW)[0]
    assert completed["postcode"].tolist() == data["postcode"].tolist()
    assert completed["age"].notna().all()


def test_flags(tmp_path, capsys):
    gappy(simulated(), "y", "site").to_csv(file := tmp_path / "cohort.csv", index=False)
    flags = (
        "--outcome y --treatment a --confounders age,site --auxiliary event --ordered site=west,north,south --seed 1"
    )
    flags += " --estimator iptw --imputation method=linear,datasets=3,shift.control=0.5 --json"
    assert main(["estimate", str(file), *flags.split()]) == 0
    analysis = pb.Analysis(estimator="iptw", imputation={"method": "linear", "datasets": 3, "shift": {"control": 0.5}})
    question = {"confounders": ["age", "site"], "auxiliary": ["event"], "ordered": {"site": ["west", "north", "south"]}}
    assert json.loads(capsys.readouterr().out) == run(file, analysis, **question).to_dict()


@pytest.mark.parametrize(("third", "order"), [("old", 4), ("age", 2), ("decade", 2)])
def test_only_a_few_categories_get_higher_interactions_by_default(cohort, third, order):
    data = gappy(cohort.assign(old=cohort["age"] > 50, decade=(cohort["age"] // 10).astype(str) + "0s"), "sex")
    analysis = pb.Analysis(estimator="gformula", imputation={"datasets": 2, "iterations": 1})
    result = run(data, analysis, confounders=["sex", "site", third])
    assert result.plan.analysis["primary"].imputation.interactions == order


@pytest.mark.parametrize("name", ["y", "age"])
@pytest.mark.parametrize("others", [0, 200])
def test_a_time_to_an_event_that_is_missing_too_does_not_disturb_what_is_imputed(name, others):
    data = followed(1_500)
    data[name] = data[name].mask(data.index < others)
    data.loc[(data.index % 5 < 2) & (data["a"] == 1), ["time", "status", name]] = np.nan
    analysis = pb.Analysis(estimator="gformula", imputation={"datasets": 20})
    beside, alone = (run(data, analysis, outcome=outcome) for outcome in (["y", until()], "y"))
    found, expected = (
        one.table.query("outcome == 'y' and contrast == 'difference'").iloc[0] for one in (beside, alone)
    )
    assert found["se"] == pytest.approx(expected["se"], rel=0.25)
    assert found["estimate"] == pytest.approx(expected["estimate"], abs=expected["se"] / 2)
    assert set(beside.traces["variable"]) == {name}
