"""Each candidate's drawn rows, in the order in which they go left.

A tree's bag does not change between nodes, so the lists are kept for the whole tree if there
is room for every column.
"""

import numpy as np
from numpy.typing import NDArray

from .features import RowOrder
from .jit import inlined, signed
from .simd import prefetch, trailing_zeros
from .workspace import LANE_BATCH, DrawnOrder


@inlined
def reset_drawn_order(order: RowOrder, is_drawn: NDArray[np.uint8], cache: DrawnOrder) -> None:
    """Start on a new bag."""
    for line in range(len(cache.keys)):
        cache.keys[line] = -1
    for side in range(2):
        for row in range(len(is_drawn)):
            cache.is_drawn[side, row] = is_drawn[order.holders[side, row]]


@inlined
def _key(order: RowOrder, drawn: NDArray[np.uint32], way: int) -> int:
    """Number the ways of all columns from 0, those with a wrap last."""
    return drawn[way >> 1] + (way & 1) * order.n_columns


@inlined
def _span(order: RowOrder, column: int) -> tuple[int, NDArray[np.int64]]:
    is_shadow = signed(column >= len(order.spans))
    return is_shadow, order.spans[np.uint64(column - is_shadow * len(order.spans))]


@inlined
def look_ahead(
    order: RowOrder, cache: DrawnOrder, drawn: NDArray[np.uint32], ways: NDArray[np.uint32]
) -> None:
    """Start to fetch the next batch, whose place in memory the CPU cannot foresee."""
    for place in range(len(ways)):
        key = _key(order, drawn, ways[place])
        if len(cache.keys) > LANE_BATCH and cache.keys[key] == key:
            prefetch(cache.rows, key * cache.rows.shape[1])
            prefetch(cache.rows, key * cache.rows.shape[1] + 32)
            prefetch(cache.rows, key * cache.rows.shape[1] + 64)
        else:
            _, span = _span(order, drawn[ways[place] >> 1])
            for cache_line in range(4):
                prefetch(order.rows, span[0] + 32 * cache_line)


@inlined
def order_batch(
    order: RowOrder, cache: DrawnOrder, drawn: NDArray[np.uint32], ways: NDArray[np.uint32]
) -> None:
    """Make sure that each way has its list, and put its line into `cache.batch_lines`."""
    for place in range(len(ways)):
        key = _key(order, drawn, ways[place])
        line = np.uint64(key if len(cache.keys) > LANE_BATCH else place)
        cache.batch_lines[place] = line
        if cache.keys[line] != key:
            cache.keys[line] = key
            is_shadow, span = _span(order, drawn[ways[place] >> 1])
            sources = order.rows[span[1 - (ways[place] & 1)] : span[2]]
            cache.lengths[line] = _keep_drawn(
                sources, order.holders[is_shadow], cache.is_drawn[is_shadow], cache.rows[line]
            )


@inlined
def _keep_drawn(
    sources: NDArray[np.uint16],
    holders: NDArray[np.uint16],
    is_drawn: NDArray[np.uint8],
    kept: NDArray[np.uint16],
) -> int:
    count = 0
    for first in range(0, len(sources) - 1, 64):
        # All the reads, then all the writes: see `jit.py`.
        run, flags = sources[first : min(first + 64, len(sources) - 1)], 0
        for place in range(len(run) - 1, -1, -1):
            flags += flags + is_drawn[run[np.uint64(place)]]
        while flags:
            kept[np.uint64(count)] = holders[run[np.uint64(trailing_zeros(flags))]]
            count += 1
            flags &= flags - 1
    kept[count] = holders[sources[-1]]
    return count + 1
