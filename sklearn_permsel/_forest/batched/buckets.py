"""A column as runs of samples that share a level, prepared once for all the lanes.

A level is a bin plus one, modulo 256, so the missing values have level 0. The fullest level is not
listed, since its sums follow from the others': a sparse column costs only its entries. Samples are
listed one tile after another, so that what a run points at is in the CPU's cache.

A run is whole blocks, padded with the empty sample. A bucket is some runs of one level, whose
counts together fit the byte of a packed y. Each level's first bucket has the level's number.
"""

from typing import Any, NamedTuple

import numpy as np

from .._compiler import Vector, inlined, kernel, quotient, signed, unsigned
from .._compiler.intrinsics import memory_barrier, unchecked_slice
from ..arrays import Int64s, Records, UInt8s, UInt16s, UInt32s
from ..columns import SparseColumns
from ..job import Job
from .bitsets import MAX_COUNT, WORD, Samples, cache_bins, n_words
from .lanes import BLOCK, MAX_OFFSETS, OFFSET_SCALE, load_at

MAX_TILE = MAX_OFFSETS - WORD
_MAX_BUCKET_COUNT = 255
# A sample takes one position for every so many of its count, so that any block fits a bucket.
_COUNT_PER_POSITION = 16
assert MAX_COUNT + (BLOCK - 1) * _COUNT_PER_POSITION <= _MAX_BUCKET_COUNT
assert MAX_COUNT <= BLOCK * _COUNT_PER_POSITION
_UNCACHED_COLUMNS = 32

_LISTING = np.dtype(
    [
        ("generation", np.int64),  # Of the bags for which it was made.
        ("n_buckets", np.uint32),
        ("unlisted_level", np.uint32),
    ]
)
_RUN = np.dtype([("stop", np.uint32), ("bucket", np.uint32)])  # It starts where the last stopped.
_IN_USE = np.dtype([("generation", np.int64), ("n_blocks", np.int64), ("n_runs", np.int64)])


class Buckets(NamedTuple):
    """The columns that have been listed for the current bags, one after another."""

    listings: Records  # (columns,)
    first_runs: Int64s  # (columns, tiles + 1)
    runs: Records  # Ranges of blocks, after one that is empty.
    bucket_levels: UInt8s  # Of each column's further buckets, from the number of its first run on.
    offsets: UInt16s  # (blocks * BLOCK,): to the samples, from the start of their tile.
    in_use: Records  # One element.
    max_blocks: int  # Of one column.
    empty_offset: int
    # For the tile that is being listed:
    entry_offsets: UInt16s
    entry_levels: UInt8s
    tallies: (
        Int64s  # (levels,), as are the rest: the sum of the counts, above 32 bits of positions.
    )
    cursors: UInt32s
    open_buckets: UInt32s
    open_counts: UInt32s


def allocate_buckets(job: Job) -> Buckets:
    columns, sparse, n_rows = job.columns, job.columns.sparse, job.y.shape[1]
    n_columns, n_tiles, longest = len(columns.bins), n_rows // MAX_TILE + 1, min(n_rows, MAX_TILE)
    n_entries = np.full(n_columns, n_rows) if sparse is None else np.diff(sparse.starts)
    usual = n_entries // BLOCK + np.minimum(n_entries, (columns.n_bins + 1.0) * n_tiles)
    if not job.strategy.caches_all_scans:
        usual = np.sort(usual)[-max(_UNCACHED_COLUMNS, job.settings.mtry * (sparse is not None)) :]
    max_blocks = int(n_entries.max())
    n_blocks = int(usual.sum()) + max_blocks
    return Buckets(
        np.zeros(n_columns, _LISTING),
        np.empty((n_columns, n_tiles + 1), np.int64),
        np.zeros(n_blocks + 2, _RUN),
        np.empty(n_blocks + 2, np.uint8),
        np.empty(n_blocks * BLOCK, np.uint16),
        np.zeros(1, _IN_USE),
        max_blocks,
        longest * OFFSET_SCALE,
        np.empty(longest + 1, np.uint16),
        np.empty(longest + 1, np.uint8),
        np.empty(256, np.int64),
        *(np.empty(256, np.uint32) for _ in range(3)),
    )


def count_max_buckets(job: Job, buckets: Buckets) -> int:
    """Bound those of one column. Any two neighbours of a level hold more than one could."""
    total_count = len(job.sampler.guide) * job.sampler.n_draws
    return 256 + min(buckets.max_blocks, 2 * total_count // _MAX_BUCKET_COUNT)


@inlined
def count_tiles(samples: Samples) -> int:
    return quotient(samples.n_samples[0] + MAX_TILE - 1, MAX_TILE)


@inlined
def tile_start(tile: int, samples: Samples) -> int:
    """Return a tile's first sample. The tiles are whole words, and about equal."""
    return quotient(tile * n_words(samples), count_tiles(samples)) * WORD


@inlined
def sum_run(plane: Any, run: int, total: Vector, buckets: Buckets) -> Vector:
    """Add to `total` the vectors that a run points at."""
    block, stop = signed(buckets.runs[unsigned(run - 1)].stop), buckets.runs[unsigned(run)].stop
    other = total - total  # With two totals, an addition need not wait for the one before.
    while True:
        offsets = unchecked_slice(buckets.offsets, block * BLOCK, BLOCK)
        for i in range(0, BLOCK, 2):
            total, other = (
                total + load_at(plane, offsets[i]),
                other + load_at(plane, offsets[i + 1]),
            )
        block += 1
        memory_barrier()
        if block >= stop:
            return total + other


@inlined
def level_of(bucket: int, column: int, n_levels: int, buckets: Buckets) -> int:
    """Return the level of one of a column's buckets."""
    if bucket < n_levels:
        return signed(bucket)
    return signed(
        buckets.bucket_levels[unsigned(buckets.first_runs[column, 0] + bucket - n_levels)]
    )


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
    listing.generation, listing.n_buckets, first_runs[0] = (
        in_use.generation,
        n_levels,
        in_use.n_runs,
    )
    for level in range(n_levels):
        buckets.open_buckets[level], buckets.open_counts[level] = level, 0
    n_read = 0
    for tile in range(count_tiles(samples)):
        first, stop = tile_start(tile, samples), tile_start(tile + 1, samples)
        own = range(first, min(stop, samples.n_samples[0]))
        n_entries, n_read = _write_entries(
            job, job.columns.sparse, column, own, n_read, samples, buckets
        )
        counts = samples.max_counts[first:]
        _place_entries(n_entries, n_levels, counts, buckets)
        for level in range(n_levels):
            if buckets.tallies[level]:
                _add_runs(column, level, n_levels, counts, buckets)
        first_runs[tile + 1] = in_use.n_runs


@inlined
def _write_entries(
    job: Job,
    sparse: SparseColumns | None,
    column: int,
    tile: range,
    n_read: int,
    samples: Samples,
    buckets: Buckets,
) -> tuple[int, int]:
    """Write a tile's samples outside the unlisted level, and return their number.

    Of a sparse column, `n_read` entries lie in earlier tiles. The new number is returned too.
    """
    listing, n_entries = buckets.listings[column], unsigned(0)
    offsets, levels = buckets.entry_offsets, buckets.entry_levels
    if sparse is None:
        bins = samples.bins[cache_bins(job.columns, column, samples), tile.start : tile.stop]
        if tile.start == 0:
            last_bin = job.columns.n_bins[column] - 1
            listing.unlisted_level = np.uint8(_bin_to_skip(bins, last_bin, buckets.cursors) + 1)
        unlisted = listing.unlisted_level
        for sample in range(len(bins)):
            level = np.uint8(bins[sample] + 1)
            offsets[n_entries], levels[n_entries] = sample * OFFSET_SCALE, level
            n_entries += unsigned(level != unlisted)
        return signed(n_entries), 0
    listing.unlisted_level = np.uint8(sparse.default_bins[column] + 1)
    own = slice(sparse.starts[column] + n_read, sparse.starts[column + 1])
    rows, bins, last_row = sparse.rows[own], sparse.bins[own], samples.rows[tile.stop - 1]
    for i in range(len(rows)):
        if rows[i] > last_row:
            return signed(n_entries), n_read + i
        sample = samples.of_row[rows[i]]
        offsets[n_entries], levels[n_entries] = (sample - tile.start) * OFFSET_SCALE, bins[i] + 1
        n_entries += unsigned(sample < tile.stop)  # Out of the bag, the numbers are higher.
    return signed(n_entries), n_read + len(rows)


@inlined
def _bin_to_skip(bins: UInt8s, last_bin: int, tallies: UInt32s) -> int:
    """Return the fullest in some samples, with a start for the last, which costs least to skip."""
    fullest = signed(np.uint8(last_bin))
    for bin_index in range(len(tallies)):
        tallies[bin_index] = 0
    tallies[fullest] = 4
    for sample in range(0, len(bins), 1 + len(bins) // 64):
        own = bins[unsigned(sample)]
        tallies[own] += 1
        fullest = signed(own) if tallies[own] > tallies[unsigned(fullest)] else fullest
    return fullest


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
def _place_entries(n_entries: int, n_levels: int, counts: UInt8s, buckets: Buckets) -> None:
    """Fill new blocks with a tile's entries, by level."""
    tallies, cursors, n_positions = buckets.tallies, buckets.cursors, 0
    for level in range(n_levels):
        tallies[level] = 0
    for i in range(n_entries):
        count = _count_at(buckets.entry_offsets[i], counts)
        tallies[buckets.entry_levels[i]] += (count << 32) | _positions_for(count)
    for level in range(n_levels):
        cursors[level] = n_positions
        n_positions += _blocks_for(tallies[level]) * BLOCK
    offsets = buckets.offsets[buckets.in_use[0].n_blocks * BLOCK :]
    for position in range(n_positions):
        offsets[position] = buckets.empty_offset
    for i in range(n_entries):
        offset, level = buckets.entry_offsets[i], buckets.entry_levels[i]
        position = cursors[level]
        offsets[position], cursors[level] = (
            offset,
            position + _positions_for(_count_at(offset, counts)),
        )


@inlined
def _add_runs(column: int, level: int, n_levels: int, counts: UInt8s, buckets: Buckets) -> None:
    """Cut a level's new blocks into runs, going on to a new bucket whenever one is full."""
    in_use, listing, tally = buckets.in_use[0], buckets.listings[column], buckets.tallies[level]
    start, stop = in_use.n_blocks, in_use.n_blocks + _blocks_for(tally)
    bucket, count = signed(buckets.open_buckets[level]), buckets.open_counts[level] + (tally >> 32)
    if count > _MAX_BUCKET_COUNT:
        count = signed(buckets.open_counts[level])
        for block in range(start, stop):
            added = _count_block(block, counts, buckets)
            if count + added > _MAX_BUCKET_COUNT:
                _end_run(block, bucket, buckets)
                bucket, count, listing.n_buckets = (
                    signed(listing.n_buckets),
                    0,
                    listing.n_buckets + 1,
                )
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
