"""Growing the top of one tree of every forest, in steps that split one node in each lane."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compiler import LANES, inlined, kernel, signed, unsigned
from .._compiler.intrinsics import unchecked_slice
from ..arrays import Indices, Int64s, UInt32s
from ..criterion import NO_GAIN, SplitInfo, y_sum_of
from ..features import BinnedFeatures
from ..job import IMPURITY, NO_LANES, Job, Strategy
from ..response import Responses
from ..sampling import Candidates, bag_of, draw_candidates, start_candidates
from ..tree import (
    FIRST_OWN_CANDIDATE_SET,
    Node,
    Tree,
    add_children,
    add_leaf,
    allocate_trees,
    load_rows,
    set_split,
    tree_at,
)
from . import bitsets
from .lanes import (
    Lanes,
    allocate_lanes,
    assign_lane,
    copy_left_categories,
    gain_unit,
    min_reliable_gain,
    put_node_in_lane,
    quantize,
    vectors_per_pass,
)
from .sorted_scans import NO_ROW_ORDER, RowOrder, sort_rows
from .split_buckets import BucketScratch, allocate_bucket_search, search_buckets
from .split_sorted import SortedScratch, allocate_sorted, search_sorted, start_sorted


class LaneInputs(NamedTuple):
    """What the lanes read besides the rest of the job."""

    quantized_y: NDArray[np.signedinteger]  # (forests, rows)
    row_order: RowOrder


class Stacks(NamedTuple):
    """Each forest's nodes that wait for a lane. The one in its lane lies just above its stack."""

    heights: Int64s  # (forests,)
    node_ids: UInt32s  # (forests, levels)
    members: Int64s  # (forests, levels, words): each node's bitset.


class LaneWorkspace(NamedTuple):
    """All that the lanes write to. A job has only one of the last two."""

    tops: Tree  # One for each forest.
    stacks: Stacks
    samples: bitsets.Samples
    lanes: Lanes
    sorted: SortedScratch | None
    buckets: BucketScratch | None


def make_lane_inputs(
    features: BinnedFeatures, shadow_rows: Indices | None, responses: Responses, strategy: Strategy
) -> LaneInputs:
    """Prepare what all the tasks of a job can share."""
    if strategy.min_lane_rows == NO_LANES:
        return LaneInputs(responses.y[:, :0], NO_ROW_ORDER)
    order = sort_rows(features, shadow_rows) if strategy.sorts_rows else NO_ROW_ORDER
    return LaneInputs(quantize(responses.y, responses.encoding, strategy.sorts_rows), order)


def allocate_lane_workspace(job: Job, counts: UInt32s) -> LaneWorkspace | None:
    """Make room for the lanes, if the job uses them. `counts` will hold the bags."""
    strategy, (n_forests, n_rows) = job.strategy, job.y.shape
    if strategy.min_lane_rows == NO_LANES:
        return None
    samples = bitsets.allocate_samples(job, counts)
    n_levels = min(n_rows // max(strategy.min_lane_rows, 1), strategy.max_stack_height) + 2
    stacks = Stacks(
        np.zeros(n_forests, np.int64),
        np.empty((n_forests, n_levels), np.uint32),
        np.empty((n_forests, n_levels, len(samples.rows) // bitsets.WORD), np.int64),
    )
    tops = allocate_trees(job, n_forests, strategy.max_lane_splits)
    lanes = allocate_lanes(job, samples)
    sorted_scratch = allocate_sorted(job, samples, lanes) if strategy.sorts_rows else None
    bucket_scratch = None if strategy.sorts_rows else allocate_bucket_search(job, samples, lanes)
    return LaneWorkspace(tops, stacks, samples, lanes, sorted_scratch, bucket_scratch)


@inlined
def grow_tops(job: Job, seed: int, candidates: Candidates, work: LaneWorkspace) -> bool:
    """Split the large nodes of every forest's tree, or return False if the counts are too high."""
    if not bitsets.number_samples(work.samples):
        return False
    start_sorted(job, work.sorted)
    for forest in range(len(job.y)):
        _push_root(job, forest, work)
    n_assigned, n_started, multiple = 0, 0, LANES * vectors_per_pass(job)
    for candidate_set in range(FIRST_OWN_CANDIDATE_SET):
        n_assigned, n_started = _assign_lanes(job, n_assigned, n_started, work)
        if n_assigned == 0:
            break
        # Forests that would leave a pass half empty wait for a later step.
        n_lanes = n_assigned if n_assigned < multiple else n_assigned & -multiple
        if _count_waiting_rows(n_lanes, work) < job.strategy.min_step_rows:
            _leave_lanes(job, n_lanes, work)
            continue
        _pop_nodes_into_lanes(n_lanes, candidate_set, work)
        start_candidates(seed, candidate_set, candidates)
        draw_candidates(job.columns, job.settings.mtry, candidates)
        # The one without scratch space does nothing.
        search_sorted(job, candidates, n_lanes, work.sorted)
        search_buckets(job, candidates, n_lanes, work.buckets)
        for lane in range(n_lanes):
            _split_lane(job, lane, candidates, work)
    return True


@inlined
def take_over_top(job: Job, forest: int, tree: Tree, work: LaneWorkspace) -> tuple[Tree, bool]:
    """Move a forest's top into `tree`, which has room for the rest.

    Returns the tree, and whether it is done, so that its rows need not be loaded.
    """
    top, is_done = tree_at(work.tops, forest), job.settings.measure == IMPURITY
    tree.n_nodes[0] = top.n_nodes[0]
    for node_id in range(top.n_nodes[0]):
        tree.nodes[node_id] = top.nodes[node_id]
        is_done &= not top.nodes[node_id].is_open
    if len(top.left_categories):
        for node_id in range(top.n_nodes[0]):
            for byte in range(top.left_categories.shape[1]):
                tree.left_categories[node_id, byte] = top.left_categories[node_id, byte]
    nodes, categories = tree.nodes, tree.left_categories
    return Tree(nodes, tree.n_nodes, categories, top.rows, tree.packed_sums, tree.y), is_done


@inlined
def _assign_lanes(
    job: Job, n_assigned: int, n_started: int, work: LaneWorkspace
) -> tuple[int, int]:
    """Refill the lanes of forests with an empty stack: with new forests, else from the last lane.

    Takes and returns the number of lanes in use, and of forests that have had one.
    """
    heights, forests, lane = work.stacks.heights, work.lanes.forests, 0
    while lane < n_assigned or (lane < len(forests) and n_started < len(heights)):
        if lane < n_assigned and heights[forests[unsigned(lane)]]:
            lane += 1
            continue
        if n_started < len(heights):
            forest, n_started, n_assigned = n_started, n_started + 1, max(n_assigned, lane + 1)
        else:
            n_assigned -= 1
            forest = signed(forests[unsigned(n_assigned)])
        forests[unsigned(lane)] = forest
        if heights[unsigned(forest)]:
            assign_lane(job, forest, lane, work.samples, work.lanes)
    return n_assigned, n_started


@inlined
def _count_waiting_rows(n_lanes: int, work: LaneWorkspace) -> int:
    """Add up the rows of the nodes that are next in the lanes."""
    stacks, n_rows = work.stacks, 0
    for lane in range(n_lanes):
        forest = work.lanes.forests[lane]
        node_id = stacks.node_ids[forest, unsigned(stacks.heights[forest] - 1)]
        node = work.tops.nodes[forest, node_id]
        n_rows += signed(node.stop - node.start)
    return n_rows


@inlined
def _leave_lanes(job: Job, n_lanes: int, work: LaneWorkspace) -> None:
    """Leave those nodes to the plain grower."""
    stacks = work.stacks
    for lane in range(n_lanes):
        forest = signed(work.lanes.forests[lane])
        stacks.heights[forest] -= 1
        tree, level = tree_at(work.tops, forest), unsigned(stacks.heights[forest])
        node = tree.nodes[stacks.node_ids[forest, level]]
        _list_rows(job, forest, tree, node, stacks.members[forest, level], work)


@inlined
def _pop_nodes_into_lanes(n_lanes: int, candidate_set: int, work: LaneWorkspace) -> None:
    stacks, lanes = work.stacks, work.lanes
    for lane in range(n_lanes):
        forest = lanes.forests[lane]
        stacks.heights[forest] -= 1
        level = unsigned(stacks.heights[forest])
        node = work.tops.nodes[forest, stacks.node_ids[forest, level]]
        node.candidate_set = candidate_set
        put_node_in_lane(stacks.members[forest, level], node.size, lane, work.samples, lanes)
    for idle in range(n_lanes, min(n_lanes + LANES, len(lanes.sizes))):
        lanes.sizes[idle] = 0


@inlined
def _split_lane(job: Job, lane: int, candidates: Candidates, work: LaneWorkspace) -> None:
    """Make the best split of a lane's node."""
    stacks, lanes, forest = work.stacks, work.lanes, signed(work.lanes.forests[lane])
    tree, level = tree_at(work.tops, forest), unsigned(stacks.heights[forest])
    node_id = signed(stacks.node_ids[forest, level])
    node = tree.nodes[unsigned(node_id)]
    if lanes.gains[lane] == NO_GAIN and job.settings.measure == IMPURITY:
        node.is_open = False  # No candidate varies in it.
    elif lanes.gains[lane] < min_reliable_gain(node.size, job):
        # It stays open, and the plain grower searches the same candidates again.
        _list_rows(job, forest, tree, node, stacks.members[forest, level], work)
    else:
        gain = lanes.gains[lane] * gain_unit(node.size, job.encoding)
        best = SplitInfo(gain, signed(lanes.scans[lane]), signed(lanes.positions[lane]))
        set_split(job, node, best, candidates)
        if node.is_category:
            copy_left_categories(lanes, lane, tree.left_categories[node_id])
        _push_children(job, forest, tree, node_id, work)


@inlined
def _push_root(job: Job, forest: int, work: LaneWorkspace) -> None:
    tree, members = tree_at(work.tops, forest), work.stacks.members[forest, 0]
    samples, bag = work.samples, bag_of(forest, len(work.samples.counts))
    n_rows = bitsets.fill_with_bag(members, bag, samples)
    tree.n_nodes[0] = work.stacks.heights[forest] = 0
    add_leaf(tree, 0, n_rows, bitsets.add_up_counts(members, bag, samples))
    _push(job, forest, tree, 0, 0, job.strategy.min_lane_rows, work)


@inlined
def _push_children(job: Job, forest: int, tree: Tree, node_id: int, work: LaneWorkspace) -> None:
    """Replace the node just above the stack, which has its split, with its children.

    The node's bitset becomes the right child's, and the left child's goes one level above it.
    """
    samples, stacks, node = work.samples, work.stacks, tree.nodes[unsigned(node_id)]
    level, min_rows = stacks.heights[forest], job.strategy.min_lane_rows
    left = stacks.members[forest, unsigned(level + 1)]
    bins = samples.bins[bitsets.cache_bins(job.columns, signed(node.column), samples)]
    right = unchecked_slice(stacks.members[forest, unsigned(level)], 0, bitsets.n_words(samples))
    n_bins = signed(job.columns.n_bins[node.column])
    n_left_rows = bitsets.move_left(tree, node_id, n_bins, bins, right, left)
    left_size = bitsets.add_up_counts(left, bag_of(forest, len(samples.counts)), samples)
    add_children(tree, node, n_left_rows, left_size)
    if level + 2 >= stacks.node_ids.shape[1]:  # There is room only for the larger child.
        min_rows = max(min_rows, signed(node.stop - node.start) // 2 + 1)
    for side in range(2):
        _push(job, forest, tree, node.left + 1 - side, level + side, min_rows, work)


@inlined
def _push(
    job: Job, forest: int, tree: Tree, node_id: int, level: int, min_rows: int, work: LaneWorkspace
) -> None:
    """Push a new node, whose bitset lies at `level`, or else leave it to the plain grower."""
    samples, stacks, at = work.samples, work.stacks, unsigned(forest)
    node, members = tree.nodes[unsigned(node_id)], stacks.members[at, unsigned(level)]
    is_large, height = node.size > job.settings.min_node_size, stacks.heights[at]
    node.is_open = is_large and not bitsets.is_pure(job.y[at], members, samples)
    has_room = tree.n_nodes[0] + 2 * (height + 1) <= len(tree.nodes)  # For the stack's children.
    if node.is_open and has_room and signed(node.stop - node.start) >= min_rows:
        stacks.node_ids[at, unsigned(height)], stacks.heights[at] = node_id, height + 1
        if height < level:
            for word in range(bitsets.n_words(samples)):
                stacks.members[at, unsigned(height), word] = members[word]
    elif node.is_open or job.settings.measure != IMPURITY:
        _list_rows(job, forest, tree, node, members, work)


@kernel
def _list_rows(
    job: Job, forest: int, tree: Tree, node: Node, members: Int64s, work: LaneWorkspace
) -> None:
    """Give a node what the plain searches need: its loaded rows, and its exact sum of y."""
    rows, counts = tree.rows[node.start : node.stop], work.samples.row_counts
    bitsets.list_rows(members, work.samples, rows)
    packed_sum = load_rows(job, forest, counts[bag_of(forest, len(counts))], rows, tree)
    node.y_sum = y_sum_of(packed_sum, job.encoding)
