"""Predictive mean matching (Little 1988): a missing value is taken from a row whose predicted mean is near its own."""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel
from paribus.missing.imputers.donors import pass_those_below, pick_by_weight
from paribus.missing.imputers.equation import Equation
from paribus.missing.imputers.linear import draw_regression

_DONORS = 5
_RESOLUTION = 1e-9  # Means this near, in SDs of the variable, are tied.


def pmm(equation: Equation, random: np.random.Generator) -> Floats:
    fitted, drawn, _ = draw_regression(equation, random)
    centre, unit = equation.centre, _RESOLUTION * equation.spread
    fitted, predicted = np.rint((fitted - centre) / unit), (equation.predicted(drawn) - centre) / unit
    order, missing = fitted.argsort(), len(predicted)
    fitted, donors, lasts = fitted[order], np.zeros(missing, np.int64), np.full(missing, len(order))
    weights, nearness = random.standard_exponential(len(order)), random.integers(min(_DONORS, len(order)), size=missing)
    pass_those_below(fitted, predicted, donors, lasts)
    _match(fitted, predicted, nearness, donors, lasts)
    # With discrete predictors many rows tie. All of them are donors, with the weights of a Bayesian bootstrap.
    pick_by_weight(weights, random.random(missing), donors, lasts)
    return equation.target[order[donors]]


@kernel
def _match(fitted: Floats, predicted: Floats, nearness: Ints, places: Ints, lasts: Ints) -> None:
    """From each predicted mean's place among the sorted ones, to the ties of the nearest but `nearness`."""
    rows = len(fitted)
    for turn in range(_DONORS):  # The `turn` nearest begin at `places`, and the next is just below or above them.
        for row in range(len(predicted)):
            below, above = places[row] - 1, places[row] + turn
            down = predicted[row] - fitted[np.uint64(max(below, 0))]
            up = fitted[np.uint64(min(above, rows - 1))] - predicted[row]
            goes_down = (below >= 0) & ((above >= rows) | (down < up))
            places[row] += turn * ((turn == nearness[row]) & ~goes_down) - ((turn <= nearness[row]) & goes_down)
    first, last = np.empty(rows, np.int64), np.empty(rows, np.int64)  # Of each one's run of ties.
    first[0], last[-1] = 0, rows - 1
    for place in range(1, rows):
        back = rows - 1 - place
        first[place] = first[place - 1] if fitted[place] == fitted[place - 1] else place
        last[back] = last[back + 1] if fitted[back] == fitted[back + 1] else back
    for row in range(len(predicted)):
        places[row], lasts[row] = first[places[row]], last[places[row]]
