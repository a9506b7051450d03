"""The forest engine: arrays in, importances out. It knows nothing of scikit-learn."""

from .features import (
    MAX_BINS,
    MAX_FEATURES,
    MISSING_BIN,
    BinnedFeatures,
    allocate_bins,
    feature_chunks,
)
from .response import MAX_ROWS

__all__ = [
    "MAX_BINS",
    "MAX_FEATURES",
    "MAX_ROWS",
    "MISSING_BIN",
    "BinnedFeatures",
    "allocate_bins",
    "feature_chunks",
]
