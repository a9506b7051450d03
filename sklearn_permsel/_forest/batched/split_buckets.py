"""The lanes' search by histograms: for many rows, and one output.

One vector addition adds a sample to its bucket in all lanes. A bucket's counts must fit the byte of
a packed y, so a full bin gets several. The samples are read in their own order, and only the sums
need to fit the CPU's fastest cache.
"""

from typing import Any, NamedTuple

import numpy as np

from .._compiler import LANES, Vector, aligned_zeros, inlined, kernel, signed, simd, unsigned
from .._compiler.intrinsics import load_word, unchecked_slice, value_barrier
from ..arrays import Int32s, Records, UInt8s, UInt16s, UInt32s
from ..criterion import NO_GAIN, NO_SPLIT_TAG, split_gain, tag_gains, tag_of
from ..job import Job
from ..sampling import Candidates, missing_go_to_left
from .bitsets import MAX_COUNT, WORD, Samples, cache_bins, n_words
from .lanes import (
    BUCKET_QUANTUM,
    HALF_WORD,
    Lanes,
    Mean,
    Total,
    add_to_total,
    count_of,
    if_member,
    load_best,
    mean_of,
    store_best,
    update_best,
    value_of,
)
from .scan_cache import MAX_READY, ScanCache, allocate_scan_cache, claim_scan

_OFFSET_SCALE = LANES // 2  # An offset is a bucket's number times this. Doubling it is free.
_MAX_BUCKETS = 2**16 // _OFFSET_SCALE
# A bucket closes once it holds MAX_COUNT, so it stays below 256. Each bin may leave one unfilled.
MAX_TOTAL_COUNT = (_MAX_BUCKETS - 256) * MAX_COUNT
MAX_BUCKET_ROWS = 2**18  # Then the counts of any shared bag are within that total.
assert MAX_BUCKET_ROWS < MAX_TOTAL_COUNT
_SCANS_PER_PASS = 4

_Four = tuple[Any, Any, Any, Any]


class BucketScratch(NamedTuple):
    samples: Samples
    lanes: Lanes
    cache: ScanCache
    tags: Int32s  # (slots, buckets): of the split after each bucket.
    sums: Int32s  # (_SCANS_PER_PASS * _MAX_BUCKETS * LANES,): zero between passes.
    bin_counts: UInt32s  # (256,)


def allocate_buckets(job: Job, samples: Samples, lanes: Lanes) -> BucketScratch:
    cache, total_count = allocate_scan_cache(job, len(samples.rows)), job.sampler.guide.size
    n_buckets = 256 + min(total_count, MAX_TOTAL_COUNT) // MAX_COUNT
    tags, bin_counts = np.empty((len(cache.stamps), n_buckets), np.int32), np.empty(256, np.uint32)
    sums = aligned_zeros(np.int32, _SCANS_PER_PASS * _MAX_BUCKETS * LANES)
    return BucketScratch(samples, lanes, cache, tags, sums, bin_counts)


@kernel
def search_buckets(
    job: Job, candidates: Candidates, n_lanes: int, scratch: BucketScratch | None
) -> None:
    """Find the best split on a number for each of the first `n_lanes` of `scratch.lanes`."""
    if scratch is None:
        return
    scans = candidates.numeric_scans[: candidates.progress[0].n_numeric_scans]
    samples, lanes, cache = scratch.samples, scratch.lanes, scratch.cache
    for first in range(0, len(scans), MAX_READY):
        ready = cache.ready[: min(MAX_READY, len(scans) - first)]
        for i in range(len(ready)):
            scan, info = signed(scans[first + i]), ready[i]
            if claim_scan(job, scan, candidates, i, samples, cache):
                bins = samples.bins[cache_bins(job.columns.bins, signed(info.column), samples)]
                offsets, tags = cache.offsets[info.start :], scratch.tags[info.slot]
                cache.lengths[info.slot] = _assign_buckets(
                    bins, missing_go_to_left(scan), offsets, tags, scratch
                )
        for vector in range((n_lanes + LANES - 1) // LANES):
            _search_ready_scans(ready, vector, scratch)
    for lane in range(n_lanes):
        lanes.bin_thresholds[lane] = lanes.positions[lane]  # The tags are thresholds already.


@inlined
def _search_ready_scans(ready: Records, vector: int, scratch: BucketScratch) -> None:
    """Fill and score the scans' buckets, in passes of about equal size, for one vector of nodes."""
    lanes, lengths = scratch.lanes, scratch.cache.lengths
    members = lanes.members[vector, : 2 * n_words(scratch.samples) * LANES]
    sizes, best = simd.load(lanes.sizes, vector * LANES), load_best(lanes, vector)
    first, mean = 0, Mean(simd.splat(0), simd.splat(0.0))
    for passes_left in range(-(-len(ready) // _SCANS_PER_PASS), 0, -1):
        filled = ready[first : first + (len(ready) - first) // passes_left]
        _fill_buckets(lanes.packed_y[vector], members, scratch.cache.offsets, filled, scratch.sums)
        if first == 0:
            mean = _mean_of_buckets(scratch.sums[: lengths[filled[0].slot] * LANES], sizes)
        for i in range(len(filled)):
            info, sums = filled[i], scratch.sums[i * _MAX_BUCKETS * LANES :]
            tags = scratch.tags[info.slot, : lengths[info.slot]]
            best = update_best(best, info.scan, 0, _score_and_clear(sums, tags, sizes, mean))
        first += len(filled)
    store_best(lanes, vector, best)


@inlined
def _mean_of_buckets(sums: Int32s, sizes: Vector) -> Mean:
    total = Total(simd.splat(0), simd.splat(0.0))
    for at in range(0, len(sums), LANES):
        total = add_to_total(total, simd.splat(1), value_of(simd.load(sums, at)))
    return mean_of(total, sizes)


@inlined
def _score_and_clear(sums: Int32s, tags: Int32s, sizes: Vector, mean: Mean) -> Vector:
    """Move the buckets to the left side one by one, and return each lane's best tagged gain."""
    best, left_sizes, left_sums = simd.splat(NO_GAIN), simd.splat(0.0), simd.splat(0.0)
    # Read as one number, a packed y is count * (y * BUCKET_QUANTUM + 1). So is the mean, here.
    whole, rest = simd.to_float(mean.whole) * BUCKET_QUANTUM, mean.rest * BUCKET_QUANTUM + 1
    for bucket in range(len(tags)):
        packed = simd.load(sums, bucket * LANES)
        simd.store(sums, bucket * LANES, simd.splat(0))
        counts = simd.to_float(count_of(packed))
        left_sizes = left_sizes + counts
        left_sums = left_sums + (simd.to_float(packed) - counts * whole - counts * rest)
        gains = split_gain(left_sums * left_sums, left_sizes, sizes)
        best = simd.maximum(tag_gains(gains, simd.splat(tags[bucket])), best)
    return best


@kernel
def _assign_buckets(
    bins: UInt8s, missing_go_to_left: int, offsets: UInt16s, tags: Int32s, scratch: BucketScratch
) -> int:
    """Write each sample's offset and each bucket's tag; return the number of buckets."""
    bins = unchecked_slice(bins, 0, n_words(scratch.samples) * WORD)  # The padding counts zero.
    max_counts, bin_counts = scratch.samples.max_counts, scratch.bin_counts
    n_buckets = fullest = 0
    for bin_index in range(len(bin_counts)):
        bin_counts[bin_index] = 0
    for first in range(0, len(bins), 8):
        eight_bins = load_word(bins, first)  # Reads before writes.
        for i in range(8):
            bin_counts[np.uint8(eight_bins >> (8 * i))] += max_counts[unsigned(first + i)]
    for threshold in range(len(bin_counts)):
        count = bin_counts[np.uint8(threshold - missing_go_to_left)]
        n_buckets, fullest = threshold + 1 if count else n_buckets, max(fullest, count)
    if fullest > 255:
        return _divide_bins(bins, missing_go_to_left, offsets, tags, scratch)
    for threshold in range(n_buckets):
        tags[threshold] = tag_of(threshold)
    for sample in range(len(bins)):
        offsets[sample] = np.uint8(bins[sample] + missing_go_to_left) * _OFFSET_SCALE
    return n_buckets


@inlined
def _divide_bins(
    bins: UInt8s, missing_go_to_left: int, offsets: UInt16s, tags: Int32s, scratch: BucketScratch
) -> int:
    """Give each bin as many buckets as its counts need. This uses up `bin_counts`."""
    bin_counts = cursors = scratch.bin_counts
    n_buckets, max_counts = 0, scratch.samples.max_counts
    for threshold in range(len(bin_counts)):
        bin_index, first = np.uint8(threshold - missing_go_to_left), n_buckets
        n_buckets += (bin_counts[bin_index] + MAX_COUNT - 1) // MAX_COUNT
        cursors[bin_index] = first * MAX_COUNT
        for bucket in range(first, n_buckets):
            tags[bucket] = tag_of(threshold) if bucket == n_buckets - 1 else NO_SPLIT_TAG
    for sample in range(len(bins)):
        cursor = cursors[bins[sample]]
        offsets[sample] = cursor // MAX_COUNT * _OFFSET_SCALE
        cursors[bins[sample]] = cursor + max_counts[sample]
    return n_buckets


@kernel
def _fill_buckets(
    packed_y: Int32s, members: Int32s, offsets: UInt16s, ready: Records, sums: Int32s
) -> None:
    """For up to four scans, add each member's packed y to `sums[scan, its bucket]`.

    The loops below are written out, because only so do eight samples stay in registers.
    """
    last = len(ready) - 1
    starts = ready[0].start, ready[min(1, last)].start, ready[min(2, last)].start, ready[last].start
    # Each call gets its own loop, stripped down for its constant.
    if len(ready) == 4:
        _add_samples(packed_y, members, offsets, starts, sums, 4)
    elif len(ready) == 3:
        _add_samples(packed_y, members, offsets, starts, sums, 3)
    elif len(ready) == 2:
        _add_samples(packed_y, members, offsets, starts, sums, 2)
    else:
        _add_samples(packed_y, members, offsets, starts, sums, 1)


@inlined
def _add_samples(
    packed_y: Int32s, members: Int32s, offsets: UInt16s, starts: _Four, sums: Int32s, n_scans: int
) -> None:
    for half_word in range(len(members) // LANES):
        bits = simd.load(members, half_word * LANES)
        for at in range(HALF_WORD * half_word, HALF_WORD * half_word + HALF_WORD, 8):
            # Reads before writes.
            eight = _four_members(packed_y, at, bits), _four_members(packed_y, at + 4, bits >> 4)
            a, b = _eight_offsets(offsets, starts[0] + at), _eight_offsets(offsets, starts[1] + at)
            c, d = _eight_offsets(offsets, starts[2] + at), _eight_offsets(offsets, starts[3] + at)
            _add_eight(sums, 0, a, eight)
            if n_scans > 1:
                _add_eight(sums, 1, b, eight)
            if n_scans > 2:
                _add_eight(sums, 2, c, eight)
            if n_scans > 3:
                _add_eight(sums, 3, d, eight)
            bits = bits >> 8


@inlined
def _four_members(packed_y: Int32s, first: int, bits: Vector) -> _Four:
    own = unchecked_slice(packed_y, first * LANES, 4 * LANES)
    return (
        if_member(simd.load(own, 0), bits),
        if_member(simd.load(own, LANES), bits >> 1),
        if_member(simd.load(own, 2 * LANES), bits >> 2),
        if_member(simd.load(own, 3 * LANES), bits >> 3),
    )


@inlined
def _eight_offsets(offsets: UInt16s, first: int) -> tuple[int, int]:
    return load_word(offsets, first), load_word(offsets, first + 4)


@inlined
def _add_eight(
    sums: Int32s, index: int, offsets: tuple[int, int], packed_y: tuple[_Four, _Four]
) -> None:
    own = unchecked_slice(sums, index * _MAX_BUCKETS * LANES, _MAX_BUCKETS * LANES)
    _add_four(own, offsets[0], packed_y[0])
    _add_four(own, offsets[1], packed_y[1])


@inlined
def _add_four(sums: Int32s, four_offsets: int, packed_y: _Four) -> None:
    _add_one(sums, four_offsets, packed_y[0])
    _add_one(sums, four_offsets >> 16, packed_y[1])
    _add_one(sums, four_offsets >> 32, packed_y[2])
    _add_one(sums, four_offsets >> 48, packed_y[3])


@inlined
def _add_one(sums: Int32s, offsets: int, packed_y: Vector) -> None:
    at = value_barrier(offsets & 0xFFFF) * 2
    simd.store(sums, at, simd.load(sums, at) + packed_y)
