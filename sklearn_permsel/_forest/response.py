"""The response as whole numbers, so that sums are exact in any order and on any CPU."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_ROWS = 2**24 - 1


class Encoding(NamedTuple):
    """How to read a response code, and the 64-bit sums made from codes.

    With one output a code is a value from 0 to `full_value`. With several it is a class,
    which puts `full_value` into its own output and zero into the others. A sum holds the
    number of draws in its low `count_bits` bits and the total of their values above them.
    """

    n_outputs: int
    count_bits: int
    full_value: int
    has_two_values: bool  # 0 and `full_value`.


class EncodedResponse(NamedTuple):
    """A response ready for the engine, and the way back to its own units."""

    codes: NDArray[np.int32]
    encoding: Encoding
    offset: float  # The response is offset + scale * value / full_value.
    scale: float


def encode_response(y: NDArray[np.number], n_classes: int, max_draws: int) -> EncodedResponse:
    """Encode class indices or, if `n_classes` is 0, numbers. Two classes are numbers too."""
    count_bits = max_draws.bit_length()
    # Leaves room for draws * sum of values in 63 bits.
    full_value = 2 ** min(30, 62 - 2 * count_bits)
    if n_classes > 2:
        encoding = Encoding(n_classes, count_bits, full_value, False)
        return EncodedResponse(y.astype(np.int32), encoding, 0.0, 1.0)
    offset = float(y.min())
    scale = float(y.max()) - offset or 1.0
    codes = np.rint((y - offset) / scale * full_value).astype(np.int32)
    encoding = Encoding(1, count_bits, full_value, not (codes % full_value).any())
    return EncodedResponse(codes, encoding, offset, scale)
