"""All that a result's report is made from, redacted and as its readers meet it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from paribus.analysis.analyses import Compared
from paribus.analysis.diagnostics import Diagnostics
from paribus.core.cached import cached_property
from paribus.report.baseline_table import Baseline
from paribus.report.blocks import Picture
from paribus.report.by_outcome import Part, parts_of
from paribus.report.display import Display
from paribus.report.estimate_tables import interval_title
from paribus.report.naming import analysis_name
from paribus.report.outcome_tables import Outcome
from paribus.report.plots import effects
from paribus.report.redaction import Redacted
from paribus.report.references import Citations
from paribus.report.setting import Setting


@dataclass(frozen=True)
class Material:
    safe: Redacted  # Every level, count and note in the report comes from here.
    runs: Sequence[Diagnostics]
    main: str  # The analysis of the main text.
    fine_curves: Sequence[tuple[Diagnostics, pd.DataFrame]]
    compared: Mapping[str, Compared]
    about: Mapping[str, Any]  # The plan, the fingerprint and the versions.
    cite: Citations = field(default_factory=Citations)

    @cached_property
    def display(self) -> Display:
        return Display(self.safe.settings)

    @cached_property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        return {name: self.display.table(table) for name, table in self.safe.tables.items()}

    @cached_property
    def outcomes(self) -> list[Outcome]:
        safe = self.safe
        own = {**safe.tables, "table": safe.tables["table"].assign(withheld=safe.is_withheld)}
        # Crude and adjusted rates must be per the same person-time, so they are scaled as one table.
        together = pd.concat([own["table"].assign(is_crude=False), safe.crude["table"].assign(is_crude=True)])
        found = []
        for part, counts in zip(
            parts_of(safe.settings, self.runs, {**own, "table": together.reset_index(drop=True)}),
            parts_of(safe.settings, self.runs, safe.crude),
            strict=True,
        ):
            table = part.tables["table"]
            sides = ((part, table[~table["is_crude"]]), (counts, table[table["is_crude"]]))
            found.append(Outcome(*(self.display.part(one.with_table(rows)) for one, rows in sides)))
        return found

    @property
    def parts(self) -> list[Part]:
        return [outcome.part for outcome in self.outcomes]

    @property
    def setting(self) -> Setting:
        return self.parts[0].setting

    @property
    def first(self) -> Diagnostics:
        """The main analysis of the first outcome, whose participants the main text describes."""
        return next(run for run in self.runs if run.name == self.main)

    @property
    def is_imputed(self) -> bool:
        return any(run.analysis.imputation for run in self.runs)

    def of_run(self, name: str, run: Diagnostics) -> pd.DataFrame:
        table = self.safe.tables[name]
        return self.display.table(table[(table["analysis"] == run.name) & (table["outcome"] == run.outcome)])

    def baseline(self, run: Diagnostics) -> Baseline:
        by_label = self.safe.arm_sizes(run)
        names = self.safe.settings[0].labels.values()
        sizes: dict[str | None, float] = {
            name: by_label[label] for name, label in zip(self.setting.labels, names, strict=True)
        }
        totals = self.display.table(self.safe.totals(run))
        by_arm, balance = self.of_run("baseline", run), self.of_run("balance", run)
        return Baseline(self.setting, by_arm, totals, balance, sizes | {None: by_label[None]})

    def curves(self, of_main: bool) -> Iterator[Picture]:
        settings = {part.setting.question.outcome_name: part.setting for part in self.parts}
        for run, fine in (pair for pair in self.fine_curves if (pair[0].name == self.main) == of_main):
            (points, at_start), setting = self.safe.curves(run, fine), settings[run.outcome]
            at_start = {self.display.arms[arm]: people for arm, people in at_start.items()}
            source = analysis_name(run.name)
            words = [f"From {source}. Each marked time was estimated by itself, and the lines only join the marks."]
            if points["lower"].notna().any() and len(at_start) <= effects.MOST_SHADED:
                marks = "Shading shows" if effects.is_shaded(points) else "Bars show"
                words.append(f"{marks} pointwise {interval_title(run.analysis).replace('CI', 'confidence interval')}s.")
            if len(points) > len(run.result.curves) and run.analysis.imputation:
                words.append("Times other than the horizons use at most the first five imputed data sets.")
            words.append("Numbers at risk are unweighted.")
            kind = "Adjusted" if run.analysis.traits.adjusts else "Unadjusted"
            figure = effects.curves(self.display.table(points), at_start, setting)
            title = f"{kind} cumulative risk of {setting.outcome_title}"
            yield Picture(title, figure, " ".join(words), topic="curves" * of_main)
