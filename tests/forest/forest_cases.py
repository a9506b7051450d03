"""Awkward forests for every search, and the plain facts about them."""

import naive
import numpy as np

from sklearn_permsel._forest import BinnedFeatures, Forests, SparseBins, Strategy
from sklearn_permsel._input.binning import bin_block

LEAF = -1
STRATEGIES = {
    "sorted": Strategy(0, 0, sorts_rows=True),
    "buckets": Strategy(0, 0),
    "small": Strategy(255),
    "small, shared": Strategy(255, shares_small_bins=True),
    "histograms": Strategy(0),
    "sorted, then plain": Strategy(8, 20, sorts_rows=True, shares_small_bins=True),
    "buckets, then plain": Strategy(8, 20),
}
RESPONSES = ["numbers", "outliers", "signal", "far apart", "counts", 2, 3, 6]


def in_turn(function, shared, tasks):
    return (function(shared, task) for task in tasks)


def binned(values, is_category=False):
    block = bin_block(np.array(values, float))
    starts = np.cumsum(block.n_bins, dtype=np.int64) - block.n_bins
    is_category = np.broadcast_to(is_category, len(values))
    return BinnedFeatures(*block[:3], is_category, starts, block.bin_values)


def awkward_values(rng, n_rows):
    """Nine kinds of column. The last two are categories."""

    def with_gaps(values):
        return np.where(rng.random(n_rows) < 0.25, np.nan, values)

    return [
        rng.normal(size=n_rows),
        rng.integers(0, 3, n_rows),
        rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.3),
        np.ones(n_rows),
        with_gaps(rng.normal(size=n_rows)),
        with_gaps(rng.integers(0, 2, n_rows)),
        with_gaps(np.ones(n_rows)),
        rng.integers(0, 5, n_rows),
        with_gaps(rng.integers(0, 3, n_rows)),
    ]


def make_response(kind, values, rng):
    n_rows = len(values[0])
    if isinstance(kind, int):
        return rng.permutation(np.arange(n_rows) % kind)
    return {
        "numbers": rng.normal(size=n_rows),
        "outliers": rng.standard_cauchy(n_rows),
        "signal": values[0] + rng.normal(size=n_rows) / 10,
        "two-valued signal": 1.0 * (values[0] > rng.normal(size=n_rows) / 3),
        "far apart": rng.normal(size=n_rows) + 1e6 * values[1],
        "counts": rng.permutation(np.arange(n_rows) % 5) * 1.0,
    }[kind]


class Case:
    """Forests of which the last has the response, and the others permutations in other units."""

    def __init__(
        self, seed, strategy, response, mtry, min_node_size, n_rows=45, copies=3, n_forests=3,
        weight=0, n_test=0, with_shadows=True, n_trees=1, is_sparse=False,
    ):  # fmt: skip
        rng = np.random.default_rng(seed)
        values = [column for _ in range(copies) for column in awkward_values(rng, n_rows)]
        self.features = binned(values, np.arange(len(values)) % 9 >= 7)
        self.n_classes = response if isinstance(response, int) else 0
        y = make_response(response, values, rng)
        self.responses = np.array([*(rng.permutation(y) for _ in range(n_forests - 1)), y])
        if not self.n_classes:
            self.responses *= np.arange(n_forests, 0, -1)[:, None]
        self.weights = rng.uniform(0.2, 1, (n_forests, n_rows)) if weight else np.ones((1, n_rows))
        self.weights[:, :3] *= max(1, weight)
        self.train, self.test = np.arange(n_test, n_rows), np.arange(n_test)
        strategy = STRATEGIES.get(strategy, strategy)
        stored = SparseBins.from_dense(self.features.bins) if is_sparse else self.features.bins
        self.forests = Forests(
            self.features._replace(bins=stored),
            self.responses,
            rng,
            n_classes=self.n_classes,
            n_trees=n_trees,
            mtry=mtry,
            min_node_size=min_node_size,
            weights=self.weights,
            folds=[(self.train, self.test)],
            with_shadows=with_shadows,
            strategy=strategy,
        )
        self.seed, self.bins = int(self.forests.seeds[0, 0]), self.features.bins
        if with_shadows:
            self.bins = np.vstack([self.bins, self.bins[:, self.forests.shadow_rows]])
        self.is_category = np.resize(self.features.is_category, len(self.bins))

    def outputs(self, forest):
        y = self.responses[forest]
        return np.eye(self.n_classes)[y] if self.n_classes > 2 else naive.fixed_point(y)[:, None]

    def counts(self, forest):
        return naive.draw_bag(self.seed, self.train, self.weights[forest % len(self.weights)])

    def rows_by_node(self, forest, nodes, left_categories):
        rows = {0: np.flatnonzero(self.counts(forest))}
        for node_id, node in enumerate(nodes):
            if node["column"] != LEAF:
                own, bins = rows[node_id], self.bins[node["column"]]
                is_left = naive.goes_left(node, left_categories[node_id], bins[own])
                rows[node["left"]], rows[node["left"] + 1] = own[is_left], own[~is_left]
        return [rows[node_id] for node_id in range(len(nodes))]
