"""What `estimate` returns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from paribus.analysis.analyses import Compared
from paribus.analysis.crude import crude_of
from paribus.analysis.diagnostics import Diagnostics
from paribus.api.frames import frame_of, frame_with, patterns_frame, rows_frame, traces_frame
from paribus.api.reported import Reported
from paribus.cohort.export import fingerprint_of
from paribus.core.cached import cached_property
from paribus.core.errors import PlanError
from paribus.core.notes import Disclosure, Note
from paribus.core.records import (
    ArmSummary,
    CurvePoint,
    Estimate,
    FollowUpSummary,
    JointTest,
    PooledEstimate,
    Records,
    SeedError,
    ShiftedEstimate,
)
from paribus.core.wording import listing, printable, quote
from paribus.diagnostics.balance import BALANCE
from paribus.diagnostics.baseline import BASELINE, FEWEST_TO_SUMMARISE
from paribus.diagnostics.census import Census
from paribus.diagnostics.flow import FLOW, arm_columns
from paribus.diagnostics.unmeasured import EValue
from paribus.report import result_summary
from paribus.report.blocks import Block, Document
from paribus.report.by_outcome import Part, in_readable_units, leading, main_analysis, notes_by_analysis, parts_of
from paribus.report.display import Display
from paribus.report.naming import by_comparison, keys_to_name
from paribus.report.provenance import versions
from paribus.report.redaction import Redacted, redacted, traceable
from paribus.report.setting import Setting, describe
from paribus.report.terminal import PRINTED_TABLES, render_result
from paribus.spec.plan import Plan

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(Reported):
    """The estimates of each analysis, with what is needed to judge and to repeat them.

    A plot that takes an `analysis` and an `outcome` draws the first that has one, unless others are named.
    """

    _JOB = "estimate"

    def __init__(
        self,
        plan: Plan,
        settings: Sequence[Setting],
        runs: Sequence[Diagnostics],
        census: Census,
        compared: Mapping[str, Compared],
        index: pd.Index,
    ) -> None:
        self.plan = plan
        """The plan with its defaults filled in. `estimate(data, result.plan)` gives the same numbers."""
        self._settings = settings  # One for each outcome.
        self._runs = runs  # One for each outcome and analysis.
        self._census = census
        self._versions = versions()
        self._compared = compared
        self._index = index

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each outcome, analysis, level, measure, horizon and contrast. A ratio's `se` is of its log."""
        return frame_of(self._estimates(), Estimate)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Wald tests that three or more arms are equal, that subgroups have one effect, and of proportional hazards."""
        return frame_of(self._records(lambda run: run.result.tests), JointTest)

    @cached_property
    def notes(self) -> list[str]:
        """All that was left out, bounded or assumed. A note names its analysis and outcome, if there are several."""
        return list(map(str, _notes(self._settings[0], self._own_notes())))

    @cached_property
    def overlap(self) -> pd.DataFrame:
        """For each arm: rows, events, the effective sample size and the range of the propensity score."""
        return frame_of(self._records(lambda run: run.result.fit.arms), ArmSummary)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each arm's risk and the differences at each time, with pointwise limits and a simultaneous band."""
        return frame_of(self._records(lambda run: run.result.curves), CurvePoint)

    @cached_property
    def follow_up(self) -> pd.DataFrame:
        """For each time and arm: events, censored, at risk and person-time; and the arm's median follow-up."""
        return frame_of(self._records(lambda run: run.result.fit.follow_up), FollowUpSummary)

    @cached_property
    def patterns(self) -> pd.DataFrame:
        """Each set of variables that some rows lack, with the number of those rows."""
        return patterns_frame(self._settings[0].patterns)

    @cached_property
    def pooling(self) -> pd.DataFrame:
        """For each estimate from imputed data: the fraction of missing information and the Monte Carlo error."""
        return frame_of(self._records(lambda run: run.result.pooling), PooledEstimate)

    @cached_property
    def seed_error(self) -> pd.DataFrame:
        """For each estimate from several splits into folds or from imputed data: its SD over seeds."""
        return frame_of(self._records(lambda run: run.result.seed_errors), SeedError)

    @cached_property
    def traces(self) -> pd.DataFrame:
        """The mean and SD of each variable's imputed values, in each iteration of each data set's chain."""
        columns = ["analysis", "dataset", "iteration", "variable", "mean", "sd"]
        shared = {run.name: run.result.traces for run in self._runs}  # The outcomes share the imputations.
        frames = [traces_frame(traces).assign(analysis=name) for name, traces in shared.items() if traces]
        return pd.concat(frames, ignore_index=True)[columns] if frames else pd.DataFrame(columns=columns)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """The difference at each shift that the search for a tipping point tried."""
        return frame_of(self._records(lambda run: run.result.sensitivity), ShiftedEstimate)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """The differences under the nine methods of `missing = "all"`, with the rows used and the time taken."""
        columns = list(self.table.columns)
        after_n = columns.index("n") + 1
        columns[after_n:after_n] = ["method", "seconds"]
        return frame_with(self._comparison(), columns, list(self.table.select_dtypes(float).columns))

    @cached_property
    def learners(self) -> pd.DataFrame:
        """Each learner's cross-validated risk and its weight in the ensemble."""
        columns = ["model", "measure", "time", "learner", "risk", "weight"]
        return frame_with(self._records(Diagnostics.learners), columns, ["time", "risk", "weight"])

    @cached_property
    def rows(self) -> pd.DataFrame:
        """For each outcome and analysis, each row's scores, weight and pseudo-observations, in the data's order."""
        return rows_frame(self._runs, self._index)

    @cached_property
    def flow(self) -> pd.DataFrame:
        """The rows that remain at each step, in all and by arm."""
        by_arm = arm_columns(list(self._settings[0].labels)).values()
        return frame_with(self._records(Diagnostics.flow), [*FLOW, "outcome", *by_arm], [*FLOW[3:], *by_arm])

    @cached_property
    def baseline(self) -> pd.DataFrame:
        """Each confounder by arm, as it was recorded, in the rows of each analysis."""
        return frame_with(self._records(Diagnostics.baseline), BASELINE, BASELINE[5:])

    @cached_property
    def balance(self) -> pd.DataFrame:
        """Each confounder's standardised difference from the control, `before` and `after` weighting."""
        columns = ["variable", "level", *BALANCE, "outcome", "arm", "reference"]
        return frame_with(self._records(Diagnostics.balance), columns, BALANCE)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The share of each arm in each bin of the propensity score, `before` and `after` weighting."""
        return self._scores().drop(columns="people")

    @cached_property
    def e_values(self) -> pd.DataFrame:
        """How strong an unmeasured confounder must be to explain away each overall estimate, and its interval."""
        return frame_of(self._records(Diagnostics.e_values), EValue)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the question's columns as they were read. The order of the rows does not change it."""
        return fingerprint_of(self._census.cohort)

    def fine_curves(self, analysis: str | None = None, outcome: str | None = None) -> pd.DataFrame:
        """One analysis's `curves`. If the question gave too few times to draw, it has ten, from the same run."""
        lack = "curves", "Give the outcome as a time, an event and a horizon."
        run = self._run_of(self._of_one(self.curves, analysis, outcome, *lack))
        return frame_of(self._records(lambda one: one.result.fine_curves, [run]), CurvePoint)

    def plot_forest(self, outcome: str | None = None) -> "Figure":
        """Each overall difference and ratio, across the analyses, for every outcome unless one is named."""
        from paribus.report.plots.effects import forest

        table = self._where(in_readable_units(self.table, self._settings), outcome=outcome)
        return forest(self._display.table(table), self.plan.analysis, keys_to_name(self.table))

    def plot_subgroups(self, analysis: str | None = None, outcome: str | None = None) -> "Figure":
        """The first measure at the last horizon, overall and in each level, with the tests of interaction."""
        from paribus.report.plots.subgroups import subgroups

        lack = "subgroups", "Name subgroups in the question."
        run = self._run_of(self._of_one(self.table.dropna(subset="subgroup"), analysis, outcome, *lack))
        tables = in_readable_units(self.table, self._settings), self.tests
        table, tests = (self._where(one, analysis=run.name, outcome=run.outcome) for one in tables)
        return subgroups(self._display.table(table), self._display.table(tests), run.analysis)

    def plot_overlap(self, analysis: str | None = None, outcome: str | None = None) -> "Figure":
        """The propensity score in each arm."""
        from paribus.report.plots.adjustment import overlap

        lack = "propensity score", "Use an estimator such as iptw or tmle."
        scores = self._display.table(self._of_one(self.scores, analysis, outcome, *lack))
        return overlap(scores, self._display.setting(self._settings[0]))

    def plot_balance(self, analysis: str | None = None, outcome: str | None = None) -> "Figure":
        """The standardised differences, before and after weighting."""
        from paribus.report.plots.adjustment import balance

        table = self._of_one(self.balance, analysis, outcome, "balance", "Name confounders in the question.")
        return balance(by_comparison(self._display.table(table)))

    def plot_learners(self, analysis: str | None = None, outcome: str | None = None) -> "Figure":
        """The Super Learner's weights."""
        from paribus.report.plots.adjustment import learners

        lack = "Super Learner", "Give a model as a list of learners."
        return learners(self._display.table(self._of_one(self.learners, analysis, outcome, *lack)))

    def plot_patterns(self) -> "Figure":
        """The commonest patterns of missing data."""
        from paribus.report.plots.missing_values import patterns

        if not any(self.patterns["missing"]):
            raise PlanError(
                "The question's columns have no missing values.\nIf a value stands for one, name it in missing_codes."
            )
        return patterns(self._display.table(self.patterns))

    def plot_traces(self, analysis: str | None = None) -> "Figure":
        """The chains of the imputation."""
        from paribus.report.plots.missing_values import traces

        lack = f"trace of a variable with {FEWEST_TO_SUMMARISE} missing values or more", 'Set missing = "impute".'
        table = self._of_one(traceable(self.traces, self._census.cohort), analysis, None, *lack)
        return traces(self._display.table(table))

    def plot_curves(self, analysis: str | None = None, outcome: str | None = None) -> "Figure":
        """The risks of `fine_curves`, with the numbers at risk."""
        from paribus.report.plots.effects import curves

        run = self._run_of(points := self.fine_curves(analysis, outcome))
        setting = next(one for one in self._settings if one.question.outcome_name == run.outcome)
        at_start = {self._display.arms[arm]: people for arm, people in run.at_start.items()}
        return curves(self._display.table(points), at_start, self._display.setting(setting))

    def plot_tipping_point(self, analysis: str | None = None) -> "Figure":
        """The difference as each arm's imputed outcomes are shifted."""
        from paribus.report.plots.effects import tipping_point

        lack = "tipping point", "Set tipping_point = true in imputation."
        shifts = self._of_one(self.sensitivity, analysis, None, *lack)
        run = self._run_of(shifts)
        return tipping_point(shifts, run.cohort.outcome.shift_unit, run.analysis.margin)

    def plot_e_values(self, analysis: str | None = None, outcome: str | None = None) -> "Figure":
        """The strengths of confounding that would explain away the last estimate in `e_values`."""
        from paribus.report.plots.effects import e_values

        lack = "E-value", "A trial needs none. Otherwise, see the notes for why a ratio is undefined."
        table = self._of_one(self.e_values, analysis, outcome, *lack)
        return e_values(self._display.table(table), keys_to_name(self.table))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. It holds no person's row."""
        return {
            "question": describe(*self._settings),
            "estimates": self._estimates(),
            "tests": self._records(lambda run: run.result.tests),
            "notes": self.notes,
            "overlap": self._records(lambda run: run.result.fit.arms),
            "follow_up": self._records(lambda run: run.result.fit.follow_up),
            "curves": self._records(lambda run: run.result.curves),
            "patterns": [{"missing": list(one.missing), "rows": one.rows} for one in self._settings[0].patterns],
            "pooling": self._records(lambda run: run.result.pooling),
            "seed_error": self._records(lambda run: run.result.seed_errors),
            "sensitivity": self._records(lambda run: run.result.sensitivity),
            "comparison": self._comparison(),
            "learners": self._records(Diagnostics.learners),
            "seed": self.plan.seed,
            "plan": self.plan.to_dict(),
            "version": self._versions["paribus"],
        }

    def __repr__(self) -> str:
        return render_result(self._parts(PRINTED_TABLES), self._own_notes(), self._compared)

    @cached_property
    def _display(self) -> Display:
        return Display(self._settings)

    @cached_property
    def _crude(self) -> list[Diagnostics]:
        """For Table 2. Its name is longer than any analysis's, and so differs from them."""
        main, name = main_analysis(self._runs), max((run.name for run in self._runs), key=len) + " (crude)"
        return [crude for run in self._runs if run.name == main and (crude := crude_of(run, name))]

    def _parts(self, tables: Sequence[str]) -> list[Part]:
        return parts_of(self._settings, self._runs, {name: getattr(self, name) for name in tables})

    def _own_notes(self) -> dict[str, list[Note]]:
        return notes_by_analysis((run, run.result.notes) for run in self._runs)

    def _where(self, table: pd.DataFrame, **names: str | None) -> pd.DataFrame:
        for key, name in ((key, name) for key, name in names.items() if name is not None):
            if name not in (known := self.table[key].unique().tolist()):
                raise PlanError(f"There is no {key} {quote(name)}.\nName {listing(map(quote, known), 'or')}.")
            table = table[table[key] == name]
        return table

    def _of_one(
        self, table: pd.DataFrame, analysis: str | None, outcome: str | None, what: str, advice: str
    ) -> pd.DataFrame:
        if (own := self._where(table, analysis=analysis, outcome=outcome)).empty:
            owner = "The result" if analysis is None else quote(analysis)
            raise PlanError(f"{owner} has no {what}{'' if outcome is None else f' for {quote(outcome)}'}.\n{advice}")
        return self._where(own, **{key: own[key].iloc[0] for key in ("analysis", "outcome") if key in own})

    def _run_of(self, rows: pd.DataFrame) -> Diagnostics:
        key = rows["analysis"].iloc[0], rows["outcome"].iloc[0]
        return next(run for run in self._runs if (run.name, run.outcome) == key)

    def _inputs(self) -> list[Path]:
        return [] if self.plan.data is None else [self.plan.data]

    def _redacted(self, disclosure: Disclosure) -> Redacted:
        plan = self.plan.to_dict() | ({} if self.plan.data is None else {"data": self.plan.data.name})
        tables = self._tables() | {"scores": self._scores()}
        runs = [*self._runs, *self._crude]
        tables["table"] = frame_of(self._records(lambda run: run.result.estimates, runs), Estimate)
        tables["overlap"] = frame_of(self._records(lambda run: run.result.fit.arms, runs), ArmSummary)
        tables["follow_up"] = frame_of(self._records(lambda run: run.result.fit.follow_up, runs), FollowUpSummary)
        return redacted(self._settings, self._runs, self._crude, self._census, tables, plan, disclosure)

    def _about(self, safe: Redacted) -> dict[str, Any]:
        notes = [note.text(safe.disclosure) for note in _notes(safe.settings[0], safe.notes)]
        about = {"question": describe(*safe.settings), "notes": notes, "plan": safe.plan}
        return about | {"fingerprint": self.fingerprint, "versions": self._versions}

    def _exported(self, disclosure: Disclosure) -> tuple[dict[str, Any], Mapping[str, pd.DataFrame]]:
        safe = self._redacted(disclosure)
        return self._about(safe), safe.tables

    def _summary(self) -> list[Block]:
        summary = result_summary.summary(self._parts(["table", "tests"]), main_analysis(self._runs))
        return [*summary, *result_summary.notes(self._settings[0], self._own_notes())]

    def _document(self, disclosure: Disclosure) -> Document:
        from paribus.report.material import Material
        from paribus.report.result_page import ResultPage

        safe, drawn = self._redacted(disclosure), leading(self._runs, self._compared)
        curves = [(run, self.fine_curves(run.name, run.outcome)) for run in drawn if run.result.curves]
        material = Material(safe, self._runs, main_analysis(self._runs), curves, self._compared, self._about(safe))
        return ResultPage(material).document()

    def _estimates(self) -> Records:
        return self._records(lambda run: run.result.estimates)

    def _comparison(self) -> Records:
        return [
            row | {"method": one.method, "seconds": one.seconds}
            for row in self._estimates()
            if row["contrast"] == "difference" and (one := self._compared.get(row["analysis"]))
        ]

    def _scores(self) -> pd.DataFrame:
        columns = ["arm", "lower", "upper", "before", "after", "outcome", "probability_of", "people"]
        return frame_with(self._records(Diagnostics.scores), columns)

    def _records(
        self, rows_of: Callable[[Diagnostics], Iterable[object]], runs: Sequence[Diagnostics] | None = None
    ) -> Records:
        return [
            {"analysis": run.name, **(row if isinstance(row, dict) else vars(row)), "outcome": run.outcome}
            for run in runs or self._runs
            for row in rows_of(run)
        ]


def _notes(setting: Setting, by_analysis: Mapping[str, list[Note]]) -> list[Note]:
    return setting.notes + [
        note.framed(f"{printable(name)}: ") if len(by_analysis) > 1 else note
        for name, notes in by_analysis.items()
        for note in notes
    ]
