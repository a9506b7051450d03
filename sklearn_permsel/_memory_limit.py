"""Refusing work that cannot fit in memory, before it starts.

Each stage asks for the least that it needs, just before it takes it.
"""

from typing import Any

import numpy as np
import psutil

_NEGLIGIBLE_BYTES = 2**20  # Asking the system would take longer than filling them.


def available_memory() -> int:
    """Return the bytes that the machine can still hand out."""
    return int(psutil.virtual_memory().available)


def require_memory(n_bytes: int, purpose: str) -> None:
    """Raise MemoryError unless `n_bytes` are available."""
    if n_bytes > _NEGLIGIBLE_BYTES and n_bytes > (available := available_memory()):
        raise MemoryError(
            f"{purpose} needs about {n_bytes / 1e9:,.3f} GB of memory or more, but "
            f"{available / 1e9:,.3f} GB is available. Use fewer features, rows or permutations."
        )


def check_memory_suffices(X: Any, n_responses: int) -> None:
    """Ask for what every fit holds at once: the bins, the permutations and the importances."""
    n_rows, n_features = map(int, X.shape)
    n_bins = X.size if isinstance(X, np.ndarray) else 0  # Other tables may be sparse.
    require_memory(
        n_bins + n_responses * (4 * n_rows + 16 * n_features),
        f"Fitting {n_responses:,} response(s) on {n_rows:,} rows and {n_features:,} features",
    )
