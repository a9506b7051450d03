"""The search of a column by its histogram: a table of `residuals` with a vector for each level."""

from typing import NamedTuple

import numpy as np

from .._compiler import LANES, inlined, kernel, signed, simd, unsigned
from .._compiler.intrinsics import memory_barrier, unchecked_slice
from ..arrays import Float32s, UInt16s
from ..criterion import NO_GAIN
from ..job import Job
from ..sampling import Candidates, column_of, make_scan
from .bitsets import Samples
from .buckets import NO_LEVEL, Buckets, allocate_buckets, level_of, sum_run
from .categories import CategoryScratch, allocate_categories, score_categories
from .lanes import BLOCK, OFFSET_SCALE, Lanes, load_best, store_best, update_best
from .listing import list_column
from .residuals import Block, allocate_tables, score_block, start_scan

_PADDED_LEVELS = 256 + BLOCK + 1


class HistogramScratch(NamedTuple):
    samples: Samples
    lanes: Lanes
    buckets: Buckets
    histogram: Float32s
    level_offsets: UInt16s  # To level 0, 1, 2, ...
    categories: CategoryScratch | None


def allocate_histograms(job: Job, samples: Samples, lanes: Lanes) -> HistogramScratch:
    return HistogramScratch(
        samples,
        lanes,
        allocate_buckets(job),
        allocate_tables(1, job.encoding.n_outputs, _PADDED_LEVELS)[0],
        np.arange(_PADDED_LEVELS, dtype=np.uint16) * OFFSET_SCALE,
        allocate_categories() if job.columns.is_category.any() else None,
    )


@inlined
def _clear_levels(first: int, stop: int, histogram: Float32s) -> None:
    for plane in range(len(histogram)):
        for level in range(first, stop):
            simd.store(histogram[plane], level * LANES, simd.splat(0.0))
            memory_barrier()


@inlined
def score_histogram(
    job: Job, candidate: int, column: int, vector: int, scratch: HistogramScratch
) -> None:
    """Improve on one vector's best splits. The histogram must hold the listed levels."""
    if job.columns.is_category[column]:
        _score_categories(job, make_scan(candidate, 0), column, vector, scratch)
        return
    n_levels, listing = job.columns.n_bins[column] + 1, scratch.buckets.listings[column]
    # No split lies beyond the last level, unless missing values can follow it.
    if job.columns.has_missing[column] or listing.unlisted_level < n_levels - 1:
        _fill_unlisted_level(column, n_levels, vector, scratch)
    n_padding = (1 - n_levels) % BLOCK  # Of the last block of bins.
    _clear_levels(n_levels, n_levels + n_padding, scratch.histogram)
    _score_numbers(job, candidate, column, vector, scratch)


@inlined
def _score_categories(
    job: Job, scan: int, column: int, vector: int, scratch: HistogramScratch
) -> None:
    n_levels = job.columns.n_bins[column] + 1
    _fill_unlisted_level(column, n_levels, vector, scratch)
    score_categories(scratch.histogram, n_levels, scan, vector, scratch.lanes, scratch.categories)


@kernel
def _fill_unlisted_level(
    column: int, n_levels: int, vector: int, scratch: HistogramScratch
) -> None:
    """Give it the rest of each node, whose residuals add up to zero but for rounding."""
    unlisted, histogram = scratch.buckets.listings[column].unlisted_level, scratch.histogram
    if unlisted == NO_LEVEL:
        return
    at = unlisted * LANES
    for plane in range(len(histogram)):
        rest = simd.splat(0.0) if plane else simd.load(scratch.lanes.sizes, vector * LANES)
        for level in range(n_levels):
            rest = rest - simd.load(histogram[plane], level * LANES)
        if plane:
            rest = simd.where(simd.load(histogram[0], at) > 0, rest, 0.0)
        simd.store(histogram[plane], at, rest)


@inlined
def _score_numbers(
    job: Job, candidate: int, column: int, vector: int, scratch: HistogramScratch
) -> None:
    lanes, histogram = scratch.lanes, scratch.histogram
    sizes, best = simd.load(lanes.sizes, vector * LANES), load_best(lanes, vector)
    for missing_go_to_left in range(1 + job.columns.has_missing[column]):
        left, highest = start_scan(histogram, lanes), simd.splat(NO_GAIN)
        for first in range(0, job.columns.n_bins[column], BLOCK):
            levels = unchecked_slice(scratch.level_offsets, first + 1 - missing_go_to_left, BLOCK)
            gains, left = score_block(Block(levels, first, 0), histogram, left, sizes, lanes)
            highest = simd.maximum(gains, highest)
        best = update_best(best, make_scan(candidate, missing_go_to_left), 0, highest)
    store_best(lanes, vector, best)


@kernel
def search_categories(
    job: Job, candidates: Candidates, tables: Float32s, scratch: HistogramScratch | None
) -> None:
    """Improve on the lanes' best splits, given each vector's table of one tile of samples."""
    if scratch is None:
        return
    histogram, buckets = scratch.histogram, scratch.buckets
    for i in range(candidates.progress[0].n_category_scans):
        scan = signed(candidates.category_scans[i])
        column = unsigned(column_of(scan, candidates))
        list_column(job, column, scratch.samples, scratch.buckets)
        n_levels = job.columns.n_bins[column] + 1
        for vector in range(len(tables)):
            _clear_levels(0, n_levels, histogram)
            for run in range(buckets.first_runs[column, 0], buckets.first_runs[column, 1]):
                level = level_of(buckets.runs[unsigned(run)].bucket, column, n_levels, buckets)
                for plane in range(len(histogram)):
                    sums = sum_run(tables[vector, plane], run, simd.splat(0.0), buckets)
                    simd.add_to(histogram[plane], level * LANES, sums)
            _score_categories(job, scan, column, vector, scratch)
