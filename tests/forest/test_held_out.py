"""Predictions and permutation importances against a plain descent of every row."""

import naive
import numpy as np
import pytest
from forest_cases import LEAF, RESPONSES, STRATEGIES, Case, in_turn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose


class PlainTree:
    """The last forest's tree, with thresholds and leaf values worked out plainly."""

    def __init__(self, case, majority_vote=False):
        self.nodes, left_categories = case.forests.trees(0)[-1]
        self.seed, self.outputs, self.bins = case.seed, case.outputs(-1), case.bins
        rows, counts = case.rows_by_node(-1, self.nodes, left_categories), case.counts(-1)
        self.held_out = case.test if len(case.test) else np.flatnonzero(counts == 0)
        self.tolerance, self.rules = 1e-12 * np.ptp(self.outputs) ** 2, {}
        for node_id, node in enumerate(self.nodes):
            column, left, own = node["column"], node["left"], rows[node_id]
            if column == LEAF:
                votes = naive.random_bits(naive.random_bits(case.seed, naive.VOTES), node_id)
                stream = votes if majority_vote else None
                self.rules[node_id] = naive.leaf_values(self.outputs[own], counts[own], stream)
            else:
                values = case.features.bin_values[case.features.value_starts[column] :]
                sides = rows[left], rows[left + 1]
                self.rules[node_id] = naive.side_rule(
                    self.bins[column], values, case.is_category[column], *sides, counts
                )

    def path(self, bins):
        path = [0]
        while (node := self.nodes[path[-1]])["column"] != LEAF:
            path.append(int(node["left"]) + (not self.rules[path[-1]](bins[node["column"]])))
        return path

    def loss(self, row, bins):
        return naive.loss(self.outputs[row], self.rules[self.path(bins)[-1]])

    def loss_increases(self, n_repeats):
        """Permute with the engine's random numbers, but pass every row down from the root."""
        increases, donors = np.zeros(self.bins.shape), list(self.held_out)
        paths = {row: self.path(self.bins[:, row]) for row in self.held_out}
        columns = list(self.nodes["column"])
        streams = naive.random_bits(self.seed, naive.PERMUTATIONS)
        for feature in dict.fromkeys(column for column in columns if column != LEAF):
            # The engine keeps held-out rows in the order of their leaves, left to right.
            meetings = sorted(
                (node_id, self.nodes[paths[row][-1]]["start"], row)
                for row in self.held_out
                for node_id in [each for each in paths[row] if columns[each] == feature][:1]
            )
            for repeat in range(n_repeats):
                stream = naive.random_bits(
                    naive.random_bits(streams, columns.index(feature)), repeat
                )
                drawn = naive.shuffle_start(donors, stream, len(meetings))
                for (_, _, row), donor in zip(meetings, drawn, strict=True):
                    bins = self.bins[:, row].copy()
                    bins[feature] = self.bins[feature, donor]
                    increases[feature, row] += self.loss(row, bins) - self.loss(
                        row, self.bins[:, row]
                    )
        return increases / n_repeats


def make_case(seed, strategy, response, n_forests, n_test=0):
    return Case(seed, strategy, response, 4, 3, 60, 1, n_forests, n_test=n_test, with_shadows=False)


SEEDS, ANY_RESPONSE = st.integers(0, 2**32), st.sampled_from(RESPONSES)


@given(SEEDS, ANY_RESPONSE, st.booleans(), st.integers(1, 2))
def test_each_rows_increase_in_loss(seed, response, votes, n_repeats):
    case, votes = make_case(seed, "small", response, 1, 25), votes and isinstance(response, int)
    tree, found = PlainTree(case, votes), np.zeros(case.bins.shape)
    for _, features, rows, amounts in case.forests.row_loss_increases(in_turn, n_repeats, votes):
        np.add.at(found, (features, rows), amounts)
    assert_allclose(found, tree.loss_increases(n_repeats), atol=tree.tolerance)


@given(SEEDS, ANY_RESPONSE, st.booleans(), st.sampled_from(list(STRATEGIES)))
def test_out_of_bag_importance(seed, response, votes, strategy):
    case, votes = make_case(seed, strategy, response, 2), votes and isinstance(response, int)
    tree, found = PlainTree(case, votes), case.forests.permutation_importances(in_turn, votes)
    expected = tree.loss_increases(1).sum(axis=1) / len(tree.held_out)
    assert_allclose(found[-1], expected, atol=tree.tolerance)


@pytest.mark.parametrize("response", RESPONSES)
def test_out_of_bag_predictions(response):
    case = make_case(0, "small", response, 2)
    tree = PlainTree(case)
    expected = np.full(tree.outputs.shape, np.nan)
    for row in tree.held_out:
        expected[row] = tree.rules[tree.path(tree.bins[:, row])[-1]]
    found = case.forests.held_out_predictions(in_turn)[-1]
    assert_allclose(found, expected, atol=1e-12 * np.ptp(tree.outputs))
