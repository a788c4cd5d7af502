"""How far one arm's missing outcomes must lie from their imputed values to change the conclusion."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from paribus.analysis.fit import AnalysisFit
from paribus.analysis.imputed import Imputed
from paribus.core.notes import Note
from paribus.core.parallel import Workers
from paribus.core.records import ShiftedEstimate, Uncertainty
from paribus.spec.imputation import Shift

_FARTHEST = 10  # In SDs of the outcome, or in log odds.
_CLOSE_ENOUGH = 0.01  # Of a standard error.
_MOST_REFINEMENTS = 12


def tipping_points(imputed: Imputed, fit: AnalysisFit, workers: Workers, notes: list[Note]) -> list[ShiftedEstimate]:
    """Every analysis tried on the way. Each runs in full, on the same imputations."""
    estimate, limits = _difference(fit)
    if limits.se is None or not np.isfinite(limits.se):
        notes.append(
            Note("no_tipping_point", "There is no tipping point, since the difference has no confidence interval.")
        )
        return []
    settled = replace(imputed, analyses=[fit.analysis.plan], draws_curves=False)
    return [one for arm in (1, 0) for one in _search(settled, arm, (estimate, limits), workers, notes)]


def _difference(fit: AnalysisFit) -> tuple[float, Uncertainty]:
    found = next(one for one in fit.quantities if one.contrast.name == "difference")
    return found.value or 0, found.uncertainty(fit.analysis.level)


def _search(
    imputed: Imputed, arm: int, start: tuple[float, Uncertainty], workers: Workers, notes: list[Note]
) -> list[ShiftedEstimate]:
    cohort, base = imputed.completion.cohort, imputed.imputation.shift or Shift()
    outcome, name = cohort.outcome, cohort.treatment.names[arm]
    own = getattr(base, name)
    if not (share := float(outcome.missing[cohort.treatment.codes != 1 - arm].mean())):
        notes.append(
            Note("nothing_to_tip", "The {arm} arm has no missing outcomes, and so no tipping point.", arm=name)
        )
        return []
    tried, plan = {0.0: start}, imputed.analyses[0]
    margin = plan.margin or 0

    def limit(side: int, more: float) -> float:
        if more not in tried:
            imputation = imputed.imputation.model_copy(update={"shift": base.model_copy(update={name: own + more})})
            analysis = imputed.analyses[0].model_copy(update={"imputation": imputation})
            tried[more] = _difference(replace(imputed, analyses=[analysis]).fit(workers)[0][0])
        return ((tried[more][1].upper if side > 0 else tried[more][1].lower) or 0) - margin

    spread, unit, points = float(np.nanstd(outcome.values)), outcome.shift_unit, []
    farthest, slope = (_FARTHEST, share * spread**2) if unit else (_FARTHEST * spread, share)
    # The limits that decide the test. One that lies beyond the margin is the only one that can tip.
    sides = {"greater": [-1], "less": [1]}.get(plan.alternative or "", [-1, 1])
    beyond = [side for side in sides if side * limit(side, 0) < 0]
    for side in beyond or sides:
        guess = -limit(side, 0) / (slope if arm else -slope)
        point = _crossing(functools.partial(limit, side), guess, farthest, _CLOSE_ENOUGH * (start[1].se or 0))
        points.append(point)
        if point is None:
            far = own + np.copysign(farthest, guess)
            notes.append(
                Note(
                    "never_tips",
                    "No shift of the {arm} arm's imputed outcomes as far as {far:.3g}{unit} tips the result.",
                    arm=name,
                    far=far,
                    unit=unit,
                )
            )
        else:
            change = f"takes in {margin:g}" if beyond else f"lies {'below' if side > 0 else 'above'} {margin:g}"
            notes.append(
                Note(
                    "tipping_point",
                    "Tipping point: the confidence interval of the difference {change} once the {arm} arm's imputed "
                    "outcomes are shifted past {point:.3g}{unit}.",
                    change=change,
                    arm=name,
                    point=own + point,
                    unit=unit,
                )
            )
    return [
        ShiftedEstimate(name, own + more, estimate, limits.lower, limits.upper, more in points)
        for more, (estimate, limits) in sorted(tried.items(), key=lambda item: item[0])
    ]


def _crossing(limit: Callable[[float], float], guess: float, farthest: float, tolerance: float) -> float | None:
    """By false position, with a bisection at every third step, since a binary outcome moves in jumps."""
    near, far = 0.0, float(np.clip(guess, -farthest, farthest))
    while limit(far) * limit(0) > 0:
        if abs(far) >= farthest:
            return None
        near, far = far, float(np.clip(2 * far, -farthest, farthest))
    for step in range(_MOST_REFINEMENTS):
        if min(abs(limit(near)), abs(limit(far))) <= tolerance:
            break
        middle = near + (far - near) * (0.5 if step % 3 == 2 else limit(near) / (limit(near) - limit(far)))
        near, far = (middle, far) if limit(middle) * limit(0) > 0 else (near, middle)
    return min(near, far, key=lambda more: abs(limit(more)))
