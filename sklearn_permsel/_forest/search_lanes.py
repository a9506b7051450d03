"""Split search for many forests at once, with one node in each lane.

The nodes share their candidates, so one pass down a candidate's sorted rows serves a vector
of them. A lane holds zeros for the rows outside its node.
"""

import numpy as np
from numpy.typing import NDArray

from .criterion import NO_GAIN
from .drawn_order import look_ahead, order_batch
from .features import Columns, RowOrder
from .jit import glue, inlined, kernel, signed
from .lane_scan import Walk, keep_better, scan
from .screen import lanes_worth_a_look, note_ties, rescale_steps
from .simd import LANES, WIDE_LANES, load, repeat, store, to_float, trailing_zeros
from .workspace import LANE_BATCH, Candidates, DrawnOrder, LaneState, LaneTables, Screen

# A stale circle lets more candidates through; rescaling costs about as much as one of them.
_MAX_DEBT = 8


@inlined
def clear_lanes(
    lanes: LaneState, tables: LaneTables, wide_vector: int, rows: NDArray[np.uint32]
) -> None:
    """Empty one wide vector. A lane that stays empty counts as solved."""
    for vector in range(2 * wide_vector, 2 * wide_vector + 2):
        at, centred = (vector * LANES,), tables.centred[vector]
        store(lanes.draws, at, repeat(1))
        store(lanes.gains, at, repeat(NO_GAIN))
        store(lanes.choices, at, repeat(0))
        store(lanes.ceilings, at, repeat(-np.inf))
        for cell in range(0, centred.shape[1], LANES):
            for place in range(len(rows)):
                store(centred, (rows[place], cell), repeat(0))


@kernel
def search_lanes(
    columns: Columns,
    order: RowOrder,
    drawn_order: DrawnOrder,
    rows: NDArray[np.uint32],
    candidates: Candidates,
    n_lanes: int,
    lanes: LaneState,
    tables: LaneTables,
    screen: Screen,
) -> None:
    """Find each lane's best cut on a number, and leave it in `lanes`."""
    ways = candidates.ways[: candidates.progress[0].n_ways]
    for first in range(0, len(ways), LANE_BATCH):
        batch = ways[first : first + LANE_BATCH]
        look_ahead(order, drawn_order, candidates.columns, ways[first + LANE_BATCH :][:LANE_BATCH])
        order_batch(order, drawn_order, candidates.columns, batch)
        # The screen takes one output, and needs the first batch's gains to draw its circles.
        is_screened = len(tables.left) == LANES and first > 0
        for wide_vector in range((n_lanes + WIDE_LANES - 1) // WIDE_LANES):
            for vector in range(2 * wide_vector, 2 * wide_vector + 2):
                if is_screened and (screen.debts[vector] >= _MAX_DEBT or first == LANE_BATCH):
                    rescale_steps(tables.centred[vector], rows, lanes, vector, screen)
            for place in range(len(batch)):
                line = drawn_order.batch_lines[place]
                ordered = drawn_order.rows[line, : np.uint32(drawn_order.lengths[line])]
                wanted = (1 << min(n_lanes - wide_vector * WIDE_LANES, WIDE_LANES)) - 1
                if is_screened:
                    wanted = lanes_worth_a_look(screen, wide_vector, ordered)
                while wanted:
                    half = trailing_zeros(wanted) // LANES
                    wanted &= -1 << (half + 1) * LANES
                    vector, way = 2 * wide_vector + half, signed(batch[place])
                    column = candidates.columns[np.uint64(way >> 1)]
                    walk = Walk(ordered, columns.bins[column], way & 1, is_screened)
                    _examine(walk, way, columns.n_bins[column], vector, lanes, tables, screen)


@glue
def _examine(
    walk: Walk,
    way: int,
    n_bins: int,
    vector: int,
    lanes: LaneState,
    tables: LaneTables,
    screen: Screen,
) -> None:
    draws, n_outputs = to_float(load(lanes.draws, (vector * LANES,))), len(tables.left) // LANES
    if n_outputs > 1:
        best, highest = scan(walk, tables, screen, vector, draws, n_outputs, True)
    elif n_bins < len(walk.bins):
        best, highest = scan(walk, tables, screen, vector, draws, 1, True)
    else:
        best, highest = scan(walk, tables, screen, vector, draws, 1, False)
    keep_better(lanes, vector, way, best)
    if walk.is_screened:
        note_ties(screen, vector, highest)
