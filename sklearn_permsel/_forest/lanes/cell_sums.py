"""Adding each place's seats to its cell, for up to four routes in one pass.

The loops are written out, because only so do the seats and entries of a run stay in registers.
"""

import numpy as np
from numpy.typing import NDArray

from ..jit import inlined, kernel, signed
from ..machine import load_word, opaque, part
from ..simd import LANES, Vector, load, store
from .seats import if_member
from .workspace import MAX_CELLS

_Four = tuple[Vector, Vector, Vector, Vector]


@kernel
def fill_cells(
    seats: NDArray[np.int32],
    members: NDArray[np.int32],
    entries: NDArray[np.uint16],
    routes: NDArray[np.void],
    sums: NDArray[np.int32],
) -> None:
    """Add the members' seats to the cells of each route, which start MAX_CELLS apart."""
    last = len(routes) - 1
    second, third = routes[min(1, last)], routes[min(2, last)]
    starts = routes[0].start, second.start, third.start, routes[last].start
    # Each call gets its own loop, stripped down for its constant.
    if len(routes) == 4:
        _add_places(seats, members, entries, starts, sums, signed(4))
    elif len(routes) == 3:
        _add_places(seats, members, entries, starts, sums, signed(3))
    elif len(routes) == 2:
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
    for half_word in range(len(members) // LANES):
        bits = load(members, (half_word * LANES,))
        for run in range(32 * half_word, 32 * half_word + 32, 8):
            # All the reads, then all the writes: see `jit.py`.
            eight = _four_seats(seats, run, bits), _four_seats(seats, run + 4, bits >> 4)
            a, b = (
                _eight_entries(entries, starts[0] + run),
                _eight_entries(entries, starts[1] + run),
            )
            c, d = (
                _eight_entries(entries, starts[2] + run),
                _eight_entries(entries, starts[3] + run),
            )
            _add_eight(sums, signed(0), a, eight)
            if count > 1:
                _add_eight(sums, signed(1), b, eight)
            if count > 2:
                _add_eight(sums, signed(2), c, eight)
            if count > 3:
                _add_eight(sums, signed(3), d, eight)
            bits = bits >> 8


@inlined
def _four_seats(seats: NDArray[np.int32], first: int, bits: Vector) -> _Four:
    own = part(seats, first * LANES, 4 * LANES)
    return (
        if_member(load(own, (0,)), bits),
        if_member(load(own, (LANES,)), bits >> 1),
        if_member(load(own, (2 * LANES,)), bits >> 2),
        if_member(load(own, (3 * LANES,)), bits >> 3),
    )


@inlined
def _eight_entries(entries: NDArray[np.uint16], first: int) -> tuple[int, int]:
    return load_word(entries, first), load_word(entries, first + 4)


@inlined
def _add_eight(
    sums: NDArray[np.int32], route: int, entries: tuple[int, int], seats: tuple[_Four, _Four]
) -> None:
    own = part(sums, route * MAX_CELLS * LANES, MAX_CELLS * LANES)
    _add_four(own, entries[0], seats[0])
    _add_four(own, entries[1], seats[1])


@inlined
def _add_four(sums: NDArray[np.int32], entries: int, seats: _Four) -> None:
    _add(sums, entries, seats[0])
    _add(sums, entries >> 16, seats[1])
    _add(sums, entries >> 32, seats[2])
    _add(sums, entries >> 48, seats[3])


@inlined
def _add(sums: NDArray[np.int32], entries: int, seat: Vector) -> None:
    cell = (opaque(entries & 0xFFFF) * 2,)
    store(sums, cell, load(sums, cell) + seat)
