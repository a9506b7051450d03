"""The `memory` parameter: recalling the long part of a fit."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from sklearn.utils.validation import check_memory

from ._fingerprint import fingerprint
from ._sources import source_digest
from ._version import __version__
from ._warnings import warn

Result = TypeVar("Result")


def compute_or_recall(memory: Any, inputs: Any, compute: Callable[[], Result]) -> Result:
    """Return `compute()`, unless `memory` has its result for the same `inputs`."""
    if memory is None:
        return compute()
    try:
        key = fingerprint((__version__, source_digest(Path(__file__).parent), inputs))
    except Exception as error:  # An object may refuse to be pickled with any error.
        warn(
            "memory is not used, because estimator or importance refers to something whose "
            f"changes cannot be seen: {error}. Remove that reference, or set memory=None."
        )
        return compute()
    return pickle.loads(check_memory(memory).cache(_pickled, ignore=["compute"])(key, compute))


def _pickled(key: str, compute: Callable[[], Any]) -> bytes:
    """Store bytes, or under `mmap_mode` the result's arrays would be views of the cache's file."""
    return pickle.dumps(compute())
