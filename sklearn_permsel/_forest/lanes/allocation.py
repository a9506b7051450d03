"""Making a `LaneWorkspace` of the right size for a job."""

import numpy as np
from numpy.typing import NDArray

from ..allocation import aligned, untouched
from ..criterion import NO_CUT, mark_of
from ..response import Encoding
from ..job import NO_LANES, Job
from ..simd import LANES, WIDE_LANES
from .workspace import (
    BATCH,
    CELL_DRAWS,
    FILLED_AT_ONCE,
    FLAGS,
    HALF_FLAGS,
    LEG,
    MAX_CELLS,
    PLANES,
    ROUTE,
    WORD,
    CellScratch,
    Lanes,
    LaneWorkspace,
    Lines,
    Places,
    Screen,
    SortedScratch,
    Stacks,
    Tables,
)

_MAX_CACHED_PLACES = 2**23
# Bags that differ between the trees load a place with the most draws in any of them.
_MAX_MEAN_LOAD = 7
_STAGES = np.array([4, 12, 48, 240, 1200, 2**40])


def allocate_lanes(job: Job, bags: NDArray[np.uint32]) -> LaneWorkspace | None:
    """Make room for a lane for every forest, and for the one search that the job uses."""
    if job.routing.min_lane_rows == NO_LANES:
        return None
    (n_columns, n_rows), n_slots = job.columns.bins.shape, len(job.codes)
    n_places = (n_rows // WORD + 1) * WORD  # Place number `n_rows` stays empty.
    n_lanes = -(-n_slots // WIDE_LANES) * WIDE_LANES
    n_cached = n_columns if 2 * n_columns * n_rows <= _MAX_CACHED_PLACES else 0
    if n_cached and not job.routing.sorts_rows:
        n_lanes = LANES  # With nothing to share, trees queue for one vector that stays cached.
    n_lines, max_load = max(2 * n_cached, BATCH), _MAX_MEAN_LOAD * n_rows
    return LaneWorkspace(
        _allocate_places(bags, max_load, max(n_cached, 1), n_places),
        _allocate_stacks(n_slots, n_places, n_rows // max(job.routing.min_lane_rows, 1) + 2),
        _allocate_lane_state(n_lanes, n_places),
        _allocate_lines(n_lines, n_places),
        _allocate_sorted(n_lanes, n_places, job.encoding) if job.routing.sorts_rows else None,
        None if job.routing.sorts_rows else _allocate_cells(n_lines, 256 + max_load // CELL_DRAWS),
    )


def _allocate_places(bags: NDArray[np.uint32], max_load: int, n_lines: int, n_places: int) -> Places:
    return Places(
        bags,
        max_load,
        np.zeros(1, np.int64),
        np.zeros(n_places, np.uint32),
        np.zeros(n_places, np.uint8),
        np.zeros((len(bags), n_places), np.uint8),
        np.empty((len(bags), n_places // WORD * PLANES), np.int64),
        np.zeros(1, np.int64),
        np.empty((n_lines, n_places), np.uint8),
        np.empty(n_lines, np.int32),
    )


def _allocate_stacks(n_slots: int, n_places: int, height: int) -> Stacks:
    return Stacks(
        np.zeros(n_slots, np.int64),
        np.empty((n_slots, height), np.uint32),
        untouched(np.int64, n_slots, height, n_places // WORD),
    )


def _allocate_lane_state(n_lanes: int, n_places: int) -> Lanes:
    return Lanes(
        np.zeros(n_lanes, np.uint32),
        aligned(np.int32, n_lanes // LANES, n_places * LANES),
        aligned(np.int32, n_lanes // LANES, 2 * n_places // WORD * LANES),
        np.zeros(n_lanes, np.float32),
        np.zeros(n_lanes, np.float32),
        np.zeros(n_lanes, np.int32),
        np.zeros(n_lanes, np.int32),
    )


def _allocate_lines(n_lines: int, n_places: int) -> Lines:
    width = n_places + 2 * LEG
    return Lines(
        np.empty(n_lines * width, np.uint16),
        width,
        np.empty(n_lines, np.int32),
        np.empty(n_lines, np.int32),
        np.empty(BATCH, ROUTE),
    )


def _allocate_sorted(n_lanes: int, n_places: int, encoding: Encoding) -> SortedScratch:
    marks = aligned(np.int32, 2 * LEG, LANES)
    marks[:LEG], marks[LEG:] = mark_of.py_func(np.arange(LEG))[:, None], NO_CUT
    tables = Tables(
        encoding.n_outputs,
        aligned(np.float32, n_lanes // LANES, n_places * (1 + encoding.n_outputs) * LANES),
        *np.zeros((2, n_lanes), np.float32),
        aligned(np.float32, (encoding.n_outputs + LEG) * LANES),
        marks.ravel(),
    )
    screen = Screen(
        encoding.has_two_values,
        aligned(np.int32, n_lanes // WIDE_LANES, n_places * WIDE_LANES),
        *np.zeros((2, n_lanes), np.int32),
        *np.zeros((2, n_lanes), np.float32),
        np.zeros(n_lanes // LANES, np.bool_),
        np.empty((BATCH, n_places // LEG), np.uint8),
        aligned(np.int32, max(FLAGS, n_places // LEG) * WIDE_LANES),
        aligned(np.uint8, 2 * HALF_FLAGS),
    )
    return SortedScratch(np.empty((2, n_places), np.uint16), _STAGES, tables, screen)


def _allocate_cells(n_lines: int, n_cells: int) -> CellScratch:
    return CellScratch(
        untouched(np.int32, FILLED_AT_ONCE * MAX_CELLS * LANES),
        np.empty((n_lines, n_cells), np.int32),
        np.empty(256, np.uint32),
    )
