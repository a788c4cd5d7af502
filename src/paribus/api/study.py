"""What `simulate` returns."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from paribus.api.reported import Reported
from paribus.columns.numbers import as_text
from paribus.core.cached import cached_property
from paribus.core.errors import DataError, PlanError
from paribus.core.notes import Disclosure
from paribus.core.wording import listing, printable, quote
from paribus.diagnostics.census import without_rare_levels
from paribus.report.blocks import Block, Bullets, Document, Paragraph
from paribus.report.destination import stored_files
from paribus.report.naming import grouped, keys_to_name, quantity_title, records
from paribus.report.study_tables import estimand_of, size_sentences, summary
from paribus.report.terminal import render_study
from paribus.simulation.control_variates import controlled, differences_of
from paribus.simulation.judging import CELL, judge
from paribus.simulation.keys import (
    LAST_KEYS,
    QUANTITY_KEYS,
    Cell,
    Condition,
    as_columns,
    condition_of,
    in_first_condition,
)
from paribus.simulation.monte_carlo import monte_carlo_intervals
from paribus.simulation.performance import summarise
from paribus.simulation.redaction import redacted_chunk, redacted_study
from paribus.simulation.replicates import Job
from paribus.simulation.sample_size import SEARCH, power_curves, sample_sizes
from paribus.simulation.store import Store
from paribus.simulation.stored import Chunk, Compared, Confounding, StoredStudy, Use, Value
from paribus.simulation.table import as_table, cells_in
from paribus.simulation.verdict import verdict
from paribus.spec.question import Question

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TABLES = (
    *("performance", "judgements", "control_variates", "sample_size", "confounding"),
    *("standard_errors", "bias_terms", "correlations", "rates", "failures"),
)
_MOST_ERROR_TO_CORRECT = 0.05  # The Monte Carlo SE of a corrected SE, as a share of it.
_FEWEST_TO_CORRECT = 50


class Study(Reported):
    """Every replicate's estimates, and what they say of each analysis."""

    _JOB = "simulate"

    def __init__(
        self,
        stored: StoredStudy,
        chunks: list[Chunk],
        wanted: Mapping[Cell, int],
        files: Mapping[str, Path],
        jobs: Mapping[Condition, Job] | None = None,
    ) -> None:
        self._stored, self._chunks, self._wanted, self._jobs = stored, chunks, wanted, jobs
        self._files = files  # Those that are known of `data`, `outcome_data` and the folder `out`.
        self.seed: int = stored.plan["seed"]
        self.replicates: pd.DataFrame = self._used_for("verdict")
        """A row for each replicate and quantity. One that failed has the cause in `failure`."""

    def _used_for(self, use: Use) -> pd.DataFrame:
        conditions = {scenario.condition for scenario in self._stored.scenarios if use in scenario.uses}
        wanted = {cell: count for cell, count in self._wanted.items() if cell.condition in conditions}
        return as_table(self._stored, self._chunks, wanted or dict.fromkeys(self._wanted, 0))

    @cached_property
    def performance(self) -> pd.DataFrame:
        """The measures of Morris, White and Crowther, with their Monte Carlo SEs. Ratios are on the log scale."""
        return summarise(self.replicates, self._stored.levels, self._stored.nulls)

    @cached_property
    def control_variates(self) -> pd.DataFrame:
        """The differences' measures with less Monte Carlo error, from their `correlation` with an oracle's errors."""
        return controlled(self.replicates, self.performance, self._stored.levels)

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """Bias and coverage, with their 95% Monte Carlo intervals."""
        return monte_carlo_intervals(self.performance)

    @cached_property
    def verdict(self) -> str:
        """The analysis to use, what it withstood and what broke it, how the others did, and what is still open."""
        stored, sizes = self._stored, size_sentences(self.sample_size, self._stored, self._named)
        estimands = {name: estimand_of(keys) for name, keys in stored.plan["analysis"].items()}
        return verdict(self.judgements, self.performance, estimands, stored.base.generator, stored.shared_forms, sizes)

    @cached_property
    def judgements(self) -> pd.DataFrame:
        """The verdict as a table, with a row for each analysis and condition."""
        return judge(differences_of(self.performance), self.control_variates, self._stored.levels)

    @cached_property
    def sample_size(self) -> pd.DataFrame:
        """With `power`, the `n` that each analysis needs for its first difference, and its 95% Monte Carlo interval."""
        return self.sample_size_by_difference.drop_duplicates(SEARCH, ignore_index=True)

    @cached_property
    def sample_size_by_difference(self) -> pd.DataFrame:
        """The same for every arm, measure and horizon at which there is an effect to find."""
        rows = self._used_for("sample_size")
        return sample_sizes(rows, self._stored.power or 0, self._stored.levels, self._stored.nulls)

    @cached_property
    def power_curve(self) -> pd.DataFrame:
        """The power of each analysis's first difference at each size that was run. A failure is no success."""
        rows = self._used_for("sample_size") if self._stored.power else self.replicates
        return power_curves(rows, self._stored.levels, self._stored.nulls)

    @cached_property
    def confounding(self) -> pd.DataFrame:
        """The first unadjusted difference's bias and the treatment's c-statistic, in the cohort and each scenario."""
        by_scenario = {one.condition.scenario: one.confounding for one in reversed(self._stored.scenarios)}
        found = [("cohort", self._stored.confounding), *reversed(by_scenario.items())]
        return pd.DataFrame([(name, *own) for name, own in found if own], columns=["scenario", *Confounding._fields])

    @cached_property
    def standard_errors(self) -> pd.DataFrame:
        """Each difference's SE on the cohort itself and, with enough replicates, corrected by its error here."""
        keys, real = ["analysis", *QUANTITY_KEYS], _by_quantity(self._stored.real_se, "se")
        table = self.performance.query("contrast == 'difference'").copy()
        table.update(self.control_variates[["model_se_error", "model_se_error_mcse"]])
        at_size = {setting.condition for setting, _, _ in self._stored.real_se}
        table = table[[condition_of(row) in at_size for row in records(table)]].reindex(columns=table.columns)
        simulated = table.drop_duplicates(keys)[[*keys, "replicates", "model_se_error", "model_se_error_mcse"]]
        both = real.merge(simulated.astype(real.dtypes[keys].to_dict()), on=keys)
        ratio = 100 + both["model_se_error"]
        share = both.pop("model_se_error_mcse") / ratio
        is_known = (share <= _MOST_ERROR_TO_CORRECT) & (both.pop("replicates") >= _FEWEST_TO_CORRECT)
        corrected = (100 * both["se"] / ratio).where(is_known)
        return _keys_last(both.assign(corrected_se=corrected, corrected_se_mcse=corrected * share))

    @cached_property
    def bias_terms(self) -> pd.DataFrame:
        """Under Sample Treatment: each analysis's difference on the expected outcomes, less the truth."""
        return _by_quantity(self._stored.bias_terms, "bias_term")

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Each confounder's correlation with treatment, in the cohort and on average under each framework."""
        return _side_by_side(self._stored.correlations, "confounder")

    @cached_property
    def rates(self) -> pd.DataFrame:
        """The rates of treatment, the outcome, censoring and missing values, in the cohort and under each framework."""
        return _side_by_side(self._stored.rates, "quantity")

    @cached_property
    def failures(self) -> pd.DataFrame:
        """For each analysis, how many replicates failed of each cause, over all conditions."""
        keys = ["framework", "analysis", "failure"]
        return self._failed[keys].astype(object).value_counts(sort=False).rename("replicates").reset_index()

    @property
    def _failed(self) -> pd.DataFrame:
        return self.replicates.dropna(subset="failure").drop_duplicates(["replicate", "failure", *CELL])

    @cached_property
    def notes(self) -> list[str]:
        notes, failed = list(map(str, self._stored.notes)), self._failed.drop_duplicates(["replicate", *CELL])
        for (framework, name), own in self.failures.groupby(["framework", "analysis"], sort=False):
            under = f" under {framework}" if len(self._stored.base.frameworks) > 1 else ""
            count = int(((failed["framework"] == framework) & (failed["analysis"] == name)).sum())
            cause = own["failure"].iloc[int(own["replicates"].argmax())]
            notes.append(f"{quote(name)} failed{under} in {count:,} of the replicates. The commonest cause: {cause}")
        rows = self.replicates
        lacking = rows["estimate"].isna() & rows["failure"].isna() & (rows["contrast"] == "difference")
        if names := list(map(quote, rows["subgroup"][lacking].dropna().unique())):
            notes.append(
                f"In some replicates a level of {listing(names, 'or')} was too small to estimate. Those count as "
                "failed for that level, whose measures are of the other replicates."
            )
        return notes

    @property
    def question(self) -> Question | None:
        """The question as it reads a replicate's data."""
        return self._live({}).question

    def data(self, replicate: int, framework: str | None = None, **condition: Any) -> pd.DataFrame:
        """A replicate's data, made again. An event is 1, and so is the treated of two arms.

        It is of the first condition that has any `scenario`, `effect` and `n` given.
        """
        job = self._live(condition)
        if framework not in (None, *job.frameworks) or not isinstance(replicate, int | np.integer) or replicate < 0:
            raise PlanError(
                f"There is no such replicate.\nGive its number from 0, and a framework among {job.frameworks}."
            )
        return job.frame(job.data(int(replicate), framework or job.frameworks[0]), int(replicate))

    def seed_of(self, replicate: int) -> int:
        """The seed with which `estimate` gives that replicate's estimates from its data."""
        return self._live({}).seed_of(int(replicate))

    def _live(self, keys: Mapping[str, Any]) -> Job:
        if self._jobs is None:
            raise PlanError(
                "This study has no generator, which a folder never holds, and a pickle only if it can be pickled.\n"
                "Call simulate again. With the folder as out, that runs nothing anew."
            )
        for scenario in sorted(self._stored.scenarios, key=lambda scenario: not scenario.is_judged):
            if scenario.condition in self._jobs and keys.items() <= scenario.condition._asdict().items():
                return self._jobs[scenario.condition]
        raise PlanError("The study has no such condition.\nChoose by the scenario, effect and n of study.performance.")

    def plot_stress(self) -> "Figure":
        """Each analysis against each scenario, to show where it breaks."""
        from paribus.report.plots.simulation import findings

        return findings(self.judgements)

    def plot_power(self) -> "Figure":
        """Power against sample size."""
        from paribus.report.plots.simulation import power_by_size

        if self.power_curve.empty:
            raise PlanError("The study has no effect to detect.\nSet effect, with a list of n or with power.")
        return power_by_size(self.power_curve, self.sample_size, self._stored.power)

    def plot_bias(self, **keys: Any) -> "Figure":
        """The bias of the differences that have the keys given, with its Monte Carlo interval."""
        return self._plot_intervals("bias", keys)

    def plot_coverage(self, **keys: Any) -> "Figure":
        """The coverage of the differences that have the keys given, with its Monte Carlo interval."""
        return self._plot_intervals("coverage", keys)

    def _plot_intervals(self, column: str, keys: Mapping[str, Any]) -> "Figure":
        from paribus.report.plots.simulation import with_intervals

        return with_intervals(_differences(self.intervals, keys), column, self._stored.levels, self._named)

    def plot_zip(
        self, measure: str | None = None, time: float | None = None, framework: str | None = None, **keys: Any
    ) -> "Figure":
        """Each analysis's intervals for one difference: the first that has the keys given."""
        from paribus.report.plots.simulation import zips

        keys |= {"measure": measure, "time": time, "framework": framework}
        replicates, intervals = (
            grouped(_differences(table, keys), "framework", *QUANTITY_KEYS)[0][1]
            for table in (self.replicates, self.intervals)
        )
        return zips(replicates, intervals, self._stored.levels, quantity_title(records(intervals)[0], self._named))

    @property
    def _named(self) -> set[str]:
        return keys_to_name(self.performance)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        tables = {name: getattr(self, name).astype(object) for name in _TABLES}
        return (
            {"question": str(self._stored.question), "verdict": self.verdict}
            | {name: table.where(table.notna(), None).to_dict("records") for name, table in tables.items()}
            | {"notes": self.notes, "seed": self.seed}
            | {key: getattr(self._stored, key) for key in ("plan", "fingerprint", "version")}
        )

    def __repr__(self) -> str:
        return render_study(self._about(), self._tables())

    def __getstate__(self) -> dict[str, Any]:
        """A user's lambda or local function cannot be pickled, and only making replicates again needs it."""
        parts = [part for job in (self._jobs or {}).values() for part in (job.generator, *job.analyses.values())]
        try:
            pickle.dumps([part for part in parts if callable(part)])
        except (pickle.PicklingError, AttributeError, TypeError):
            return vars(self) | {"_jobs": None}
        return vars(self)

    def _inputs(self) -> list[Path]:
        return [*self._files.values(), *(stored_files(self._files["out"]) if "out" in self._files else [])]

    def _redacted(self, disclosure: Disclosure) -> "Study":
        stored = redacted_study(self._stored, disclosure)
        plan = without_rare_levels(stored.plan, stored.people_in_plan, disclosure)
        chunks = [redacted_chunk(chunk, self._stored, disclosure) for chunk in self._chunks]
        return Study(stored.model_copy(update={"plan": plan}), chunks, self._wanted, self._files)

    def _exported(self, disclosure: Disclosure) -> tuple[dict[str, Any], Mapping[str, pd.DataFrame]]:
        safe = self._redacted(disclosure)
        return safe._about(), safe._tables()

    def _about(self) -> dict[str, Any]:
        stored = self._stored
        names = stored.files | {key: path.name for key, path in self._files.items()}
        plan: dict[str, Any] = ({"data": names["data"]} if "data" in names else {}) | stored.plan
        if "simulation" in plan:
            counts = set(self.performance["replicates"].tolist()) or {0}
            more = {"outcome_data": names["outcome_data"]} if "outcome_data" in names else {}
            plan["simulation"] = (
                plan["simulation"] | more | {"replicates": counts.pop() if len(counts) == 1 else "auto"}
            )
        about = {"question": str(stored.question), "verdict": self.verdict, "notes": self.notes}
        return about | {"plan": plan, "fingerprint": stored.fingerprint, "versions": stored.versions}

    def _summary(self) -> list[Block]:
        notes = Bullets([Paragraph(note) for note in self.notes])
        return [*summary(str(self._stored.question), self.verdict, self._tables(), self._stored.power), notes]

    def _document(self, disclosure: Disclosure) -> Document:
        from paribus.report.study_page import StudyPage

        safe = self._redacted(disclosure)
        return StudyPage(safe._stored, safe.verdict, safe._tables(), safe._about(), disclosure.min_count).document()


def _differences(table: pd.DataFrame, keys: Mapping[str, Any]) -> pd.DataFrame:
    """They are in the whole population unless a subgroup is named, and of the first condition that fits."""
    allowed = ["framework", *QUANTITY_KEYS, *Condition._fields]
    for key in (key for key in keys if key not in allowed):
        raise PlanError(f"A plot cannot be chosen by {quote(key)}.\nUse {listing(allowed, 'or')}.")
    table = table[(table["contrast"] == "difference") & (table["subgroup"].isna() == (keys.get("subgroup") is None))]
    for key, value in keys.items():
        table = (
            table
            if value is None
            else table[table[key] == (value if key in ("time", "effect", "n") else as_text(value))]
        )
    if table.empty:
        raise PlanError("The study has no such difference to draw.\nSee study.performance for those that it has.")
    return in_first_condition(table)


def _by_quantity(values: list[Value], name: str) -> pd.DataFrame:
    rows = [as_columns(setting, key) | {name: value} for setting, key, value in values]
    table = pd.DataFrame(rows, columns=["analysis", *QUANTITY_KEYS, name], dtype=object)
    return _keys_last(table.where(table.notna(), np.nan).astype({"time": float, name: float}))


def _keys_last(table: pd.DataFrame) -> pd.DataFrame:
    return table[sorted(table.columns, key=lambda column: column in LAST_KEYS)]


def _side_by_side(rows: list[Compared], title: str) -> pd.DataFrame:
    return pd.DataFrame([{title: row.name, **row.values} for row in rows])


def open_study(folder: str | Path) -> Study:
    """The replicates that a folder holds so far, whatever has since become of the plan, the data or paribus."""
    store = Store(Path(folder))
    if (stored := store.read_study()) is None:
        raise DataError(f"{printable(str(folder))} holds no simulation.\nName the folder that was given as out.")
    chunks = store.chunks(stored)
    return Study(stored, chunks, cells_in(stored, chunks), {"out": Path(folder).absolute()})
