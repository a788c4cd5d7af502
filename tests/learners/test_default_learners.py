"""The learners of the default library against slow twins, and on data whose form is known."""

import numpy as np
import pytest
from problems import predictions, problem_of
from scipy.optimize import minimize_scalar
from sklearn.tree import DecisionTreeRegressor

from paribus.core.links import expit
from paribus.core.parallel import Workers
from paribus.core.streams import Stream
from paribus.inference.folds import deal
from paribus.learners import boosting, inputs
from paribus.learners.deletion import without_each_cluster
from paribus.learners.designs import Design
from paribus.learners.parts import Target
from paribus.learners.ridge import FREE, ridge
from paribus.learners.scores import inputs_of
from paribus.learners.stepwise import stepwise
from paribus.learners.super_learner import super_learner
from paribus.spec.models import LEARNERS


def linear_design(features):
    return Design(np.vstack([np.ones(len(features)), features.T]))


def shrunk(binary, cluster=None, rows=300):
    random = np.random.default_rng(0)
    features = random.normal(size=(rows, 8))
    signal = features @ random.normal(0, 0.3, 8)
    outcome = 1.0 * (random.random(rows) < expit(signal)) if binary else signal + random.normal(size=rows)
    weight = None if cluster is None else random.uniform(0.5, 2, rows)
    problem = problem_of(features, outcome, weight, cluster, merge=False, treatments=1)[0].problem
    return problem, ridge(
        linear_design(features), problem.totals, binary, np.append(FREE, np.zeros(8, np.int64)), np.ones(9)
    )


def test_ridge_finds_the_penalty_with_the_greatest_restricted_likelihood():
    problem, fit = shrunk(False)
    design, outcome = linear_design(problem.patterns).dense, problem.outcome

    def at(log_penalty):
        penalty = np.append(0, np.full(8, np.exp(log_penalty)))
        coefficients = np.linalg.solve(information := design @ design.T + np.diag(penalty), design @ outcome)
        squares = np.sum((outcome - coefficients @ design) ** 2) + penalty @ coefficients**2
        return (len(outcome) - 1) * np.log(squares) + np.linalg.slogdet(information)[1] - 8 * log_penalty, coefficients

    best = minimize_scalar(lambda value: at(value)[0], bounds=(-3, 8)).x
    assert np.abs(at(best)[1] - at(-20)[1]).max() > 0.01
    np.testing.assert_allclose(fit.coefficients, at(best)[1], atol=1e-3)


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("sizes", [[1], [1, 2, 5, 12]], ids=["rows", "clusters"])
def test_one_step_without_a_cluster_is_close_to_a_refit(binary, sizes):
    cluster = np.repeat(np.arange(300), np.resize(sizes, 300))[:300]
    problem, fit = shrunk(binary, cluster)
    design, mean = linear_design(problem.patterns).dense, expit if binary else lambda linear: linear

    def information(coefficients, weight):
        means = mean(coefficients @ design)
        return design * weight * (means * (1 - means) if binary else 1) @ design.T

    penalty = np.diag(np.diag(np.linalg.inv(fit.root.T @ fit.root) - information(fit.coefficients, problem.weight)))
    expected = np.empty(300)
    for own in cluster == np.unique(cluster)[:, None]:
        weight, refit = problem.weight * ~own, fit.coefficients
        for _ in range(4):
            score = design @ (weight * (problem.outcome - mean(refit @ design))) - penalty @ refit
            refit = refit + np.linalg.solve(information(refit, weight) + penalty, score)
        expected[own] = mean(refit @ design[:, own])
    found = without_each_cluster(problem, linear_design, fit)(problem.patterns[None], cluster)[0]
    in_sample = mean(fit.coefficients @ design)
    assert np.linalg.norm(found - expected) < (0.1 if binary else 1e-4) * np.linalg.norm(in_sample - expected)


@pytest.mark.parametrize("learner", ["ridge_gam", "adaptive_splines"])
def test_sparse_indicators_give_what_dense_ones_do(learner, monkeypatch):
    random = np.random.default_rng(0)
    codes = np.column_stack([random.random(600) < 0.5, random.random((600, 120)) < 0.05, random.normal(size=600)])
    outcome = codes[:, :8].sum(axis=1) + random.normal(size=600)
    assert inputs_of(problem_of(codes, outcome)[0].problem)[0].is_sparse.sum() == 120
    sparse = predictions(learner, codes, outcome, treatments=1)
    monkeypatch.setattr(inputs, "_WORTH_SPARSE", 1_000)
    np.testing.assert_allclose(sparse, predictions(learner, codes, outcome, treatments=1), atol=1e-6)
    assert np.mean((sparse - codes[:, :8].sum(axis=1)) ** 2) < 0.25 * outcome.var()


def test_no_single_move_improves_on_the_stepwise_choice():
    random = np.random.default_rng(1)
    terms = random.normal(size=(12, 80)) + random.normal(size=80)
    outcome = 0.5 * terms[:4].sum(axis=0) + random.normal(size=80)
    both, chosen, cost = np.vstack([terms, outcome]), np.arange(12) > 8, np.full(12, 4.0)
    stepwise(products := both @ both.T, chosen, cost, 0.0, 12)

    def criterion(kept):
        coefficients, squares = np.linalg.lstsq(terms[kept].T, outcome)[:2]
        return squares[0] + cost @ kept, coefficients

    flips = np.eye(12, dtype=bool)
    exchanges = (one | other for one in flips[chosen] for other in flips[~chosen])
    assert all(criterion(chosen ^ move)[0] > criterion(chosen)[0] for move in (*flips, *exchanges))
    np.testing.assert_allclose(products[:-1, -1][chosen], criterion(chosen)[1])


def test_adaptive_splines_find_a_step_a_hinge_and_a_product_with_no_main_effects():
    random = np.random.default_rng(0)
    features, new = random.uniform(-2, 2, (2, 1_500, 30)).round(1)

    def signal(rows):
        return 2 * (rows[:, 3] > 0.65) + 2 * np.maximum(rows[:, 7] - 0.5, 0) + rows[:, 3] * rows[:, 20]

    found = predictions("adaptive_splines", features, signal(features) + random.normal(size=1_500), new=new)
    assert np.mean((found - signal(new)) ** 2) < 0.03


def test_adaptive_splines_go_on_to_the_detail_that_a_large_cohort_shows():
    random = np.random.default_rng(0)
    features = random.uniform(-2, 2, (200_000, 2)).round(1)
    signal = 0.3 * np.sin(2 * features[:, 0]) * features[:, 1]
    found = predictions("adaptive_splines", features, signal + random.normal(size=len(signal)))
    assert np.mean((found - signal) ** 2) < 0.001


def test_adaptive_splines_find_a_product_of_two_features_that_do_nothing_alone():
    random = np.random.default_rng(0)
    features = random.normal(size=(1_000, 40))
    signal = 0.4 * features[:, 11] * features[:, 29]
    assert np.mean((predictions("adaptive_splines", features, signal + random.normal(size=1_000)) - signal) ** 2) < 0.02


def test_adaptive_splines_are_not_led_by_a_few_huge_outcomes():
    random = np.random.default_rng(0)
    features, outcome = random.normal(size=(1_000, 20)), random.lognormal(0, 1.5, 1_000)
    assert predictions("adaptive_splines", features, outcome).std() < 0.05 * outcome.std()


def test_boosting_matches_scikit_learns_trees_fitted_to_the_residuals_in_turn(monkeypatch):
    for name, value in {"_RIDGE": 0.0, "_NEW_FEATURE": 0.0, "_MOST_TREES": 7}.items():
        monkeypatch.setattr(boosting, name, value)
    random = np.random.default_rng(0)
    features = random.integers(0, 9, (500, 3)).astype(float)
    outcome = 3 * np.sin(features[:, 0]) + features[:, 1] * (features[:, 2] > 3) + random.normal(size=500)
    expected, fitted = np.full(500, outcome.mean()), np.arange(500) % 10 > 0
    for _ in range(7):
        tree = DecisionTreeRegressor(max_leaf_nodes=6, min_samples_leaf=10, random_state=0)
        expected += 0.2 * tree.fit(features[fitted], (outcome - expected)[fitted]).predict(features)
    np.testing.assert_allclose(predictions("boosting", features, outcome)[fitted], expected[fitted], atol=1e-9)


def test_boosting_stops_early_on_noise():
    random = np.random.default_rng(0)
    assert predictions("boosting", random.normal(size=(2_000, 10)), random.normal(size=2_000)).std() < 0.1


def learned(library, features, layer, outcome, **keys):
    rows = np.arange(len(outcome))
    target = Target(features, layer, outcome, rows % 9 > 0, set(outcome) == {0, 1}, np.ones(len(rows)), rows)
    return super_learner(
        library, target, deal(3, rows, [], Stream(1)), Stream(1), Workers(), held_out=True, label="", **keys
    )


def confounded(rows=300):
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, 3))
    layer = 1 * (random.random(rows) < expit(values[:, 0]))
    features = np.array([np.column_stack([np.full(rows, arm), values]) for arm in (0, 1)])
    return features, layer, layer + 3 * np.abs(values[:, 0]) + values[:, 1] + random.normal(size=rows)


@pytest.mark.parametrize("learner", LEARNERS)
def test_kept_models_predict_other_features_with_each_row_in_its_fold(learner):
    features, layer, outcome = confounded()
    ensemble, nudged, moved = (
        learned([learner], features, layer, outcome, keep_models=True),
        features.copy(),
        features.copy(),
    )
    nudged[:, ::2, 1] += 1e-9
    np.testing.assert_allclose(ensemble.given(nudged), ensemble.predictions, atol=1e-6)
    moved[:, ::2, 2] += 1
    change = ensemble.given(moved) - ensemble.predictions
    assert not change[1::2].any()
    assert change[::2].mean() == pytest.approx(0 if learner == "mean" else 0.75, abs=0.6)


def test_a_learner_that_has_clearly_lost_is_not_fitted_again():
    first = learned(["glm", "ridge_gam"], *confounded(3_000))
    assert first.losers == {"glm"}
    again = learned(["glm", "ridge_gam"], *confounded(3_000), losers=first.losers)
    assert [one.risk is None for one in again.learners] == [True, False]
    np.testing.assert_allclose(again.predictions, first.predictions, atol=0.02)
