"""Growing trees: each open node goes to one of the three searches, and is then split."""

import numpy as np
from numpy.typing import NDArray

from .criterion import NO_GAIN, Best, centre, draws_in
from .drawn_order import reset_drawn_order
from .draws import draw_more, start_draw
from .jit import glue, inlined, signed
from .job import Job
from .search_histogram import search_histograms
from .search_lanes import clear_lanes, search_lanes
from .search_pairs import MAX_PAIR_DRAWS, search_pairs
from .simd import LANES, WIDE_LANES
from .tree import split, tree_in
from .workspace import Tree, Workspace

_FIRST_LONE_TURN = 2**31


@glue
def grow_together(job: Job, seed: np.uint64, work: Workspace) -> None:
    """Split the large nodes of all slots. The k-th of each tree get the same candidates."""
    lanes, n_rows = work.lanes, 0
    for row in range(len(work.bag.in_any_tree)):
        work.bag.rows[n_rows] = row
        n_rows += work.bag.in_any_tree[row]
    rows = work.bag.rows[:n_rows]
    reset_drawn_order(job.order, work.bag.in_any_tree, work.drawn_order)
    for slot in range(len(work.trees.nodes)):
        lanes.cursors[slot] = 0

    for turn in range(n_rows):
        n_lanes = _fill_lanes(job, rows, work)
        if n_lanes == 0:
            break
        start_draw(seed, turn, work.candidates)
        draw_more(job.columns, job.settings.mtry, work.candidates)
        search_lanes(
            job.columns,
            job.order,
            work.drawn_order,
            rows,
            work.candidates,
            n_lanes,
            lanes,
            work.tables,
            work.screen,
        )
        for lane in range(n_lanes):
            slot = lanes.slots[lane]
            best = Best(lanes.gains[lane] * lanes.units[lane], signed(lanes.choices[lane]))
            _settle(job, tree_in(work.trees, slot), lanes.cursors[slot], turn, best, work)


@inlined
def _fill_lanes(job: Job, rows: NDArray[np.uint32], work: Workspace) -> int:
    """Give a lane to the next large open node of each tree; return the number of lanes."""
    lanes, lane = work.lanes, 0
    for slot in range(len(work.trees.nodes)):
        tree = tree_in(work.trees, slot)
        lanes.cursors[slot] = _next_large_node(tree, lanes.cursors[slot], job.routing.min_lane_rows)
        if lanes.cursors[slot] == tree.n_nodes[0]:
            continue
        if lane % WIDE_LANES == 0:
            clear_lanes(lanes, work.tables, lane // WIDE_LANES, rows)
        node, table = tree.nodes[lanes.cursors[slot]], work.tables.centred[lane // LANES]
        lines, totals = tree.rows[node.start : node.stop], work.histogram.totals
        lanes.units[lane], lanes.ceilings[lane] = centre(
            tree, node, job.encoding, totals, table, lines, lane % LANES, LANES, 30
        )
        lanes.slots[lane], lanes.draws[lane] = slot, draws_in(node.total, job.encoding)
        lane += 1
    return lane


@inlined
def _next_large_node(tree: Tree, first: int, min_rows: int) -> int:
    for index in range(signed(first), tree.n_nodes[0]):
        node = tree.nodes[np.uint64(index)]
        if node.is_open & (signed(node.stop - node.start) >= min_rows):
            return index
    return tree.n_nodes[0]


@glue
def grow_alone(job: Job, seed: np.uint64, tree: Tree, work: Workspace) -> None:
    """Split whatever is still open in one tree."""
    candidates, index = work.candidates, 0
    while index < tree.n_nodes[0]:
        node = tree.nodes[index]
        if node.is_open:
            start_draw(seed, _FIRST_LONE_TURN + index, candidates)
            is_small = node.stop - node.start <= job.routing.max_pair_rows
            if is_small and draws_in(node.total, job.encoding) <= MAX_PAIR_DRAWS:
                totals = work.histogram.totals
                best = search_pairs(
                    job.columns, job.encoding, tree, node, candidates, totals, work.pairs
                )
            else:
                draw_more(job.columns, job.settings.mtry, candidates)
                ways = candidates.ways[: candidates.progress[0].n_ways]
                best = _search_histograms(job, tree, index, ways, Best(NO_GAIN, signed(0)), work)
            _settle(job, tree, index, _FIRST_LONE_TURN + index, best, work)
        index += 1


@glue
def _settle(job: Job, tree: Tree, at: int, turn: int, best: Best, work: Workspace) -> None:
    """Let the categories challenge the best cut on a number, and split."""
    candidates, index = work.candidates, signed(at)
    if candidates.progress[0].n_categories:
        ways = candidates.categories[: candidates.progress[0].n_categories]
        best = _search_histograms(job, tree, index, ways, best, work)
    tree.nodes[index].turn = turn
    min_size, spare = job.settings.min_node_size, work.spare_rows
    split(job.columns, job.encoding, min_size, tree, index, best, candidates.columns, spare)


@glue
def _search_histograms(
    job: Job, tree: Tree, index: int, ways: NDArray[np.uint32], best: Best, work: Workspace
) -> Best:
    return search_histograms(
        job.columns, job.encoding, tree, index, work.candidates, ways, best, work.histogram
    )
