"""A data file as a DataFrame."""

from pathlib import Path

import pandas as pd

from paribus.api.inputs import path_from
from paribus.data.files import read_frame
from paribus.data.request import Request


def read(path: str | Path, sheet: str | None = None) -> pd.DataFrame:
    """Read delimited text, an Excel workbook, or a file of Stata, SPSS, SAS or Parquet, by the ending of its name.

    In a column of numbers, any other cell is kept as its text. A code with a value label appears as that label.

    Args:
        path: The file.
        sheet: The name of a workbook's sheet. Required if several hold a table.
    """
    return read_frame(path_from(path), Request(sheet=None if sheet is None else str(sheet))).reset_index(drop=True)
