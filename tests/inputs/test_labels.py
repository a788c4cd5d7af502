"""Stata, SPSS and SAS files: value labels, declared gaps and dates."""

import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from cohorts import assert_same, followed, notes, row, simulate, until
from cohorts import run as run_as_given

import paribus as pb

SITES = {1: "north", 2: "south", 3: "west"}
TEXT = followed(200)
CODED = TEXT.assign(site=TEXT["site"].map({name: code for code, name in SITES.items()}))
FIRST = CODED.index < 6
WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}


def run(data, analysis, **question):
    return run_as_given(data, analysis, **({} if "confounders" in question else {"categorical": ["site"]}) | question)


@pytest.fixture(params=["dta", "sav"])
def labelled(request, tmp_path):
    def save(table=CODED, name="cohort", **labels):
        path = tmp_path / f"{name}.{request.param}"
        WRITERS[request.param](table, path, variable_value_labels={"site": SITES} | labels)
        return path

    return save


@pytest.mark.parametrize("ending", WRITERS)
def test_each_format_gives_the_answer_of_the_table(tmp_path, ending):
    table = TEXT.assign(y=TEXT["y"].mask(FIRST), site=TEXT["site"].mask(TEXT.index == 9))
    WRITERS[ending](table, path := tmp_path / f"cohort.{ending.upper()}")
    analysis = pb.Analysis(estimator="gformula", missing="complete_case")
    assert_same(run(path, analysis, outcome="Y"), run(table, analysis))
    with pytest.raises(pb.DataError, match=r'no column "agee". Did you mean "age"'):
        run(path, analysis, confounders=["agee"])
    path.write_bytes(path.read_bytes()[:-333])
    with pytest.raises(pb.DataError, match=r"cannot be read as a file of|cut short"):
        pb.read(path)


def test_a_sas_data_set_takes_its_labels_from_the_catalogue_beside_it(tmp_path):
    files = Path(__file__).with_name("sas")  # Four rows made with ReadStat's C library: nothing in Python writes these.
    alone = pb.read(shutil.copy(files / "cohort.sas7bdat", tmp_path))
    assert alone["arm"].to_list() == [1, 2, 1, 2]
    np.testing.assert_array_equal(alone["y"], [0, 2.5, np.nan, np.nan])  # The last is the special missing value .A.
    assert alone["entry"][1] == pd.Timestamp("1960-01-11")
    assert pb.read(files / "cohort.sas7bdat")["arm"].to_list() == ["Drug", "Placebo", "Drug", "Placebo"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_text_of_a_transport_file(tmp_path, encoding):
    pyreadstat.write_xport(pd.DataFrame({"site": ["Z??rich", "Leeds"], "x": 0.0}), path := tmp_path / "a.xpt")
    path.write_bytes(path.read_bytes().replace(b"Z??rich", "Zürich".encode(encoding).ljust(7)))
    assert pb.read(path).to_dict("list") == {"site": ["Zürich", "Leeds"], "x": [0, 0]}


def test_a_transport_file_of_several_data_sets_is_refused(tmp_path):
    pyreadstat.write_xport(TEXT, path := tmp_path / "two.xpt")
    path.write_bytes(path.read_bytes() + path.read_bytes()[240:])
    with pytest.raises(pb.DataError, match="several data sets"):
        pb.read(path)


def test_labelled_codes_are_categories_unless_numeric_in_the_file_and_in_its_frame(labelled):
    path, expected = labelled(), run(TEXT, "gformula")
    frame = pickle.loads(pickle.dumps(pb.read(path)))
    for data in (path, frame, frame.merge(pd.DataFrame({"sex": [0, 1]}), how="left").iloc[::-1]):
        assert_same(run(data, "gformula"), expected)
        assert_same(run_as_given(data, "gformula"), expected)
        result = run_as_given(data, "gformula", numeric=["site"])
        assert_same(result, run_as_given(CODED, "gformula", numeric=["site"]))
        assert re.search(r'"site" is taken as a number, in which 1 is "north"', notes(result))
    assert frame["site"].to_list() == TEXT["site"].to_list()


def test_a_customary_code_among_labelled_categories_goes_by_its_label(labelled):
    table = CODED.assign(site=CODED["site"].mask(FIRST, 9))
    expected = run(table, "gformula", missing_codes={"site": []})
    assert_same(run_as_given(labelled(table, site=SITES | {9: "other"}), "gformula"), expected)
    with pytest.raises(pb.DataError, match='"site" has 9 in 6 rows'):
        run_as_given(path := labelled(table, site=SITES | {9: "unknown"}), "gformula")
    assert_same(run_as_given(path, "gformula", missing_codes={"site": []}), expected)


def test_a_code_that_is_labelled_as_below_a_limit_is_not_called_missing(labelled):
    path = labelled(CODED.assign(age=CODED["age"].mask(FIRST, -1)), age={-1: "Below LOD"})
    with pytest.raises(pb.DataError, match="detection limit") as error:
        run(path, "gformula")
    assert "missing_codes" not in str(error.value)


def test_a_formula_may_use_the_codes_or_the_labels(labelled):
    def by(data, term):
        return run(data, pb.Analysis(estimator="gformula", outcome_model=f"a + age + {term}"))

    assert_same(by(labelled(), "I(site)"), by(CODED, "I(site)"))
    assert_same(by(labelled(), "I(site == 'west')"), by(CODED, "I(site == 3)"))


def test_a_code_without_a_label_does_not_make_categories_numbers(labelled):
    assert_same(run(labelled(site={1: "north", 2: "south"}), "gformula"), run(TEXT, "gformula"))


@pytest.mark.parametrize("treated", ["Drug", " drug", 1, "1"])
def test_the_label_or_the_code_names_the_treated_arm(labelled, treated):
    path = labelled(CODED.assign(a=2 - CODED["a"]), a={1: "Drug", 2: "Placebo"})
    for data in (path, pb.read(path)):
        assert_same(result := run(data, "gformula", treated=treated), run(TEXT, "gformula"))
        assert "a = Drug" in str(result)
    with pytest.raises(pb.DataError, match=r'cannot be told.\nAdd treated = "Placebo"'):
        run(path, "gformula")


@pytest.mark.parametrize("treated", [None, True, "yes"])
def test_yes_is_treated_whatever_its_code(labelled, treated):
    path = labelled(CODED.assign(a=1 + CODED["a"]), a={1: "No", 2: "Yes"})
    assert_same(run(path, "gformula", treated=treated), run(TEXT, "gformula"))


@pytest.mark.parametrize("labels", [("Yes", "No"), ("Aspirin", "Placebo"), ("0. Treated", "1. Other")])
def test_zero_and_one_are_not_trusted_against_their_labels(labelled, labels):
    with pytest.raises(pb.DataError, match="Which one is treated cannot be told"):
        run(labelled(a=dict(enumerate(labels))), "gformula")


def test_a_label_that_is_another_code_is_never_guessed(labelled):
    path = labelled(CODED.assign(a=1 + CODED["a"]), a={1: "0", 2: "1"})  # As Stata's encode leaves it.
    with pytest.raises(pb.DataError, match=r'treated is "1", but .* "0 \(code 1\)" .* "1 \(code 2\)"'):
        run(path, "gformula", treated=1)
    assert_same(run(path, "gformula", treated="1 (code 2)"), run(TEXT, "gformula"))


def test_labels_name_the_event_and_the_cause(labelled):
    path = labelled(event={0: "Dead", 1: "Alive"}, status={0: "Died", 1: "Censored"})
    with pytest.raises(pb.DataError, match="which one is the event"):
        run(path, "gformula", outcome="event")
    assert_same(
        run(path, "gformula", outcome="event", event_level="dead"),
        run(TEXT, "gformula", outcome="event", event_level=0),
    )
    with pytest.raises(pb.DataError, match="Which one is the event"):
        run(path, "unadjusted", outcome=until(cause=None, censored=None))
    path = labelled(status={0: "Censored", 1: "Died"})
    with pytest.raises(pb.DataError, match='censored is "Lots"'):
        run(path, "unadjusted", outcome=until(censored=["Censored", "Lots"]))
    by_label = run(path, "unadjusted", outcome=until(cause="Died", censored="Censored"))
    assert_same(by_label, run(TEXT, "unadjusted", outcome=until()))


@pytest.mark.parametrize(
    ("code", "label"),
    [(99, "unknown"), (99, "keine Angabe"), (-1, "[-1] ej svar"), (99, "99 onbekend"), (0, "inconnu"), (0, "Refused")],
)
def test_a_labelled_gap_in_a_measurement_is_refused_until_it_is_named(labelled, code, label):
    path = labelled(CODED.assign(age=CODED["age"].mask(FIRST, code)), age={code: label})
    analysis = pb.Analysis(estimator="gformula", missing="complete_case")
    for data in (path, pb.read(path)):
        with pytest.raises(pb.DataError, match=re.escape(f'{code} labelled "{label}" in 6 rows')):
            run(data, analysis)
        for name in (code, label):
            assert_same(run(data, analysis, missing_codes={"age": name}), run(TEXT[~FIRST], analysis))


@pytest.mark.parametrize(
    "labels", [{74: "74 or older"}, {25: "youngest", 74: "oldest"}, {age: f"{age} years" for age in range(99)}]
)
def test_a_measurement_with_remarks_stays_a_number(labelled, labels):
    assert_same(result := run(labelled(age=labels), "gformula"), run(TEXT, "gformula"))
    assert '"age" is taken as a number' in notes(result)


def test_a_scale_with_gaps_in_another_language_is_an_outcome_once_they_are_named(labelled):
    scale = CODED.assign(y=[8, 9] * 3 + [1, 2, 3, 4, 5] * 38 + [1] * 4)
    path = labelled(scale, y={8: "weiß nicht", 9: "verweigert"})
    with pytest.raises(pb.DataError, match="missing_codes"):
        run(path, "gformula")
    expected = run(TEXT.assign(y=scale["y"].mask(FIRST)), "gformula")
    assert_same(run(path, "gformula", missing_codes={"y": [8, 9]}), expected)


def test_codes_that_stand_for_other_numbers_are_no_amounts(tmp_path):
    table = TEXT.assign(site=TEXT.index % 4 + 1)
    pyreadstat.write_dta(table, encoded := tmp_path / "a.dta", variable_value_labels={"site": {3: "3", 4: "20"}})
    assert_same(run_as_given(encoded, "gformula"), run(table, "gformula"))


def test_labelled_categories_are_not_averaged(labelled):
    with pytest.raises(pb.DataError, match='"site" has value labels that make it categories'):
        run(labelled(), "gformula", outcome="site", confounders=["age"])


def test_declared_missing_values_are_gaps(tmp_path):
    analysis = pb.Analysis(estimator="gformula", missing="complete_case")
    pyreadstat.write_sav(
        TEXT.assign(age=TEXT["age"].mask(FIRST, 998)),
        spss := tmp_path / "cohort.sav",
        missing_ranges={"age": [{"lo": 990, "hi": 999}]},
        variable_value_labels={"age": {998: "unknown"}},
    )
    pyreadstat.write_dta(
        TEXT.assign(age=TEXT["age"].astype(object).mask(FIRST, "a")),
        stata := tmp_path / "cohort.dta",
        missing_user_values={"age": ["a"]},
        variable_value_labels={"age": {"a": "refused"}},
    )
    for path in (spss, stata):
        assert_same(run(path, analysis), run(TEXT[~FIRST], analysis))


def test_spss_labels_on_text(tmp_path):
    table = TEXT.assign(a=TEXT["a"].map({0: "P", 1: "D"}))
    pyreadstat.write_sav(table, path := tmp_path / "a.sav", variable_value_labels={"a": {"D": "Drug", "P": "Placebo"}})
    for treated in ("D", "Drug"):
        assert_same(result := run(path, "gformula", treated=treated), run(TEXT, "gformula"))
        assert "a = Drug" in str(result)


@pytest.mark.parametrize(
    ("ending", "shown_as", "stored"),
    [
        ("dta", "%tdDD/NN/CCYY", 18_263),
        ("dta", "%tcDDmonCCYY_HH:MM", 18_263 * 86_400_000),
        ("dta", "%tm", 600),
        ("dta", "%-tqCCYY!qq", 200),
        ("dta", "%th", 100),
        ("dta", "%tw", 2_600),
        ("xpt", "MONYY7.", 18_263),
        ("xpt", "monyy7.", 18_263),
        ("xpt", "YYQ6.", 18_263),
        ("xpt", "YYMMN6.", 18_263),
        ("xpt", "date9.", 18_263),
        ("sav", "MOYR8", 156_038 * 86_400),
        ("xpt", "WORDDATE18.", 18_263),
        ("xpt", "DATETIME20.", 18_263 * 86_400),
    ],
)
def test_dates_in_any_display_format(tmp_path, ending, shown_as, stored):
    table = pd.DataFrame({"entry": [float(stored), np.nan, 1e30], "other": 1.0})
    WRITERS[ending](table, path := tmp_path / f"dates.{ending}", variable_format={"entry": shown_as})
    assert pb.read(path)["entry"][:2].to_list() == [pd.Timestamp("2010-01-01"), pd.NaT]


@pytest.mark.parametrize(
    ("shown_as", "days"),
    [
        ("%tm", ["1959-12-01", "1960-06-01"]),
        ("%tq", ["1959-10-01", "1961-04-01"]),
        ("%tw", ["1959-12-24", "1960-02-05"]),
    ],
)
def test_a_period_of_stata_is_its_first_day(tmp_path, shown_as, days):
    pyreadstat.write_dta(pd.DataFrame({"t": [-1.0, 5]}), path := tmp_path / "a.dta", variable_format={"t": shown_as})
    assert pb.read(path)["t"].to_list() == list(map(pd.Timestamp, days))


def test_follow_up_between_months_needs_its_unit_if_the_horizon_could_be_months(tmp_path):
    table = TEXT.assign(time=np.ceil(TEXT["time"] * 12), start=600.0 + TEXT.index % 24)
    table = table.assign(end=table["start"] + table["time"])
    pyreadstat.write_dta(table, path := tmp_path / "a.dta", variable_format={"start": "%tm", "end": "%tm"})
    dates = {"time": None, "entry": "start", "exit": "end"}
    assert_same(
        run(path, "unadjusted", outcome=until(24, unit="months", **dates)), run(table, "unadjusted", outcome=until(24))
    )
    with pytest.raises(pb.DataError, match='Add unit = "months"'):
        run(path, "unadjusted", outcome=until(24, **dates))


def test_single_precision_keeps_an_event_at_the_horizon(tmp_path):
    pd.DataFrame({"time": np.float32([0.3, 16_777_218])}).to_stata(path := tmp_path / "a.dta", write_index=False)
    assert pb.read(path)["time"].to_list() == [0.3, 16_777_218]


def test_imputed_values_are_written_as_labels(labelled):
    path = labelled(CODED.assign(site=CODED["site"].mask(FIRST)))
    question = pb.Question(outcome="y", treatment="a", confounders=["age", "site"])
    (completed, _) = pb.impute(path, question, {"datasets": 2}, seed=1, workers=1, progress=False)
    assert set(completed["site"]) == set(SITES.values())
    assert row(run(completed, "gformula"))["n"] == 200


def test_outcome_data_may_code_the_same_labels_otherwise(labelled):
    other = followed(200, seed=1)

    def truth(codes):
        table = other.assign(site=other["site"].map({name.lower(): code for code, name in codes.items()}))
        study = simulate(
            labelled(),
            "gformula",
            {"categorical": ["site"]},
            outcome_model="a * site",
            treatment_model="age",
            outcome_data=labelled(table, "other", site=codes),
        )
        return study.performance["truth"]

    np.testing.assert_allclose(truth(SITES), truth({1: "west", 2: "north", 3: "south"}))
    np.testing.assert_allclose(truth(SITES), truth({1: "West", 2: "North", 3: "South"}))
