"""One tree: its root, its splits, and the way of a row through it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .criterion import Best, draws_in
from .features import Columns
from .jit import inlined, kernel, signed
from .machine import as_written
from .response import Encoding
from .workspace import LEAF, Node, Tree

FIRST_LONE_TURN = 2**31  # The lanes count their turns from zero.


@inlined
def tree_in(trees: Tree, slot: int) -> Tree:
    """View one slot of the workspace."""
    at = np.uint64(slot)
    return Tree(
        trees.nodes[at],
        trees.n_nodes[at],
        trees.levels[at],
        trees.rows[at],
        trees.sums,
        trees.codes,
    )


@kernel
def weigh(
    tree: Tree,
    rows: NDArray[np.uint32],
    codes: NDArray[np.int32],
    draws: NDArray[np.uint32],
    encoding: Encoding,
) -> int:
    """Note the response and draws of some rows, and return their total."""
    total, upcoming = 0, rows[0]
    for place in range(len(rows)):
        row, upcoming = upcoming, rows[min(place + 1, len(rows) - 1)]  # See `jit.py`.
        code = codes[row]
        value = signed(code) if encoding.n_outputs == 1 else encoding.full_value
        packed = draws[row] * (value << encoding.count_bits | 1)
        tree.codes[row], tree.sums[row], total = code, packed, total + packed
    return total


@inlined
def plant(tree: Tree, total: int, encoding: Encoding, min_size: int) -> None:
    """Start a tree on the rows that have draws. All rows must have been weighed."""
    n_rows = signed(0)
    for row in range(len(tree.sums)):
        tree.rows[np.uint64(n_rows)] = row
        n_rows += tree.sums[row] != 0
    tree.n_nodes[0] = 1
    set_leaf(tree.nodes, signed(0), signed(0), n_rows, total)
    open_if_splittable(tree, tree.nodes[0], encoding, min_size)


@inlined
def set_leaf(nodes: NDArray[np.void], index: int, start: int, stop: int, total: int) -> None:
    """Make a new node."""
    node = nodes[np.uint64(index)]
    node.start, node.stop, node.total = start, stop, total
    node.column, node.turn = LEAF, FIRST_LONE_TURN + index


@inlined
def open_if_splittable(tree: Tree, node: Node, encoding: Encoding, min_size: int) -> None:
    """Open a node, unless it is small or pure."""
    node.is_open = draws_in(node.total, encoding) > min_size and not _is_pure(tree, node)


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
def make_cut(
    columns: Columns,
    encoding: Encoding,
    tree: Tree,
    node: Node,
    best: Best,
    drawn: NDArray[np.uint32],
) -> None:
    """Write the best cut into a node, and reserve its two children."""
    column = drawn[np.uint64(best.choice >> 9)]
    node.column, node.is_category = column, columns.is_category[column]
    node.wrap, node.cut = best.choice >> 8 & 1, best.choice & 255
    node.gain = best.gain / draws_in(node.total, encoding)
    node.left, node.is_open = tree.n_nodes[0], False
    tree.n_nodes[0] += 2


@inlined
def split_rows(
    columns: Columns,
    encoding: Encoding,
    min_size: int,
    tree: Tree,
    index: int,
    spare: NDArray[np.uint32],
) -> None:
    """Share out the listed rows of a node that has its cut."""
    node = tree.nodes[index]
    rows = tree.rows[node.start : node.stop]
    n_left = partition(node, tree.levels[index], columns.bins[np.uint32(node.column)], rows, spare)
    left_is_smaller = 2 * n_left < len(rows)
    smaller_total = _total(tree, rows[:n_left] if left_is_smaller else rows[n_left:])
    left_total = smaller_total if left_is_smaller else node.total - smaller_total
    middle, children = node.start + n_left, tree.nodes[node.left :]
    set_leaf(tree.nodes, signed(node.left), signed(node.start), middle, left_total)
    set_leaf(tree.nodes, node.left + 1, middle, signed(node.stop), node.total - left_total)
    for side in range(2):
        open_if_splittable(tree, children[side], encoding, min_size)
