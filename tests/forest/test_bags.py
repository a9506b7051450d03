"""Bags of any size, with and without replacement, against a plain twin and exact chances."""

from collections import Counter
from itertools import permutations

import naive
import numpy as np
import pytest
from forest_cases import RESPONSES, STRATEGIES, Case, in_turn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rates import FALSE_ALARM
from scipy import stats
from test_held_out import PlainTree
from test_splits import assert_same_trees


def plain_bag(seed, train, weights, size, with_replacement):
    """How often each row is drawn."""
    if not with_replacement:  # The order in which the leaves of the engine's heap lie.
        train = np.roll(train, len(train) - 2 ** (len(train) - 1).bit_length())
    stream, chances = naive.random_bits(seed, naive.BAG), weights[train]
    counts = np.zeros(len(weights), int)
    for draw in range(size):
        point = (naive.random_bits(stream, draw) >> 16) / 2**48 * chances.sum()
        pick = np.searchsorted(np.cumsum(chances), point, side="right")
        counts[train[pick]] += 1
        chances[pick] *= with_replacement
    return counts


class BagCase(Case):
    def __init__(self, size, with_replacement, *arguments, **options):
        super().__init__(*arguments, **options)
        self.bag = size, with_replacement
        self.forests.bag_sizes, self.forests.with_replacement = [size], with_replacement

    def counts(self, forest):
        return plain_bag(self.seed, self.train, self.weights[forest % len(self.weights)], *self.bag)


def test_the_twin_draws_each_set_of_distinct_rows_with_its_exact_chance():
    weights, exact = np.array([1.0, 2, 3, 5, 9]), Counter()
    for rows in map(list, permutations(range(5), 3)):
        left = weights.sum() - np.cumsum([0, *weights[rows[:-1]]])
        exact[frozenset(rows)] += np.prod(weights[rows] / left)
    bags = [plain_bag(seed, np.arange(5), weights, 3, False) for seed in range(4000)]
    seen = Counter(frozenset(np.flatnonzero(bag)) for bag in bags)
    expected = len(bags) * np.array(list(exact.values()))
    assert stats.chisquare([seen[rows] for rows in exact], expected).pvalue > FALSE_ALARM


@given(
    seed=st.integers(0, 2**32),
    strategy=st.sampled_from(list(STRATEGIES)),
    response=st.sampled_from(RESPONSES),
    n_rows=st.integers(21, 50),
    share=st.floats(0, 1),
    with_replacement=st.booleans(),
    weight=st.integers(0, 1),
    n_test=st.sampled_from([0, 3]),
)
def test_trees_are_grown_on_the_twins_bag(
    seed, strategy, response, n_rows, share, with_replacement, weight, n_test
):
    size = max(1, round(share * (n_rows - n_test)))
    settings = {"n_rows": n_rows, "copies": 1, "weight": weight, "n_test": n_test}
    assert_same_trees(BagCase(size, with_replacement, seed, strategy, response, 9, 2, **settings))


@pytest.mark.parametrize("strategy", ["sorted, then plain", "buckets, then plain"])
@pytest.mark.parametrize("size", [200, 600], ids=["a third", "every row"])
def test_large_bags_of_distinct_rows_in_the_lanes(strategy, size):
    assert_same_trees(BagCase(size, False, 0, strategy, "numbers", 9, 100, n_rows=600))


@pytest.mark.parametrize("with_replacement", [True, False])
def test_only_the_rows_that_were_not_drawn_are_predicted(with_replacement):
    case = BagCase(20, with_replacement, 0, "small", "signal", 4, 3, 60, 1, with_shadows=False)
    predictions = case.forests.held_out_predictions(in_turn)[-1, :, 0]
    assert_array_equal(np.isnan(predictions), case.counts(-1) > 0)


@pytest.mark.parametrize("with_replacement", [True, False])
@pytest.mark.parametrize("strategy", ["small", "sorted"])
def test_the_rows_that_were_not_drawn_are_held_out(strategy, with_replacement):
    case = BagCase(20, with_replacement, 0, strategy, "signal", 4, 3, 60, 1, with_shadows=False)
    tree = PlainTree(case)
    expected = tree.loss_increases(1).sum(axis=1) / len(tree.held_out)
    found = case.forests.permutation_importances(in_turn, False)[-1]
    assert_allclose(found, expected, atol=tree.tolerance)
