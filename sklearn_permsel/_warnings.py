"""Warnings that point at the user's own line."""

import inspect
import warnings

# The packages that may stand between the user's call and a selector.
_LIBRARIES = ("sklearn_permsel", "sklearn", "imblearn", "joblib")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the nearest caller outside the libraries.

    No fixed `stacklevel` will do: `fit_transform` and Pipelines add frames of their own.
    """
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
