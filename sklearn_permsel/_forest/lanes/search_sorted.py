"""Split search along sorted places: for up to a few thousand rows.

The nodes share their candidates, so one pass down a candidate's line serves a vector of them.
Its legs are screened first, and only the flagged ones are scored.
"""

import numpy as np
from numpy.typing import NDArray

from ..features import Columns, RowOrder
from ..jit import inlined, kernel, signed
from ..machine import leading_zeros
from ..simd import LANES
from ..workspace import Candidates
from .circles import draw_circles
from .drawn_order import look_ahead, ready_route
from .legs import bin_at
from .screen import screen_legs
from .tables import fill_table
from .walks import Group, find_cuts, reset_flags, score_from_points, score_in_order, walk_from
from .workspace import BATCH, GROUP_FLAGS, LaneWorkspace, SortedScratch

# The screen needs gains to draw its circles. It draws them after so many ways, as the gains rise.
_STAGES = np.array([4, 12, 48, 240, 1200, 2**40])


@kernel
def search_sorted(
    columns: Columns,
    order: RowOrder,
    candidates: Candidates,
    n_lanes: int,
    shared: LaneWorkspace,
    scratch: SortedScratch | None,
) -> None:
    """Find each lane's best cut on a number, and leave it in `shared.lanes`."""
    if scratch is None:
        return
    ways, drawn = candidates.ways[: candidates.progress[0].n_ways], candidates.columns
    n_places, n_vectors = shared.places.n_drawn[0], (n_lanes + LANES - 1) // LANES
    for vector in range(n_vectors):
        fill_table(shared.lanes, vector, n_places, scratch.tables)
    first = stage = 0
    while first < len(ways):
        is_new_stage = first == _STAGES[stage]
        stage += is_new_stage
        stop = min(len(ways), first + BATCH, _STAGES[stage])
        look_ahead(order, shared.lines, drawn, ways[stop : stop + BATCH])
        for position in range(stop - first):
            way = signed(ways[np.uint64(first + position)])
            ready_route(columns, order, drawn, way, position, shared, scratch)
        batch = _group(shared.lines.routes[: stop - first], columns.bins, shared)
        find_cuts(batch, scratch.screen.has_cut)
        can_screen = first > 0 and scratch.tables.n_outputs == 1
        for pair in range(0, n_vectors, 2):
            vectors = range(pair, min(pair + 2, n_vectors))
            for vector in vectors if can_screen and is_new_stage else range(0):
                draw_circles(scratch.tables, n_places, shared.lanes, vector, scratch.screen)
            _search_batch(batch, vectors, can_screen, shared, scratch)
        first = stop
    _name_cuts(columns, order, drawn, n_lanes, shared, scratch)


@inlined
def _group(routes: NDArray[np.void], bins: NDArray[np.uint8], shared: LaneWorkspace) -> Group:
    leg_bits = 64 - leading_zeros((shared.places.n_drawn[0] - 1) >> 3 | 1)
    return Group(routes, leg_bits, shared.lines.entries, shared.places.rows, bins)


@inlined
def _search_batch(
    batch: Group, vectors: range, can_screen: bool, shared: LaneWorkspace, scratch: SortedScratch
) -> None:
    """Search for a pair of vectors, or for an odd one."""
    screen, size = scratch.screen, max(1, GROUP_FLAGS >> batch.leg_bits)
    for first in range(0, len(batch.routes), size):
        group = _group(batch.routes[first : first + size], batch.bins, shared)
        has_cut = screen.has_cut[first:]
        reset_flags(group, has_cut, can_screen, screen.flags)
        if can_screen:
            screen_legs(group.routes, group.leg_bits, group.entries, has_cut, vectors, screen)
        for vector in vectors:
            if can_screen and screen.is_sharp[vector]:
                score_from_points(group, vector, shared.lanes, scratch.tables, screen)
            else:
                score_in_order(group, vector, shared.lanes, scratch.tables, screen)


@inlined
def _name_cuts(
    columns: Columns,
    order: RowOrder,
    drawn: NDArray[np.uint32],
    n_lanes: int,
    shared: LaneWorkspace,
    scratch: SortedScratch,
) -> None:
    """Replace the step of each lane's best cut with its bin."""
    lanes, group = shared.lanes, _group(shared.lines.routes, columns.bins, shared)
    for lane in range(n_lanes):
        if lanes.gains[lane] >= 0:
            way = signed(lanes.ways[lane])
            ready_route(columns, order, drawn, way, signed(0), shared, scratch)
            walk = walk_from(group, group.routes[0], signed(0))
            lanes.cuts[lane] = np.uint8(bin_at(walk, signed(lanes.cuts[lane])) + (way & 1))
