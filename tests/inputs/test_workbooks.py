"""Excel workbooks as people keep them."""

import datetime
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from cohorts import assert_same, run, simulate, simulated

import paribus as pb

TABLE = simulated(60).round(4)  # Its columns are y, event, a, age, sex and site, and its last row is 61.
CLEAN = run(TABLE, "gformula")


def fill(sheet, table=TABLE):
    for cells in [table.columns.to_list(), *table.to_numpy().tolist()]:
        sheet.append(cells)
    return sheet


def saved(folder, change=None, table=TABLE):
    book = openpyxl.Workbook()
    sheet = fill(book.active, table)
    if change:
        change(sheet)
    book.save(path := folder / "cohort.xlsx")
    return path


def rewritten(path, part, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[part], times = re.subn(old, new, parts[part])
    assert times
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def put(**cells):
    return lambda sheet: [sheet.__setitem__(*item) for item in cells.items()]


def titled(sheet):
    sheet.move_range("A1:F61", rows=4, cols=2)
    sheet["C2"] = "Trial extract"
    sheet.merge_cells("C2:H2")
    sheet.insert_rows(20, 2)
    sheet.row_dimensions[20].hidden = True


def with_other_sheets(sheet):
    fill(sheet.parent.create_sheet("Notes", 0), pd.DataFrame({"note": ["age is in years"]}))
    fill(sheet.parent.create_sheet("Old"), TABLE[:30]).sheet_state = "hidden"
    sheet.parent.create_sheet("Empty")


def unsound_elsewhere(sheet):
    put(B3="#DIV/0!", B4="=1+1", G9="check this")(sheet)
    sheet.merge_cells("B10:B12")
    sheet.column_dimensions["D"].hidden = True


def with_two_header_rows(sheet):
    sheet.insert_rows(2)
    put(D1="Baseline", E1=None, D2="age", E2="sex")(sheet)
    for cells in ("A1:A2", "B1:B2", "C1:C2", "D1:E1", "F1:F2"):
        sheet.merge_cells(cells)


SAME = {
    "a merged header": with_two_header_rows,
    "rows numbered by a formula": put(G1="row", **{f"G{row}": f"=MAX(G$1:G{row - 1})+1" for row in range(2, 62)}),
    "clean": None,
    "titles, margins and blank rows": titled,
    "other sheets": with_other_sheets,
    "unsound elsewhere": unsound_elsewhere,
    "some numbers as text": put(D2=f" {TABLE['age'][0]}", A2=str(TABLE["y"][0]).replace(".", ",")),
    "true and false": put(C2=bool(TABLE["a"][0]), C3="yes" if TABLE["a"][1] else "no"),
    "a far cell with only a format": lambda sheet: setattr(sheet["XFD1048576"], "number_format", "0.0"),
}
REFUSED = {
    r'"#DIV/0!" in row 2 \(sheet row 3\)': put(D3="#DIV/0!"),
    '"site" has the spreadsheet error "#REF!"': put(F3="#REF!"),
    "never worked out": put(D3="=20+20"),
    "Row 62 .* only formulas": put(A62="=A2", C62="=C2"),
    'Row 62 .* the sum of "age"': put(D62=int(TABLE["age"].sum())),
    "Unmerge the cells": lambda sheet: sheet.merge_cells("F3:F5"),
    "1 hidden row, from row 7": lambda sheet: setattr(sheet.row_dimensions[7], "hidden", True),
    'Row 63 of sheet "Sheet" .* begins "Total"': put(A63="Total:", D63=3000),
    "Row 62 .* sums up its column": put(B62="=SUM(B2:B61)", D62=50),
    'Row 64 .* holds only "Source: the registry"': put(A64="Source: the registry"),
    '"age" holds numbers, but has "2024-05-01"': put(D3=datetime.date(2024, 5, 1)),
    '"1.234" on sheet row 3': put(D3="1.234"),
    'on each of the sheets "Sheet" and "Copy"': lambda sheet: fill(sheet.parent.create_sheet("Copy"), TABLE[:30]),
    "too large: .* span 17,179,869,184 cells": put(XFD1048576="stray"),
    "a header and no rows": lambda sheet: sheet.delete_rows(2, 60),
}


@pytest.mark.parametrize("form", SAME)
def test_the_answer_is_that_of_the_clean_table(tmp_path, form):
    path = saved(tmp_path, SAME[form])
    assert_same(run(path, "gformula"), CLEAN, 0)
    assert_same(run(pb.read(path), "gformula"), CLEAN, 0)


@pytest.mark.parametrize("cause", REFUSED)
def test_an_unsound_sheet_is_refused_with_its_cause(tmp_path, cause):
    path = saved(tmp_path, REFUSED[cause])
    with pytest.raises(pb.DataError, match=cause):
        run(path, "gformula")
    with pytest.raises(pb.DataError):
        run(pb.read(path), "gformula")


def test_a_sheet_may_be_named(tmp_path):
    path = saved(tmp_path, lambda sheet: fill(sheet.parent.create_sheet("Copy"), TABLE[:40]))
    assert_same(run(path, "gformula", sheet="copy"), run(TABLE[:40], "gformula"), 0)
    assert len(pb.read(path, sheet="Copy")) == 40
    study = simulate(path, "gformula", {"sheet": "Copy"}, outcome_model="a + age", treatment_model="age")
    assert len(study.data(0)) == 40
    with pytest.raises(pb.DataError, match='no sheet "Cpy"'):
        pb.read(path, sheet="Cpy")
    with pytest.raises(pb.DataError, match="not a workbook"):
        pb.read(tmp_path / "cohort.csv", sheet="Copy")


def test_formulas_give_their_stored_results_unless_those_are_placeholders(tmp_path):
    def with_result(result):
        path = saved(tmp_path, put(D2="=20+20"))
        return pb.read(rewritten(path, "xl/worksheets/sheet1.xml", rb"</f><v ?(/>|></v>)", b"</f><v>%d</v>" % result))

    assert with_result(40)["age"][0] == 40
    assert with_result(0)["age"][0] == "#UNCALCULATED!"
    path = rewritten(tmp_path / "cohort.xlsx", "xl/workbook.xml", b'fullCalcOnLoad="1"', b"")
    assert pb.read(path)["age"][0] == 0


def test_gaps_and_dates(tmp_path):
    table = pd.DataFrame({"id": [1, 2, 3], "x": [1.5, "#N/A", "."], "day": [datetime.date(2010, 3, 25), None, "NA"]})
    found = pb.read(saved(tmp_path, table=table))
    np.testing.assert_array_equal(found["x"], [1.5, np.nan, np.nan])
    assert found["day"].to_list() == [pd.Timestamp("2010-03-25"), pd.NaT, pd.NaT]


def test_dates_that_excel_converted_only_in_part_are_refused(tmp_path):
    days = pd.date_range("2011-01-01", periods=60, freq="5D")
    misread = [datetime.date(day.year, day.day, day.month) if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days]
    path = saved(tmp_path, table=TABLE.assign(entry=datetime.date(2010, 12, 1), exit=misread))
    with pytest.raises(pb.DataError, match="may have been swapped"):
        run(path, "unadjusted", outcome={"entry": "entry", "exit": "exit", "event": "event", "horizon": 100})


@pytest.mark.parametrize(
    ("part", "old", "new", "cause"),
    [
        ("xl/worksheets/sheet1.xml", b"<sheetData>", b"<sheetData>" + b" " * 51_000_000, "it unpacks to"),
        ("xl/worksheets/sheet1.xml", b"</sheetData>", b"", "cannot be read as an Excel workbook"),
    ],
    ids=["packed", "broken"],
)
def test_a_damaged_or_inflated_package_is_refused(tmp_path, part, old, new, cause):
    with pytest.raises(pb.DataError, match=cause):
        pb.read(rewritten(saved(tmp_path), part, old, new))


def test_declared_sizes_are_not_believed(tmp_path):
    path = rewritten(saved(tmp_path), "xl/worksheets/sheet1.xml", b'ref="A1:F61"', b'ref="A1:XFD1048576"')
    assert pb.read(path).shape == TABLE.shape
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/sharedStrings.xml", '<sst uniqueCount="4000000000000"></sst>')
    with pytest.raises(pb.DataError, match="more texts than it holds"):
        pb.read(path)


def calculated(path):
    """As Excel would save it, with a result for each formula."""
    return rewritten(path, "xl/worksheets/sheet1.xml", rb"</f><v ?(/>|></v>)", b"</f><v>1</v>")


@pytest.mark.parametrize(
    "formula",
    [
        "=MAX(T[age])",
        "=SUBTOTAL(101,[age])",
        "=AVERAGE(Sheet!{0}2:{0}61)",
        "=ROUND(_xlfn.STDEV.S('Sheet'!${0}$2:${0}$61),1)",
        "=QUARTILE({0}2:{0}61,3)",
        '=COUNTIF({0}:{0},">0")/60',
        "=MEDIAN(ages)",
        "=CORREL(A2:A61,B2:B61)",
    ],
)
def test_an_unlabelled_row_of_summary_formulas_is_refused(tmp_path, formula):
    path = saved(tmp_path, put(**{f"{letter}62": formula.format(letter) for letter in "ACDE"}))
    with pytest.raises(pb.DataError, match=r"Row 62 .* is a summary row"):
        run(path, "gformula")
    with pytest.raises(pb.DataError, match=r"Row 62 .* is a summary row"):
        run(calculated(path), "gformula")


@pytest.mark.parametrize(
    "cells",
    [
        {"I2": 3, "I3": 4, "I4": "=SUM(I2:I3)"},
        {"I1": "Budget", "I2": 3, "I3": 4, "H4": "Total", "I4": "=SUM(I2:I3)"},
        {"H5": "Mean age", "I5": "=AVERAGE(D2:D61)", "H64": "Total", "I64": "=SUM(D2:D61)"},
        {"G1": "centred"} | {f"G{row}": f"=D{row}-AVERAGE(D$2:D$61)" for row in range(2, 62)},
        {"G1": "x", "G2": "=T[[#This Row],[age]]", "G3": "=VLOOKUP(D3,G10:H20,2)"}
        | {f"G{row}": 1 for row in range(4, 62)},
    ],
    ids=["beside", "headed", "labelled", "in every row", "of one row"],
)
def test_workings_beside_the_table_leave_its_rows_alone(tmp_path, cells):
    path = calculated(saved(tmp_path, put(**cells)))
    assert_same(run(path, "gformula"), CLEAN, 0)
    assert_same(run(pb.read(path), "gformula"), CLEAN, 0)


def test_a_running_total_that_is_stored_once_for_its_column_is_no_summary(tmp_path):
    cells = {f"G{row}": "=SHARED" for row in range(4, 62)} | {"G1": "n", "G2": 1, "G3": "=MAX(G$1:G2)+1"}
    path, part = calculated(saved(tmp_path, put(**cells))), "xl/worksheets/sheet1.xml"
    rewritten(path, part, b"<f>MAX", b'<f t="shared" ref="G3:G61" si="0">MAX')
    assert_same(run(rewritten(path, part, b"<f>SHARED</f>", b'<f t="shared" si="0"/>'), "gformula"), CLEAN, 0)
