"""Passing held-out rows down a grown tree: thresholds, leaf values and losses."""

from typing import NamedTuple

import numpy as np

from ._compiler import inlined, kernel, signed
from .arrays import Floats, Int64s, UInt32s
from .features import MAX_BINS, MISSING_BIN
from .importance import Updates, add_update
from .job import Job
from .lookup import bin_at
from .response import Encoding
from .sampling import VOTE_STREAM, random_below, random_bits
from .tree import LEAF, Node, Tree, partition, sum_outputs


class PredictScratch(NamedTuple):
    """Where a tree's held-out rows land, and what it predicts for them."""

    rows: UInt32s  # Grouped by node.
    donors: UInt32s  # The same rows, for a permutation to shuffle.
    ranges: UInt32s  # (nodes, 2): each node's start and stop in `rows`.
    leaf_values: Floats  # (nodes, outputs), from 0 to 1.
    losses: Floats  # (all rows,)
    y_sums: Int64s  # (outputs,)


def allocate_predict(job: Job) -> PredictScratch:
    n_rows, n_nodes, n_outputs = job.y.shape[1], 2 * len(job.sampler.rows), job.encoding.n_outputs
    return PredictScratch(
        np.empty(n_rows, np.uint32),
        np.empty(n_rows, np.uint32),
        np.empty((n_nodes, 2), np.uint32),
        np.empty((n_nodes, n_outputs)),
        np.empty(n_rows),
        np.empty(n_outputs, np.int64),
    )


@kernel
def predict_held_out(
    job: Job, seed: int, tree: Tree, spare_rows: UInt32s, scratch: PredictScratch
) -> None:
    """Fill `scratch` for one tree."""
    ranges, n_rows = scratch.ranges, _list_held_out(job, tree, scratch.donors)
    for i in range(n_rows):
        scratch.rows[i] = scratch.donors[i]
    ranges[0, 0], ranges[0, 1] = 0, n_rows
    for node_id in range(tree.n_nodes[0]):
        node, rows = tree.nodes[node_id], scratch.rows[ranges[node_id, 0] : ranges[node_id, 1]]
        if node.column == LEAF:
            values = scratch.leaf_values[node_id]
            _set_leaf_values(job, seed, tree, node_id, scratch.y_sums, values)
            for i in range(len(rows)):
                scratch.losses[rows[i]] = loss(tree.y[rows[i]], values, job.encoding)
            continue
        if not node.is_category:
            _centre_threshold(job, tree, node)
        middle = ranges[node_id, 0] + partition(job, tree, node_id, rows, spare_rows)
        ranges[node.left, 0], ranges[node.left, 1] = ranges[node_id, 0], middle
        ranges[node.left + 1, 0], ranges[node.left + 1, 1] = middle, ranges[node_id, 1]


@inlined
def loss(y: int, leaf_values: Floats, encoding: Encoding) -> float:
    """Return the squared error in the row's own output. For a vote, that is 1 if it is wrong."""
    if encoding.is_multiclass:
        error = 1 - leaf_values[np.uint32(y)]
    else:
        error = y * (1 / encoding.one) - leaf_values[0]
    return error * error


@inlined
def report_predictions(forest: int, tree: Tree, scratch: PredictScratch, updates: Updates) -> None:
    """Report each held-out row's leaf values, and a 1 to count them."""
    ranges = scratch.ranges
    for node_id in range(tree.n_nodes[0]):
        if tree.nodes[node_id].column == LEAF:
            rows = scratch.rows[ranges[node_id, 0] : ranges[node_id, 1]]
            values = scratch.leaf_values[node_id]
            for i in range(len(rows)):
                first = (forest * len(tree.y) + rows[i]) * (len(values) + 1)
                for output in range(len(values)):
                    add_update(updates, first + output, values[output])
                add_update(updates, first + len(values), 1.0)


@inlined
def _list_held_out(job: Job, tree: Tree, rows: UInt32s) -> int:
    n_rows = len(job.held_out.rows)
    for i in range(n_rows):
        rows[i] = job.held_out.rows[i]
    if n_rows == 0:
        for row in range(len(tree.packed_sums)):
            rows[n_rows] = row
            n_rows += tree.packed_sums[row] == 0
    return n_rows


@inlined
def _centre_threshold(job: Job, tree: Tree, node: Node) -> None:
    """Move a threshold to midway between its neighbours in the node.

    If the node has no missing values, they will follow its larger side.
    """
    right, lowest_right, has_missing = tree.nodes[node.left + 1], MISSING_BIN, False
    for i in range(right.start, right.stop):
        bin_index = signed(bin_at(job.columns, signed(node.column), tree.rows[i]))
        lowest_right = min(lowest_right, bin_index)
        has_missing |= bin_index == MISSING_BIN
    last_left = signed(node.bin_threshold) - node.missing_go_to_left
    if lowest_right == MISSING_BIN:
        last_left = MAX_BINS - 1
    elif last_left >= 0:
        values = job.held_out.bin_values[job.held_out.value_starts[node.column] :]
        midway = values[last_left] / 2 + values[lowest_right] / 2
        while last_left + 1 < lowest_right and values[last_left + 1] <= midway:
            last_left += 1
    if not has_missing and 2 * right.size < node.size:
        node.missing_go_to_left = 1
    node.bin_threshold = last_left + node.missing_go_to_left


@inlined
def _set_leaf_values(
    job: Job, seed: int, tree: Tree, node_id: int, y_sums: Int64s, values: Floats
) -> None:
    """Write a leaf's mean in each output, or its vote, to `values` (outputs,)."""
    node = tree.nodes[node_id]
    sum_outputs(tree, node, job.encoding, y_sums)
    for output in range(len(values)):
        values[output] = y_sums[output] / (node.size * job.encoding.one)
    if job.settings.majority_vote:
        _vote(values, random_bits(random_bits(seed, VOTE_STREAM), node_id))


@inlined
def _vote(shares: Floats, stream: int) -> None:
    """Give all to the commonest class, breaking ties at random."""
    # A single output is the share of the second of two classes.
    winner, highest, n_tied = -1, 1 - shares[0] if len(shares) == 1 else 0.0, 1
    for output in range(len(shares)):
        if shares[output] > highest:
            winner, highest, n_tied = output, shares[output], 1
        elif shares[output] == highest:
            n_tied += 1
            if random_below(stream, output, n_tied) == 0:
                winner = output
    for output in range(len(shares)):
        shares[output] = output == winner
