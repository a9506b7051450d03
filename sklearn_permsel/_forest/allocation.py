"""Making a `Workspace` of the right size for a job."""

import numpy as np
from numpy.typing import NDArray

from .job import IMPURITY, Job
from .simd import LANES, WIDE_LANES
from .workspace import (
    HISTOGRAM_BATCH,
    LANE_BATCH,
    LEG,
    NODE,
    PROGRESS,
    Bag,
    Candidates,
    DrawnOrder,
    HistogramScratch,
    LaneState,
    LaneTables,
    PairScratch,
    ScoringScratch,
    Screen,
    Tree,
    Workspace,
)

_MAX_CACHED_ROWS = 2**23


def allocate(job: Job) -> Workspace:
    """Make room for one tree of every forest if they share lanes, else for one tree."""
    n_columns, n_rows = job.columns.bins.shape
    n_outputs, mtry = job.encoding.n_outputs, job.settings.mtry
    n_nodes = 2 * len(job.lottery.rows)
    n_lane_slots = len(job.codes) if len(job.order.spans) else 0
    n_lanes = -(-n_lane_slots // WIDE_LANES) * WIDE_LANES
    return Workspace(
        _allocate_trees(max(n_lane_slots, 1), n_nodes, n_rows),
        Bag(np.zeros(n_rows, np.uint32), np.zeros(n_rows, np.uint32), np.zeros(n_rows, np.uint8)),
        np.empty(n_rows, np.uint32),
        Candidates(
            np.arange(n_columns, dtype=np.uint32),
            np.empty(mtry, np.uint32),
            np.empty(2 * mtry, np.uint32),
            np.empty(mtry, np.uint32),
            np.zeros(1, PROGRESS),
        ),
        HistogramScratch(
            np.zeros(n_outputs * HISTOGRAM_BATCH * 256, np.int64),
            np.zeros(n_outputs, np.int64),
            np.zeros(n_outputs, np.int64),
            np.roll(np.arange(256, dtype=np.uint8), 1),
            np.empty(256, np.uint8),
            np.empty(256),
        ),
        _allocate_pairs(job.routing.max_pair_rows, n_outputs),
        _allocate_lane_state(n_lanes),
        LaneTables(
            _aligned(n_lanes // LANES, n_rows, (1 + n_outputs) * LANES),
            _aligned(n_outputs * LANES),
        ),
        _allocate_drawn_order(job),
        Screen(
            _aligned(n_lanes // WIDE_LANES, n_rows * WIDE_LANES),
            _aligned(job.order.holders.shape[1] // LEG + 1, WIDE_LANES),
            np.zeros(n_lanes, np.int32),
            np.zeros(n_lanes, np.int32),
            np.zeros(n_lanes, np.float32),
            np.zeros(n_lanes, np.int32),
            np.zeros(n_lanes, np.int32),
            np.zeros(n_lanes // LANES, np.int64),
        ),
        _allocate_scoring(job, n_nodes),
    )


def _aligned(*shape: int) -> NDArray[np.int32]:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape))
    padded = np.zeros(size + 16, np.int32)
    start = -padded.ctypes.data % 64 // 4
    return padded[start : start + size].reshape(shape)


def _allocate_trees(n_slots: int, n_nodes: int, n_rows: int) -> Tree:
    return Tree(
        np.empty((n_slots, n_nodes), NODE),
        np.zeros((n_slots, 1), np.int64),
        np.empty((n_slots, n_nodes, 32), np.uint8),
        np.empty((n_slots, n_rows + 1), np.uint32),  # The histogram search reads one ahead.
        np.empty((n_slots, n_rows), np.int64),
        np.empty((n_slots, n_rows), np.int32),
    )


def _allocate_pairs(n_rows: int, n_outputs: int) -> PairScratch:
    return PairScratch(
        np.arange(n_rows, dtype=np.uint32),
        np.empty((n_rows, 1 + n_outputs), np.int32),
        _aligned(n_rows + 1, LANES),
        _aligned(2, LANES),
        np.empty(LANES, np.float32),
    )


def _allocate_lane_state(n_lanes: int) -> LaneState:
    dtypes = (np.uint32, np.uint32, np.float64, np.int32, np.float32, np.float32, np.int32)
    return LaneState._make(np.zeros(n_lanes, dtype) for dtype in dtypes)


def _allocate_drawn_order(job: Job) -> DrawnOrder:
    n_lines, n_rows = 2 * len(job.columns.bins), job.order.holders.shape[1]
    if not 0 < n_lines * n_rows <= _MAX_CACHED_ROWS:
        n_lines = 0
    n_lines = max(n_lines, LANE_BATCH)
    return DrawnOrder(
        np.empty((n_lines, n_rows + 1), np.uint16),
        np.empty(n_lines, np.int32),
        np.empty(n_lines, np.int32),
        np.empty((2, n_rows), np.uint8),
        np.empty(LANE_BATCH, np.uint32),
    )


def _allocate_scoring(job: Job, n_nodes: int) -> ScoringScratch:
    n_features, n_rows = job.columns.n_features, job.codes.shape[1]
    if job.settings.measure == IMPURITY:
        n_features = n_rows = n_nodes = 0
    return ScoringScratch(
        np.empty(n_rows, np.uint32),
        np.empty((n_nodes, 2), np.uint32),
        np.empty((n_nodes, job.encoding.n_outputs)),
        np.empty(n_rows),
        np.full(n_features, -1, np.int32),
        np.empty(n_nodes, np.int32),
        np.empty(n_rows, np.uint32),
        np.empty(n_rows, np.uint32),
        np.full(n_rows, -1, np.int16),
        np.empty((n_rows, 2), np.uint32),
        np.empty(job.encoding.n_outputs, np.int64),
    )
