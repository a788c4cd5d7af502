"""The cohorts of the coverage grid: a family of confounders, crossed with outcomes, overlap and missingness."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import paribus as pb
from paribus.core.arrays import Floats
from paribus.core.cached import cached_property

HORIZON = 3
_SPREAD_OF_LOG_ODDS = {"good": 0.7, "poor": 1.6, "rarely treated": 0.7}
_ROWS_FOR_TRUTH = 1_000_000
_SKEW = 0.75  # The SD of the logarithm of skewed noise.


class People(NamedTuple):
    """The first two confounders are those that may be missing, and the last is a number that never is."""

    confounders: dict[str, Floats]
    treatment: tuple[Floats, Floats]  # The main effects on the log odds, and what interacting confounding adds.
    outcome: tuple[Floats, Floats]


def _coins(probability: Floats | float, rows: int, random: np.random.Generator) -> Floats:
    return (random.random(rows) < probability).astype(float)


def _mixed(rows: int, random: np.random.Generator) -> People:
    w1, w2 = random.standard_normal((2, rows))
    w3, w4 = _coins(0.4, rows, random), random.uniform(-1.7, 1.7, rows)
    return People(
        {"w1": w1, "w3": w3, "w2": w2, "w4": w4},
        (0.6 * w1 - 0.4 * w2 + 0.6 * w3 + 0.3 * w4, 0.5 * np.abs(w2) - 0.7 * w1 * w3 + 0.4 * w2 * w4),
        (0.8 * w1 + 0.4 * w2 + 0.6 * w3 + 0.4 * w4, 0.3 * w2**2 - 0.8 * w1 * w3 + 0.4 * w2 * w4),
    )


def _clinical(rows: int, random: np.random.Generator) -> People:
    age, sex = random.uniform(40, 85, rows), _coins(0.5, rows, random)
    old = (age - 62.5) / 13
    smoker, mass = _coins(expit(-1 - 0.4 * old), rows, random), random.lognormal(3.3, 0.16, rows)
    stage, heavy = np.digitize(0.5 * old + random.logistic(size=rows), [0, 1.5]).astype(float), (mass - 27.5) / 4.4
    return People(
        {"mass": mass, "smoker": smoker, "sex": sex, "stage": stage, "age": age},
        (-0.5 * old + 0.3 * heavy + 0.6 * stage - 0.4 * smoker, -0.3 * old**2 + 0.9 * sex * smoker - 0.4 * old * sex),
        (0.5 * old + 0.4 * heavy + 0.7 * stage + 0.5 * smoker, 0.3 * old**2 + 0.8 * sex * smoker + 0.3 * heavy * stage),
    )


def _correlated(rows: int, random: np.random.Generator) -> People:
    x1, x2, x3, x4, x5, x6 = 0.6 * random.standard_normal(rows) + 0.8 * random.standard_normal((6, rows))
    x2 = 1.0 * (x2 > 0.3)
    return People(
        {"x1": x1, "x2": x2, "x3": x3, "x4": x4, "x5": x5, "x6": x6},
        (0.5 * x1 + 0.5 * x2 - 0.5 * x3 + 0.3 * x6, 0.3 * x3 * x4 + 0.6 * (x5 > 0.5) - 0.5 * x2 * x6),
        (0.4 * x1 + 0.6 * x2 + 0.3 * x4 + 0.4 * x6, 0.4 * x3 * x4 + 0.7 * (x5 > 0.5) + 0.4 * np.tanh(2 * x1) * x2),
    )


def _registry(rows: int, random: np.random.Generator) -> People:
    frailty, region = random.standard_normal(rows), random.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1]).astype(float)
    marker, diabetes = random.lognormal(0.2 * frailty, 0.45), _coins(expit(frailty - 1), rows, random)
    illnesses, urban = random.poisson(np.exp(0.3 + 0.3 * frailty)).astype(float), _coins(0.6, rows, random)
    third = diabetes * urban * (illnesses > 1)
    return People(
        {"marker": marker, "diabetes": diabetes, "region": region, "urban": urban, "illnesses": illnesses},
        (0.5 * marker + 0.6 * diabetes + 0.3 * illnesses - 0.6 * (region == 1), 0.9 * third + 0.6 * np.log(marker)),
        (0.7 * marker + 0.5 * diabetes + 0.3 * illnesses + 0.5 * (region == 2), third + 0.6 * urban * np.log(marker)),
    )


FAMILIES: dict[str, Callable[[int, np.random.Generator], People]] = {
    "mixed": _mixed,
    "clinical": _clinical,
    "correlated": _correlated,
    "registry": _registry,
}


@dataclass(frozen=True)
class Setting:
    outcome: str  # continuous, skewed, heteroscedastic, binary, rare, censored or rare censored
    rows: int
    overlap: str  # good, poor or rarely treated
    confounding: str  # simple or interacting
    missing: str  # complete, outcomes or confounders
    family: str
    curved_censoring: bool = False

    @property
    def censored(self) -> bool:
        return self.outcome.endswith("censored")

    @property
    def question(self) -> pb.Question:
        names = list(FAMILIES[self.family](1, np.random.default_rng(0)).confounders)
        timed = pb.TimeToEvent(time="y", event="event", horizon=[HORIZON])
        return pb.Question(
            outcome=timed if self.censored else "y",
            treatment="a",
            confounders=names,
            categorical=[name for name in names if name in ("stage", "region")],
        )

    def __call__(self, random: np.random.Generator) -> pd.DataFrame:
        people = FAMILIES[self.family](self.rows, random)
        propensity, prognosis, last = self._standardised(people)
        treated = _coins(self._score(propensity), self.rows, random)
        expected, columns = self._expected(prognosis, last, treated), {"a": treated, **people.confounders}
        if self.censored:
            event, censoring = random.standard_exponential((2, self.rows))
            event *= HORIZON / -np.log1p(-expected.clip(max=1 - 1e-12))
            rate = 0.1 * np.exp(0.5 * treated + 0.4 * last)
            if self.curved_censoring:  # The treated leave as the curves and interactions in their prognosis worsen.
                bends = people.outcome[1]
                rate = np.where(treated, 0.2 * np.exp(np.minimum((bends - bends.mean()) / bends.std(), 1.5)), 0.03)
            censoring = np.minimum(censoring / rate, 2 * HORIZON)
            columns |= {"y": np.minimum(event, censoring), "event": 1.0 * (event <= censoring)}
        elif self.outcome in ("binary", "rare"):
            columns["y"] = _coins(expected, self.rows, random)
        else:
            columns["y"] = np.add(expected, self._noise(random, propensity, treated))

        if self.missing == "outcomes":
            columns["y"][random.random(self.rows) < expit(-1.7 + 0.6 * last + 0.5 * treated)] = np.nan
        high = columns.get("event", columns["y"]) > 0.5
        for name in list(people.confounders)[:2] if self.missing == "confounders" else []:
            log_odds = -2.4 + 0.4 * last + 0.4 * treated + 0.5 * high + 0.5 * treated * high
            columns[name][random.random(self.rows) < expit(log_odds)] = np.nan
        return pd.DataFrame(columns)

    @cached_property
    def population(self) -> dict[str, float]:
        """The true difference, the expected events in the arm with fewer, and the share with an extreme score."""
        propensity, prognosis, last = self._standardised(
            FAMILIES[self.family](_ROWS_FOR_TRUTH, np.random.default_rng(1))
        )
        score, control, treated = self._score(propensity), *(self._expected(prognosis, last, arm) for arm in (0, 1))
        events = self.rows * min(np.mean(score * treated), np.mean((1 - score) * control))
        return {
            "truth": float(np.mean(treated - control)),
            "events": float(events) if self.censored or self.outcome in ("binary", "rare") else np.inf,
            "extreme": float(np.mean(np.abs(score - 0.5) > 0.45)),
        }

    def _indices(self, people: People) -> Floats:
        bent = self.confounding == "interacting"
        both = (main + bent * added for main, added in (people.treatment, people.outcome))
        return np.array([*both, list(people.confounders.values())[-1]])

    @cached_property
    def _scale(self) -> tuple[Floats, Floats]:
        indices = self._indices(FAMILIES[self.family](_ROWS_FOR_TRUTH // 10, np.random.default_rng(0)))
        return indices.mean(axis=1, keepdims=True), indices.std(axis=1, keepdims=True)

    def _standardised(self, people: People) -> Floats:
        """What drives the treatment, what drives the outcome, and the last confounder, each with an SD of 1."""
        return (self._indices(people) - self._scale[0]) / self._scale[1]

    def _score(self, propensity: Floats) -> Floats:
        intercept = -3.4 if self.overlap == "rarely treated" else -0.6
        return np.asarray(expit(intercept + _SPREAD_OF_LOG_ODDS[self.overlap] * propensity))

    def _expected(self, prognosis: Floats, last: Floats, treated: Floats | int) -> Floats:
        """The mean or the risk. Under interacting confounding the effect varies too."""
        effect = treated * (0.5 + 0.25 * last * (self.confounding == "interacting"))
        if self.censored:
            rate = 0.15 if self.outcome == "censored" else 0.01
            return np.asarray(-np.expm1(-rate * HORIZON * np.exp(0.7 * prognosis - effect)))
        if self.outcome in ("binary", "rare"):
            return np.asarray(expit(effect + (prognosis - 1.1 if self.outcome == "binary" else 0.8 * prognosis - 3.7)))
        return prognosis + effect

    def _noise(self, random: np.random.Generator, propensity: Floats, treated: Floats) -> Floats:
        noise = random.standard_normal(self.rows)
        if self.outcome == "skewed":
            return np.asarray(np.expm1(_SKEW * noise - _SKEW**2 / 2) / np.sqrt(np.expm1(_SKEW**2)))
        return noise * (np.exp(0.3 * propensity + 0.4 * treated - 0.2) if self.outcome == "heteroscedastic" else 1)
