"""The `paribus` command. Results go to standard output, and all else to standard error."""

import argparse
import atexit
import gc
import json
import os
import sys
from typing import Any

import paribus
from paribus.cli.arguments import parse
from paribus.cli.outputs import Outputs
from paribus.core.errors import ParibusError, PlanError
from paribus.report.destination import stored_files

_BAD_INPUT = 2
_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # The libraries' imports make many that last, and would be searched often.
_SHOW_CURSOR = "\n\x1b[?25h"  # A progress bar hides it.


def main(words: list[str] | None = None) -> int:
    sys.unraisablehook = _stop_on_lost_interrupt
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        _run(words)
    except ParibusError as error:
        print(error, file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    atexit.register(gc.freeze)  # Nothing needs collecting on the way out.
    return 0


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _stop_on_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C inside one of the compiler's callbacks cannot propagate, and the compiler would then fail."""
    if lost.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(lost)
        return
    print(_SHOW_CURSOR * sys.stderr.isatty() + "Interrupted.", file=sys.stderr, flush=True)
    os._exit(_INTERRUPTED)


def _simulate(arguments: argparse.Namespace, outputs: Outputs) -> "paribus.Study":
    keys = {key: getattr(arguments, key) for key in ("replicates", "seed", "workers", "out", "scheduler")}
    if arguments.file.is_dir():
        if arguments.stress or any(value is not None for value in keys.values()):
            raise PlanError(
                "A folder is only shown, so it takes no flag but --json, --report, --export and --min-count.\n"
                "To resume, give the plan and --out."
            )
        outputs.check("simulate", stored_files(arguments.file))
        return paribus.open_study(arguments.file)
    if arguments.file.suffix.lower() != ".toml":
        raise PlanError("simulate needs a plan.\nGive one whose name ends in .toml, or the folder of a simulation.")
    plan = paribus.read_plan(arguments.file)
    inputs = [arguments.file, plan.data, *(plan.simulation.outcome_files.values() if plan.simulation else ())]
    outputs.check("simulate", [*inputs, *(stored_files(arguments.out) if arguments.out else [])], arguments.out)
    return paribus.simulate(plan, stress=arguments.stress, **keys)


def _run(words: list[str] | None) -> None:
    arguments = parse(words)
    if arguments.version:
        _print(f"paribus {paribus.__version__}")
        return
    if arguments.command == "init":
        _print(paribus.draft_plan(arguments.file, encoding=arguments.encoding))
        return
    if arguments.command == "compile":
        from paribus.cli.compiling import compile_all

        compile_all(arguments.workers)
        _print("Everything is compiled.")
        return
    outputs = Outputs(*map(vars(arguments).get, ("report", "export", "min_count")))
    parts: list[Any]
    if arguments.command == "demo":
        from paribus.cli.demo import demonstrate

        outputs.check("estimate", [])
        text, values, parts = demonstrate(arguments.seed, arguments.workers)
    else:
        if arguments.command == "simulate":
            parts = [_simulate(arguments, outputs)]
        elif arguments.command == "reproduce":
            keys = {key: getattr(arguments, key) for key in ("replicates", "full", "seed", "workers", "out")}
            parts = [paribus.reproduce(arguments.study, arguments.tables, **keys)]
        else:
            from paribus.cli.keys import plan_from

            plan = plan_from(arguments)
            outputs.check("estimate", [arguments.file, plan.data])
            parts = [
                paribus.estimate(plan, seed=arguments.seed, workers=arguments.workers, fine_curves=outputs.has_figures)
            ]
        text, values = str(parts[0]), parts[0].to_dict()
    _print(json.dumps(values, indent=2, allow_nan=False) if arguments.json else text)
    outputs.write(parts)  # Last, so that a failure loses no result.
