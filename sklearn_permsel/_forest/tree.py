"""One tree: its root, its splits, and the way of a row through it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .criterion import Best, draws_in
from .features import Columns
from .jit import inlined, kernel, signed
from .response import Encoding
from .simd import as_written
from .workspace import LEAF, Bag, Node, Tree


@inlined
def tree_in(trees: Tree, slot: int) -> Tree:
    """View one slot of the workspace."""
    at = np.uint64(slot)
    return Tree(
        trees.nodes[at],
        trees.n_nodes[at],
        trees.levels[at],
        trees.rows[at],
        trees.sums[at],
        trees.codes[at],
    )


@kernel
def plant(
    tree: Tree, codes: NDArray[np.int32], encoding: Encoding, bag: Bag, n_rows: int, min_size: int
) -> None:
    """Start a tree on the bag, which has `n_rows` distinct rows."""
    total = 0
    for row in range(len(codes)):
        value = signed(codes[row]) if encoding.n_outputs == 1 else encoding.full_value
        packed = bag.draws[row] * (value << encoding.count_bits | 1)
        tree.codes[row], tree.sums[row] = codes[row], packed
        total += packed
    for place in range(n_rows):
        tree.rows[place] = bag.rows[place]
    tree.n_nodes[0] = 0
    _add_node(tree, signed(0), n_rows, total, encoding, min_size)


@inlined
def _add_node(
    tree: Tree, start: int, stop: int, total: int, encoding: Encoding, min_size: int
) -> None:
    node = tree.nodes[np.uint64(tree.n_nodes[0])]
    tree.n_nodes[0] += 1
    node.start, node.stop, node.total, node.column = start, stop, total, LEAF
    node.is_open = draws_in(total, encoding) > min_size and not _is_pure(tree, node)


@inlined
def _is_pure(tree: Tree, node: Node) -> bool:
    code = tree.codes[tree.rows[node.start]]
    for place in range(node.start, node.stop):  # noqa: SIM110
        if tree.codes[tree.rows[place]] != code:
            return False
    return True


@inlined
def goes_left(node: Node, levels: NDArray[np.uint8], bin_index: Any) -> bool:
    """Apply a node's split to one value."""
    if node.is_category:
        return (levels[np.uint64(bin_index >> 3)] >> (bin_index & 7)) & 1 != 0
    return np.uint8(bin_index + node.wrap) <= node.cut


@inlined
def partition(
    node: Node,
    levels: NDArray[np.uint8],
    bins: NDArray[np.uint8],
    rows: NDArray[np.uint32],
    spare: NDArray[np.uint32],
) -> int:
    """Move the rows that go left to the front, and return their number.

    Both sides keep their order, so that later passes read memory forwards.
    """
    n_left = n_right = np.uint64(0)
    for first in range(0, len(rows), 64):
        # All the reads, then all the writes: see `jit.py`.
        run, sides = rows[first : first + 64], np.uint64(0)
        for place in range(len(run)):
            sides += sides + np.uint64(
                goes_left(node, levels, bins[run[np.uint64(len(run) - 1 - place)]])
            )
        for place in range(len(run)):
            rows[n_left] = spare[n_right] = run[place]
            n_left += sides & np.uint64(1)
            n_right += ~sides & np.uint64(1)
            sides >>= np.uint64(1)
    right = rows[n_left:]
    for place in range(len(right)):
        right[place] = spare[place]
    return len(rows) - len(right)


@inlined
def _total(tree: Tree, rows: NDArray[np.uint32]) -> int:
    total = 0
    for place in range(len(rows)):
        total += tree.sums[rows[place]]
        as_written()
    return total


@inlined
def split(
    columns: Columns,
    encoding: Encoding,
    min_size: int,
    tree: Tree,
    index: int,
    best: Best,
    drawn: NDArray[np.uint32],
    spare: NDArray[np.uint32],
) -> None:
    """Make the best cut of a searched node, if it has one."""
    node = tree.nodes[index]
    node.is_open = False
    if best.gain < 0:
        return
    column = drawn[np.uint64(best.choice >> 9)]
    node.column, node.is_category = column, columns.is_category[column]
    node.wrap, node.cut = best.choice >> 8 & 1, best.choice & 255
    node.gain = best.gain / draws_in(node.total, encoding)
    node.left = tree.n_nodes[0]
    rows = tree.rows[node.start : node.stop]
    n_left = partition(node, tree.levels[index], columns.bins[column], rows, spare)
    left_is_smaller = 2 * n_left < len(rows)
    smaller_total = _total(tree, rows[:n_left] if left_is_smaller else rows[n_left:])
    left_total = smaller_total if left_is_smaller else node.total - smaller_total
    middle = node.start + n_left
    _add_node(tree, signed(node.start), middle, left_total, encoding, min_size)
    _add_node(tree, middle, signed(node.stop), node.total - left_total, encoding, min_size)
