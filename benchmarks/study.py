"""Running a simulation cell by cell. Each finished cell is kept in a folder, so the same command resumes."""

import argparse
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed


def parser_for(description: str | None, replicates: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--replicates", type=int, default=replicates)
    parser.add_argument("--folder", type=Path, default=Path("coverage-study"), help="empty it after changing the code")
    parser.add_argument("--workers", type=int, default=-1)
    return parser


def run_cell(settings: argparse.Namespace, replicate: Callable[..., pd.DataFrame], *cell: object) -> pd.DataFrame:
    settings.folder.mkdir(exist_ok=True)
    stored = settings.folder / f"{'-'.join(map(str, [*cell, settings.replicates]))}.csv"
    if not stored.exists():
        tables = Parallel(settings.workers)(delayed(replicate)(*cell, index) for index in range(settings.replicates))
        pd.concat(tables).to_csv(stored.with_suffix(".part"), index=False)
        stored.with_suffix(".part").rename(stored)
    return pd.read_csv(stored)


def performance(estimates: pd.DataFrame, truth: float) -> pd.DataFrame:
    covers = (estimates["lower"] <= truth) & (truth <= estimates["upper"])
    by_analysis = estimates.assign(covers=covers).groupby("analysis", sort=False)
    spread, bias = by_analysis["estimate"].std(), by_analysis["estimate"].mean() - truth
    return pd.DataFrame(
        {
            "coverage": 100 * by_analysis["covers"].mean(),
            "bias / SD": bias / spread,
            "SE / SD": by_analysis["se"].mean() / spread,
            "bias": bias,
            "SD": spread,
        }
    )
