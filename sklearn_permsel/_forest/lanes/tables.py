"""The draws and centred values of each place in each lane's node, and zero outside it."""

import numpy as np
from numpy.typing import NDArray

from ..jit import inlined
from ..simd import LANES, as_bits, as_floats, load, repeat, store, where
from .seats import LOWEST, Total, add_to_total, centred, if_member, mean_of, unpack
from .workspace import Lanes, Tables


@inlined
def fill_table(lanes: Lanes, vector: int, n_places: int, tables: Tables) -> None:
    """Write one vector's table."""
    n_outputs = tables.n_outputs
    seats, members, width = lanes.seats[vector], lanes.members[vector], (1 + n_outputs) * LANES
    table, total = tables.centred[vector, : n_places * width], Total(repeat(0), repeat(0.0))
    for first in range(0, n_places, 32):
        bits = load(members, (first >> 2,))
        for place in range(first, min(first + 32, n_places)):
            own, bits = if_member(load(seats, (place * LANES,)), bits), bits >> 1
            draws, response = unpack(own)
            store(table, (place * width,), draws)
            store(table, (place * width + width - LANES,), response)
            total = add_to_total(total, own)
    if n_outputs > 1:
        for output in range(n_outputs):
            _centre_class(lanes, vector, output, width, table)
        return
    mean, spread = mean_of(total, load(lanes.draws, (vector * LANES,))), repeat(0.0)
    for cell in range(0, len(table), 2 * LANES):
        value = centred(load(table, (cell,)), load(table, (cell + LANES,)), mean)
        store(table, (cell + LANES,), value)
        spread = spread + as_floats(as_bits(value) & 2**31 - 1)
    store(tables.reaches, (vector * LANES,), spread * 0.5)
    store(tables.heights, (vector * LANES,), mean.whole - LOWEST + mean.rest)


@inlined
def _centre_class(
    lanes: Lanes, vector: int, output: int, width: int, table: NDArray[np.float32]
) -> None:
    """Until the last output is written, its cells hold 256 * draws * class."""
    count, own = repeat(0.0), (1 + output) * LANES
    for cell in range(0, len(table), width):
        draws, classes = load(table, (cell,)), load(table, (cell + width - LANES,))
        hits = where(classes == draws * (256 * output), draws, 0.0)
        store(table, (cell + own,), hits)
        count = count + hits
    draws = load(lanes.draws, (vector * LANES,))
    share = where(draws > 0, count / draws, 0.0)
    for cell in range(0, len(table), width):
        store(table, (cell + own,), load(table, (cell + own,)) - load(table, (cell,)) * share)
