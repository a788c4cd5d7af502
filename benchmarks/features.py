"""Each feature as a plan with its peer, and the cohort that they all run on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from paribus.core.links import expit

CONFOUNDERS = ["age", "bmi", "sbp", "crp", "egfr", "visits", "sex", "smoker", "diabetes", "statin", "stage", "region"]
TERMS = " + ".join(CONFOUNDERS)


def cohort_of(rows: int, seed: int) -> pd.DataFrame:
    """A registry with every kind of outcome, treatment and design. Two confounders also come with missing values."""
    random = np.random.default_rng([seed, rows])
    z, frail = random.normal(size=(5, rows)), random.normal(size=rows)
    z += 0.4 * frail
    flags = 1 * (random.random((4, rows)) < expit(np.c_[[0, -1, -2, -1]] + 0.5 * frail))
    data = pd.DataFrame(
        {
            "age": (62 + 9 * z[0]).round(),
            "bmi": np.exp(3.3 + 0.15 * z[1]).round(1),
            "sbp": (135 + 15 * z[2]).round(),
            "crp": np.exp(0.8 * z[3]).round(2),
            "egfr": 75 - 12 * z[4],
            "visits": random.poisson(np.exp(2 + 0.2 * frail)),
            **dict(zip(["sex", "smoker", "diabetes", "statin"], flags, strict=True)),
            "stage": random.choice(["I", "II", "III"], rows),
            "region": random.choice(["north", "south", "east", "west", "centre"], rows),
            "site": random.integers(max(rows // 500, 30), size=rows),
        }
    )
    risk = 0.4 * z[0] + 0.2 * z[1] ** 2 + 0.3 * z[2] * flags[0] + 0.4 * flags[1] + 0.3 * (data["stage"] == "III") - 0.4
    data["arm"] = np.argmax(np.outer(risk, [0, 0.9, 0.5]) + random.gumbel(size=(rows, 3)), axis=1)
    data["a"], data["allocated"] = 1 * (data["arm"] == 1), random.integers(2, size=rows)
    risk += 0.3 * data["a"]
    event, other, censoring = random.exponential(size=(3, rows)) * [6 * np.exp(-risk), np.full(rows, 20), 9 - z[0] / 2]
    time = (np.minimum.reduce([event, other, censoring]) + 0.001).round(3)
    years, start = (
        random.uniform(0.5, 3, rows),
        pd.Timestamp("2010") + pd.to_timedelta(random.integers(1e8, size=rows), "s"),
    )
    return data.assign(
        y=risk + random.normal(size=rows),
        died=1 * (random.random(rows) < expit(risk - 1)),
        years=years,
        falls=random.poisson(years * np.exp(0.5 * risk - 0.5)),
        time=time,
        event=1 * (event < np.minimum(other, censoring)),
        cause=np.array([1, 2, 0])[np.argmin([event, other, censoring], axis=0)],
        entered=(time * random.random(rows) * (random.random(rows) < 0.5)).round(5) * 0.99,
        admitted=start.astype(str),
        left=(start + pd.to_timedelta((time * 365.25 * 86_400).round(), "s")).astype(str),
        weight=np.exp(0.5 * random.normal(size=rows)),
        stratum=data["site"] % 10,
        lab=data["egfr"].mask(random.random(rows) < expit(z[0] - 1.5)),
        habit=data["smoker"].mask(random.random(rows) < 0.15),
        follow_up=lambda data: data["y"].mask(random.random(rows) < expit(z[0] - 2)),
    )


@dataclass(frozen=True)
class Feature:
    title: str
    peer: str = "glm"  # A function of features.R or python_peers.py. This one is a plain fit.
    question: dict[str, Any] = field(default_factory=dict)
    analysis: dict[str, Any] = field(default_factory=dict)
    simulation: dict[str, Any] | None = None
    large: int = 100_000
    reads: str | None = None  # The ending of a file, which is only read in Python.
    writes: tuple[str, str] | None = None  # A result's method, and the name that it is given.

    @property
    def plan(self) -> dict[str, Any]:
        question = {"outcome": "y", "treatment": "a", "confounders": CONFOUNDERS} | self.question
        simulation = {} if self.simulation is None else {"simulation": self.simulation}
        return {"seed": 1, "question": question, "analysis": {"primary": self.analysis}, **simulation}


def _by(estimator: str, **keys: Any) -> dict[str, Any]:
    return {"estimator": estimator, **keys}


def _survival(**keys: Any) -> dict[str, Any]:
    return {"outcome": {"time": "time", "event": "event", "horizon": 5} | keys}


_BINARY, _COUNT = {"outcome": "died"}, {"outcome": {"count": "falls", "person_time": "years"}}
_FORMULAS = {"outcome_model": f"a + {TERMS}", "treatment_model": TERMS}
_DELAYED = {"entry": "entered", "exit": "time", "event": "event", "horizon": 5, "delayed_entry": True}
_TIMESTAMPS = {"entry": "admitted", "exit": "left", "event": "event", "horizon": 1_800}
_INCOMPLETE = {"confounders": [{"egfr": "lab", "smoker": "habit"}.get(name, name) for name in CONFOUNDERS]}
_PLAIN = _by("gformula")

FEATURES = [
    Feature("Default, continuous", "lightgbm"),
    Feature("Default, binary", "lightgbm", _BINARY),
    Feature("Default, count", question=_COUNT),
    Feature("Default, time to event", question=_survival()),
    Feature("Default, three arms", question={"treatment": "arm", "control": 0}),
    Feature("Default, subgroups", "lightgbm", {"subgroups": ["sex", "stage", "region"]}),
    Feature("Default, clusters", "lightgbm", {"cluster": "site"}),
    Feature("Default, missing outcomes", question={"outcome": "follow_up"}),
    Feature("Default, imputed", question=_INCOMPLETE, large=10_000),
    Feature("`tmle`, formulas", "tmle", _BINARY, _by("tmle", **_FORMULAS)),
    Feature("`aipw`, formulas", "logitATE", _BINARY, _by("aipw", **_FORMULAS)),
    Feature("`gformula`", "sandwich", _BINARY, _PLAIN),
    Feature("`iptw`", "logitATE", _BINARY, _by("iptw")),
    Feature("`msm`", analysis=_by("msm")),
    Feature("`ps_regression`", analysis=_by("ps_regression")),
    Feature("`matching`", "matchit", analysis=_by("matching")),
    Feature("`unadjusted`", analysis=_by("unadjusted")),
    Feature("`cox`", "ate", _survival(), _by("cox")),
    Feature(
        "`aipw`, competing risks", "binregATE", _survival(event="cause", cause=1, censored=0), _by("aipw", **_FORMULAS)
    ),
    Feature("`iptw`, time to event", "binregATE", _survival(), _by("iptw")),
    Feature("Kaplan-Meier, timestamps", "survfit", {"outcome": _TIMESTAMPS}, _by("unadjusted")),
    Feature("Delayed entry", "ate", {"outcome": _DELAYED}),
    Feature("Trial", "sandwich", {"treatment": "allocated", "randomised": {"strata": ["region"]}, **_BINARY}),
    Feature("Survey", "svyglm", {"weights": "weight", "cluster": "site", "strata": "stratum"}, _PLAIN),
    Feature("Overlap weights", analysis=_by("iptw", population="overlap")),
    Feature(
        "`iptw`, arms, subgroups",
        question={"treatment": "arm", "control": 0, "subgroups": ["sex", "stage"]},
        analysis=_by("iptw"),
    ),
    *(
        Feature(f"`{method}`", "mice", _INCOMPLETE, _by("gformula", imputation=keys), large=10_000)
        for method in ("linear", "pmm", "cart", "forest")
        for keys in [{"method": method, "datasets": 5, "iterations": 5, "interactions": 1}]
    ),
    Feature(
        "Bootstrap, `gformula`", "boot", _BINARY, _by("gformula", interval="bootstrap", resamples=200), large=10_000
    ),
    Feature("Bootstrap, default", analysis={"interval": "bootstrap", "resamples": 50}, large=10_000),
    Feature("Model bootstrap", analysis=_by("gformula", interval="model_bootstrap", resamples=200), large=10_000),
    Feature("Simulation, default", simulation={"replicates": 20}, large=10_000),
    Feature("Stress test, `iptw`", analysis=_by("iptw"), simulation={"replicates": 50, "stress": True}, large=10_000),
    *(
        Feature(f"Read `{ending}`", "read", analysis=_PLAIN, reads=ending)
        for ending in (".csv", ".csv.gz", ".parquet", ".feather", ".dta", ".sav", ".xpt", ".sas7bdat")
    ),
    Feature("Read `.rds`", "readRDS", analysis=_PLAIN, reads=".rds"),
    *(
        Feature(f"Read `{ending}`", "read", analysis=_PLAIN, reads=ending, large=10_000)
        for ending in (".xlsx", ".xls", ".ods")
    ),
    Feature("HTML report", question=_survival(), analysis=_by("iptw"), writes=("report", "report.html")),
    Feature("Word report", question=_survival(), analysis=_by("iptw"), writes=("report", "paper.docx")),
    Feature("Export", question=_survival(), analysis=_by("iptw"), writes=("export", "tables")),
]
