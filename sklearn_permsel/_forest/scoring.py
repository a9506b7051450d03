"""Held-out rows in a grown tree: their predictions, and their loss with a feature shuffled."""

import numpy as np
from numpy.typing import NDArray

from .draws import SHUFFLE_STREAM, random_bits
from .finishing import place_threshold, set_leaf_values
from .jit import inlined, kernel
from .job import PREDICTIONS, ROW_RISES, Job
from .records import record
from .response import Encoding
from .shuffling import link_nodes_by_feature, shuffle_feature
from .tree import partition
from .workspace import LEAF, Records, ScoringScratch, Tree


@kernel
def score_tree(
    job: Job,
    forest: int,
    seed: np.uint64,
    tree: Tree,
    spare: NDArray[np.uint32],
    scratch: ScoringScratch,
    records: Records,
) -> None:
    """Record what the job measures on the tree's held-out rows."""
    n_rows = _list_held_out(job, tree, scratch)
    for index in range(tree.n_nodes[0]):
        node = tree.nodes[index]
        rows = scratch.rows[scratch.spans[index, 0] : scratch.spans[index, 1]]
        if node.column != LEAF:
            _pass_down(job, tree, index, rows, spare, scratch)
            continue
        values, vote = scratch.leaf_values[index], job.settings.majority_vote
        set_leaf_values(tree, index, job.encoding, vote, seed, scratch.totals, values)
        for place in range(len(rows)):
            scratch.losses[rows[place]] = _loss(tree.codes[rows[place]], values, job.encoding)
            if job.settings.measure == PREDICTIONS:
                _record_prediction(rows[place], values, records)
    if job.settings.measure != PREDICTIONS:
        _shuffle_features(job, forest, seed, tree, n_rows, scratch, records)


@inlined
def _list_held_out(job: Job, tree: Tree, scratch: ScoringScratch) -> int:
    n_rows = len(job.held_out.rows)
    for place in range(n_rows):
        scratch.rows[place] = job.held_out.rows[place]
    if n_rows == 0:
        for row in range(len(tree.sums)):
            scratch.rows[n_rows] = row
            n_rows += tree.sums[row] == 0
    for place in range(n_rows):
        scratch.donors[place] = scratch.rows[place]
    scratch.spans[0, 0], scratch.spans[0, 1] = 0, n_rows
    return n_rows


@inlined
def _pass_down(
    job: Job,
    tree: Tree,
    index: int,
    rows: NDArray[np.uint32],
    spare: NDArray[np.uint32],
    scratch: ScoringScratch,
) -> None:
    """Share out a node's held-out rows between its children."""
    node, spans = tree.nodes[index], scratch.spans
    bins = job.columns.bins[node.column]
    if not node.is_category:
        place_threshold(tree, node, bins, job.encoding, job.held_out)
    middle = spans[index, 0] + partition(node, tree.levels[index], bins, rows, spare)
    spans[node.left, 0], spans[node.left, 1] = spans[index, 0], middle
    spans[node.left + 1, 0], spans[node.left + 1, 1] = middle, spans[index, 1]


@inlined
def _loss(code: int, values: NDArray[np.float64], encoding: Encoding) -> float:
    """Squared error in the row's own output. For a vote, that is 1 if it is wrong."""
    if encoding.n_outputs == 1:
        error = code * (1 / encoding.full_value) - values[0]
    else:
        error = 1 - values[np.uint32(code)]
    return error * error


@inlined
def _record_prediction(row: int, values: NDArray[np.float64], records: Records) -> None:
    first_cell = row * (len(values) + 1)
    for output in range(len(values)):
        record(records, first_cell + output, values[output])
    record(records, first_cell + len(values), 1.0)


@inlined
def _shuffle_features(
    job: Job,
    forest: int,
    seed: np.uint64,
    tree: Tree,
    n_rows: int,
    scratch: ScoringScratch,
    records: Records,
) -> None:
    """Shuffle each feature that the tree uses, and record the rise in loss."""
    link_nodes_by_feature(tree, scratch)
    shuffles, donors = random_bits(seed, SHUFFLE_STREAM), scratch.donors[:n_rows]
    for index in range(tree.n_nodes[0]):
        feature = tree.nodes[index].column
        if feature == LEAF or scratch.first_node[feature] != index:
            continue
        scratch.first_node[feature] = -1
        total = 0.0
        for repeat in range(job.settings.n_repeats):
            stream = random_bits(random_bits(shuffles, index), repeat)
            n_moved = shuffle_feature(job.columns.bins, tree, index, stream, donors, scratch)
            total += _record_rises(job, feature, tree, n_moved, scratch, records)
        if job.settings.measure != ROW_RISES and total != 0:
            record(records, forest * job.columns.n_features + feature, total / n_rows)


@inlined
def _record_rises(
    job: Job, feature: int, tree: Tree, n_moved: int, scratch: ScoringScratch, records: Records
) -> float:
    """Return the moved rows' total rise in loss, and record each one's if the job asks."""
    total, share = 0.0, 1 / job.settings.n_repeats
    for place in range(n_moved):
        row, values = scratch.moved[place, 0], scratch.leaf_values[scratch.moved[place, 1]]
        rise = share * (_loss(tree.codes[row], values, job.encoding) - scratch.losses[row])
        total += rise
        if job.settings.measure == ROW_RISES and rise != 0:
            record(records, feature * len(tree.codes) + row, rise)
    return total
