"""The forest engine: binned features and one response for each forest in, importances out.

This file is the only door, and `Forests` the request. Numba is imported when that is first used.
doc/architecture.md has the reading order, and a glossary of the words used here.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .columns import allocate_bins
from .features import (
    MAX_BINS,
    MAX_FEATURES,
    MISSING_BIN,
    BinnedFeatures,
    feature_chunks,
)
from .response import MAX_ROWS
from .sparse_bins import SparseBins, count_bins, count_fullest, is_sparse_enough

if TYPE_CHECKING:
    from .cost_model import JobShape, choose_strategy
    from .forests import Forests
    from .job import Strategy

__all__ = [
    "MAX_BINS",
    "MAX_FEATURES",
    "MAX_ROWS",
    "MISSING_BIN",
    "BinnedFeatures",
    "Forests",
    "JobShape",
    "SparseBins",
    "Strategy",
    "allocate_bins",
    "choose_strategy",
    "count_bins",
    "count_fullest",
    "feature_chunks",
    "is_sparse_enough",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".forests", __name__), name)
