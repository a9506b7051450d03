"""The split criterion, which is squared error, and the rule for ties.

Take a node of size N, and a split whose left side has size c. Let D be N times the sum of that
side's residuals, count * (y - mean); the factor makes it a whole number. The searches compare the
gain D**2 / (c * (N - c)), which is N times the fall in squared error.
With several outputs D**2 is summed over them, which for classes gives Gini impurity.
"""

from typing import Any, NamedTuple

from ._compiler import Vector, inlined, simd
from .response import Encoding

# Gains closer than this are ties, and the earlier scan keeps a tie. Candidates come in random
# order, so rounding never favours a column.
TIE_MARGIN = 1 + 1e-3
NO_GAIN = -1.0  # Even a gain of zero beats it.
NO_SPLIT_TAG = -1  # For a position between equal values.
_TAG_BITS = 511


class SplitInfo(NamedTuple):
    """The best split so far."""

    gain: float
    scan: int
    bin_threshold: int  # As in `tree.NODE`.


@inlined
def split_gain(squared_sums: Any, left_size: Any, size: Any) -> Any:
    """Return D**2 / (c * (N - c)), for scalars or vectors. An empty side gives NaN or infinity."""
    return squared_sums / (left_size * (size - left_size))


@inlined
def gain_to_beat(best: SplitInfo, scan: int) -> float:
    """Return the gain that a split must exceed, in a scan that may precede the best one."""
    if scan >= best.scan:
        return best.gain * TIE_MARGIN
    return best.gain / TIE_MARGIN - 1e-300


# A packed sum is one int64: the sum of count * y, above `size_bits` bits for the sum of the counts.
# One addition then adds up both.


@inlined
def pack_sums(size: int, y_sum: int, encoding: Encoding) -> int:
    """Return the packed sum of some rows."""
    return (y_sum << encoding.size_bits) | size


@inlined
def size_of(packed_sum: int, encoding: Encoding) -> int:
    """Unpack the sum of the counts."""
    return packed_sum & ((1 << encoding.size_bits) - 1)


@inlined
def y_sum_of(packed_sum: int, encoding: Encoding) -> int:
    """Unpack the sum of count * y."""
    return packed_sum >> encoding.size_bits


# A tagged gain is a float32 whose last nine bits tell the split's position in its scan, so that
# one vector maximum finds both. The change to the gain is well inside TIE_MARGIN.


@inlined
def tag_of(position: Any) -> Any:
    """Return the tag of a position from 0 to 255. Among equal gains, the first position wins."""
    return _TAG_BITS - position


@inlined
def tag_gains(gains: Vector, tags: Vector) -> Vector:
    """Tag each gain. An infinite one becomes NaN, and so does any with NO_SPLIT_TAG."""
    return simd.as_floats((simd.as_bits(gains) & ~_TAG_BITS) | tags)


@inlined
def position_of(gain_bits: Any) -> Any:
    """Read the position from the bits of a tagged gain, or of one in each lane."""
    return _TAG_BITS - (gain_bits & _TAG_BITS)
