"""Whatever the shape of a job, it is sent only to searches that can take it, and cut up whole."""

import numpy as np
import pytest
from forest_cases import STRATEGIES, binned, in_turn
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_permsel._forest import Forests, JobShape, choose_strategy

ROWS = st.sampled_from([2, 30, 500, 8_128, 8_129, 40_000, 2**23])
SHAPES = st.builds(
    JobShape,
    n_rows=ROWS,
    n_train_rows=ROWS,
    n_columns=st.just(4_000),
    n_forests=st.sampled_from([1, 2, 17, 101, 1001]),
    n_outputs=st.sampled_from([1, 1, 3, 2_000, 70_000]),
    mean_bins=st.floats(0, 255),
    category_share=st.sampled_from([0, 0.3, 1]),
    mtry=st.sampled_from([1, 10, 4_000]),
    min_node_size=st.sampled_from([1, 50]),
    shares_bag=st.booleans(),
    stored_share=st.sampled_from([None, None, 0.0, 0.02]),
)


def make_forests(n_rows, n_forests, n_classes=0, strategy=None):
    x, rng = np.arange(n_rows, dtype=np.int32) % 200, np.random.default_rng(0)
    y = np.broadcast_to(x % (n_classes or 7), (n_forests, n_rows))
    settings = {"n_classes": n_classes, "n_trees": 7, "mtry": 2, "min_node_size": 1}
    return Forests(binned([x, x]), y, rng, strategy=strategy, **settings)


@settings(max_examples=200)
@given(SHAPES)
def test_no_search_gets_a_job_beyond_its_limits(shape):
    strategy = choose_strategy(shape)
    if strategy.min_lane_rows <= shape.n_train_rows and strategy.sorts_rows:
        assert max(shape.n_rows, shape.n_train_rows) <= 8_128
        assert shape.stored_share is None
    elif strategy.min_lane_rows <= shape.n_train_rows:
        assert shape.n_outputs <= 256
        assert max(shape.n_rows, shape.n_train_rows) < 2**23


@pytest.mark.parametrize(
    ("search", "n_rows", "n_classes"), [("sorted", 8_129, 0), ("buckets", 600, 257)]
)
def test_a_strategy_beyond_the_limits_is_refused(search, n_rows, n_classes):
    with pytest.raises(ValueError, match="cannot take"):
        make_forests(n_rows, 1, n_classes, STRATEGIES[search]).impurity_importances(in_turn)


@pytest.mark.parametrize("n_classes", [0, 50])
@pytest.mark.parametrize(
    ("n_rows", "n_forests"), [(2, 1), (30, 1001), (500, 17), (5_000, 257), (2**18 + 1, 17)]
)
def test_tasks_grow_each_tree_of_each_forest_once(n_rows, n_forests, n_classes):
    def count(function, shared, tasks):
        for task in tasks:
            times_grown[task.forests] += np.isin(forests.seeds[0], task.seeds)
        return iter(())

    forests, times_grown = make_forests(n_rows, n_forests, n_classes), np.zeros((n_forests, 7), int)
    forests.impurity_importances(count)
    assert (times_grown == 1).all()
