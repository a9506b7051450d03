"""Blocks of units that may be exchanged: those of the same level, and of like spread."""

import numpy as np
from numpy.typing import NDArray

from .._inference.shuffles import is_constant_within
from .._inference.units import Units

Labels = NDArray[np.intp]

# Each block costs a degree of freedom.
_MIN_MEAN_SIZE = 5
_BAND_SIZE, _MAX_BANDS = 25, 100


def crossed(blocks: Labels, labels: NDArray[np.integer]) -> Labels:
    """Split the blocks by non-negative labels."""
    return np.unique(blocks * (labels.max() + 1) + labels, return_inverse=True)[1]


def split_by_factors(units: Units, factors: list[Labels]) -> Labels:
    """Split the units' blocks by as many factors as leave them large enough, finest first."""
    blocks = units.blocks
    for levels in sorted(factors, key=lambda levels: -levels.max()):
        if is_constant_within(levels, units.of_row):
            finer = crossed(blocks, levels[units.first_rows])
            if units.count >= _MIN_MEAN_SIZE * (finer.max() + 1):
                blocks = finer
    return blocks


def split_into_bands(blocks: Labels, values: NDArray[np.float64]) -> Labels:
    """Split each block that is large enough into bands of like values. Ties stay together."""
    ranks = np.unique(np.round(values / (np.abs(values).max() or 1), 9), return_inverse=True)[1]
    keys, sizes = blocks * len(blocks) + ranks, np.bincount(blocks)
    places = np.searchsorted(np.sort(keys), keys) - (np.cumsum(sizes) - sizes)[blocks]
    n_bands = np.clip(sizes // _BAND_SIZE, 1, _MAX_BANDS)
    return crossed(blocks, places * n_bands[blocks] // sizes[blocks])
