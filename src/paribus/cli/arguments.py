"""The command line's commands and their arguments."""

import argparse
import sys
from pathlib import Path

from paribus.core.errors import PlanError
from paribus.core.wording import quote, suggestion
from paribus.spec.synonyms import advice_on_flag


def parse(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "paribus", description="Estimate the causal effect of a treatment.", allow_abbrev=False
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    demo = commands.add_parser("demo", help="analyse the bundled NHEFS cohort", allow_abbrev=False)
    estimate = commands.add_parser("estimate", help="estimate an effect from a data file or a plan", allow_abbrev=False)
    estimate.add_argument(
        "file", type=Path, help="a data file, such as cohort.csv; - for standard input; or a plan, such as plan.toml"
    )
    simulate = commands.add_parser("simulate", help="try a plan on simulated cohorts like its own", allow_abbrev=False)
    simulate.add_argument("file", type=Path, help="a plan, such as plan.toml; or a folder, to show what it holds")
    simulate.add_argument(
        "--replicates", help="the number of cohorts, or auto to stop when the verdict is settled (default: 1000)"
    )
    simulate.add_argument("--stress", action="store_true", help="add every standard scenario that applies")
    simulate.add_argument("--out", type=Path, metavar="FOLDER", help="keep the replicates here, and resume from here")
    simulate.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    reproduce = commands.add_parser("reproduce", help="run a published study again", allow_abbrev=False)
    reproduce.add_argument(
        "study", help="andersen, shaw or dashti; or coverage, for the grid of default confidence intervals"
    )
    reproduce.add_argument(
        "--tables", type=lambda text: text.replace(",", " ").split(), metavar="A,B", help="the tables to run, or all"
    )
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
    init.add_argument("file", type=Path, help="a data file, such as cohort.csv or cohort.dta; - for standard input")
    init.add_argument("--encoding", help="that of a file not in UTF-8, UTF-16 or Windows-1252, such as cp1250")
    compiling = commands.add_parser("compile", help="compile now what would be on first use", allow_abbrev=False)
    for command in (demo, estimate, simulate, reproduce, compiling):
        command.add_argument("--workers", type=int, help="the cores to use (default: all)")
    for command in (demo, estimate, simulate, reproduce):
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.add_argument("--seed", type=int, help="fix every random choice")
    for command in (demo, estimate, simulate):
        command.add_argument("--report", metavar="FILE", help="write a report, such as paper.docx or report.html")
        command.add_argument(
            "--min-count", type=int, metavar="N", help="in a report or an export, withhold counts of people below this"
        )
    for command in (estimate, simulate):
        command.add_argument("--export", metavar="FOLDER", help="write the tables and figures there")
    if "estimate" in (sys.argv[1:] if words is None else words):  # The plan's classes are slow to import.
        from paribus.cli.keys import add_keys

        add_keys(estimate)

    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        flags = [f"--{key.replace('_', '-')}" for key in vars(arguments) if key not in ("command", "file", "study")]
        hint = " Write a list with commas and no spaces."
        if unknown[0].startswith("-"):
            flag = unknown[0].partition("=")[0]
            hint = advice_on_flag(flag, flags) or suggestion(flag, flags)
        raise PlanError(
            f"Unknown argument {quote(unknown[0])}.{hint}\nRun paribus {arguments.command or 'estimate'} --help."
        )
    if arguments.command is None and not arguments.version:
        parser.error("give a command: demo, init, estimate, simulate, reproduce or compile")
    return arguments
