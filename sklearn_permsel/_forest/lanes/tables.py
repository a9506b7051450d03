"""The draws and centred values of each place in each lane's node, and zero outside it."""

import numpy as np
from numpy.typing import NDArray

from ..jit import inlined
from ..simd import LANES, Vector, as_bits, as_floats, load, repeat, store, to_float, where
from .seats import LOWEST, Mean, Total, add_to_total, if_member, mean_of
from .workspace import Lanes, Tables


@inlined
def fill_table(lanes: Lanes, vector: int, n_places: int, tables: Tables) -> None:
    """Write one vector's table. Until the last output is written, its cells hold the response."""
    seats, members = lanes.seats[vector], lanes.members[vector]
    at, width = (vector * LANES,), (1 + tables.n_outputs) * LANES
    table, total = tables.centred[vector, : n_places * width], Total(repeat(0), repeat(0.0))
    for first in range(0, n_places, 32):
        bits = load(members, (first >> 2,))
        for place in range(first, min(first + 32, n_places)):
            seat, bits = if_member(load(seats, (place * LANES,)), bits), bits >> 1
            store(table, (place * width,), to_float(seat & 255))
            store(table, (place * width + width - LANES,), to_float(seat >> 8))
            total = add_to_total(total, seat & 255, seat >> 8)
    if tables.n_outputs > 1:
        for output in range(tables.n_outputs):
            _centre_class(table, width, output, load(lanes.draws, at))
    else:
        mean = mean_of(total, load(lanes.draws, at))
        store(tables.reaches, at, _centre(table, mean))
        store(tables.heights, at, to_float(mean.whole - LOWEST) + mean.rest)


@inlined
def _centre(table: NDArray[np.float32], mean: Mean) -> Vector:
    """Subtract the mean, and return the sum of the values that are then positive."""
    spread = repeat(0.0)
    for cell in range(0, len(table), 2 * LANES):
        offset = load(table, (cell + LANES,)) - to_float(mean.whole) - mean.rest
        value = load(table, (cell,)) * offset
        store(table, (cell + LANES,), value)
        spread = spread + as_floats(as_bits(value) & 2**31 - 1)
    return spread * 0.5


@inlined
def _centre_class(table: NDArray[np.float32], width: int, output: int, draws: Vector) -> None:
    count, own = repeat(0.0), (1 + output) * LANES
    for cell in range(0, len(table), width):
        hits = where(load(table, (cell + width - LANES,)) == output, load(table, (cell,)), 0.0)
        store(table, (cell + own,), hits)
        count = count + hits
    share = where(draws > 0, count / draws, 0.0)
    for cell in range(0, len(table), width):
        store(table, (cell + own,), load(table, (cell + own,)) - load(table, (cell,)) * share)
