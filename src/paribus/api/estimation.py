"""Estimate a causal effect."""

import secrets
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from paribus.api.result import Result
from paribus.core.errors import DataError, PlanError
from paribus.core.parallel import Workers
from paribus.data.cohort import read_cohort
from paribus.data.delimited import read_delimited
from paribus.estimation.findings import analyse
from paribus.report.progress import reporting
from paribus.report.terminal import Setting
from paribus.spec.analysis import Analysis
from paribus.spec.plan import DEFAULT_NAME, Plan, read_plan
from paribus.spec.question import Question

Analyses = Analysis | Mapping[str, Analysis]


def estimate(
    data: pd.DataFrame | str | Path | Plan,
    question: Question | Plan | None = None,
    analyses: Analyses | None = None,
    *,
    seed: int | None = None,
    workers: int | None = None,
    progress: bool = True,
) -> Result:
    """Estimate the effect of the question's treatment on its outcome.

    Args:
        data: A DataFrame, which is never changed, or the path of a delimited text file. A plan that names its
            data, or its path, may be given alone.
        question: The question, or a plan that holds the question, the analyses and a seed.
        analyses: One analysis, or several by name. The default is cross-fitted TMLE with a Super Learner.
        seed: Fixes every random choice. With none, one is drawn and kept in `result.plan`.
        workers: The cores to use, all by default. The numbers do not depend on it.
        progress: Whether to show progress on standard error.

    Raises:
        ParibusError: The plan or the data cannot give a sound answer. The message says what to do.
    """
    plan = _plan(data, question, analyses, seed)
    asked = plan.question
    frame = data if plan.data is None else read_delimited(plan.data, asked.columns, asked.coded)
    if not isinstance(frame, pd.DataFrame):
        raise DataError(
            f"There are no data in a {type(frame).__name__}.\n"
            'Give a pandas DataFrame or a path; in a plan, put data = "cohort.csv" at the top.'
        )
    assert plan.seed is not None
    notes: list[str] = []
    cohort = read_cohort(frame, plan.question, notes)
    with reporting(progress) as tracker:
        findings = analyse(cohort, plan.analysis, plan.seed, Workers.up_to(workers, tracker))
    resolved = plan.model_copy(update={"analysis": {name: one.evidence.analysis for name, one in findings.items()}})
    setting = Setting(plan.question, cohort.arms, cohort.events, len(frame), plan.seed, notes)
    return Result(resolved, setting, findings, frame.index)


def read(path: str | Path) -> pd.DataFrame:
    """Read a delimited text file. In a column of numbers, any other cell is kept as its text."""
    if not isinstance(path, str | Path):
        raise DataError(f"A {type(path).__name__} is not a path.\nGive the path of a delimited text file.")
    return read_delimited(Path(path)).reset_index(drop=True)


def _plan(data: object, question: Question | Plan | None, analyses: Analyses | None, seed: int | None) -> Plan:
    path = Path(data) if isinstance(data, str | Path) else None
    if path and path.suffix.lower() == ".toml" and question is None:
        data = read_plan(path)
    if isinstance(data, Plan) and question is None:
        question, path = data, data.data
    if isinstance(question, Plan):
        if analyses is not None:
            raise PlanError("A plan holds its own analyses.\nGive plan.question with other analyses.")
        analyses, seed = question.analysis, question.seed if seed is None else seed
        question = question.question
    if not isinstance(question, Question):
        raise PlanError("There is no question.\nGive paribus.Question(outcome=..., treatment=..., confounders=[...]).")
    if analyses is None or isinstance(analyses, Analysis):
        analyses = {DEFAULT_NAME: analyses or Analysis()}
    seed = secrets.randbelow(10**9) if seed is None else seed
    return Plan(data=path and path.absolute(), seed=seed, question=question, analysis=analyses)
