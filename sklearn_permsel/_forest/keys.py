"""The keys of `search_small.py`: what they carry, their order, and the gains along it."""

import numpy as np
from numpy.typing import NDArray

from .criterion import NO_CUT, NO_GAIN, cut_gain, draws_in, larger, mark_of, tag
from .jit import inlined, kernel
from .machine import as_written
from .response import Encoding
from .simd import LANES, Vector, load, repeat, store, to_float, where
from .workspace import SmallScratch, Tree

MAX_KEY_CLASSES = 2**16
_REACH = 32_500  # Of any sum of centred responses, so that it fits two bytes.
_LAST_KEY = 2**31 - 1


@inlined
def write_payloads(
    tree: Tree, rows: NDArray[np.uint32], draws: int, encoding: Encoding, scratch: SmallScratch
) -> tuple[float, float]:
    """Write the lower three bytes of each row's key.

    Returns the gain that a gain of 1 from the keys stands for, and in those units the gain of a
    perfect cut.
    """
    totals, ceiling = scratch.totals, 0.0
    if encoding.n_outputs > 1:
        for place in range(len(rows)):
            row = rows[place]
            scratch.payloads[place] = tree.codes[row] << 8 | draws_in(tree.sums[row], encoding)
            as_written()
        for output in range(len(totals)):
            totals[output] //= encoding.full_value
            ceiling += totals[output] * (draws - totals[output])
        return float(encoding.full_value) ** 2, ceiling

    reach = 0
    for place in range(len(rows)):
        offset = draws * tree.codes[rows[place]] - totals[0]
        centred = draws_in(tree.sums[rows[place]], encoding) * offset
        reach, ceiling = reach + abs(centred), ceiling + float(centred) * offset
    scale, running, written = 2 * _REACH / reach, 0, 0
    for place in range(len(rows)):
        # Rounding the running sum makes the responses add up to exactly zero.
        row_draws = draws_in(tree.sums[rows[place]], encoding)
        running += row_draws * (draws * tree.codes[rows[place]] - totals[0])
        position = int(running * scale)
        scratch.payloads[place], written = (position - written & 0xFFFF) << 8 | row_draws, position
    unit = 1 / (scale * 2**16) ** 2
    return unit, ceiling / (draws * unit)


@kernel
def best_cuts(n_rows: int, draws: int, encoding: Encoding, scratch: SmallScratch) -> Vector:
    """Sort the keys, and return each lane's best gain, tagged."""
    keys, best, left = scratch.keys, repeat(NO_GAIN), repeat(0)
    _sort(keys, n_rows)
    if encoding.n_outputs > 1:
        _square_classes(keys, n_rows, draws, scratch.totals, scratch.squares)
    upcoming = load(keys, (0,))
    for cell in range(0, (n_rows - 1) * LANES, LANES):
        own, upcoming = upcoming, load(keys, (cell + LANES,))
        left = left + own
        centred = to_float(left << 8 & -(2**16))
        squares = centred * centred if encoding.n_outputs == 1 else load(scratch.squares, (cell,))
        marks = where(own >> 24 == upcoming >> 24, NO_CUT, mark_of((own >> 24) + 128))
        best = larger(tag(cut_gain(squares, to_float(left & 255), float(draws)), marks), best)
    return best


@inlined
def _sort(keys: NDArray[np.int32], n_rows: int) -> None:
    """Insertion sort in each lane, of four new keys at a time."""
    for extra in range(3):
        store(keys, ((n_rows + extra) * LANES,), repeat(_LAST_KEY))
    for first in range(0, n_rows * LANES, 4 * LANES):
        a, b = load(keys, (first,)), load(keys, (first + LANES,))
        c, d = load(keys, (first + 2 * LANES,)), load(keys, (first + 3 * LANES,))
        for cell in range(0, first, LANES):
            key, a = _in_order(load(keys, (cell,)), a)
            key, b = _in_order(key, b)
            key, c = _in_order(key, c)
            key, d = _in_order(key, d)
            store(keys, (cell,), key)
        (a, b), (c, d) = _in_order(a, b), _in_order(c, d)
        (a, c), (b, d) = _in_order(a, c), _in_order(b, d)
        b, c = _in_order(b, c)
        store(keys, (first,), a)
        store(keys, (first + LANES,), b)
        store(keys, (first + 2 * LANES,), c)
        store(keys, (first + 3 * LANES,), d)


@inlined
def _in_order(one: Vector, other: Vector) -> tuple[Vector, Vector]:
    return where(one > other, other, one), where(one > other, one, other)


@inlined
def _square_classes(
    keys: NDArray[np.int32],
    n_rows: int,
    draws: int,
    counts: NDArray[np.int64],
    squares: NDArray[np.float32],
) -> None:
    """Add up, for each cut, the squared centred sums of the classes in the node."""
    for cell in range(0, n_rows * LANES, LANES):
        store(squares, (cell,), repeat(0.0))
    for output in range(len(counts)):
        left, miss = repeat(0.0), repeat(-float(counts[output]))
        for cell in range(0, (n_rows - 1) * LANES if counts[output] else 0, LANES):
            key = load(keys, (cell,))
            offset = where(key & 0xFFFF00 == output << 8, miss + draws, miss)
            left = left + to_float(key & 255) * offset
            store(squares, (cell,), load(squares, (cell,)) + left * left)
