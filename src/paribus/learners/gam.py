"""Additive models of penalised cubic splines, each as smooth as REML finds (Wood and Fasiolo 2017)."""

import math

import numpy as np

from paribus.core.arrays import Floats, Ints
from paribus.core.errors import FitError
from paribus.core.limits import design_too_large
from paribus.core.splines import natural_spline
from paribus.core.streams import Stream
from paribus.learners.adaptive_ridge import adaptive_ridge
from paribus.learners.glm import glm
from paribus.learners.newton import predict
from paribus.learners.problem import Problem, Training

_MOST_KNOTS = 10
_CURVED_TERMS = 96  # Shared among the smooths, down to four knots each: the cost grows with its cube.
_FEWEST_VALUES = 5  # A feature with fewer stays linear.
_FIRST_PRECISION = 100.0
_MOST_INTERACTING = 16  # The features whose products are tried: 120 pairs at most.


def gam(training: Training, wanted: Ints, stream: Stream) -> Floats:
    _, smooth = _splines(training.problem)
    return _fit(training, wanted, np.empty(0, np.int64)) if len(smooth) else glm(training, wanted, stream)


def gam_interaction(training: Training, wanted: Ints, stream: Stream) -> Floats:
    """The additive model and the features' pairwise products, under a Cauchy prior whose scale is learned."""
    return _fit(training, wanted, _most_predictive(training))


def _most_predictive(training: Training) -> Ints:
    """The features most correlated with the outcome. The first is always kept: it may be the treatment."""
    totals = training.totals
    features = training.problem.main_effects[totals.patterns, 1:]
    strength = np.abs((totals.weight * (totals.mean - totals.average)) @ features)
    strength[0] = np.inf
    return np.sort(np.argsort(-strength, kind="stable")[:_MOST_INTERACTING])


def _fit(training: Training, wanted: Ints, interacting: Ints) -> Floats:
    """The design holds linear terms, then curved ones, then the products of the interacting features."""
    binary, totals = training.problem.binary, training.totals
    additive, smooth = _splines(training.problem)
    linear, products = additive.shape[1] - len(smooth), math.comb(len(interacting), 2)
    noise = 1.0 if binary else totals.sum_of_squares / totals.weight.sum()
    group = np.append(smooth, np.full(products, smooth.max(initial=-1) + 1))
    own = np.ones(len(group))  # A term's precision relative to its group's. Only products differ from 1.
    among_products = slice(len(smooth), None)

    def restricted_likelihood(coefficients: Floats, variances: Floats, precision: Floats) -> Floats:
        """A group's prior precision is its degrees of freedom over its squared coefficients."""
        squares, variances = coefficients[linear:] ** 2, variances[linear:]
        freedom = np.bincount(group, 1 - precision[linear:] * variances)
        size = np.bincount(group, own * squares)
        shared = (np.clip(noise * freedom / np.maximum(size, 1e-300), 1e-6, 1e10) / noise)[group]
        own[among_products] = (2 / (1 + shared * (squares + variances)))[among_products]
        return np.concatenate([precision[:linear], shared * own])

    # A faint prior on the linear terms keeps a logistic fit finite under separation.
    precision = np.concatenate([np.full(linear, 1e-2 * binary), np.full(len(group), _FIRST_PRECISION / noise)])
    precision[0] = 0
    design = _with_products(additive, totals.patterns, interacting + 1)
    # Two rare indicators would have a huge product.
    crossed = design[:, additive.shape[1] :]
    spread = np.maximum(np.sqrt(np.einsum("ij,ij->j", crossed, crossed) / len(design)), 1)
    crossed /= spread
    coefficients = adaptive_ridge(design, totals, binary, precision, restricted_likelihood)
    coefficients[additive.shape[1] :] /= spread
    return predict(_with_products(additive, wanted, interacting + 1), coefficients, binary)


def _with_products(additive: Floats, patterns: Ints, columns: Ints) -> Floats:
    """Built in blocks, since this is the largest matrix of a default analysis."""
    first, second = (columns[side] for side in np.triu_indices(len(columns), 1))
    design = np.empty((len(patterns), additive.shape[1] + len(first)))
    for start in range(0, len(patterns), 4096):
        block = additive[patterns[start : start + 4096]]
        design[start : start + 4096] = np.hstack([block, block[:, first] * block[:, second]])
    return design


def _splines(problem: Problem) -> tuple[Floats, Ints]:
    return problem.remember("splines", lambda: _spline_design(problem))


def _spline_design(problem: Problem) -> tuple[Floats, Ints]:
    """Linear terms and then each feature's curved terms, with the smooth that each of those belongs to."""
    linear = problem.main_effects
    distinct = {feature: np.unique(column) for feature, column in enumerate(linear.T)}
    smoothed = {feature: values for feature, values in distinct.items() if len(values) >= _FEWEST_VALUES}
    most = int(np.clip(2 + _CURVED_TERMS // max(len(smoothed), 1), 4, _MOST_KNOTS))
    knots = {
        feature: np.quantile(values, np.linspace(0, 1, min(most, len(values)))) for feature, values in smoothed.items()
    }
    sizes = [len(placed) - 2 for placed in knots.values()]
    if reason := design_too_large(len(linear), linear.shape[1] + sum(sizes)):
        raise FitError(reason)
    curved = [_curved_terms(linear[:, feature], placed) for feature, placed in knots.items()]
    smooth = np.repeat(np.arange(len(sizes)), np.array(sizes, np.int64))
    return np.ascontiguousarray(np.column_stack([linear, *curved])), smooth


def _curved_terms(column: Floats, knots: Floats) -> Floats:
    """The spline less its straight line, turned so that its penalty is a plain sum of squares."""
    basis, penalty = natural_spline(column, knots)
    roughness, directions = np.linalg.eigh(penalty)
    terms: Floats = basis @ (directions[:, 2:] / np.sqrt(np.maximum(roughness[2:], 1e-14 * roughness[-1])))
    terms -= terms.mean(axis=0)
    terms -= np.outer(column, column @ terms / len(column))
    return terms / float(np.sqrt(np.sum(terms**2) / len(column)))
