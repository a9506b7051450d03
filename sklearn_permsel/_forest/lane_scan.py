"""The exact part of the lane search: every cut of one candidate, in one vector of nodes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .criterion import NO_GAIN, TIE_MARGIN, cut_gain, cut_of, larger, tag
from .jit import inlined, signed
from .screen import leg_is_outside
from .simd import LANES, Vector, as_bits, as_written, load, repeat, store, to_float, where
from .workspace import LEG, LaneState, LaneTables, Screen


class Walk(NamedTuple):
    """One way through a column."""

    rows: NDArray[np.uint16]  # In the order in which they go left. The last only closes the list.
    bins: NDArray[np.uint8]
    wrap: int
    is_screened: bool  # Whether `Screen.peaks` describes this walk.


@inlined
def scan(
    walk: Walk,
    tables: LaneTables,
    screen: Screen,
    vector: int,
    draws: Vector,
    n_outputs: int,
    has_ties: bool,
) -> tuple[Vector, Vector]:
    """Return each lane's best tagged gain, and its highest gain even between equal values.

    Pass the last two arguments as constants where possible: each then gets its own lean loop.
    """
    rows, centred = walk.rows, tables.centred[vector]
    best = highest = repeat(NO_GAIN)
    # The first output, often the only one, stays in registers.
    left_draws = left = repeat(0)
    for output in range(1, n_outputs):
        store(tables.left, (output * LANES,), repeat(0))
    n_legs, length = (
        (_legs_to_scan(walk, screen, vector), LEG) if walk.is_screened else (1, len(rows))
    )
    for leg in range(n_legs):
        first = leg * LEG
        if leg < n_legs - 1 and not leg_is_outside(screen, vector, leg):
            for place in range(LEG):
                left_draws, left = _add_row(
                    centred, rows[np.uint64(first + place)], left_draws, left
                )
            continue
        for place in range(np.uint64(first), np.uint64(min(first + length, len(rows) - 1))):
            row = rows[place]
            left_draws, left = _add_row(centred, row, left_draws, left)
            squares = _sum_of_squares(centred, row, left, tables.left, n_outputs)
            gains, cut = cut_gain(squares, to_float(left_draws), draws), signed(walk.bins[row])
            if has_ties:
                # The sign bit disqualifies a cut between equal values.
                is_tie = walk.bins[rows[place + np.uint64(1)]] == cut
                cut, highest = np.uint8(cut + walk.wrap) - (is_tie << 31), larger(gains, highest)
            best = larger(tag(gains, repeat(cut)), best)
    return best, larger(best, highest)


@inlined
def _legs_to_scan(walk: Walk, screen: Screen, vector: int) -> int:
    n_legs = (len(walk.rows) + LEG - 2) // LEG
    while n_legs > 1 and not leg_is_outside(screen, vector, n_legs - 1):
        n_legs -= 1
    return n_legs


@inlined
def _add_row(
    centred: NDArray[np.int32], row: int, left_draws: Vector, left: Vector
) -> tuple[Vector, Vector]:
    return left_draws + load(centred, (row, 0)), left + load(centred, (row, LANES))


@inlined
def _sum_of_squares(
    centred: NDArray[np.int32], row: int, first: Vector, others: NDArray[np.int32], n_outputs: int
) -> Vector:
    """Add the row to the other outputs' running sums, and square them all."""
    squares = to_float(first) * to_float(first)
    for cell in range(LANES, n_outputs * LANES, LANES):
        other = load(others, (cell,)) + load(centred, (row, LANES + cell))
        store(others, (cell,), other)
        squares = squares + to_float(other) * to_float(other)
    return squares


@inlined
def keep_better(lanes: LaneState, vector: int, way: int, best: Vector) -> None:
    """Let one way's tagged gains challenge the lanes' best."""
    at = (vector * LANES,)
    gains, choices = load(lanes.gains, at), load(lanes.choices, at)
    wins = (best > gains * TIE_MARGIN) & (as_bits(best) > -1)
    as_written()
    store(lanes.gains, at, where(wins, best, gains))
    store(lanes.choices, at, where(wins, way * 256 + cut_of(best), choices))
