"""What each lane knows of its node: y, the members, and the best split so far.

A forest's y is written only when it gets a lane. From node to node, only the members change.
"""

from typing import NamedTuple

import numpy as np

from .._compiler import LANES, Vector, aligned_zeros, inlined, kernel, quotient, simd, unsigned
from .._compiler.intrinsics import memory_barrier
from ..arrays import Float32s, Int32s, Int64s, UInt32s
from ..criterion import NO_GAIN, TIE_MARGIN, position_of
from ..features import feature_chunks
from ..job import Job
from ..response import Encoding
from ..sampling import bag_of
from .bitsets import Samples, n_words

HALF_WORD = 32  # The members that one lane of a vector holds.
Y_RANGE = 2**24  # Lanes see y from -Y_RANGE / 2 to Y_RANGE / 2.
BUCKET_QUANTUM = 256  # Buckets round y to multiples of this, and sorted scans to whole numbers.
# Rounding moves the root of a fall in squared error by about 0.6 quanta. One of so many quanta is
# right to 0.06%.
_MIN_QUANTA = 2000
_DITHER_SEED = 0x9E3779B9


class Lanes(NamedTuple):
    """The nodes being searched. Shapes are (lanes,) unless stated."""

    forests: UInt32s
    packed_y: Int32s  # (vectors, samples * LANES)
    members: Int32s  # (vectors, half words * LANES)
    sizes: Float32s  # Zero in an idle lane.
    gains: Float32s  # Of the best split so far, in units of `gain_unit`.
    scans: Int32s
    positions: Int32s  # In that scan.
    bin_thresholds: Int32s  # What the positions come to, once the search has ended.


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


def allocate_lanes(n_lanes: int, n_samples: int) -> Lanes:
    """Make room for a multiple of LANES lanes."""
    packed_y = aligned_zeros(np.int32, n_lanes // LANES, n_samples * LANES)
    members = aligned_zeros(np.int32, n_lanes // LANES, n_samples // HALF_WORD * LANES)
    kinds = np.float32, np.float32, np.int32, np.int32, np.int32
    per_lane = (aligned_zeros(kind, n_lanes) for kind in kinds)
    return Lanes(np.zeros(n_lanes, np.uint32), packed_y, members, *per_lane)


# A packed y is one int32: a value above eight bits for a count. For sorted scans, the value is y in
# 24 bits, or the class. For buckets it is count * y with y in 16, so one addition adds up both.


def quantize(y: Int32s, encoding: Encoding, sorts_rows: bool) -> Int32s:
    """Round the fixed-point y (forests, rows), and pack it with a count of 1."""
    if encoding.is_multiclass:
        return (y << 8) | 1
    n_quanta = Y_RANGE if sorts_rows else Y_RANGE // BUCKET_QUANTUM
    quantum, packed = encoding.one // n_quanta, np.empty_like(y)
    # Each row rounds up by its own chance, or the errors of tied values would all add up.
    bits = np.asarray(np.random.PCG64(_DITHER_SEED).random_raw(y.shape[1]))
    dither = (bits % quantum).astype(np.int32)
    for part in feature_chunks(*y.shape):
        below_one = y[part] - y[part] // n_quanta
        packed[part] = (((below_one + dither) // quantum - n_quanta // 2) << 8) | 1
    return packed


@inlined
def count_of(packed_y: Vector) -> Vector:
    return packed_y & 255


@inlined
def value_of(packed_y: Vector) -> Vector:
    return packed_y >> 8


@inlined
def if_member(packed_y: Vector, members: Vector) -> Vector:
    """Keep the lanes whose lowest bit of `members` is set, and make the others zero."""
    return packed_y & ((members << 31) >> 31)


@kernel
def assign_lane(job: Job, forest: int, lane: int, samples: Samples, lanes: Lanes) -> None:
    """Write a forest's packed y into a lane."""
    once, is_summed = job.lane_inputs.quantized_y[forest], not job.strategy.sorts_rows
    counts = samples.counts[bag_of(forest, len(samples.counts))]
    packed_y = lanes.packed_y[lane // LANES, lane % LANES :]
    for first in range(0, samples.n_samples[0], 8):
        for i in range(8):
            sample = unsigned(first + i)
            own, count = once[samples.rows[sample]], counts[sample]
            packed_y[sample * unsigned(LANES)] = own * count if is_summed else own + count - 1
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
def gain_unit(size: int, encoding: Encoding) -> float:
    """Return the gain of `criterion.py` that a lane's gain of 1 stands for.

    A lane's sums lack the factor N of D, and its y has another range.
    """
    unit = float(size * encoding.one)
    if not encoding.is_multiclass:
        unit *= 1 / Y_RANGE
    return unit * unit


@inlined
def min_reliable_gain(size: int, job: Job) -> float:
    """Return the lane's gain below which the rounding of y may have chosen the split."""
    quantum = 1 if job.strategy.sorts_rows else BUCKET_QUANTUM
    return 0.0 if job.encoding.is_multiclass else (_MIN_QUANTA * quantum) ** 2 / size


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
    """Compare a later scan's tagged gains, whose positions count from `first`, with the best."""
    wins = (gains > best.gains * TIE_MARGIN) & (gains > NO_GAIN)
    return BestSplits(
        simd.where(wins, gains, best.gains),
        simd.where(wins, scan, best.scans),
        simd.where(wins, first + position_of(simd.as_bits(gains)), best.positions),
    )
