"""The compiled entry point: grow a block of trees and report on each."""

import numpy as np
from numpy.typing import NDArray

from .draws import draw_bag
from .growth import grow_alone
from .jit import NO, entry_point, inlined
from .job import Job
from .lanes.growth import grow_together
from .lanes.workspace import LaneWorkspace
from .records import record
from .references import by_reference
from .scoring import score_tree
from .tree import plant, tree_in, weigh
from .workspace import LEAF, Records, ScoringScratch, Tree, Workspace


@entry_point
def grow_block(
    job: Job,
    seeds: NDArray[np.uint64],
    work: Workspace,
    shared: LaneWorkspace | None,
    scoring: ScoringScratch | None,
    records: Records,
) -> None:
    """Grow one tree of every forest from each seed.

    The code that would use a workspace is not compiled if that is None.
    """
    job, work, records = by_reference(job), by_reference(work), by_reference(records)
    _grow(job, seeds, work, by_reference(shared), by_reference(scoring), records)


@inlined
def _grow(
    job: Job,
    seeds: NDArray[np.uint64],
    work: Workspace,
    shared: LaneWorkspace | None,
    scoring: ScoringScratch | None,
    records: Records,
) -> None:
    n_slots = len(work.trees.nodes)
    for seed in seeds:
        for first in range(0, len(job.codes), n_slots):
            for line in range(first, min(first + n_slots, len(job.lottery.guide))):
                draw_bag(job.lottery, line, seed, work.bags[line - first])
            is_started = NO
            if shared is not None:
                is_started = grow_together(job, seed, work, shared)
            for slot in range(n_slots):
                tree, forest = tree_in(work.trees, slot), first + slot
                if scoring is not None or not is_started or _has_open_node(tree):
                    draws = work.bags[min(slot, len(work.bags) - 1)]
                    _finish(job, forest, seed, tree, draws, is_started, work)
                if scoring is None:
                    _credit_splits(job, forest, tree, records)
                else:
                    score_tree(job, forest, seed, tree, work.spare_rows, scoring, records)


@inlined
def _finish(
    job: Job,
    forest: int,
    seed: np.uint64,
    tree: Tree,
    draws: NDArray[np.uint32],
    is_started: bool,
    work: Workspace,
) -> None:
    """Grow what the lanes have left of one tree."""
    total = weigh(tree, work.all_rows, job.codes[forest], draws, job.encoding)
    if not is_started:
        plant(tree, total, job.encoding, job.settings.min_node_size)
    grow_alone(job, seed, tree, work)


@inlined
def _has_open_node(tree: Tree) -> bool:
    for index in range(tree.n_nodes[0]):  # noqa: SIM110
        if tree.nodes[index].is_open:
            return True
    return False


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
