"""What each lane knows of its node: y, the members, and the best split so far.

A forest's y is written only when it gets a lane. From node to node, only the members change.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._compiler import LANES, Vector, aligned_zeros, inlined, kernel, quotient, simd, unsigned
from .._compiler.intrinsics import memory_barrier
from ..arrays import Float32s, Int32s, Int64s, UInt8s, UInt32s
from ..criterion import NO_GAIN, TIE_MARGIN, position_of
from ..features import feature_chunks
from ..job import Job
from ..response import Encoding
from .bitsets import Samples, n_words

HALF_WORD = 32  # The members that one lane of a vector holds.
BLOCK = 8
OFFSET_SCALE = LANES // 2  # The CPU doubles an offset for free.
MAX_OFFSETS = 2**16 // OFFSET_SCALE
BLOCK_LANES = BLOCK * LANES
Y_RANGE = 2**24  # Lanes see y from -Y_RANGE / 2 to Y_RANGE / 2.
BUCKET_QUANTUM = 256  # Buckets round y to multiples of this, and sorted scans to whole numbers.
# Rounding moves the root of a fall in squared error by about 0.6 quanta. One of so many quanta is
# right to 0.06%.
_MIN_QUANTA = 2000
_DITHER_SEED = 0x9E3779B9


class Lanes(NamedTuple):
    """The nodes being searched. Shapes are (lanes,) unless stated."""

    forests: UInt32s
    y: NDArray[np.signedinteger]  # (vectors, samples * LANES), from `quantize`.
    counts: UInt8s  # The same shape, unless the forests share a bag.
    members: Int32s  # (vectors, half words * LANES)
    sizes: Float32s  # Zero in an idle lane.
    gains: Float32s  # Of the best split so far, in units of `gain_unit`.
    scans: Int32s
    positions: Int32s  # In that scan. The search ends by making them bin thresholds.
    left_categories: Int32s  # (vectors, 8 * LANES): the bitsets of `Tree`, in half words.
    means: Float32s  # (vectors, outputs * LANES): of y, from its lowest possible value.
    other_sums: Float32s  # (outputs * LANES,): see `residuals.LeftSide`.


class BestSplits(NamedTuple):
    """One vector of the fields of `Lanes` with the same names, in registers."""

    gains: Vector
    scans: Vector
    positions: Vector


class Total(NamedTuple):
    """A sum of y in each lane."""

    wrapped: Vector  # Exact, but for multiples of 2**32.
    rough: Vector


class Mean(NamedTuple):
    """The mean of y in each lane, in two parts: one float32 would be too coarse."""

    whole: Vector
    rest: Vector


def allocate_lanes(job: Job, samples: Samples) -> Lanes:
    width = vectors_per_pass(job)
    n_vectors = width * min(math.ceil(len(job.y) / (width * LANES)), job.strategy.max_passes)
    n_lanes, n_samples, n_outputs = n_vectors * LANES, len(samples.rows), job.encoding.n_outputs
    return Lanes(
        forests=np.zeros(n_lanes, np.uint32),
        y=aligned_zeros(job.lane_inputs.quantized_y.dtype, n_vectors, n_samples * LANES),
        counts=aligned_zeros(np.uint8, n_vectors, n_samples * LANES * (len(samples.counts) > 1)),
        members=aligned_zeros(np.int32, n_vectors, n_samples // HALF_WORD * LANES),
        sizes=aligned_zeros(np.float32, n_lanes),
        gains=aligned_zeros(np.float32, n_lanes),
        scans=aligned_zeros(np.int32, n_lanes),
        positions=aligned_zeros(np.int32, n_lanes),
        left_categories=aligned_zeros(np.int32, n_vectors, 256 // HALF_WORD * LANES),
        means=aligned_zeros(np.float32, n_vectors, n_outputs * LANES),
        other_sums=aligned_zeros(np.float32, n_outputs * LANES),
    )


@inlined
def vectors_per_pass(job: Job) -> int:
    """Return how many share a pass over a column. See `quartets`."""
    has_two_classes = job.encoding.has_two_values and not job.encoding.is_multiclass
    return 2 if has_two_classes and not job.strategy.sorts_rows else 1


@inlined
def count_vectors(n_lanes: int) -> int:
    return quotient(n_lanes + LANES - 1, LANES)


@inlined
def load_at(plane: Any, offset: Any) -> Vector:
    """Load the vector that an offset points at."""
    return simd.load(plane, offset * (LANES // OFFSET_SCALE))


def quantize(y: Int32s, encoding: Encoding, sorts_rows: bool) -> NDArray[np.signedinteger]:
    """Round the fixed-point y (forests, rows): to 24 bits for sorted scans, to 16 for buckets.

    Classes keep their numbers, and buckets take any two values as classes.
    """
    n_quanta, kind = (Y_RANGE, np.int32) if sorts_rows else (Y_RANGE // BUCKET_QUANTUM, np.int16)
    if encoding.is_multiclass:
        return y.astype(kind)
    if encoding.has_two_values and not sorts_rows:
        return (y > 0).astype(kind)
    quantum, rounded = encoding.one // n_quanta, np.empty(y.shape, kind)
    # Each row rounds up by its own chance, or the errors of tied values would all add up.
    bits = np.asarray(np.random.PCG64(_DITHER_SEED).random_raw(y.shape[1]))
    dither = (bits % quantum).astype(np.int32)
    for part in feature_chunks(*y.shape):
        below_one = y[part] - y[part] // n_quanta
        rounded[part] = (below_one + dither) // quantum - n_quanta // 2
    return rounded


@inlined
def load_members(lanes: Lanes, vector: int, first_sample: int) -> Vector:
    """Return each lane's half word of members, from a sample on."""
    return simd.load(lanes.members[unsigned(vector)], quotient(first_sample, HALF_WORD) * LANES)


@inlined
def load_sample(
    lanes: Lanes, samples: Samples, vector: int, sample: int, members: Vector
) -> tuple[Vector, Vector]:
    """Return a sample's counts and y. The count is 0 unless the lowest bit of `members` is set."""
    if len(samples.counts) == 1:
        counts = simd.splat(samples.counts[0, unsigned(sample)])
    else:
        counts = simd.widen(simd.load(lanes.counts[unsigned(vector)], sample * LANES))
    y = simd.widen(simd.load(lanes.y[unsigned(vector)], sample * LANES))
    return simd.where((members & 1) == 0, 0, counts), y


@kernel
def assign_lane(job: Job, forest: int, lane: int, samples: Samples, lanes: Lanes) -> None:
    """Write a forest's y into a lane, and its counts if it has a bag of its own."""
    by_row, y = job.lane_inputs.quantized_y[forest], lanes.y[lane // LANES, lane % LANES :]
    for first in range(0, samples.n_samples[0], 8):
        for i in range(8):
            y[unsigned((first + i) * LANES)] = by_row[samples.rows[unsigned(first + i)]]
            memory_barrier()
    if len(samples.counts) > 1:
        counts = lanes.counts[lane // LANES, lane % LANES :]
        for sample in range(samples.n_samples[0]):
            counts[unsigned(sample * LANES)] = samples.counts[forest, sample]
            memory_barrier()


@inlined
def put_node_in_lane(members: Int64s, size: int, lane: int, samples: Samples, lanes: Lanes) -> None:
    """Write a node's bitset into a lane, and start its search."""
    halves = lanes.members[unsigned(quotient(lane, LANES))]
    for word in range(n_words(samples)):
        at = unsigned(2 * word * LANES + (lane & (LANES - 1)))
        halves[at], halves[at + unsigned(LANES)] = members[word], members[word] >> HALF_WORD
        memory_barrier()
    lanes.sizes[unsigned(lane)], lanes.gains[unsigned(lane)] = size, NO_GAIN


@inlined
def copy_left_categories(lanes: Lanes, lane: int, bitset: UInt8s) -> None:
    """Write the categories that go left in a lane's best split, as `Tree` holds them."""
    half_words = lanes.left_categories[lane // LANES, lane % LANES :]
    for byte in range(len(bitset)):
        bitset[byte] = half_words[unsigned((byte >> 2) * LANES)] >> (8 * (byte & 3))


@inlined
def gain_unit(size: int, encoding: Encoding) -> float:
    """Return the gain of `criterion.py` that a lane's gain of 1 stands for.

    A lane's sums lack the factor N of D, and its y has another range.
    """
    unit = size * encoding.one * (1 / Y_RANGE)
    return unit * unit


@inlined
def min_reliable_gain(size: int, job: Job) -> float:
    """Return the lane's gain below which the rounding of y may have chosen the split."""
    quantum = 1 if job.strategy.sorts_rows or job.encoding.has_two_values else BUCKET_QUANTUM
    return (_MIN_QUANTA * quantum) ** 2 / size


@inlined
def add_to_total(total: Total, counts: Vector, y: Vector) -> Total:
    """Add y so many times."""
    rough = total.rough + simd.to_float(counts) * simd.to_float(y)
    return Total(total.wrapped + counts * y, rough)


@inlined
def mean_of(total: Total, sizes: Vector) -> Mean:
    """Divide by the nodes' sizes. An idle lane gets zero."""
    whole = simd.truncate(simd.where(sizes > 0, total.rough / sizes, 0.0))
    rest = simd.to_float(total.wrapped - whole * simd.truncate(sizes)) / sizes
    return Mean(whole, simd.where(sizes > 0, rest, 0.0))


@inlined
def store_mean(lanes: Lanes, vector: int, output: int, mean: Mean) -> None:
    above_lowest = simd.to_float(mean.whole + Y_RANGE // 2) + mean.rest
    simd.store(lanes.means[unsigned(vector)], output * LANES, above_lowest)


@inlined
def load_mean(lanes: Lanes, vector: int, output: int) -> Vector:
    return simd.load(lanes.means[unsigned(vector)], output * LANES)


@inlined
def load_best(lanes: Lanes, vector: int) -> BestSplits:
    at = vector * LANES
    gains, scans = simd.load(lanes.gains, at), simd.load(lanes.scans, at)
    return BestSplits(gains, scans, simd.load(lanes.positions, at))


@inlined
def store_best(lanes: Lanes, vector: int, best: BestSplits) -> None:
    simd.store(lanes.gains, vector * LANES, best.gains)
    simd.store(lanes.scans, vector * LANES, best.scans)
    simd.store(lanes.positions, vector * LANES, best.positions)


@inlined
def update_best(best: BestSplits, scan: int, first: int, gains: Vector) -> BestSplits:
    """Compare a scan's tagged gains, whose positions count from `first`, with the best."""
    margins = simd.where(best.scans > scan, simd.splat(1 / TIE_MARGIN), TIE_MARGIN)
    wins = (gains > best.gains * margins) & (gains > NO_GAIN)
    return BestSplits(
        simd.where(wins, gains, best.gains),
        simd.where(wins, scan, best.scans),
        simd.where(wins, first + position_of(simd.as_bits(gains)), best.positions),
    )
