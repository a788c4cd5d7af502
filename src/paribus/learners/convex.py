"""The mixture of predictions with the least loss, among weights that are not negative and sum to 1."""

import numpy as np

from paribus.core.arrays import Floats


def loss(predictions: Floats, outcome: Floats, weight: Floats, binary: bool) -> float:
    """Mean log loss for a binary outcome, mean squared error otherwise."""
    if binary:
        return float(-weight @ np.log(np.where(outcome == 1, predictions, 1 - predictions)) / weight.sum())
    return float(weight @ (outcome - predictions) ** 2 / weight.sum())


def convex_weights(predictions: Floats, outcome: Floats, weight: Floats, binary: bool) -> Floats:
    """`predictions` has a row for each learner; probabilities lie strictly between 0 and 1."""
    if not binary:
        errors = predictions - outcome
        return _least_on_simplex((errors * weight) @ errors.T)
    likelihoods = np.where(outcome == 1, predictions, 1 - predictions)
    mixture = np.full(len(predictions), 1 / len(predictions))
    current = loss(mixture @ predictions, outcome, weight, binary)
    for _ in range(100):
        # To second order, the log loss is the squared error of these rows about zero.
        errors = likelihoods / (mixture @ likelihoods) - 2
        step = _least_on_simplex((errors * weight) @ errors.T) - mixture
        before = current
        while (current := loss((mixture + step) @ predictions, outcome, weight, binary)) > before + 1e-14:
            step /= 2
        mixture = mixture + step
        if before - current < 1e-11:
            break
    return mixture


def _least_on_simplex(products: Floats) -> Floats:
    """Minimise w'Pw by the active-set method."""
    size = len(products)
    scale = max(float(products.diagonal().min()), 1e-12 * float(products.diagonal().max()), 1e-300)
    # A little ridge shares the weight equally among learners that predict alike.
    products = products / scale + 1e-9 * np.eye(size)
    weights = np.zeros(size)
    weights[np.argmin(products.diagonal())] = 1
    active = weights > 0
    for _ in range(20 * size):
        target = np.zeros(size)
        target[active] = np.linalg.solve(products[np.ix_(active, active)], np.ones(active.sum()))
        target /= target.sum()
        if (negative := np.flatnonzero(target < 0)).size:
            reach = weights[negative] / (weights[negative] - target[negative])
            weights = np.maximum(weights + reach.min() * (target - weights), 0)
            active[negative[np.argmin(reach)]] = False
            continue
        weights = target
        slope = np.where(active, np.inf, products @ weights - weights @ products @ weights)
        if slope.min() > -1e-12:
            break
        active[np.argmin(slope)] = True
    return weights / float(weights.sum())
