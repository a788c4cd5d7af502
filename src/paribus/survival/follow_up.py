"""Each row's follow-up, sorted once, and the risk sets that it gives."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from paribus.core.arrays import Bools, Floats, Ints, sum_by
from paribus.core.cached import cached_property
from paribus.core.records import Measure

MISSING, CENSORED, CAUSE = -1, 0, 1  # A higher status is a competing event.

_SPARSE = 12  # With more slots than this for each row, as many strata have, steps are searched for and not looked up.
_TIED = 1e-10  # Times this near, relatively, differ only by rounding.
_AT_HORIZON = 1e-7  # Wider, since the data may be in single precision and the horizon is not.


def is_by(times: Floats, horizon: float) -> Bools:
    return times < horizon * (1 + _AT_HORIZON)


class Steps(NamedTuple):
    """The times at which somebody fails, in order within each stratum. A stratum begins with an empty step."""

    time: Floats
    bounds: Ints  # Where each stratum's steps begin, and where the last one's end.
    of_row: Ints  # The last step at which the row is at risk.
    failure: Ints  # The kind of the row's failure at that step, or 0.
    before_row: Ints  # Under delayed entry, the last step before the row is at risk. Otherwise it is empty.


@dataclass(frozen=True)
class FollowUp:
    times: Floats  # The distinct ones, in order.
    rank: Ints  # The place of each row's time among those.
    status: Ints
    unit: float  # The weight that the jackknife leaves out.
    copies: int  # The number of rows that make one person.
    entry: Floats | None = None  # If it is delayed, the time after which each row is at risk.
    origin: float = 0.0  # The time from which risks are counted.

    @classmethod
    def of(
        cls, time: Floats, status: Ints, weight: Floats, copies: int = 1, entry: Floats | None = None, origin: float = 0
    ) -> "FollowUp":
        known = status != MISSING
        time = np.where(known, time, 0)
        order = np.argsort(time)
        ordered = time[order]
        is_new = np.append(True, ordered[1:] > ordered[:-1] * (1 + _TIED))
        rank = np.empty(len(time), np.int64)
        rank[order] = np.cumsum(is_new) - 1
        unit = copies * float(weight.min(where=known, initial=np.inf))
        entry = None if entry is None else np.where(known, entry, 0)
        return cls(ordered[is_new], rank, status, unit, copies, entry, origin)

    def take(self, rows: Ints | Bools) -> "FollowUp":
        entry = None if self.entry is None else self.entry[rows]
        return replace(self, rank=self.rank[rows], status=self.status[rows], entry=entry)

    @property
    def time(self) -> Floats:
        return self.times[self.rank]

    @cached_property
    def first_rank(self) -> Ints:
        """That of the first time at which each row could be at risk."""
        return 0 * self.rank if self.entry is None else np.searchsorted(self.times, self._start * (1 + _TIED), "right")

    @property
    def _start(self) -> Floats:
        return np.zeros(len(self.rank)) if self.entry is None else np.maximum(self.entry, self.origin)

    def followed_until(self, horizon: float) -> Bools:
        """The rows that are at risk at some time from the origin to the horizon."""
        return np.asarray((self.status != MISSING) & (self._start < horizon) & (self.rank >= self.first_rank))

    def at_risk(self, horizon: float) -> Bools:
        """The rows that are still followed just before it."""
        return self.followed_until(horizon) & ~self.ends_before(horizon)

    def ends_by(self, horizon: float) -> Bools:
        return self.rank < np.count_nonzero(is_by(self.times, horizon))

    def ends_before(self, horizon: float) -> Bools:
        return self.rank < np.searchsorted(self.times, horizon * (1 - _AT_HORIZON))

    def censored_before(self, horizon: float) -> Bools:
        """The rows whose state at the horizon is not known. Censoring at the horizon itself hides nothing."""
        censored: Bools = (self.status == CENSORED) & self.ends_before(horizon)
        return censored

    def events_by(self, horizon: float) -> Ints:
        """Each row's status if it is an event by the horizon, and otherwise 0."""
        return np.maximum(self.status, 0) * self.ends_by(horizon)

    def risk_and_time_lost(self, horizon: float) -> Floats:
        """Whether the row was seen to have the event by the horizon, and how long before it."""
        happened = self.events_by(horizon) == CAUSE
        return np.array([happened, happened * np.maximum(horizon - self.time, 0)])

    def known_outcome(self, measure: Measure) -> Floats:
        """NaN where censoring or a missing value hides it."""
        assert measure.time is not None
        outcome = measure.pick(self.risk_and_time_lost(measure.time))
        return np.where(self.censored_before(measure.time) | ~self.followed_until(measure.time), np.nan, outcome)

    def cumulative_hazard(self, cause: int) -> Floats:
        """Nelson and Aalen's estimate over each row's time at risk, or 0 where that is missing."""
        steps, known = self.event_steps(np.inf), (self.status != MISSING).astype(np.float64)
        failed = np.bincount(steps.of_row, steps.failure == cause, len(steps.time))
        hazard = failed[:, None] / np.maximum(at_risk_at_each_step(known[:, None], steps), 1)
        return np.asarray(while_at_risk(hazard, steps)[:, 0] * known)

    def person_time(self, horizon: float) -> Floats:
        """Each row's, from the origin to the horizon."""
        return np.asarray(np.maximum(np.minimum(self.time, horizon) - self._start, 0))

    def median_length(self, rows: Bools) -> float | None:
        """The median time to censoring by Kaplan and Meier's estimate, with events in the place of censorings."""
        own = self.take(rows & (self.status != MISSING))
        if not len(own.rank):
            return None
        if own.entry is not None:
            own = FollowUp.of(own.time - own.entry, own.status, np.ones(len(own.status)))
        leaving, censored = (np.bincount(own.rank, some) for some in (None, own.status == CENSORED))
        followed = np.cumprod(1 - censored / np.maximum(leaving[::-1].cumsum()[::-1], 1))
        reached = np.flatnonzero(followed <= 0.5 + 1e-12)
        return float(own.times[reached[0]]) if len(reached) else None

    def unobserved(self, horizon: float, rows: Bools) -> float:
        """Under delayed entry, how long none of these rows is at risk, from the origin to the last of their exits."""
        if self.entry is None or not (rows := rows & self.followed_until(horizon)).any():
            return 0.0 if self.entry is None else horizon - self.origin
        order = np.argsort(self.entry[rows])
        covered = np.maximum.accumulate(np.append(self.origin, self.time[rows][order]))
        return float(np.maximum(self.entry[rows][order] - covered[:-1], 0).sum())

    def last_seen(self, rows: Bools) -> tuple[float, bool]:
        """When the last of these rows left follow-up, and whether one of them was then censored."""
        last = self.rank.max(where=rows & (self.status != MISSING), initial=0)
        return float(self.times[last]), bool(np.any(rows & (self.rank == last) & (self.status == CENSORED)))

    def outlasts(self, horizon: float, rows: Bools) -> bool:
        """Whether these rows' curve is known up to the horizon."""
        time, censored = self.last_seen(rows)
        return not censored or time >= horizon * (1 - _AT_HORIZON)

    def last_row_counts_for(self, horizon: float, rows: Bools) -> float:
        """If these rows all left before the horizon, how many of them the last one stands for; and otherwise 1."""
        rows = rows & (self.status != MISSING)
        if (rows & ~self.ends_before(horizon)).any():
            return 1.0
        leaving, censored = (np.bincount(self.rank, some) for some in (rows, rows & (self.status == CENSORED)))
        staying = rows.sum() - leaving.cumsum()
        return float(np.prod(1 + censored / np.maximum(staying, 1)))

    def event_steps(self, horizon: float, stratum: Ints | None = None) -> Steps:
        """Rows censored at the time of an event are still at risk of it."""
        if self.entry is None:
            return self._steps(self.events_by(horizon), stratum, 0)
        first = np.minimum(self.first_rank, self.rank + 1)
        return self._steps(self.events_by(horizon) * (first <= self.rank), stratum, 0, first)

    def censoring_steps(self, horizon: float, stratum: Ints) -> Steps:
        """Rows with an event at the time of a censoring are no longer at risk of it."""
        return self._steps(self.censored_before(horizon).astype(np.int64), stratum, self.status > CENSORED)

    def _steps(
        self, failure: Ints, stratum: Ints | None, leaves_first: Bools | int, first: Ints | None = None
    ) -> Steps:
        slots, strata = len(self.times) + 1, 1 if stratum is None else int(stratum.max()) + 1
        slot: Ints = self.rank + 1 if stratum is None else stratum * slots + self.rank + 1
        taken: Ints = np.append(slot[failure > 0], slots * np.arange(strata))
        step_at: Any
        if strata * slots > _SPARSE * len(slot):
            taken = np.unique(taken)
            step_at = partial(np.searchsorted, taken[1:], side="right")
        else:
            is_step = np.bincount(taken, minlength=strata * slots) > 0
            taken, step_at = np.flatnonzero(is_step), (np.cumsum(is_step) - 1).take
        before = slot[:0] if first is None else step_at(slot - self.rank - 1 + first)
        bounds = np.append(step_at(slots * np.arange(strata)), len(taken))
        return Steps(np.append(0, self.times)[taken % slots], bounds, step_at(slot - leaves_first), failure, before)


def at_steps(values: Floats, step: Ints) -> Floats:
    """As `values[step]`, but stored by column, which makes arithmetic on a tall matrix several times faster."""
    return values.T.take(step, axis=1).T


def up_to_each_step(values: Floats, steps: Steps) -> Floats:
    """Running totals within each stratum."""
    return np.concatenate([part.cumsum(axis=0) for part in np.split(values, steps.bounds[1:-1])])


def while_at_risk(values: Floats, steps: Steps) -> Floats:
    """For each row, the sum of the steps' values over those at which it is at risk."""
    totals = up_to_each_step(values, steps)
    by_exit = at_steps(totals, steps.of_row)
    return by_exit - at_steps(totals, steps.before_row) if len(steps.before_row) else by_exit


def at_risk_at_each_step(values: Floats, steps: Steps) -> Floats:
    """For each step, the sum of the rows' values over those that are at risk."""
    leaving = sum_by(steps.of_row, values, len(steps.time))
    if len(steps.before_row):
        leaving -= sum_by(steps.before_row, values, len(steps.time))
    return from_each_step(leaving, steps)


def from_each_step(values: Floats, steps: Steps) -> Floats:
    """Totals from each step to the end of its stratum."""
    return np.concatenate([part[::-1].cumsum(axis=0)[::-1] for part in np.split(values, steps.bounds[1:-1])])
