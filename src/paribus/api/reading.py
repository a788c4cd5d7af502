"""A data file as a DataFrame."""

from pathlib import Path

import pandas as pd

from paribus.core.errors import DataError
from paribus.data.delimited import read_delimited


def read(path: str | Path) -> pd.DataFrame:
    """Read a delimited text file. In a column of numbers, any other cell is kept as its text."""
    if not isinstance(path, str | Path):
        raise DataError(f"A {type(path).__name__} is not a path.\nGive the path of a delimited text file.")
    return read_delimited(Path(path)).reset_index(drop=True)
