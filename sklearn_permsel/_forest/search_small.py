"""Split search for small nodes of one tree, with one candidate in each lane.

A row's key holds its bin in the top byte, its centred response or its class in the next two,
and its draws in the last. The keys are sorted without branching, and then added up. A small
node has few partitions, so the best one soon turns up, and the remaining candidates need not
even be drawn.
"""

import numpy as np
from numpy.typing import NDArray

from .criterion import NO_GAIN, TIE_MARGIN, Best, cut_of, draws_in, total_outputs
from .draws import draw_more
from .features import Columns
from .jit import inlined, kernel, signed
from .keys import best_cuts, write_payloads
from .machine import part, trailing_zeros
from .response import Encoding
from .simd import LANES, Vector, gather, lane_bits, load, repeat, store, where
from .workspace import Candidates, Node, SmallScratch, Tree

MAX_SMALL_DRAWS = 255
_DRAWN_AT_ONCE = 4 * LANES


@kernel
def search_small(
    columns: Columns,
    encoding: Encoding,
    tree: Tree,
    node: Node,
    candidates: Candidates,
    scratch: SmallScratch,
) -> Best:
    """Draw the node's candidates, and find its best cut on a number."""
    rows, draws = (
        part(tree.rows, node.start, node.stop - node.start),
        draws_in(node.total, encoding),
    )
    total_outputs(tree, node, encoding, scratch.totals)
    unit, ceiling = write_payloads(tree, rows, draws, encoding, scratch)
    if (
        encoding.n_outputs == 1
        and not encoding.has_two_values
        and len(candidates.columns) > _DRAWN_AT_ONCE
    ):
        _key_by_response(tree.codes, rows, scratch)
        store(scratch.scores, (0,), best_cuts(len(rows), draws, encoding, scratch))
        ceiling = scratch.scores[0]  # No feature can beat the response itself.

    best, first, progress = Best(NO_GAIN, signed(0)), 0, candidates.progress[0]
    while best.gain * TIE_MARGIN < ceiling:
        if progress.n_ways - first < LANES and progress.n_drawn < len(candidates.columns):
            draw_more(columns, signed(_DRAWN_AT_ONCE), candidates)
            continue
        if first >= progress.n_ways:
            break
        ways = part(candidates.ways, first, min(LANES, progress.n_ways - first))
        _key_by_ways(columns.bins, rows, candidates.columns, ways, scratch)
        best = _challenge(
            best, best_cuts(len(rows), draws, encoding, scratch), ways, scratch.scores
        )
        first += LANES
    return Best(best.gain * unit, best.choice)


@inlined
def _key_by_response(
    codes: NDArray[np.int32], rows: NDArray[np.uint32], scratch: SmallScratch
) -> None:
    """Let each row's rank in the response stand for its bin."""
    ranks = scratch.ranks
    for place in range(len(rows)):
        ranks[place] = codes[rows[place]]
    for first in range(0, len(rows), LANES):
        own, lower = load(ranks, (first,)), repeat(0)
        for other in range(len(rows)):
            lower = where(own > codes[rows[other]], lower + 1, lower)
        store(ranks, (first,), lower)
    for place in range(len(rows)):
        store(
            scratch.keys,
            (place * LANES,),
            repeat(ranks[place] - 128 << 24 | scratch.payloads[place]),
        )


@inlined
def _key_by_ways(
    bins: NDArray[np.uint8],
    rows: NDArray[np.uint32],
    drawn: NDArray[np.uint32],
    ways: NDArray[np.uint32],
    scratch: SmallScratch,
) -> None:
    for lane in range(LANES):
        way = ways[np.uint64(min(lane, len(ways) - 1))]
        scratch.lanes[0, lane], scratch.lanes[1, lane] = drawn[np.uint64(way >> 1)], (way & 1) - 128
    lane_columns, shifts = load(scratch.lanes, (0, 0)), load(scratch.lanes, (1, 0))
    for place in range(len(rows)):
        tops = gather(bins, lane_columns, rows[place]) + shifts << 24
        store(scratch.keys, (place * LANES,), tops | scratch.payloads[place])


@inlined
def _challenge(
    best: Best, gains: Vector, ways: NDArray[np.uint32], scores: NDArray[np.float32]
) -> Best:
    """Let the lanes' tagged gains challenge the best, in the order of the draw."""
    store(scores, (0,), gains)
    winners = lane_bits(gains > max(best.gain * TIE_MARGIN, NO_GAIN))
    while winners:
        lane = trailing_zeros(winners)
        score = scores[np.uint64(lane)]
        cut = cut_of(signed(np.float32(score).view(np.int32)))
        best = Best(np.float64(score), signed(ways[np.uint64(lane)]) * 256 + cut)
        winners = lane_bits(gains > best.gain * TIE_MARGIN) & (-2 << lane)
    return best
