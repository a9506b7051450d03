"""What a fitted selector has to say about its features, for `summary` and `plot`."""

import importlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Evidence(NamedTuple):
    """The result of a fit, one element a hypothesis: a feature, or a group of them."""

    importances: NDArray[np.float64]
    details: dict[str, NDArray[Any]]  # The summary's columns between importance and score.
    scores: NDArray[np.float64]
    pvalues: NDArray[np.float64]
    adjusted_pvalues: NDArray[np.float64]
    backdrop: NDArray[np.float64] = np.empty((0, 0))  # What the plot shows behind each.


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"This needs {package}: run `pip install {package}`, "
            f"or install sklearn-permsel with its [{extra}] extra."
        ) from error
