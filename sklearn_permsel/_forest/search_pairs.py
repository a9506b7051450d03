"""Split search for small nodes of one tree, with one candidate in each lane.

A row's cut leaves on its left every row whose bin is no higher. Comparing all pairs of rows
finds those without sorting or branching. A small node has few partitions, so the best one
soon turns up, and the remaining candidates need not even be drawn.
"""

import numpy as np
from numpy.typing import NDArray

from .criterion import NO_GAIN, TIE_MARGIN, Best, cut_gain, cut_of, draws_in, larger, mark_of, tag, total_outputs, value_of
from .draws import draw_more
from .features import Columns
from .jit import inlined, kernel, signed
from .response import Encoding
from .simd import (
    LANES,
    Vector,
    as_written,
    leading_zeros,
    gather,
    lane_bits,
    load,
    repeat,
    store,
    to_float,
    trailing_zeros,
    where,
)
from .workspace import Candidates, Node, PairScratch, Tree

# A row's draws share an int32 with its centred value, and take the low byte.
MAX_PAIR_DRAWS = 255
_SUM_BITS = 22
_DRAWN_AT_ONCE = 4 * LANES


@kernel
def search_pairs(
    columns: Columns,
    encoding: Encoding,
    tree: Tree,
    node: Node,
    candidates: Candidates,
    totals: NDArray[np.int64],
    scratch: PairScratch,
) -> Best:
    """Draw the node's candidates, and find its best cut on a number."""
    rows, draws = tree.rows[node.start : node.stop], float(draws_in(node.total, encoding))
    centred, progress = scratch.centred[: len(rows)], candidates.progress[0]
    unit, ceiling = _centre(tree, node, encoding, totals, centred)
    if encoding.n_outputs == 1 and len(candidates.columns) > _DRAWN_AT_ONCE:
        ceiling = _best_conceivable(tree.codes, rows, centred, draws, scratch)

    best, first = Best(NO_GAIN, signed(0)), 0
    while best.gain * TIE_MARGIN < ceiling:
        if progress.n_ways - first < LANES and progress.n_drawn < len(candidates.columns):
            draw_more(columns, signed(_DRAWN_AT_ONCE), candidates)
            continue
        ways = candidates.ways[first : min(first + LANES, progress.n_ways)]
        if len(ways) == 0:
            break
        _gather(columns.bins, rows, candidates.columns, ways, scratch)
        best = _challenge(best, _best_cuts(scratch.bins, centred, draws), ways, scratch.scores)
        first += LANES
    return Best(best.gain * unit, best.choice)


@inlined
def _bound_node(
    tree: Tree, node: Node, encoding: Encoding, totals: NDArray[np.int64]
) -> tuple[int, float]:
    """Return bounds on any cut's centred sum and on its gain; a perfect cut meets the second."""
    draws = draws_in(node.total, encoding)
    lowest, highest = 0, encoding.full_value
    if encoding.n_outputs == 1:
        lowest, highest = highest, lowest
        for place in range(node.start, node.stop):
            code = signed(tree.codes[tree.rows[place]])
            lowest, highest = min(lowest, code), max(highest, code)
            as_written()
    widest, ceiling = 0, 0.0
    for output in range(encoding.n_outputs):
        below, above = totals[output] - draws * lowest, draws * highest - totals[output]
        widest = max(widest, min(below, above))
        ceiling += float(below) * float(above)  # The Bhatia-Davis bound on the variance.
    return draws * widest, ceiling


@inlined
def _centre(
    tree: Tree, node: Node, encoding: Encoding, totals: NDArray[np.int64], table: NDArray[np.int32]
) -> tuple[float, float]:
    """Write each row's centred values to its line of `table`, with its draws in the low byte.

    Returns the gain that one unit of the table's gains stands for, and in those units the gain
    that no cut can exceed.
    """
    total_outputs(tree, node, encoding, totals)
    largest_sum, ceiling = _bound_node(tree, node, encoding, totals)
    shift = max(0, 64 - _SUM_BITS - leading_zeros(largest_sum))
    draws, rows = draws_in(node.total, encoding), tree.rows[node.start : node.stop]
    for output in range(encoding.n_outputs):
        # Rounding the running sum makes the column add up to exactly zero.
        total, running, written = totals[output], 0, 0
        for place in range(len(rows)):
            row_draws, code = draws_in(tree.sums[rows[place]], encoding), tree.codes[rows[place]]
            running += row_draws * (draws * value_of(code, output, encoding) - total)
            table[place, output] = ((running >> shift) - written) << 8 | row_draws
            written = running >> shift
    unit = float(1 << shift) * float(1 << shift) / 2**16
    return unit, ceiling / unit


@inlined
def _best_conceivable(
    codes: NDArray[np.int32],
    rows: NDArray[np.uint32],
    centred: NDArray[np.int32],
    draws: float,
    scratch: PairScratch,
) -> float:
    """Return the gain of the best cut on the response itself, which no feature can exceed."""
    for place in range(len(rows)):
        store(scratch.bins, (place, 0), repeat(codes[rows[place]]))
    store(scratch.scores, (0,), _best_cuts(scratch.bins, centred, draws))
    return scratch.scores[0]


@inlined
def _gather(
    bins: NDArray[np.uint8],
    rows: NDArray[np.uint32],
    drawn: NDArray[np.uint32],
    ways: NDArray[np.uint32],
    scratch: PairScratch,
) -> None:
    for lane in range(LANES):
        way = ways[np.uint64(min(lane, len(ways) - 1))]
        scratch.lanes[0, lane], scratch.lanes[1, lane] = drawn[way >> 1], way & 1
    lane_columns, wraps = load(scratch.lanes, (0, 0)), load(scratch.lanes, (1, 0))
    for place in range(len(rows)):
        store(
            scratch.bins, (place, 0), (gather(bins, lane_columns, rows[place]) + wraps) & 255
        )


@inlined
def _challenge(
    best: Best, gains: Vector, ways: NDArray[np.uint32], scores: NDArray[np.float32]
) -> Best:
    """Let the lanes' tagged gains challenge the best, in the order of the draw."""
    store(scores, (0,), gains)
    winners = lane_bits(gains > max(best.gain * TIE_MARGIN, NO_GAIN))
    while winners:
        lane = trailing_zeros(winners)
        cut = cut_of(signed(np.float32(scores[lane]).view(np.int32)))
        best = Best(np.float64(scores[lane]), signed(ways[lane]) * 256 + cut)
        winners = lane_bits(gains > best.gain * TIE_MARGIN) & (-2 << lane)
    return best


@kernel
def _best_cuts(tile: NDArray[np.int32], centred: NDArray[np.int32], draws: float) -> Vector:
    """Return each lane's best gain, tagged. Cuts go in twos, to halve the reads."""
    best, n_rows = repeat(NO_GAIN), len(centred)
    store(tile, (n_rows, 0), load(tile, (0, 0)))
    for place in range(0, n_rows, 2):
        cuts, next_cuts = load(tile, (place, 0)), load(tile, (place + 1, 0))
        squares = next_squares = repeat(0.0)
        left = next_left = repeat(0)
        for output in range(centred.shape[1]):
            left = next_left = repeat(0)
            for other in range(n_rows):
                bins, packed = load(tile, (other, 0)), repeat(centred[other, output])
                left = left + where(bins > cuts, 0, packed)
                next_left = next_left + where(bins > next_cuts, 0, packed)
            squares, next_squares = squares + _square(left), next_squares + _square(next_left)
        best = larger(_score(squares, left, cuts, draws), best)
        best = larger(_score(next_squares, next_left, next_cuts, draws), best)
    return best


@inlined
def _score(squares: Vector, packed: Vector, cuts: Vector, draws: float) -> Vector:
    return tag(cut_gain(squares, to_float(packed & 255), draws), mark_of(cuts & 255))


@inlined
def _square(packed: Vector) -> Vector:
    return to_float(packed & -256) * to_float(packed & -256)
