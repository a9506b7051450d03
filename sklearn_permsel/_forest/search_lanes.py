"""Split search for many forests at once, with one node in each lane.

The nodes share their candidates, so one pass down a candidate's sorted rows serves a vector
of them. A lane holds zeros for the rows outside its node.
"""

import numpy as np
from numpy.typing import NDArray

from .criterion import NO_GAIN, TIE_MARGIN, cut_gain, cut_of, larger, tag
from .drawn_order import look_ahead, order_batch
from .features import Columns, RowOrder
from .jit import inlined, kernel
from .screen import lanes_worth_a_look, leg_is_outside, note_ties, rescale_steps
from .simd import (
    LANES,
    WIDE_LANES,
    Vector,
    as_bits,
    load,
    repeat,
    store,
    to_float,
    trailing_zeros,
    where,
)
from .workspace import LANE_BATCH, LEG, Candidates, DrawnOrder, LaneState, LaneTables, Screen

# A stale circle lets more candidates through; rescaling costs about as much as one of them.
_MAX_DEBT = 6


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
    n_outputs = len(tables.left) // LANES
    for first in range(0, len(ways), LANE_BATCH):
        batch = ways[first : first + LANE_BATCH]
        look_ahead(order, drawn_order, candidates.columns, ways[first + LANE_BATCH :][:LANE_BATCH])
        order_batch(order, drawn_order, candidates.columns, batch)
        # The first batch has nothing to be screened against.
        is_screened = n_outputs == 1 and first > 0
        for wide_vector in range((n_lanes + WIDE_LANES - 1) // WIDE_LANES):
            for vector in range(2 * wide_vector, 2 * wide_vector + 2):
                if is_screened and (screen.debts[vector] >= _MAX_DEBT or first == LANE_BATCH):
                    rescale_steps(tables.centred[vector], rows, lanes, vector, screen)
            for place in range(len(batch)):
                line = drawn_order.batch_lines[place]
                ordered = drawn_order.rows[line, : drawn_order.lengths[line]]
                wanted = (1 << min(n_lanes - wide_vector * WIDE_LANES, WIDE_LANES)) - 1
                if is_screened:
                    wanted = lanes_worth_a_look(screen, wide_vector, ordered[:-1])
                while wanted:
                    half = trailing_zeros(wanted) // LANES
                    wanted &= -1 << (half + 1) * LANES
                    vector, way = 2 * wide_vector + half, np.int64(batch[place])
                    bins = columns.bins[candidates.columns[way >> 1]]
                    if n_outputs == 1:
                        highest = _scan(
                            tables, 1, ordered, bins, way, lanes, vector, screen, is_screened
                        )
                        note_ties(screen, vector, highest)
                    else:
                        _scan(
                            tables,
                            n_outputs,
                            ordered,
                            bins,
                            way,
                            lanes,
                            vector,
                            screen,
                            is_screened,
                        )


@inlined
def _scan(
    tables: LaneTables,
    n_outputs: int,
    rows: NDArray[np.uint16],
    bins: NDArray[np.uint8],
    way: int,
    lanes: LaneState,
    vector: int,
    screen: Screen,
    is_screened: bool,
) -> Vector:
    """Score every cut of one way in one vector, and keep what improves a lane.

    Returns the highest gain after any row, be there a cut or not.
    """
    at, centred = (vector * LANES,), tables.centred[vector]
    draws = to_float(load(lanes.draws, at))
    best = highest = repeat(NO_GAIN)
    # The first output, often the only one, stays in registers.
    left_draws = left = repeat(0)
    for output in range(1, n_outputs):
        store(tables.left, (output * LANES,), repeat(0))
    n_legs = (len(rows) + LEG - 2) // LEG
    while is_screened and n_legs > 1 and not leg_is_outside(screen, vector, n_legs - 1):
        n_legs -= 1
    for leg in range(n_legs):
        first = leg * LEG
        if is_screened and leg < n_legs - 1 and not leg_is_outside(screen, vector, leg):
            for place in range(LEG):
                row = rows[np.uint64(first + place)]
                left_draws, left = (
                    left_draws + load(centred, (row, 0)),
                    left + load(centred, (row, LANES)),
                )
            continue
        for place in range(np.uint64(first), np.uint64(min(first + LEG, len(rows) - 1))):
            row = rows[place]
            left_draws, left = (
                left_draws + load(centred, (row, 0)),
                left + load(centred, (row, LANES)),
            )
            squares = to_float(left) * to_float(left)
            for output in range(1, n_outputs):
                other = load(tables.left, (output * LANES,)) + load(
                    centred, (row, (1 + output) * LANES)
                )
                store(tables.left, (output * LANES,), other)
                squares = squares + to_float(other) * to_float(other)
            gains = cut_gain(squares, to_float(left_draws), draws)
            # The sign bit disqualifies a cut between equal values.
            is_inside_bin = bins[rows[place + np.uint64(1)]] == bins[row]
            cut = np.uint8(bins[row] + (way & 1)) - (is_inside_bin << 31)
            best, highest = larger(tag(gains, repeat(cut)), best), larger(gains, highest)

    old_gains, old_choices = load(lanes.gains, at), load(lanes.choices, at)
    improved = (best > old_gains * TIE_MARGIN) & (as_bits(best) > -1)
    # Both only ever rise. A maximum keeps LLVM from using masked writes, which are slow.
    store(lanes.gains, at, larger(where(improved, best, NO_GAIN), old_gains))
    store(lanes.choices, at, larger(where(improved, way * 256 + cut_of(best), 0), old_choices))
    return highest
