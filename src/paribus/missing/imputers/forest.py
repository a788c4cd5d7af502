"""Donors from the leaves of a small random forest (Shah et al. 2014)."""

import math

import numpy as np

from paribus.core.arrays import Floats
from paribus.learners.tree_kernels import Counts, Rules, resample
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.leaves import from_leaves

_TREES = 10
_SMALLEST_SPLIT = 6.0


def forest(equation: Equation, random: np.random.Generator) -> Floats:
    return from_leaves(equation, _plant, random)


def _plant(rows: int, features: int, random: np.random.Generator) -> tuple[Rules, Counts, Floats]:
    drawn = resample(random.bit_generator.random_raw(_TREES), rows)
    return Rules(math.isqrt(features), _SMALLEST_SPLIT, 0.0, rows, 0.0), drawn, np.ones(rows)
