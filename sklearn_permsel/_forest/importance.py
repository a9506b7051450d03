"""The kernels' output, which is sparse updates to a table, and the importance by impurity."""

from typing import NamedTuple

import numpy as np

from ._compiler import inlined, unsigned
from .arrays import Floats, Int64s
from .job import Job
from .tree import LEAF, Tree


class Updates(NamedTuple):
    """Amounts to add to the job's table of totals, whose shapes `job.py` lists."""

    indices: Int64s  # Into the flattened table.
    amounts: Floats
    length: Int64s  # One element. Beyond the capacity, it only counts.


def allocate_updates(capacity: int) -> Updates:
    return Updates(np.empty(capacity, np.int64), np.empty(capacity), np.zeros(1, np.int64))


def allocate_table(size: int) -> Updates:
    """Make updates without indices, whose `amounts` are a whole table of totals."""
    return Updates(np.empty(0, np.int64), np.zeros(size), np.zeros(1, np.int64))


@inlined
def add_update(updates: Updates, index: int, amount: float) -> None:
    """Append one update, if there is room."""
    length = updates.length[0]
    if length < len(updates.indices):
        updates.indices[unsigned(length)], updates.amounts[unsigned(length)] = index, amount
    updates.length[0] = length + 1


@inlined
def report_impurity(job: Job, forest: int, tree: Tree, updates: Updates) -> None:
    """Credit each split's gain to its feature, or debit it if the split is on the shadow."""
    n_features, unit = job.columns.n_features, 1 / job.encoding.one
    for node_id in range(tree.n_nodes[0]):
        node = tree.nodes[node_id]
        if node.column != LEAF:
            is_shadow = node.column >= n_features
            feature, sign = node.column - is_shadow * n_features, 1 - 2 * is_shadow
            add_update(updates, forest * n_features + feature, node.gain * unit * unit * sign)
