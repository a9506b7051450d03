"""Where held-out rows land when one feature is shuffled among them.

A row draws its donor, without replacement, only when it first meets the feature. It leaves
its old path only where the donor's value goes the other way, and only then walks further.
"""

import numpy as np
from numpy.typing import NDArray

from .draws import random_below
from .jit import inlined, kernel, signed
from .machine import trailing_zeros
from .tree import goes_left
from .workspace import LEAF, ScoringScratch, Tree

_NO_DONOR = -1
_HAS_MOVED = 256  # A flag above the borrowed bin.


@inlined
def link_nodes_by_feature(tree: Tree, scratch: ScoringScratch) -> None:
    """Chain the nodes that split on each feature, parents before children."""
    for index in range(tree.n_nodes[0] - 1, -1, -1):
        feature = tree.nodes[index].column
        if feature != LEAF:
            scratch.next_node[index] = scratch.first_node[feature]
            scratch.first_node[feature] = index


@kernel
def shuffle_feature(
    bins: NDArray[np.uint8],
    tree: Tree,
    first_node: int,
    stream: np.uint64,
    donors: NDArray[np.uint32],
    scratch: ScoringScratch,
) -> int:
    """List in `scratch.moved` the rows that land in another leaf; return their number."""
    feature, index = tree.nodes[first_node].column, first_node
    n_takers = n_moved = signed(0)
    while index >= 0:
        rows = scratch.rows[scratch.spans[index, 0] : scratch.spans[index, 1]]
        if len(rows) and scratch.borrowed[rows[0]] == _NO_DONOR:
            _lend(bins[feature], rows, stream, donors, n_takers, scratch)
            n_takers += len(rows)
        n_moved = _divert(tree, index, rows, n_moved, scratch)
        index = scratch.next_node[index]
    for first in range(0, n_moved, 64):
        _descend(
            bins, tree, feature, scratch.moved[first : min(first + 64, n_moved)], scratch.borrowed
        )
    for place in range(n_takers):
        scratch.borrowed[scratch.takers[place]] = _NO_DONOR
    return n_moved


@inlined
def _lend(
    bins: NDArray[np.uint8],
    rows: NDArray[np.uint32],
    stream: np.uint64,
    donors: NDArray[np.uint32],
    n_takers: int,
    scratch: ScoringScratch,
) -> None:
    """Take the shuffle one step further for each row."""
    for taker in range(n_takers, n_takers + len(rows)):
        at = np.uint64(taker)
        pick = at + random_below(stream, taker, len(donors) - taker)
        donors[at], donors[pick] = donors[pick], donors[at]
    lenders, takers = donors[n_takers:], scratch.takers[n_takers:]
    for place in range(len(rows)):
        scratch.borrowed[rows[place]], takers[place] = bins[lenders[place]], rows[place]


@inlined
def _divert(
    tree: Tree, index: int, rows: NDArray[np.uint32], n_moved: int, scratch: ScoringScratch
) -> int:
    """Send to the node's other child the rows whose borrowed value goes there."""
    node, levels = tree.nodes[index], tree.levels[index]
    n_left = signed(scratch.spans[node.left, 1]) - signed(scratch.spans[node.left, 0])
    for first in range(0, len(rows), 64):
        run, turns = rows[first : first + 64], 0
        for place in range(len(run)):
            borrowed = scratch.borrowed[run[place]]
            differs = goes_left(node, levels, np.uint8(borrowed)) != (first + place < n_left)
            turns |= signed(differs & (borrowed < _HAS_MOVED)) << place
        while turns:
            place = trailing_zeros(turns)
            row = run[np.uint64(place)]
            scratch.moved[np.uint64(n_moved), 0] = row
            scratch.moved[np.uint64(n_moved), 1] = node.left + (first + place < n_left)
            scratch.borrowed[row] |= _HAS_MOVED
            n_moved += 1
            turns &= turns - 1
    return n_moved


@inlined
def _descend(
    bins: NDArray[np.uint8],
    tree: Tree,
    feature: int,
    moved: NDArray[np.uint32],
    borrowed: NDArray[np.int16],
) -> None:
    """Walk up to 64 rows to their leaves. Taking turns, they hide each other's waits for memory."""
    walking = 0
    for place in range(len(moved)):
        walking |= signed(tree.nodes[moved[place, 1]].column != LEAF) << place
    while walking:
        waiting, walking = walking, 0
        while waiting:
            at = np.uint64(trailing_zeros(waiting))
            row, index = moved[at, 0], moved[at, 1]
            node = tree.nodes[index]
            own, is_shuffled = signed(bins[np.uint32(node.column), row]), node.column == feature
            value = np.uint8(own ^ ((own ^ borrowed[row]) & -signed(is_shuffled)))
            index = np.uint32(node.left + 1 - goes_left(node, tree.levels[index], value))
            moved[at, 1] = index
            walking |= signed(tree.nodes[index].column != LEAF) << signed(at)
            waiting &= waiting - 1
