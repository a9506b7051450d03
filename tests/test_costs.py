"""Whatever the shape of a job, it is sent only to searches that can take it, and cut up whole."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_permsel._forest.costs import Shape, choose_routing
from sklearn_permsel._forest.job import NO_LANES
from sklearn_permsel._forest.keys import MAX_KEY_CLASSES
from sklearn_permsel._forest.lanes.workspace import MAX_CELL_ROWS, MAX_SORTED_ROWS
from sklearn_permsel._forest.tasks import plan_tasks

SHAPES = st.builds(
    Shape,
    n_rows=st.sampled_from([2, 30, 500, 5_000, 5_001, 40_000, 2**18 + 1]),
    n_forests=st.sampled_from([1, 2, 17, 101, 1001]),
    n_outputs=st.sampled_from([1, 1, 3, 2_000, 70_000]),
    mean_bins=st.floats(0, 255),
    category_share=st.sampled_from([0, 0.3, 1]),
    mtry=st.sampled_from([1, 10, 4_000]),
    min_node_size=st.sampled_from([1, 50]),
    shares_bags=st.booleans(),
)


@settings(max_examples=200)
@given(SHAPES)
def test_no_search_gets_a_job_beyond_its_limits(shape):
    routing = choose_routing(shape)
    assert shape.n_outputs <= MAX_KEY_CLASSES or routing.max_small_rows == 0
    if routing.min_lane_rows != NO_LANES:
        assert shape.n_rows <= (MAX_SORTED_ROWS if routing.sorts_rows else MAX_CELL_ROWS)
        assert routing.sorts_rows or shape.n_outputs == 1


@given(SHAPES)
def test_tasks_grow_each_tree_of_each_forest_once(shape):
    uses_lanes = choose_routing(shape).min_lane_rows != NO_LANES
    times_grown = np.zeros((shape.n_forests, 7), int)
    for task in plan_tasks(0, shape, np.arange(7, dtype=np.uint64), uses_lanes):
        times_grown[task.forests, task.seeds] += 1
    assert (times_grown == 1).all()
