"""The split search for small nodes: sort the node's rows, with one scan in each lane.

A small node has few partitions, so the best one soon turns up, and the remaining candidates need
not even be drawn.
"""

from typing import Any, NamedTuple

import numpy as np

from ._compiler import LANES, Vector, aligned_zeros, inlined, kernel, signed, simd, unsigned
from ._compiler.intrinsics import trailing_zeros, unchecked_slice
from .arrays import Float32s, Int32s, Int64s, UInt32s
from .criterion import (
    NO_GAIN,
    NO_SPLIT_TAG,
    TIE_MARGIN,
    SplitInfo,
    position_of,
    size_of,
    split_gain,
    tag_gains,
    tag_of,
)
from .job import Job
from .response import Encoding
from .sampling import Candidates, draw_candidates
from .small_bins import BinScratch, allocate_bin_scratch, gather_bins, load_bins
from .small_classes import (
    ClassScratch,
    ClassSums,
    add_to_classes,
    allocate_classes,
    count_earlier_in_class,
    squared_class_sums,
    write_class_payloads,
)
from .tree import Node, Tree, sum_outputs

MAX_SMALL_SIZE = 2**8 - 1  # What a key can hold.
_MAX_RESIDUAL = 32_500  # Residuals are scaled so that any sum of them stays within this.
_LAST_KEY = 2**31 - 1
_DRAWN_AT_ONCE = 2 * LANES


class SmallScratch(NamedTuple):
    """What this search writes to. Rows are the node's, in its order."""

    y_sums: Int64s  # (outputs,)
    payloads: Int32s  # (rows,)
    ranks: Int32s  # (rows,)
    keys: Int32s  # (rows * LANES,)
    gains: Float32s  # (LANES,)
    bins: BinScratch
    classes: ClassScratch


def allocate_small(job: Job) -> SmallScratch:
    padded, n_outputs = job.strategy.max_small_rows + LANES, job.encoding.n_outputs
    return SmallScratch(
        np.empty(n_outputs, np.int64),
        np.zeros(padded, np.int32),
        np.zeros(padded, np.int32),
        aligned_zeros(np.int32, padded * LANES),
        aligned_zeros(np.float32, LANES),
        allocate_bin_scratch(job),
        allocate_classes(padded, n_outputs),
    )


@kernel
def search_small(
    job: Job, tree: Tree, node: Node, candidates: Candidates, scratch: SmallScratch
) -> SplitInfo:
    """Draw the node's candidates as they are needed, and find its best split on a number."""
    rows, size = unchecked_slice(tree.rows, node.start, node.stop - node.start), signed(node.size)
    encoding, mtry = job.encoding, len(candidates.columns)
    sum_outputs(tree, node, encoding, scratch.y_sums)
    if encoding.is_multiclass:
        write_class_payloads(
            tree, rows, scratch.y_sums, encoding, scratch.payloads, scratch.classes
        )
        unit, max_gain = float(encoding.one) ** 2, float(size**2 - scratch.classes.squared_sizes[0])
        rows = unchecked_slice(scratch.classes.rows, 0, len(rows))
    else:
        unit, max_gain = _write_payloads(tree, rows, size, encoding, scratch)
    if not encoding.has_two_values and mtry > _DRAWN_AT_ONCE:
        _write_keys_of_y(tree.y, rows, scratch)
        simd.store(scratch.gains, 0, _best_gains(len(rows), size, encoding, scratch))
        max_gain = scratch.gains[0]  # No feature can beat y itself.

    best, first, progress = SplitInfo(NO_GAIN, signed(0), signed(0)), 0, candidates.progress[0]
    while best.gain * TIE_MARGIN < max_gain:
        n_waiting = progress.n_numeric_scans - first
        if n_waiting < LANES and progress.n_drawn < mtry:
            draw_candidates(job.columns, _DRAWN_AT_ONCE, candidates)
            continue
        if n_waiting <= 0:
            break
        scans = unchecked_slice(candidates.numeric_scans, first, min(LANES, n_waiting))
        gathered = gather_bins(job, node, rows, candidates, first, scratch.bins)
        for i in range(len(rows)):
            keys = _make_key(load_bins(gathered, rows, i), scratch.payloads[i])
            simd.store(scratch.keys, i * LANES, keys)
        gains = _best_gains(len(rows), size, encoding, scratch)
        best, first = _update_best(best, gains, scans, scratch), first + LANES
    return SplitInfo(best.gain * unit, best.scan, best.bin_threshold)


# A key is one int32: a row's bin in the top byte, so that keys sort by it, and then its payload.
# That is its residual in two bytes and its count in the last, so adding keys adds up both. With
# more than two classes, `small_classes` has another use for the two bytes.


@inlined
def _make_payload(residual: int, count: int) -> int:
    return ((residual & 0xFFFF) << 8) | count


@inlined
def _make_key(bin_index: Any, payload: Any) -> Any:
    return ((bin_index - 128) << 24) | payload


@inlined
def _bin_of(keys: Vector) -> Vector:
    return (keys >> 24) + 128


@inlined
def _residual_of(keys: Vector) -> Vector:
    """Return it times 2**16, which saves a shift."""
    return simd.to_float((keys << 8) & -(2**16))


@inlined
def _count_of(keys: Vector) -> Vector:
    return simd.to_float(keys & 255)


@inlined
def _write_payloads(
    tree: Tree, rows: UInt32s, size: int, encoding: Encoding, scratch: SmallScratch
) -> tuple[float, float]:
    """Return the gain that a gain of 1 from the keys stands for, and in those units a bound."""
    y_sums, spread, max_gain = scratch.y_sums, 0, 0.0
    for i in range(len(rows)):
        deviation = size * tree.y[rows[i]] - y_sums[0]
        residual = size_of(tree.packed_sums[rows[i]], encoding) * deviation
        spread, max_gain = spread + abs(residual), max_gain + float(residual) * deviation
    scale, running, written = 2 * _MAX_RESIDUAL / spread, 0, 0
    for i in range(len(rows)):
        # Rounding the running sum makes the residuals add up to exactly zero.
        count = size_of(tree.packed_sums[rows[i]], encoding)
        running += count * (size * tree.y[rows[i]] - y_sums[0])
        rounded = int(running * scale)
        scratch.payloads[i], written = _make_payload(rounded - written, count), rounded
    unit = 1 / (scale * 2**16) ** 2
    return unit, max_gain / (size * unit)


@inlined
def _write_keys_of_y(y: Int32s, rows: UInt32s, scratch: SmallScratch) -> None:
    """Let each row's rank in y stand for its bin."""
    ranks = scratch.ranks
    for i in range(len(rows)):
        ranks[i] = y[rows[i]]
    for first in range(0, len(rows), LANES):
        own, n_lower = simd.load(ranks, first), simd.splat(0)
        for other in range(len(rows)):
            n_lower = simd.where(own > y[rows[other]], n_lower + 1, n_lower)
        simd.store(ranks, first, n_lower)
    for i in range(len(rows)):
        simd.store(scratch.keys, i * LANES, simd.splat(_make_key(ranks[i], scratch.payloads[i])))


@kernel
def _best_gains(n_rows: int, size: int, encoding: Encoding, scratch: SmallScratch) -> Vector:
    """Sort each lane's keys, and return its best gain, tagged with the bin threshold."""
    keys, best, left = scratch.keys, simd.splat(NO_GAIN), simd.splat(0)
    if encoding.is_multiclass:
        count_earlier_in_class(keys, n_rows, scratch.classes)
    _sort_keys(keys, n_rows)
    upcoming, class_sums = simd.load(keys, 0), ClassSums(simd.splat(0), simd.splat(0))
    for at in range(0, (n_rows - 1) * LANES, LANES):
        own, upcoming = upcoming, simd.load(keys, at + LANES)
        left = left + own
        if encoding.is_multiclass:
            class_sums = add_to_classes(class_sums, own)
            squares = squared_class_sums(class_sums, left & 255, size, scratch.classes)
        else:
            squares = _residual_of(left) * _residual_of(left)
        tags = simd.where(_bin_of(own) == _bin_of(upcoming), NO_SPLIT_TAG, tag_of(_bin_of(own)))
        gains = split_gain(squares, _count_of(left), float(size))
        best = simd.maximum(tag_gains(gains, tags), best)
    return best


@inlined
def _sort_keys(keys: Int32s, n_rows: int) -> None:
    """Insertion sort in each lane, of four new keys at a time and without a branch."""
    for extra in range(3):
        simd.store(keys, (n_rows + extra) * LANES, simd.splat(_LAST_KEY))
    for first in range(0, n_rows * LANES, 4 * LANES):
        a, b = simd.load(keys, first), simd.load(keys, first + LANES)
        c, d = simd.load(keys, first + 2 * LANES), simd.load(keys, first + 3 * LANES)
        for at in range(0, first, LANES):
            key, a = _in_order(simd.load(keys, at), a)
            key, b = _in_order(key, b)
            key, c = _in_order(key, c)
            key, d = _in_order(key, d)
            simd.store(keys, at, key)
        (a, b), (c, d) = _in_order(a, b), _in_order(c, d)
        (a, c), (b, d) = _in_order(a, c), _in_order(b, d)
        b, c = _in_order(b, c)
        simd.store(keys, first, a)
        simd.store(keys, first + LANES, b)
        simd.store(keys, first + 2 * LANES, c)
        simd.store(keys, first + 3 * LANES, d)


@inlined
def _in_order(one: Vector, other: Vector) -> tuple[Vector, Vector]:
    return simd.where(one > other, other, one), simd.where(one > other, one, other)


@inlined
def _update_best(
    best: SplitInfo, gains: Vector, scans: UInt32s, scratch: SmallScratch
) -> SplitInfo:
    """Compare the lanes' tagged gains with the best, in the order of the draw."""
    simd.store(scratch.gains, 0, gains)
    in_use = (1 << len(scans)) - 1
    winners = simd.movemask(gains > max(best.gain * TIE_MARGIN, NO_GAIN)) & in_use
    while winners:
        lane = trailing_zeros(winners)
        gain = scratch.gains[unsigned(lane)]
        threshold = position_of(signed(np.float32(gain).view(np.int32)))
        best = SplitInfo(np.float64(gain), signed(scans[unsigned(lane)]), threshold)
        winners = simd.movemask(gains > best.gain * TIE_MARGIN) & in_use & (-2 << lane)
    return best
