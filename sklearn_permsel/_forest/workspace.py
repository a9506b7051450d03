"""The arrays that the kernels write to. One block of trees has them to itself."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LEAF = -1
HISTOGRAM_BATCH = 4  # Histograms filled in one pass over a node's rows.
# The extra cache line keeps the outputs of one bin from competing for one place in the cache.
OUTPUT_STRIDE = HISTOGRAM_BATCH * 256 + 8

Node = Any
"""Annotation for one record of dtype `NODE`."""

NODE = np.dtype(
    [
        ("total", np.int64),  # Draws and their values, packed as `Encoding` says.
        ("gain", np.float64),  # Fall in squared error, in units of `full_value` squared.
        ("start", np.uint32),  # The node's range of `Tree.rows`.
        ("stop", np.uint32),
        ("column", np.int32),  # Or LEAF.
        ("left", np.uint32),  # The right child follows the left one.
        ("turn", np.uint32),  # Names the node's draw of candidates.
        ("cut", np.uint8),  # A number goes left if (bin + wrap) % 256 <= cut.
        ("wrap", np.uint8),  # 1 sends missing values left.
        ("is_category", np.bool_),  # A category goes left if its bit in `Tree.levels` is set.
        ("is_open", np.bool_),  # Still to be searched.
    ]
)
PROGRESS = np.dtype(
    [("stream", np.uint64), ("n_drawn", np.int64), ("n_ways", np.int64), ("n_categories", np.int64)]
)


class Tree(NamedTuple):
    """A growing tree.

    In `Workspace.trees`, the first four arrays have a first axis for the slot. The slots take
    turns with the last two.
    """

    nodes: NDArray[np.void]
    n_nodes: NDArray[np.int64]  # One element.
    levels: NDArray[np.uint8]  # (nodes, 32)
    rows: NDArray[np.uint32]  # The distinct drawn rows, grouped by node.
    sums: NDArray[np.int64]  # Each row's draws and their values, packed.
    codes: NDArray[np.int32]


class Candidates(NamedTuple):
    """One draw of columns. A way is a position in the draw times two, plus a `wrap`."""

    pool: NDArray[np.uint32]  # 0, 1, 2, ... between draws.
    columns: NDArray[np.uint32]
    ways: NDArray[np.uint32]  # Ways to order the rows by a number.
    categories: NDArray[np.uint32]  # Ways of the categorical columns.
    progress: NDArray[np.void]  # One record of `PROGRESS`.


class HistogramScratch(NamedTuple):
    """For the histogram search."""

    sums: NDArray[np.int64]  # HISTOGRAM_BATCH * 256 for each output, OUTPUT_STRIDE apart.
    totals: NDArray[np.int64]  # Each output's total value in the node.
    left: NDArray[np.int64]  # Each output's running sum.
    bin_order: NDArray[np.uint8]  # MISSING_BIN, 0, 1, 2, ...
    level_order: NDArray[np.uint8]
    level_means: NDArray[np.float64]


class SmallScratch(NamedTuple):
    """For the search of small nodes."""

    totals: NDArray[np.int64]  # Each output's total in the node.
    payloads: NDArray[np.int32]  # One a row.
    ranks: NDArray[np.int32]
    keys: NDArray[np.int32]  # (rows * LANES)
    squares: NDArray[np.float32]  # (rows * LANES)
    lanes: NDArray[np.int32]  # (2, LANES): each lane's column, and what it adds to a bin.
    scores: NDArray[np.float32]


class ScoringScratch(NamedTuple):
    """For passing held-out rows down a tree."""

    rows: NDArray[np.uint32]  # Grouped by node.
    spans: NDArray[np.uint32]  # (nodes, 2): each node's range of `rows`.
    leaf_values: NDArray[np.float64]  # (nodes, outputs)
    losses: NDArray[np.float64]  # For each row.
    first_node: NDArray[np.int32]  # For each feature, the head of a list of the nodes on it.
    next_node: NDArray[np.int32]
    donors: NDArray[np.uint32]  # The held-out rows, in the order of the current shuffle.
    takers: NDArray[np.uint32]  # The rows that have a donor so far.
    borrowed: NDArray[np.int16]  # For each row, its donor's bin.
    moved: NDArray[np.uint32]  # (rows, 2): a row and its new leaf.
    totals: NDArray[np.int64]  # Each output's total value in a leaf.


class Records(NamedTuple):
    """Amounts to add to cells of the job's table of totals."""

    cells: NDArray[np.int64]
    amounts: NDArray[np.float64]
    length: NDArray[np.int64]  # One element. Beyond the capacity, it only counts.


class Workspace(NamedTuple):
    """What every job writes to. Lanes and held-out rows have space of their own."""

    trees: Tree
    bags: NDArray[np.uint32]  # (1 or slots, rows): each row's draws.
    all_rows: NDArray[np.uint32]  # 0, 1, 2, ...
    spare_rows: NDArray[np.uint32]
    candidates: Candidates
    histogram: HistogramScratch
    small: SmallScratch
