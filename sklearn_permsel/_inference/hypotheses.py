"""What is tested: single features, or groups of them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .permutation import strata_of

Positions = NDArray[np.intp]

_SIZE_EDGES = (2, 10)


class Hypotheses(NamedTuple):
    """Sets of features, which may overlap. Set i is `members[starts[i] : starts[i + 1]]`."""

    starts: Positions
    members: Positions
    n_features: int

    @classmethod
    def singles(cls, n_features: int) -> "Hypotheses":
        """Test each feature alone."""
        return cls(np.arange(n_features + 1), np.arange(n_features), n_features)

    @classmethod
    def from_matrix(cls, matrix: Any) -> "Hypotheses":
        """Read a sparse (hypotheses, features) matrix."""
        matrix = sparse.csr_array(matrix)
        return cls(matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp), matrix.shape[1])

    @property
    def sizes(self) -> Positions:
        """The number of features in each."""
        return np.diff(self.starts)

    @property
    def are_singles(self) -> bool:
        """Whether hypothesis i is feature i."""
        positions = np.arange(self.n_features + 1)
        return np.array_equal(self.starts, positions) and np.array_equal(
            self.members, positions[:-1]
        )

    @property
    def matrix(self) -> Any:
        """A sparse (hypotheses, features) matrix of ones."""
        parts = np.ones(len(self.members), np.float32), self.members, self.starts
        return sparse.csr_array(parts, shape=(len(self.sizes), self.n_features))

    def features_of(self, chosen: Any) -> Positions:
        """List the features of some hypotheses, given by position or by mask."""
        is_chosen = np.zeros(len(self.sizes), np.bool_)
        is_chosen[chosen] = True
        return np.flatnonzero(np.bincount(self.members[np.repeat(is_chosen, self.sizes)]))

    def restricted(self, chosen: Positions, features: Positions) -> "Hypotheses":
        """Keep some hypotheses, and of their members some features, numbering both afresh."""
        return Hypotheses.from_matrix(self.matrix[chosen][:, features])

    def sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """Add up the features' lines of `values`. Singles get the very same array back."""
        return values if self.are_singles else np.asarray(self.matrix @ values)

    def any(self, is_true: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Tell which hypotheses hold a feature of this mask."""
        return np.asarray(self.sums(is_true) > 0)

    def best_members(self, values: NDArray[np.floating]) -> Positions:
        """Return each hypothesis' feature with the largest value. NaN is the least."""
        owners = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return self.members[np.lexsort((-values[self.members], owners))[self.starts[:-1]]]

    def best_owners(self, places: Positions) -> Positions:
        """Return, for each feature, the hypothesis with the lowest place among those holding it."""
        return Hypotheses.from_matrix(self.matrix.T).best_members(-places.astype(float))

    def strata(self, commonest_share: NDArray[np.float64]) -> Positions:
        """Number the sets of hypotheses that are pooled: of like size and, if single, like ties."""
        size_classes = np.digitize(self.sizes, _SIZE_EDGES)
        return np.where(size_classes, -size_classes, strata_of(self.sums(commonest_share)))
