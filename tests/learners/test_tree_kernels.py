"""The kernels that grow trees, against a plain recursion and the distributions that they should draw from."""

import itertools

import numpy as np
import pytest
from problems import draw, predictions
from scipy.stats import binom, chisquare

from paribus.learners.binning import bins_of
from paribus.learners.tree_kernels import SUM, WEIGHT, Features, Rules, Tree, _draw_features, grow, resample


def plain_tree(features, totals, wanted, rules, depth=0):
    weight, total, count = totals.sum(axis=0)
    best, split = 1e-9, None
    for column, values in enumerate(features.T if count >= rules.smallest_split and depth < rules.deepest else []):
        for low, high in itertools.pairwise(np.unique(values)):
            left, right = totals[values <= low].sum(axis=0), totals[values > low].sum(axis=0)
            gain = left[1] ** 2 / left[0] + right[1] ** 2 / right[0] - total**2 / weight
            if gain > best * (1 + 1e-7) and min(left[2], right[2]) >= rules.smallest_leaf:
                best, split = gain, (column, (low + high) / 2)
    fitted = np.full(len(wanted), total / weight)
    for side in (True, False) if split else ():
        rows, asked = ((matrix[:, split[0]] <= split[1]) == side for matrix in (features, wanted))
        fitted[asked] = plain_tree(features[rows], totals[rows], wanted[asked], rules, depth + 1)
    return fitted


@pytest.mark.parametrize("rules", [Rules(7, 6.0, 0.0, 400, 0.0), Rules(7, 15.0, 5.0, 4, 0.0)])
def test_a_tree_matches_a_plain_recursion(rules):
    random = np.random.default_rng(1)
    columns = [random.random(400) < share for share in (0.5, 0.1, 0.3, 0.8)]
    features = np.column_stack([random.normal(size=400), *columns, random.integers(3, size=400), np.ones(400)])
    count = random.poisson(1, 400)
    weight = count * random.uniform(0.3, 3, 400)
    totals = np.column_stack([weight, weight * (features.sum(axis=1) + random.normal(size=400)), count])
    binned, tree, wanted = bins_of(features, 2_048), Tree.room_for(400, 60), features[:60]
    asked = Features(binned.bins, binned.sizes, binned.lowest, binned.highest, wanted.T.copy())
    grow(asked, totals, rules, np.uint64(1), tree)
    expected = plain_tree(features[count > 0], totals[count > 0], wanted, rules)
    np.testing.assert_allclose(tree.totals[tree.leaf, SUM] / tree.totals[tree.leaf, WEIGHT], expected)


@pytest.mark.parametrize("binary", [False, True])
def test_a_forest_is_the_same_whichever_rows_it_predicts(binary):
    features, outcome = draw(binary)
    few = predictions("forest", features, outcome, new=features[:3])
    np.testing.assert_array_equal(few, predictions("forest", features, outcome)[:3])


def test_every_ordered_choice_of_features_is_as_likely():
    order, drawn = np.arange(5, dtype=np.uint32), np.empty((12_000, 3), np.uint32)
    for seed, own in zip(np.random.default_rng(1).bit_generator.random_raw(len(drawn)), drawn, strict=True):
        _draw_features(seed, order, own)
    choices, counts = np.unique(drawn, axis=0, return_counts=True)
    assert list(map(tuple, choices)) == list(itertools.permutations(range(5), 3))
    assert chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("units", [1, 4, 7])
def test_resamples_are_multinomial(units):
    times = resample(np.random.default_rng(1).bit_generator.random_raw(40_000), units)
    assert (times.sum(axis=1) == units).all()
    for own in times.T:
        shares = np.bincount(own, minlength=units + 1) / len(own)
        np.testing.assert_allclose(shares, binom.pmf(np.arange(units + 1), units, 1 / units), atol=0.01)
