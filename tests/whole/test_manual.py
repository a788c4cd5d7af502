"""The examples in the README and the manual run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import paribus as pb
from paribus.spec.support import DEFAULT_LIBRARY, LEARNERS

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(language):
    return [code for text in PAGES.values() for code in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


@pytest.fixture
def folder(tmp_path):
    pb.datasets.nhefs().to_csv(tmp_path / "cohort.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("code", blocks("python"), ids=lambda code: code.splitlines()[-1][:40])
def test_python_examples(code, capsys):
    exec(code, {})
    assert "primary" in capsys.readouterr().out


def test_the_example_plan(folder):
    (plan,) = blocks("toml")
    (folder / "plan.toml").write_text(plan)
    assert set(pb.estimate(pb.read_plan(folder / "plan.toml")).table["analysis"]) == {"primary", "weighting"}


def test_the_example_command(folder):
    (command,) = (code for code in blocks("sh") if code.startswith("paribus"))
    assert b"mean difference" in subprocess.check_output([sys.executable, "-m", *shlex.split(command)], cwd=folder)


def test_every_key_and_learner_is_documented():
    for name in [*pb.Question.model_fields, *pb.Analysis.model_fields, *LEARNERS]:
        assert f"`{name}`" in PAGES["plans.md"]
    for name in pb.TimeToEvent.model_fields:
        assert f"`{name}`" in PAGES["time-to-event.md"]
    for name in pb.Imputation.model_fields:
        assert f"`{name}`" in PAGES["missing-data.md"]
    for name in pb.Plasmode.model_fields:
        assert f"`{name}`" in PAGES["simulation.md"]
    assert str(list(DEFAULT_LIBRARY)).replace("'", '"') in PAGES["plans.md"]
