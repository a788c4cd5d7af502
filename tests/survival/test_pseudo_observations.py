"""The jackknife against leaving each row out in earnest, in exact fractions."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from cohorts import SURVIVAL_FROM_R, followed
from hypothesis import assume, given
from hypothesis import strategies as st

import paribus as pb


def aalen_johansen(rows, horizon):
    """The risk and the time lost, from rows of time, status and weight."""
    survival, risk, lost = Fraction(1), Fraction(0), Fraction(0)
    for now in sorted({time for time, status, weight in rows if status and weight and time <= horizon}):
        at_risk = sum(weight for time, _, weight in rows if time >= now)
        ending = [(status, weight) for time, status, weight in rows if time == now and status]
        rise = survival * Fraction(sum(weight for status, weight in ending if status == 1), at_risk)
        risk, lost = risk + rise, lost + rise * (horizon - now)
        survival *= 1 - Fraction(sum(weight for _, weight in ending), at_risk)
    return np.array([risk, lost])


def brute_force(rows, horizon):
    unit, total = min(weight for *_, weight in rows), sum(weight for *_, weight in rows)
    whole = aalen_johansen(rows, horizon)
    less = ([(*row[:2], row[2] - unit * (place == out)) for place, row in enumerate(rows)] for out in range(len(rows)))
    return np.array([(total * whole - (total - unit) * aalen_johansen(rest, horizon)) / unit for rest in less], float)


@given(
    st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3), st.integers(2, 5)), min_size=1, max_size=14),
    st.integers(1, 7),
    st.booleans(),
)
def test_ties_competing_causes_time_zero_and_weights(rows, horizon, weighted):
    rows = [(0, 1, 3), *rows]
    rows = rows if weighted else [(time, status, 1) for time, status, _ in rows]
    last = max(time for time, *_ in rows)
    assume(last >= horizon or all(status for time, status, _ in rows if time == last))
    time, status, weight = np.array(rows).T
    keys = {"cause": 1, "censored": 0, "weights": weight if weighted else None}
    ours = [pb.pseudo_observations(time, status, horizon, measure=name, **keys) for name in ("risk", "time_lost")]
    np.testing.assert_allclose(np.transpose(ours), brute_force(rows, horizon), atol=1e-11)


def test_a_last_event_after_a_censoring():
    rows = [(1, 1, 1), (2, 0, 1), (3, 1, 1)]
    np.testing.assert_allclose(pb.pseudo_observations([1, 2, 3], [1, 0, 1], 5), brute_force(rows, 5)[:, 0])


def test_by_hand():
    """Without the rows in turn the risk by 3 is 1/2, 2/3, 1/4 + 1/12 and 1, against 5/8 with all."""
    time, event = [2, 2, 3, 4], [1, 0, 1, 0]
    np.testing.assert_allclose(pb.pseudo_observations(time, event, 3), [1, 0.5, 1.5, -0.5])
    np.testing.assert_allclose(pb.pseudo_observations(time, event, 3, measure="rmst"), [2, 3, 3, 3])


@pytest.mark.parametrize("case", ["risk", "incidence"])
def test_against_prodlim(case):
    stored = SURVIVAL_FROM_R["follow_up"]
    status = np.array(stored["status"])
    ours = pb.pseudo_observations(stored["time"], status if case == "incidence" else status > 0, 3, cause=1, censored=0)
    np.testing.assert_allclose(ours, SURVIVAL_FROM_R["prodlim"][case], atol=1e-10)


def test_several_horizons_keep_their_order_and_rows_theirs():
    data = followed()
    together = pb.pseudo_observations(data["time"], data["status"], [5, 1, 3])
    for column, horizon in zip(together.T, [5, 1, 3], strict=True):
        backwards = pb.pseudo_observations(data["time"][::-1], data["status"][::-1], horizon)
        np.testing.assert_allclose(column, backwards[::-1], atol=1e-12)
    assert together.min() < 0 < 1 < together.max()


def test_a_tiny_weight_loses_no_precision():
    data, weights = followed(), np.append(1e-14, np.ones(299))
    small, tiny = (
        pb.pseudo_observations(data["time"], data["status"], 3, weights=weights + more) for more in (1e-9, 0)
    )
    np.testing.assert_allclose(small, tiny, atol=1e-8)


@pytest.mark.parametrize(
    ("time", "event", "keys", "message"),
    [
        ([1, 2, 3], [1, 2, 1], {}, "Name both cause"),
        ([1, 2, 3], pd.Series([1, 0, 0], name="CNSR"), {}, "1 may mean no event"),
        ([1, -2, 3], [1, 0, 1], {}, "negative time -2 in row 2"),
        ([1, np.nan, 3, 4], [1, 0, 1, 0], {}, "missing in row 2"),
        ([1, 1.5], [1, 0], {}, "censored at 1.5"),
        ([1, 2, 3], [1, 0], {}, "one length"),
        ([], [], {}, "no rows"),
        (pd.Series([1, 2, 3]), pd.Series([1, 0, 1], index=[2, 1, 0]), {}, "different indexes"),
        ([1, 2, 3], [1, 2, 0], {"cause": 1, "censored": 0, "measure": "rmst"}, "time_lost"),
        ([1, 2, 3], [1, 0, 1], {"measure": "survival"}, "Choose risk"),
        ([1, 2, 3], [1, 0, 1], {"weights": [1, 0, 1]}, "above 0"),
    ],
)
def test_refusals(time, event, keys, message):
    with pytest.raises(pb.ParibusError, match=message):
        pb.pseudo_observations(time, event, 2, **keys)
