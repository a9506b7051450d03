"""Growing one tree: each open node goes to one of two searches, and is split."""

import numpy as np
from numpy.typing import NDArray

from .criterion import NO_GAIN, Best, draws_in
from .draws import draw_more, start_draw
from .jit import inlined, signed
from .job import Job
from .search_histogram import search_histograms
from .search_small import MAX_SMALL_DRAWS, search_small
from .tree import make_cut, split_rows
from .workspace import Tree, Workspace


@inlined
def grow_alone(job: Job, seed: np.uint64, tree: Tree, work: Workspace) -> None:
    """Split whatever is still open in one tree."""
    candidates, index = work.candidates, signed(0)
    while index < tree.n_nodes[0]:
        node = tree.nodes[index]
        if node.is_open:
            start_draw(seed, signed(node.turn), candidates)
            is_small = node.stop - node.start <= job.routing.max_small_rows
            if is_small and draws_in(node.total, job.encoding) <= MAX_SMALL_DRAWS:
                best = search_small(job.columns, job.encoding, tree, node, candidates, work.small)
            else:
                draw_more(job.columns, job.settings.mtry, candidates)
                ways = candidates.ways[: candidates.progress[0].n_ways]
                best = _search_histograms(job, tree, index, ways, Best(NO_GAIN, signed(0)), work)
            best = challenge_with_categories(job, tree, index, best, work)
            if best.gain >= 0:
                make_cut(job.columns, job.encoding, tree, node, best, candidates.columns)
                min_size = job.settings.min_node_size
                split_rows(job.columns, job.encoding, min_size, tree, index, work.spare_rows)
        index += 1


@inlined
def challenge_with_categories(
    job: Job, tree: Tree, index: int, best: Best, work: Workspace
) -> Best:
    """Let the drawn categories challenge the best cut on a number."""
    candidates = work.candidates
    if candidates.progress[0].n_categories:
        ways = candidates.categories[: candidates.progress[0].n_categories]
        best = _search_histograms(job, tree, index, ways, best, work)
    return best


@inlined
def _search_histograms(
    job: Job, tree: Tree, index: int, ways: NDArray[np.uint32], best: Best, work: Workspace
) -> Best:
    return search_histograms(
        job.columns, job.encoding, tree, index, work.candidates, ways, best, work.histogram
    )
