"""A GLM without each fold in turn. Each fit starts from the sums over all rows, less those of its fold."""

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.compiled import kernel
from paribus.learners.columns import add_moments, combine, cross_products
from paribus.learners.logistic import Logistic, logistic_score
from paribus.learners.newton import logistic_mode, newton_step


@kernel
def held_out_predictors(design: Floats, data: Logistic, start: Floats, fold: Ints, enough: float) -> Floats:
    """Each row's linear predictor in each layer, from a fit without its fold. `design` is by term, layer and row.

    `start` is where the fits begin. With `enough` at 0 the model is linear.
    """
    terms, layers, rows = design.shape
    predictors, others, flat = np.zeros((layers, rows)), np.empty(rows), np.zeros(terms)
    score, information = _sums(data, start, enough > 0)
    for left_out in range(fold.max() + 1):
        own, size = np.empty(rows + 1, np.uint64), 0
        for row in range(rows):
            others[row], own[size] = data.weight[row] * (fold[row] != left_out), row
            size += fold[row] == left_out
        part = Logistic(np.empty((terms, size)), np.empty(size), np.empty(size))
        for place in range(size):
            part.outcome[place], part.weight[place] = data.outcome[own[place]], data.weight[own[place]]
            for term in range(terms):
                part.columns[term, place] = data.columns[term, own[place]]
        rest_score, rest_information = _sums(part, start, enough > 0)
        for term in range(terms):
            rest_score[term] = score[term] - rest_score[term]
            for other in range(terms):
                rest_information[term, other] = information[term, other] - rest_information[term, other]
        fitted, gain, _ = newton_step(rest_information, rest_score, flat, start)
        trusted = enough == 0 or gain < terms / 4  # A longer step needs the search along its line.
        for term in range(terms):
            fitted[term] = start[term] + trusted * fitted[term]
        if enough > 0:
            fitted = logistic_mode(Logistic(data.columns, data.outcome, others), fitted, flat, enough, trusted * gain)[
                0
            ]
        for layer in range(layers):
            for place in range(size):
                for term in range(terms):
                    predictors[layer, own[place]] += fitted[term] * design[term, layer, own[place]]
    return predictors


@kernel
def _sums(data: Logistic, coefficients: Floats, binary: bool) -> tuple[Floats, Floats]:
    """The score and the information."""
    columns, outcome, weight = data
    values = np.empty(len(outcome))
    if binary:
        score = logistic_score(data, coefficients, values)
        return score, cross_products(columns, values)
    combine(columns, coefficients, 0, values)
    for row in range(len(values)):
        values[row] = weight[row] * (outcome[row] - values[row])
    score = np.zeros(len(columns))
    add_moments(columns, values, 0, score)
    return score, cross_products(columns, weight)
