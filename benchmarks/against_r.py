"""paribus against R on the same data in one run. Each part is a module with an R script of the same name."""

import argparse
from pathlib import Path

import imputing
import learning
import plasmode
import pseudo
from peer import Peer

PARTS = {"learning": learning.main, "pseudo": pseudo.main, "imputing": imputing.main, "plasmode": plasmode.main}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--only", choices=PARTS)
    arguments = parser.parse_args()
    for name, part in PARTS.items():
        if arguments.only in (None, name):
            part(Peer(arguments.rscript, Path(__file__).with_name(f"{name}.R")))
            print()


if __name__ == "__main__":
    main()
