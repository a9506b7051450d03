"""Reading `feature_groups`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_like_series

from .._inference.hypotheses import Hypotheses
from .cells import is_missing
from .column_names import as_list, locate_columns
from .tables import Table, column_labels, is_frame


def read_feature_groups(X: Table, feature_groups: Any) -> tuple[Hypotheses, list[Any] | None]:
    """Return what is tested, and its names if there are groups. A column in none is its own."""
    labels = column_labels(X)
    if feature_groups is None:
        return Hypotheses.singles(len(labels)), None
    if isinstance(feature_groups, Mapping):
        wanted = {name: as_list(columns) for name, columns in feature_groups.items()}
        # One look-up for all, so that the error lists every unknown column.
        flat = [column for columns in wanted.values() for column in columns]
        found = iter(locate_columns(X, flat, "feature_groups"))
        groups = {name: sorted({next(found) for _ in columns}) for name, columns in wanted.items()}
    else:
        groups = _group_by_label(feature_groups, X)
    if empty := [name for name, columns in groups.items() if not columns]:
        raise ValueError(f"feature_groups has groups without columns: {empty[:20]}. Drop them.")
    alone = sorted(set(range(len(labels))).difference(*groups.values()))
    names = [*groups, *(labels[column] if is_frame(X) else f"x{column}" for column in alone)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"Groups {repeated[:5]} are named as columns in no group. Rename them.")
    sets = [*groups.values(), *([column] for column in alone)]
    starts = np.cumsum([0, *map(len, sets)])
    return Hypotheses(starts, np.concatenate(sets), len(labels)), names


def _group_by_label(given: Any, X: Table) -> dict[Any, list[int]]:
    if isinstance(given, str) or not hasattr(given, "__len__"):
        raise ValueError(
            f"feature_groups must map names to columns, or give one label a column; got {given!r}."
        )
    labels = column_labels(X)
    if is_pandas_like_series(given) and is_frame(X) and given.index.dtype.kind not in "iu":
        locate_columns(X, list(given.index), "feature_groups")
        given = given.reindex(labels)
    names = given.tolist() if isinstance(given, np.ndarray) else list(given)
    if len(names) != len(labels):
        raise ValueError(
            f"feature_groups has {len(names)} labels, but X has {len(labels)} columns."
        )
    groups: dict[Any, list[int]] = {}
    for position, name in enumerate(names):
        if isinstance(name, list | set | np.ndarray):
            raise ValueError(
                "To list each group's columns, pass feature_groups as {name: columns}."
            )
        if not is_missing(name):
            groups.setdefault(name, []).append(position)
    return groups
