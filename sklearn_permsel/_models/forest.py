"""The built-in forest, as a `Model`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .. import _forest
from .._inference.held_out import Fold, Rises
from .._input.target import Target
from .._memory_limit import require_memory
from .._parallel import Runner
from .bagging import Bagging

IMPORTANCES = ("impurity", "impurity_corrected", "permutation")


@dataclass(frozen=True)
class ForestModel:
    """Random forests on binned features."""

    features: _forest.BinnedFeatures
    target: Target
    weights: NDArray[np.float64] | None
    weights_follow_label: bool
    n_trees: int
    mtry: int
    min_node_size: int
    importance: str
    bagging: Bagging = field(default_factory=Bagging)

    def with_numbers(
        self, y: NDArray[np.float64], weights: NDArray[np.float64] | None
    ) -> "ForestModel":
        """Return the same forest for other numbers, with weights that stay with their rows."""
        target = Target(y, 0, "regression")
        return replace(self, target=target, weights=weights, weights_follow_label=False)

    def importances(
        self,
        permutations: NDArray[np.int32],
        rng: np.random.Generator,
        runner: Runner,
        responses: NDArray[np.float64] | None = None,
    ) -> NDArray[np.float64]:
        """Fit `y[rows]` for each of the `permutations`; return (permutations, features).

        Any `responses`, one a permutation, are fitted instead.
        """
        forests = self._forests(permutations, rng, responses=responses)
        map_tasks = partial(runner.map, prefer="threads")
        if self.importance == "permutation":
            return forests.permutation_importances(map_tasks, self.target.task == "classification")
        return forests.impurity_importances(map_tasks)

    def out_of_bag_predictions(
        self, rng: np.random.Generator, runner: Runner
    ) -> NDArray[np.float64]:
        """Return (rows, outputs) means over the trees that left a row out; NaN if none did.

        Numbers and two classes have one output, and more classes one each.
        """
        forest = self._forests(self._unpermuted(), rng)
        return forest.held_out_predictions(partial(runner.map, prefer="threads"))[0]

    def held_out_rises(
        self, folds: list[Fold], n_repeats: int, rng: np.random.Generator, runner: Runner
    ) -> Iterator[Rises]:
        """Fit each fold; yield its test rows' rises in loss when a feature is shuffled."""
        forest, votes = (
            self._forests(self._unpermuted(), rng, folds),
            self.target.task == "classification",
        )
        increases = forest.row_loss_increases(
            partial(runner.map, prefer="threads"), n_repeats, votes
        )
        return map(Rises._make, increases)

    def _unpermuted(self) -> NDArray[np.int32]:
        return np.arange(len(self.target.values), dtype=np.int32)[None]

    def _forests(
        self,
        permutations: NDArray[np.int32],
        rng: np.random.Generator,
        folds: Sequence[Fold] = (),
        responses: NDArray[np.float64] | None = None,
    ) -> "_forest.Forests":
        require_memory(self.target.values.itemsize * permutations.size, "The responses")
        weights = self.weights
        if weights is not None:
            weights = weights[permutations] if self.weights_follow_label else weights[None]
        training_sizes = [len(train) for train, _ in folds] or [len(self.target.values)]
        return _forest.Forests(
            self.features,
            self.target.values[permutations] if responses is None else responses,
            rng,
            n_classes=self.target.n_classes,
            n_trees=self.n_trees,
            mtry=self.mtry,
            min_node_size=self.min_node_size,
            weights=weights,
            folds=folds,
            bag_sizes=[self.bagging.size(size) for size in training_sizes],
            with_replacement=self.bagging.bootstrap,
            with_shadows=self.importance == "impurity_corrected",
        )
