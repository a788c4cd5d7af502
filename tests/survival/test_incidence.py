"""The kernels that turn hazards into risks, against their definitions."""

import numpy as np
import pytest

from paribus.survival.incidence import incidence, look_ahead, look_back
from paribus.survival.interpolation import grid_for, interpolate


def plain(hazard, remaining, relative):
    """Shape (2, rows)."""
    total = hazard @ relative
    reaching = np.exp(-np.vstack([0 * total[0], total.cumsum(axis=0)[:-1]]))
    events = reaching * -np.expm1(-total) * hazard[:, :1] * relative[0] / np.where(total > 0, total, 1)
    return np.array([events.sum(axis=0), remaining @ events])


def hazards(causes, blocks, rows, cumulative, spread):
    random = np.random.default_rng(1)
    hazard = random.exponential(2 * cumulative / blocks, (blocks, causes)) * (random.random((blocks, causes)) < 0.5)
    return hazard, np.linspace(1, 0, blocks), np.exp(random.uniform(-spread, spread, (causes, rows)))


@pytest.mark.parametrize("cumulative", [0, 1e-9, 0.5, 200])
@pytest.mark.parametrize("causes", [1, 3])
def test_risks_and_times_lost(causes, cumulative):
    given = hazards(causes, 30, 150, cumulative, 3)
    np.testing.assert_allclose(incidence(*given), plain(*given), rtol=1e-11)


@pytest.mark.parametrize("measure", [0, 1])
def test_their_derivatives(measure):
    hazard, remaining, relative = hazards(2, 6, 5, 1, 1)
    hazard, (by_block, by_row) = hazard + 0.01, np.random.default_rng(1).normal(size=(2, 3, 5))

    def slope(hazard_by=0, remaining_by=0, log_relative_by=0):
        def sums(step):
            moved = hazard + step * hazard_by, remaining + step * remaining_by
            own = relative * np.exp(step * log_relative_by)
            return sum(by_block[first] * plain(moved[0][first:], moved[1][first:], own)[measure] for first in range(3))

        return (sums(1e-6) - sums(-1e-6)) / 2e-6

    ahead, slopes = look_ahead(hazard, remaining, relative), np.zeros((6, 3, 3))
    in_log_relative = look_back(hazard, remaining, relative, ahead, measure, by_block, by_row, slopes)
    np.testing.assert_allclose(in_log_relative, [slope(log_relative_by=own[:, None]) for own in np.eye(2)], atol=1e-8)
    for own, block in zip(slopes, np.eye(6), strict=True):
        by_hand = [*(slope(hazard_by=np.outer(block, cause)) for cause in np.eye(2)), slope(remaining_by=block)]
        np.testing.assert_allclose(own, by_hand @ by_row.T, atol=1e-8)


@pytest.mark.parametrize(
    ("causes", "cumulative", "spread", "has_grid"),
    [
        *((1, cumulative, spread, True) for cumulative in (0, 1e-9, 2) for spread in (0, 1, 6)),
        (1, 1e-6, 20, True),
        (2, 1, 3, True),
        (3, 0.1, 0.5, True),
        (1, 1, 30, False),
        (5, 1, 2, False),
    ],
)
def test_the_points_stand_for_the_rows(causes, cumulative, spread, has_grid):
    hazard, remaining, relative = hazards(causes, 1_000, 3_001, cumulative, spread)
    grid, share = grid_for(hazard, relative), np.random.default_rng(2).dirichlet(np.ones(3_001))
    assert (grid.points.shape[1] < 3_001) == has_grid
    at_points, exact = plain(hazard, remaining, grid.points), plain(hazard, remaining, relative)
    shares, at_rows = interpolate(grid, relative, share, at_points)
    np.testing.assert_allclose(at_rows, exact, rtol=1e-9)
    np.testing.assert_allclose(at_points @ shares, exact @ share, rtol=1e-11)
