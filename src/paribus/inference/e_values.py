"""The E-value, and the conversions to a risk ratio that it needs (VanderWeele and Ding 2017, tables 1 and 2)."""

import math

RARE = 0.15  # Below this risk, an odds ratio or a hazard ratio stands for the risk ratio.

_LARGEST_LOG = 300  # Past it, the square of a ratio would overflow.


def e_value(risk_ratio: float) -> float:
    """The least risk ratio that a confounder needs, with both treatment and outcome, to explain this one away."""
    away = max(risk_ratio, 1 / risk_ratio)
    return away + math.sqrt(away * (away - 1))


def nearer_limit(risk_ratio: float, lower: float | None, upper: float | None) -> float | None:
    """The limit on the side of no effect, or 1 if the interval reaches that."""
    if risk_ratio >= 1:
        return None if lower is None else max(lower, 1)
    return None if upper is None else min(upper, 1)


def from_common_odds_ratio(odds_ratio: float) -> float:
    return math.sqrt(odds_ratio)


def from_common_hazard_ratio(hazard_ratio: float) -> float:
    root = math.sqrt(hazard_ratio)
    return math.expm1(-math.log(2) * root) / math.expm1(-math.log(2) / root) if 0 < root < math.inf else root


def from_standardised_difference(difference: float) -> float:
    return math.exp(max(-_LARGEST_LOG, min(0.91 * difference, _LARGEST_LOG)))
