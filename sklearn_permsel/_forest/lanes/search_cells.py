"""Split search by sums per cell: for many rows, and one output.

The places are read in their own order, so only the sums need to fit the fastest cache.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..criterion import NO_GAIN, cut_gain, larger, tag
from ..features import Columns
from ..jit import inlined, kernel, signed
from ..simd import LANES, Vector, load, load_word, opaque, part, repeat, store
from ..workspace import Candidates
from .cells import group_into_cells
from .lines import claim_line
from .places import count_words, place_bins
from .leaders import challenge, load_leaders, store_leaders
from .seats import Mean, Total, add_to_total, centred, if_member, mean_of, unpack
from .workspace import BATCH, FILLED_AT_ONCE, MAX_CELLS, CellScratch, Lanes, Lines, Places


@kernel
def search_cells(
    columns: Columns,
    candidates: Candidates,
    n_lanes: int,
    places: Places,
    lanes: Lanes,
    lines: Lines,
    scratch: CellScratch | None,
) -> None:
    """Find each lane's best cut on a number, and leave it in `lanes`."""
    if scratch is None:
        return
    ways, drawn = candidates.ways[: candidates.progress[0].n_ways], candidates.columns
    for first in range(0, len(ways), BATCH):
        routes = lines.routes[: min(BATCH, len(ways) - first)]
        for position in range(len(routes)):
            way, route = signed(ways[first + position]), routes[position]
            if claim_line(lines, drawn, way, len(columns.bins), position):
                bins = places.bins[place_bins(columns.bins, signed(route.column), places)]
                entries, marks = lines.entries[route.start :], scratch.marks[route.line]
                lines.lengths[route.line] = group_into_cells(
                    bins, way & 1, places, scratch.cursors, entries, marks
                )
            route.size = lines.lengths[route.line]
        for vector in range((n_lanes + LANES - 1) // LANES):
            _search_batch(routes, lines.entries, vector, 2 * count_words(places), lanes, scratch)


@inlined
def _search_batch(
    routes: NDArray[np.void],
    entries: NDArray[np.uint16],
    vector: int,
    n_half_words: int,
    lanes: Lanes,
    scratch: CellScratch,
) -> None:
    draws, mean = load(lanes.draws, (vector * LANES,)), Mean(repeat(0.0), repeat(0.0))
    leaders, members = load_leaders(lanes, vector), lanes.members[vector, : n_half_words * LANES]
    first = 0
    for passes_left in range(-(-len(routes) // FILLED_AT_ONCE), 0, -1):
        filled = routes[first : first + (len(routes) - first) // passes_left]
        _fill(lanes.seats[vector], members, entries, filled, scratch.sums)
        if first == 0:
            total = Total(repeat(0), repeat(0.0))
            for cell in range(filled[0].size):
                total = add_to_total(total, load(scratch.sums, (cell * LANES,)))
            mean = mean_of(total, draws)
        for index in range(len(filled)):
            route = filled[index]
            marks = scratch.marks[route.line, : route.size]
            best = _scan_and_clear(scratch.sums[index * MAX_CELLS * LANES :], marks, draws, mean)
            leaders = challenge(leaders, route.way, signed(0), best)
        first += len(filled)
    store_leaders(lanes, vector, leaders)


@kernel
def _fill(
    seats: NDArray[np.int32],
    members: NDArray[np.int32],
    entries: NDArray[np.uint16],
    filled: NDArray[np.void],
    sums: NDArray[np.int32],
) -> None:
    last = len(filled) - 1
    starts = filled[0].start, filled[min(1, last)].start, filled[min(2, last)].start, filled[last].start
    # Each call gets its own loop, stripped down for its constant.
    if len(filled) == 4:
        _add_places(seats, members, entries, starts, sums, signed(4))
    elif len(filled) == 3:
        _add_places(seats, members, entries, starts, sums, signed(3))
    elif len(filled) == 2:
        _add_places(seats, members, entries, starts, sums, signed(2))
    else:
        _add_places(seats, members, entries, starts, sums, signed(1))


@inlined
def _add_places(
    seats: NDArray[np.int32],
    members: NDArray[np.int32],
    entries: NDArray[np.uint16],
    starts: tuple[int, ...],
    sums: NDArray[np.int32],
    count: int,
) -> None:
    for first in range(0, len(members) * 4, 32):
        bits = load(members, (first >> 2,))
        for run in range(first, first + 32, 8):
            # All the reads, then all the writes: see `jit.py`.
            values, bits = (_four(seats, run, bits), _four(seats, run + 4, bits >> 4)), bits >> 8
            a, b = _words(entries, starts[0] + run), _words(entries, starts[1] + run)
            c, d = _words(entries, starts[2] + run), _words(entries, starts[3] + run)
            _add_eight(sums, signed(0), a, values)
            if count > 1:
                _add_eight(sums, signed(1), b, values)
            if count > 2:
                _add_eight(sums, signed(2), c, values)
            if count > 3:
                _add_eight(sums, signed(3), d, values)


@inlined
def _words(entries: NDArray[np.uint16], first: int) -> tuple[int, int]:
    return load_word(entries, first), load_word(entries, first + 4)


@inlined
def _add_eight(sums: NDArray[np.int32], index: int, words: tuple[int, int], values: Any) -> None:
    own = part(sums, index * MAX_CELLS * LANES, MAX_CELLS * LANES)
    _add_four(own, words[0], values[0])
    _add_four(own, words[1], values[1])


@inlined
def _four(seats: NDArray[np.int32], first: int, bits: Vector) -> tuple[Vector, ...]:
    own = part(seats, first * LANES, 4 * LANES)
    return (
        if_member(load(own, (0,)), bits),
        if_member(load(own, (LANES,)), bits >> 1),
        if_member(load(own, (2 * LANES,)), bits >> 2),
        if_member(load(own, (3 * LANES,)), bits >> 3),
    )


@inlined
def _add_four(sums: NDArray[np.int32], entries: int, seats: tuple[Vector, ...]) -> None:
    _add(sums, entries, seats[0])
    _add(sums, entries >> 16, seats[1])
    _add(sums, entries >> 32, seats[2])
    _add(sums, entries >> 48, seats[3])


@inlined
def _add(sums: NDArray[np.int32], entries: int, seat: Vector) -> None:
    cell = (opaque(entries & 0xFFFF) * 2,)
    store(sums, cell, load(sums, cell) + seat)


@inlined
def _scan_and_clear(
    sums: NDArray[np.int32], marks: NDArray[np.int32], draws: Vector, mean: Mean
) -> Vector:
    """Return each lane's best tagged gain."""
    best, left_draws, left = repeat(NO_GAIN), repeat(0.0), repeat(0.0)
    for cell in range(len(marks)):
        cell_draws, total = unpack(load(sums, (cell * LANES,)))
        store(sums, (cell * LANES,), repeat(0))
        left_draws, left = left_draws + cell_draws, left + centred(cell_draws, total, mean)
        best = larger(tag(cut_gain(left * left, left_draws, draws), repeat(marks[cell])), best)
    return best
