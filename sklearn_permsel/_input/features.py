"""From a table of any kind to binned features."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from .._forest import BinnedFeatures, SparseBins, feature_chunks
from .bin_store import Bins, BinStore
from .binning import BinnedBlock, bin_block
from .blocks import Block, Rows, column_name, read_blocks
from .cells import Column, as_floats
from .doubts import Doubt, Reason, warn_of_doubts
from .levels import case_variants, is_lost_in_pooling, pool_rare_levels, without_blanks
from .sparse_columns import Packing
from .tables import Table, column_labels
from .text import are_codes, check_not_nearly_numbers, may_be_measurements, parse_text

Adjustment = Callable[[NDArray[np.floating], NDArray[np.intp], bool], NDArray[np.floating]]


def bin_features(
    X: Table,
    rows: Rows,
    n_jobs: int | None,
    adjust: Adjustment | None = None,
    blanked: Collection[int] = (),
) -> tuple[BinnedFeatures, NDArray[np.float64]]:
    """Bin the given rows of X, and warn of columns that may not have been read as meant.

    Columns first pass through `adjust(values, positions, is_category)`, and the `blanked` ones
    become constant. Each column's direction is returned too: 1 if its bins rise with its values,
    -1 if they fall, and NaN for text.
    """
    n_features, labels = X.shape[1], column_labels(X)
    n_rows = len(np.arange(X.shape[0])[rows])
    store = BinStore(n_features, n_rows)
    n_bins, value_starts = np.empty(n_features, np.uint8), np.empty(n_features, np.int64)
    directions = np.empty(n_features)
    has_missing, is_category = np.empty((2, n_features), np.bool_)
    bin_values: list[NDArray[np.float64]] = []
    n_values = 0
    # Collected, since a warning from another thread could not point at the caller.
    doubts: list[Doubt] = []
    blocks = (
        _interpret(_blank(block, blanked), labels, doubts)
        for block in read_blocks(X, rows, labels, packed=adjust is None)
    )

    # Sorting releases the GIL, and X should not travel to other processes for it.
    is_large = len(feature_chunks(n_features, n_rows)) > 2
    parallel = Parallel(n_jobs if is_large else 1, backend="threading", return_as="generator")
    for source, block in parallel(delayed(_bin)(block, labels, adjust) for block in blocks):
        at, is_text = source.positions, source.levels is not None
        store.add(at, _unpacked(block.bins, source.packing))
        n_bins[at], has_missing[at] = block.n_bins, block.has_missing
        is_category[at] = _is_category(source) & (block.n_bins > 2)
        directions[at] = np.nan if is_text else np.where(block.is_negated, -1, 1)
        value_starts[at] = n_values + np.cumsum(block.n_bins, dtype=np.int64) - block.n_bins
        bin_values.append(block.bin_values)
        n_values += len(block.bin_values)
    warn_of_doubts(doubts)
    bins, values = store.finish(), np.concatenate(bin_values)
    return BinnedFeatures(bins, n_bins, has_missing, is_category, value_starts, values), directions


def _unpacked(bins: NDArray[np.uint8], packing: Packing | None) -> Bins:
    if packing is None:
        return bins
    return SparseBins.from_cells(bins, packing.rows, bins[:, -1].copy(), packing.n_rows)


def _is_category(block: Block) -> bool:
    """Two levels split the same in any order, and numbers are faster."""
    return len(block.levels or ()) > 2


def _blank(block: Block, blanked: Collection[int]) -> Block:
    if not len(blanked) or not (is_blank := np.isin(block.positions, list(blanked))).any():
        return block
    values = np.where(is_blank[:, None], 0, as_floats(block.values))
    return Block(block.positions, values, packing=block.packing)


def _bin(block: Block, labels: list[Any], adjust: Adjustment | None) -> tuple[Block, BinnedBlock]:
    values = as_floats(block.values)
    if np.isinf(values).any():
        name = column_name(labels[block.positions[np.isinf(values).any(axis=1)].min()])
        raise ValueError(f"{name} contains infinity. Replace it with a finite or missing value.")
    if adjust is not None:
        values = adjust(values, block.positions, _is_category(block))
    n_omitted = 0 if block.packing is None else block.packing.n_rows - values.shape[1]
    return block, bin_block(values, n_omitted)


def parse_block(block: Block, labels: list[Any]) -> Block:
    """Parse text that is numbers or dates, and refuse text that nearly is."""
    if block.levels is None or block.has_category_type:
        return block
    column = Column(block.values[0], block.levels)
    if not are_codes(column):
        column = parse_text(column)
        if column.levels is not None:
            name = column_name(labels[block.positions[0]])
            check_not_nearly_numbers(column, name, "to a category")
    return Block(block.positions, column.values[None], column.levels)


def _interpret(block: Block, labels: list[Any], doubts: list[Doubt]) -> Block:
    """Parse text, pool the rare levels of what is left, and add to `doubts`."""
    block = parse_block(block, labels)
    if block.levels is None:
        return block
    column = without_blanks(Column(block.values[0], block.levels))
    label = labels[block.positions[0]]
    doubts.extend(_doubts(column, label, block.has_category_type))
    return block._replace(values=pool_rare_levels(column)[None], levels=column.levels)


def _doubts(column: Column, label: Any, has_category_type: bool) -> Iterator[Doubt]:
    example = (column.levels or [])[:1]
    if is_lost_in_pooling(column):
        yield Doubt(Reason.LOST, label, example)
        return
    if not has_category_type and may_be_measurements(column):
        yield Doubt(Reason.MEASUREMENTS, label, example)
    if variants := case_variants(column):
        yield Doubt(Reason.CASE, label, variants)
