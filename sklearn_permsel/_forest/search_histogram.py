"""Split search by sums per bin: for large nodes of one tree, and for all categories."""

import numpy as np
from numpy.typing import NDArray

from .criterion import Best, bar_to_beat, cut_gain, draws_in, total_outputs
from .features import MISSING_BIN, Columns
from .jit import inlined, kernel, signed
from .response import Encoding
from .workspace import HISTOGRAM_BATCH, OUTPUT_STRIDE, Candidates, HistogramScratch, Node, Tree

_ROUNDING = 1 + 1e-12  # An empty bin repeats the last gain, and must not beat it.


@kernel
def search_histograms(
    columns: Columns,
    encoding: Encoding,
    tree: Tree,
    index: int,
    candidates: Candidates,
    ways: NDArray[np.uint32],
    best: Best,
    scratch: HistogramScratch,
) -> Best:
    """Improve on `best` for node `index`, with the cuts of the given ways."""
    node = tree.nodes[index]
    total_outputs(tree, node, encoding, scratch.totals)
    draws = draws_in(node.total, encoding)
    for first in range(0, len(ways), HISTOGRAM_BATCH):
        batch = ways[first : first + HISTOGRAM_BATCH]
        for line in range(len(batch)):
            n_bins = columns.n_bins[candidates.columns[batch[line] >> 1]]
            _clear(scratch.sums[256 * line :], n_bins, encoding)
        _fill(columns, encoding, tree, node, candidates.columns, batch, scratch.sums)
        for line in range(len(batch)):
            way, sums = signed(batch[line]), scratch.sums[256 * line :]
            column = candidates.columns[way >> 1]
            order = scratch.bin_order[1 - (way & 1) :][: columns.n_bins[column]]
            if columns.is_category[column]:
                order = scratch.level_order[: _order_levels(sums, len(order), encoding, scratch)]
            bar = bar_to_beat(best, way)
            if encoding.n_outputs == 1:  # A constant gets its own lean loop.
                gain, cut, left = _scan(sums, order, draws, bar, encoding, signed(1), scratch)
            else:
                gain, cut, left = _scan(
                    sums, order, draws, bar, encoding, encoding.n_outputs, scratch
                )
            if cut >= 0:
                best = Best(gain, way * 256 + cut)
                if columns.is_category[column]:
                    _mark_levels(order, cut, 2 * left > draws, tree.levels[index])
    return best


@inlined
def _fill(
    columns: Columns,
    encoding: Encoding,
    tree: Tree,
    node: Node,
    drawn: NDArray[np.uint32],
    ways: NDArray[np.uint32],
    sums: NDArray[np.int64],
) -> None:
    """Fill the histograms of up to four ways in one pass over the rows."""
    sources = _sources(columns.bins, drawn, ways)
    # Each call gets its own loop, stripped down for its constants.
    if encoding.n_outputs > 1:
        _add_rows(tree, node, sources, sums, len(ways), signed(OUTPUT_STRIDE))
    elif len(ways) > 2:
        _add_rows(tree, node, sources, sums, signed(4), signed(0))
    else:
        _add_rows(tree, node, sources, sums, signed(2), signed(0))


@inlined
def _sources(
    bins: NDArray[np.uint8], drawn: NDArray[np.uint32], ways: NDArray[np.uint32]
) -> tuple[NDArray[np.uint8], ...]:
    last = len(ways) - 1
    return (
        bins[drawn[ways[0] >> 1]],
        bins[drawn[ways[min(1, last)] >> 1]],
        bins[drawn[ways[min(2, last)] >> 1]],
        bins[drawn[ways[min(3, last)] >> 1]],
    )


@inlined
def _add_rows(
    tree: Tree,
    node: Node,
    sources: tuple[NDArray[np.uint8], ...],
    sums: NDArray[np.int64],
    count: int,
    class_stride: int,
) -> None:
    """Add the rows to two histograms, or to four if `count` is more."""
    # Reads come before writes: see `jit.py`.
    upcoming = tree.rows[node.start]
    for place in range(np.uint64(node.start), np.uint64(node.stop)):
        row, upcoming = upcoming, tree.rows[place + np.uint64(1)]
        packed, offset = tree.sums[row], np.uint64(tree.codes[row] * class_stride)
        bins = sources[0][row], sources[1][row], sources[2][row], sources[3][row]
        sums[offset + bins[0]] += packed
        sums[offset + bins[1] + np.uint64(256)] += packed
        if count > 2:
            sums[offset + bins[2] + np.uint64(512)] += packed
            sums[offset + bins[3] + np.uint64(768)] += packed


@inlined
def _clear(sums: NDArray[np.int64], n_bins: int, encoding: Encoding) -> None:
    for output in range(encoding.n_outputs):
        sums[output * OUTPUT_STRIDE + MISSING_BIN] = 0
        for bin_index in range(n_bins):
            sums[np.uint64(output * OUTPUT_STRIDE + bin_index)] = 0


@inlined
def _scan(
    sums: NDArray[np.int64],
    order: NDArray[np.uint8],
    draws: int,
    bar: float,
    encoding: Encoding,
    n_outputs: int,
    scratch: HistogramScratch,
) -> tuple[float, int, int]:
    """Return the gain, place and left draws of the best cut above `bar`; the place may be -1."""
    totals, left = scratch.totals, scratch.left
    for output in range(n_outputs):
        left[output] = 0
    best, first_left, first_total = (0.0, -1, 0), signed(0), totals[0]
    for place in range(len(order)):
        # The first output, often the only one, stays in registers.
        first_left += sums[order[place]]
        all_left = first_left
        for output in range(1, n_outputs):
            left[output] += sums[np.uint64(output * OUTPUT_STRIDE + order[place])]
            all_left += left[output]
        left_draws = draws_in(all_left, encoding)
        squares = _squared_sum(first_left, first_total, left_draws, draws, encoding)
        for output in range(1, n_outputs):
            squares += _squared_sum(left[output], totals[output], left_draws, draws, encoding)
        if squares > bar * (float(left_draws) * (draws - float(left_draws))):
            gain = cut_gain(squares, left_draws, draws)
            best, bar = (gain, place, left_draws), gain * _ROUNDING
    return best


@inlined
def _squared_sum(left: int, total: int, left_draws: int, draws: int, encoding: Encoding) -> float:
    centred = float(draws * (left >> encoding.count_bits) - left_draws * total)
    return centred * centred


@kernel
def _order_levels(
    sums: NDArray[np.int64], n_bins: int, encoding: Encoding, scratch: HistogramScratch
) -> int:
    """Order the node's levels by their mean in its largest output; return their number."""
    largest = 0
    for output in range(encoding.n_outputs):
        if scratch.totals[output] > scratch.totals[largest]:
            largest = output
    n_levels = 0
    for place in range(n_bins + 1):
        level, packed = scratch.bin_order[place], 0
        for output in range(encoding.n_outputs):
            packed += sums[np.uint64(output * OUTPUT_STRIDE + level)]
        if packed:
            value = sums[np.uint64(largest * OUTPUT_STRIDE + level)] >> encoding.count_bits
            scratch.level_means[level] = value / draws_in(packed, encoding)
            scratch.level_order[n_levels] = level
            n_levels += 1
    _sort_levels(scratch.level_order[:n_levels], scratch.level_means)
    return n_levels


@kernel
def _sort_levels(levels: NDArray[np.uint8], means: NDArray[np.float64]) -> None:
    """Insertion sort: it is stable, and there are rarely many levels."""
    for unsorted in range(1, len(levels)):
        level, place = levels[unsorted], unsorted
        while place > 0 and means[levels[place - 1]] > means[level]:
            levels[place] = levels[place - 1]
            place -= 1
        levels[place] = level


@kernel
def _mark_levels(
    order: NDArray[np.uint8], cut: int, left_is_larger: bool, bits: NDArray[np.uint8]
) -> None:
    """Set the bits of the levels that go left. Those the node lacks join the larger side."""
    for byte in range(32):
        bits[byte] = 255 * left_is_larger
    for place in range(len(order)):
        if (place <= cut) != left_is_larger:
            bits[order[place] >> 3] ^= 1 << (order[place] & 7)
