"""Simulated cohorts with a known effect, for the benchmarks."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from paribus.core.arrays import Floats
from paribus.core.links import expit
from paribus.reproductions.dashti_generator import EFFECT, confounder_chances, score_and_control_mean


@dataclass(frozen=True)
class Generator:
    """Confounders, with each row's true propensity score and expected outcome under control and treatment."""

    confounders: dict[str, Floats]
    score: Floats
    expected: tuple[Floats, Floats]
    noise: Floats | None  # None for a binary outcome.
    chance_observed: tuple[Floats, Floats] | None = None
    design: dict[str, Floats] = field(default_factory=dict)  # Clusters or sampling weights.
    auxiliary: dict[str, Floats] = field(default_factory=dict)

    def cohort(self, random: np.random.Generator) -> pd.DataFrame:
        rows = len(self.score)
        treated = random.random(rows) < self.score
        expected = np.where(treated, self.expected[1], self.expected[0])
        outcome = (random.random(rows) < expected) * 1.0 if self.noise is None else expected + self.noise
        if self.chance_observed is not None:
            outcome[random.random(rows) > np.where(treated, *self.chance_observed[::-1])] = np.nan
        return pd.DataFrame({"y": outcome, "a": treated * 1, **self.confounders, **self.design})


def interacting(rows: int, random: np.random.Generator) -> Generator:
    """Complex scenario 2 of the stand-in for Dashti et al."""
    age = random.normal(size=rows)
    values = 1.0 * (random.random((5, rows)) < confounder_chances(age))
    score, control = score_and_control_mean("complex 2", age, values)
    confounders = {f"z{place + 1}": column for place, column in enumerate(values)}
    return Generator(confounders, score, (control, control + EFFECT), random.normal(size=rows), auxiliary={"age": age})


def _mixed(rows: int, random: np.random.Generator) -> dict[str, Floats]:
    w1, w2 = random.normal(size=(2, rows))
    return {"w1": w1, "w2": w2, "w3": (random.random(rows) < 0.4) * 1.0, "w4": random.uniform(-1, 1, rows)}


def linear(rows: int, random: np.random.Generator) -> Generator:
    w1, w2, w3, w4 = (confounders := _mixed(rows, random)).values()
    control = w1 + 0.5 * w2 + 0.5 * w3 + 0.3 * w4
    score = expit(-0.7 + 0.5 * w1 - 0.3 * w2 + 0.5 * w3)
    return Generator(confounders, score, (control, control + 0.5), random.normal(size=rows))


def curved(rows: int, random: np.random.Generator) -> Generator:
    """Curves and an interaction in both models, an effect that varies, and skewed noise that does too."""
    w1, w2, w3, w4 = (confounders := _mixed(rows, random)).values()
    score = expit(-0.9 + 0.6 * w1 + 0.6 * np.abs(w2) - 0.6 * w1 * w3 + 0.5 * np.sin(3 * w4))
    control = 0.5 * w1 + 0.4 * w2**2 - 0.8 * w1 * w3 + np.sin(3 * w4)
    noise = (random.exponential(size=rows) - 1) * (0.7 + 0.6 * w3)
    return Generator(confounders, score, (control, control + 0.5 + 0.4 * w1), noise)


def binary(rows: int, random: np.random.Generator) -> Generator:
    world = linear(rows, random)
    control = world.expected[0] * 0.7 - 1.8
    return Generator(world.confounders, world.score, (expit(control), expit(control + 0.5)), None)


def missing_outcomes(rows: int, random: np.random.Generator) -> Generator:
    world = linear(rows, random)
    w1 = world.confounders["w1"]
    return Generator(
        world.confounders, world.score, world.expected, world.noise, (expit(1.5 + 0 * w1), expit(1 - 0.7 * w1))
    )


def clinics(rows: int, random: np.random.Generator) -> Generator:
    """Twenty clinics, which differ both in how readily they treat and in their outcomes."""
    world = linear(rows, random)
    clinic = np.arange(rows) % 20
    score = expit(np.log(world.score / (1 - world.score)) + random.normal(size=20)[clinic])
    noise = random.normal(size=rows) + 0.5 * random.normal(size=20)[clinic]
    return Generator(world.confounders, score, world.expected, noise, design={"cluster": clinic * 1.0})


def survey(rows: int, random: np.random.Generator) -> Generator:
    """People with a larger effect are sampled less often, and carry larger weights."""
    world = linear(rows, random)
    weight = np.exp(0.6 * world.confounders["w4"] + 0.3 * random.normal(size=rows))
    expected = (world.expected[0], world.expected[1] + 0.5 * world.confounders["w4"])
    return Generator(world.confounders, world.score, expected, world.noise, design={"weights": weight})


def poor_overlap(rows: int, random: np.random.Generator) -> Generator:
    world = linear(rows, random)
    return Generator(world.confounders, expit(2 * world.confounders["w1"]), world.expected, world.noise)


def rare_treatment(rows: int, random: np.random.Generator) -> Generator:
    """About 3% are treated."""
    world = linear(rows, random)
    return Generator(world.confounders, expit(-3.8 + 0.8 * world.confounders["w1"]), world.expected, world.noise)


def truth(generator: Generator) -> float:
    world = generator(4_000_000, np.random.default_rng(0))
    return float(np.average(world.expected[1] - world.expected[0], weights=world.design.get("weights")))
