"""Every search finds the splits that a plain one finds."""

import naive
import numpy as np
import pytest
from forest_cases import LEAF, RESPONSES, STRATEGIES, Case, binned, in_turn
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_permsel._forest import Forests, allocate_bins

LANE_SEARCHES = ["sorted", "buckets"]
GAIN_TOLERANCE = naive.TIE_MARGIN**2 - 1


def assert_same_trees(case, forests=(-1,)):
    trees, importances = case.forests.trees(0), case.forests.impurity_importances(in_turn)
    for forest in np.arange(len(trees))[list(forests)]:
        gains = checked_gains(case, forest, *trees[forest]) * (2 if case.n_classes == 2 else 1)
        real, shadow = gains.reshape(2, -1)
        assert_allclose(importances[forest], real - shadow, atol=1e-3 * gains.max() + 1e-12)


def checked_gains(case, forest, nodes, left_categories):
    """Check each node's split against all the possible ones; return each column's total gain."""
    outputs, counts, request = case.outputs(forest), case.counts(forest), case.forests
    node_rows, totals = case.rows_by_node(forest, nodes, left_categories), np.zeros(len(case.bins))
    for node, rows in zip(nodes, node_rows, strict=True):
        assert (node["stop"] - node["start"], node["size"]) == (len(rows), counts[rows].sum())
        candidates = []
        if node["size"] > request.min_node_size and np.ptp(outputs[rows], axis=0).any():
            number = int(node["candidate_set"])
            candidates = naive.draw_candidates(case.seed, number, len(case.bins), request.mtry)
        gains, columns, is_left = naive.all_splits(
            case.bins[:, rows], case.is_category, candidates, outputs[rows], counts[rows]
        )
        assert (node["column"] != LEAF) == bool(len(gains))
        if not len(gains):
            continue
        slack = 1e-12 * naive.squared_errors(outputs[rows], counts[None, rows])[0]
        is_best = gains * naive.TIE_MARGIN**2 + slack >= gains.max()
        made_left = np.isin(rows, node_rows[node["left"]])
        is_made = (columns == node["column"]) & (is_left == made_left).all(axis=1)
        assert (is_made & is_best).any()
        if gains.max() > slack and (gains[is_best] + slack >= gains.max()).all():
            tied = columns[is_best]
            if node["candidate_set"] < 2**31 and not request.strategy.sorts_rows:
                # Buckets round a number's gain by up to twice the margin, but not a category's.
                tied = tied[case.is_category[tied] == node["is_category"]]
            assert node["column"] == tied[0], "the earliest candidate keeps a tie"
        totals[node["column"]] += gains[is_made][0]
    return totals


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("response", RESPONSES)
def test_every_search_and_response(strategy, response):
    assert_same_trees(Case(0, strategy, response, 40, 1, n_forests=19), [0, 9, 18])


@pytest.mark.parametrize("strategy", ["buckets", "buckets, then plain", "small", "histograms"])
@pytest.mark.parametrize("response", ["numbers", "far apart", 2, 6])
def test_sparse_columns(strategy, response):
    assert_same_trees(Case(0, strategy, response, 20, 1, n_forests=19, is_sparse=True), [0, 18])


@pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("response", ["signal", 2, 6])
def test_buckets_that_span_tiles(response, is_sparse):
    case = Case(2, "buckets", response, 9, 6000, 14_000, 1, weight=1, is_sparse=is_sparse)
    assert_same_trees(case)


@pytest.mark.parametrize("strategy", ["sorted, then plain", "buckets, then plain"])
@pytest.mark.parametrize("weight", [0, 1], ids=["one bag", "a bag each"])
@pytest.mark.parametrize("response", ["numbers", 2])
def test_every_forest_in_the_lanes(strategy, weight, response):
    assert_same_trees(Case(0, strategy, response, 9, 8, n_forests=37, weight=weight), range(37))


@pytest.mark.parametrize("strategy", ["sorted", "buckets", "histograms"])
@pytest.mark.parametrize("response", ["numbers", "signal", 2, 3, 6])
def test_quantile_bins(strategy, response):
    assert_same_trees(Case(1, strategy, response, 25, 250, n_rows=700))


@pytest.mark.parametrize("response", ["numbers", "outliers", 2, 6])
def test_the_largest_small_nodes(response):
    assert_same_trees(Case(1, "small", response, 36, 100, n_rows=255))


@pytest.mark.parametrize("strategy", LANE_SEARCHES)
@pytest.mark.parametrize("weight", [60, 600], ids=["in lanes", "too heavy for lanes"])
def test_rows_that_are_drawn_often(strategy, weight):
    case = Case(1, strategy, "numbers", 9, 150, n_rows=600, weight=weight)
    highest = max(case.counts(forest).max() for forest in range(3))
    assert highest > 16
    assert (highest > 128) == (weight == 600)
    assert_same_trees(case)


@pytest.mark.parametrize("search", LANE_SEARCHES)
@pytest.mark.parametrize(
    "room",
    [
        {"caches_all_scans": False},
        {"max_lane_splits": 4},
        {"max_stack_height": 1},
        {"max_passes": 1},
        {"min_step_rows": 200},
    ],
    ids=str,
)
def test_lanes_that_are_short_of_room(search, room):
    case = Case(0, STRATEGIES[search]._replace(**room), "numbers", 50, 1, n_forests=37)
    assert_same_trees(case, [0, 36])


@given(
    seed=st.integers(0, 2**32),
    strategy=st.sampled_from(list(STRATEGIES)),
    response=st.sampled_from(RESPONSES),
    n_rows=st.integers(6, 40),
    mtry=st.integers(1, 18),
    min_node_size=st.integers(1, 8),
    weight=st.integers(0, 1),
)
def test_any_setting(seed, strategy, response, n_rows, mtry, min_node_size, weight):
    case = Case(seed, strategy, response, mtry, min_node_size, n_rows, 1, weight=weight)
    assert_same_trees(case, range(3))


def root_gains(strategy, response, n_rows, copies):
    """Every column is a candidate at the root, so all searches have the same splits to find."""
    case = Case(3, strategy, response, 18 * copies, n_rows - 1, n_rows, copies, 40, n_trees=5)
    return [[nodes[0]["gain"] for nodes, _ in case.forests.trees(tree)] for tree in range(5)]


@pytest.mark.parametrize("response", ["numbers", "outliers", "signal", "two-valued signal", 2, 5])
@pytest.mark.parametrize(
    ("n_rows", "copies"),
    [(64, 12), (100, 70), (900, 12), (3000, 12), (8128, 1), (40_000, 1)],
)
def test_lanes_find_the_gains_of_exact_histograms(response, n_rows, copies):
    """70 copies make 1,400 scans, which is beyond the prefilter's last change of bounds."""
    exact = root_gains("histograms", response, n_rows, copies)
    for search in LANE_SEARCHES if n_rows <= 8128 else ["buckets"]:
        assert_allclose(root_gains(search, response, n_rows, copies), exact, rtol=GAIN_TOLERANCE)


@pytest.mark.parametrize("search", LANE_SEARCHES)
def test_forests_in_a_second_task(search):
    tasks = []

    def watched(function, shared, planned):
        tasks.extend(planned)
        return in_turn(function, shared, planned)

    found, exact = (
        Case(0, strategy, "numbers", 9, 99, 100, 1, 300, weight=1, with_shadows=False)
        .forests.impurity_importances(map_tasks)
        .sum(axis=1)
        for strategy, map_tasks in [(search, watched), ("histograms", in_turn)]
    )
    assert tasks[-1].forests.start > 0
    assert_allclose(found, exact, rtol=GAIN_TOLERANCE)


@pytest.mark.parametrize(
    ("search", "n_rows", "outlier"),
    [
        ("buckets", 250_000, 8300),
        ("buckets", 250_000, 4130),
        ("buckets", 250_000, -4130),
        ("buckets", 1_200_000, 2**20 / 126),  # So many rows leave y only 20 bits.
        ("sorted", 5000, 210_000),
        ("sorted", 5000, -210_000),
    ],
)
def test_tied_responses_beside_an_outlier_get_their_exact_gain(rng, search, n_rows, outlier):
    """The outlier makes the lanes' rounding coarse, and no tree draws it."""
    x, fold = np.arange(n_rows) % 2, (np.arange(1, n_rows), np.arange(1))
    settings = {"n_classes": 0, "n_trees": 1, "mtry": 1, "min_node_size": 1}
    y, strategy = np.append(outlier, x[1:])[None], STRATEGIES[search]
    forests = Forests(binned([x]), y, rng, folds=[fold], strategy=strategy, **settings)
    assert_allclose(forests.impurity_importances(in_turn), [[n_rows / 4]], rtol=GAIN_TOLERANCE)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_used_workspace_gives_the_same_bits_as_a_new_one(strategy):
    def after_other_trees(function, shared, tasks):
        for task in tasks:
            function(shared, task._replace(seeds=task.seeds + np.uint64(1)))
            yield function(shared, task)

    forests = Case(0, strategy, "numbers", 20, 3, n_rows=100, n_forests=21).forests
    expected = forests.impurity_importances(in_turn)
    assert_array_equal(forests.impurity_importances(after_other_trees), expected)


def test_a_task_with_more_updates_than_expected_loses_none():
    expected, found = (
        Case(0, strategy, "numbers", 4, 1).forests.impurity_importances(in_turn)
        for strategy in ("small", STRATEGIES["small"]._replace(likely_splits=1))
    )
    assert_array_equal(found, expected)


def test_shadows_are_the_same_wherever_the_bins_lie_and_overwrite_nothing(rng):
    features, y = binned(rng.normal(size=(6, 30))), rng.normal(size=(1, 30))
    roomy, stacked = allocate_bins(6, 30), np.vstack([features.bins] * 2)
    roomy[:] = features.bins
    settings = {"n_classes": 0, "n_trees": 5, "mtry": 4, "min_node_size": 1, "with_shadows": True}
    found = [
        Forests(own, y, np.random.default_rng(0), **settings).impurity_importances(in_turn)
        for own in (
            features._replace(bins=roomy),
            features._replace(bins=roomy).take(np.arange(6)),
            features._replace(bins=stacked[:6]),
        )
    ]
    assert_array_equal(found[1:], [found[0]] * 2)
    assert_array_equal(stacked[6:], features.bins)
