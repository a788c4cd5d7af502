"""The kernels of imputation against plain twins, and the turns that data sets take to learn their models."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from cohorts import simulated
from scipy.stats import beta

import paribus as pb
from paribus.analysis import imputed
from paribus.analysis.data_sets import SharedModels, batches, one_by_one
from paribus.core.links import expit
from paribus.missing.imputers.donors import pass_those_below, pick_by_weight
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.logistic import draw_log_odds
from paribus.missing.imputers.pmm import _match
from paribus.missing.terms import Terms


@pytest.mark.parametrize("size", [1, 2, 8, 100])
def test_bisection_matches_numpy(size):
    random = np.random.default_rng(1)
    ascending, values = np.sort(random.integers(20, size=size)) * 1.0, random.integers(-1, 22, 500) * 1.0
    places, ends = np.sort(random.integers(size + 1, size=(2, 500)), axis=0)
    expected = np.searchsorted(ascending, values).clip(places, ends)
    pass_those_below(ascending, values, places, ends)
    np.testing.assert_array_equal(places, expected)


def test_a_donor_is_picked_from_its_range_by_weight():
    weights, uniform = np.array([9.0, 1, 2, 5, 9]), (np.arange(800) + 0.5) / 800
    pick_by_weight(weights, uniform, places := np.full(800, 1), np.full(800, 3))
    assert np.bincount(places).tolist() == [0, 100, 200, 500]


@pytest.mark.parametrize("size", [3, 5, 60])
def test_matching_finds_the_ties_of_the_nth_nearest(size):
    random = np.random.default_rng(1)
    fitted, predicted = np.sort(random.integers(40, size=size)) * 1.0, random.uniform(-5, 45, 500)
    nearness, places, lasts = (
        random.integers(min(size, 5), size=500),
        np.searchsorted(fitted, predicted),
        np.arange(500),
    )
    _match(fitted, predicted, nearness, places, lasts)
    nearest = fitted[np.abs(fitted - predicted[:, None]).argsort(axis=1)[np.arange(500), nearness]]
    np.testing.assert_array_equal(places, np.searchsorted(fitted, nearest))
    np.testing.assert_array_equal(lasts + 1, np.searchsorted(fitted, nearest, "right"))


def test_a_design_has_the_products_of_its_parts():
    random = np.random.default_rng(1)
    columns, rows = np.column_stack([np.ones(3_000), random.normal(size=(3_000, 4))]), np.arange(100, 2_700)
    parts = np.array([[0, 0, 0], [4, 0, 0], [1, 0, 0], [2, 0, 0], [1, 4, 0], [2, 2, 2], [4, 2, 1]])
    np.testing.assert_allclose(Terms(parts, np.ones(7)).of(columns, rows), columns[rows][:, parts].prod(axis=2))


def test_the_earliest_data_set_that_needs_a_model_learns_it():
    shared = SharedModels(5)

    def fit(index):
        with shared.used_by(index):
            return [shared.ensembles(index, 0, model).setdefault(0, index) for model in "abb"[: index - 4]]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit, [8, 7, 6, 5])) == [[5, 6, 6], [5, 6, 6], [5, 6], [5]]


@pytest.mark.parametrize("workers", [1, 2, 8])
def test_no_data_set_is_queued_before_one_that_it_may_wait_for(workers):
    work = batches(1, 43, sharing=True)
    queue = one_by_one(work, workers)
    for batch in work:
        assert [one.sets.start for one in queue if one.turn == batch.turn] == list(batch.sets)


def test_threads_that_share_models_change_no_result(monkeypatch):
    monkeypatch.setattr(imputed, "_CELLS_WORTH_THREADS", 0)
    monkeypatch.setattr(imputed, "_SECONDS_WORTH_THREADS", 0)
    data = simulated().assign(age=lambda data: data["age"].mask(data.index % 4 == 0))
    question = pb.Question(outcome=["y", "event"], treatment="a", confounders=["age", "sex"])
    analysis = pb.Analysis(imputation={"datasets": 12})
    one, two = (pb.estimate(data, question, analysis, seed=1, workers=count, progress=False) for count in (1, 2))
    pd.testing.assert_frame_equal(one.table, two.table, check_exact=True)


def test_hamiltonian_moves_draw_from_a_skewed_posterior():
    """With 4 events among 200, the exact posterior of the risk is a beta distribution."""
    random, target = np.random.default_rng(1), 1.0 * (np.arange(200) < 4)
    equation = Equation(np.ones((200, 1)), np.ones((0, 1)), target, 2, False, np.full(1, 1e-8))
    risks = expit(np.array([draw_log_odds(equation, random)[0] for _ in range(4_000)]))
    shares = [0.1, 0.25, 0.5, 0.75, 0.9]
    np.testing.assert_allclose(beta.cdf(np.quantile(risks, shares), 4, 196), shares, atol=0.025)
