"""Public data that come with paribus."""

from importlib.resources import files

import pandas as pd


def nhefs() -> pd.DataFrame:
    """1,629 smokers in the NHANES I Epidemiologic Follow-up Study, seen in 1971 and again in 1982.

    From the US National Center for Health Statistics (public domain), in the extract that Hernán and Robins
    prepared for *Causal Inference: What If*, by way of the `causaldata` package. `qsmk` is quitting smoking,
    `wt82_71` the gain in weight in kg, and `death` death by 1992. `months` is derived from the month of death,
    with survivors censored at 120.
    """
    with files(__name__).joinpath("nhefs.csv").open("rb") as file:
        return pd.read_csv(file)
