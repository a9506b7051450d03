"""The plain split search: add up a node's rows by bin, and try a split after each bin.

It takes any node and column, and its sums are exact. The other searches are faster, but they round.
"""

from typing import NamedTuple

import numpy as np

from ._compiler import inlined, kernel, signed, unsigned
from .arrays import Floats, Int64s, UInt8s, UInt32s
from .columns import SparseColumns
from .criterion import SplitInfo, gain_to_beat, pack_sums, size_of, split_gain, y_sum_of
from .features import MISSING_BIN
from .job import Job
from .response import Encoding
from .sampling import Candidates, column_of, missing_go_to_left
from .tree import Node, Tree, set_left_categories, sum_outputs

_SCANS_PER_PASS = 4
# The extra cache line keeps the outputs of one bin from competing for one place in the cache.
_OUTPUT_STRIDE = _SCANS_PER_PASS * 256 + 8
_ROUNDING = 1 + 1e-12  # An empty bin repeats the last gain, and must not beat it.


class HistogramScratch(NamedTuple):
    histograms: Int64s  # Packed sums, at output * _OUTPUT_STRIDE + scan * 256 + bin.
    y_sums: Int64s  # (outputs,): of the node.
    left_sums: Int64s  # (outputs,): packed.
    bin_order: UInt8s  # MISSING_BIN, 0, 1, 2, ...
    category_order: UInt8s
    category_means: Floats
    node_sums: Int64s  # (all rows,), for sparse columns: packed in the node, and zero outside it.


def allocate_histogram(job: Job) -> HistogramScratch:
    n_outputs = job.encoding.n_outputs
    return HistogramScratch(
        np.zeros(n_outputs * _OUTPUT_STRIDE, np.int64),
        np.zeros(n_outputs, np.int64),
        np.zeros(n_outputs, np.int64),
        np.roll(np.arange(256, dtype=np.uint8), 1),
        np.empty(256, np.uint8),
        np.empty(256),
        np.zeros(0 if job.columns.sparse is None else job.y.shape[1], np.int64),
    )


@kernel
def search_scans(
    job: Job,
    tree: Tree,
    node_id: int,
    candidates: Candidates,
    scans: UInt32s,
    best: SplitInfo,
    scratch: HistogramScratch,
) -> SplitInfo:
    """Improve on `best` with the given scans. A winning category writes the node's bitset."""
    node, columns, encoding = tree.nodes[node_id], job.columns, job.encoding
    sum_outputs(tree, node, encoding, scratch.y_sums)
    size = signed(node.size)
    _set_node_sums(columns.sparse, tree, node, True, scratch)
    for first in range(0, len(scans), _SCANS_PER_PASS):
        filled = scans[first : first + _SCANS_PER_PASS]
        _build_histograms(job, columns.sparse, tree, node, candidates, filled, scratch)
        for i in range(len(filled)):
            scan, histogram = signed(filled[i]), scratch.histograms[256 * i :]
            column, min_gain = column_of(scan, candidates), gain_to_beat(best, scan)
            order = scratch.bin_order[1 - missing_go_to_left(scan) :][: columns.n_bins[column]]
            if columns.is_category[column]:
                n_present = _order_categories(histogram, len(order), encoding, scratch)
                order = scratch.category_order[:n_present]
            if encoding.is_multiclass:
                n_outputs = encoding.n_outputs
                found = _scan_bins(histogram, order, size, min_gain, encoding, n_outputs, scratch)
            else:  # A constant gets its own lean loop.
                found = _scan_bins(histogram, order, size, min_gain, encoding, 1, scratch)
            gain, position, left_size = found
            if position >= 0:
                best = SplitInfo(gain, scan, position)
                if columns.is_category[column]:  # Those the node lacks join the larger side.
                    bitset = tree.left_categories[node_id]
                    set_left_categories(order, position + 1, 2 * left_size > size, bitset)
    _set_node_sums(columns.sparse, tree, node, False, scratch)
    return best


@inlined
def _scan_bins(
    histogram: Int64s,
    order: UInt8s,
    size: int,
    min_gain: float,
    encoding: Encoding,
    n_outputs: int,
    scratch: HistogramScratch,
) -> tuple[float, int, int]:
    """Move the bins to the left side in the given `order`, and score the split after each.

    Returns the gain, position and left size of the best split above `min_gain`, or position -1.
    """
    y_sums, left_sums = scratch.y_sums, scratch.left_sums
    for output in range(n_outputs):
        left_sums[output] = 0
    # The first output, often the only one, stays in registers.
    best, first_left, first_y_sum = (0.0, signed(-1), signed(0)), 0, y_sums[0]
    for position in range(len(order)):
        first_left += histogram[order[position]]
        all_left = first_left
        for output in range(1, n_outputs):
            left_sums[output] += histogram[unsigned(output * _OUTPUT_STRIDE + order[position])]
            all_left += left_sums[output]
        left_size = size_of(all_left, encoding)
        squares = _squared_sum(first_left, first_y_sum, left_size, size, encoding)
        for output in range(1, n_outputs):
            squares += _squared_sum(left_sums[output], y_sums[output], left_size, size, encoding)
        # The same as gain > min_gain, without a division for every bin.
        if squares > min_gain * (float(left_size) * (size - float(left_size))):
            gain = split_gain(squares, left_size, size)
            best, min_gain = (gain, position, left_size), gain * _ROUNDING
    return best


@inlined
def _squared_sum(left: int, y_sum: int, left_size: int, size: int, encoding: Encoding) -> float:
    """Return D**2 of `criterion.py` for one output, from the packed sum of the `left` side."""
    scaled_sum = float(size * y_sum_of(left, encoding) - left_size * y_sum)
    return scaled_sum * scaled_sum


@inlined
def _build_histograms(
    job: Job,
    sparse: SparseColumns | None,
    tree: Tree,
    node: Node,
    candidates: Candidates,
    scans: UInt32s,
    scratch: HistogramScratch,
) -> None:
    """Fill the histograms of up to four scans."""
    histograms = scratch.histograms
    for i in range(len(scans)):
        n_bins = job.columns.n_bins[column_of(scans[i], candidates)]
        for output in range(job.encoding.n_outputs):
            start = output * _OUTPUT_STRIDE + 256 * i
            histograms[unsigned(start + MISSING_BIN)] = 0
            for bin_index in range(n_bins):
                histograms[unsigned(start + bin_index)] = 0
    if sparse is None:
        _add_dense_columns(job, tree, node, candidates, scans, histograms)
        return
    for i in range(len(scans)):
        column = unsigned(column_of(scans[i], candidates))
        _add_entries(job, sparse, column, tree, node, histograms[256 * i :], scratch)


@inlined
def _add_dense_columns(
    job: Job, tree: Tree, node: Node, candidates: Candidates, scans: UInt32s, histograms: Int64s
) -> None:
    """Serve all the scans in one pass over the node's rows."""
    all_bins, last = job.columns.bins, len(scans) - 1
    bins = (
        all_bins[column_of(scans[0], candidates)],
        all_bins[column_of(scans[min(1, last)], candidates)],
        all_bins[column_of(scans[min(2, last)], candidates)],
        all_bins[column_of(scans[min(3, last)], candidates)],
    )
    # Each call gets its own loop, stripped down for its constants.
    if job.encoding.is_multiclass:
        _add_rows(tree, node, bins, histograms, len(scans) > 2, _OUTPUT_STRIDE)
    elif len(scans) > 2:
        _add_rows(tree, node, bins, histograms, True, 0)
    else:
        _add_rows(tree, node, bins, histograms, False, 0)


@inlined
def _add_rows(
    tree: Tree,
    node: Node,
    bins: tuple[UInt8s, ...],
    histograms: Int64s,
    fills_four: bool,
    class_stride: int,
) -> None:
    upcoming = tree.rows[node.start]
    for i in range(unsigned(node.start), unsigned(node.stop)):
        row, upcoming = upcoming, tree.rows[i + unsigned(1)]  # Reads before writes.
        packed, start = tree.packed_sums[row], unsigned(tree.y[row] * class_stride)
        own = bins[0][row], bins[1][row], bins[2][row], bins[3][row]
        histograms[start + own[0]] += packed
        histograms[start + own[1] + unsigned(256)] += packed
        if fills_four:
            histograms[start + own[2] + unsigned(512)] += packed
            histograms[start + own[3] + unsigned(768)] += packed


@inlined
def _set_node_sums(
    sparse: SparseColumns | None,
    tree: Tree,
    node: Node,
    is_entering: bool,
    scratch: HistogramScratch,
) -> None:
    if sparse is None:
        return
    for i in range(unsigned(node.start), unsigned(node.stop)):
        row = tree.rows[i]
        scratch.node_sums[row] = tree.packed_sums[row] * is_entering


@inlined
def _add_entries(
    job: Job,
    sparse: SparseColumns,
    column: int,
    tree: Tree,
    node: Node,
    histogram: Int64s,
    scratch: HistogramScratch,
) -> None:
    """Add up a column's entries. What is left of the node lies in its default bin."""
    encoding, default_bin = job.encoding, sparse.default_bins[column]
    class_stride = _OUTPUT_STRIDE * encoding.is_multiclass
    for output in range(encoding.n_outputs):
        y_sum = scratch.y_sums[output]
        size = y_sum // encoding.one if encoding.is_multiclass else signed(node.size)
        histogram[unsigned(output * _OUTPUT_STRIDE + default_bin)] = pack_sums(
            size, y_sum, encoding
        )
    for entry in range(unsigned(sparse.starts[column]), unsigned(sparse.starts[column + 1])):
        row = sparse.rows[entry]
        packed = scratch.node_sums[row]
        start = unsigned((tree.y[row] if packed else 0) * class_stride)
        histogram[start + sparse.bins[entry]] += packed
        histogram[start + default_bin] -= packed


@kernel
def _order_categories(
    histogram: Int64s, n_bins: int, encoding: Encoding, scratch: HistogramScratch
) -> int:
    """Sort the node's categories by their mean in its largest output; return their number."""
    largest, n_present, order, means = 0, 0, scratch.category_order, scratch.category_means
    for output in range(encoding.n_outputs):
        if scratch.y_sums[output] > scratch.y_sums[largest]:
            largest = output
    for i in range(n_bins + 1):
        category, packed = scratch.bin_order[i], 0
        for output in range(encoding.n_outputs):
            packed += histogram[unsigned(output * _OUTPUT_STRIDE + category)]
        if packed:
            y_sum = y_sum_of(histogram[unsigned(largest * _OUTPUT_STRIDE + category)], encoding)
            means[category], order[n_present] = y_sum / size_of(packed, encoding), category
            n_present += 1
    for unsorted in range(1, n_present):  # Insertion sort is stable, and they are rarely many.
        category, i = order[unsorted], unsorted
        while i > 0 and means[order[i - 1]] > means[category]:
            order[i] = order[i - 1]
            i -= 1
        order[i] = category
    return n_present
