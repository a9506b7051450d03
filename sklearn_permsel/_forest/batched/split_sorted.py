"""The lanes' search along sorted samples: for up to a few thousand rows.

In outline: write the nodes' `residuals`; make some `sorted_scans` ready; let the `prefilter` flag
their promising blocks; and score only those. Categories have no order, and go through `histograms`.
"""

from typing import NamedTuple

import numpy as np

from .._compiler import LANES, inlined, kernel, quotient, signed, simd, unsigned
from .._compiler.intrinsics import leading_zeros, pop_lowest_bit, unchecked_slice
from ..arrays import Float32s, UInt16s
from ..job import Job
from ..sampling import Candidates, missing_go_to_left
from . import prefilter
from .bitsets import WORD, Samples
from .histograms import HistogramScratch, allocate_histograms, search_categories
from .lanes import BLOCK, Lanes, count_vectors, load_best, store_best, update_best
from .residuals import allocate_tables, score_block, skip_block, start_scan, write_residuals
from .sorted_scans import (
    MAX_READY,
    ScanCache,
    allocate_scan_cache,
    bin_at_position,
    block_of,
    prefetch_scans,
    prepare_scan,
    start_sorted_scans,
)

# The prefilter needs gains to beat, so the first scans go unfiltered. It fits its circles to the
# best gains after each of these numbers of scans.
_STAGES = np.array([4, 12, 48, 240, 1200, 2**40])


class SortedScratch(NamedTuple):
    samples: Samples
    lanes: Lanes
    cache: ScanCache
    tables: Float32s  # Of the samples, one for each vector.
    prefilter: prefilter.Prefilter
    histograms: HistogramScratch | None  # If there are categories.


def allocate_sorted(job: Job, samples: Samples, lanes: Lanes) -> SortedScratch:
    # An odd length keeps the planes from competing for the same places in the CPU's cache.
    n_samples, n_lanes, n_outputs = len(samples.rows) + 1, len(lanes.sizes), job.encoding.n_outputs
    return SortedScratch(
        samples,
        lanes,
        allocate_scan_cache(job, samples),
        allocate_tables(n_lanes // LANES, n_outputs, n_samples),
        prefilter.allocate_prefilter(n_lanes, n_samples, n_outputs),
        allocate_histograms(job, samples, lanes) if job.columns.is_category.any() else None,
    )


@inlined
def start_sorted(job: Job, scratch: SortedScratch | None) -> None:
    """Start on new bags."""
    if scratch is not None:
        start_sorted_scans(job.lane_inputs.row_order, scratch.samples, scratch.cache)


@kernel
def search_sorted(
    job: Job, candidates: Candidates, n_lanes: int, scratch: SortedScratch | None
) -> None:
    """Find the best split for each of the first `n_lanes` of `scratch.lanes`."""
    if scratch is None:
        return
    scans = candidates.numeric_scans[: candidates.progress[0].n_numeric_scans]
    lanes, samples, n_vectors = scratch.lanes, scratch.samples, count_vectors(n_lanes)
    n_samples, first, stage = samples.n_samples[0], 0, 0
    for vector in range(n_vectors):
        max_sums = write_residuals(lanes, samples, vector, scratch.tables[vector])
        simd.store(scratch.prefilter.max_sums, vector * LANES, max_sums)
    while first < len(scans):
        is_new_stage = first == _STAGES[stage]
        stage += is_new_stage
        n_ready = min(len(scans), first + MAX_READY, _STAGES[stage]) - first
        upcoming = scans[first + n_ready : first + n_ready + MAX_READY]
        prefetch_scans(job, upcoming, candidates, samples, scratch.cache)
        for i in range(n_ready):
            scan = signed(scans[unsigned(first + i)])
            prepare_scan(job, scan, candidates, i, samples, scratch.cache)
        for vector in range(n_vectors):
            if is_new_stage:
                table = scratch.tables[vector]
                prefilter.fit_circles(job, lanes, vector, n_samples, table, scratch.prefilter)
            _search_ready_scans(job, n_ready, vector, first > 0, scratch)
        first += n_ready
    _set_thresholds(job, candidates, n_lanes, scratch)
    search_categories(job, candidates, scratch.tables[:n_vectors], scratch.histograms)


@inlined
def _set_thresholds(job: Job, candidates: Candidates, n_lanes: int, scratch: SortedScratch) -> None:
    """Look up the bin at each lane's best position."""
    lanes, samples, cache = scratch.lanes, scratch.samples, scratch.cache
    for lane in range(n_lanes):
        if lanes.gains[lane] >= 0:
            scan, position = signed(lanes.scans[lane]), signed(lanes.positions[lane])
            prepare_scan(job, scan, candidates, 0, samples, cache)
            last_left = bin_at_position(job, cache.ready[0], position, samples, cache)
            lanes.positions[lane] = np.uint8(last_left + missing_go_to_left(scan))


@inlined
def _search_ready_scans(
    job: Job, n_ready: int, vector: int, is_filtered: bool, scratch: SortedScratch
) -> None:
    """Flag and score the ready scans for one vector, a group at a time."""
    # Enough bits to number the blocks of the longest scan.
    block_bits = 64 - leading_zeros(quotient(scratch.samples.n_samples[0] - 1, BLOCK) | 1)
    per_group, cache = prefilter.scans_per_group(block_bits, scratch.prefilter), scratch.cache
    for first in range(0, n_ready, per_group):
        group = prefilter.Group(cache.ready[first : min(first + per_group, n_ready)], block_bits)
        if is_filtered:
            prefilter.flag_promising_blocks(group, cache.offsets, vector, scratch.prefilter)
        else:
            prefilter.fill_flags(group, True, scratch.prefilter)
        if is_filtered and scratch.prefilter.is_sharp[vector]:
            _score_from_points(job, group, vector, scratch)
        else:
            _score_in_order(job, group, vector, scratch)


@inlined
def _score_from_points(
    job: Job, group: prefilter.Group, vector: int, scratch: SortedScratch
) -> None:
    """Score the flagged blocks alone, each starting from the prefilter's point."""
    lanes, table = scratch.lanes, scratch.tables[vector]
    sizes, best = simd.load(lanes.sizes, vector * LANES), load_best(lanes, vector)
    n_flags = prefilter.first_flag(group, len(group.ready))
    for first in range(0, n_flags, WORD):
        flagged = ~simd.bits_at_most(scratch.prefilter.flags, first, 0, 0)
        flagged &= -1 if n_flags - first >= WORD else (1 << (n_flags - first)) - 1
        while flagged:
            bit, flagged = pop_lowest_bit(flagged)
            index, number = prefilter.block_of_flag(group, first + bit)
            info = group.ready[unsigned(index)]
            block = block_of(job, info, number, scratch.samples, scratch.cache)
            left = prefilter.left_side_at(job, first + bit, vector, lanes, scratch.prefilter)
            gains, _ = score_block(block, table, left, sizes, lanes)
            best = update_best(best, info.scan, number * BLOCK, gains)
    store_best(lanes, vector, best)


@inlined
def _score_in_order(job: Job, group: prefilter.Group, vector: int, scratch: SortedScratch) -> None:
    """Add up each scan from its start to its last flagged block, scoring those that are flagged."""
    lanes, table, all_flags = scratch.lanes, scratch.tables[vector], scratch.prefilter.flags
    sizes, best = simd.load(lanes.sizes, vector * LANES), load_best(lanes, vector)
    for i in range(len(group.ready)):
        info, left = group.ready[i], start_scan(table, lanes)
        flags = unchecked_slice(all_flags, prefilter.first_flag(group, i), info.n_blocks + WORD)
        for number in range(_end_of_last_flagged(flags, signed(info.n_blocks))):
            if flags[unsigned(number)]:
                block = block_of(job, info, number, scratch.samples, scratch.cache)
                gains, left = score_block(block, table, left, sizes, lanes)
                best = update_best(best, info.scan, number * BLOCK, gains)
            else:
                offsets = unchecked_slice(scratch.cache.offsets, info.start + number * BLOCK, BLOCK)
                left = skip_block(offsets, table, left, lanes)
    store_best(lanes, vector, best)


@inlined
def _end_of_last_flagged(flags: UInt16s, n_blocks: int) -> int:
    """Return the number of blocks up to and including the last flagged one."""
    end = 0
    for first in range(0, n_blocks, WORD):
        n_beyond = max(0, first + WORD - n_blocks)
        flagged = ~simd.bits_at_most(flags, first, 0, 0) << n_beyond
        end = min(n_blocks, first + WORD) - leading_zeros(flagged) if flagged else end
    return end
