"""NA as a region and NA as a missing value, in each way that programs write them."""

import csv

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from cohorts import assert_same, notes, run, simulated

import paribus as pb
from paribus.cli.main import main

NAMED = simulated(90).round(3)
TABLE = NAMED.replace({"site": {"north": "NA"}})
NORTH, FIRST = NAMED["site"] == "north", NAMED.index < 5
COMPLETE = pb.Analysis(estimator="gformula", missing="complete_case")
AS_LEVEL, AS_MISSING = run(NAMED, COMPLETE), run(NAMED[~NORTH], COMPLETE)
UNSURE = r'"site" has the text "NA" in \d+ rows, and whether .*\n.* = \["NA"\] }.* = \[\] }'


def saved(folder, table, quoting, missing=""):
    text = table.to_csv(index=False, quoting=quoting, na_rep=missing)
    (folder / "cohort.csv").write_text(text.replace('"bare"', "NA"))
    return folder / "cohort.csv"


@pytest.mark.parametrize("word", ["NA", "N/A", "null"])
def test_a_quoted_word_is_a_level_where_numbers_are_bare(tmp_path, word):
    path = saved(tmp_path, NAMED.replace({"site": {"north": word}}), csv.QUOTE_NONNUMERIC)
    assert_same(run(path, COMPLETE), AS_LEVEL)
    assert_same(run(pb.read(path), COMPLETE), AS_LEVEL)
    assert_same(run(path, COMPLETE, missing_codes={"site": [word]}), AS_MISSING)


@pytest.mark.parametrize("quoting", [csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
@pytest.mark.parametrize("table", [TABLE, NAMED], ids=["beside a region", "alone"])
def test_a_bare_word_among_quoted_texts_is_missing_as_in_r(tmp_path, table, quoting):
    path = saved(tmp_path, table.assign(site=table["site"].mask(FIRST)), quoting, "bare")
    for codes in ({}, {"site": []}):
        assert_same(result := run(path, COMPLETE, missing_codes=codes), run(NAMED[~FIRST], COMPLETE))
        assert "was read as a missing value" not in notes(result)


def test_na_beside_yes_and_no_is_a_level_too(tmp_path):
    table = TABLE.replace({"site": {"south": "yes", "west": "no"}})
    for data in (table, saved(tmp_path, table, csv.QUOTE_NONNUMERIC)):
        assert_same(run(data, COMPLETE), AS_LEVEL)


WRITERS = {
    "quote_all.csv": lambda path: TABLE.to_csv(path, index=False, quoting=csv.QUOTE_ALL),
    "quoted_missing.csv": lambda path: TABLE.assign(other=TABLE["y"].mask(FIRST)).to_csv(
        path, index=False, quoting=csv.QUOTE_NONNUMERIC, na_rep="NA"
    ),
    "cohort.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "cohort.dta": lambda path: pyreadstat.write_dta(TABLE, path),
    "cohort.sav": lambda path: pyreadstat.write_sav(TABLE, path, variable_value_labels={"site": {"west": "West"}}),
    "cohort.xpt": lambda path: pyreadstat.write_xport(TABLE, path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_where_the_file_does_not_tell_it_is_refused_until_settled(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    assert '# missing_codes."site" = ["NA"]' in pb.draft_plan(path)
    for data in (path, pb.read(path)):
        for codes in ({}, {"site": ["unknown"]}):
            with pytest.raises(pb.DataError, match=UNSURE):
                run(data, COMPLETE, missing_codes=codes)
        assert_same(run(data, COMPLETE, missing_codes={"site": []}), AS_LEVEL)
        assert_same(run(data, COMPLETE, missing_codes={"site": ["NA"]}), AS_MISSING)
        assert_same(run(data, COMPLETE, confounders=["age"]), run(NAMED, COMPLETE, confounders=["age"]))


@pytest.mark.parametrize("name", ["bare.csv", "among_numbers_too.xlsx"])
def test_the_customary_missing_value_is_noted_and_can_be_kept_as_a_level(tmp_path, name):
    table, path = TABLE.assign(other=TABLE["y"].mask(FIRST)), tmp_path / name
    (table.to_csv if name.endswith("csv") else table.to_excel)(path, index=False, na_rep="NA")
    assert_same(result := run(path, COMPLETE), AS_MISSING)
    assert f'In "site", "NA" was read as a missing value in {NORTH.sum()} rows' in notes(result)
    assert_same(run(path, COMPLETE, missing_codes={"site": []}), AS_LEVEL)


def test_types_with_a_null_of_their_own_keep_the_level(tmp_path):
    TABLE.to_parquet(path := tmp_path / "cohort.parquet")
    for data in (path, TABLE, TABLE.astype({"site": "category"})):
        assert_same(run(data, COMPLETE), AS_LEVEL)


@pytest.mark.parametrize("quoting", [csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
def test_among_numbers_and_dates_a_quoted_word_is_missing(tmp_path, quoting):
    table = NAMED.assign(age=NAMED["age"].mask(FIRST), day=np.where(FIRST, "NA", "March 25, 2010"))
    path = saved(tmp_path, table, quoting, "NA")
    for codes in ({}, {"age": []}):
        assert_same(run(path, COMPLETE, missing_codes=codes), run(NAMED[~FIRST], COMPLETE))
    assert pd.isna(pb.read(path)["day"]).to_list() == FIRST.tolist()


def test_a_flag_gives_an_empty_list(tmp_path, capsys):
    flags = ["estimate", str(saved(tmp_path, TABLE, csv.QUOTE_ALL)), "--outcome=y", "--treatment=a", "--workers=1"]
    flags += ["--confounders=site", "--estimator=gformula"]
    assert main(flags) == 2
    assert main([*flags, "--missing-codes", "site="]) == 0
    assert '"NA" is a level' in " ".join(capsys.readouterr().out.split())
