"""The logistic likelihood with its derivatives, in loops that vectorise."""

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.compiled import kernel
from paribus.core.links import exp_of_minus

_ARTANH = tuple(1 / power for power in range(29, 0, -2))
_BLOCK = 512  # Rows at a time, so that they stay in the nearest cache.


@kernel
def fit_of_rows(log_odds: Floats, outcome: Floats, weight: Floats, residual: Floats, curvature: Floats) -> None:
    """Fill in each row's weighted residual, and its weight in the information matrix."""
    for row in range(len(outcome)):
        odds_against = exp_of_minus(abs(log_odds[row]))
        likelier = 1 / (1 + odds_against)
        curvature[row] = weight[row] * likelier * likelier * odds_against
        residual[row] = weight[row] * (outcome[row] - (likelier if log_odds[row] > 0 else likelier * odds_against))


@kernel
def deviance_of(log_odds: Floats, outcome: Floats, weight: Floats) -> float:
    """The logarithm of 1 plus the odds against comes from the series of 2 artanh."""
    deviance = 0.0
    for row in range(len(outcome)):
        odds_against = exp_of_minus(abs(log_odds[row]))
        ratio, series = odds_against / (2 + odds_against), 0.0
        square = ratio * ratio
        for place in range(len(_ARTANH)):
            series = series * square + _ARTANH[place]
        deviance += 2 * weight[row] * (max(log_odds[row], 0.0) - outcome[row] * log_odds[row] + 2 * ratio * series)
    return deviance


@kernel
def fit_of_few_terms(columns: Floats, outcome: Floats, weight: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """The score and the information, from a design with a row for each term."""
    terms, rows = columns.shape
    score, information = np.zeros(terms), np.zeros((terms, terms))
    log_odds, residual, curvature, scaled = np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK), np.empty(_BLOCK)
    for first in range(0, rows, _BLOCK):
        end = min(first + _BLOCK, rows)
        log_odds[:] = 0
        for term in range(terms):
            column, coefficient = columns[term, first:end], coefficients[term]
            for row in range(len(column)):
                log_odds[row] += coefficient * column[row]
        fit_of_rows(log_odds, outcome[first:end], weight[first:end], residual, curvature)
        for term in range(terms):
            column, total = columns[term, first:end], 0.0
            for row in range(len(column)):
                scaled[row] = curvature[row] * column[row]
                total += residual[row] * column[row]
            score[term] += total
            for other in range(term + 1):
                column, total = columns[other, first:end], 0.0
                for row in range(len(column)):
                    total += scaled[row] * column[row]
                information[term, other] += total
                information[other, term] = information[term, other]
    return score, information
