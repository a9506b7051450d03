"""One leg of a walk along sorted places, in one vector of nodes: scoring it, or passing over it.

The first output, often the only one, stays in registers. Pass `n_outputs` and `has_ties` as
constants where possible: each then gets its own lean loop.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..criterion import NO_GAIN, cut_gain, larger, tag
from ..jit import inlined, signed
from ..machine import part
from ..simd import LANES, Vector, load, repeat, store
from .workspace import LEG


class Walk(NamedTuple):
    """A way through a column, from some leg on."""

    entries: NDArray[np.uint16]
    rows: NDArray[np.uint32]  # Of each place.
    bins: NDArray[np.uint8]  # Of each row.


class Left(NamedTuple):
    """The running sums of a walk."""

    draws: Vector
    first: Vector
    others: NDArray[np.float32]  # Each output's sum, then the others' squares at each step.


@inlined
def bin_at(walk: Walk, step: int) -> np.uint8:
    """Return the bin of a walk's entry number `step`."""
    return walk.bins[walk.rows[np.uint32(walk.entries[np.uint64(step)] >> 3)]]


@inlined
def skip_leg(walk: Walk, table: NDArray[np.float32], left: Left, n_outputs: int) -> Left:
    """Add the leg to the running sums."""
    _add_other_outputs(walk, table, left.others, n_outputs)
    draws = first = repeat(-0.0)  # Its own sums need not wait for those of the leg before.
    for step in range(LEG):
        cell = walk.entries[step] * (1 + n_outputs)
        draws, first = draws + load(table, (cell,)), first + load(table, (cell + LANES,))
    return Left(left.draws + draws, left.first + first, left.others)


@inlined
def score_leg(
    walk: Walk,
    table: NDArray[np.float32],
    marks: NDArray[np.int32],
    left: Left,
    draws: Vector,
    n_outputs: int,
    has_ties: bool,
) -> tuple[Vector, Left]:
    """Return each lane's best gain in the leg, tagged with its step, and the sums after it."""
    _add_other_outputs(walk, table, left.others, n_outputs)
    best, left_draws, first, upcoming = (
        repeat(NO_GAIN),
        left.draws,
        left.first,
        bin_at(walk, signed(0)),
    )
    for step in range(LEG):
        cell = walk.entries[step] * (1 + n_outputs)
        left_draws, first = left_draws + load(table, (cell,)), first + load(table, (cell + LANES,))
        squares = first * first
        if n_outputs > 1:
            squares = squares + load(left.others, ((n_outputs + step) * LANES,))
        own, upcoming = upcoming, bin_at(walk, step + 1)
        mark = load(marks, ((step + LEG * (has_ties & (own == upcoming))) * LANES,))
        best = larger(tag(cut_gain(squares, left_draws, draws), mark), best)
    return best, Left(left_draws, first, left.others)


@inlined
def _add_other_outputs(
    walk: Walk, table: NDArray[np.float32], others: NDArray[np.float32], n_outputs: int
) -> None:
    squares = part(others, n_outputs * LANES, LEG * LANES)
    for step in range(LEG * (n_outputs > 1)):
        store(squares, (step * LANES,), repeat(0.0))
    for output in range(LANES, n_outputs * LANES, LANES):
        total, own = (
            load(others, (output,)),
            part(table, LANES + output, len(table) - LANES - output),
        )
        for step in range(LEG):
            total = total + load(own, (walk.entries[step] * (1 + n_outputs),))
            store(squares, (step * LANES,), load(squares, (step * LANES,)) + total * total)
        store(others, (output,), total)
