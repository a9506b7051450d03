"""Listing a column as `buckets`: a counting sort of its samples by level, one tile at a time."""

from typing import NamedTuple

import numpy as np

from .._compiler import inlined, kernel, quotient, signed, unsigned
from ..arrays import UInt8s, UInt16s, UInt32s
from ..columns import SparseColumns
from ..job import Job
from .bitsets import MAX_COUNT, Samples, cache_bins
from .buckets import MAX_BUCKET_COUNT, NO_LEVEL, Buckets, count_tiles, tile_start
from .lanes import BLOCK, OFFSET_SCALE

# A sample takes one position for every so many of its count, so that any block fits a bucket.
_COUNT_PER_POSITION = 16
assert MAX_COUNT + (BLOCK - 1) * _COUNT_PER_POSITION <= MAX_BUCKET_COUNT
assert MAX_COUNT <= BLOCK * _COUNT_PER_POSITION


class _Entries(NamedTuple):
    offsets: UInt16s  # May go on beyond the last.
    bins: UInt8s


@inlined
def has_room(buckets: Buckets) -> bool:
    """Tell whether `list_column` would keep the columns that are listed."""
    return buckets.in_use[0].n_blocks + buckets.max_blocks <= len(buckets.offsets) // BLOCK


@inlined
def list_column(job: Job, column: int, samples: Samples, buckets: Buckets) -> None:
    """List a column, unless that has been done."""
    if buckets.listings[unsigned(column)].generation != samples.generation[0]:
        _list_afresh(job, signed(column), samples, buckets)


@kernel
def _list_afresh(job: Job, column: int, samples: Samples, buckets: Buckets) -> None:
    in_use, listing = buckets.in_use[0], buckets.listings[column]
    if in_use.generation != samples.generation[0] or not has_room(buckets):
        in_use.generation, in_use.n_blocks, in_use.n_runs = samples.generation[0], 0, 1
        for other in range(len(buckets.listings)):
            buckets.listings[other].generation = 0
    n_levels, first_runs = job.columns.n_bins[column] + 1, buckets.first_runs[column]
    listing.generation, listing.n_buckets = in_use.generation, n_levels
    first_runs[0] = in_use.n_runs
    for level in range(n_levels):
        buckets.open_buckets[level], buckets.open_counts[level] = level, 0
    n_read = 0
    for tile in range(count_tiles(samples)):
        first, stop = tile_start(tile, samples), tile_start(tile + 1, samples)
        own = range(first, min(stop, samples.n_samples[0]))
        entries, n_read = _find_entries(
            job, job.columns.sparse, column, own, n_read, samples, buckets
        )
        counts = samples.max_counts[first:]
        _place_entries(entries, n_levels, counts, buckets)
        for level in range(n_levels):
            if buckets.tallies[level]:
                _add_runs(column, level, n_levels, counts, buckets)
        first_runs[tile + 1] = in_use.n_runs


@inlined
def _find_entries(
    job: Job,
    sparse: SparseColumns | None,
    column: int,
    tile: range,
    n_read: int,
    samples: Samples,
    buckets: Buckets,
) -> tuple[_Entries, int]:
    """Return the samples of a tile that are to be listed.

    Of a sparse column, `n_read` entries lie in earlier tiles. The new number is returned too.
    """
    listing, n_entries = buckets.listings[column], unsigned(0)
    offsets, kept_bins = buckets.entry_offsets, buckets.entry_bins
    if sparse is None:
        bins = samples.bins[cache_bins(job.columns, column, samples), tile.start : tile.stop]
        if tile.start == 0:
            listing.unlisted_level = _level_to_skip(bins, buckets.cursors)
        if listing.unlisted_level == NO_LEVEL:
            return _Entries(buckets.all_offsets, bins), 0
        unlisted_bin = np.uint8(listing.unlisted_level - 1)
        for sample in range(len(bins)):
            offsets[n_entries], kept_bins[n_entries] = sample * OFFSET_SCALE, bins[sample]
            n_entries += unsigned(bins[sample] != unlisted_bin)
        return _Entries(offsets, kept_bins[:n_entries]), 0
    listing.unlisted_level = np.uint8(sparse.default_bins[column] + 1)
    entry, stop = sparse.starts[column] + n_read, sparse.starts[column + 1]
    while entry < stop and sparse.rows[unsigned(entry)] <= samples.rows[unsigned(tile.stop - 1)]:
        sample = samples.of_row[sparse.rows[unsigned(entry)]]
        offsets[n_entries] = (sample - tile.start) * OFFSET_SCALE
        kept_bins[n_entries], entry = sparse.bins[unsigned(entry)], entry + 1
        n_entries += unsigned(sample < tile.stop)  # Out of the bag, the numbers are higher.
    return _Entries(offsets, kept_bins[:n_entries]), entry - sparse.starts[column]


@inlined
def _level_to_skip(bins: UInt8s, tallies: UInt32s) -> int:
    """Return the fullest level in some samples, or NO_LEVEL if it is not worth leaving out."""
    fullest, step = signed(0), 1 + len(bins) // 64
    for bin_index in range(len(tallies)):
        tallies[bin_index] = 0
    for sample in range(0, len(bins), step):
        own = bins[unsigned(sample)]
        tallies[own] += 1
        fullest = signed(own) if tallies[own] > tallies[unsigned(fullest)] else fullest
    return (fullest + 1) & 255 if 4 * step * tallies[unsigned(fullest)] > len(bins) else NO_LEVEL


@inlined
def _count_at(offset: int, counts: UInt8s) -> int:
    return signed(counts[unsigned(quotient(offset, OFFSET_SCALE))])


@inlined
def _positions_for(count: int) -> int:
    return quotient(count + _COUNT_PER_POSITION - 1, _COUNT_PER_POSITION)


@inlined
def _blocks_for(tally: int) -> int:
    return quotient((tally & 0xFFFFFFFF) + BLOCK - 1, BLOCK)


@inlined
def _place_entries(entries: _Entries, n_levels: int, counts: UInt8s, buckets: Buckets) -> None:
    """Fill new blocks with a tile's entries, by level."""
    tallies, cursors, n_positions = buckets.tallies, buckets.cursors, 0
    for level in range(n_levels):
        tallies[level] = 0
    for i in range(len(entries.bins)):
        count = _count_at(entries.offsets[i], counts)
        tallies[np.uint8(entries.bins[i] + 1)] += (count << 32) | _positions_for(count)
    for level in range(n_levels):
        cursors[level] = n_positions
        n_positions += _blocks_for(tallies[level]) * BLOCK
    offsets = buckets.offsets[buckets.in_use[0].n_blocks * BLOCK :]
    for position in range(n_positions):
        offsets[position] = buckets.empty_offset
    for i in range(len(entries.bins)):
        offset, own = entries.offsets[i], np.uint8(entries.bins[i] + 1)
        position = cursors[own]
        offsets[position] = offset
        cursors[own] = position + _positions_for(_count_at(offset, counts))


@inlined
def _add_runs(column: int, level: int, n_levels: int, counts: UInt8s, buckets: Buckets) -> None:
    """Cut a level's new blocks into runs, going on to a new bucket whenever one is full."""
    in_use, listing, tally = buckets.in_use[0], buckets.listings[column], buckets.tallies[level]
    start, stop = in_use.n_blocks, in_use.n_blocks + _blocks_for(tally)
    bucket, count = signed(buckets.open_buckets[level]), buckets.open_counts[level] + (tally >> 32)
    if count > MAX_BUCKET_COUNT:
        count = signed(buckets.open_counts[level])
        for block in range(start, stop):
            added = _count_block(block, counts, buckets)
            if count + added > MAX_BUCKET_COUNT:
                _end_run(block, bucket, buckets)
                bucket, count = signed(listing.n_buckets), 0
                listing.n_buckets = bucket + 1
                buckets.bucket_levels[buckets.first_runs[column, 0] + bucket - n_levels] = level
            count += added
    _end_run(stop, bucket, buckets)
    buckets.open_buckets[level], buckets.open_counts[level], in_use.n_blocks = bucket, count, stop


@inlined
def _count_block(block: int, counts: UInt8s, buckets: Buckets) -> int:
    total = 0
    for i in range(BLOCK):
        offset = buckets.offsets[unsigned(block * BLOCK + i)]
        if offset != buckets.empty_offset:
            total += _count_at(offset, counts)
    return total


@inlined
def _end_run(stop: int, bucket: int, buckets: Buckets) -> None:
    """Append a run, unless it would be empty."""
    in_use, runs = buckets.in_use[0], buckets.runs
    run = runs[unsigned(in_use.n_runs)]
    run.stop, run.bucket = stop, bucket
    in_use.n_runs += stop > runs[unsigned(in_use.n_runs - 1)].stop
