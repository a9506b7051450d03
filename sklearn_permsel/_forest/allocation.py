"""Making a `Workspace` of the right size for a job."""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .job import IMPURITY, NO_LANES, Job
from .simd import LANES
from .workspace import (
    NODE,
    OUTPUT_STRIDE,
    PROGRESS,
    Candidates,
    HistogramScratch,
    ScoringScratch,
    SmallScratch,
    Tree,
    Workspace,
)


def allocate(job: Job) -> Workspace:
    """Make room for one tree of every forest if they share lanes, else for one tree."""
    n_columns, n_rows = job.columns.bins.shape
    n_outputs, mtry = job.encoding.n_outputs, job.settings.mtry
    n_nodes = 2 * len(job.lottery.rows)
    n_slots = 1 if job.routing.min_lane_rows == NO_LANES else len(job.codes)
    return Workspace(
        _allocate_trees(n_slots, n_nodes, n_rows),
        np.empty((min(n_slots, len(job.lottery.guide)), n_rows), np.uint32),
        np.arange(n_rows, dtype=np.uint32),
        np.empty(n_rows, np.uint32),
        Candidates(
            np.arange(n_columns, dtype=np.uint32),
            np.empty(mtry, np.uint32),
            np.empty(2 * mtry, np.uint32),
            np.empty(mtry, np.uint32),
            np.zeros(1, PROGRESS),
        ),
        HistogramScratch(
            np.zeros(n_outputs * OUTPUT_STRIDE, np.int64),
            np.zeros(n_outputs, np.int64),
            np.zeros(n_outputs, np.int64),
            np.roll(np.arange(256, dtype=np.uint8), 1),
            np.empty(256, np.uint8),
            np.empty(256),
        ),
        _allocate_small(job.routing.max_small_rows, n_outputs),
    )


def aligned(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    padded = np.zeros(size + 64, np.uint8)
    start = -padded.ctypes.data % 64
    return padded[start : start + size].view(dtype).reshape(shape)


def untouched(dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    """Return zeros that will mostly stay unused. NumPy would clear them in pages of megabytes."""
    return np.ndarray(
        shape,
        dtype,
        mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize + 1, access=mmap.ACCESS_COPY),
    )


def _allocate_trees(n_slots: int, n_nodes: int, n_rows: int) -> Tree:
    return Tree(
        untouched(NODE, n_slots, n_nodes),
        np.zeros((n_slots, 1), np.int64),
        untouched(np.uint8, n_slots, n_nodes, 32),
        untouched(np.uint32, n_slots, n_rows + 1),  # The histogram search reads one ahead.
        np.empty(n_rows, np.int64),
        np.empty(n_rows, np.int32),
    )


def _allocate_small(n_rows: int, n_outputs: int) -> SmallScratch:
    padded = n_rows + LANES
    return SmallScratch(
        np.empty(n_outputs, np.int64),
        np.zeros(padded, np.int32),
        np.zeros(padded, np.int32),
        aligned(np.int32, padded * LANES),
        aligned(np.float32, padded * LANES),
        aligned(np.int32, 2, LANES),
        np.empty(LANES, np.float32),
    )


def allocate_scoring(job: Job) -> ScoringScratch | None:
    """Make room for held-out rows, if the job has any."""
    if job.settings.measure == IMPURITY:
        return None
    n_features, n_rows = job.columns.n_features, job.codes.shape[1]
    n_nodes = 2 * len(job.lottery.rows)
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
