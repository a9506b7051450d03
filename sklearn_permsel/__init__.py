"""Feature selectors with p-values, from very fast random forests."""

from . import datasets
from ._cross_validated import CVPermutationImportance
from ._forward import ForwardPermutationSelector
from ._iterative import IterativePermutationSelector
from ._permutation import PermutationSelector
from ._version import __version__

__all__ = [
    "CVPermutationImportance",
    "ForwardPermutationSelector",
    "IterativePermutationSelector",
    "PermutationSelector",
    "__version__",
    "datasets",
]
