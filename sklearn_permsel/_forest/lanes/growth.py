"""Growing a tree of every forest together. The k-th node of each gets the same candidates."""

import numpy as np
from numpy.typing import NDArray

from ..criterion import Best
from ..draws import draw_more, start_draw
from ..growth import challenge_with_categories
from ..jit import glue, inlined, kernel, signed
from ..job import IMPURITY, Job
from ..simd import LANES, WIDE_LANES
from ..tree import FIRST_LONE_TURN, make_cut, tree_in
from ..workspace import Tree, Workspace
from .drawn_order import find_entries
from .lines import forget_lines
from .places import number_places
from .search_cells import search_cells
from .search_sorted import search_sorted
from .seats import change_seats, gain_unit, least_sure_gain, seat_vector, show_node
from .stacks import list_rows, push_root, split_top
from .workspace import CELL_DRAWS, LaneWorkspace


@glue
def grow_together(job: Job, seed: np.uint64, work: Workspace, shared: LaneWorkspace) -> None:
    """Split the large nodes of all slots."""
    places, lanes = shared.places, shared.lanes
    forget_lines(shared.lines)
    find_entries(job.order, places, shared.sorted)
    n_trees, unit = _push_roots(job, work, shared), WIDE_LANES if job.routing.sorts_rows else LANES
    for turn in range(FIRST_LONE_TURN):
        n_trees = _close_gaps(n_trees, shared)
        if n_trees == 0:
            break
        # Trees that would leave a vector half empty wait for a later turn.
        n_lanes = n_trees if n_trees < unit else n_trees & -unit
        _show_next_nodes(work.trees, n_lanes, shared)
        candidates = work.candidates
        start_draw(seed, turn, candidates)
        draw_more(job.columns, job.settings.mtry, candidates)
        # Only one of the two has its scratch space.
        search_sorted(job.columns, job.order, candidates, n_lanes, places, lanes, shared.lines, shared.sorted)
        search_cells(job.columns, candidates, n_lanes, places, lanes, shared.lines, shared.cells)
        for lane in range(n_lanes):
            _split_lane(job, lane, turn, work, shared)


@inlined
def _push_roots(job: Job, work: Workspace, shared: LaneWorkspace) -> int:
    n_slots = len(work.trees.nodes)
    for slot in range(n_slots):
        push_root(job, tree_in(work.trees, slot), slot, shared.places, shared.stacks)
        shared.lanes.slots[slot] = slot
    for vector in range((n_slots + LANES - 1) // LANES):
        seat_vector(job, vector, shared.places, shared.lanes)
    return n_slots


@inlined
def _close_gaps(n_trees: int, shared: LaneWorkspace) -> int:
    """Move the last trees into the lanes of finished ones; return how many are unfinished."""
    heights, slots = shared.stacks.heights, shared.lanes.slots
    for lane in range(n_trees - 1, -1, -1):
        if heights[np.uint32(slots[np.uint64(lane)])] == 0:
            n_trees -= 1
            if lane < n_trees:
                change_seats(n_trees, lane, shared.places, shared.lanes)
    return n_trees


@inlined
def _show_next_nodes(trees: Tree, n_lanes: int, shared: LaneWorkspace) -> None:
    """Pop each tree's next node into its lane."""
    stacks, lanes = shared.stacks, shared.lanes
    for lane in range(n_lanes):
        slot = np.uint32(lanes.slots[lane])
        stacks.heights[slot] -= 1
        height = np.uint64(stacks.heights[slot])
        draws = trees.nodes[slot, stacks.nodes[slot, height]].total
        show_node(stacks.members[slot, height], draws, lane, shared.places, lanes)
    for idle in range(n_lanes, min(n_lanes + LANES, len(lanes.draws))):
        lanes.draws[idle] = 0


@glue
def _split_lane(job: Job, lane: int, turn: int, work: Workspace, shared: LaneWorkspace) -> None:
    places, stacks, lanes = shared.places, shared.stacks, shared.lanes
    slot = signed(np.uint32(lanes.slots[lane]))
    tree, height = tree_in(work.trees, slot), np.uint64(stacks.heights[slot])
    index, members = signed(stacks.nodes[slot, height]), stacks.members[slot, height]
    node = tree.nodes[np.uint64(index)]
    unit, least = gain_unit(node.total, job.encoding), least_sure_gain(node.total, job.encoding)
    node.turn, best = turn, Best(lanes.gains[lane] * unit, lanes.ways[lane] * 256 + lanes.cuts[lane])
    if best.gain < least * unit or work.candidates.progress[0].n_categories:
        list_rows(job, tree, slot, node, members, places)
        best = challenge_with_categories(job, tree, index, best, work)
    # Otherwise the node stays open, and the tree searches the same candidates again, alone.
    if best.gain >= least * unit:
        make_cut(job.columns, job.encoding, tree, node, best, work.candidates.columns)
        split_top(job, tree, slot, index, places, stacks)
