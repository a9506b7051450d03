"""Refusing a fit that cannot fit in memory, before it starts."""

from typing import Any

import psutil
from scipy import sparse


def check_memory_suffices(X: Any, n_responses: int, n_outputs: int) -> None:
    """Raise MemoryError if the fit's main arrays are larger than the available memory."""
    n_rows, n_features = map(int, X.shape)
    cells = 4 * n_rows * n_features  # Bins, their shadows, and row order.
    has_few_values = sparse.issparse(X) or getattr(getattr(X, "dtype", None), "itemsize", 8) == 1
    if not has_few_values:
        cells += 8 * min(n_rows, 255) * n_features  # The value of each bin.
    results = 40 * n_responses * n_features  # Importances, and copies for the p-values.
    responses = 12 * n_responses * n_rows
    working = n_rows * (200 + 16 * n_outputs)
    needed, available = cells + results + responses + working, psutil.virtual_memory().available
    if needed > available:
        raise MemoryError(
            f"Fitting {n_responses:,} response(s) on {n_rows:,} rows and {n_features:,} features "
            f"needs about {needed / 1e9:,.1f} GB of memory, but {available / 1e9:,.1f} GB is "
            "available. Use fewer features, rows or permutations."
        )
