"""Each learner against statsmodels, scikit-learn, R (see reference/from_r.R) or a slow twin."""

import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from cohorts import FROM_R, R_FEATURES
from problems import draw, predictions, problem_of
from sklearn.linear_model import lasso_path
from sklearn.tree import DecisionTreeRegressor

import paribus as pb
from paribus.core.streams import Stream
from paribus.learners import lasso, mars, tree

OUTCOMES = pytest.mark.parametrize("outcome", ["wt82_71", "death"])


def nhefs(outcome):
    cohort = pb.datasets.nhefs().dropna(subset="wt82_71")
    return cohort[R_FEATURES].to_numpy(float), cohort[outcome].to_numpy(float)


def uneven(rows):
    return np.random.default_rng(2).uniform(0.3, 3, rows)


def test_mean_is_weighted():
    assert predictions("mean", [[0], [1], [1]], [1, 2, 6], weight=[2, 1, 1]) == pytest.approx([2.5] * 3)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("learner", ["glm", "glm_interaction"])
def test_glms_match_statsmodels(learner, binary):
    features, outcome = draw(binary)
    pairs = itertools.combinations(features.T, 2) if learner == "glm_interaction" else []
    design = np.column_stack([np.ones(len(outcome)), features, *(first * second for first, second in pairs)])
    family = sm.families.Binomial() if binary else sm.families.Gaussian()
    expected = sm.GLM(outcome, design, family, freq_weights=uneven(len(outcome))).fit().fittedvalues
    np.testing.assert_allclose(
        predictions(learner, features, outcome, weight=uneven(len(outcome))), expected, atol=1e-7
    )


@OUTCOMES
def test_bayes_glm_matches_arm(outcome):
    features, values = (array[:60] for array in nhefs(outcome))
    values = values - values.mean() * (outcome != "death")
    expected = np.array(FROM_R[outcome]["bayes_glm"])
    ours, unpenalised = (
        np.abs(predictions(name, features, values)[:40] - expected).max() for name in ("bayes_glm", "glm")
    )
    assert ours < 0.1 * unpenalised  # Nine tenths of what the prior does; arm scales by the sample SD.


@OUTCOMES
def test_gam_matches_mgcv(outcome):
    features, values = nhefs(outcome)
    expected = np.array(FROM_R[outcome]["gam"])
    ours, linear = (np.std(predictions(name, features, values)[:40] - expected) for name in ("gam", "glm"))
    assert ours < 0.1 * linear


def test_gam_interaction_finds_one_product_among_many():
    random = np.random.default_rng(0)
    features, new = random.normal(size=(2, 400, 10))

    def signal(rows):
        return np.sin(2 * rows[:, 0]) + 0.7 * rows[:, 1] * rows[:, 2]

    outcome = signal(features) + random.normal(size=400)
    error = {
        name: np.mean((predictions(name, features, outcome, new=new) - signal(new)) ** 2)
        for name in ("gam", "glm_interaction", "gam_interaction")
    }
    assert error["gam_interaction"] < 0.4 * min(error["gam"], error["glm_interaction"])


@OUTCOMES
def test_lasso_path_matches_glmnet(outcome):
    split, wanted = problem_of(*nhefs(outcome))
    problem = split.problem
    linear = lasso.path(split.training())[[30, 45]] @ problem.main_effects_of(wanted[:40]).T
    fitted = 1 / (1 + np.exp(-linear)) if problem.binary else linear
    np.testing.assert_allclose(fitted, FROM_R[outcome]["lasso"], atol=1e-3 * problem.outcome.std())


def test_lasso_picks_the_penalty_that_plain_cross_validation_does():
    random = np.random.default_rng(3)
    features = random.normal(size=(120, 15))
    outcome = features[:, 0] - 0.5 * features[:, 1] + random.normal(size=120)

    def path(rows):
        scaled = (features - features[rows].mean(axis=0)) / features[rows].std(axis=0)
        centre = outcome[rows].mean()
        slopes = lasso_path(scaled[rows], outcome[rows] - centre, alphas=lasso.PENALTIES * outcome.std(), tol=1e-10)[1]
        return centre + scaled @ slopes

    fold = np.arange(120) % 10
    errors = sum(((path(fold != k) - outcome[:, None])[fold == k] ** 2).sum(axis=0) for k in range(10))
    assert 0 < errors.argmin() < 50
    np.testing.assert_allclose(predictions("lasso", features, outcome), path(fold >= 0)[:, errors.argmin()], atol=1e-3)


@OUTCOMES
def test_tree_matches_rpart(outcome):
    np.testing.assert_allclose(predictions("tree", *nhefs(outcome))[:40], FROM_R[outcome]["tree"], atol=1e-6)


@pytest.mark.parametrize("complexity", [0.001, 0.004, 0.03])
def test_weighted_pruning_matches_scikit_learn(complexity):
    features, outcome = nhefs("wt82_71")
    weight = uneven(len(outcome))
    split, wanted = problem_of(features, outcome, weight=weight)
    grown = tree.fit(split.training(), np.array([complexity]), smallest_leaf=5)
    cost = complexity * np.cov(outcome, aweights=weight, ddof=0)
    theirs = DecisionTreeRegressor(min_samples_split=20, min_samples_leaf=5, ccp_alpha=cost, random_state=0)
    expected = theirs.fit(features, outcome, weight).predict(features)
    np.testing.assert_allclose(grown.predict(wanted, 0), expected, atol=1e-9)


def test_pruned_tree_keeps_the_real_splits_and_no_others():
    random = np.random.default_rng(0)
    features = random.normal(size=(600, 3))
    signal = np.where(features[:, 0] > 0, 4, 2 * (features[:, 1] > 0.5))
    fitted = predictions("pruned_tree", features, signal + random.normal(size=600) / 2)
    np.testing.assert_allclose(np.unique(fitted), [0, 2, 4], atol=0.15)


@OUTCOMES
def test_forest_matches_ranger(outcome):
    features, values = nhefs(outcome)
    held_out = np.arange(1, len(values) + 1) % 5 == 0
    ours = predictions("forest", features[~held_out], values[~held_out], new=features[held_out])[:40]
    expected = np.array(FROM_R[outcome]["forest"])
    assert np.sqrt(np.mean((ours - expected) ** 2)) < 0.12 * expected.std()  # The noise of 500 trees.


def test_mars_fits_about_as_closely_as_earth():
    features, outcome = nhefs("wt82_71")
    error = np.mean((predictions("mars", features, outcome) - outcome) ** 2)
    assert error == pytest.approx(FROM_R["wt82_71"]["mars_squared_error"], rel=0.02)


def test_mars_recovers_a_product_of_hinges():
    features = np.random.default_rng(0).integers(0, 10, (800, 3)).astype(float)
    outcome = np.maximum(features[:, 0] - 4, 0) * (2 + np.maximum(6 - features[:, 1], 0))
    np.testing.assert_allclose(predictions("mars", features, outcome), outcome, atol=1e-6)


def squared_error(columns, outcome, weight):
    root = np.sqrt(weight)
    design = np.column_stack(columns) * root[:, None]
    return np.sum((root * outcome - design @ np.linalg.lstsq(design, root * outcome)[0]) ** 2)


def test_mars_forward_pass_matches_a_search_that_refits_every_candidate():
    features, outcome = draw(False, 1500)  # Every value is frequent enough to be a knot.
    split, _ = problem_of(features, outcome, weight=uneven(1500))
    totals = split.training().totals
    terms, basis = mars.candidates(split.training(), Stream(1))
    rows, ones = split.problem.patterns[totals.patterns], np.ones(len(totals.mean))
    columns, parents = [ones], [(ones, None)]
    for _ in range(3):
        candidates = [
            ([parent * np.maximum(sign * (rows[:, feature] - knot), 0) for sign in (1, -1)], feature, own)
            for parent, own in parents
            for feature in set(range(4)) - {own}
            for knot in np.unique(rows[:, feature])[:-1]
        ]
        pair, feature, own = min(
            candidates, key=lambda new: squared_error(columns + new[0], totals.mean, totals.weight)
        )
        pair = [column for column in pair if column.any()]
        columns += pair
        parents += [(column, feature) for column in pair if own is None]
    assert len(terms) > len(columns)
    ours = squared_error(list(basis[: len(columns)]), totals.mean, totals.weight)
    assert ours == pytest.approx(squared_error(columns, totals.mean, totals.weight))


def test_mars_finds_a_rare_outcome_s_hinge_in_a_sample_of_the_rows(monkeypatch):
    random = np.random.default_rng(0)
    features = random.uniform(size=(40_000, 3))
    risk = 0.002 + 0.3 * np.maximum(features[:, 1] - 0.8, 0)
    outcome = 1.0 * (random.random(len(risk)) < risk)
    errors = []
    for rows in (40_000, 4_000):
        monkeypatch.setattr(mars, "_ROWS_TO_SEARCH", rows)
        errors.append(np.mean((predictions("mars", features, outcome) - risk) ** 2) / risk.var())
    assert 0 < abs(errors[1] - errors[0]) < 0.1
    assert errors[1] < 0.5


def test_mars_stops_early_among_many_features_of_noise():
    random = np.random.default_rng(0)
    split, _ = problem_of(random.normal(size=(500, 60)), random.normal(size=500))
    assert 40 < len(mars.candidates(split.training(), Stream(1))[0]) < 60


def test_mars_backward_pass_matches_one_that_refits_every_subset():
    features, outcome = nhefs("wt82_71")
    split, _ = problem_of(features, outcome)
    totals = split.training().totals
    _, basis = mars.candidates(split.training(), Stream(1))

    def error(kept):
        return totals.within + squared_error(list(basis[kept]), totals.mean, totals.weight)

    subsets = [list(range(len(basis)))]
    while len(subsets[-1]) > 1:
        subsets.append(min(([term for term in subsets[-1] if term != drop] for drop in subsets[-1][1:]), key=error))
    best = min(subsets, key=lambda kept: error(kept) / (len(outcome) - len(kept) - 1.5 * (len(kept) - 1)) ** 2)
    assert 1 < len(best) < len(basis)
    assert sorted(mars.backward_pass(basis, totals)) == best
