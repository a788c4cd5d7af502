"""Predictive mean matching (Little 1988): a missing value is taken from a row whose predicted mean is near its own."""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel
from paribus.missing.imputers.donors import first_not_below, weighted_pick
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.linear import draw_regression

_DONORS = 5
_RESOLUTION = 1e-9  # Means this near, in SDs of the variable, are tied.


def pmm(equation: Equation, random: np.random.Generator) -> Floats:
    fitted, drawn, _ = draw_regression(equation, random)
    centre, unit = equation.centre, _RESOLUTION * equation.spread
    fitted, predicted = np.rint((fitted - centre) / unit), (equation.predicted(drawn) - centre) / unit
    order = fitted.argsort()
    # With discrete predictors many rows tie. All of them are donors, with the weights of a Bayesian bootstrap.
    weights = random.standard_exponential(len(order))
    nearness = random.integers(min(_DONORS, len(order)), size=len(predicted))
    donors = _donors(fitted[order], predicted, nearness, weights, random.random(len(predicted)))
    return equation.target[order[donors]]


@kernel
def _donors(fitted: Floats, predicted: Floats, nearness: Ints, weights: Floats, uniform: Floats) -> Ints:
    """For each predicted mean, the place of the nearest of the sorted means but `nearness`, or of one tied with it."""
    rows, donors = len(fitted), np.empty(len(predicted), np.int64)
    firsts, ends, cumulative = np.empty(rows, np.int64), np.empty(rows, np.int64), np.empty(rows + 1)
    firsts[0], ends[-1], cumulative[0], cumulative[1] = 0, rows, 0.0, weights[0]
    for place in range(1, rows):  # Of each run of ties.
        back = rows - 1 - place
        firsts[place] = firsts[place - 1] if fitted[place] == fitted[place - 1] else place
        ends[back] = ends[back + 1] if fitted[back] == fitted[back + 1] else back + 1
        cumulative[place + 1] = cumulative[place] + weights[place]
    for row in range(len(predicted)):
        donors[row] = first_not_below(fitted, 0, rows, predicted[row])
    for turn in range(_DONORS):  # The `turn` nearest begin at `donors`, and the next is just below or above them.
        for row in range(len(predicted)):
            below, above = donors[row] - 1, donors[row] + turn
            down = predicted[row] - fitted[np.uint64(min(max(below, 0), rows - 1))]
            up = fitted[np.uint64(min(above, rows - 1))] - predicted[row]
            goes_down = (below >= 0) & ((above >= rows) | (down < up))
            donors[row] += ((turn == nearness[row]) & ~goes_down) * turn - ((turn <= nearness[row]) & goes_down)
    for row in range(len(predicted)):
        donors[row] = weighted_pick(cumulative, firsts[donors[row]], ends[donors[row]], uniform[row])
    return donors
