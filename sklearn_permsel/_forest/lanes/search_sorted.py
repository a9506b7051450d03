"""Split search along sorted places: for up to a few thousand rows.

The nodes share their candidates, so one pass down a candidate's line serves a vector of them.
Its legs are screened first, and only the flagged ones are scored.
"""

import numpy as np
from numpy.typing import NDArray

from ..features import Columns, RowOrder
from ..jit import glue, inlined, kernel, signed
from ..simd import LANES, leading_zeros
from ..workspace import Candidates
from .drawn_order import look_ahead, ready_route
from .legs import bin_at
from .screen import draw_circles, screen_legs
from .tables import fill_table
from .walks import Group, find_cuts, reset_flags, score_from_points, score_in_order, walk_from
from .workspace import BATCH, FLAGS, Lanes, Lines, Places, Screen, SortedScratch, Tables


@kernel
def search_sorted(
    columns: Columns,
    order: RowOrder,
    candidates: Candidates,
    n_lanes: int,
    places: Places,
    lanes: Lanes,
    lines: Lines,
    scratch: SortedScratch | None,
) -> None:
    """Find each lane's best cut on a number, and leave it in `lanes`."""
    if scratch is None:
        return
    ways, drawn = candidates.ways[: candidates.progress[0].n_ways], candidates.columns
    n_places, n_vectors = places.count[0], (n_lanes + LANES - 1) // LANES
    leg_bits = 64 - leading_zeros((n_places - 1) >> 3 | 1)
    for vector in range(n_vectors):
        fill_table(lanes, vector, n_places, scratch.tables)
    first = stage = 0
    while first < len(ways):
        is_new_stage = first == scratch.stages[stage]
        stage += is_new_stage
        stop = min(len(ways), first + BATCH, scratch.stages[stage])
        look_ahead(order, lines, drawn, ways[stop : stop + BATCH])
        for position in range(stop - first):
            way = signed(ways[np.uint64(first + position)])
            ready_route(columns, order, scratch.entries, n_places, lines, drawn, way, position)
        batch = Group(lines.routes[: stop - first], leg_bits, lines.entries, places.rows, columns.bins)
        find_cuts(batch, scratch.screen.has_cut)
        can_screen = first > 0 and scratch.tables.n_outputs == 1
        for pair in range(0, n_vectors, 2):
            if can_screen and is_new_stage:
                for vector in range(pair, min(pair + 2, n_vectors)):
                    draw_circles(scratch.tables, n_places, lanes, vector, scratch.screen)
            _search_batch(batch, pair, pair + 1 < n_vectors, can_screen, lanes, scratch.tables, scratch.screen)
        first = stop

    batch = Group(lines.routes, leg_bits, lines.entries, places.rows, columns.bins)
    for lane in range(n_lanes):
        if lanes.gains[lane] >= 0:
            way = signed(lanes.ways[lane])
            ready_route(columns, order, scratch.entries, n_places, lines, drawn, way, signed(0))
            walk = walk_from(batch, lines.routes[0], signed(0))
            lanes.cuts[lane] = np.uint8(bin_at(walk, signed(lanes.cuts[lane])) + (way & 1))


@glue
def _search_batch(
    batch: Group, pair: int, has_two: bool, can_screen: bool, lanes: Lanes, tables: Tables, screen: Screen
) -> None:
    """Search for vector `pair`, and for the next if it `has_two`."""
    size = max(1, FLAGS >> batch.leg_bits)
    for first in range(0, len(batch.routes), size):
        group = Group(batch.routes[first : first + size], batch.leg_bits, batch.entries, batch.rows, batch.bins)
        has_cut = screen.has_cut[first:]
        reset_flags(group, has_cut, can_screen, screen.flags)
        if can_screen:
            screen_legs(
                group.routes,
                group.entries,
                has_cut,
                group.leg_bits,
                has_two,
                screen.steps[pair // 2],
                screen.origins[pair * LANES :],
                screen.limits[pair * LANES :],
                screen.points,
                screen.flags,
            )
        for vector in range(pair, pair + 1 + has_two):
            if can_screen and screen.is_sharp[vector]:
                score_from_points(group, vector, lanes, tables, screen)
            else:
                score_in_order(group, vector, lanes, tables, screen)
