"""The lanes' search by buckets: for many rows, few bins or sparse columns.

One vector addition adds a sample to its bucket in all lanes. The buckets' sums are then unpacked
into the column's histogram.

A sample's packed y is one int32: count * y, above a byte for the count. With classes it is some
`quartets` instead.
"""

import math
from typing import NamedTuple

import numpy as np

from .._compiler import LANES, Vector, aligned_zeros, inlined, kernel, signed, simd, unsigned
from .._compiler.intrinsics import memory_barrier
from ..arrays import Float32s, Int32s, UInt32s
from ..job import Job
from ..sampling import Candidates, make_scan
from . import quartets
from .bitsets import Samples
from .buckets import MAX_TILE, count_max_buckets, count_tiles, level_of, sum_run, tile_start
from .histograms import HistogramScratch, allocate_histograms, score_histogram
from .lanes import (
    BLOCK,
    BUCKET_QUANTUM,
    HALF_WORD,
    Y_RANGE,
    Lanes,
    Mean,
    Total,
    add_to_total,
    count_vectors,
    load_mean,
    load_members,
    load_sample,
    mean_of,
    store_mean,
    vectors_per_pass,
)
from .listing import has_room, list_column

# Columns share the cost of writing a tile. So many are ready at once, or more if they are small.
_MIN_READY, _USUAL_BUCKETS = 16, 4096
MAX_BUCKET_ROWS = 2**23 - 1  # With more, the fixed-point y has fewer than 16 bits.
MAX_BUCKET_CLASSES = 256  # The scratch grows with them.


class BucketScratch(NamedTuple):
    histograms: HistogramScratch
    tile: Int32s  # A vector for each sample of a tile, with zeros in the lanes that lack it.
    sums: Int32s  # (quartets, buckets * LANES): of the ready columns, and zero between uses.
    class_sizes: Float32s  # (classes * LANES,), padded to whole quartets.


def allocate_bucket_search(job: Job, samples: Samples, lanes: Lanes) -> BucketScratch:
    histograms = allocate_histograms(job, samples, lanes)
    n_quartets = math.ceil(job.encoding.n_outputs / 4)
    most = count_max_buckets(job, histograms.buckets)
    n_buckets = min(_USUAL_BUCKETS + _MIN_READY * most, job.settings.mtry * most)
    return BucketScratch(
        histograms,
        aligned_zeros(np.int32, min(len(samples.rows), MAX_TILE + 1) * LANES),
        aligned_zeros(np.int32, n_quartets, (n_buckets + BLOCK) * LANES),
        aligned_zeros(np.float32, 4 * n_quartets * LANES),
    )


@kernel
def search_buckets(
    job: Job, candidates: Candidates, n_lanes: int, scratch: BucketScratch | None
) -> None:
    """Find the best split for each of the first `n_lanes`."""
    if scratch is None:
        return
    histograms, first = scratch.histograms, 0
    n_vectors, width = count_vectors(n_lanes), vectors_per_pass(job)
    while first < len(candidates.columns):
        n_ready = _list_some(job, candidates.columns[first:], histograms)
        ready = candidates.columns[first : first + n_ready]
        for vector in range(0, n_vectors, width):
            mean = _fill_buckets(job, ready, vector, scratch)
            _score_buckets(
                job, first, ready, mean, range(vector, min(vector + width, n_vectors)), scratch
            )
        first += n_ready


@inlined
def _list_some(job: Job, columns: UInt32s, scratch: HistogramScratch) -> int:
    """List the first columns, and return their number."""
    n_buckets, buckets = 0, scratch.buckets
    for i in range(len(columns)):
        if (i > 0 and not has_room(buckets)) or (i >= _MIN_READY and n_buckets >= _USUAL_BUCKETS):
            return i
        list_column(job, columns[i], scratch.samples, buckets)
        n_buckets += buckets.listings[columns[i]].n_buckets
    return len(columns)


@inlined
def _score_buckets(
    job: Job,
    first_candidate: int,
    ready: UInt32s,
    mean: Mean,
    vectors: range,
    scratch: BucketScratch,
) -> None:
    """Improve on the best splits of a pass with the `ready` columns, and clear their sums."""
    histograms, start = scratch.histograms, 0
    for i in range(len(ready)):
        column, candidate = unsigned(ready[i]), first_candidate + i
        listing, n_bins = histograms.buckets.listings[column], signed(job.columns.n_bins[column])
        has_one_scan = not (job.columns.is_category[column] or job.columns.has_missing[column])
        are_in_order = listing.n_buckets == n_bins + 1 and listing.unlisted_level >= n_bins
        for vector in vectors:
            if job.encoding.has_two_values and has_one_scan and are_in_order:
                bins, scan = range(start + 1, start + 1 + n_bins), make_scan(candidate, 0)
                quartets.score_bins(scratch.sums, bins, scan, vector, histograms.lanes)
            else:
                _unpack_buckets(job, column, start, mean, vector, scratch)
                score_histogram(job, candidate, column, vector, histograms)
        for quartet in range(len(scratch.sums)):
            for bucket in range(start, start + listing.n_buckets):
                simd.store(scratch.sums[quartet], bucket * LANES, simd.splat(0))
                memory_barrier()
        start += listing.n_buckets


@kernel
def _fill_buckets(job: Job, ready: UInt32s, vector: int, scratch: BucketScratch) -> Mean:
    """Add up the members of a pass in the `ready` columns' buckets, and store the nodes' means.

    With numbers, their mean is also returned, in quanta and more exactly.
    """
    samples, lanes = scratch.histograms.samples, scratch.histograms.lanes
    total, sizes = Total(simd.splat(0), simd.splat(0.0)), simd.load(lanes.sizes, vector * LANES)
    for at in range(0, len(scratch.class_sizes), LANES):
        simd.store(scratch.class_sizes, at, simd.splat(0.0))
    for tile in range(count_tiles(samples)):
        own = range(tile_start(tile, samples), tile_start(tile + 1, samples), HALF_WORD)
        for quartet in range(len(scratch.sums)):
            if job.encoding.has_two_values:
                quartets.write_tile(
                    own, vector, quartet, scratch.tile, scratch.class_sizes, samples, lanes
                )
            else:
                total = _write_numbers(own, vector, total, scratch)
            _add_tile(ready, tile, scratch.sums[quartet], scratch)
    mean = mean_of(total, sizes)
    if job.encoding.has_two_values:
        for each in range(vector, vector + vectors_per_pass(job)):
            quartets.store_shares(scratch.class_sizes, each, lanes)
    else:
        store_mean(lanes, vector, 0, Mean(mean.whole * BUCKET_QUANTUM, mean.rest * BUCKET_QUANTUM))
    return mean


@inlined
def _write_numbers(half_words: range, vector: int, total: Total, scratch: BucketScratch) -> Total:
    """Write the members' packed y to the tile, and add their y to the `total`."""
    samples, lanes = scratch.histograms.samples, scratch.histograms.lanes
    for first in half_words:
        bits, y_sums = load_members(lanes, vector, first), simd.splat(0)
        for i in range(HALF_WORD):
            (counts, y), bits = load_sample(lanes, samples, vector, first + i, bits), bits >> 1
            at = (first - half_words.start + i) * LANES
            simd.store(scratch.tile, at, ((counts * y) << 8) | counts)
            y_sums = y_sums + counts * y
        total = add_to_total(total, simd.splat(1), y_sums)
    return total


@inlined
def _add_tile(ready: UInt32s, tile: int, sums: Int32s, scratch: BucketScratch) -> None:
    buckets, start = scratch.histograms.buckets, 0
    for i in range(len(ready)):
        first_runs = buckets.first_runs[ready[i]]
        for run in range(first_runs[tile], first_runs[tile + 1]):
            at = (start + buckets.runs[unsigned(run)].bucket) * LANES
            simd.store(sums, at, sum_run(scratch.tile, run, simd.load(sums, at), buckets))
        start += buckets.listings[ready[i]].n_buckets


@kernel
def _unpack_buckets(
    job: Job, column: int, start: int, mean: Mean, vector: int, scratch: BucketScratch
) -> None:
    """Make a column's histogram of the sums from bucket `start` on."""
    buckets, n_levels = scratch.histograms.buckets, job.columns.n_bins[column] + 1
    for level in range(n_levels):
        _unpack_bucket(job, start + level, level, False, mean, vector, scratch)
    for bucket in range(n_levels, buckets.listings[column].n_buckets):
        level = level_of(bucket, column, n_levels, buckets)
        _unpack_bucket(job, start + bucket, level, True, mean, vector, scratch)


@inlined
def _unpack_bucket(
    job: Job, bucket: int, level: int, adds: bool, mean: Mean, vector: int, scratch: BucketScratch
) -> None:
    histogram, at = scratch.histograms.histogram, bucket * LANES
    if job.encoding.has_two_values:
        first = quartets.first_byte(vector, scratch.histograms.lanes)
        sizes = quartets.count_all(scratch.sums, at, first)
        for output in range(job.encoding.n_outputs):
            expected = sizes * load_mean(scratch.histograms.lanes, vector, output)
            residuals = quartets.count_class(scratch.sums, at, first + output) * Y_RANGE - expected
            _write_level(histogram[unsigned(1 + output)], level, residuals, adds)
    else:
        packed = simd.load(scratch.sums[0], at)
        sizes, y = simd.to_float(packed & 255), simd.to_float(packed >> 8)
        residuals = (y - sizes * simd.to_float(mean.whole) - sizes * mean.rest) * BUCKET_QUANTUM
        _write_level(histogram[1], level, residuals, adds)
    _write_level(histogram[0], level, sizes, adds)


@inlined
def _write_level(plane: Float32s, level: int, amounts: Vector, adds: bool) -> None:
    simd.store(plane, level * LANES, simd.load(plane, level * LANES) + amounts if adds else amounts)
