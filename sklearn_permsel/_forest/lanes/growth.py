"""Growing a tree of every forest together. The nodes of one turn share their candidates."""

import numpy as np

from ..criterion import Best
from ..draws import draw_more, start_draw
from ..growth import challenge_with_categories
from ..jit import inlined, signed
from ..job import Job
from ..simd import LANES, WIDE_LANES
from ..tree import FIRST_LONE_TURN, make_cut, tree_in
from ..workspace import Tree, Workspace
from .drawn_order import find_entries
from .lines import forget_lines
from .places import number_places
from .search_cells import search_cells
from .search_sorted import search_sorted
from .seats import gain_unit, least_sure_gain, seat, show_node
from .stacks import list_rows, push_root, split_top
from .workspace import Lanes, LaneWorkspace, Places, Stacks


@inlined
def grow_together(job: Job, seed: np.uint64, work: Workspace, shared: LaneWorkspace) -> bool:
    """Split the large nodes of all slots. Return False if the bags are too heavy to start."""
    places, lanes = shared.places, shared.lanes
    if not number_places(places):
        return False
    forget_lines(shared.lines)
    find_entries(job.order, places, shared.sorted)
    n_slots, unit = len(work.trees.nodes), WIDE_LANES if job.routing.sorts_rows else LANES
    for slot in range(n_slots):
        push_root(job, tree_in(work.trees, slot), slot, places, shared.stacks)
    n_seated = n_called = signed(0)
    for turn in range(FIRST_LONE_TURN):
        n_seated, n_called = _fill_seats(job, n_seated, n_called, places, shared.stacks, lanes)
        if n_seated == 0:
            break
        # Trees that would leave a vector half empty wait for a later turn.
        n_lanes = n_seated if n_seated < unit else n_seated & -unit
        _show_next_nodes(work.trees, n_lanes, shared)
        candidates = work.candidates
        start_draw(seed, turn, candidates)
        draw_more(job.columns, job.settings.mtry, candidates)
        # Only one of the two has its scratch space.
        search_sorted(job.columns, job.order, candidates, n_lanes, shared, shared.sorted)
        search_cells(job.columns, candidates, n_lanes, shared, shared.cells)
        for lane in range(n_lanes):
            _split_lane(job, lane, turn, work, shared)
    return True


@inlined
def _fill_seats(
    job: Job, n_seated: int, n_called: int, places: Places, stacks: Stacks, lanes: Lanes
) -> tuple[int, int]:
    """Give each free lane to the next tree in the queue, or else to the last seated one."""
    heights, slots, lane = stacks.heights, lanes.slots, signed(0)
    while lane < n_seated or (lane < len(slots) and n_called < len(heights)):
        if lane < n_seated and heights[slots[np.uint64(lane)]]:
            lane += 1
            continue
        if n_called < len(heights):
            slot, n_called, n_seated = n_called, n_called + 1, max(n_seated, lane + 1)
        else:
            n_seated -= 1
            slot = signed(slots[np.uint64(n_seated)])
        slots[np.uint64(lane)] = slot
        if heights[np.uint64(slot)]:
            seat(job, slot, lane, places, lanes)
    return n_seated, n_called


@inlined
def _show_next_nodes(trees: Tree, n_lanes: int, shared: LaneWorkspace) -> None:
    """Pop each tree's next node into its lane."""
    stacks, lanes = shared.stacks, shared.lanes
    for lane in range(n_lanes):
        slot = lanes.slots[lane]
        stacks.heights[slot] -= 1
        height = np.uint64(stacks.heights[slot])
        draws = trees.nodes[slot, stacks.nodes[slot, height]].total
        show_node(stacks.members[slot, height], draws, lane, shared.places, lanes)
    for idle in range(n_lanes, min(n_lanes + LANES, len(lanes.draws))):
        lanes.draws[idle] = 0


@inlined
def _split_lane(job: Job, lane: int, turn: int, work: Workspace, shared: LaneWorkspace) -> None:
    places, stacks, lanes = shared.places, shared.stacks, shared.lanes
    slot = signed(lanes.slots[lane])
    tree, height = tree_in(work.trees, slot), np.uint64(stacks.heights[slot])
    index, members = signed(stacks.nodes[slot, height]), stacks.members[slot, height]
    node = tree.nodes[np.uint64(index)]
    unit, least = gain_unit(node.total, job.encoding), least_sure_gain(node.total, job)
    best = Best(lanes.gains[lane] * unit, lanes.ways[lane] * 256 + lanes.cuts[lane])
    node.turn = turn
    if best.gain < least * unit or work.candidates.progress[0].n_categories:
        list_rows(job, tree, slot, node, members, places)
        best = challenge_with_categories(job, tree, index, best, work)
    # Otherwise the node stays open, and the tree searches the same candidates again, alone.
    if best.gain >= least * unit:
        make_cut(job.columns, job.encoding, tree, node, best, work.candidates.columns)
        split_top(job, tree, slot, index, places, stacks)
