"""Split search by sums per cell: for many rows, and one output.

The places are read in their own order, so only the sums need to fit the fastest cache.
"""

import numpy as np
from numpy.typing import NDArray

from ..criterion import NO_GAIN, cut_gain, larger, tag
from ..features import Columns
from ..jit import inlined, kernel, signed
from ..simd import LANES, Vector, load, repeat, store, to_float
from ..workspace import Candidates
from .cell_sums import fill_cells
from .cells import group_into_cells
from .leaders import challenge, load_leaders, store_leaders
from .lines import claim_line
from .places import count_words, place_bins
from .seats import Mean, Total, add_to_total, mean_of
from .workspace import BATCH, FILLED_AT_ONCE, MAX_CELLS, CellScratch, LaneWorkspace


@kernel
def search_cells(
    columns: Columns,
    candidates: Candidates,
    n_lanes: int,
    shared: LaneWorkspace,
    scratch: CellScratch | None,
) -> None:
    """Find each lane's best cut on a number, and leave it in `shared.lanes`."""
    if scratch is None:
        return
    places, lines = shared.places, shared.lines
    ways, drawn = candidates.ways[: candidates.progress[0].n_ways], candidates.columns
    for first in range(0, len(ways), BATCH):
        routes = lines.routes[: min(BATCH, len(ways) - first)]
        for position in range(len(routes)):
            way, route = signed(ways[first + position]), routes[position]
            if claim_line(lines, drawn, way, len(columns.bins), position):
                bins = places.bins[place_bins(columns.bins, signed(route.column), places)]
                entries, marks = lines.entries[route.start :], scratch.marks[route.line]
                lines.lengths[route.line] = group_into_cells(
                    bins, way & 1, places, scratch.loads, entries, marks
                )
            route.size = lines.lengths[route.line]
        for vector in range((n_lanes + LANES - 1) // LANES):
            _search_batch(routes, vector, shared, scratch)


@inlined
def _search_batch(
    routes: NDArray[np.void], vector: int, shared: LaneWorkspace, scratch: CellScratch
) -> None:
    lanes, first = shared.lanes, 0
    members = lanes.members[vector, : 2 * count_words(shared.places) * LANES]
    draws, leaders = load(lanes.draws, (vector * LANES,)), load_leaders(lanes, vector)
    mean = Mean(repeat(0), repeat(0.0))
    for passes_left in range(-(-len(routes) // FILLED_AT_ONCE), 0, -1):
        filled = routes[first : first + (len(routes) - first) // passes_left]
        fill_cells(lanes.seats[vector], members, shared.lines.entries, filled, scratch.sums)
        if first == 0:
            mean = _find_mean(scratch.sums[: filled[0].size * LANES], draws)
        for index in range(len(filled)):
            route, sums = filled[index], scratch.sums[index * MAX_CELLS * LANES :]
            best = _scan_and_clear(sums, scratch.marks[route.line, : route.size], draws, mean)
            leaders = challenge(leaders, route.way, signed(0), best)
        first += len(filled)
    store_leaders(lanes, vector, leaders)


@inlined
def _find_mean(sums: NDArray[np.int32], draws: Vector) -> Mean:
    total = Total(repeat(0), repeat(0.0))
    for cell in range(0, len(sums), LANES):
        total = add_to_total(total, repeat(1), load(sums, (cell,)) >> 8)
    return mean_of(total, draws)


@inlined
def _scan_and_clear(
    sums: NDArray[np.int32], marks: NDArray[np.int32], draws: Vector, mean: Mean
) -> Vector:
    """Return each lane's best tagged gain."""
    best, left_draws, left = repeat(NO_GAIN), repeat(0.0), repeat(0.0)
    whole, rest = to_float(mean.whole) * 256, mean.rest * 256 + 1  # The 1 is a seat's low byte.
    for cell in range(len(marks)):
        seats = load(sums, (cell * LANES,))
        store(sums, (cell * LANES,), repeat(0))
        cell_draws = to_float(seats & 255)
        left_draws = left_draws + cell_draws
        left = left + (to_float(seats) - cell_draws * whole - cell_draws * rest)
        best = larger(tag(cut_gain(left * left, left_draws, draws), repeat(marks[cell])), best)
    return best
