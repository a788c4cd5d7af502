"""Ridge regression whose penalties are learned with the fit, as the Bayesian GLM and the GAM need."""

from collections.abc import Callable

import numpy as np

from paribus.core.arrays import Floats
from paribus.core.errors import FitError
from paribus.learners.newton import cholesky, gram, inverse_diagonal, logistic_fit_at, logistic_step, solve
from paribus.learners.problem import Totals

# From the coefficients, their posterior variances and their prior precisions to new prior precisions.
Update = Callable[[Floats, Floats, Floats], Floats]

_MOST_STEPS = 1_000
# Squared lengths of a step, in standard errors.
_SETTLED = 1e-3
_STALE = 4.0  # The information matrix is computed anew only once the fit has moved this far.


def adaptive_ridge(design: Floats, totals: Totals, binary: bool, precision: Floats, update: Update) -> Floats:
    """Alternate one Newton step with one update of the normal priors, until the fit settles."""
    outcome, weight = totals.mean, totals.weight
    coefficients = np.zeros(design.shape[1])
    if binary:
        dispersion = 1.0
        deviance, score, curvature = logistic_fit_at(design, outcome, weight, coefficients)
    else:
        dispersion = totals.sum_of_squares / weight.sum()
        least_dispersion = 1e-8 * dispersion  # An exact fit would otherwise never settle.
        information, moments = gram(design, weight), (weight * outcome) @ design
        squares, score = totals.within + weight @ outcome**2, moments
    moved = np.inf
    for iteration in range(_MOST_STEPS):
        if binary and moved > _STALE:
            information, moved = gram(design, curvature), 0.0
        penalty = dispersion * precision
        factor = cholesky(information + np.diag(penalty))
        gradient = score - penalty * coefficients
        step = solve(factor, gradient)
        inverse = inverse_diagonal(factor)
        if binary:
            coefficients, deviance, score, curvature = logistic_step(
                design, outcome, weight, coefficients, step, penalty, deviance
            )
        else:
            coefficients = coefficients + step
            score = moments - information @ coefficients
        if iteration and step @ gradient < _SETTLED * dispersion:
            return coefficients
        # Small steps count for something too, or a fit that creeps towards separation would never refresh.
        moved += float(step @ gradient) + _STALE / 8
        precision = update(coefficients, dispersion * inverse, precision)
        if not binary:
            spare = max(weight.sum() - np.sum((inverse > 0) - penalty * inverse), 1.0)
            dispersion = max(float((squares - coefficients @ (moments + score)) / spare), least_dispersion)
    raise FitError("its penalties did not settle")
