"""Making a `LaneWorkspace` of the right size for a job."""

import inspect

import numpy as np
from numpy.typing import NDArray

from ..allocation import aligned, untouched
from ..criterion import NO_CUT, mark_of
from ..job import NO_LANES, Job
from ..response import Encoding
from ..simd import LANES, WIDE_LANES
from .workspace import (
    BATCH,
    FILLED_AT_ONCE,
    GROUP_FLAGS,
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

_MAX_CACHED_ENTRIES = 2**23


def allocate_lanes(job: Job, bags: NDArray[np.uint32]) -> LaneWorkspace | None:
    """Make room for the lanes, and for the one search of theirs that the job uses."""
    if job.routing.min_lane_rows == NO_LANES:
        return None
    (n_columns, n_rows), n_slots = job.columns.bins.shape, len(job.codes)
    n_places = (n_rows // WORD + 1) * WORD  # Place number `n_rows` stays empty.
    keeps_all, sorts_rows = 2 * n_columns * n_rows <= _MAX_CACHED_ENTRIES, job.routing.sorts_rows
    n_lanes = -(-n_slots // WIDE_LANES) * WIDE_LANES
    if keeps_all and not sorts_rows:
        n_lanes = LANES  # With no work to share, trees queue for one vector that stays cached.
    lines = _allocate_lines(keeps_all, 2 * n_columns if keeps_all else BATCH, n_places)
    return LaneWorkspace(
        _allocate_places(bags, n_columns if keeps_all else 1, n_places),
        _allocate_stacks(n_slots, n_rows // max(job.routing.min_lane_rows, 1) + 2, n_places),
        _allocate_lanes(n_lanes, n_places),
        lines,
        _allocate_sorted(n_lanes, n_places, job.encoding) if sorts_rows else None,
        None if sorts_rows else _allocate_cells(len(lines.keys), min(256 + n_rows, MAX_CELLS)),
    )


def _allocate_places(bags: NDArray[np.uint32], n_lines: int, n_places: int) -> Places:
    return Places(
        bags=bags,
        n_drawn=np.zeros(1, np.int64),
        rows=np.zeros(n_places, np.uint32),
        loads=np.zeros(n_places, np.uint8),
        draws=np.zeros((len(bags), n_places), np.uint8),
        planes=np.empty((len(bags), PLANES, n_places // WORD), np.int64),
        n_planes=np.zeros(1, np.int64),
        bins=np.empty((n_lines, n_places), np.uint8),
        keys=np.empty(n_lines, np.int32),
    )


def _allocate_stacks(n_slots: int, n_levels: int, n_places: int) -> Stacks:
    return Stacks(
        heights=np.zeros(n_slots, np.int64),
        nodes=np.empty((n_slots, n_levels), np.uint32),
        members=untouched(np.int64, n_slots, n_levels, n_places // WORD),
    )


def _allocate_lanes(n_lanes: int, n_places: int) -> Lanes:
    return Lanes(
        slots=np.zeros(n_lanes, np.uint32),
        seats=aligned(np.int32, n_lanes // LANES, n_places * LANES),
        members=aligned(np.int32, n_lanes // LANES, 2 * n_places // WORD * LANES),
        draws=np.zeros(n_lanes, np.float32),
        gains=np.zeros(n_lanes, np.float32),
        ways=np.zeros(n_lanes, np.int32),
        cuts=np.zeros(n_lanes, np.int32),
    )


def _allocate_lines(keeps_all: bool, n_lines: int, n_places: int) -> Lines:
    width = n_places + 2 * LEG
    return Lines(
        keeps_all=keeps_all,
        width=width,
        entries=np.empty(n_lines * width, np.uint16),
        lengths=np.empty(n_lines, np.int32),
        keys=np.empty(n_lines, np.int32),
        routes=np.empty(BATCH, ROUTE),
    )


def _allocate_sorted(n_lanes: int, n_places: int, encoding: Encoding) -> SortedScratch:
    return SortedScratch(
        entries=np.empty((2, n_places), np.uint16),
        tables=_allocate_tables(n_lanes, n_places, encoding.n_outputs),
        screen=_allocate_screen(n_lanes, n_places, encoding.has_two_values),
    )


def _allocate_tables(n_lanes: int, n_places: int, n_outputs: int) -> Tables:
    marks = aligned(np.int32, 2 * LEG, LANES)
    marks[:LEG], marks[LEG:] = inspect.unwrap(mark_of)(np.arange(LEG))[:, None], NO_CUT
    return Tables(
        n_outputs=n_outputs,
        centred=aligned(np.float32, n_lanes // LANES, n_places * (1 + n_outputs) * LANES),
        reaches=np.zeros(n_lanes, np.float32),
        heights=np.zeros(n_lanes, np.float32),
        others=aligned(np.float32, (n_outputs + LEG) * LANES),
        marks=marks.ravel(),
    )


def _allocate_screen(n_lanes: int, n_places: int, has_two_values: bool) -> Screen:
    return Screen(
        has_two_values=has_two_values,
        steps=aligned(np.int32, n_lanes // WIDE_LANES, n_places * WIDE_LANES),
        origins=np.zeros(n_lanes, np.int32),
        limits=np.zeros(n_lanes, np.int32),
        strides=np.zeros(n_lanes, np.float32),
        units=np.zeros(n_lanes, np.float32),
        is_sharp=np.zeros(n_lanes // LANES, np.bool_),
        has_cut=np.empty((BATCH, n_places // LEG), np.uint8),
        points=aligned(np.int32, max(GROUP_FLAGS, n_places // LEG) * WIDE_LANES),
        flags=aligned(np.uint8, 2 * HALF_FLAGS),
    )


def _allocate_cells(n_lines: int, n_cells: int) -> CellScratch:
    return CellScratch(
        sums=untouched(np.int32, FILLED_AT_ONCE * MAX_CELLS * LANES),
        marks=untouched(np.int32, n_lines, n_cells),
        loads=np.empty(256, np.uint32),
    )
