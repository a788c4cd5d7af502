"""The default models of censoring and of the events bend where the data ask for it, and shrink where they do not."""

from threading import get_ident

import numpy as np
import pandas as pd
import pytest
from cohorts import assert_same, cell, run, until

import paribus as pb
from paribus.core.links import expit
from paribus.survival import hazard_terms

NAMES = ["x", "z", "sex"]
SHAPES = {
    "curve": lambda data: (0.8 * (data["x"] ** 2 - 1)).clip(None, 1.6),
    "step": lambda data: 2.0 * (data["x"].abs() > 1.2) - 0.5,
    "product": lambda data: (data["x"] * data["z"]).clip(-2, 1.8),
    "slope by sex": lambda data: data["x"].clip(-2, 2) * (2 * data["sex"] - 1),
}


def trial(shape, rows):
    """No effect. In the treated arm alone, those who would do badly drop out."""
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(rows, 2)), columns=["x", "z"])
    data = data.assign(sex=random.integers(0, 2, rows), a=random.integers(0, 2, rows))
    hazard = np.exp(SHAPES[shape](data))
    event, censoring = random.exponential(1 / np.array([0.15 * hazard, np.where(data["a"], 0.25 * hazard, 0.03)]))
    return data.assign(time=np.minimum(event, censoring), status=1 * (event <= censoring), uncensored=event <= 3)


def modelled(terms=None):
    return pb.Analysis(estimator="unadjusted", censoring="modelled", censoring_model=terms)


@pytest.mark.parametrize("shape", SHAPES)
def test_drop_out_that_main_effects_miss_leaves_no_bias(shape):
    data = trial(shape, 12_000)
    whole = data.query("a == 1")["uncensored"].mean()
    default, rigid = (
        cell(run(data, modelled(terms), outcome=until(), confounders=NAMES), "risk", "treated")
        for terms in (None, "x + z + sex")
    )
    assert abs(default["estimate"] - whole) < 1.5 * default["se"]
    assert abs(rigid["estimate"] - whole) > 3 * rigid["se"]


def test_the_learned_terms_do_not_turn_on_units_labels_arms_or_copies():
    data = trial("slope by sex", 1_500).assign(site=np.resize(["a", "b", "c"], 1_500), person=np.arange(1_500))
    question = {"outcome": until(), "confounders": [*NAMES, "site"]}
    first = run(data, modelled(), **question)
    other = data.assign(x=1e6 + 1e3 * data["x"], sex=1 - data["sex"], site=data["site"].replace("a", "z"))
    assert_same(first, run(other.sample(frac=1, random_state=0), modelled(), **question), 1e-6)
    assert cell(run(data, modelled(), treated=0, **question))["estimate"] == pytest.approx(-cell(first)["estimate"])
    assert_same(first, run(data.loc[data.index.repeat(3)], modelled(), cluster="person", **question), 1e-5)


def test_a_few_censored_among_many_confounders_get_a_nearly_flat_model():
    random, rows = np.random.default_rng(1), 3_000
    data = pd.DataFrame(np.hstack([random.lognormal(size=(rows, 20)), random.random((rows, 30)) < 0.02])).add_prefix(
        "x"
    )
    names = list(data)
    data = data.assign(a=np.arange(rows) % 2, time=random.exponential(5, rows), status=1 * (np.arange(rows) >= 8))
    data.loc[:7, "time"] = 1.0
    least = [
        run(data, modelled(terms), outcome=until(), confounders=names).follow_up["lowest_uncensored"].min()
        for terms in (None, " + ".join(names))
    ]
    assert least[0] > 0.95
    assert least[1] < 0.8


def test_by_default_missing_outcomes_may_follow_a_confounder_in_opposite_ways_in_the_arms():
    random = np.random.default_rng(1)
    x, a = random.normal(size=4_000), random.integers(0, 2, 4_000)
    y = np.where(random.random(4_000) < expit(1 + np.where(a, x, -x)), 2 * x + random.normal(size=4_000), np.nan)
    result = run(pd.DataFrame({"x": x, "a": a, "y": y}), "iptw", confounders=["x"])
    assert result.plan.analyses["primary"].observation_model == "a + x + a:x"
    assert abs(cell(result, "mean")["estimate"]) < 2.5 * cell(result, "mean")["se"] < 0.2


@pytest.mark.parametrize(("room", "is_shared"), [(10**12, True), (0, False)])
def test_workers_learn_the_same_terms_and_take_turns_when_memory_is_short(monkeypatch, room, is_shared):
    data, threads, learn = trial("product", 12_000), set(), hazard_terms._Model.learn
    question = pb.Question(outcome=until(), treatment="a", confounders=NAMES)
    alone = pb.estimate(data, question, modelled(), seed=1, workers=1)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    monkeypatch.setattr(hazard_terms, "has_room_for", lambda values: values < room)
    monkeypatch.setattr(hazard_terms._Model, "learn", lambda *given: threads.add(get_ident()) or learn(*given))
    assert pb.estimate(data, question, modelled(), seed=1, workers=2).table.equals(alone.table)
    assert (threads != {get_ident()}) == is_shared
