"""What a lane knows of its node.

A tree keeps its lane, so its responses are written once; only the set of members changes from
one node to the next. A seat holds a row's draws in its low byte, and above them their total
response, rounded to 16 bits. So one addition adds both.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..criterion import NO_GAIN
from ..jit import inlined
from ..job import Job
from ..response import Encoding
from ..simd import LANES, Vector, as_written, gather, load, repeat, store, to_float, trailing_zeros, truncate, where
from .places import count_words
from .workspace import Lanes, Places

LOWEST, FULL_RANGE = -(2**15) * 256, 2**16 * 256  # As `unpack` returns them.
# Rounding moves the root of a fall in squared error by about 0.4, so this one is right to 0.05%.
_LEAST_FALL = (256 * 1500) ** 2


class Total(NamedTuple):
    """The total response of some seats."""

    wrapped: Vector  # Exact, but for multiples of 2**32.
    rough: Vector


class Mean(NamedTuple):
    """The mean response of a node, in two parts: one float32 would be too coarse."""

    whole: Vector
    rest: Vector


@inlined
def seat_vector(job: Job, vector: int, places: Places, lanes: Lanes) -> None:
    """Seat the trees of `lanes.slots`. With more than one output, a class is the response."""
    slots, seats = load(lanes.slots, (vector * LANES,)), lanes.seats[vector]
    bags = slots
    shift, middle = trailing_zeros(job.encoding.full_value) - 16, 2**15
    if job.encoding.n_outputs > 1:
        shift = middle = 0
    for place in range(places.count[0]):
        rounded = (gather(job.codes, slots, places.rows[place]) >> shift) - middle
        draws = gather(places.draws, bags, place) if len(places.bags) > 1 else repeat(places.draws[0, place])
        store(seats, (place * LANES,), draws * ((rounded << 8) + 1))


@inlined
def change_seats(old: int, new: int, places: Places, lanes: Lanes) -> None:
    """Move a tree to another lane."""
    source, target = lanes.seats[old // LANES, old % LANES :], lanes.seats[new // LANES, new % LANES :]
    lanes.slots[new] = lanes.slots[old]
    for first in range(0, places.count[0] * LANES, 8 * LANES):
        for cell in range(0, 8 * LANES, LANES):
            target[np.uint64(first + cell)] = source[np.uint64(first + cell)]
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
def least_sure_gain(draws: int, encoding: Encoding) -> float:
    """Return the lane gain below which the rounding of the response may have chosen the cut."""
    return _LEAST_FALL / draws if encoding.n_outputs == 1 else 0.0


@inlined
def if_member(seats: Vector, members: Vector) -> Vector:
    """Keep the seats of the lanes whose lowest bit is set."""
    return seats & (members << 31) >> 31


@inlined
def unpack(seats: Vector) -> tuple[Vector, Vector]:
    """Return the draws of a seat or a sum of seats, and 256 times their total response."""
    return to_float(seats & 255), to_float(seats & -256)


@inlined
def add_to_total(total: Total, seats: Vector) -> Total:
    """Add a seat, or a sum of seats."""
    return Total(total.wrapped + (seats >> 8), total.rough + to_float(seats >> 8))


@inlined
def mean_of(total: Total, draws: Vector) -> Mean:
    """Divide by the node's draws."""
    whole = truncate(where(draws > 0, total.rough / draws, 0.0))
    rest = to_float(total.wrapped - whole * truncate(draws)) / draws
    return Mean(to_float(whole) * 256, where(draws > 0, rest * 256, 0.0))


@inlined
def centred(draws: Vector, response: Vector, mean: Mean) -> Vector:
    """Subtract the mean from each draw of an unpacked seat. The first step is exact."""
    return response - draws * mean.whole - draws * mean.rest
