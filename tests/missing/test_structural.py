"""Confounders that are blank for a whole group."""

import numpy as np
import pandas as pd
import pytest
from cohorts import assert_same, row, run, simulate, simulated

import paribus as pb
from paribus.core.links import expit

QUICK = pb.Analysis(estimator="gformula", imputation={"datasets": 2})
SMOKING = {"confounders": ["smoker", "cigarettes"]}


def smokers():
    random = np.random.default_rng(0)
    smoker = random.binomial(1, 0.4, 800)
    cigarettes = smoker * random.gamma(4, 4, 800)
    treated = random.binomial(1, expit(0.09 * cigarettes - 1))
    outcome = treated + 0.15 * cigarettes + random.normal(size=800)
    return pd.DataFrame(
        {"smoker": smoker, "cigarettes": np.where(smoker, cigarettes, np.nan), "a": treated, "y": outcome}
    )


def test_cigarettes_are_not_imputed_for_non_smokers_and_the_advice_gives_the_right_answer():
    data, message = smokers(), '"cigarettes" is blank for everyone with "smoker" at "0"'
    with pytest.raises(pb.DataError, match=f'{message}.*\n.*"indicator"'):
        run(data, **SMOKING)
    with pytest.raises(pb.DataError, match=message):
        pb.impute(data, pb.Question(outcome="y", treatment="a", **SMOKING))
    with pytest.raises(pb.DataError, match=message):
        simulate(data, "iptw", SMOKING)
    filled = run(data.fillna(0), "gformula", **SMOKING)
    assert row(filled)["estimate"] == pytest.approx(1, abs=0.15)
    assert_same(run(data, pb.Analysis(estimator="gformula", missing="indicator"), **SMOKING), filled)


@pytest.mark.parametrize(
    ("blank", "where"),
    [
        (lambda data: data["age"] < 32, '"age" from 25 to 31'),
        (lambda data: data["site"] == "west", '"site" at "west"'),
        (lambda data: data["ward"] == 14, '"ward" at "14"'),
    ],
)
def test_a_range_of_ages_or_a_site_among_other_missing_values(blank, where):
    data = simulated(600).assign(ward=np.arange(600) % 20)
    data["lab"] = pd.Series(np.random.default_rng(1).normal(size=600)).mask(blank(data) | (data.index % 7 == 0))
    with pytest.raises(pb.DataError, match=f'"lab" is blank for everyone with {where}') as error:
        run(data, QUICK, confounders=["age", "site", "ward", "lab"])
    assert "indicator" not in str(error.value)


def test_a_small_level_or_the_thin_end_of_a_trend_may_be_blank_by_chance():
    random, data = np.random.default_rng(2), simulated(600)
    data["lab"] = np.where(random.random(600) < expit((data["age"] - 50) / 6), np.nan, random.normal(size=600))
    data.loc[data.index[data["lab"].isna()][:9], "site"] = "east"
    assert data.loc[data["age"] == 74, "lab"].isna().all()
    assert row(run(data, QUICK, confounders=["age", "site", "lab"]))["n"] == 600
