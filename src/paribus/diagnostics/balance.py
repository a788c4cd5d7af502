"""How alike the arms are, before and after an analysis's weights (Austin and Stuart 2015)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from paribus.cohort.cohort import Cohort
from paribus.cohort.population import OWN_ARM
from paribus.columns.column import Column
from paribus.core.arrays import Bools, Floats
from paribus.diagnostics.baseline import FEWEST_TO_SUMMARISE
from paribus.spec.resolved import ResolvedAnalysis

MISSING = "(missing)"
SCORE_BINS = 1_000
BALANCE = (
    "before",
    "after",
    "variance_ratio_before",
    "variance_ratio_after",
    "control_before",
    "treated_before",
    "control_after",
    "treated_after",
)


@dataclass(frozen=True)
class Balance:
    """Summaries that can be averaged over imputed data sets."""

    terms: list[tuple[str, str | None]]  # A confounder, and a level unless it is a measurement.
    balance: Floats  # (arms but the control, terms, `BALANCE`): each arm against the control.
    # (scores, 3, arms, bins): the share before weighting, that after, and the people. Of two arms, the one score is the
    # probability of being treated. More arms have a score each.
    scores: Floats | None
    outcomes: Floats  # In each arm, the number that were neither missing nor imputed.


def compare_arms(
    used: Cohort, confounders: Sequence[Column], weight: Floats, propensity: Floats | None, analysis: ResolvedAnalysis
) -> Balance:
    """`confounders` say which levels there are, since the rows `used` may lack some."""
    in_arm, arms = used.treatment.in_arm, used.treatment.arms
    # Each arm before weighting, then after. Without weights for treatment there is no after.
    weights = np.vstack([in_arm * used.sampling.weight, in_arm * (weight if analysis.traits.balances else np.nan)])
    terms, moments, few = [], [], []
    with np.errstate(all="ignore"):
        for known, column in zip(confounders, used.confounders, strict=True):
            by_level = known.has_levels or known.name in used.question.subgroups
            for level, means, variances in _moments(column, known.counts[0] if by_level else None, weights):
                terms.append((column.name, level))
                moments.append((means, variances))
                values = np.count_nonzero(in_arm & ~column.missing, axis=1) if level is None else np.full(arms, np.inf)
                few.append(values < FEWEST_TO_SUMMARISE)
        means, variances = np.reshape(moments, (-1, 2, 2, arms)).transpose(1, 3, 0, 2)  # Each (arms, terms, stages).
        differences, scale = means[1:] - means[0], _scale(variances[:, :, 0], analysis.population)
        standardised, ratios = np.where(differences == 0, 0, differences / scale[:, None]), variances[1:] / variances[0]
    ratios[:, [level is not None for _, level in terms]] = np.nan
    means[np.reshape(few, (-1, arms)).T.astype(bool)] = np.nan
    beside_control = np.stack(np.broadcast_arrays(means[0], means[1:]), axis=3).reshape(arms - 1, len(terms), 4)
    balance = np.concatenate([standardised, ratios, beside_control], axis=2)
    observed = ~(used.outcome.missing if used.outcome.imputed is None else used.outcome.imputed)
    scores = np.empty((0, 0)) if propensity is None else propensity.T[int(arms == 2) :]
    return Balance(
        terms,
        np.where(np.isfinite(balance), balance, np.nan),
        None if propensity is None else np.array([_binned(score, weights, in_arm) for score in scores]),
        np.count_nonzero(in_arm & observed, axis=1).astype(np.float64),
    )


def averaged(each: Sequence[Balance]) -> Balance:
    def mean(name: str) -> Floats:
        return np.asarray(np.mean([getattr(one, name) for one in each], axis=0))

    return Balance(each[0].terms, mean("balance"), None if each[0].scores is None else mean("scores"), mean("outcomes"))


def _moments(column: Column, levels: Floats | None, weights: Floats) -> Iterator[tuple[str | None, Floats, Floats]]:
    """Each term's means and variances, among the rows that have a value."""
    values, seen = (
        (column.values[~column.missing], weights[:, ~column.missing])
        if column.missing.any()
        else (column.values, weights)
    )
    if levels is not None:
        level = np.searchsorted(levels[:-1], values)
        totals = np.array([np.bincount(level, own, len(levels)) for own in seen])
        first = int(len(levels) == 2)  # Of two levels, one says all.
        for value, shares in zip(levels[first:], (totals.T / totals.sum(axis=1))[first:], strict=True):
            yield column.label(value), shares, shares * (1 - shares)
    else:
        origin = values[:1].sum()  # Measured from one of its own values, a constant is exactly 0.
        shares, values = seen / seen.sum(axis=1, keepdims=True), values - origin
        means = shares @ values
        variances = np.vecdot(shares, (values - means[:, None]) ** 2) / (1 - np.vecdot(shares, shares))
        yield None, origin + means, variances
    if column.missing.any():
        shares = weights @ column.missing / weights.sum(axis=1)
        yield MISSING, shares, shares * (1 - shares)


def _scale(variances: Floats, population: str) -> Floats:
    """One SD serves before and after, so that weights cannot improve the balance by widening the spread."""
    pooled = variances.mean(axis=0)
    own = variances[OWN_ARM[population]] if population in OWN_ARM else pooled
    return np.asarray(np.sqrt(np.where(own > 1e-12 * pooled, own, pooled)))


def _binned(score: Floats, weights: Floats, in_arm: Bools) -> Floats:
    place = np.minimum((score * SCORE_BINS).astype(np.int64), SCORE_BINS - 1)
    shares = [np.bincount(place, own, SCORE_BINS) / own.sum() for own in weights]
    return np.array([*shares, *(np.bincount(place, rows, SCORE_BINS) for rows in in_arm)]).reshape(3, len(in_arm), -1)
