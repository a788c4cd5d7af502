"""A formula's orthonormal basis, against least squares on the terms as written."""

import numpy as np
import pytest

from paribus.models.basis import orthonormalise


@pytest.mark.parametrize("rows", [5, 40, 30_000])
def test_the_basis_spans_the_terms_and_passes_over_aliased_ones(rows):
    random = np.random.default_rng(rows)
    x, y, z = random.normal(size=(3, 2 * rows))
    entry = 40_000 + 1_000 * x
    stay = 1e-3 * y  # The difference of two nearly equal terms is aliased too.
    terms = np.array([1 + 0 * x, entry, 7 + 0 * x, entry + stay, (entry + stay) - entry, z, 2 * z - 1, 0 * x, x * y])
    seen, columns = np.arange(rows) + rows * random.integers(2, size=rows), terms.copy()

    kept = orthonormalise(columns, seen)

    assert np.flatnonzero(kept).tolist() == [0, 1, 3, 5, 8]
    basis = columns[:5]
    np.testing.assert_allclose(basis[:, seen] @ basis[:, seen].T / rows, np.eye(5), atol=1e-7)
    # What holds in the rows that were seen holds in the others.
    np.testing.assert_allclose(terms[:, seen] @ basis[:, seen].T @ basis / rows, terms, rtol=1e-7, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_short_wait_is_aliased_with_the_two_timestamps_that_it_lies_between(seed):
    random = np.random.default_rng(seed)
    start, wait = random.integers(1.5e9, 1.7e9, 50_000), random.integers(1, 30, 50_000)
    columns = np.array([np.ones(50_000), start, start + wait, wait])
    assert orthonormalise(columns, np.arange(50_000)).tolist() == [True, True, True, False]
