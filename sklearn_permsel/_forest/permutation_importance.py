"""The increase in a tree's held-out loss when one feature is permuted among the held-out rows.

Most rows never meet the feature, so the permutation is lazy. A row draws a donor, without
replacement, when its path first meets the feature. It leaves that path only where the donor's
value goes the other way, and only then is it passed further down.
"""

from typing import NamedTuple

import numpy as np

from ._compiler import inlined, kernel, signed, unsigned
from ._compiler.intrinsics import pop_lowest_bit
from .arrays import Int16s, Int32s, UInt32s
from .columns import Columns
from .importance import Updates, add_update
from .job import ROW_LOSSES, Job
from .lookup import bin_at
from .predict import PredictScratch, loss
from .sampling import PERMUTATION_STREAM, random_below, random_bits
from .tree import LEAF, Tree, goes_left

_NONE = -1
_HAS_MOVED = 256  # Added to a permuted bin.


class PermutationScratch(NamedTuple):
    """What the permutation of one feature works on."""

    predicted: PredictScratch  # The held-out rows, before any permutation.
    first_node: Int32s  # (features,): the head of a list of the nodes on each, or _NONE.
    next_node: Int32s  # (nodes,)
    permuted_rows: UInt32s  # Those that have a donor so far.
    permuted_bins: Int16s  # (all rows,): the donor's bin, or _NONE.
    moved: UInt32s  # (rows, 2): a row that has left its path, and its new node.


def allocate_permutation(job: Job, predicted: PredictScratch) -> PermutationScratch:
    n_rows = job.y.shape[1]
    return PermutationScratch(
        predicted,
        np.full(job.columns.n_features, _NONE, np.int32),
        np.empty(2 * len(job.sampler.rows), np.int32),
        np.empty(n_rows, np.uint32),
        np.full(n_rows, _NONE, np.int16),
        np.empty((n_rows, 2), np.uint32),
    )


@kernel
def report_permutations(
    job: Job, forest: int, seed: int, tree: Tree, scratch: PermutationScratch, updates: Updates
) -> None:
    """Permute each feature that the tree uses, and report the increase in loss."""
    _link_nodes_by_feature(tree, scratch)
    streams, n_rows = random_bits(seed, PERMUTATION_STREAM), scratch.predicted.ranges[0, 1]
    for node_id in range(tree.n_nodes[0]):
        feature, total = tree.nodes[node_id].column, 0.0
        if feature == LEAF or scratch.first_node[feature] != node_id:
            continue
        scratch.first_node[feature] = _NONE
        for repeat in range(job.settings.n_repeats):
            stream = random_bits(random_bits(streams, node_id), repeat)
            n_moved = _permute_feature(job, tree, node_id, stream, scratch)
            total += _loss_increase(job, tree, feature, n_moved, scratch, updates)
        if job.settings.measure != ROW_LOSSES and total != 0:
            add_update(updates, forest * job.columns.n_features + feature, total / n_rows)


@inlined
def _link_nodes_by_feature(tree: Tree, scratch: PermutationScratch) -> None:
    """Chain the nodes that split on each feature, parents before children."""
    for node_id in range(tree.n_nodes[0] - 1, -1, -1):
        feature = tree.nodes[node_id].column
        if feature != LEAF:
            scratch.next_node[node_id] = scratch.first_node[feature]
            scratch.first_node[feature] = node_id


@inlined
def _loss_increase(
    job: Job, tree: Tree, feature: int, n_moved: int, scratch: PermutationScratch, updates: Updates
) -> float:
    """Return the moved rows' total increase in loss, and report each one's if the job asks."""
    total, share = 0.0, 1 / job.settings.n_repeats
    moved, predicted = scratch.moved, scratch.predicted
    for i in range(n_moved):
        row, values = moved[i, 0], predicted.leaf_values[moved[i, 1]]
        increase = share * (loss(tree.y[row], values, job.encoding) - predicted.losses[row])
        total += increase
        if job.settings.fills_table:
            updates.amounts[unsigned(feature * len(tree.y) + row)] += increase
        elif job.settings.measure == ROW_LOSSES and increase != 0:
            add_update(updates, feature * len(tree.y) + row, increase)
    return total


@kernel
def _permute_feature(
    job: Job, tree: Tree, first_node: int, stream: int, scratch: PermutationScratch
) -> int:
    """List in `scratch.moved` the rows that land in another leaf; return their number."""
    feature, node_id, n_permuted, n_moved = tree.nodes[first_node].column, first_node, 0, 0
    columns, ranges = job.columns, scratch.predicted.ranges
    while node_id != _NONE:
        rows = scratch.predicted.rows[ranges[node_id, 0] : ranges[node_id, 1]]
        if len(rows) and scratch.permuted_bins[rows[0]] == _NONE:
            _draw_donors(columns, signed(feature), rows, stream, n_permuted, scratch)
            n_permuted += len(rows)
        left = tree.nodes[node_id].left
        n_left = signed(ranges[left, 1]) - signed(ranges[left, 0])
        n_moved = _divert(tree, node_id, rows, n_left, n_moved, scratch)
        node_id = scratch.next_node[node_id]
    for first in range(0, n_moved, 64):
        _descend(columns, tree, feature, scratch.moved[first : min(first + 64, n_moved)], scratch)
    for i in range(n_permuted):
        scratch.permuted_bins[scratch.permuted_rows[i]] = _NONE
    return n_moved


@inlined
def _draw_donors(
    columns: Columns,
    feature: int,
    rows: UInt32s,
    stream: int,
    n_permuted: int,
    scratch: PermutationScratch,
) -> None:
    """Continue a Fisher-Yates shuffle of the donors, by one for each of `rows`."""
    donors = scratch.predicted.donors[: scratch.predicted.ranges[0, 1]]
    for i in range(n_permuted, n_permuted + len(rows)):
        at = unsigned(i)
        pick = at + random_below(stream, i, len(donors) - i)
        donors[at], donors[pick] = donors[pick], donors[at]
    drawn, permuted_rows = donors[n_permuted:], scratch.permuted_rows[n_permuted:]
    for i in range(len(rows)):
        scratch.permuted_bins[rows[i]] = bin_at(columns, feature, drawn[i])
        permuted_rows[i] = rows[i]


@inlined
def _divert(
    tree: Tree, node_id: int, rows: UInt32s, n_left: int, n_moved: int, scratch: PermutationScratch
) -> int:
    """Move the rows whose permuted bin goes to the other child. The first `n_left` went left."""
    node = tree.nodes[node_id]
    for first in range(0, len(rows), 64):
        run, diverted = rows[first : first + 64], 0
        for i in range(len(run)):
            permuted = scratch.permuted_bins[run[i]]
            differs = goes_left(tree, node_id, np.uint8(permuted)) != (first + i < n_left)
            diverted |= signed(differs & (permuted < _HAS_MOVED)) << i
        while diverted:
            i, diverted = pop_lowest_bit(diverted)
            row, at = run[unsigned(i)], unsigned(n_moved)
            scratch.moved[at, 0], scratch.moved[at, 1] = row, node.left + (first + i < n_left)
            scratch.permuted_bins[row] |= _HAS_MOVED
            n_moved += 1
    return n_moved


@inlined
def _descend(
    columns: Columns, tree: Tree, feature: int, moved: UInt32s, scratch: PermutationScratch
) -> None:
    """Pass up to 64 rows to their leaves. Taking turns, they hide each other's waits for memory."""
    descending = 0
    for i in range(len(moved)):
        descending |= signed(tree.nodes[moved[i, 1]].column != LEAF) << i
    while descending:
        waiting, descending = descending, 0
        while waiting:
            i, waiting = pop_lowest_bit(waiting)
            row, node_id = moved[unsigned(i), 0], moved[unsigned(i), 1]
            node = tree.nodes[node_id]
            own = signed(bin_at(columns, signed(node.column), row))
            is_permuted = node.column == feature
            # The permuted bin if `is_permuted`, else its own, without a branch.
            value = np.uint8(own ^ ((own ^ scratch.permuted_bins[row]) & -signed(is_permuted)))
            node_id = np.uint32(node.left + 1 - goes_left(tree, signed(node_id), value))
            moved[unsigned(i), 1] = node_id
            descending |= signed(tree.nodes[node_id].column != LEAF) << i
