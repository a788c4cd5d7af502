"""What `estimate` returns."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from paribus.api.frames import frame_of, patterns_frame, traces_frame
from paribus.core.records import (
    ArmSummary,
    CurvePoint,
    Estimate,
    FollowUpSummary,
    PooledEstimate,
    Records,
    ShiftedEstimate,
)
from paribus.core.wording import printable
from paribus.estimation.findings import Compared, Findings
from paribus.report.terminal import Setting, describe, render
from paribus.spec.plan import Plan


class Result:
    """The estimates of each analysis, with what is needed to judge and to repeat them."""

    def __init__(
        self,
        plan: Plan,
        setting: Setting,
        findings: Mapping[str, Findings],
        compared: Mapping[str, Compared],
        index: pd.Index,
    ) -> None:
        self.plan = plan
        """The plan with every default filled in. `estimate(data, result.plan)` gives the same numbers."""
        self._setting = setting
        self._findings = findings
        self._compared = compared
        self._index = index

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each analysis, measure, horizon and contrast. For a ratio, `se` is that of its logarithm."""
        return frame_of(self._estimates(), Estimate)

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
        return frame_of(self._overlap(), ArmSummary, "bounded")

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each arm's risk and their difference at each time, with pointwise limits and a simultaneous band."""
        return frame_of(self._curves(), CurvePoint)

    @cached_property
    def follow_up(self) -> pd.DataFrame:
        """For each analysis, time and arm: the events, the censored and the number still at risk."""
        return frame_of(self._follow_up(), FollowUpSummary)

    @cached_property
    def patterns(self) -> pd.DataFrame:
        """Each set of variables that some rows lack, with the number of those rows."""
        return patterns_frame(self._setting.patterns)

    @cached_property
    def pooling(self) -> pd.DataFrame:
        """For each estimate from imputed data: the fraction of missing information and the Monte Carlo error."""
        return frame_of(self._pooling(), PooledEstimate)

    @cached_property
    def traces(self) -> pd.DataFrame:
        """The mean and SD of each variable's imputed values, in each iteration of each data set's chain."""
        columns = ["analysis", "dataset", "iteration", "variable", "mean", "sd"]
        frames = [traces_frame(one.traces).assign(analysis=name) for name, one in self._findings.items() if one.traces]
        return pd.concat(frames, ignore_index=True)[columns] if frames else pd.DataFrame(columns=columns)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """The difference at each shift that the search for a tipping point tried."""
        return frame_of(self._sensitivity(), ShiftedEstimate)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """The differences under the nine methods of `missing = "all"`, with the rows used and the time taken."""
        return frame_of(self._comparison(), Estimate, "method", "seconds")

    @cached_property
    def learners(self) -> pd.DataFrame:
        """Each learner's cross-validated risk and its weight in the ensemble."""
        columns = ["analysis", "model", "measure", "time", "learner", "risk", "weight"]
        return pd.DataFrame(self._learners(), columns=columns).astype({"time": float, "risk": float, "weight": float})

    @cached_property
    def rows(self) -> pd.DataFrame:
        """For each analysis, each row's score, weight and pseudo-observations, in the data's order and index."""
        frames = []
        for name, findings in self._findings.items():
            rows, everyone = findings.evidence.rows, range(len(self._index))
            pseudo = {f"pseudo_{key.name}_{key.time:.10g}": values for key, values in rows.pseudo_observations.items()}
            score = np.nan if rows.score is None else rows.score
            frame = pd.DataFrame({"score": score, "weight": rows.weight, **pseudo}, rows.places).reindex(everyone)
            frame.insert(0, "used", frame["weight"].notna())
            frame.insert(0, "analysis", name)
            frames.append(frame.set_axis(self._index))
        return pd.concat(frames)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. It holds no person's row."""
        return {
            "question": describe(self._setting),
            "estimates": self._estimates(),
            "notes": self.notes,
            "overlap": self._overlap(),
            "follow_up": self._follow_up(),
            "curves": self._curves(),
            "patterns": [{"missing": list(one.missing), "rows": one.rows} for one in self._setting.patterns],
            "pooling": self._pooling(),
            "sensitivity": self._sensitivity(),
            "comparison": self._comparison(),
            "learners": self._learners(),
            "seed": self.plan.seed,
            "plan": self.plan.to_dict(),
            "version": version("paribus"),
        }

    def __repr__(self) -> str:
        return render(self._setting, self._findings, self._compared)

    def _estimates(self) -> Records:
        return self._records(lambda findings: findings.estimates)

    def _curves(self) -> Records:
        return self._records(lambda findings: findings.curves)

    def _follow_up(self) -> Records:
        return self._records(lambda findings: findings.evidence.follow_up)

    def _pooling(self) -> Records:
        return self._records(lambda findings: findings.pooling)

    def _sensitivity(self) -> Records:
        return self._records(lambda findings: findings.sensitivity)

    def _comparison(self) -> Records:
        return [
            row | {"method": one.method, "seconds": one.seconds}
            for row in self._estimates()
            if row["contrast"] == "difference" and (one := self._compared.get(row["analysis"]))
        ]

    def _records(self, rows_of: Callable[[Findings], Sequence[object]]) -> Records:
        return [{"analysis": name, **vars(row)} for name, one in self._findings.items() for row in rows_of(one)]

    def _overlap(self) -> Records:
        return [
            {"analysis": name, **vars(arm), "bounded": one.evidence.bounded}
            for name, one in self._findings.items()
            for arm in one.evidence.arms
        ]

    def _learners(self) -> Records:
        return [
            {"analysis": name, "model": key, "measure": measure and measure.name, "time": measure and measure.time}
            | {"learner": record.learner, "risk": record.risk, "weight": record.weight}
            for name, one in self._findings.items()
            for (key, measure), records in one.evidence.learners.items()
            for record in records
        ]
