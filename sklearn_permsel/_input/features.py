"""From a table of any kind to binned features, a few columns at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import sparse

from .._forest.features import BinnedFeatures, allocate_bins, feature_chunks
from .binning import BinnedBlock, bin_block
from .cells import WIDER_THAN_NUMPY, Column, as_floats, holds_numbers, read_array, read_series
from .tables import Table, as_frame, column_labels, is_frame
from .text import parse_text, pool_rare_levels


class _Block(NamedTuple):
    positions: NDArray[np.intp]
    values: NDArray[Any]  # (features, rows)
    is_category: bool = False


def bin_features(X: Table, rows: NDArray[np.intp] | slice, n_jobs: int | None) -> BinnedFeatures:
    """Bin the given rows of X."""
    n_features, labels = X.shape[1], column_labels(X)
    bins = allocate_bins(n_features, len(np.arange(X.shape[0])[rows]))
    n_bins, value_starts = np.empty(n_features, np.uint8), np.empty(n_features, np.int64)
    has_missing, is_category = np.empty((2, n_features), np.bool_)
    bin_values: list[NDArray[np.float64]] = []
    n_values = 0

    # Sorting releases the GIL, and X should not travel to other processes for it.
    is_large = len(feature_chunks(*bins.shape)) > 2
    parallel = Parallel(n_jobs if is_large else 1, backend="threading", return_as="generator")
    for at, is_text, block in parallel(
        delayed(_bin)(block, labels) for block in _blocks(X, rows, labels)
    ):
        bins[at], n_bins[at], has_missing[at] = block.bins, block.n_bins, block.has_missing
        # Two levels split the same in any order, and numbers are faster.
        is_category[at] = is_text & (block.n_bins > 2)
        value_starts[at] = n_values + np.cumsum(block.n_bins, dtype=np.int64) - block.n_bins
        bin_values.append(block.bin_values)
        n_values += len(block.bin_values)
    return BinnedFeatures(
        bins, n_bins, has_missing, is_category, value_starts, np.concatenate(bin_values)
    )


def _bin(block: _Block, labels: list[Any]) -> tuple[NDArray[np.intp], bool, BinnedBlock]:
    values = as_floats(block.values)
    is_infinite = np.isinf(values).any(axis=1)
    if is_infinite.any():
        name = _name(labels[block.positions[is_infinite][0]])
        raise ValueError(f"{name} contains infinity. Replace it with a finite or missing value.")
    return block.positions, block.is_category, bin_block(values)


def _name(label: Any) -> str:
    return f"Column {label!r} of X"


def _blocks(X: Table, rows: NDArray[np.intp] | slice, labels: list[Any]) -> Iterator[_Block]:
    positions = np.arange(X.shape[1])
    if is_frame(X):
        yield from _frame_blocks(as_frame(X), rows, labels)
    elif X.dtype.kind in "biufmM":
        X = X.tocsc() if sparse.issparse(X) else X
        for chunk in feature_chunks(*X.shape[::-1]):
            values = X[:, chunk].toarray() if sparse.issparse(X) else X[:, chunk]
            yield _Block(positions[chunk], values[rows].T)
    else:
        for position in positions:
            name = _name(labels[position])
            yield _column_block(position, parse_text(read_array(X[rows, position], name), name))


def _frame_blocks(
    frame: nw.DataFrame[Any], rows: NDArray[np.intp] | slice, labels: list[Any]
) -> Iterator[_Block]:
    by_dtype: dict[Any, list[int]] = {}
    for position, dtype in enumerate(frame.schema.values()):
        by_dtype.setdefault(dtype, []).append(position)
    for dtype, positions in by_dtype.items():
        for chunk in feature_chunks(len(positions), len(frame)):
            part: Any = frame[:, positions[chunk]]
            # Wide tables are read in bulk.
            is_plain = holds_numbers(dtype) and dtype not in WIDER_THAN_NUMPY
            if is_plain and (values := part.to_numpy()).dtype != object:
                yield _Block(np.array(positions[chunk]), values[rows].T)
                continue
            for position, series in zip(positions[chunk], part[rows].iter_columns(), strict=True):
                name = _name(labels[position])
                column = read_series(series, name)
                yield _column_block(
                    position, column if dtype == nw.Categorical else parse_text(column, name)
                )


def _column_block(position: int, column: Column) -> _Block:
    values = column.values if column.levels is None else pool_rare_levels(column)
    return _Block(np.array([position]), values[None], column.levels is not None)
