"""Held-out rows in a grown tree: their predictions, and their loss with a feature shuffled."""

import numpy as np
from numpy.typing import NDArray

from .draws import SHUFFLE_STREAM, random_below, random_bits
from .finishing import place_threshold, set_leaf_values
from .jit import glue, inlined, kernel
from .job import PREDICTIONS, ROW_RISES, Job
from .records import record
from .response import Encoding
from .tree import goes_left, partition
from .workspace import LEAF, Records, ScoringScratch, Tree

_NO_DONOR, _DIVERTED = -1, -2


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


@glue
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


@glue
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
        error = code / encoding.full_value - values[0]
    else:
        error = 1 - values[np.uint32(code)]
    return error * error


@inlined
def _record_prediction(row: int, values: NDArray[np.float64], records: Records) -> None:
    first_cell = row * (len(values) + 1)
    for output in range(len(values)):
        record(records, first_cell + output, values[output])
    record(records, first_cell + len(values), 1.0)


@glue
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
    for index in range(tree.n_nodes[0] - 1, -1, -1):
        feature = tree.nodes[index].column
        if feature != LEAF:
            scratch.next_node[index], scratch.first_node[feature] = (
                scratch.first_node[feature],
                index,
            )
    n_repeats, shuffles = job.settings.n_repeats, random_bits(seed, SHUFFLE_STREAM)
    for index in range(tree.n_nodes[0]):
        feature = tree.nodes[index].column
        if feature == LEAF or scratch.first_node[feature] != index:
            continue
        scratch.first_node[feature] = -1
        total = 0.0
        for repeat in range(n_repeats):
            stream = random_bits(random_bits(shuffles, index), repeat)
            n_moved = _divert_rows(
                job.columns.bins, tree, index, stream, scratch.donors[:n_rows], scratch
            )
            for place in range(n_moved):
                row, values = scratch.moved[place, 0], scratch.leaf_values[scratch.moved[place, 1]]
                rise = (
                    _loss(tree.codes[row], values, job.encoding) - scratch.losses[row]
                ) / n_repeats
                total += rise
                if job.settings.measure == ROW_RISES and rise != 0:
                    record(records, feature * len(tree.codes) + row, rise)
        if job.settings.measure != ROW_RISES and total != 0:
            record(records, forest * job.columns.n_features + feature, total / n_rows)


@kernel
def _divert_rows(
    bins: NDArray[np.uint8],
    tree: Tree,
    first_node: int,
    stream: np.uint64,
    donors: NDArray[np.uint32],
    scratch: ScoringScratch,
) -> int:
    """Shuffle one feature; list in `scratch.moved` the rows that land in another leaf.

    A row draws its donor, without replacement, only when it first meets the feature, and
    leaves its old path only where the donor's value goes the other way.
    """
    feature, index, n_takers, n_moved = tree.nodes[first_node].column, first_node, 0, 0
    own = bins[feature]
    while index >= 0:
        node, levels = tree.nodes[index], tree.levels[index]
        for place in range(scratch.spans[index, 0], scratch.spans[index, 1]):
            row = scratch.rows[place]
            if scratch.borrowed[row] == _NO_DONOR:
                at = np.uint64(n_takers)
                pick = at + random_below(stream, n_takers, len(donors) - n_takers)
                donors[at], donors[pick] = donors[pick], donors[at]
                scratch.borrowed[row], scratch.takers[at] = own[donors[at]], row
                n_takers += 1
            borrowed = scratch.borrowed[row]
            if borrowed == _DIVERTED:
                continue
            is_left = goes_left(node, levels, np.uint8(borrowed))
            if is_left != (place < scratch.spans[node.left, 1]):
                leaf = _descend(
                    bins, tree, node.left + 1 - is_left, row, feature, np.uint8(borrowed)
                )
                scratch.moved[n_moved, 0], scratch.moved[n_moved, 1] = row, leaf
                scratch.borrowed[row] = _DIVERTED
                n_moved += 1
        index = scratch.next_node[index]
    for place in range(n_takers):
        scratch.borrowed[scratch.takers[place]] = _NO_DONOR
    return n_moved


@inlined
def _descend(
    bins: NDArray[np.uint8], tree: Tree, index: int, row: int, feature: int, borrowed: int
) -> int:
    while tree.nodes[np.uint32(index)].column != LEAF:
        node = tree.nodes[np.uint32(index)]
        own = bins[np.uint32(node.column), row]
        value = borrowed if node.column == feature else own
        index = node.left + 1 - goes_left(node, tree.levels[np.uint32(index)], value)
    return index
