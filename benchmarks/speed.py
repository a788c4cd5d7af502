"""Every figure of the manual's page on speed, in one run."""

import argparse
from collections.abc import Callable
from pathlib import Path

import default
import feature_table
import forests
import imputing
import learning
import plasmode
import pseudo
import scale
from peer import HEADER, Peer


def parts(settings: argparse.Namespace) -> dict[str, Callable[[], None]]:
    python = Peer([settings.python, Path(__file__).with_name("python_peers.py")])

    def in_r(script: str) -> Peer:
        return Peer.in_r(settings.rscript, script)

    # Those that work in this process come after those that fork it, which would otherwise inherit their memory.
    return {
        "heading": lambda: print(HEADER, flush=True),
        "pseudo": lambda: pseudo.main(in_r("pseudo")),
        "learning": lambda: learning.main(in_r("learning")),
        "imputing": lambda: imputing.main(in_r("imputing")),
        "plasmode": lambda: plasmode.main(in_r("plasmode")),
        "forests": lambda: forests.main(python),
        "default": lambda: default.main(python, settings.rhc),
        "sorting": pseudo.against_a_sort,
        "losses": lambda: learning.compare_losses(in_r("learning")),
        "features": lambda: feature_table.main(in_r("features"), python, settings.seed, settings.features),
        "large": scale.large_cohorts,
        "cores": scale.cores,
        "start-up": scale.start_up,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--python", default="python3", help="one that has cleverly, DoubleML and LightGBM")
    parser.add_argument("--rhc", type=Path, help="the right heart catheterisation study's CSV file")
    parser.add_argument("--seed", type=int, default=2, help="that of the cohort in the table of features")
    parser.add_argument("--features", default="", help="only those whose titles have this text")
    parser.add_argument("--only", nargs="+", metavar="PART", help="such as pseudo, features or start-up")
    arguments = parser.parse_args()
    every = parts(arguments)
    for name in arguments.only or every:
        every[name]()
