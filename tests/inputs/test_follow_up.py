"""Follow-up as people record it: dates, status codes and the keys that go with them."""

import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from cohorts import assert_same, followed, notes, run, until

import paribus as pb
from paribus.cli.main import main

DATES = {"time": None, "entry": "entry", "exit": "exit", "horizon": 1000}


@pytest.fixture
def data():
    data = followed().assign(time=lambda data: (data["time"] * 365).round())
    data["entry"] = pd.Timestamp("1997-03-01") + pd.to_timedelta(np.arange(300) * 7, "D")
    return data.assign(exit=data["entry"] + pd.to_timedelta(data["time"], "D"))


def written(data, style):
    return data.assign(**{name: data[name].dt.strftime(style) for name in ("entry", "exit")})


def assert_as_by_days(data, other, **keys):
    assert_same(run(other, "unadjusted", outcome=until(**DATES | keys)), run(data, "unadjusted", outcome=until(1000)))


@pytest.mark.parametrize(
    "style",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%m%Y", "%d-%m-%Y", "%m/%d/%y"),
        *("%A, %B %d, %Y", "%Y-%m-%d %H:%M:%S+00", "%Y-%m-%d %H:%M GMT", "%Y%m%dT%H%M%S", "%d.%m.%Y %H.%M"),
        *("%d%b%Y", "%d-%b-%y", "%d %B %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p", "%d%b%Y:%H:%M:%S"),
    ],
)
def test_dates_in_a_file(data, style, tmp_path):
    written(data, style).to_csv(tmp_path / "cohort.csv", index=False)
    assert_as_by_days(data, tmp_path / "cohort.csv")


@pytest.mark.parametrize(
    "convert",
    [
        lambda dates: dates,
        lambda dates: dates.dt.date,
        lambda dates: dates.dt.tz_localize("Europe/Paris"),
        lambda dates: dates + pd.Timedelta(hours=14 * (dates.name == "entry")),
        lambda dates: (dates - pd.Timestamp("1899-12-30")).dt.days,
    ],
    ids=["timestamps", "dates", "summer time", "a time of day in one", "serial numbers"],
)
def test_dates_in_a_frame(data, convert):
    assert_as_by_days(data, data.assign(entry=convert(data["entry"]), exit=convert(data["exit"])), delayed_entry=False)


@pytest.mark.parametrize("style", ["%Y-%m-%dT%H:%M:%S", "%a %d/%m/%Y %I:%M:%S %p"])
def test_times_of_day_on_one_date_are_told_apart(data, style):
    clocks = np.random.default_rng(1).integers(40_000, size=(2, 300)).cumsum(axis=0)
    data["entry"] = data["entry"][0] + pd.to_timedelta(clocks[0], "s")
    data["exit"] = data["entry"][0].floor("D") + pd.to_timedelta(data["time"] * 86_400 + clocks[1], "s")
    data["time"] = (data["exit"] - data["entry"]) / pd.Timedelta(days=1)
    assert_as_by_days(data, written(data, style))


def test_the_unit_of_dates(data):
    weeks = run(data, "unadjusted", outcome=until(**DATES | {"horizon": 100, "unit": "weeks"}))
    assert_same(weeks, run(data.assign(time=data["time"] / 7), "unadjusted", outcome=until(100)))
    assert "time 100, counted in weeks from entry" in " ".join(str(weeks).split())
    durations = data.assign(time=data["exit"] - data["entry"])
    assert_same(run(durations, "unadjusted", outcome=until(700)), run(data, "unadjusted", outcome=until(700)))


@pytest.mark.parametrize(("unit", "months"), [("years", 12), ("months", 1)])
def test_an_anniversary_is_a_whole_number_of_years_or_months(data, unit, months):
    """The entries take in a leap day and the ends of months."""
    periods = np.ceil(data["time"] / 400).astype(int)
    data["exit"] = [day + pd.DateOffset(months=months * more) for day, more in zip(data["entry"], periods, strict=True)]
    by_dates = run(data, "unadjusted", outcome=until(**DATES | {"horizon": 2, "unit": unit}))
    assert_same(by_dates, run(data.assign(time=periods), "unadjusted", outcome=until(2)))


@pytest.mark.parametrize(("column", "day"), [("exit", "2099-12-31"), ("entry", "1970-01-01")])
def test_a_stand_in_among_timestamps(data, column, day):
    data.loc[:9, column] = pd.Timestamp(day)
    with pytest.raises(pb.DataError, match=f'"{day}" in row 1 .*stand-in'):
        run(data, outcome=until(**DATES))
    for code in (day, pd.Timestamp(day)):
        assert "missing for 10 participants" in notes(
            run(data, "unadjusted", outcome=until(**DATES), missing_codes={column: code})
        )


@pytest.mark.parametrize(
    ("levels", "keys", "message"),
    [
        ([np.nan, 1, 2], {"censored": []}, "If an empty cell means that there was no event"),
        ([0, 1, 99], {}, "does not look like one"),
        (["alive", "dead", "Lost to follow-up"], {"cause": "dead", "censored": "alive"}, "does not look like one"),
        ([1, 2, 2], {"cause": 2}, 'censored is "0", but'),
        ([0, 1, 1], {"cause": None, "censored": [0, 1]}, "Name both cause"),
    ],
)
def test_levels_that_would_be_misread(levels, keys, message):
    data = followed(competing=True)
    with pytest.raises(pb.DataError, match=message):
        run(data.assign(status=np.array(levels)[data["status"]]), outcome=until(**keys))


def test_ambiguous_dates_are_refused_until_their_order_is_named(data):
    firsts = data.assign(**{name: data[name].dt.to_period("M").dt.start_time for name in ("entry", "exit")})
    with pytest.raises(pb.DataError, match=r"ambiguous: all could be day first or month first.\nSet date_order"):
        run(written(firsts, "%d/%m/%Y"), outcome=until(**DATES))
    firsts["time"] = (firsts["exit"] - firsts["entry"]).dt.days
    assert_as_by_days(firsts, written(firsts, "%d/%m/%Y"), date_order="dmy")
    with pytest.raises(pb.DataError, match="not month first"):
        run(written(data, "%d/%m/%Y"), outcome=until(**DATES, date_order="mdy"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("03/25/2005", "not day first as other dates are"),
        ("31/02/2005", "as a whole date"),
        ("03/2005", "as a whole date"),
        ("25/03/2005 25:00", "as a whole date"),
        ("unknown", "as a whole date"),
        ("31/12/9999", "stand-in"),
        ("01/01/1900", "stand-in"),
        ("25/03/1990", '"exit" is before "entry"'),
        ("2005-03-25", None),
    ],
)
def test_one_odd_date(data, text, message):
    other = written(data, "%d/%m/%Y")
    other.loc[40, "exit"] = text
    if message is None:
        data.loc[40, "time"] = (pd.Timestamp(text) - data.loc[40, "entry"]).days
        return assert_as_by_days(data, other)
    with pytest.raises(pb.DataError, match=message) as refusal:
        run(other, outcome=until(**DATES))
    assert "row 41" in str(refusal.value)
    coded = run(other, "unadjusted", outcome=until(**DATES), missing_codes={"exit": text})
    assert "is missing for 1 participant" in notes(coded)
    return None


def test_an_exit_date_for_events_alone_is_refused(data):
    with pytest.raises(
        pb.DataError, match="missing in 0% of participants with an event and 100% of participants with no event"
    ):
        run(data.assign(exit=data["exit"].where(data["status"] == 1)), outcome=until(**DATES))


def test_a_blank_for_no_event_is_refused(data):
    with pytest.raises(pb.DataError, match="If an empty cell means that there was no event"):
        run(data.assign(status=data["status"].replace(0, np.nan)), outcome=until(1000))


def test_a_misspelt_level_does_not_become_a_competing_event(data):
    data["status"] = data["status"].map({0: "well", 1: "dead"})
    with pytest.raises(pb.DataError, match='censored is "censored", but "status" has the levels "dead"'):
        run(data, outcome=until(1000, cause="dead", censored="censored"))
    none = run(data, "unadjusted", outcome=until(1000, cause="dead", censored=[]))
    assert '"well" is taken as a competing event, which rules out "dead". Nobody is censored' in notes(none)
    assert tomllib.loads(none.plan.to_toml())["question"]["outcome"]["censored"] == []


def test_several_levels_may_be_the_cause_or_censoring(data):
    finer = data.assign(status=np.array([["alive", "moved"], ["stroke", "MI"]])[data["status"], data["sex"]])
    outcome = until(1000, cause=["stroke", "mi"], censored=["alive", "moved", "withdrew"])
    assert_same(run(finer, "cox", outcome=outcome), run(data, "cox", outcome=until(1000)))


@pytest.mark.parametrize(
    ("outcome", "question", "analysis", "message"),
    [
        ({"horizon": 0}, {}, {}, "horizon cannot be 0"),
        ({"horizon": []}, {}, {}, "horizon cannot be"),
        ({"horizon": [9, 9]}, {}, {}, "twice"),
        ({"entry": "entry"}, {}, {}, "either time, or both entry and exit"),
        ({"unit": "years"}, {}, {}, "only for entry and exit"),
        ({"censored": 1}, {}, {}, "both name"),
        ({"event": "age"}, {"confounders": []}, {}, "Name the column that says how follow-up ended"),
        ({"time": "site"}, {"confounders": []}, {}, "holds no times"),
        ({}, {"confounders": ["time"]}, {}, "among the confounders"),
        ({}, {"confounders": ["died"]}, {}, "gives it away"),
        ({}, {"event_level": 1}, {}, "name cause and censored"),
        ({}, {}, {"link": "logit"}, "tmle does not use link"),
        ({}, {}, {"estimator": "cox", "censoring": "independent"}, "cox does not use censoring"),
        ({}, {}, {"estimator": "cox", "outcome_model": ["glm"]}, "needs a formula"),
        ({}, {}, {"estimator": "cox", "outcome_model": "age"}, "no term for the treatment"),
        ({}, {}, {"censoring": "independent", "censoring_model": "age"}, "only when censoring is modelled"),
        ({}, {"outcome": "y"}, {"estimator": "cox"}, "cox is for a time-to-event outcome"),
        ({}, {"outcome": "y"}, {"censoring": "modelled"}, "censoring is for a time-to-event outcome"),
    ],
)
def test_refusals(data, outcome, question, analysis, message):
    data.loc[data["time"] < 1, "time"] = 1
    with pytest.raises(pb.ParibusError, match=message):
        run(
            data.assign(died=data["status"]),
            pb.Analysis(**analysis),
            **{"outcome": until(**{"horizon": 1000} | outcome)} | question,
        )


def test_flags_and_a_plan_file_give_the_same(data, tmp_path, capsys):
    data.to_csv(file := tmp_path / "cohort.csv", index=False)
    flags = "--entry entry --exit exit --event status --horizon 500,1000 --treatment a --confounders age --curve 3"
    assert main(["estimate", str(file), *flags.split(), "--estimator", "gformula", "--link", "logit", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    analysis = pb.Analysis(estimator="gformula", link="logit")
    result = run(file, analysis, outcome=until([500, 1000], curve=3), confounders=["age"], seed=printed["seed"])
    (tmp_path / "plan.toml").write_text(result.plan.to_toml())
    again = pb.estimate(tmp_path / "plan.toml").to_dict()
    assert (printed["estimates"], printed["curves"]) == (again["estimates"], again["curves"])
