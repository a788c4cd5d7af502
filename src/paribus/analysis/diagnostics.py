"""The tables that no estimate depends on. Each is computed only when it is asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paribus.analysis.result import AnalysisResult
from paribus.cohort.cohort import Cohort
from paribus.core.cached import cached_property
from paribus.core.records import Records
from paribus.diagnostics.balance import BALANCE, SCORE_BINS, Balance, compare_arms
from paribus.diagnostics.baseline import Orders, baseline_of
from paribus.diagnostics.flow import flow_of
from paribus.diagnostics.unmeasured import EValue, e_values_of
from paribus.spec.analysis import Analysis

_MOST_BINS = 30


@dataclass(frozen=True)
class Diagnostics:
    """Of one analysis of one outcome."""

    name: str
    cohort: Cohort  # With that outcome alone. Its arrays are copies, which no change to the user's table reaches.
    result: AnalysisResult
    in_table: int
    orders: Orders = field(default_factory=dict)

    @property
    def outcome(self) -> str:
        return self.cohort.outcome.name

    @property
    def analysis(self) -> Analysis:
        """As it ran, with every default resolved."""
        return self.result.fit.analysis.plan

    @property
    def used(self) -> Cohort:
        return self.cohort.at(self.result.fit.rows.places)

    @property
    def at_start(self) -> dict[str, int]:
        """Each arm's observed outcomes, by its label."""
        treatment, arms = self.cohort.treatment, self.result.fit.arms
        return {treatment.labels[place]: arm.outcomes for place, arm in zip(treatment.order, arms, strict=True)}

    def flow(self) -> Records:
        fit = self.result.fit
        return flow_of(self.cohort, fit.analysis.missing, fit.size, fit.arms, self._balance.outcomes, self.in_table)

    def e_values(self) -> list[EValue]:
        return e_values_of(self.result.estimates, self.used)

    def baseline(self, in_total: bool = False) -> Records:
        return baseline_of(self.used, self.cohort, self.orders, in_total)

    def balance(self) -> Records:
        control, *others = self.cohort.treatment.labels
        return [
            {"variable": variable, "level": level, "arm": arm, "reference": control}
            | dict(zip(BALANCE, numbers, strict=True))
            for arm, against_control in zip(others, self._balance.balance, strict=True)
            for (variable, level), numbers in zip(self._balance.terms, against_control, strict=True)
        ]

    def scores(self) -> Iterator[dict[str, Any]]:
        """In round bins, so that no edge is anyone's score."""
        if (scores := self._balance.scores) is None:
            return
        treatment = self.cohort.treatment
        for of in treatment.order[: len(scores)]:
            shares = scores[of if len(scores) > 1 else 0]
            first, last = np.flatnonzero(shares[0].sum(axis=0))[[0, -1]]
            width = next(width for width in (1, 2, 5, 10, 20, 25, 50) if last // width - first // width < _MOST_BINS)
            before, after, people = shares.reshape(3, treatment.arms, -1, width).sum(axis=3)
            yield from (
                {"arm": treatment.names[arm], "probability_of": treatment.names[of]}
                | {"lower": place * width / SCORE_BINS, "upper": (place + 1) * width / SCORE_BINS}
                | {"before": before[arm, place], "after": after[arm, place], "people": people[arm, place]}
                for arm in treatment.order
                for place in range(first // width, last // width + 1)
            )

    def learners(self) -> Records:
        return [
            {"model": key, "measure": measure and measure.name, "time": measure and measure.time}
            | {"learner": record.learner, "risk": record.risk, "weight": record.weight}
            for (key, measure), records in self.result.fit.learners.items()
            for record in records
        ]

    @cached_property
    def _balance(self) -> Balance:
        fit = self.result.fit
        return fit.balance or compare_arms(
            self.used, self.cohort.confounders, fit.rows.weight, fit.rows.propensity, fit.analysis
        )
