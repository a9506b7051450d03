"""The compiled entry point, and the loop that grows one tree."""

from typing import NamedTuple

import numpy as np

from ._compiler import by_reference, entry_point, inlined, signed
from .arrays import Floats, UInt32s, UInt64s
from .batched.grower import LaneWorkspace, allocate_lane_workspace, grow_tops, take_over_top
from .criterion import NO_GAIN, SplitInfo
from .importance import Updates, report_impurity
from .job import IMPURITY, PREDICTIONS, Job
from .permutation_importance import PermutationScratch, allocate_permutation, report_permutations
from .predict import PredictScratch, allocate_predict, predict_held_out, report_predictions
from .response import MAX_ROWS
from .sampling import (
    Candidates,
    allocate_candidates,
    bag_of,
    draw_bag,
    draw_candidates,
    start_candidates,
)
from .small_bins import start_shared_bins
from .split_histogram import HistogramScratch, allocate_histogram, search_scans
from .split_small import MAX_SMALL_SIZE, SmallScratch, allocate_small, search_small
from .tree import (
    FIRST_OWN_CANDIDATE_SET,
    Tree,
    allocate_trees,
    init_root,
    load_rows,
    set_split,
    split_node,
    tree_at,
)


class Workspace(NamedTuple):
    """What every job writes to."""

    trees: Tree  # One that the forests use in turn, or one each for a caller that wants them.
    counts: UInt32s  # (bags, rows): how often the bootstrap drew each row.
    chance_sums: Floats  # For `draw_bag`.
    all_rows: UInt32s  # 0, 1, 2, ...
    spare_rows: UInt32s
    candidates: Candidates
    histogram: HistogramScratch
    small: SmallScratch


Workspaces = tuple[
    Workspace, LaneWorkspace | None, PredictScratch | None, PermutationScratch | None
]


def allocate_workspaces(job: Job, n_trees: int = 1) -> Workspaces:
    """Make all that `grow_trees` writes to, but for the updates."""
    n_columns, n_rows = len(job.columns.bins), job.y.shape[1]
    work = Workspace(
        allocate_trees(job, n_trees, MAX_ROWS),
        np.empty((len(job.sampler.guide), n_rows), np.uint32),
        np.empty(2 * len(job.sampler.rows)),
        np.arange(n_rows, dtype=np.uint32),
        np.empty(n_rows, np.uint32),
        allocate_candidates(n_columns, job.settings.mtry),
        allocate_histogram(job),
        allocate_small(job),
    )
    lane_work = allocate_lane_workspace(job, work.counts)
    if job.settings.measure == IMPURITY:
        return work, lane_work, None, None
    predicted = allocate_predict(job)
    permuted = None if job.settings.measure == PREDICTIONS else allocate_permutation(job, predicted)
    return work, lane_work, predicted, permuted


@entry_point
def grow_trees(
    job: Job,
    seeds: UInt64s,
    work: Workspace,
    lane_work: LaneWorkspace | None,
    predicted: PredictScratch | None,
    permuted: PermutationScratch | None,
    updates: Updates,
) -> None:
    """Grow one tree of every forest from each seed, and append to `updates` what the job measures.

    The code that would use a workspace is not compiled if that is None.
    """
    job, work, updates = by_reference(job), by_reference(work), by_reference(updates)
    references = by_reference(lane_work), by_reference(predicted), by_reference(permuted)
    for seed in seeds:
        _grow_from_seed(job, seed, work, references[0], references[1], references[2], updates)


@inlined
def _grow_from_seed(
    job: Job,
    seed: int,
    work: Workspace,
    lane_work: LaneWorkspace | None,
    predicted: PredictScratch | None,
    permuted: PermutationScratch | None,
    updates: Updates,
) -> None:
    """Draw the bags, then grow and measure each forest's tree."""
    for bag in range(len(work.counts)):
        draw_bag(job.sampler, bag, seed, work.counts[bag], work.chance_sums)
    start_shared_bins(work.counts, work.small.bins)
    # A shortcut, which a first reading can skip: the large nodes of all forests, split together.
    has_tops = False
    if lane_work is not None:
        has_tops = grow_tops(job, seed, work.candidates, lane_work)
    for forest in range(len(job.y)):
        tree, is_done = tree_at(work.trees, forest if len(work.trees.nodes) > 1 else 0), False
        if lane_work is not None and has_tops:
            tree, is_done = take_over_top(job, forest, tree, lane_work)
        if not is_done:
            counts = work.counts[bag_of(forest, len(work.counts))]
            packed_sum = load_rows(job, forest, counts, work.all_rows, tree)
            if not has_tops:
                init_root(job, tree, packed_sum)
            _split_open_nodes(job, seed, tree, work)
        if predicted is None:
            report_impurity(job, forest, tree, updates)
            continue
        predict_held_out(job, seed, tree, work.spare_rows, predicted)
        if permuted is None:
            report_predictions(forest, tree, predicted, updates)
        else:
            report_permutations(job, forest, seed, tree, permuted, updates)


@inlined
def _split_open_nodes(job: Job, seed: int, tree: Tree, work: Workspace) -> None:
    """Grow a tree to its end. New children are appended, so the loop reaches them too."""
    node_id, next_set = 0, FIRST_OWN_CANDIDATE_SET
    while node_id < tree.n_nodes[0]:
        node = tree.nodes[node_id]
        if node.is_open:
            if node.candidate_set == FIRST_OWN_CANDIDATE_SET:  # Else the lanes gave it one.
                node.candidate_set, next_set = next_set, next_set + 1
            start_candidates(seed, signed(node.candidate_set), work.candidates)
            best = _find_best_split(job, tree, node_id, work)
            if best.gain >= 0:
                set_split(job, node, best, work.candidates)
                split_node(job, tree, node_id, work.spare_rows)
        node_id += 1


@inlined
def _find_best_split(job: Job, tree: Tree, node_id: int, work: Workspace) -> SplitInfo:
    node, candidates, progress = tree.nodes[node_id], work.candidates, work.candidates.progress[0]
    if node.stop - node.start <= job.strategy.max_small_rows and node.size <= MAX_SMALL_SIZE:
        best = search_small(job, tree, node, candidates, work.small)
    else:
        draw_candidates(job.columns, job.settings.mtry, candidates)
        scans = candidates.numeric_scans[: progress.n_numeric_scans]
        best = SplitInfo(NO_GAIN, 0, 0)
        best = search_scans(job, tree, node_id, candidates, scans, best, work.histogram)
    if progress.n_category_scans:
        scans = candidates.category_scans[: progress.n_category_scans]
        best = search_scans(job, tree, node_id, candidates, scans, best, work.histogram)
    return best
