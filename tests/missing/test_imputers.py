"""Contracts that every imputer keeps, and each model against an independent fit.

A forest's trees often pass over the best predictor, which weakens every relation, so less is asked of it.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from cohorts import simulated
from statsmodels.miscmodels.ordinal_model import OrderedModel

import paribus as pb
from paribus.core.links import expit
from paribus.core.records import Traces
from paribus.intake.reading import read_cohort
from paribus.missing.convergence import drift_notes
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.linear import linear
from paribus.missing.imputers.logistic import logistic
from paribus.missing.imputers.multinomial import multinomial
from paribus.missing.imputers.ordinal import ordinal
from paribus.missing.terms import Predictors
from paribus.missing.variables import variables_of

METHODS = ["linear", "pmm", "cart", "forest"]
EVERY = pytest.mark.parametrize("method", METHODS)


def with_missing_values(data, *names, share=0.25):
    random = np.random.default_rng(3)
    return data.assign(**{name: data[name].mask(random.random(len(data)) < share) for name in names})


def impute(data, method, keys=None, seed=1, **question):
    others = [name for name in data if name not in ("y", "a", "event", "w")]
    asked = pb.Question(**{"outcome": "y", "treatment": "a", "confounders": others} | question)
    return pb.impute(
        data, asked, {"method": method, "datasets": 4, "iterations": 3} | (keys or {}), seed=seed, workers=1
    )


@EVERY
def test_missing_values_get_legal_values_and_nothing_else_changes(method):
    data = simulated().assign(code=lambda data: np.array([1, 2, 5])[data["age"] % 3], a=lambda data: data["a"] == 1)
    data["stage"] = pd.Categorical(pd.cut(data["y"], 4, labels=["low", "mid", "high", "top"]), ordered=True)
    data = with_missing_values(data, "y", "a", "age", "sex", "site", "code", "stage").set_axis(np.arange(300) // 2)
    before = data.copy()
    sets = impute(data, method, confounders=["age", "sex", "site", "code"], auxiliary=["stage"])
    pd.testing.assert_frame_equal(data, before)
    for completed in sets:
        assert not completed.isna().any(axis=None)
        pd.testing.assert_frame_equal(completed.mask(data.isna().to_numpy()), data)
        donated = [] if method == "linear" else ["y", "age"]
        assert all(completed[name].isin(data[name]).all() for name in ["a", "sex", "site", "code", "stage", *donated])
    for name in data.columns[data.isna().any()]:
        assert (sets[0][name] != sets[1][name]).any()


@EVERY
def test_perfect_prediction_is_followed(method):
    data = simulated(600).assign(twin=lambda data: data["sex"], old=lambda data: (data["age"] > 50) * 1)
    for completed in impute(with_missing_values(data, "twin", "old"), method):
        assert set(completed["twin"]) == set(completed["old"]) == {0, 1}
        assert (completed[["twin", "old"]] != data[["twin", "old"]]).mean().max() < (
            0.08 if method == "forest" else 0.025
        )


@EVERY
@pytest.mark.parametrize("noise", [0, 1e-3])
def test_collinear_columns_with_the_same_missing_values_stay_related_to_the_rest(method, noise):
    data = with_missing_values(simulated(600), "age", share=0.4)
    data["months"] = 12 * data["age"] + noise * np.random.default_rng(0).normal(size=600)
    imputed = pd.concat(completed[data["age"].isna()] for completed in impute(data, method))
    assert not imputed.isna().any(axis=None)
    assert imputed["age"].corr(imputed["months"]) > (0.5 if method == "forest" else 0.95)
    assert imputed["age"].corr(imputed["y"]) > (0.45 if method == "forest" else 0.55)


@pytest.mark.parametrize("outcome", ["y", "event"])
@EVERY
def test_parameters_are_drawn_as_well_as_noise(method, outcome):
    """With 60 observed and 3,000 imputed, the imputed mean must vary nearly as a mean of 60 does."""
    random = np.random.default_rng(1)
    data = pd.DataFrame({"y": random.normal(size=3_060), "a": np.arange(3_060) % 2})
    data["y"] = (data["y"] if outcome == "y" else (data["y"] > 0) * 1).head(60)
    means = impute(data, method, {"datasets": 300}).traces["mean"]
    # A forest pools ten resamples, and so draws them less widely.
    assert means.std() / data["y"].sem() == pytest.approx(0.35 if method == "forest" else 1, rel=0.25)


@EVERY
def test_row_order_units_and_arm_labels_do_not_matter(method):
    data = with_missing_values(simulated(), "y", "a", "age", "site").drop(columns="event").drop_duplicates()
    plain = impute(data, method)[2]
    other = data.assign(y=10 * data["y"] + 100, age=data["age"] / 1000).sample(frac=1, random_state=1)
    changed = impute(other, method, treated=0)[2].sort_index()
    pd.testing.assert_frame_equal(changed.assign(y=(changed["y"] - 100) / 10, age=1000 * changed["age"]), plain)


@pytest.mark.parametrize(
    ("method", "keys", "found"), [("linear", {"interactions": 1}, False), ("pmm", {}, True), ("cart", {}, True)]
)
def test_an_interaction_is_kept_only_by_a_model_that_has_it(method, keys, found):
    data = simulated(1_500).assign(
        y=lambda data: 3 * data["a"] * data["sex"] + np.random.default_rng(0).normal(size=1_500)
    )
    incomplete = with_missing_values(data, "y", "sex", share=0.4)
    cells = (
        pd.concat(one[incomplete["y"].isna()] for one in impute(incomplete, method, keys))
        .groupby(["a", "sex"])["y"]
        .mean()
    )
    assert cells @ [1, -1, -1, 1] == (pytest.approx(3, abs=0.6) if found else pytest.approx(0.5, abs=1))


@pytest.mark.parametrize("name", ["y", "a", "x"])
def test_a_curved_confounder_leaves_no_false_effect(name):
    """Models with main effects and products alone give 0.1 to 0.35."""
    random = np.random.default_rng(1)
    data = pd.DataFrame({"x": random.normal(size=8_000), "z": random.normal(size=8_000)})
    data["a"] = (random.random(8_000) < expit(0.7 * data["x"] ** 2 - 0.7)) * 1
    data["y"] = data["x"] ** 2 + data["z"] + random.normal(size=8_000)

    def effect(table):
        return (
            sm.OLS(table["y"], sm.add_constant(table[["a", "x", "z"]].assign(square=table["x"] ** 2))).fit().params["a"]
        )

    sets = impute(with_missing_values(data, name, share=0.3), "pmm", {"iterations": 10})
    assert np.mean(list(map(effect, sets))) == pytest.approx(effect(data), abs=0.045)


@pytest.mark.parametrize("outcome", ["y", "event", pb.TimeToEvent(time="time", event="status", horizon=1)])
@pytest.mark.parametrize("by_outcome", [False, True])
def test_a_curved_confounder_keeps_its_strength_whatever_makes_it_missing(outcome, by_outcome):
    random = np.random.default_rng(1)
    x, z, noise = random.normal(size=(3, 20_000))
    a, risk = 1 * (random.logistic(size=len(x)) < 0.5 * x + 0.3 * x**2 - 0.4), 0.5 * x + 0.4 * x**2 + 0.3 * z
    ended, lost = random.exponential(np.exp(-risk)) ** (1.3 - 0.6 * a), random.uniform(0.5, 4, len(x))
    event = 1 * (random.logistic(size=len(x)) < 2 * risk - 1)
    data = pd.DataFrame({"x": x, "z": z, "a": a, "y": risk + noise, "event": event})
    data = data.assign(time=np.minimum(ended, lost), status=1 * (ended < lost))
    is_bad = data[outcome] > 0.5 if isinstance(outcome, str) else data["time"] < 0.4
    missing = random.random(len(x)) < (np.where(is_bad, 0.6, 0.2) if by_outcome else 0.4)
    question = pb.Question(outcome=outcome, treatment="a", confounders=["x", "z"])
    sets = pb.impute(data.assign(x=data["x"].mask(missing)), question, {"datasets": 3}, seed=1, workers=1)
    found, real = (
        pd.concat(tables).assign(square=lambda one: one["x"] ** 2, bad=is_bad).corr().loc[["x", "square"], ["a", "bad"]]
        for tables in (sets, [data])
    )
    np.testing.assert_allclose(found, real, atol=0.02)


@pytest.mark.parametrize("levels", [2, 4])
def test_rare_levels_are_not_imputed_too_often(levels):
    """A normal approximation to the posterior nearly doubles them when there are this many terms."""
    random = np.random.default_rng(1)
    data = simulated(3_000)[["y", "a"]].join(pd.DataFrame(random.normal(size=(3_000, 15))).add_prefix("x"))
    data["rare"] = (random.random(3_000) < 0.04) * random.integers(1, levels, 3_000)
    incomplete = with_missing_values(data, "rare", share=0.4)
    imputed = pd.concat(
        one["rare"][incomplete["rare"].isna()] for one in impute(incomplete, "pmm", categorical=["rare"])
    )
    assert (imputed > 0).mean() == pytest.approx((incomplete["rare"].dropna() > 0).mean(), rel=0.35)


def test_an_auxiliary_variable_may_act_in_one_arm_only():
    data = simulated(2_000).assign(z=np.random.default_rng(5).normal(size=2_000))
    data["y"] += 3 * data["a"] * data["z"]
    completed = impute(
        data.assign(y=data["y"].mask((data["z"] > 0) & (data.index % 4 > 0))),
        "pmm",
        confounders=["age"],
        auxiliary=["z"],
    )[0]
    assert completed.groupby("a")["y"].mean().tolist() == pytest.approx(data.groupby("a")["y"].mean().tolist(), abs=0.2)


def test_no_product_holds_the_target_and_higher_ones_only_confounders():
    data = with_missing_values(simulated(2_000), "age").assign(
        more=lambda data: data.index % 7, extra=lambda data: data.index % 5
    )
    question = pb.Question(outcome="y", treatment="a", confounders=["age", "sex", "more", "extra"], auxiliary=["event"])
    variables = variables_of(read_cohort(data, question, []), "pmm")
    names = ["", *(variable.column.name for variable in variables)]
    parts = Predictors(variables, False, 4).for_target(names.index("age") - 1).parts
    terms = [{names[column] for column in term if column} for term in parts]
    assert not any("age" in term for term in terms)
    assert [term for term in terms if "event" in term] == [{"event"}, {"a", "event"}]
    assert sum(len(term) == 2 for term in terms) == 11
    assert [term for term in terms if len(term) > 2] == [{"sex", "more", "extra"}]


@EVERY
def test_an_auxiliary_variable_and_the_sampling_weight_inform_the_imputation(method):
    data = simulated(600).assign(y=lambda data: np.random.default_rng(0).normal(size=600))
    data["w"] = 4 + data["y"].clip(-3, 3)
    incomplete = with_missing_values(data, "y")
    for keys in ({}, {"auxiliary": ["w"]}, {"weights": "w"}):
        likeness = impute(incomplete, method, **keys)[0]["y"][incomplete["y"].isna()].corr(data["y"])
        assert likeness > (0.4 if method == "forest" else 0.9) if keys else abs(likeness) < 0.2


def equation_for(target, design, levels):
    wanted = np.tile([[1, 0.8, -0.5]], (400, 1))
    return Equation(design, wanted, target.astype(float), levels, True, np.full(3, 1e-8))


@pytest.fixture
def design():
    return sm.add_constant(np.random.default_rng(1).normal(size=(400, 2)))


def test_linear_draws_have_the_predictive_distribution(design):
    random = np.random.default_rng(2)
    target = design @ [1, 2, -1] + 2 * random.normal(size=400)
    fit = sm.OLS(target, design).fit()
    expected, draws = (
        fit.get_prediction([1, 0.8, -0.5]),
        np.array([linear(equation_for(target, design, 0), random) for _ in range(1_500)]),
    )
    assert draws.mean() == pytest.approx(expected.predicted[0], abs=0.02)
    assert draws.var(axis=1, ddof=1).mean() == pytest.approx(fit.scale, rel=0.02)
    assert draws.mean(axis=1).var() == pytest.approx(expected.se[0] ** 2 + fit.scale / 400, rel=0.1)


@pytest.mark.parametrize(("imputer", "levels"), [(logistic, 2), (multinomial, 3), (ordinal, 4)])
def test_discrete_draws_follow_the_maximum_likelihood_fit(design, imputer, levels):
    random = np.random.default_rng(2)
    target = np.digitize(expit(design @ [0, 1, -1] + random.logistic(size=400)), np.arange(1, levels) / levels)
    ordered = imputer is ordinal
    model = OrderedModel(target, design[:, 1:], distr="logit") if ordered else sm.MNLogit(target, design)
    fit, row = model.fit(method="bfgs", disp=0), np.array([[1, 0.8, -0.5]])[:, ordered:]
    drawn = random.multivariate_normal(np.ravel(fit.params, "F"), fit.cov_params(), 2_000)
    chances = np.array([model.predict(one.reshape(fit.params.shape, order="F"), row)[0] for one in drawn])
    equation = equation_for(target, design, levels)
    shares = np.array([np.bincount(imputer(equation, random).astype(int), minlength=levels) / 400 for _ in range(800)])
    np.testing.assert_allclose(shares.mean(axis=0), chances.mean(axis=0), atol=0.006)
    np.testing.assert_allclose(
        shares.var(axis=0), chances.var(axis=0) + np.mean(chances * (1 - chances), 0) / 400, rtol=0.2
    )


def test_a_trees_donors_come_from_the_rows_own_leaf():
    data = simulated(600).assign(y=lambda data: 100 * data["sex"] + 10 * data["a"] + data["age"] / 100)
    data["site"] = np.array(["n", "e", "s", "w"])[2 * data["sex"] + data["a"]]
    for name in ("y", "site"):
        completed = impute(with_missing_values(data, name), "cart")[0]
        assert (completed["y"] - data["y"]).abs().max() < 1
        assert completed["site"].equals(data["site"])


def test_matching_takes_one_of_the_five_nearest():
    data = pd.DataFrame({"a": np.arange(201) % 2, "x": np.arange(201.0)})
    data["y"] = data["x"].mask(data["x"] == 100) + 1e-3 * np.sin(data["x"])
    drawn = impute(data, "pmm", {"datasets": 200, "interactions": 1}).traces["mean"].round()
    assert {98, 99, 101, 102} < set(drawn) <= {97, 98, 99, 101, 102, 103}


@pytest.mark.parametrize(("rise", "drifts"), [(0, False), (0.6, True)])
def test_chains_that_drift_together_get_a_note(rise, drifts):
    values = np.random.default_rng(1).normal(size=(20, 10, 2, 2))
    values[:, :, 1, 0] += rise * np.arange(10)
    found = list(map(str, drift_notes(Traces(["age", "income"], values))))
    assert found == ['The imputed values of "income" were still drifting. Raise iterations from 10.'] * drifts


@pytest.mark.parametrize("seed", range(8))
def test_categories_that_a_measurement_nearly_settles_are_imputed_beside_a_skewed_one(seed):
    """Their model moves far from one pass to the next."""
    random = np.random.default_rng(seed)
    bmi, crp = random.normal(27, 5, 600), random.lognormal(0, 1.2, 600)
    group = np.array(["under", "normal", "over", "obese"])[np.digitize(random.normal(bmi), [18.5, 25, 30])]
    treated = random.random(600) < expit((bmi - 27) / 10)
    data = pd.DataFrame({"bmi": bmi, "crp": crp, "group": group}).mask(random.random((600, 3)) < 0.3)
    question = pb.Question(outcome="y", treatment="a", confounders=list(data))
    data = data.assign(a=treated, y=random.normal(treated + bmi / 5))
    completed = pb.impute(data, question, pb.Imputation(datasets=4), seed=1, workers=1, progress=False)[0]
    assert np.mean((completed["group"] == group)[data["group"].isna() & data["bmi"].notna()]) > 0.6


def curved_follow_up(rows=6_000):
    random = np.random.default_rng(1)
    x, noise = random.normal(size=(2, rows))
    a = 1 * (random.logistic(size=rows) < 0.5 * x**2 - 0.5)
    ended, lost = random.exponential(np.exp(-x - 0.3 * x**2)), random.uniform(1, 4, rows)
    data = pd.DataFrame({"x": x, "copy": x + 0.03 * noise, "a": a, "time": np.minimum(ended, lost)})
    return data.assign(status=1 * (ended < lost), later=random.exponential(size=rows), other=1), random.random(rows)


def imputed_x(data, missing, *outcomes, **keys):
    outcomes = [pb.TimeToEvent(time="time", event="status", horizon=1), *outcomes]
    question = pb.Question(outcome=outcomes, treatment="a", confounders=["x"], **keys)
    sets = pb.impute(data.assign(x=data["x"].mask(missing)), question, {"datasets": 3}, seed=1, workers=1)
    return pd.concat(one["x"][missing] for one in sets)


def assert_as_related(imputed, data, name):
    assert np.corrcoef(imputed, data[name][imputed.index])[0, 1] == pytest.approx(data["x"].corr(data[name]), abs=0.04)


def test_a_curved_confounder_follows_events_that_are_all_seen_at_one_visit():
    data, chance = curved_follow_up()
    data = data.assign(status=1 * (data["time"] < 1), time=1.0)
    assert_as_related(imputed_x(data, chance < 0.4), data, "status")


def test_one_missing_time_does_not_hide_the_others_from_imputation():
    data, chance = curved_follow_up()
    holed = data.assign(later=data["later"].mask(chance < 0.4), time=data["time"].mask(chance == chance.min()))
    holed["other"] = 1 * (data["later"] < 2)
    found = imputed_x(holed, chance < 0.4, pb.TimeToEvent(time="later", event="other", horizon=1))
    assert_as_related(found, data, "time")


def test_a_curved_confounder_stays_near_its_copy():
    data, chance = curved_follow_up(1_000)
    found = imputed_x(data, chance < 0.3, auxiliary=["copy"])
    assert np.median(np.abs(found - data["x"][found.index])[data["x"].abs() > 1.5]) < 0.08
