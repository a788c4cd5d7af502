"""Compiling every kernel ahead of use, by running small analyses that need them all."""

from typing import Any

import numpy as np
import pandas as pd

import paribus
from paribus.core.compiled import is_kept
from paribus.core.errors import ParibusError
from paribus.core.parallel import Workers
from paribus.core.streams import tally
from paribus.report.progress import reporting
from paribus.spec.models import LEARNERS

_FOLLOW_UP = {"time": "time", "event": "ending", "horizon": 1, "cause": 1, "censored": 0}
_DELAYED = _FOLLOW_UP | {"time": None, "entry": "entry", "exit": "time", "delayed_entry": True}
_RESAMPLED = {"interval": "bootstrap", "resamples": 30}
_BRIEFLY = {"datasets": 2, "iterations": 1}
_OTHERS = [f"z{place}" for place in range(10)]
_INCOMPLETE = {"confounders": ["w", "lab", "grade", "flag"]}

# Questions, each with its analyses. The first has the kernels that the others share.
_PLANS: list[tuple[dict[str, Any], list[dict[str, Any]]]] = [
    ({}, [{"estimator": "gformula"}]),
    ({"confounders": ["w", "x", *_OTHERS]}, [{"outcome_model": LEARNERS, "treatment_model": LEARNERS, "folds": 2}]),
    (
        {"outcome": _FOLLOW_UP},
        [
            {"estimator": "iptw"},
            {"estimator": "cox", **_RESAMPLED},
            {"estimator": "gformula", "censoring": "independent", **_RESAMPLED},
            {"estimator": "gformula", "link": "logit", "censoring": "independent", **_RESAMPLED},
        ],
    ),
    ({"outcome": _DELAYED}, [{"estimator": "cox"}, {"estimator": "unadjusted"}]),
    (
        _INCOMPLETE,
        [{"estimator": "gformula", "imputation": {"method": one, **_BRIEFLY}} for one in ("pmm", "cart", "forest")],
    ),
    (
        {"outcome": "event"},
        [
            {"outcome_model": "a + w", "treatment_model": "w"},
            *({"estimator": "matching", "algorithm": one} for one in ("optimal", "generalized")),
        ],
    ),
]


def compile_all(workers: int | None) -> None:
    if not is_kept(tally):
        raise ParibusError("No folder can keep compiled code.\nSet NUMBA_CACHE_DIR to one that is writable.")
    with reporting(True) as tracker:
        _run(0)
        Workers.up_to(workers, tracker).map(_run, range(1, len(_PLANS)), "Compiling")


def _run(place: int) -> None:
    keys, analyses = _PLANS[place]
    question = paribus.Question.from_table({"outcome": "y", "treatment": "a", "confounders": ["w", "x"]} | keys)
    named = {str(turn): paribus.Analysis(**own) for turn, own in enumerate(analyses)}
    paribus.estimate(_cohort(), question, named, seed=1, workers=1, progress=False, fine_curves=False)


def _cohort(rows: int = 300) -> pd.DataFrame:
    random = np.random.default_rng(1)
    w, x, lab, noise = random.normal(size=(4, rows))
    treated, time = random.logistic(w) > 0, random.exponential(np.exp(-x), rows)
    incomplete = pd.DataFrame({"lab": lab, "grade": random.choice(list("abc"), rows), "flag": 1.0 * (noise > x)})
    return incomplete.mask(random.random(incomplete.shape) < 0.1).assign(
        **{name: random.normal(size=rows) for name in _OTHERS},
        w=w,
        x=x,
        a=treated,
        y=w * x + treated + noise,
        event=noise > w,
        time=time,
        entry=np.where(lab > 0, time / 2, 0),
        ending=random.integers(3, size=rows),
    )
