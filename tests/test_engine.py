"""The kernels against their plain twins, on every route through the engine."""

from typing import NamedTuple

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_permsel._forest import job as measures
from sklearn_permsel._forest import tasks
from sklearn_permsel._forest.block import grow_block
from sklearn_permsel._forest.features import NO_ROW_ORDER, make_columns, sort_rows
from sklearn_permsel._forest.job import NO_LANES, HeldOut, Job, Routing, Settings, make_lottery
from sklearn_permsel._forest.lanes import allocation
from sklearn_permsel._forest.lanes.seats import round_codes
from sklearn_permsel._forest.lanes.workspace import CELL_DRAWS
from sklearn_permsel._forest.response import encode_response
from sklearn_permsel._forest.tasks import Jobs, Task, _read_only, allocate_workspaces, run_task
from sklearn_permsel._forest.workspace import LEAF, Records
from sklearn_permsel._input.features import bin_features

ROUTES = {
    "sorted": Routing(0, 0, True),
    "cells": Routing(0, 0, False),
    "small": Routing(NO_LANES, 255),
    "histograms": Routing(NO_LANES, 0),
    "sorted, then alone": Routing(20, 8, True),
    "cells, then alone": Routing(20, 8, False),
}
RESPONSES = ["numbers", "outliers", "signal", "far apart", "counts", 2, 3, 6]


class Case(NamedTuple):
    job: Job
    outputs: np.ndarray  # (forests, rows, outputs), scaled as the engine scales them.
    weights: np.ndarray  # (forests, rows)
    train: np.ndarray


def awkward_table(rng, n_rows, copies):
    def with_gaps(values):
        return pd.Series(values).mask(rng.random(n_rows) < 0.25)

    makers = [
        lambda: rng.normal(size=n_rows),
        lambda: rng.integers(0, 3, n_rows),
        lambda: rng.exponential(size=n_rows) * (rng.random(n_rows) < 0.3),
        lambda: np.ones(n_rows),
        lambda: with_gaps(rng.normal(size=n_rows)),
        lambda: with_gaps(rng.integers(0, 2, n_rows)),
        lambda: with_gaps(np.ones(n_rows)),
        lambda: rng.choice(list("abcde"), n_rows),
        lambda: with_gaps(rng.choice(list("abc"), n_rows)),
    ]
    return pd.DataFrame({f"x{i}": make() for i, make in enumerate(makers * copies)})


def make_case(
    seed, routing, response, settings, n_rows=45, copies=3, n_forests=3, weighted=False, n_test=0
):
    """Only the last forest has the unshuffled response."""
    rng = np.random.default_rng(seed)
    table = awkward_table(rng, n_rows, copies)
    features = bin_features(table, slice(None), 1)
    n_classes = response if isinstance(response, int) else 0
    if n_classes > 2 and routing.min_lane_rows != NO_LANES:
        routing = routing._replace(sorts_rows=True)  # Cells take one output only.
    y = {
        "numbers": rng.normal(size=n_rows),
        "outliers": rng.standard_cauchy(n_rows),
        "signal": table["x0"].to_numpy() + rng.normal(size=n_rows) / 10,
        "two-valued signal": 1.0 * (table["x0"].to_numpy() > rng.normal(size=n_rows) / 3),
        "far apart": rng.normal(size=n_rows) + 1e6 * table["x1"].to_numpy(),
        "counts": rng.permutation(np.arange(n_rows) % 5) * 1.0,
    }.get(response, rng.permutation(np.arange(n_rows) % max(n_classes, 1)))
    encoded = encode_response(y, n_classes, n_rows)
    sources = rng.permuted(np.tile(np.arange(n_rows), (n_forests, 1)), axis=1)
    sources[-1] = np.arange(n_rows)
    outputs = (
        np.eye(n_classes)[y]
        if n_classes > 2
        else (encoded.codes / encoded.encoding.full_value)[:, None]
    )
    weights = rng.uniform(0.2, 1, (n_forests, n_rows)) if weighted else np.ones((1, n_rows))
    weights[:, :3] *= max(1, weighted)
    shadows = rng.permutation(n_rows) if settings.measure == measures.IMPURITY else None
    train, test = np.arange(n_test, n_rows), np.arange(n_test, dtype=np.uint32)
    job = Job(
        make_columns(features, shadows),
        sort_rows(features, shadows) if routing.sorts_rows else NO_ROW_ORDER,
        encoded.codes[sources],
        round_codes(encoded.codes[sources], encoded.encoding, routing),
        encoded.encoding,
        make_lottery(train, weights),
        settings,
        routing,
        HeldOut(test, features.value_starts, features.bin_values),
    )
    return Case(job, outputs[sources], np.broadcast_to(weights, sources.shape), train)


def grow_one_tree(case, seed):
    """Return the last forest's nodes, each node's rows, and the records of all forests."""
    job, records = case.job, Records(np.empty(10**5, int), np.empty(10**5), np.zeros(1, int))
    (work, *others), seeds = allocate_workspaces(job), np.array([seed], np.uint64)
    grow_block(_read_only(job), _read_only(seeds), work, *others, records)
    nodes = work.trees.nodes[-1, : work.trees.n_nodes[-1, 0]]
    rows = {0: np.flatnonzero(naive.draw_bag(seed, case.train, case.weights[-1]))}
    for index, node in enumerate(nodes):
        assert node["stop"] - node["start"] == len(rows[index])
        if node["column"] != LEAF:
            bins = job.columns.bins[node["column"], rows[index]]
            is_left = naive.goes_left(node, work.trees.levels[-1, index], bins)
            rows[node["left"]], rows[node["left"] + 1] = rows[index][is_left], rows[index][~is_left]
    totals = np.bincount(*(part[: records.length[0]] for part in records[:2]), minlength=10**4)
    return nodes, [rows[index] for index in range(len(nodes))], totals


def assert_same_tree(case, seed):
    nodes, node_rows, totals = grow_one_tree(case, seed)
    columns, settings, outputs = case.job.columns, case.job.settings, case.outputs[-1]
    draws = naive.draw_bag(seed, case.train, case.weights[-1])
    importances = np.zeros(len(columns.bins))
    for node, rows in zip(nodes, node_rows, strict=True):
        splits = []
        if draws[rows].sum() > settings.min_node_size and np.ptp(outputs[rows], axis=0).any():
            candidates = naive.draw_candidates(
                seed, int(node["turn"]), len(columns.bins), settings.mtry
            )
            splits = naive.best_splits(columns, candidates, rows, outputs, draws)
        assert (node["column"] != LEAF) == bool(splits)
        if not splits:
            continue
        highest = max(gain for gain, _, _ in splits)
        slack = 1e-12 * naive.squared_error(outputs[rows], draws[rows])
        best = [split for split in splits if split[0] * naive.TIE_MARGIN**2 + slack >= highest]
        made = (node["column"], set(node_rows[node["left"]]))
        assert made in [split[1:] for split in best]
        if highest > slack and all(gain + slack >= highest for gain, _, _ in best):
            assert made[0] == best[0][1], "the earliest candidate keeps an exact tie"
        importances[node["column"]] += next(gain for gain, *split in best if tuple(split) == made)
    real, shadow = importances.reshape(2, -1)
    found = totals[(len(case.outputs) - 1) * len(real) :][: len(real)]
    assert_allclose(found, real - shadow, atol=1e-3 * importances.max() + 1e-12)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("response", RESPONSES)
def test_plain_tree_finds_the_same_splits(route, response):
    assert_same_tree(make_case(0, ROUTES[route], response, Settings(40, 1), n_forests=19), 1)


@pytest.mark.parametrize("route", ["sorted", "cells", "histograms"])
@pytest.mark.parametrize("response", ["numbers", "signal", 2, 3])
def test_plain_tree_finds_the_same_splits_on_quantile_bins(route, response):
    assert_same_tree(make_case(1, ROUTES[route], response, Settings(25, 250), n_rows=700), 2)


@pytest.mark.parametrize("response", ["numbers", "outliers", 2, 6])
def test_plain_tree_finds_the_same_splits_in_the_largest_small_nodes(response):
    assert_same_tree(make_case(1, ROUTES["small"], response, Settings(36, 100), n_rows=255), 2)


@pytest.mark.parametrize("route", ["sorted", "cells"])
@pytest.mark.parametrize("weight", [60, 600], ids=["in lanes", "too heavy for lanes"])
def test_plain_tree_finds_the_same_splits_if_rows_are_drawn_often(route, weight):
    case = make_case(1, ROUTES[route], "numbers", Settings(9, 150), n_rows=600, weighted=weight)
    most_draws = max(naive.draw_bag(2, case.train, weights).max() for weights in case.weights)
    assert most_draws > 16
    assert (most_draws > CELL_DRAWS) == (weight == 600)
    assert_same_tree(case, 2)


@pytest.mark.parametrize("route", ["sorted", "cells"])
def test_plain_tree_finds_the_same_splits_without_room_for_every_line(route, monkeypatch):
    monkeypatch.setattr(allocation, "_MAX_CACHED_ENTRIES", 0)
    assert_same_tree(make_case(0, ROUTES[route], "numbers", Settings(50, 1), n_forests=37), 1)


@pytest.mark.filterwarnings("ignore:In column.* too rare")
@given(
    seed=st.integers(0, 2**32),
    route=st.sampled_from(list(ROUTES)),
    response=st.sampled_from(RESPONSES),
    n_rows=st.integers(6, 40),
    mtry=st.integers(1, 18),
    min_node_size=st.integers(1, 8),
    weighted=st.booleans(),
)
def test_plain_tree_finds_the_same_splits_in_any_setting(
    seed, route, response, n_rows, mtry, min_node_size, weighted
):
    settings = Settings(mtry, min_node_size)
    assert_same_tree(
        make_case(seed, ROUTES[route], response, settings, n_rows, 1, weighted=weighted), seed
    )


@pytest.mark.parametrize("response", ["numbers", "outliers", "signal", "two-valued signal", 2])
@pytest.mark.parametrize("n_rows", [64, 900, 3000])
def test_lanes_find_the_gains_of_exact_histograms(response, n_rows):
    """Every route draws all the columns at the root, and only the lanes round and screen."""
    settings, found = Settings(mtry=2 * 9 * 12, min_node_size=n_rows - 1), {}
    for route in ("sorted", "cells", "histograms"):
        case = make_case(3, ROUTES[route], response, settings, n_rows, copies=12, n_forests=40)
        task = Task(0, slice(0, 40), np.arange(10, dtype=np.uint64))
        found[route] = np.abs(run_task(Jobs([case.job]), task)[1])
    for route in ("sorted", "cells"):
        assert_allclose(found[route], found["histograms"], rtol=naive.TIE_MARGIN**2 - 1)


def test_a_used_workspace_gives_the_same_bits_as_a_new_one():
    for routing in ROUTES.values():
        job = make_case(0, routing, "numbers", Settings(20, 3), n_rows=100, n_forests=21).job
        first, second = (Task(0, slice(0, 21), np.array([seed], np.uint64)) for seed in (1, 2))
        jobs = Jobs([job])
        run_task(jobs, first)
        assert len(jobs.spares) == 1
        assert_array_equal(run_task(jobs, second), run_task(Jobs([job]), second))


class PlainTree:
    """The kernel's tree, with thresholds and leaf values worked out plainly."""

    def __init__(self, case, seed):
        self.nodes, rows, self.totals = grow_one_tree(case, seed)
        job, self.outputs, self.bins = case.job, case.outputs[-1], case.job.columns.bins
        draws = naive.draw_bag(seed, case.train, case.weights[-1])
        self.held_out = (
            job.held_out.rows.astype(int) if len(job.held_out.rows) else np.flatnonzero(draws == 0)
        )
        self.rules = {}
        for index, node in enumerate(self.nodes):
            column, left = node["column"], node["left"]
            if column == LEAF:
                votes = naive.random_bits(naive.random_bits(seed, naive.VOTES), index)
                stream = votes if job.settings.majority_vote else None
                self.rules[index] = naive.leaf_values(
                    self.outputs[rows[index]], draws[rows[index]], stream
                )
            else:
                values = job.held_out.bin_values[job.held_out.value_starts[column] :]
                self.rules[index] = naive.side_rule(
                    self.bins[column],
                    values,
                    job.columns.is_category[column],
                    rows[left],
                    rows[left + 1],
                    draws,
                )

    def path(self, cells):
        path = [0]
        while (node := self.nodes[path[-1]])["column"] != LEAF:
            path.append(int(node["left"]) + (not self.rules[path[-1]](cells[node["column"]])))
        return path

    def leaf_order(self, path):
        """The kernel keeps held-out rows in the order of their leaves, left to right."""
        return self.nodes[path[-1]]["start"]

    def loss(self, row, cells):
        return naive.loss(self.outputs[row], self.rules[self.path(cells)[-1]])

    def rises(self, seed, n_repeats):
        """Shuffle with the kernel's random numbers, but pass every row down from the root."""
        rises, donors = np.zeros(self.bins.shape), list(self.held_out)
        paths = {row: self.path(self.bins[:, row]) for row in self.held_out}
        columns = list(self.nodes["column"])
        for feature in dict.fromkeys(column for column in columns if column != LEAF):
            meetings = sorted(
                (index, self.leaf_order(paths[row]), row)
                for row in self.held_out
                for index in [index for index in paths[row] if columns[index] == feature][:1]
            )
            stream = naive.random_bits(
                naive.random_bits(seed, naive.SHUFFLES), columns.index(feature)
            )
            for repeat in range(n_repeats):
                drawn = naive.shuffle_start(
                    donors, naive.random_bits(stream, repeat), len(meetings)
                )
                for (_, _, row), donor in zip(meetings, drawn, strict=True):
                    cells = self.bins[:, row].copy()
                    cells[feature] = self.bins[feature, donor]
                    rises[feature, row] += self.loss(row, cells) - self.loss(row, self.bins[:, row])
        return rises / n_repeats


SCORED = st.tuples(st.sampled_from(RESPONSES), st.booleans()).map(
    lambda pair: (pair[0], pair[1] and isinstance(pair[0], int))
)


@given(seed=st.integers(0, 2**32), scored=SCORED, n_repeats=st.integers(1, 2))
def test_row_rises_match_plain_shuffling(seed, scored, n_repeats):
    settings = Settings(4, 3, measures.ROW_RISES, n_repeats, scored[1])
    tree = PlainTree(
        make_case(seed, ROUTES["small"], scored[0], settings, 60, 1, 1, n_test=25), seed
    )
    assert_allclose(tree.totals[: tree.bins.size], tree.rises(seed, n_repeats).ravel(), atol=1e-12)


@given(seed=st.integers(0, 2**32), scored=SCORED, route=st.sampled_from(list(ROUTES)))
def test_out_of_bag_importance_matches_plain_shuffling(seed, scored, route):
    settings = Settings(4, 3, measures.PERMUTATION, 1, scored[1])
    tree = PlainTree(make_case(seed, ROUTES[route], scored[0], settings, 60, 1, 2), seed)
    expected = tree.rises(seed, 1).sum(axis=1) / len(tree.held_out)
    assert_allclose(tree.totals[len(expected) : 2 * len(expected)], expected, atol=1e-12)


@pytest.mark.parametrize("response", RESPONSES)
def test_out_of_bag_predictions_match_a_plain_descent(response):
    settings = Settings(4, 3, measures.PREDICTIONS)
    tree = PlainTree(make_case(0, ROUTES["small"], response, settings, 60, 1, 1), 5)
    expected = np.zeros((60, tree.outputs.shape[1] + 1))
    for row in tree.held_out:
        expected[row] = [*tree.rules[tree.path(tree.bins[:, row])[-1]], 1]
    assert_allclose(tree.totals[: expected.size], expected.ravel(), atol=1e-12)


def test_a_task_that_overflows_its_records_loses_none(monkeypatch):
    case = make_case(0, ROUTES["small"], "numbers", Settings(4, 1))
    task = Task(0, slice(0, 3), np.arange(2, dtype=np.uint64))
    expected = run_task(Jobs([case.job]), task)
    monkeypatch.setattr(tasks, "_likely_records", lambda _: 1)
    assert_array_equal(run_task(Jobs([case.job]), task), expected)


@pytest.mark.parametrize(
    ("route", "n_rows", "outlier"),
    [
        ("cells", 250_000, 8300),
        ("cells", 250_000, 4130),
        ("cells", 250_000, -4130),
        ("sorted", 5000, 210_000),
        ("sorted", 5000, -210_000),
    ],
)
def test_tied_responses_beside_an_outlier_get_their_exact_gain(route, n_rows, outlier):
    """The outlier makes the lanes' rounding coarse, and no tree draws it."""
    x = np.arange(n_rows) % 2
    y, features = np.append(outlier, x[1:]), bin_features(x[:, None], slice(None), 1)
    encoded, routing, train = encode_response(y, 0, n_rows), ROUTES[route], np.arange(1, n_rows)
    job = Job(
        make_columns(features, None),
        sort_rows(features, None) if routing.sorts_rows else NO_ROW_ORDER,
        encoded.codes[None],
        round_codes(encoded.codes[None], encoded.encoding, routing),
        encoded.encoding,
        make_lottery(train, None),
        Settings(1, 1),
        routing,
        HeldOut(np.empty(0, np.uint32), features.value_starts, features.bin_values),
    )
    _, gains = run_task(Jobs([job]), Task(0, slice(0, 1), np.array([1], np.uint64)))
    assert_allclose(gains * encoded.scale**2, [n_rows / 4], rtol=naive.TIE_MARGIN**2 - 1)
