"""How far one arm's missing outcomes must lie from their imputed values to change the conclusion."""

import functools
from dataclasses import replace

import numpy as np

from paribus.core.parallel import Workers
from paribus.core.records import ShiftedEstimate, Uncertainty
from paribus.estimation.evidence import Evidence
from paribus.estimation.imputed import Imputed
from paribus.estimators.sample import ARMS
from paribus.spec.imputation import Shift

_FARTHEST = 10  # In SDs of the outcome, or in log odds.
_CLOSE_ENOUGH = 0.01  # Of a standard error.
_MOST_REFINEMENTS = 12


def tipping_points(imputed: Imputed, evidence: Evidence, workers: Workers, notes: list[str]) -> list[ShiftedEstimate]:
    """Every analysis tried on the way. Each runs in full, on the same imputations."""
    estimate, limits = _difference(evidence)
    if limits.se is None or not np.isfinite(limits.se):
        notes.append("There is no tipping point, since the difference has no interval.")
        return []
    settled = replace(imputed, analysis=evidence.analysis)
    return [one for arm in (1, 0) for one in _search(settled, arm, (estimate, limits), workers, notes)]


def _difference(evidence: Evidence) -> tuple[float, Uncertainty]:
    found = next(one for one in evidence.quantities if one.contrast.name == "difference")
    return found.value or 0, found.uncertainty(evidence.analysis.level)


def _search(
    imputed: Imputed, arm: int, start: tuple[float, Uncertainty], workers: Workers, notes: list[str]
) -> list[ShiftedEstimate]:
    cohort, name, base = imputed.completion.cohort, ARMS[arm], imputed.imputation.shift or Shift()
    gaps, own = np.isnan(cohort.outcome), getattr(base, name)
    if not (share := float(gaps[cohort.treated != 1 - arm].mean())):
        notes.append(f"The {name} arm has no missing outcomes, and so no tipping point.")
        return []
    tried = {0.0: start}

    @functools.cache
    def limit(more: float) -> float:
        """The limit of the interval that is on the side of 0."""
        if more:
            imputation = imputed.imputation.model_copy(update={"shift": base.model_copy(update={name: own + more})})
            analysis = imputed.analysis.model_copy(update={"imputation": imputation})
            tried[more] = _difference(replace(imputed, analysis=analysis).weigh(workers)[0])
        return (tried[more][1].lower if start[0] > 0 else tried[more][1].upper) or 0

    spread = float(np.nanstd(cohort.outcome))
    farthest, slope = (_FARTHEST, share * spread**2) if cohort.binary else (_FARTHEST * spread, share)
    near, far = 0.0, float(np.clip(-limit(0) / (slope if arm else -slope), -farthest, farthest))
    while limit(far) * limit(0) > 0 and abs(far) < farthest:
        near, far = far, float(np.clip(2 * far, -farthest, farthest))
    point, unit = None, " in log odds" * cohort.binary
    if limit(far) * limit(0) <= 0:
        # False position, with a bisection at every third step, since a binary outcome moves in jumps.
        for step in range(_MOST_REFINEMENTS):
            point = min(near, far, key=lambda more: abs(limit(more)))
            if abs(limit(point)) <= _CLOSE_ENOUGH * (start[1].se or 0):
                break
            middle = near + (far - near) * (0.5 if step % 3 == 2 else limit(near) / (limit(near) - limit(far)))
            near, far = (middle, far) if limit(middle) * limit(0) > 0 else (near, middle)
    change = "takes in 0" if limit(0) * start[0] > 0 else "leaves out 0"
    if point is None:
        notes.append(f"No shift of the {name} arm's imputed outcomes as far as {own + far:.3g}{unit} tips the result.")
    else:
        notes.append(
            f"Tipping point: the interval of the difference {change} once the {name} arm's imputed outcomes are "
            f"shifted past {own + point:.3g}{unit}."
        )
    return [
        ShiftedEstimate(name, own + more, estimate, limits.lower, limits.upper, more == point)
        for more, (estimate, limits) in sorted(tried.items(), key=lambda item: item[0])
    ]
