"""From the `cv` parameter to checked training and test rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from .._inference.held_out import Fold
from .samples import Samples


def draw_folds(
    count: int, samples: Samples, rng: np.random.Generator, in_time_order: bool = False
) -> list[Fold]:
    """Shuffle the rows into folds that keep groups whole and classes in proportion.

    A single time series is cut into stretches instead.
    """
    y, groups = samples.target.values, samples.groups
    n_units = samples.units.max() + 1
    if count > n_units:
        raise ValueError(f"cv={count} asks for more folds than the {n_units} {_noun(samples)}.")
    # scikit-learn refuses to stratify if no class can reach every fold.
    stratify = samples.target.n_classes and np.bincount(y.astype(np.intp)).max() >= count
    seed = rng.integers(2**32)
    if groups is None and in_time_order:
        splitter = KFold(count)
    elif groups is None:
        splitter = (StratifiedKFold if stratify else KFold)(count, shuffle=True, random_state=seed)
    elif stratify:
        # Before scikit-learn 1.8, shuffle=True undoes the stratification. Renumbering the
        # groups at random breaks the splitter's ties as well.
        splitter, groups = StratifiedGroupKFold(count), rng.permutation(n_units)[groups]
    else:
        splitter = GroupKFold(count, shuffle=True, random_state=seed)
    return _check_folds(list(splitter.split(y, y, groups)), samples)


def read_folds(cv: Any, X: Any, samples: Samples) -> list[Fold]:
    """Take folds from a splitter or from index pairs. Both count all the rows of X."""
    is_kept = samples.is_kept
    if hasattr(cv, "split") and not isinstance(cv, str):
        # Dropped rows borrow a neighbour's label and group, and are taken out again below.
        spread = np.maximum(np.cumsum(is_kept) - 1, 0)
        groups = None if samples.groups is None else samples.groups[spread]
        cv = cv.split(X, samples.target.values[spread], groups)
    elif isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(f"cv must be a number of folds, a splitter or index pairs; got {cv!r}.")
    folds = []
    for pair in cv:
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError("cv must yield pairs of training and test indices: [(train, test)].")
        folds.append((_kept_positions(pair[0], is_kept), _kept_positions(pair[1], is_kept)))
    return _check_folds(folds, samples)


def _noun(samples: Samples) -> str:
    return "rows" if samples.groups is None else "groups"


def _kept_positions(indices: Any, is_kept: NDArray[np.bool_]) -> NDArray[np.intp]:
    try:
        rows = np.arange(len(is_kept))[np.asarray(indices) if len(indices) else []]
    except (IndexError, TypeError) as error:
        raise ValueError(f"cv holds indices that are not rows of X: {error}") from error
    return np.asarray((np.cumsum(is_kept) - 1)[rows[is_kept[rows]]])


def _check_folds(folds: list[Fold], samples: Samples) -> list[Fold]:
    if not folds:
        raise ValueError("cv yields no folds.")
    units, unit = samples.units, _noun(samples)
    folds = [(train, np.unique(test)) for train, test in folds]
    for number, (train, test) in enumerate(folds):
        if len(test) < 2 or len(train) < 2:
            raise ValueError(
                f"Fold {number} of cv has {len(train)} training and {len(test)} test row(s), but "
                "needs two of each: features are shuffled within the test rows. Use fewer folds."
            )
        if np.bincount(units[train], minlength=len(units))[units[test]].any():
            raise ValueError(
                f"Fold {number} of cv has the same {unit} in training and test, which would fake "
                "significance. Copies of a row count as a group. Pass a number of folds, or a "
                "splitter that keeps them apart."
            )
    if np.ptp(units[np.concatenate([test for _, test in folds])]) == 0:
        raise ValueError("cv holds out only one group, and a test needs at least two.")
    return folds
