"""Each candidate's places, in the order in which they go left.

A line starts with a leg of the empty place, so that any list can be read as whole legs. A row
of another bin, drawn or not, closes it.
"""

import numpy as np
from numpy.typing import NDArray

from ..features import Columns, RowOrder
from ..jit import inlined, kernel, signed
from ..machine import as_written, count_ones, part, prefetch
from ..simd import LANES, bits_at_most, move_in_order
from .lines import claim_line, is_kept, key_of
from .workspace import LEG, WORD, LaneWorkspace, Lines, Places, SortedScratch

# For each choice among eight entries, the order of their bytes that puts the chosen ones first.
_IS_LEFT_OUT = 1 - (np.arange(256)[:, None] >> np.arange(16) // 2 & 1)
_KEPT_FIRST = np.argsort(_IS_LEFT_OUT, axis=1, kind="stable").astype(np.uint8)


@inlined
def find_entries(order: RowOrder, places: Places, scratch: SortedScratch | None) -> None:
    """Start on new bags: point each row of a feature, and of a shadow, at its holder's place."""
    if scratch is None:
        return
    entries = scratch.entries
    for place in range(order.holders.shape[1]):
        entries[0, places.rows[place]] = place * LANES
    for row in range(order.holders.shape[1]):
        entries[1, row] = entries[0, order.holders[1, row]]


@inlined
def _span(order: RowOrder, column: int) -> tuple[int, NDArray[np.int64]]:
    is_shadow = signed(column >= len(order.spans))
    return is_shadow, order.spans[np.uint64(column - is_shadow * len(order.spans))]


@inlined
def look_ahead(
    order: RowOrder, lines: Lines, drawn: NDArray[np.uint32], ways: NDArray[np.uint32]
) -> None:
    """Start to fetch the next batch, whose place in memory the CPU cannot foresee."""
    for position in range(len(ways)):
        key = key_of(drawn, signed(ways[position]), order.n_columns)
        if is_kept(lines, key):
            for cache_line in range(3):
                prefetch(lines.entries, key * lines.width + 32 * cache_line)
        else:
            _, span = _span(order, signed(drawn[ways[position] >> 1]))
            for cache_line in range(4):
                prefetch(order.rows, span[0] + 32 * cache_line)


@inlined
def ready_route(
    columns: Columns,
    order: RowOrder,
    drawn: NDArray[np.uint32],
    way: int,
    position: int,
    shared: LaneWorkspace,
    scratch: SortedScratch,
) -> None:
    """Describe one way of the batch, and make sure that it has its line."""
    lines, route = shared.lines, shared.lines.routes[np.uint64(position)]
    if claim_line(lines, drawn, way, order.n_columns, position):
        is_shadow, span = _span(order, signed(route.column))
        first = span[np.uint64(1 - (way & 1))]
        rows, entries = part(order.rows, first, span[2] - first), scratch.entries[is_shadow]
        line = part(lines.entries, route.start, lines.width)
        for step in range(LEG):
            line[step] = columns.bins.shape[1] * LANES
        kept, n_places = part(line, LEG, len(line) - LEG), shared.places.n_drawn[0]
        lines.lengths[route.line] = _keep_drawn(rows, entries, n_places, kept)
    length, n_bins = signed(lines.lengths[route.line]), columns.n_bins[route.column]
    route.start += LEG - (-length & LEG - 1)
    route.size = (length + LEG - 1) >> 3
    route.has_ties, route.has_few_cuts = n_bins < columns.bins.shape[1], 4 * n_bins < route.size


@kernel
def _keep_drawn(
    rows: NDArray[np.uint16], entries: NDArray[np.uint16], n_places: int, kept: NDArray[np.uint16]
) -> int:
    """Write the entries of the drawn rows and then of the last row; count all but that one."""
    n_rows, count = len(rows) - 1, 0
    for first in range(0, n_rows - 7, 8):
        for place in range(8):
            kept[np.uint64(first + place)] = entries[rows[np.uint64(first + place)]]
            as_written()
    for place in range(n_rows & -8, n_rows):
        kept[np.uint64(place)] = entries[rows[np.uint64(place)]]
        as_written()
    for first in range(0, n_rows, WORD):
        is_drawn = bits_at_most(kept, (first,), 0, n_places * LANES - 1)
        is_drawn &= -1 if n_rows - first >= WORD else (1 << n_rows - first) - 1
        for run in range(0, WORD, 8):
            move_in_order(kept, first + run, count, _KEPT_FIRST[np.uint8(is_drawn >> run)])
            count += count_ones(np.uint8(is_drawn >> run))
    kept[np.uint64(count)] = entries[rows[np.uint64(n_rows)]]
    return count
