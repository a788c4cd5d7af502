"""A folder that version 0.1.0 wrote opens whole, and its report gives nobody away."""

import json
from pathlib import Path

import pytest

import paribus as pb
from paribus.core.notes import Disclosure
from paribus.simulation.migration import migrated_note

FOLDER = Path(__file__).with_name("folder_from_0.1.0")
STORED = json.loads((FOLDER / "study.json").read_text())


def test_it_opens_whole():
    study = pb.open_study(FOLDER)
    assert study.notes[:-1] == STORED["notes"]
    assert study.failures["failure"].tolist() == [
        "FileNotFoundError: [Errno 2] No such file or directory: '/trial/models/fit.pkl'"
    ]
    assert {
        key: study.to_dict()[key] for key in ("question", "plan", "correlations", "rates")
    }.items() <= STORED.items()
    stored = [row[2] for path in sorted(FOLDER.glob("chunks/*")) for row in json.loads(path.read_text())["rows"]]
    assert study.replicates["estimate"].dropna().tolist() == stored


def test_its_report_and_export_name_no_value_level_or_folder(tmp_path):
    study = pb.open_study(FOLDER)
    files = [study.report(tmp_path / "report.html"), *study.export(tmp_path / "tables").iterdir()]
    text = "".join(path.read_text(encoding="utf-8") for path in files)
    assert [secret for secret in ("19.317", "81.773", "herbal", "ward 4", "/trial", "models/") if secret in text] == []
    assert "has 999 far from its other values" in text
    strict = study.export(tmp_path / "tables", min_count=5) / "paribus-simulation.json"
    assert '"sex" (fewer than 5) were imputed' in json.loads(strict.read_text())["notes"][2]


@pytest.mark.parametrize(
    ("text", "passed_on"),
    [
        (
            '"crude" has no bias term: The horizon 50 is past the last follow-up, which is at 6.25 in the control arm '
            "(censored) and 5.5 in the treated arm (an event).",
            '"crude" has no bias term: The horizon 50 is past the last follow-up.',
        ),
        ("No row has the event by the horizon 1; the first is at 2.75.", "No row has the event by the horizon 1."),
        (
            'The control arm has no observed outcome with "site" at "ward 4" (1,200 rows), which is 6.0% of the '
            "population.",
            'The control arm has no observed outcome with "site" at a level (1,200 rows), which is a part of the '
            "population.",
        ),
        ("It leaves out a:site[ward 4], which", "It leaves out a:site[a level], which"),
        (r"C:\trial\models\fit.csv cannot be read in mg/dL.", "fit.csv cannot be read in mg/dL."),
        (
            "The learner tree failed and was left out of the simulation's outcome_model: 81.7 is bad.",
            "The learner tree failed and was left out of the simulation's outcome_model (its message is withheld)",
        ),
    ],
)
def test_each_kind_of_text(text, passed_on):
    note = migrated_note(text, STORED)
    assert (str(note), note.text(Disclosure())) == (text, passed_on)
