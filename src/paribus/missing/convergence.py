"""Whether the chains have settled."""

import numpy as np
from scipy.special import stdtrit

from paribus.core.notes import Note
from paribus.core.records import Traces
from paribus.core.wording import listing, quote

_BY_CHANCE = 0.0005  # In each tail, for each variable.


def drift_notes(traces: Traces) -> list[Note]:
    """The chains are independent, so a change that they share over their second half is no accident."""
    sets, iterations = traces.values.shape[:2]
    change = traces.values[:, -1, :, 0] - traces.values[:, (iterations - 1) // 2, :, 0]
    limit = stdtrit(sets - 1, 1 - _BY_CHANCE) * change.std(axis=0, ddof=1) / np.sqrt(sets)
    drifts = (np.abs(change.mean(axis=0)) > limit) & (limit > 0)
    if not (names := [quote(name) for name, moves in zip(traces.variables, drifts, strict=True) if moves]):
        return []
    return [
        Note(
            "drift",
            "The imputed values of {names} were still drifting. Raise iterations from {iterations}.",
            names=listing(names),
            iterations=iterations,
        )
    ]
