"""The rows at each step, the baseline table and balance, against plain pandas."""

import numpy as np
import pandas as pd
import pytest
from cohorts import gappy, run, simulated

import paribus as pb

CONFOUNDERS = ["age", "sex", "site"]


def plain_differences(data, before, after, population="all"):
    """For age, sex and each site: the standardised difference under each set of weights."""
    terms = pd.concat([data[["age", "sex"]], pd.get_dummies(data["site"])], axis=1).astype(float)
    arms, found = [data["a"] == arm for arm in (0, 1)], []
    for name, values in terms.items():
        variances = [np.cov(values[arm], aweights=before[arm], ddof=int(name == "age")) for arm in arms]
        variance = {"all": np.mean(variances), "control": variances[0], "treated": variances[1]}[population]
        means = np.array([[np.average(values[arm], weights=weight[arm]) for arm in arms] for weight in (before, after)])
        found.append((means[:, 1] - means[:, 0]) / np.sqrt(variance))
    return np.array(found)


@pytest.mark.parametrize(
    ("keys", "weights"),
    [
        ({"estimator": "iptw"}, None),
        ({"estimator": "iptw", "population": "treated", "trim": 0.2}, "w"),
        ({"estimator": "matching", "population": "control"}, None),
        ({"estimator": "aipw", "outcome_model": "a", "treatment_model": "age", "observation_model": "a"}, "w"),
    ],
)
def test_balance_is_that_of_the_rows_and_weights_that_were_used(cohort, keys, weights):
    data = gappy(cohort, "y").assign(w=1 + cohort["age"] % 4 * cohort["sex"]).sample(frac=1, random_state=0)
    result = run(data, pb.Analysis(**keys), weights=weights)
    used = data[result.rows["used"]]
    before = used["w"] if weights else used["w"] * 0 + 1
    expected = plain_differences(used, before, result.rows["weight"].dropna(), keys.get("population", "all"))
    assert (len(used) < len(data)) == ("trim" in keys)
    np.testing.assert_allclose(result.balance[["before", "after"]], expected, atol=1e-12)


def test_balance_by_hand():
    data = pd.DataFrame({"a": [1, 1, 1, 0, 1, 0, 0, 0], "x": [1, 1, 1, 1, 0, 0, 0, 0], "y": range(8)})
    (row,) = run(data, pb.Analysis(estimator="iptw", bound=0), confounders=["x"]).balance.itertuples()
    assert (row.level, row.treated_before, row.control_before) == ("1", 3 / 4, 1 / 4)
    assert row.before == pytest.approx((1 / 2) / np.sqrt(3 / 16))
    assert (row.after, row.treated_after) == pytest.approx((0, 1 / 2), abs=1e-7)


def test_imputed_balance_is_the_average_over_the_completed_data_sets(cohort):
    data, keys = gappy(cohort, "age", "site", "a"), {"datasets": 3}
    result = run(data, pb.Analysis(estimator="iptw", imputation=keys, trim=0.2, bound=0))
    question = pb.Question(outcome="y", treatment="a", confounders=CONFOUNDERS)
    each = [
        run(one, pb.Analysis(estimator="iptw", trim=0.2, bound=0)) for one in pb.impute(data, question, keys, seed=1)
    ]
    numbers = [one.balance.select_dtypes("number") for one in each]
    np.testing.assert_allclose(result.balance.select_dtypes("number"), np.mean(numbers, axis=0), atol=1e-6)
    assert np.ptp([one["before"][0] for one in numbers]) > 0.001


def test_an_indicator_is_balanced_as_a_term_and_fills_in_no_value(cohort):
    data = gappy(cohort, "age")
    age, gaps = run(data, pb.Analysis(estimator="iptw", missing="indicator")).balance.head(2).itertuples()
    assert age.treated_before == pytest.approx(data.query("a == 1")["age"].mean())
    assert (gaps.level, gaps.treated_before) == ("(missing)", data.query("a == 1")["age"].isna().mean())


@pytest.mark.parametrize("estimator", ["gformula", "ps_regression", "unadjusted"])
def test_without_weights_for_treatment_there_is_no_after(cohort, estimator):
    result = run(gappy(cohort, "y"), estimator)
    assert result.balance["before"].notna().all()
    assert result.balance["after"].isna().all()
    assert result.scores["after"].isna().all()


def test_a_shifted_or_constant_confounder_upsets_nothing(cohort):
    moved = run(cohort.assign(age=cohort["age"] + 1e9, flat=0.1), "iptw", confounders=[*CONFOUNDERS, "flat"]).balance
    np.testing.assert_allclose(moved["before"], [*run(cohort, "iptw").balance["before"], 0], atol=1e-6)


def test_scores_are_binned_by_arm(cohort):
    result = run(cohort, pb.Analysis(estimator="iptw", population="treated"))
    for arm, name in enumerate(["control", "treated"]):
        bins, rows = result.scores[result.scores["arm"] == name], result.rows[cohort["a"] == arm]
        edges = [*bins["lower"], bins["upper"].iloc[-1]]
        for stage, weight in (("before", None), ("after", rows["weight"])):
            counts = np.histogram(rows["score"], edges, weights=weight)[0]
            np.testing.assert_allclose(bins[stage], counts / counts.sum(), atol=1e-12)


def test_the_baseline_is_as_recorded_even_under_imputation(cohort):
    data = gappy(cohort, "age", "site", "a")
    table = run(data, pb.Analysis(estimator="iptw", imputation={"datasets": 2})).baseline.query("arm == 'treated'")
    treated = data.query("a == 1")
    age, summary = table.iloc[0], treated["age"].describe()
    assert list(age[["rows", "mean", "sd", "q1", "median", "q3"]]) == pytest.approx(list(summary.drop(["min", "max"])))
    assert age["missing"] == treated["age"].isna().sum()
    sites = table.query("variable == 'site'").set_index("level")
    assert sites["rows"].to_dict() == treated["site"].value_counts().to_dict()
    assert sites["percent"].to_dict() == pytest.approx((100 * treated["site"].value_counts(normalize=True)).to_dict())


def test_sampling_weights_describe_what_repeated_rows_would(cohort):
    data = cohort.assign(w=1 + 3 * (cohort["age"] > 55))
    weighted, repeated = run(data, "iptw", weights="w").baseline, data.loc[data.index.repeat(data["w"])]
    expected = run(repeated, "iptw").baseline
    np.testing.assert_allclose(weighted[["percent", "mean"]], expected[["percent", "mean"]])
    np.testing.assert_allclose(
        weighted[["sd", "median", "q1", "q3"]], expected[["sd", "median", "q1", "q3"]], rtol=0.02
    )
    assert weighted["rows"].equals(run(data, "iptw").baseline["rows"])


def test_the_baseline_follows_trimming_and_withholds_a_summary_of_a_few(cohort):
    result = run(cohort, pb.Analysis(estimator="iptw", trim=0.25))
    kept = cohort[result.rows["used"]]
    assert result.baseline["mean"][0] == pytest.approx(kept.query("a == 1")["age"].mean())
    few = pd.concat([cohort.query("a == 1").head(4), cohort.query("a == 0")])
    assert run(few, "unadjusted").baseline["median"].head(2).isna().tolist() == [True, False]


def test_every_row_is_accounted_for():
    data = gappy(simulated(), "y", "age").assign(w=1.0)
    data.loc[:9, "a"], data.loc[10:14, "w"] = 2, 0
    keys = {"estimator": "iptw", "missing": "weight_outcome", "trim": 0.2}
    result = run(data, pb.Analysis(**keys), treated=1, control=0, weights="w")
    kept = data[result.rows["used"]]
    stages = [data[15:], data[15:].dropna(subset="age"), kept, kept, kept.dropna(subset="y")]
    expected = [[len(rows), rows["a"].sum(), (1 - rows["a"]).sum()] for rows in stages]
    assert result.flow[["rows", "treated", "control"]][1:].to_numpy().tolist() == expected
    assert result.flow["rows"][0] - result.flow["left_out"].sum() == result.table["n"][0]


def test_imputed_outcomes_do_not_count_as_observed(cohort):
    flow = run(gappy(cohort, "y", "age"), pb.Analysis(estimator="iptw", imputation={"datasets": 2})).flow
    assert flow["rows"].tolist() == [300, 300, 240]


def test_a_later_change_to_the_data_changes_nothing(cohort):
    data = cohort.astype({"age": float, "site": "category"})
    expected, result = run(data.copy(), "iptw"), run(data, "iptw")
    data.loc[:, ["age", "y", "a", "site"]] = [1.0, 2.0, 0, "west"]
    for name in ("baseline", "balance", "flow", "scores", "e_values"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(expected, name))
    assert result.fingerprint == expected.fingerprint


def test_the_fingerprint_sees_any_value_and_no_order(cohort):
    data = gappy(cohort, "y").assign(clinic=cohort.index // 3, other=0)

    def fingerprint(data):
        return run(data, "unadjusted", cluster="clinic").fingerprint

    assert fingerprint(data.sample(frac=1, random_state=1).assign(other=1)) == fingerprint(data)
    changed = [data.assign(**{name: data[name].mask(data.index == 1, 50)}) for name in ("y", "age", "clinic")]
    assert len(set(map(fingerprint, [data, *changed]))) == 4


def test_no_summary_is_one_person_s_value(cohort):
    treated = cohort.index[cohort["a"] == 1]
    cohort["lab"] = (cohort["age"] * 1.0 + cohort.index / 1_000).mask(cohort.index.isin(treated[1:]))
    cohort["size"] = np.random.default_rng(0).normal(size=len(cohort))
    cohort["w"] = np.where(cohort.index == cohort["size"][treated].idxmax(), 60, 1)
    analysis = pb.Analysis(estimator="gformula", missing="indicator")
    result = run(cohort, analysis, confounders=["lab", "size"], weights="w")
    shown = np.concatenate(
        [table.select_dtypes(float).to_numpy().ravel() for table in (result.balance, result.baseline)]
    )
    for value in (cohort["lab"][treated[0]], cohort["size"][treated].max()):
        assert not np.isclose(shown, value, rtol=1e-9).any()
