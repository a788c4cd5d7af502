"""The report of a simulation, section by section. It needs only what the study's folder holds."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from paribus.core.wording import counted, listing
from paribus.report import provenance
from paribus.report.blocks import Block, Bullets, Document, Paragraph, Picture, Table
from paribus.report.layout import capitalised, suppression_rule
from paribus.report.methods.estimation import cite_estimator
from paribus.report.naming import POPULATIONS, grouped, keys_to_name, quantity_title, records
from paribus.report.plots import simulation
from paribus.report.references import Citations
from paribus.report.study_tables import (
    against_the_cohort,
    corrections,
    differences_tables,
    first_framework,
    performance_table,
    summary,
    under,
)
from paribus.simulation.control_variates import differences_of
from paribus.simulation.judging import BIAS, FAILURES, MISSES
from paribus.simulation.keys import QUANTITY_KEYS, condition_title, in_first_condition, varying
from paribus.simulation.sample_size import SEARCH
from paribus.simulation.stored import StoredStudy
from paribus.spec.plasmode import BASE

_MOST_ZIPS = 9  # On a page.
_MOST_ZIPPED = 24  # Quantities. Ten arms have 45 pairs for each measure.
_DRAWN_TREATMENT = {
    "generate": "Under Generate Treatment each drawn row got a new treatment from its model",
    "sample": "Under Sample Treatment each drawn row kept its own, which misleads",
}


@dataclass(frozen=True)
class StudyPage:
    stored: StoredStudy
    verdict: str
    tables: Mapping[str, pd.DataFrame]
    about: Mapping[str, Any]  # The notes, the plan, the fingerprint and the versions.
    min_count: int
    cite: Citations = field(default_factory=Citations)

    @property
    def count(self) -> int:
        return int(self.tables["replicates"]["replicate"].nunique())

    @property
    def _replicates(self) -> str:
        counts, conditions = (
            self.tables["performance"]["replicates"],
            sum(one.is_judged for one in self.stored.scenarios),
        )
        each = f" in each of {conditions:,} conditions" * (conditions > 1)
        return "up to " * (counts.nunique() > 1) + counted(self.count, "replicate") + each

    def document(self) -> Document:
        about, tables, plan = self.about, self.tables, self.about["plan"]
        sections: dict[str, Iterable[Block]] = {
            "Findings": [
                *[Paragraph(suppression_rule(self.min_count), look="aside")] * (self.min_count > 1),
                *summary(about["question"], self.verdict, tables, self.stored.power),
                *self._pictures(),
            ],
            "Notes": [Bullets([Paragraph(note) for note in about["notes"]])] * bool(about["notes"]),
            "Bias and coverage": [*self._judgements(), *self._performance()],
            "Zip plots": self._zips(),
            "Methods": self._methods(),
            "Against the cohort": [*against_the_cohort(tables), *corrections(tables)],
            "Failures": self._failures(),
            "Running it again": provenance.repeating("simulate", plan, about["fingerprint"], about["versions"]),
        }
        listed = {heading: list(blocks) for heading, blocks in sections.items()}
        source = f" from {plan['data']}" if "data" in plan else ""
        return Document(
            "How the analyses do when the truth is known",
            f"{self._replicates.capitalize()}{source}, simulated by paribus {self.stored.version} "
            f"with seed {plan['seed']}",
            listed | {"References": provenance.references(self.cite)},
        )

    def _in_base(self, name: str) -> pd.DataFrame:
        """The rows of a table that are of the first condition."""
        return in_first_condition(self.tables[name])

    def _pictures(self) -> Iterator[Block]:
        judgements, curve = self.tables["judgements"], self.tables["power_curve"]
        if first_framework(judgements)["title"].nunique() > 1:
            footnote = "Blue holds, orange breaks, and pale is still open. Grey is a break that no analysis can avoid."
            yield Picture("Analyses against scenarios", simulation.findings(judgements), footnote)
        curve = curve[curve.groupby(SEARCH, dropna=False)["n"].transform("size") > 1]
        if not curve.empty:
            figure = simulation.power_by_size(curve, self.tables["sample_size"], self.stored.power)
            yield Picture("Power by sample size", figure, "The bars are 95% Monte Carlo intervals.")

    def _judgements(self) -> Iterator[Block]:
        if (table := self.tables["judgements"]).empty:
            return
        keys = varying(table)
        rows = [
            [
                one["analysis"] + under(one["framework"], table["framework"]),
                condition_title(one, keys),
                one["unbiased"],
                one["covers"],
                "yes" if one["runs"] else "no",
                f"{one['replicates']:,}",
                f"{one['more_replicates']:,}",
            ]
            for one in records(table)
        ]
        footnote = (
            f"For every difference in the whole population, unbiased means a bias within {BIAS.tolerated} empirical "
            f"SEs and shown to be under {BIAS.bad}. Covering means missing at most {MISSES.tolerated} times as often "
            f"as the level allows, and shown to be under {MISSES.bad:g} times. A no is past the tolerance and shown to "
            f"be over {BIAS.sound} SEs or {MISSES.sound} times, allowing for the number of analyses, scenarios, "
            "differences and looks (Bonferroni). Running means failing in no more than "
            f"{FAILURES.tolerated:.0%} of the replicates."
        )
        header = ["Analysis", "Scenario", "Unbiased", "Covers", "Runs", "Replicates", "More needed"]
        yield Table("The verdict on each analysis", header, rows, footnote, worded=5)

    def _performance(self) -> Iterator[Block]:
        performance, intervals = self.tables["performance"], self.tables["intervals"]
        differences = [rows for _, rows in grouped(differences_of(self._in_base("intervals")), *QUANTITY_KEYS)]
        for column, ideal in (("bias", "no bias"), ("coverage", "each analysis's nominal level")):
            for start in range(0, len(differences), 4):
                rows = pd.concat(differences[start : start + 4])
                figure = simulation.with_intervals(rows, column, self.stored.levels, keys_to_name(performance))
                yield Picture(
                    f"{column.capitalize()}, with 95% Monte Carlo intervals", figure, f"The line marks {ideal}."
                )
        in_base = performance["scenario"] == BASE
        yield from differences_tables(performance[in_base], intervals)[1:]
        if len(others := differences_of(performance[~in_base]).index):
            yield performance_table("Performance in the other scenarios", performance, others, intervals)
        if (
            ratios := performance["contrast"].astype(str).str.endswith("ratio") & performance["truth"].notna() & in_base
        ).any():
            yield performance_table("Performance of the ratios", performance, performance.index[ratios], intervals)

    def _zips(self) -> Iterator[Block]:
        replicates, intervals = (differences_of(self._in_base(name)) for name in ("replicates", "intervals"))
        footnote = (
            "Each line is one replicate's interval, ranked by how many SEs its estimate lies from the truth. If the "
            "intervals cover, the misses begin at the nominal level; misses on one side show bias."
        )
        if self.count > simulation.MOST_INTERVALS:
            footnote += f" {simulation.MOST_INTERVALS} evenly spaced ranks are drawn."
        keys, named = ("framework", *QUANTITY_KEYS), keys_to_name(intervals)
        limits, quantities = dict(grouped(intervals, *keys)), grouped(replicates.dropna(subset="truth"), *keys)
        if len(quantities) > _MOST_ZIPPED:
            yield Paragraph(f"These are the first {_MOST_ZIPPED} of {len(quantities)}; study.plot_zip draws any.")
        for key, rows in quantities[:_MOST_ZIPPED]:
            title = quantity_title(rows.iloc[0].to_dict(), named) + under(key[0], intervals["framework"])
            each = [own for _, own in grouped(rows, "analysis")]
            for start in range(0, len(each), _MOST_ZIPS):
                part = pd.concat(each[start : start + _MOST_ZIPS])
                yield Picture(title, simulation.zips(part, limits[key], self.stored.levels), footnote)

    def _methods(self) -> Iterator[Block]:
        plan, cite = self.stored.plan, self.cite
        if "simulation" not in plan:
            made = [f"{counted(self.count, 'data set')} came from a generator, and a truth, given by the user."]
        else:
            sizes = sorted({one.condition.n for one in self.stored.scenarios if one.is_judged and one.condition.n})
            size = (
                f"{listing((f'{one:,}' for one in sizes), 'or')} participants" if sizes else "as many as the cohort has"
            )
            made = [
                f"This was a plasmode simulation {cite('Franklin et al. 2014')} of {self._replicates}. "
                f"Each drew {size} from the cohort's confounders, with replacement.",
                ". ".join(_DRAWN_TREATMENT[name] for name in self.stored.base.frameworks)
                + f" {cite('Shaw et al. 2025')}.",
                "The truth is the generator's own effect over the cohort's rows, in each analysis's population.",
            ]
        measures = (
            f"The measures, their Monte Carlo SEs and the zip plots follow the usual definitions "
            f"{cite('Morris et al. 2019')}, with score intervals for coverage {cite('Wilson 1927')}. A replicate with "
            "no estimate or no SE counts as failed."
        )
        if self.tables["control_variates"]["correlation"].notna().any():
            measures += (
                " The verdict took the error of AIPW with the true models as a control variate; the tables do not."
            )
        yield Paragraph(" ".join([*made, self.stored.base.generator, measures]))
        if others := {
            one.condition.scenario: one.generator for one in self.stored.scenarios if one.condition.scenario != BASE
        }:
            yield Bullets(
                [Paragraph(words, f"{name}.") for name, words in others.items()],
                "The scenarios, which share their random numbers",
            )
        yield Bullets(
            [Paragraph(self._analysis(keys), f"{name}.") for name, keys in plan["analysis"].items()],
            "The analyses, whose other keys took their defaults in each replicate",
        )
        yield Paragraph(
            "The results hold for data like those generated. The real cohort may differ from them, and no simulation "
            "can show whether it has an unmeasured confounder.",
            "Assumptions.",
        )

    def _analysis(self, keys: Mapping[str, Any]) -> str:
        if "function" in keys:
            return f"The user's function {keys['function']}."
        told = ("estimator", "population")
        settings = [f"{key} = {value}" for key, value in keys.items() if key not in told and value != "auto"]
        method = cite_estimator(keys["estimator"], self.cite)
        return f"{capitalised(method)}, in {POPULATIONS[keys['population']]}, with {'; '.join(settings)}."

    def _failures(self) -> Iterator[Block]:
        if (table := self.tables["failures"]).empty:
            return
        commonest = table.nlargest(20, "replicates")
        rows = [
            [
                one["analysis"] + under(one["framework"], table["framework"]),
                one["failure"],
                f"{one['replicates']:,}",
            ]
            for one in commonest.to_dict("records")
        ]
        footnote = f"These are the commonest {len(rows)} of {len(table):,}." * (len(rows) < len(table))
        yield Table("Why replicates failed", ["Analysis", "Cause", "Replicates"], rows, footnote, worded=2)
