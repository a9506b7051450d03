"""The compiled entry point: grow a block of trees and report on each."""

import numpy as np
from numpy.typing import NDArray

from .draws import draw_bag
from .growth import grow_alone
from .jit import entry_point, glue, inlined
from .job import IMPURITY, Job
from .lanes.growth import grow_together
from .lanes.places import number_places
from .lanes.workspace import LaneWorkspace
from .records import record
from .references import by_reference
from .scoring import score_tree
from .tree import plant, tree_in, weigh
from .workspace import LEAF, Records, Tree, Workspace


@entry_point
def grow_block(
    job: Job,
    seeds: NDArray[np.uint64],
    work: Workspace,
    shared: LaneWorkspace | None,
    records: Records,
) -> None:
    """Grow one tree of every forest from each seed.

    The code for a part of a workspace that is None is not compiled.
    """
    the_job, the_work = by_reference(job), by_reference(work)
    the_shared, the_records = by_reference(shared), by_reference(records)
    n_slots = len(work.trees.nodes)
    for seed in seeds:
        for first in range(0, len(job.codes), n_slots):
            for line in range(first, min(first + n_slots, len(job.lottery.guide))):
                draw_bag(the_job.lottery, line, seed, work.bags[line - first])
            is_started = False
            if shared is not None:
                is_started = number_places(the_shared.places)
                if is_started:
                    grow_together(the_job, seed, the_work, the_shared)
            for slot in range(n_slots):
                _finish(the_job, first + slot, seed, slot, is_started, the_work, the_records)


@glue
def _finish(
    job: Job,
    forest: int,
    seed: np.uint64,
    slot: int,
    is_started: bool,
    work: Workspace,
    records: Records,
) -> None:
    """Grow what the lanes have left of one tree, and report on it."""
    tree, is_scored = tree_in(work.trees, slot), job.settings.measure != IMPURITY
    if is_scored or not is_started or _has_open_node(tree):
        codes, draws = job.codes[forest], work.bags[min(slot, len(work.bags) - 1)]
        total = weigh(tree, work.all_rows, codes, draws, job.encoding)
        if not is_started:
            plant(tree, total, job.encoding, job.settings.min_node_size)
        grow_alone(job, seed, tree, work)
    if is_scored:
        score_tree(job, forest, seed, tree, work.spare_rows, work.scoring, records)
    else:
        _credit_splits(job, forest, tree, records)


@inlined
def _has_open_node(tree: Tree) -> bool:
    is_open = False
    for index in range(tree.n_nodes[0]):
        is_open |= tree.nodes[index].is_open
    return is_open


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
