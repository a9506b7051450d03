"""What a lane knows of its node.

A tree keeps its lane, so its responses are written once; only the set of members changes from
one node to the next. A seat holds a row's draws in its low byte, and the rounded response above
them. For the sorted search that has 24 bits. For cells it has 16 and is multiplied by the draws,
so that one addition adds up both.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..criterion import NO_GAIN
from ..jit import inlined, kernel
from ..job import NO_LANES, Job, Routing
from ..machine import as_written
from ..response import Encoding
from ..simd import LANES, Vector, to_float, truncate, where
from .places import bag_of, count_words
from .workspace import Lanes, Places

LOWEST, FULL_RANGE = -(2**23), 2**24  # Of the rounded response.
_CELL_STEP = 256  # What 16 bits can tell apart.
# Rounding moves the root of a fall in squared error by about 0.6 steps. One of so many steps is
# right to 0.06%.
_LEAST_STEPS = 2000
_DITHER_SEED = 0x9E3779B9


class Total(NamedTuple):
    """The total response of some seats."""

    wrapped: Vector  # Exact, but for multiples of 2**32.
    rough: Vector


class Mean(NamedTuple):
    """The mean response of a node, in two parts: one float32 would be too coarse."""

    whole: Vector
    rest: Vector


def round_codes(
    codes: NDArray[np.int32], encoding: Encoding, routing: Routing
) -> NDArray[np.int32]:
    """Return the seat of one draw of each code. With more than one output, a class stands in."""
    if routing.min_lane_rows == NO_LANES:
        return codes[:, :0]
    if encoding.n_outputs > 1:
        return codes << 8 | 1
    n_steps = FULL_RANGE if routing.sorts_rows else FULL_RANGE // _CELL_STEP
    step = encoding.full_value // n_steps
    # Each row rounds up by its own chance, or the errors of tied values would all add up.
    bits = np.asarray(np.random.PCG64(_DITHER_SEED).random_raw(codes.shape[1]))
    dither = (bits % step).astype(np.int32)
    return ((codes - codes // n_steps + dither) // step - n_steps // 2) << 8 | 1


@kernel
def seat(job: Job, slot: int, lane: int, places: Places, lanes: Lanes) -> None:
    """Give a lane to a tree."""
    singles, draws = job.seats[slot], places.draws[bag_of(places, slot)]
    seats, is_summed = lanes.seats[lane // LANES, lane % LANES :], not job.routing.sorts_rows
    for first in range(0, places.n_drawn[0], 8):
        for step in range(8):
            place = np.uint64(first + step)
            single, count = singles[places.rows[place]], draws[place]
            seats[place * np.uint64(LANES)] = single * count if is_summed else single + count - 1
            as_written()


@inlined
def show_node(
    members: NDArray[np.int64], draws: int, lane: int, places: Places, lanes: Lanes
) -> None:
    """Make a node the lane's node."""
    shown = lanes.members[np.uint64(lane >> 3)]
    for word in range(count_words(places)):
        at = np.uint64(2 * word * LANES + (lane & 7))
        shown[at], shown[at + np.uint64(LANES)] = members[word], members[word] >> 32
        as_written()
    lanes.draws[np.uint64(lane)], lanes.gains[np.uint64(lane)] = draws, NO_GAIN


@inlined
def gain_unit(draws: int, encoding: Encoding) -> float:
    """Return the gain of `criterion.py` that a lane's gain of 1 stands for."""
    unit = float(draws * encoding.full_value)
    if encoding.n_outputs == 1:
        unit *= 1 / FULL_RANGE
    return unit * unit


@inlined
def least_sure_gain(draws: int, job: Job) -> float:
    """Return the lane gain below which the rounding of the response may have chosen the cut."""
    step = 1 if job.routing.sorts_rows else _CELL_STEP
    return (_LEAST_STEPS * step) ** 2 / draws if job.encoding.n_outputs == 1 else 0.0


@inlined
def if_member(seats: Vector, members: Vector) -> Vector:
    """Keep the seats of the lanes whose lowest bit is set."""
    return seats & (members << 31) >> 31


@inlined
def add_to_total(total: Total, draws: Vector, response: Vector) -> Total:
    """Add a response so many times."""
    rough = total.rough + to_float(draws) * to_float(response)
    return Total(total.wrapped + draws * response, rough)


@inlined
def mean_of(total: Total, draws: Vector) -> Mean:
    """Divide by the node's draws."""
    whole = truncate(where(draws > 0, total.rough / draws, 0.0))
    rest = to_float(total.wrapped - whole * truncate(draws)) / draws
    return Mean(whole, where(draws > 0, rest, 0.0))
