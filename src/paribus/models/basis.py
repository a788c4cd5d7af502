"""An orthonormal basis of a model's terms."""

import math

import numpy as np
from scipy.linalg.lapack import dgeqrf

from paribus.core.arrays import Bools, Floats, Ints
from paribus.core.compiled import kernel

_ALIASED = 1e-9  # A term is aliased when the earlier ones leave less than this share of its length.
_ROUNDING = 1e-13  # Or less than this share of theirs, as when it is a small difference of large terms.
_VALUES_IN_CACHE = 60_000


def orthonormalise(columns: Floats, seen: Ints) -> Bools:
    """Over the `seen` places. Gives the terms that the earlier ones do not determine, whose basis then comes first.

    `columns` has a row for each term, from the intercept on, and is changed in place.
    """
    terms = len(columns)
    block = max(_VALUES_IN_CACHE // terms, 4 * terms)
    columns[1:] -= columns[1:, seen[0], None].copy()  # A constant becomes exactly 0, and a large shift costs no digits.
    # The triangle of a QR decomposition has the terms' lengths and angles, and takes one pass over the rows.
    triangle = np.empty((terms, 0))
    for first in range(0, len(seen), block):
        stacked = np.hstack([triangle, columns.take(seen[first : first + block], axis=1)])
        triangle = np.tril(dgeqrf(stacked.T, lwork=64 * terms, overwrite_a=True)[0][:terms].T)
    vectors = np.hstack([triangle, np.eye(terms)])
    kept = _gram_schmidt(vectors, triangle.shape[1])
    recipe = vectors[kept, -terms:] * math.sqrt(len(seen))
    for first in range(0, columns.shape[1], block):
        columns[: len(recipe), first : first + block] = recipe @ columns[:, first : first + block]
    return kept


@kernel
def _gram_schmidt(vectors: Floats, size: int) -> Bools:
    """Of each row's first `size` places. The others undergo the same steps."""
    kept, lengths = np.empty(len(vectors), np.bool_), np.empty(len(vectors))
    for term in range(len(vectors)):
        own, whole, left, cancelled = vectors[term], 0.0, 0.0, 0.0
        for place in range(size):
            whole += own[place] ** 2
        for _ in range(2):  # Twice is enough to undo the rounding.
            for earlier in range(term):
                unit, overlap = vectors[earlier], 0.0
                for place in range(min(earlier + 1, size)):
                    overlap += own[place] * unit[place]
                for place in range(size + earlier + 1):
                    own[place] -= overlap * unit[place]
        for place in range(size):
            left += own[place] ** 2
        lengths[term] = math.sqrt(whole)
        for earlier in range(term):
            cancelled += abs(own[size + earlier]) * lengths[earlier]
        kept[term] = math.sqrt(left) > max(_ALIASED * lengths[term], _ROUNDING * cancelled)
        scale = 1 / math.sqrt(left) if kept[term] else 0.0
        for place in range(len(own)):
            own[place] *= scale
    return kept
