"""y in all its forms: one column, several, or survival."""

from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inference.survival import Survival
from .._warnings import warn
from .cells import as_floats
from .tables import as_frame, column_labels, is_frame
from .target import Target, read_target
from .text import parse_text
from .vectors import Vector, as_array, check_vector, read_vector

_SURVIVAL_FORMS = (
    "scikit-survival's structured array, or two columns: the time, and the event as 0/1 or booleans"
)


class Outcome(NamedTuple):
    """The checked y."""

    # For several columns or survival, numbers that are equal only where whole rows of y are.
    target: Target
    columns: dict[Any, Target]  # By name, if there are several.
    survival: Survival | None = None

    def take(self, rows: NDArray[np.intp]) -> "Outcome":
        """Keep only the given rows."""
        return Outcome(
            self.target.take(rows),
            {name: column.take(rows) for name, column in self.columns.items()},
            None if self.survival is None else self.survival.take(rows),
        )


def read_outcome(y: Any, n_rows: int, rows: NDArray[np.intp], task: str) -> Outcome:
    """Check the given `rows` of y, and resolve `task`."""
    columns = {name: check_vector(part, "y", n_rows)[rows] for name, part in _split(y).items()}
    kinds = [y.dtype[name].kind for name in _field_names(y)]
    if task == "survival" or (len(kinds) == 2 and kinds.count("b") == 1):
        if task not in ("auto", "regression", "survival"):
            raise ValueError(f"y is survival data, which task={task!r} or a classifier cannot fit.")
        survival = _read_survival(list(columns.values()))
        return Outcome(Target(_number_rows(list(survival)), 0, "survival"), {}, survival)
    if len(columns) == 1:
        return Outcome(read_target(next(iter(columns.values())), task), {})
    targets = {name: _read_column(name, column, task) for name, column in columns.items()}
    if task == "auto":
        _warn_if_like_survival(targets)
    tasks = {target.task for target in targets.values()}
    numbers = _number_rows([target.values for target in targets.values()])
    return Outcome(Target(numbers, 0, tasks.pop() if len(tasks) == 1 else "mixed"), targets)


def _field_names(y: Any) -> tuple[str, ...]:
    return (y.dtype.names or ()) if isinstance(y, np.ndarray) else ()


def _split(y: Any) -> dict[Any, Any]:
    """Name each column of y."""
    if is_frame(y) and y.shape[1] > 1:
        return dict(zip(column_labels(y), as_frame(y).iter_columns(), strict=True))
    if names := _field_names(y):
        return {name: np.asarray(y[name]) for name in names}
    values = np.array(y, dtype=object) if isinstance(y, list | tuple) else y
    if isinstance(values, np.ndarray) and values.ndim == 2 and values.shape[1] > 1:
        return dict(enumerate(values.T))
    return {"y": y}


def _read_column(name: Any, column: Vector, task: str) -> Target:
    try:
        return read_target(column, task)
    except ValueError as error:
        raise ValueError(f"In column {name!r} of y: {error}") from error


def _number_rows(columns: list[NDArray[Any]]) -> NDArray[np.float64]:
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel().astype(float)


def _is_event(values: NDArray[Any]) -> bool:
    return bool(np.isin(values, (0, 1)).all())


def _read_survival(vectors: list[Vector]) -> Survival:
    columns = [parse_text(read_vector(vector, "y")) for vector in vectors]
    if len(columns) != 2 or any(column.levels is not None for column in columns):
        raise ValueError(f"For survival, y must be {_SURVIVAL_FORMS}.")
    values = [as_floats(read_vector(column.values, "y").values) for column in columns]
    # Of two columns of 0 and 1, the booleans are the events.
    is_event = [
        _is_event(part) + (as_array(vector).dtype == bool)
        for part, vector in zip(values, vectors, strict=True)
    ]
    if is_event[0] == is_event[1]:
        raise ValueError(f"The events cannot be told from the times. y must be {_SURVIVAL_FORMS}.")
    events, times = values if is_event[0] > is_event[1] else values[::-1]
    if (times < 0).any():
        raise ValueError(f"y holds a negative time, {times.min():g}. Times must be 0 or more.")
    if not events.any():
        raise ValueError("y has no events: every time is censored, so nothing can be learnt.")
    survival = Survival(times.astype(np.float64), events > 0)
    if np.ptp(survival.residuals()) < 1e-9:
        raise ValueError("y is constant: no event happens before another row's time.")
    return survival


def _warn_if_like_survival(targets: dict[Any, Target]) -> None:
    if len(targets) != 2:
        return
    for (event_name, events), (time_name, times) in permutations(targets.items()):
        is_event = events.n_classes == 2 and set(events.class_names) == {0, 1}
        is_time = times.grades is not None or (not times.n_classes and times.values.min() >= 0)
        if is_event and is_time:
            warn(
                f"Columns {time_name!r} and {event_name!r} of y are read as two responses, not as "
                "survival. If they are a time and its event, set task='survival'. If not, make "
                f"{event_name!r} a column of text, which silences this warning."
            )
