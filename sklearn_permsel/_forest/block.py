"""The compiled entry point: grow a block of trees and report on each."""

import numpy as np
from numpy.typing import NDArray

from .draws import draw_bag
from .growth import grow_alone, grow_together
from .jit import entry_point, inlined
from .job import IMPURITY, Job
from .records import record
from .scoring import score_tree
from .tree import plant, tree_in
from .workspace import LEAF, Records, Tree, Workspace


@entry_point
def grow_block(job: Job, seeds: NDArray[np.uint64], work: Workspace, records: Records) -> None:
    """Grow one tree of every forest from each seed."""
    n_slots, n_rows = len(work.trees.nodes), 0
    for seed in seeds:
        for row in range(len(work.bag.in_any_tree)):
            work.bag.in_any_tree[row] = 0
        for first in range(0, len(job.codes), n_slots):
            for slot in range(n_slots):
                forest = first + slot
                if forest < len(job.lottery.guide):
                    n_rows = draw_bag(job.lottery, forest, seed, work.bag)
                tree, codes = tree_in(work.trees, slot), job.codes[forest]
                plant(tree, codes, job.encoding, work.bag, n_rows, job.settings.min_node_size)
            if len(job.order.spans):
                grow_together(job, seed, work)
            for slot in range(n_slots):
                tree = tree_in(work.trees, slot)
                grow_alone(job, seed, tree, work)
                if job.settings.measure == IMPURITY:
                    _credit_splits(job, first + slot, tree, records)
                else:
                    score_tree(
                        job, first + slot, seed, tree, work.spare_rows, work.scoring, records
                    )


@inlined
def _credit_splits(job: Job, forest: int, tree: Tree, records: Records) -> None:
    """Credit each split's gain to its feature, or debit it for a shadow."""
    n_features, unit = job.columns.n_features, 1 / job.encoding.full_value
    for index in range(tree.n_nodes[0]):
        node = tree.nodes[index]
        if node.column != LEAF:
            is_shadow = node.column >= n_features
            cell = forest * n_features + node.column - is_shadow * n_features
            record(records, cell, node.gain * unit * unit * (1 - 2 * is_shadow))
