"""One tree: its nodes, and the partition of its rows among them."""

from typing import Any, NamedTuple

import numpy as np

from ._compiler import inlined, intrinsics, kernel, signed, unsigned
from .arrays import Int32s, Int64s, Records, UInt8s, UInt32s
from .criterion import SplitInfo, pack_sums, size_of, y_sum_of
from .job import Job
from .lookup import bin_at
from .response import Encoding
from .sampling import Candidates, column_of, missing_go_to_left

LEAF = -1
FIRST_OWN_CANDIDATE_SET = 2**31  # Those below are for the steps of `batched`.
_CATEGORY_BYTES = 32

Node = Any
"""Annotation for one record of dtype `NODE`."""

NODE = np.dtype(
    [
        ("y_sum", np.int64),  # Of count * y. Known once the node's rows are listed.
        ("gain", np.float64),  # The split's gain over `size`: the fall in squared error.
        ("size", np.int32),  # The sum of its rows' counts.
        ("start", np.uint32),  # Its range of `Tree.rows`.
        ("stop", np.uint32),
        ("column", np.int32),  # Or LEAF.
        ("left", np.uint32),  # The right child follows the left one.
        ("candidate_set", np.uint32),  # The number of its draw of candidates.
        # A number goes left if (bin + missing_go_to_left) % 256 <= bin_threshold: adding 1 makes
        # MISSING_BIN the lowest.
        ("bin_threshold", np.uint8),
        ("missing_go_to_left", np.uint8),
        ("is_category", np.bool_),
        ("is_open", np.bool_),  # Still to be searched.
    ]
)


class Tree(NamedTuple):
    """A growing tree. In an array of trees, the first four fields have one more axis."""

    nodes: Records
    n_nodes: Int64s  # One element.
    left_categories: UInt8s  # (nodes, 32): a bit for each bin that goes left.
    rows: UInt32s  # The distinct in-bag rows, grouped by node.
    packed_sums: Int64s  # (all rows,): zero out of the bag.
    y: Int32s  # (all rows,)


def allocate_trees(job: Job, n_trees: int, max_splits: int) -> Tree:
    """Make an array of trees. They share the last two fields, so they must take turns."""
    n_train, n_rows = len(job.sampler.rows), job.y.shape[1]
    n_nodes = 2 * min(max_splits, n_train) + 1
    bitsets = n_nodes if job.columns.is_category.any() else 0
    return Tree(
        np.zeros((n_trees, n_nodes), NODE),
        np.zeros((n_trees, 1), np.int64),
        np.zeros((n_trees, bitsets, _CATEGORY_BYTES), np.uint8),
        np.zeros((n_trees, n_train + 1), np.uint32),  # Some loops go one past the end.
        np.empty(n_rows, np.int64),
        np.empty(n_rows, np.int32),
    )


@inlined
def tree_at(trees: Tree, index: int) -> Tree:
    """View one of an array of trees."""
    at = unsigned(index)
    nodes, n_nodes, categories = trees.nodes[at], trees.n_nodes[at], trees.left_categories[at]
    return Tree(nodes, n_nodes, categories, trees.rows[at], trees.packed_sums, trees.y)


@kernel
def load_rows(job: Job, forest: int, counts: UInt32s, rows: UInt32s, tree: Tree) -> int:
    """Set `tree.y` and `tree.packed_sums` for some rows, and return their packed sum."""
    y, encoding, total, upcoming = job.y[unsigned(forest)], job.encoding, 0, rows[0]
    for i in range(len(rows)):
        row, upcoming = upcoming, rows[min(i + 1, len(rows) - 1)]  # Reads before writes.
        value = encoding.one if encoding.is_multiclass else signed(y[row])
        packed = pack_sums(signed(counts[row]), counts[row] * value, encoding)
        tree.y[row], tree.packed_sums[row], total = y[row], packed, total + packed
    return total


@inlined
def init_root(job: Job, tree: Tree, packed_sum: int) -> None:
    """Start a tree on the in-bag rows. All rows must have been loaded."""
    n_rows = 0
    for row in range(len(tree.packed_sums)):
        tree.rows[unsigned(n_rows)] = row
        n_rows += tree.packed_sums[row] != 0
    tree.n_nodes[0] = 0
    add_leaf(tree, 0, n_rows, size_of(packed_sum, job.encoding))
    _open_if_splittable(job, tree, tree.nodes[0], y_sum_of(packed_sum, job.encoding))


@inlined
def add_leaf(tree: Tree, start: int, stop: int, size: int) -> None:
    """Append a node."""
    node_id = tree.n_nodes[0]
    node, tree.n_nodes[0] = tree.nodes[unsigned(node_id)], node_id + 1
    node.start, node.stop, node.size = start, stop, size
    node.column, node.candidate_set = LEAF, FIRST_OWN_CANDIDATE_SET


@inlined
def add_children(tree: Tree, node: Node, n_left_rows: int, left_size: int) -> None:
    """Append a node's two children."""
    node.left, middle = tree.n_nodes[0], node.start + n_left_rows
    add_leaf(tree, signed(node.start), middle, left_size)
    add_leaf(tree, middle, signed(node.stop), node.size - left_size)


@inlined
def set_split(job: Job, node: Node, best: SplitInfo, candidates: Candidates) -> None:
    """Write the best split into a node."""
    column = column_of(best.scan, candidates)
    node.column, node.is_category = column, job.columns.is_category[column]
    node.missing_go_to_left, node.bin_threshold = missing_go_to_left(best.scan), best.bin_threshold
    node.gain, node.is_open = best.gain / node.size, False


@kernel
def set_left_categories(bins: UInt8s, n_left: int, others_go_left: bool, bitset: UInt8s) -> None:
    """Send the first `n_left` of a node's `bins` left, and the rest right."""
    for byte in range(_CATEGORY_BYTES):
        bitset[byte] = 255 * others_go_left
    for i in range(len(bins)):
        if (i < n_left) != others_go_left:
            bitset[bins[i] >> 3] ^= 1 << (bins[i] & 7)


@inlined
def goes_left(tree: Tree, node_id: int, bin_index: Any) -> bool:
    """Apply a node's split to one value."""
    node = tree.nodes[unsigned(node_id)]
    if node.is_category:
        byte = tree.left_categories[unsigned(node_id), unsigned(bin_index >> 3)]
        return ((byte >> (bin_index & 7)) & 1) != 0
    return np.uint8(bin_index + node.missing_go_to_left) <= node.bin_threshold


@inlined
def split_node(job: Job, tree: Tree, node_id: int, spare_rows: UInt32s) -> None:
    """Make the children of a node that has its split, and share out its rows."""
    node = tree.nodes[unsigned(node_id)]
    rows = tree.rows[node.start : node.stop]
    n_left = partition(job, tree, node_id, rows, spare_rows)
    left_is_smaller = 2 * n_left < len(rows)
    smaller = _add_up(tree, rows[:n_left] if left_is_smaller else rows[n_left:])
    size, y_sum = size_of(smaller, job.encoding), y_sum_of(smaller, job.encoding)
    if not left_is_smaller:
        size, y_sum = node.size - size, node.y_sum - y_sum
    add_children(tree, node, n_left, size)
    for side in range(2):
        child = tree.nodes[unsigned(node.left + side)]
        _open_if_splittable(job, tree, child, node.y_sum - y_sum if side else y_sum)


@inlined
def partition(job: Job, tree: Tree, node_id: int, rows: UInt32s, spare_rows: UInt32s) -> int:
    """Move the `rows` that go left to the front, and return their number.

    Both sides keep their order, so that later passes read memory forwards.
    """
    n_left = n_right = unsigned(0)
    column = signed(tree.nodes[unsigned(node_id)].column)
    for first in range(0, len(rows), 64):
        run, sides = rows[first : first + 64], unsigned(0)  # Reads before writes.
        for i in range(len(run)):
            row = run[unsigned(len(run) - 1 - i)]
            sides += sides + unsigned(goes_left(tree, node_id, bin_at(job.columns, column, row)))
        for i in range(len(run)):
            rows[n_left] = spare_rows[n_right] = run[i]
            n_left += sides & unsigned(1)
            n_right += ~sides & unsigned(1)
            sides >>= unsigned(1)
    right = rows[n_left:]
    for i in range(len(right)):
        right[i] = spare_rows[i]
    return len(rows) - len(right)


@inlined
def _add_up(tree: Tree, rows: UInt32s) -> int:
    packed_sum = 0
    for i in range(len(rows)):
        packed_sum += tree.packed_sums[rows[i]]
        intrinsics.memory_barrier()
    return packed_sum


@inlined
def _open_if_splittable(job: Job, tree: Tree, node: Node, y_sum: int) -> None:
    node.y_sum = y_sum
    node.is_open = node.size > job.settings.min_node_size and not _is_pure(tree, node)


@inlined
def _is_pure(tree: Tree, node: Node) -> bool:
    first_y = tree.y[tree.rows[node.start]]
    for i in range(node.start, node.stop):  # noqa: SIM110
        if tree.y[tree.rows[i]] != first_y:
            return False
    return True


@inlined
def sum_outputs(tree: Tree, node: Node, encoding: Encoding, y_sums: Int64s) -> None:
    """Write the node's sum of count * y in each output to `y_sums` (outputs,)."""
    if not encoding.is_multiclass:
        y_sums[0] = node.y_sum
        return
    for output in range(encoding.n_outputs):
        y_sums[output] = 0
    for i in range(node.start, node.stop):
        row = tree.rows[i]
        y_sums[np.uint32(tree.y[row])] += y_sum_of(tree.packed_sums[row], encoding)
