"""The nodes that wait for a lane. Each is a set of places, so a cut parts 64 of them at a time."""

import numpy as np
from numpy.typing import NDArray

from ..criterion import draws_in
from ..jit import inlined, kernel, signed
from ..job import IMPURITY, Job
from ..machine import count_ones, part, trailing_zeros
from ..simd import bits_at_most
from ..tree import goes_left, set_leaf, weigh
from ..workspace import Node, Tree
from .places import bag_of, count_draws, count_words, place_bins
from .workspace import WORD, Places, Stacks


@inlined
def push_root(job: Job, tree: Tree, slot: int, places: Places, stacks: Stacks) -> None:
    """Start one tree."""
    members, bag, n_rows = stacks.members[slot, 0], bag_of(places, slot), signed(0)
    for word in range(count_words(places)):
        members[word] = ~bits_at_most(places.draws[bag], (word * WORD,), 0, 0)
        n_rows += count_ones(members[word])
    tree.n_nodes[0], stacks.heights[slot] = 1, 0
    set_leaf(tree.nodes, signed(0), signed(0), n_rows, count_draws(members, bag, places))
    _admit(job, tree, slot, signed(0), signed(0), places, stacks)


@inlined
def split_top(job: Job, tree: Tree, slot: int, index: int, places: Places, stacks: Stacks) -> None:
    """Replace the node just above the stack, which has its cut, with its children."""
    node, height = tree.nodes[np.uint64(index)], stacks.heights[slot]
    right = stacks.members[slot, np.uint64(height)]
    left = stacks.members[slot, np.uint64(height + 1)]
    bins = places.bins[place_bins(job.columns.bins, signed(node.column), places)]
    _find_left(node, tree.levels[np.uint64(index)], bins, part(right, 0, count_words(places)), left)
    middle = signed(node.start)
    for word in range(count_words(places)):
        right[word], middle = right[word] ^ left[word], middle + count_ones(left[word])
    left_draws = count_draws(left, bag_of(places, slot), places)
    right_draws = draws_in(node.total, job.encoding) - left_draws
    set_leaf(tree.nodes, signed(node.left), signed(node.start), middle, left_draws)
    set_leaf(tree.nodes, node.left + 1, middle, signed(node.stop), right_draws)
    for side in range(2):
        _admit(job, tree, slot, node.left + 1 - side, height + side, places, stacks)


@inlined
def _find_left(
    node: Node,
    levels: NDArray[np.uint8],
    bins: NDArray[np.uint8],
    members: NDArray[np.int64],
    left: NDArray[np.int64],
) -> None:
    if not node.is_category:
        wrap, cut = node.wrap, node.cut
        for word in range(len(members)):
            left[word] = bits_at_most(bins, (word * WORD,), wrap, cut) & members[word]
        return
    for word in range(len(members)):
        bits, waiting = 0, members[word]
        while waiting:
            bit, waiting = trailing_zeros(waiting), waiting & waiting - 1
            bits |= signed(goes_left(node, levels, bins[np.uint64(word * WORD + bit)])) << bit
        left[word] = bits


@inlined
def _admit(
    job: Job, tree: Tree, slot: int, index: int, level: int, places: Places, stacks: Stacks
) -> None:
    """Push a new node, whose set lies at `level` of the stack, if it is for the lanes.

    Otherwise list its rows, if they will be needed.
    """
    node, members = tree.nodes[np.uint64(index)], stacks.members[slot, np.uint64(level)]
    is_large = node.total > job.settings.min_node_size
    node.is_open = is_large and not _is_pure(job.codes[np.uint64(slot)], members, places)
    if node.is_open and node.stop - node.start >= job.routing.min_lane_rows:
        height = stacks.heights[slot]
        stacks.nodes[slot, np.uint64(height)], stacks.heights[slot] = index, height + 1
        for word in range(count_words(places) if height < level else 0):
            stacks.members[slot, np.uint64(height), word] = members[word]
    elif node.is_open or job.settings.measure != IMPURITY:
        list_rows(job, tree, slot, node, members, places)


@inlined
def _is_pure(codes: NDArray[np.int32], members: NDArray[np.int64], places: Places) -> bool:
    seen = -1
    for word in range(count_words(places)):
        bits = members[word]
        while bits:
            code = codes[places.rows[np.uint64(word * WORD + trailing_zeros(bits))]]
            if (seen >= 0) & (code != seen):
                return False
            seen, bits = code, bits & bits - 1
    return True


@kernel
def list_rows(
    job: Job, tree: Tree, slot: int, node: Node, members: NDArray[np.int64], places: Places
) -> None:
    """Give a node what the searches of one tree need: its weighed rows, and its exact total."""
    rows, codes = tree.rows[node.start : node.stop], job.codes[np.uint64(slot)]
    draws, n_listed = places.bags[bag_of(places, slot)], 0
    for word in range(count_words(places)):
        bits = members[word]
        while bits:
            rows[np.uint64(n_listed)] = places.rows[np.uint64(word * WORD + trailing_zeros(bits))]
            n_listed, bits = n_listed + 1, bits & bits - 1
    node.total = weigh(tree, rows, codes, draws, job.encoding)
