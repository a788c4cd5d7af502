"""A stand-in for the data of Dashti et al. (arXiv 2112.05274), whose coefficients are not published.

It has their structure, with coefficients after Wiederkehr et al. (arXiv 2510.22202) and their regression's biases.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from paribus.core.arrays import Floats
from paribus.core.cached import cached_property

EFFECT = 0.2
CONFOUNDERS = ["Z1", "Z2", "Z3", "Z4", "Z5"]
# The treatment's intercept and the size of its interactions; then the same for the outcome.
SCENARIOS = {
    "simple": (-3.06, 0, -0.70, 0),
    "complex 1": (-3.50, 1.69, -0.71, 0.5),
    "complex 2": (-3.83, 2.70, -0.73, 1),
}
# The diagrams of Moreno-Betancur et al. (2018): what points at the missingness of a confounder, of X and of Y.
# Z is the incomplete confounders, or the confounder itself. Z1 and Z5 point at all missingness, except in T.
MECHANISMS = {
    "T": ("", "", ""),
    "A": ("", "", ""),
    "B": ("X", "Z", "ZX"),
    "C": ("XY", "ZY", "ZX"),
    "D": ("Z", "X", ""),
    "E": ("ZX", "ZX", "ZX"),
    "F": ("ZY", "XY", ""),
    "G": ("X", "Z", "ZXY"),
    "H": ("XY", "ZY", "ZXY"),
    "I": ("ZXY", "ZXY", "ZX"),
    "J": ("ZXY", "ZXY", "ZXY"),
}
RATES = {"Z2": 0.25, "Z3": 0.3, "Z4": 0.2, "X": 0.3, "Y": 0.2}
_ANY_BUT_OUTCOME, _ANY = 0.4, 0.5
_ARROW = 0.9


def confounder_chances(age: Floats) -> Floats:
    return np.asarray(expit([-1.3 + 0 * age, -1.9 + 0.4 * age, 0.4 + 0.7 * age, -0.6 - 0.7 * age, -0.5 + 0 * age]))


def score_and_control_mean(scenario: str, age: Floats, confounders: Floats) -> tuple[Floats, Floats]:
    z1, z2, z3, z4, z5 = confounders
    pairs = -0.5 * z1 * z3 + z1 * z4 + 0.2 * z1 * z5 + 0.2 * z3 * z4 + 0.4 * z3 * z5 - 0.2 * z4 * z5
    higher = z1 * (-1.2 * z3 * z4 - z3 * z5 - 0.2 * z4 * z5) + z3 * z4 * z5 * (1.7 * z1 - 0.4)
    start, in_treatment, level, in_outcome = SCENARIOS[scenario]
    score = expit(start + z1 + 0.6 * z2 + 0.4 * z3 + 0.7 * z4 + 0.3 * z5 + 0.3 * age + in_treatment * pairs)
    return score, level + 0.1 * z1 + 0.4 * z2 + 0.7 * z3 + 0.2 * z4 + 0.3 * z5 + in_outcome * (pairs + higher)


@dataclass(frozen=True)
class StandIn:
    scenario: str
    mechanism: str | None = None
    rows: int = 2_000

    def __call__(self, random: np.random.Generator) -> pd.DataFrame:
        age = random.standard_normal(self.rows)
        confounders = (random.random((5, self.rows)) < confounder_chances(age)).astype(float)
        score, mean = score_and_control_mean(self.scenario, age, confounders)
        treated = 1.0 * (random.random(self.rows) < score)
        outcome = mean + EFFECT * treated + random.standard_normal(self.rows)
        columns = {"Y": outcome, "X": treated, **dict(zip(CONFOUNDERS, confounders, strict=True)), "age": age}
        if self.mechanism is not None:
            earlier = np.zeros(self.rows)
            for name, arrows, intercept, chain in zip(RATES, self._arrows(columns), *self._solved, strict=True):
                missing = random.random(self.rows) < expit(intercept + arrows + chain * earlier)
                columns[name], earlier = np.where(missing, np.nan, columns[name]), earlier + missing
        return pd.DataFrame(columns)

    def _arrows(self, columns: Mapping[str, Floats]) -> list[Floats]:
        """What the variables add to the log odds of each one's being missing."""
        assert self.mechanism is not None
        of_confounder, *of_ends = MECHANISMS[self.mechanism]
        incomplete, added = columns["Z2"] + columns["Z3"] + columns["Z4"], []
        for name, parents in zip(RATES, [of_confounder] * 3 + of_ends, strict=True):
            values = {**columns, "Z": columns[name] if name in CONFOUNDERS else incomplete}
            complete = (columns["Z1"] + columns["Z5"]) * (self.mechanism != "T")
            added.append(_ARROW * (complete + sum(values[parent] for parent in parents)))
        return added

    @cached_property
    def _solved(self) -> tuple[Floats, Floats]:
        """Each missingness model's intercept and coefficient of earlier missingness, to give the paper's rates."""
        from scipy.optimize import least_squares

        columns, share = self._by_quadrature()
        arrows = np.array(self._arrows(columns))[:, None]
        patterns = np.array(list(itertools.product((0, 1), repeat=len(RATES)))).T
        earlier = patterns.cumsum(axis=0) - patterns

        def unpacked(unknowns: Floats) -> tuple[Floats, Floats]:
            return unknowns[:5], unknowns[[5, 5, 5, 5, 6]]

        def excess(unknowns: Floats) -> Floats:
            intercepts, chains = unpacked(unknowns)
            log_odds = (intercepts[:, None] + chains[:, None] * earlier)[:, :, None] + arrows
            probability = expit(log_odds * (2 * patterns - 1)[:, :, None]).prod(axis=0) @ share
            events = np.vstack([patterns, patterns[:-1].any(axis=0), patterns.any(axis=0)])
            return np.asarray(events @ probability - [*RATES.values(), _ANY_BUT_OUTCOME, _ANY])

        return unpacked(least_squares(excess, [-2.0] * 5 + [2.0, 0.0], xtol=1e-12, gtol=1e-12).x)

    def _by_quadrature(self) -> tuple[dict[str, Floats], Floats]:
        """Every set of confounders and treatment with a grid of outcomes, and the share of each."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(16)
        weights = weights / weights.sum()
        kinds = np.array(list(itertools.product((0.0, 1.0), repeat=6))).T[:, :, None]
        score, mean = score_and_control_mean(self.scenario, nodes, kinds[:5])
        chances = [*confounder_chances(nodes), score]
        share = np.prod([np.where(kind, one, 1 - one) for kind, one in zip(kinds, chances, strict=True)], axis=0)
        columns = dict(zip([*CONFOUNDERS, "X"], np.repeat(kinds, len(nodes), axis=2).reshape(6, -1), strict=True))
        return columns | {"Y": (mean + EFFECT * kinds[5] + nodes).ravel()}, np.outer(share @ weights, weights).ravel()
