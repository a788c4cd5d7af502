"""The command line's arguments. Each key of a question or an analysis is a flag of the same name."""

import argparse
import re
from pathlib import Path
from typing import Any

from paribus.core.errors import PlanError
from paribus.core.wording import listing, quote, suggestion
from paribus.spec.analysis import CHOICES, Analysis
from paribus.spec.checked import Checked
from paribus.spec.plan import DEFAULT_NAME, Plan, read_plan
from paribus.spec.question import Question
from paribus.spec.support import LEARNERS, MODELS
from paribus.spec.time_to_event import TimeToEvent

_LISTS = ("confounders", "categorical", "auxiliary", "horizon", "cause", "censored")
_BY_COLUMN = {"missing_codes": "age=-99,999", "ordered": "stage=I,II,III"}
_REPEATED = (*_LISTS, *_BY_COLUMN, "imputation")
_EXAMPLES = dict.fromkeys(_LISTS, "A,B") | dict.fromkeys(_BY_COLUMN, "COLUMN=A,B") | {"imputation": "KEY=VALUE,..."}
_GROUPS: dict[str, type[Checked]] = {
    "the question": Question,
    "a time to an event, in place of --outcome": TimeToEvent,
    "the analysis": Analysis,
}


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "paribus", description="Estimate the causal effect of a treatment.", allow_abbrev=False
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    demo = commands.add_parser("demo", help="analyse the bundled NHEFS cohort", allow_abbrev=False)
    estimate = commands.add_parser("estimate", help="estimate an effect from a data file or a plan", allow_abbrev=False)
    estimate.add_argument(
        "file", type=Path, help="a data file, such as cohort.csv or cohort.dta, or a plan, such as plan.toml"
    )
    simulate = commands.add_parser("simulate", help="try a plan on simulated cohorts like its own", allow_abbrev=False)
    simulate.add_argument("file", type=Path, help="a plan, such as plan.toml; or a folder, to show what it holds")
    simulate.add_argument("--replicates", type=int, help="the number of cohorts (default: the plan's, or 1000)")
    simulate.add_argument("--out", type=Path, metavar="FOLDER", help="keep the replicates here, and resume from here")
    simulate.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    reproduce = commands.add_parser("reproduce", help="run a published study again", allow_abbrev=False)
    reproduce.add_argument("study", help="andersen, shaw or dashti; or coverage, for the grid of default intervals")
    reproduce.add_argument("--tables", type=_split, metavar="A,B", help="the tables to run, or all")
    reproduce.add_argument("--replicates", type=int, help="for each scenario (default: enough for a minute or two)")
    reproduce.add_argument("--full", action="store_true", help="run the version that the manual reports")
    reproduce.add_argument(
        "--out",
        type=Path,
        metavar="FOLDER",
        default=Path("paribus-reproduce"),
        help="keep the replicates and figures here, and resume from here (default: %(default)s)",
    )
    init = commands.add_parser("init", help="print a plan to edit, from the columns of a data file", allow_abbrev=False)
    init.add_argument("file", type=Path, help="a data file, such as cohort.csv or cohort.dta")
    for command in (demo, estimate, simulate, reproduce):
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_argument("--seed", type=int, help="fix every random choice")
        command.add_argument("--workers", type=int, help="the cores to use (default: all)")
    for command in (demo, estimate, simulate):
        command.add_argument("--report", metavar="FILE", help="write a report, such as report.html")
    for command in (estimate, simulate):
        command.add_argument("--export", metavar="FOLDER", help="write each table there as a CSV file")
    for title, kind in _GROUPS.items():
        group = estimate.add_argument_group(title)
        for key, field in kind.model_fields.items():
            choices = f" One of: {', '.join(CHOICES[key])}." if key in CHOICES else ""
            example = _EXAMPLES.get(key, "MODEL" if key in MODELS else "VALUE")
            group.add_argument(_flag(key), action="append", metavar=example, help=f"{field.description}{choices}")

    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        keys = [key for kind in _GROUPS.values() for key in kind.model_fields]
        keys += ["json", "seed", "workers", "replicates", "out", "scheduler", "tables", "full", "report", "export"]
        flags = map(_flag, keys)
        hint = (
            suggestion(unknown[0], flags) if unknown[0].startswith("-") else " Write a list with commas and no spaces."
        )
        raise PlanError(
            f"Unknown argument {quote(unknown[0])}.{hint}\nRun paribus {arguments.command or 'estimate'} --help."
        )
    if arguments.command is None and not arguments.version:
        parser.error("give a command: demo, init, estimate, simulate or reproduce")
    return arguments


def plan_from(arguments: argparse.Namespace) -> Plan:
    question, follow_up, analysis = (_given(arguments, kind) for kind in _GROUPS.values())
    if arguments.file.suffix.lower() == ".toml":
        if given := question | follow_up | analysis:
            raise PlanError(
                f"A plan is run as it is written, so {listing(map(_flag, given))} cannot be added.\nPut it in the plan."
            )
        return read_plan(arguments.file)
    if follow_up and "outcome" in question:
        raise PlanError(
            f"--outcome cannot be given with {listing(map(_flag, follow_up))}.\n"
            "For a time to an event, give --time, --event and --horizon in its place."
        )
    if follow_up:
        question["outcome"] = TimeToEvent(**follow_up)
    if absent := [_flag(key) for key in ("outcome", "treatment") if key not in question]:
        raise PlanError(f"A data file needs {listing(absent)}.\nAdd that, or give a plan whose name ends in .toml.")
    return Plan(data=arguments.file, question=Question(**question), analysis={DEFAULT_NAME: Analysis(**analysis)})


def _given(arguments: argparse.Namespace, kind: type[Checked]) -> dict[str, Any]:
    given = {key: getattr(arguments, key) for key in kind.model_fields}
    return {key: _value(key, texts) for key, texts in given.items() if texts}


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _imputation(settings: list[str]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for setting in settings:
        key, _, value = map(str.strip, setting.partition("="))
        table, key = (keys.setdefault("shift", {}), key[len("shift.") :]) if key.startswith("shift.") else (keys, key)
        if not value or not isinstance(table, dict) or key in table:
            raise PlanError(
                f"--imputation cannot hold {quote(setting)}.\n"
                "Give each key once, as in method=cart,datasets=50,shift.treated=-2."
            )
        table[key] = value
    return keys


def _value(key: str, texts: list[str]) -> Any:
    if len(texts) > 1 and key not in _REPEATED:
        raise PlanError(f"{_flag(key)} is given {len(texts)} times.\nGive it once; a plan can hold several analyses.")
    if key == "horizon" and re.fullmatch(r"\d,\d{3}", texts[0]):
        raise PlanError(f"--horizon {texts[0]} could be one time or two.\nLeave out the comma, or repeat the flag.")
    if key in _LISTS:
        return _split(",".join(texts))
    if key == "imputation":
        return _imputation(_split(",".join(texts)))
    if key in _BY_COLUMN:
        codes: dict[str, list[str]] = {}
        for text in texts:
            column, _, listed = text.rpartition("=")
            if not (column and listed) or ("=" in column and "," in column):
                raise PlanError(
                    f"{_flag(key)} cannot be {quote(text)}.\nWrite it as {_BY_COLUMN[key]}, once for each column."
                )
            codes.setdefault(column.strip(), []).extend(_split(listed))
        return codes
    # Outside brackets and backticks a formula has no commas, so this is a list of learners.
    if key in MODELS and (texts[0] in LEARNERS or ("," in texts[0] and not set("(`") & set(texts[0]))):
        return _split(texts[0])
    return texts[0]
