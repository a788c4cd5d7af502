"""What `estimate` returns."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from paribus.core.wording import printable
from paribus.estimation.findings import Findings
from paribus.report.terminal import Setting, describe, render
from paribus.spec.plan import Plan

Records = list[dict[str, Any]]


class Result:
    """The estimates of each analysis, with what is needed to judge and to repeat them."""

    def __init__(self, plan: Plan, setting: Setting, findings: Mapping[str, Findings], index: pd.Index) -> None:
        self.plan = plan
        """The plan with every default filled in. `estimate(data, result.plan)` gives the same numbers."""
        self._setting = setting
        self._findings = findings
        self._index = index

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each analysis and contrast. For a ratio, `se` is that of its logarithm."""
        return _frame(self._estimates(), ["time", "estimate", "se", "lower", "upper", "p_value"])

    @cached_property
    def notes(self) -> list[str]:
        """All that was left out, bounded or assumed. With several analyses, a note begins with its name."""
        several = len(self._findings) > 1
        return self._setting.notes + [
            f"{printable(name)}: {note}" if several else note
            for name, one in self._findings.items()
            for note in one.notes
        ]

    @cached_property
    def overlap(self) -> pd.DataFrame:
        """For each analysis and arm: rows, events, the effective size and the range of the propensity score."""
        return _frame(self._overlap(), ["events", "lowest_score", "highest_score"])

    @cached_property
    def learners(self) -> pd.DataFrame:
        """Each learner's cross-validated risk and its weight in the ensemble."""
        columns = ["analysis", "model", "learner", "risk", "weight"]
        return pd.DataFrame(self._learners(), columns=columns).astype({"risk": float, "weight": float})

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Each row's propensity score and weight, in the order and with the index of the data, for each analysis."""
        frames = []
        for name, findings in self._findings.items():
            used = np.zeros(len(self._index), bool)
            score, weight = np.full((2, len(self._index)), np.nan)
            used[findings.rows], weight[findings.rows] = True, findings.weight
            if findings.score is not None:
                score[findings.rows] = findings.score
            frames.append(pd.DataFrame({"analysis": name, "used": used, "score": score, "weight": weight}, self._index))
        return pd.concat(frames)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. It holds no person's row."""
        return {
            "question": describe(self._setting),
            "estimates": self._estimates(),
            "notes": self.notes,
            "overlap": self._overlap(),
            "learners": self._learners(),
            "seed": self.plan.seed,
            "plan": self.plan.to_dict(),
            "version": version("paribus"),
        }

    def __repr__(self) -> str:
        return render(self._setting, self._findings)

    def _estimates(self) -> Records:
        return [{"analysis": name, **asdict(row)} for name, one in self._findings.items() for row in one.estimates]

    def _overlap(self) -> Records:
        return [
            {"analysis": name, **asdict(arm), "bounded": one.bounded}
            for name, one in self._findings.items()
            for arm in one.arms
        ]

    def _learners(self) -> Records:
        return [
            {"analysis": name, "model": key, "learner": record.learner, "risk": record.risk, "weight": record.weight}
            for name, one in self._findings.items()
            for key, records in one.learners.items()
            for record in records
        ]


def _frame(records: Records, may_be_null: list[str]) -> pd.DataFrame:
    return pd.DataFrame(records).astype(dict.fromkeys(may_be_null, float))
