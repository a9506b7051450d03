"""A column as runs of samples that share a level, which `listing` writes once for all the lanes.

A level is a bin plus one, modulo 256, so the missing values have level 0. A very full level is not
listed, since its sums follow from the others': a sparse column costs only its entries. Samples are
listed one tile after another, so that what a run points at is in the CPU's cache.

A run is whole blocks, padded with the empty sample. A bucket is some runs of one level, whose
counts together fit the byte of a packed y. Each level's first bucket has the level's number.
"""

from typing import Any, NamedTuple

import numpy as np

from .._compiler import Vector, inlined, quotient, signed, unsigned
from .._compiler.intrinsics import memory_barrier, unchecked_slice
from ..arrays import Int64s, Records, UInt8s, UInt16s, UInt32s
from ..job import Job
from .bitsets import WORD, Samples, n_words
from .lanes import BLOCK, MAX_OFFSETS, OFFSET_SCALE, load_at

MAX_TILE = MAX_OFFSETS - WORD
MAX_BUCKET_COUNT = 255
NO_LEVEL = 256
_UNCACHED_COLUMNS = 32

_LISTING = np.dtype(
    [
        ("generation", np.int64),  # Of the bags for which it was made.
        ("n_buckets", np.uint32),
        ("unlisted_level", np.uint32),  # Or NO_LEVEL.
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
    all_offsets: UInt16s  # To sample 0, 1, 2, ...
    # For the tile that is being listed:
    entry_offsets: UInt16s
    entry_bins: UInt8s
    tallies: Int64s  # (levels,), as are the rest: the counts, above 32 bits for the positions.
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
        np.arange(longest, dtype=np.uint16) * OFFSET_SCALE,
        np.empty(longest + 1, np.uint16),
        np.empty(longest + 1, np.uint8),
        np.empty(256, np.int64),
        *(np.empty(256, np.uint32) for _ in range(3)),
    )


def count_max_buckets(job: Job, buckets: Buckets) -> int:
    """Bound those of one column. Any two neighbours of a level hold more than one could."""
    total_count = len(job.sampler.guide) * job.sampler.n_draws
    return 256 + min(buckets.max_blocks, 2 * total_count // MAX_BUCKET_COUNT)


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
            total = total + load_at(plane, offsets[i])
            other = other + load_at(plane, offsets[i + 1])
        block += 1
        memory_barrier()
        if block >= stop:
            return total + other


@inlined
def level_of(bucket: int, column: int, n_levels: int, buckets: Buckets) -> int:
    """Return the level of one of a column's buckets."""
    if bucket < n_levels:
        return signed(bucket)
    first = buckets.first_runs[column, 0]
    return signed(buckets.bucket_levels[unsigned(first + bucket - n_levels)])
