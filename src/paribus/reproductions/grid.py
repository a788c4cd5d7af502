"""Whether the default interval of the difference covers, over a balanced grid of cohorts."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

import paribus as pb
from paribus.reproductions.cells import Cell, cells_of, differences
from paribus.reproductions.grid_generators import Setting
from paribus.reproductions.running import Design, Run, Table

# Each kind of outcome has half of the eight settings of size, overlap and confounding, and each kind of data.
SETTINGS = [
    Setting("continuous", 500, "good", "simple", "complete", "mixed"),
    Setting("continuous", 500, "poor", "interacting", "confounders", "clinical"),
    Setting("continuous", 2_000, "good", "interacting", "outcomes", "correlated"),
    Setting("continuous", 2_000, "poor", "simple", "complete", "clinical"),
    Setting("skewed", 500, "good", "interacting", "confounders", "registry"),
    Setting("skewed", 500, "poor", "simple", "complete", "mixed"),
    Setting("skewed", 2_000, "good", "simple", "outcomes", "clinical"),
    Setting("skewed", 2_000, "poor", "interacting", "complete", "mixed"),
    Setting("heteroscedastic", 500, "good", "simple", "outcomes", "clinical"),
    Setting("heteroscedastic", 500, "poor", "interacting", "complete", "correlated"),
    Setting("heteroscedastic", 2_000, "good", "interacting", "confounders", "mixed"),
    Setting("heteroscedastic", 2_000, "poor", "simple", "complete", "registry"),
    Setting("binary", 500, "good", "interacting", "complete", "clinical"),
    Setting("binary", 500, "poor", "simple", "outcomes", "registry"),
    Setting("binary", 2_000, "good", "simple", "complete", "mixed"),
    Setting("binary", 2_000, "poor", "interacting", "confounders", "clinical"),
    Setting("rare", 500, "good", "simple", "confounders", "mixed"),
    Setting("rare", 500, "poor", "interacting", "complete", "mixed"),
    Setting("rare", 2_000, "good", "interacting", "complete", "registry"),
    Setting("rare", 2_000, "poor", "simple", "outcomes", "clinical"),
    Setting("censored", 500, "good", "interacting", "outcomes", "mixed"),
    Setting("censored", 500, "poor", "simple", "confounders", "correlated"),
    Setting("censored", 2_000, "good", "simple", "complete", "correlated"),
    Setting("censored", 2_000, "poor", "interacting", "complete", "clinical"),
]
HARD = [
    Setting("continuous", 50, "good", "simple", "complete", "mixed"),
    Setting("binary", 50, "good", "simple", "complete", "clinical"),
    Setting("censored", 50, "good", "simple", "complete", "mixed"),
    Setting("skewed", 100, "good", "interacting", "outcomes", "registry"),
    Setting("binary", 100, "poor", "simple", "complete", "correlated"),
    Setting("censored", 100, "good", "simple", "complete", "clinical"),
    # In these four, one arm expects two events.
    Setting("rare", 120, "good", "simple", "complete", "mixed"),
    Setting("rare", 120, "good", "simple", "confounders", "clinical"),
    Setting("rare", 700, "rarely treated", "simple", "complete", "correlated"),
    Setting("rare censored", 200, "good", "simple", "complete", "registry"),
    Setting("censored", 500, "good", "interacting", "complete", "clinical", curved_censoring=True),
    Setting("censored", 2_000, "good", "interacting", "complete", "mixed", curved_censoring=True),
]
LARGE = [
    Setting("continuous", 300_000, "poor", "interacting", "complete", "correlated"),
    Setting("binary", 300_000, "good", "interacting", "complete", "registry"),
]
HELD_OUT = ("correlated", "registry")
_WITH_IMPUTATION = 0.3  # The share of the replicates that those cells get.
_FEW_EVENTS = 10
_ANALYSES = {"default": pb.Analysis(), "textbook": pb.Analysis(interval="influence")}


def _cells(table: str, setting: Setting, run: Run) -> Iterator[Cell]:
    imputes = setting.missing == "confounders"
    data = "complete" if setting.missing == "complete" else f"missing {setting.missing}"
    row = f"{setting.outcome}, {setting.rows}, {setting.overlap}, {setting.confounding}, {data}"
    row += ", curved censoring" * setting.curved_censoring
    own = replace(run, replicates=math.ceil(_WITH_IMPUTATION * run.replicates)) if imputes else run
    analyses = {"default": _ANALYSES["default"]} if imputes else _ANALYSES
    study = own.simulate(row, setting, setting.question, analyses, truth=setting.population["truth"])

    if (events := setting.population["events"]) < _FEW_EVENTS:
        row += f", {events:.0f} events"
    found = differences(study)
    yield from cells_of(table, row, found.iloc[0], {"coverage": "coverage", "bias / SD": "bias_to_se"})
    each = study.replicates.query("analysis == 'default' and contrast == 'difference'").drop_duplicates("replicate")
    estimate, se = each[["estimate", "se"]].dropna().to_numpy().T
    if len(se) > 1:
        squares = (estimate - estimate.mean()) ** 2
        ratio, of_logarithm = se.mean() / estimate.std(ddof=1), se / se.mean() - squares / squares.mean() / 2
        yield Cell(table, row, "average SE / SD", ratio, ratio * of_logarithm.std(ddof=1) / len(se) ** 0.5, len(se))
    if not imputes:
        yield from cells_of(table, row, found.iloc[1], {"textbook's coverage": "coverage"})


def _part(table: str, settings: list[Setting], run: Run) -> Iterator[Cell]:
    cells = [cell for setting in settings for cell in _cells(table, setting, run)]
    yield from cells
    for column in ("coverage", "average SE / SD"):
        ours, mcse = np.array([(cell.ours, cell.mcse) for cell in cells if cell.column == column]).reshape(-1, 2).T
        if len(ours):
            yield Cell(table, "mean", column, ours.mean(), math.hypot(*mcse) / len(mcse), run.replicates)


_DRAWN = {"coverage": 0.95, "average SE / SD": 1, "bias / SD": 0}
DESIGN = Design(
    "The coverage of the default 95% confidence interval of the difference",
    "A row gives the outcome, the sample size, the overlap, the confounding and the data. Values are missing at "
    "random. Confounders are imputed, in 30% as many replicates. Events are those that an arm expects, if under ten.",
    {
        "tuned": Table(
            partial(_part, "Generators used in the tuning", [one for one in SETTINGS if one.family not in HELD_OUT]),
            "The defaults were chosen with these in view.",
            _DRAWN,
            1_000,
            30,
        ),
        "held_out": Table(
            partial(_part, "Generators kept out of the tuning", [one for one in SETTINGS if one.family in HELD_OUT]),
            "These were first run once the defaults were fixed.",
            _DRAWN,
            1_000,
            30,
        ),
        "hard": Table(
            partial(_part, "Small cohorts, few events and curved censoring", HARD),
            "Intervals for so few events err on the long side.",
            _DRAWN,
            1_000,
            30,
        ),
        "large": Table(
            partial(_part, "Cohorts that are learned in parts", LARGE),
            "The interval is so short that a small bias would show.",
            _DRAWN,
            300,
        ),
    },
)
