"""Donors from the leaves of one tree, by a Bayesian bootstrap within each leaf (Burgette and Reiter 2010)."""

import numpy as np

from paribus.core.arrays import Floats
from paribus.learners.tree_kernels import Counts, Rules
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.leaves import from_leaves

_SMALLEST_SPLIT, _SMALLEST_LEAF, _DEEPEST = 15.0, 5.0, 30
_COMPLEXITY = 1e-4


def cart(equation: Equation, random: np.random.Generator) -> Floats:
    return from_leaves(equation, _plant, random)


def _plant(rows: int, features: int, random: np.random.Generator) -> tuple[Rules, Counts, Floats]:
    rules = Rules(features, _SMALLEST_SPLIT, _SMALLEST_LEAF, _DEEPEST, _COMPLEXITY * rows)
    return rules, np.ones((1, rows), np.uint32), random.standard_exponential(rows)
