import numpy as np
import pytest
from cohorts import row, run, simulated
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

import paribus as pb
from paribus.core.streams import Stream
from paribus.estimators.matched_groups import generalized_groups, optimal_groups

SEEDS, SIZES = st.integers(0, 10**6), st.integers(2, 60)


def scores(seed, rows):
    random = np.random.default_rng(seed)
    position = np.sort(random.random(rows) ** random.uniform(0.3, 3))
    arm = random.random(rows) < 0.1 + 0.8 * position
    arm[random.choice(rows, 2, replace=False)] = [True, False]
    return position, arm


@given(SEEDS, SIZES)
def test_optimal_groups_cost_what_the_least_edge_cover_does(seed, rows):
    position, arm = scores(seed, rows)
    distance = np.abs(position[arm, None] - position[~arm])
    nearest = distance.min(axis=1), distance.min(axis=0)
    # A least edge cover is each row's shortest edge, less the best matching on what a shared edge saves.
    saving = np.maximum(nearest[0][:, None] + nearest[1] - distance, 0)
    least = nearest[0].sum() + nearest[1].sum() - saving[linear_sum_assignment(saving, maximize=True)].sum()

    group = optimal_groups(position, arm)
    assert distance[group[arm, None] == group[~arm]].sum() == pytest.approx(least)
    assert all(min(np.sum(arm[group == one]), np.sum(~arm[group == one])) == 1 for one in set(group))


@given(SEEDS, SIZES)
def test_generalized_groups_match_a_plain_twin(seed, rows):
    position, arm = scores(seed, rows)
    distance = np.abs(position[:, None] - position)
    target = np.where(arm[:, None] != arm, distance, np.inf).argmin(axis=1)
    group = {}
    for unit in sorted(Stream(0).generator().permutation(rows), key=lambda unit: np.sum(target == unit)):
        if unit not in group and target[unit] not in group:
            group[unit] = group[target[unit]] = unit
    seeds = sorted(set(group.values()))
    expected = [group.get(unit, seeds[distance[unit, seeds].argmin()]) for unit in range(rows)]
    assert generalized_groups(position, arm).tolist() == expected


@pytest.mark.parametrize("algorithm", ["optimal", "generalized"])
def test_tied_scores_give_the_stratified_estimate_and_a_sound_standard_error(algorithm):
    data = simulated(2000)
    matched = row(run(data, pb.Analysis(estimator="matching", algorithm=algorithm), confounders=["sex"]))
    stratified = row(run(data, pb.Analysis(estimator="gformula", outcome_model="a * sex"), confounders=["sex"]))
    assert matched["estimate"] == pytest.approx(stratified["estimate"])
    assert matched["se"] == pytest.approx(stratified["se"], rel=0.1)


@pytest.mark.parametrize(("rows", "algorithm"), [(5000, "optimal"), (5001, "generalized")])
def test_the_default_algorithm_follows_the_size(rows, algorithm):
    assert run(simulated(rows), "matching").plan.analysis["primary"].algorithm == algorithm


@pytest.mark.parametrize("key", ["weights", "cluster"])
def test_weights_and_clusters_are_refused(cohort, key):
    with pytest.raises(pb.PlanError, match=f"matching cannot be used with {key}"):
        run(cohort, "matching", **{key: "age"})
