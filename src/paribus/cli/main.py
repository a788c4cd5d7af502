"""The `paribus` command. Results go to standard output, and all else to standard error."""

import argparse
import json
import os
import sys

import paribus
from paribus.core.errors import ParibusError, PlanError

_BAD_INPUT = 2
_INTERRUPTED = 130
_SHOW_CURSOR = "\n\x1b[?25h"  # A progress bar hides it.


def main(words: list[str] | None = None) -> int:
    sys.unraisablehook = _stop_on_lost_interrupt
    try:
        text = _run(words)
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except ParibusError as error:
        print(error, file=sys.stderr)
        return _BAD_INPUT
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    return 0


def _stop_on_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Ctrl-C inside one of the compiler's callbacks cannot propagate, and the compiler would then fail."""
    if lost.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(lost)
        return
    print(_SHOW_CURSOR * sys.stderr.isatty() + "Interrupted.", file=sys.stderr, flush=True)
    os._exit(_INTERRUPTED)


def _simulate(arguments: argparse.Namespace) -> "paribus.Study":
    keys = {key: getattr(arguments, key) for key in ("replicates", "seed", "workers", "out", "scheduler")}
    if arguments.file.is_dir():
        if any(value is not None for value in keys.values()):
            raise PlanError(
                "A folder is only shown, so it takes no flag but --json.\nTo resume, give the plan and --out."
            )
        return paribus.open_study(arguments.file)
    if arguments.file.suffix.lower() != ".toml":
        raise PlanError("simulate needs a plan.\nGive one whose name ends in .toml, or the folder of a simulation.")
    return paribus.simulate(arguments.file, **keys)


def _run(words: list[str] | None) -> str:
    from paribus.cli.arguments import parse, plan_from

    arguments = parse(words)
    if arguments.version:
        return f"paribus {paribus.__version__}"
    if arguments.command == "init":
        return paribus.draft_plan(arguments.file)
    if arguments.command == "demo":
        from paribus.cli.demo import demonstrate

        text, values = demonstrate(arguments.seed, arguments.workers)
    elif arguments.command == "simulate":
        study = _simulate(arguments)
        text, values = str(study), study.to_dict()
    elif arguments.command == "reproduce":
        keys = {key: getattr(arguments, key) for key in ("replicates", "full", "seed", "workers", "out")}
        reproduction = paribus.reproduce(arguments.study, arguments.tables, **keys)
        text, values = str(reproduction), reproduction.to_dict()
    else:
        result = paribus.estimate(plan_from(arguments), seed=arguments.seed, workers=arguments.workers)
        text, values = str(result), result.to_dict()
    return json.dumps(values, indent=2, allow_nan=False) if arguments.json else text
