"""The lanes' search along sorted samples: for up to a few thousand rows.

In outline: write the nodes' `residuals`; make some `sorted_scans` ready; let the `prefilter` flag
their promising blocks; and score only those.
"""

from typing import NamedTuple

import numpy as np

from .._compiler import LANES, inlined, kernel, quotient, signed, simd, unsigned
from .._compiler.intrinsics import leading_zeros, pop_lowest_bit, unchecked_slice
from ..arrays import UInt8s, UInt16s
from ..job import Job
from ..sampling import Candidates, missing_go_to_left
from . import prefilter
from .bitsets import WORD, Samples
from .lanes import Lanes, load_best, store_best, update_best
from .residuals import (
    LeftSide,
    Residuals,
    allocate_residuals,
    score_block,
    skip_block,
    write_residuals,
)
from .scan_cache import MAX_READY, ScanCache, allocate_scan_cache
from .sorted_scans import BLOCK, bin_at, prefetch_scans, prepare_scan, scan_from

# The prefilter needs gains to beat, so the first scans go unfiltered. It fits its circles to the
# best gains after each of these numbers of scans.
_STAGES = np.array([4, 12, 48, 240, 1200, 2**40])


class SortedScratch(NamedTuple):
    samples: Samples
    lanes: Lanes
    cache: ScanCache
    row_offsets: UInt16s  # (2, rows): for the lists of features, and of shadows.
    residuals: Residuals
    prefilter: prefilter.Prefilter


def allocate_sorted(job: Job, samples: Samples, lanes: Lanes) -> SortedScratch:
    n_samples, n_lanes = len(samples.rows), len(lanes.sizes)
    return SortedScratch(
        samples,
        lanes,
        allocate_scan_cache(job, n_samples + 2 * BLOCK),
        np.empty((2, n_samples), np.uint16),
        allocate_residuals(n_lanes, n_samples, job.encoding.n_outputs),
        prefilter.allocate_prefilter(n_lanes, n_samples),
    )


@kernel
def search_sorted(
    job: Job, candidates: Candidates, n_lanes: int, scratch: SortedScratch | None
) -> None:
    """Find the best split on a number for each of the first `n_lanes` of `scratch.lanes`."""
    if scratch is None:
        return
    scans = candidates.numeric_scans[: candidates.progress[0].n_numeric_scans]
    lanes, n_vectors = scratch.lanes, quotient(n_lanes + LANES - 1, LANES)
    n_samples, encoding, residuals = scratch.samples.n_samples[0], job.encoding, scratch.residuals
    for vector in range(n_vectors):
        write_residuals(lanes, vector, n_samples, encoding.n_outputs, residuals)
    first = stage = 0
    while first < len(scans):
        is_filtered = first > 0 and not encoding.is_multiclass
        is_new_stage = first == _STAGES[stage]
        stage += is_new_stage
        n_ready = min(len(scans), first + MAX_READY, _STAGES[stage]) - first
        upcoming = scans[first + n_ready : first + n_ready + MAX_READY]
        prefetch_scans(job, upcoming, candidates, scratch)
        for i in range(n_ready):
            prepare_scan(job, signed(scans[unsigned(first + i)]), candidates, i, scratch)
        _find_blocks_with_splits(job, n_ready, scratch)
        for pair in range(0, n_vectors, 2):
            vectors = range(pair, min(pair + 2, n_vectors))
            if is_filtered and is_new_stage:
                for vector in vectors:
                    prefilter.fit_circles(
                        job, lanes, vector, n_samples, residuals, scratch.prefilter
                    )
            _search_ready_scans(job, n_ready, vectors, is_filtered, scratch)
        first += n_ready
    _set_thresholds(job, candidates, n_lanes, scratch)


@inlined
def _set_thresholds(job: Job, candidates: Candidates, n_lanes: int, scratch: SortedScratch) -> None:
    """Look up the bin at each lane's best position."""
    lanes = scratch.lanes
    for lane in range(n_lanes):
        if lanes.gains[lane] >= 0:
            scan, info = signed(lanes.scans[lane]), scratch.cache.ready[0]
            prepare_scan(job, scan, candidates, 0, scratch)
            last_left = bin_at(scan_from(job, info, 0, scratch), lanes.positions[lane])
            lanes.bin_thresholds[lane] = np.uint8(last_left + missing_go_to_left(scan))


@inlined
def _find_blocks_with_splits(job: Job, n_ready: int, scratch: SortedScratch) -> None:
    """For each ready scan with few bins, tell in which blocks the bin changes."""
    for i in range(n_ready):
        info, has_split = scratch.cache.ready[i], scratch.prefilter.has_split[i]
        if info.has_few_bins:
            scan = scan_from(job, info, 0, scratch)
            upcoming = bin_at(scan, 0)
            for block in range(info.n_blocks):
                own, upcoming = upcoming, bin_at(scan, block * BLOCK + BLOCK)
                # The first block is padded, and missing values may both start and end the last.
                has_split[block] = (own != upcoming) | (block == 0) | (block == info.n_blocks - 1)


@inlined
def _search_ready_scans(
    job: Job, n_ready: int, vectors: range, is_filtered: bool, scratch: SortedScratch
) -> None:
    """Flag and score the ready scans, a group at a time, for a pair of vectors or one."""
    # Enough bits to number the blocks of the longest scan.
    block_bits = 64 - leading_zeros(quotient(scratch.samples.n_samples[0] - 1, BLOCK) | 1)
    per_group, cache = max(1, prefilter.GROUP_FLAGS >> block_bits), scratch.cache
    for first in range(0, n_ready, per_group):
        ready = cache.ready[first : min(first + per_group, n_ready)]
        group = prefilter.Group(ready, scratch.prefilter.has_split[first:], block_bits)
        if is_filtered:
            prefilter.flag_promising_blocks(group, cache.offsets, vectors, scratch.prefilter)
        else:
            prefilter.flag_all_blocks(group, scratch.prefilter)
        for vector in vectors:
            if is_filtered and scratch.prefilter.is_sharp[vector]:
                _score_from_points(job, group, vector, scratch)
            else:
                _score_in_order(job, group, vector, scratch)


@inlined
def _score_from_points(
    job: Job, group: prefilter.Group, vector: int, scratch: SortedScratch
) -> None:
    """Score the flagged blocks alone, each starting from the prefilter's point."""
    residuals = scratch.residuals
    table, flags = residuals.tables[vector], scratch.prefilter.flags[vector & 1]
    sizes, best = simd.load(scratch.lanes.sizes, vector * LANES), load_best(scratch.lanes, vector)
    for first in range(0, prefilter.first_flag(group, len(group.ready)), WORD):
        flagged = ~simd.bits_at_most(flags, first, 0, 0)
        while flagged:
            bit, flagged = pop_lowest_bit(flagged)
            index, block = prefilter.block_of_flag(group, first + bit)
            info = group.ready[unsigned(index)]
            scan = scan_from(job, info, block, scratch)
            left = prefilter.left_side_at(job, first + bit, vector, residuals, scratch.prefilter)
            gains, _ = score_block(scan, table, left, sizes, 1, info.has_ties, residuals)
            best = update_best(best, info.scan, block * BLOCK, gains)
    store_best(scratch.lanes, vector, best)


@inlined
def _score_in_order(job: Job, group: prefilter.Group, vector: int, scratch: SortedScratch) -> None:
    """Add up each scan from its start to its last flagged block, scoring those that are flagged."""
    residuals, n_outputs = scratch.residuals, job.encoding.n_outputs
    table, all_flags = residuals.tables[vector], scratch.prefilter.flags[vector & 1]
    sizes, best = simd.load(scratch.lanes.sizes, vector * LANES), load_best(scratch.lanes, vector)
    for i in range(len(group.ready)):
        info, left = group.ready[i], LeftSide(simd.splat(0.0), simd.splat(0.0))
        flags = unchecked_slice(all_flags, prefilter.first_flag(group, i), info.n_blocks + WORD)
        for output in range(1, n_outputs):
            simd.store(residuals.other_sums, output * LANES, simd.splat(0.0))
        for block in range(_end_of_last_flagged(flags, signed(info.n_blocks))):
            scan = scan_from(job, info, block, scratch)
            if flags[unsigned(block)]:
                gains, left = score_block(
                    scan, table, left, sizes, n_outputs, info.has_ties, residuals
                )
                best = update_best(best, info.scan, block * BLOCK, gains)
            elif n_outputs == 1:  # A constant gets its own lean loop.
                left = skip_block(scan, table, left, 1, residuals)
            else:
                left = skip_block(scan, table, left, n_outputs, residuals)
    store_best(scratch.lanes, vector, best)


@inlined
def _end_of_last_flagged(flags: UInt8s, n_blocks: int) -> int:
    """Return the number of blocks up to and including the last flagged one."""
    end = 0
    for first in range(0, n_blocks, WORD):
        n_beyond = max(0, first + WORD - n_blocks)
        flagged = ~simd.bits_at_most(flags, first, 0, 0) << n_beyond
        end = min(n_blocks, first + WORD) - leading_zeros(flagged) if flagged else end
    return end
