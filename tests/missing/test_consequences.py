"""The likelihood by which a confounder with a curved effect is imputed."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import paribus as pb
from paribus.cohort.outcome import StandIn
from paribus.columns.column import Column
from paribus.learners.negative_binomial import NegativeBinomial
from paribus.missing.transitions import Coincidence, history
from paribus.survival.follow_up import FollowUp


def history_of(*outcomes, horizon=100, copies=20):
    """Each outcome is a time and a status for each kind of person."""
    hazards = {}
    for place, outcome in enumerate(outcomes):
        time, status = np.tile(np.array(outcome).T, copies)
        follow_up = FollowUp.of(1.0 * time, status, np.ones(len(time)))
        hazards[place] = StandIn("hazard", Column("", follow_up.cumulative_hazard(1)), follow_up, 1, horizon)
    return [part for _, part in history(hazards)]


def failing(transition, kinds):
    return np.flatnonzero(transition.by_row(transition.spells.status)[:kinds]).tolist()


def test_a_death_that_ends_two_outcomes_counts_once_and_so_does_censoring():
    free_of_progression, alive = [(2, 1), (3, 1), (4, 0), (9, 0), (1, 1)], [(2, 1), (6, 1), (4, 0), (9, 0), (5, 0)]
    parts = history_of(free_of_progression, alive)
    assert [failing(part, 5) for part in parts] == [[0, 1], [1, 4], [2], [4]]
    deaths, own = parts[0], parts[0].row == 1
    assert deaths.state[own].tolist() == [0, 1]
    np.testing.assert_allclose(deaths.spells.time[own], [3, 6], rtol=1e-6)


def test_whether_an_event_was_fatal_is_asked_of_those_who_had_it():
    infarction, death = [(2, 1), (3, 1), (4, 0), (5, 0), (9, 0)], [(2, 1), (9, 0), (4, 1), (5, 1), (9, 0)]
    _, fatal, other_deaths = history_of(infarction, death)
    assert isinstance(fatal, Coincidence)
    assert (fatal.at_stake[:5].tolist(), fatal.happened[:5].tolist()) == ([1, 1, 0, 0, 0], [1, 0, 0, 0, 0])
    assert failing(other_deaths, 5) == [2, 3]


def test_follow_up_is_split_at_the_horizon_if_each_side_has_enough_events():
    people = [(1, 1), (2, 1), (3, 1), (9, 0)]
    assert [failing(part, 4) for part in history_of(people, horizon=2)] == [[0, 1], [2]]
    assert [failing(part, 4) for part in history_of(people, horizon=2, copies=19)] == [[0, 1, 2]]


def test_the_negative_binomial_is_scipys_and_finds_its_dispersion():
    random = np.random.default_rng(1)
    design = np.column_stack([np.ones(20_000), random.normal(size=20_000)])
    means, place, step = np.exp(design @ [1, 0.5]), np.array([0.8, 0.6]), 1e-5 * np.eye(2)
    counts = 1.0 * random.negative_binomial(2, 2 / (2 + means))
    family = NegativeBinomial.around(means, counts, 2)
    assert (family.size, family.scale) == (pytest.approx(2, rel=0.05), 1)
    likelihood = family.of(design, counts)

    def exact(at):
        return stats.nbinom.logpmf(counts, family.size, family.size / (family.size + np.exp(design @ at))).sum()

    value, score, information = likelihood(place)
    assert value() - likelihood(0 * place)[0]() == pytest.approx(exact(place) - exact(0 * place))
    assert score == pytest.approx([(exact(place + one) - exact(place - one)) / 2e-5 for one in step], rel=1e-5)
    slopes = [(likelihood(place - one)[1] - likelihood(place + one)[1]) / 2e-5 for one in step]
    np.testing.assert_allclose(information(), slopes, rtol=1e-5)
    tight = NegativeBinomial.around(np.full(20_000, 7.0), 1.0 * random.binomial(10, 0.7, 20_000), 1)
    assert tight.scale == pytest.approx(0.3, rel=0.05)


def until(**keys):
    return pb.TimeToEvent(**{"time": "time", "event": "status", "horizon": 1} | keys)


@pytest.mark.parametrize(
    ("outcome", "shown"),
    [
        (until(event="any"), ["lost_early", "any"]),
        (until(time="fading", event="seen"), ["early", "fading"]),
        ([until(event="any"), until()], ["any", "status"]),
        (pb.Count(count="visits"), ["visits", "never"]),
        (pb.Count(count="falls", person_time="years"), ["falls", "years"]),
    ],
    ids=["censoring", "fading", "composite", "extra zeros", "capped person-time"],
)
def test_an_imputed_confounder_keeps_its_relation_to_every_part_of_the_outcome(outcome, shown):
    random, rows = np.random.default_rng(1), 20_000
    x = random.normal(size=rows)
    a, rate = 1 * (random.logistic(size=rows) < 0.5 * x + 0.3 * x**2 - 0.4), np.exp(0.6 * x + 0.3 * x**2 - 1)
    ended, rival, lost = random.exponential(1 / np.array([rate, np.exp(-1 - 0.5 * x), np.exp(x - 0.7)]))
    time, years = np.min([ended, rival, lost.clip(0, 3)], axis=0), lost.clip(0, 3)
    visits = random.poisson(np.exp(0.5 * x + 1)) * (random.logistic(size=rows) < x)
    data = pd.DataFrame({"x": x, "a": a, "time": time, "status": 1 * (time == ended), "any": 1 * (time < years)})
    data = data.assign(lost_early=(time == lost) & (time < 1), visits=visits, never=visits == 0)
    data = data.assign(fading=np.where(ended < 1, ended, 1 + random.exponential(2, rows)), seen=1, early=ended < 1)
    data = data.assign(years=years, falls=random.poisson(years * np.exp(0.5 * x - 1)))
    missing, question = random.random(rows) < 0.4, pb.Question(outcome=outcome, treatment="a", confounders=["x"])
    sets = pb.impute(data.assign(x=data["x"].mask(missing)), question, {"datasets": 3}, seed=1, workers=1)
    found = pd.concat(data.assign(x=one["x"])[missing] for one in sets)
    np.testing.assert_allclose(*(one[shown].corrwith(one["x"]) for one in (found, data[missing])), atol=0.025)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_outliers_of_a_skewed_confounder_do_not_swamp_risk_sets_with_entries(seed):
    random, rows = np.random.default_rng(seed), 1_500
    x, z = random.normal(size=(2, rows))
    data = pd.DataFrame({"x": np.exp(x), "z": np.exp(1.5 * z), "a": 1 * (random.logistic(size=rows) < 1.5 * x)})
    for name in "bcd":
        ended, lost = random.exponential(np.exp(1 - 0.6 * x - 0.3 * z)), random.uniform(0.5, 4, rows)
        data[f"time_{name}"], data[name] = np.minimum(ended, lost), 1 * (ended < lost)
    outcomes = [until(time=f"time_{name}", event=name) for name in "bcd"]
    missing, question = random.random(rows) < 0.4, pb.Question(outcome=outcomes, treatment="a", confounders=["x", "z"])
    sets = pb.impute(data.assign(x=data["x"].mask(missing)), question, {"datasets": 3}, seed=1, workers=1)
    assert all(stats.spearmanr(one["x"][missing], x[missing])[0] > 0.3 for one in sets)
