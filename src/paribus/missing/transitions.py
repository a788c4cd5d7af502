"""Times to events as one multi-state history, whose likelihood counts each thing that befell a person once.

Follow-up ends by a cause or by censoring, and either may depend on a confounder. Outcomes often share an ending: one
death may close a composite and its component, and censor a third outcome. So the endings are put in order. Each has a
hazard for those whom no earlier one befell at that moment, and a probability for those whom one did.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paribus.cohort.outcome import StandIn
from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.cached import cached_property
from paribus.survival.follow_up import CENSORED, MISSING, FollowUp

FEWEST = 20  # Endings, for a model that is not needed whatever their number.
_INSTANT = 1e-7  # As a share of a time.
_MOST_STATES = 3


@dataclass(frozen=True)
class Transition:
    """The data of a Cox model. A row's time at risk is cut into spells wherever another outcome's event befalls it."""

    row: Ints  # Of each spell.
    state: Ints  # The number of such events before each spell. A state has its own baseline.
    spells: FollowUp
    rows: int  # In the cohort.

    @classmethod
    def of_person_time(cls, values: Floats, rows: Ints) -> "Transition":
        """Its end is the failure, unless it is the longest, which is often the study's own end."""
        status = (values[rows] < values.max()).astype(np.int64)
        return cls(rows, 0 * rows, FollowUp.of(values[rows], status, np.ones(len(rows))), len(values))

    def by_row(self, values: Floats | Ints) -> Floats:
        return np.bincount(self.row, values, self.rows).astype(np.float64)

    @cached_property
    def residuals(self) -> Floats:
        """Each row's failures less those expected of it with no covariates."""
        return self.by_row(self.spells.status - self.spells.cumulative_hazard(1))


class Coincidence(NamedTuple):
    """The data of a logistic model: whether an ending came with an earlier one, as when an infarction is fatal."""

    at_stake: Bools
    happened: Bools


class _Ending(NamedTuple):
    place: int  # That of its outcome's hazard among the variables.
    hazard: StandIn
    happened: Bools
    is_event: bool

    @property
    def time(self) -> Floats:
        return np.where(self.happened, self.hazard.follow_up.time, np.inf)


def history(hazards: dict[int, StandIn]) -> Iterator[tuple[int, Transition | Coincidence]]:
    """From the stand-ins for each cause's hazard, by their places. Each model comes with one of those places."""
    events = [_Ending(place, one, one.follow_up.status == one.cause, True) for place, one in hazards.items()]
    events.sort(key=lambda ending: int(ending.happened.sum()))  # A component comes before its composite.
    by_outcome = {id(one.follow_up): (place, one) for place, one in hazards.items()}
    losses = [_Ending(place, one, _is_lost(one.follow_up), False) for place, one in by_outcome.values()]
    endings = events + losses
    for turn, ending in enumerate(endings):
        follow_up = ending.hazard.follow_up
        time, is_open = follow_up.time, follow_up.status != MISSING
        # Its own outcome's other endings come first, since they rule it out.
        for earlier in sorted(endings[:turn], key=lambda one: one.hazard.follow_up is not ending.hazard.follow_up):
            is_tied = is_open & np.isclose(earlier.time, time, rtol=_INSTANT, atol=0)
            at_stake = is_tied | ((earlier.time < time) & (follow_up.status != MISSING))
            if FEWEST <= np.count_nonzero(both := is_tied & ending.happened) <= at_stake.sum() - FEWEST:
                yield ending.place, Coincidence(at_stake, both)
            is_open &= ~is_tied
        others = np.array([one.time for one in events if one.hazard.follow_up is not follow_up]).reshape(-1, len(time))
        for transition in _transitions(ending, is_open, np.sort(others, axis=0)[: _MOST_STATES - 1] * (1 + _INSTANT)):
            yield ending.place, transition


def _is_lost(follow_up: FollowUp) -> Bools:
    """Whoever is left at the last time is censored, whatever their confounders."""
    return np.asarray((follow_up.status == CENSORED) & (follow_up.rank < follow_up.rank.max()))


def _transitions(ending: _Ending, is_open: Bools, changes: Floats) -> Iterator[Transition]:
    """One model up to the horizon and one after it, since a confounder's effect may fade.

    A row that is not open left an instant before its time. `changes` are the times at which each row's state rises.
    """
    follow_up = ending.hazard.follow_up
    start = np.full(len(is_open), -1.0) if follow_up.entry is None else np.maximum(follow_up.entry, follow_up.origin)
    stop = np.where(follow_up.status == MISSING, -1, follow_up.time * (1 - _INSTANT * ~is_open))
    if np.count_nonzero(failed := ending.happened & is_open & (start < stop)) < (1 if ending.is_event else FEWEST):
        return
    # An event at the horizon counts towards the risk, and censoring there hides nothing.
    edge = ending.hazard.horizon * (1 + _INSTANT * (1 if ending.is_event else -1))
    is_split = FEWEST <= np.count_nonzero(failed & (stop <= edge)) <= failed.sum() - FEWEST
    for first, last in ((-1, edge), (edge, np.inf)) if is_split else ((-1, np.inf),):
        low, high = np.maximum(start, first), np.minimum(stop, last)
        cuts = np.vstack([low, changes.clip(low, high), high])
        state, row = np.nonzero((cuts[:-1] < cuts[1:]) & (low < high))
        ends = cuts[state + 1, row]
        status = (failed[row] & (ends == stop[row])).astype(np.int64)
        spells = FollowUp.of(ends, status, np.ones(len(row)), entry=cuts[state, row], origin=-1)
        yield Transition(row, state, spells, len(failed))
