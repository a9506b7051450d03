"""The forest on a study whose y cannot be fitted as it is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._inference.held_out import Fold, Rises
from .._models.forest import ForestModel
from .._parallel import Runner
from .study import Study


@dataclass(frozen=True)
class ResidualForests:
    """One regression forest for each column of the adjusted y, with their importances added."""

    forest: ForestModel
    study: Study

    def importances(
        self, permutations: NDArray[np.int32], rng: np.random.Generator, runner: Runner
    ) -> NDArray[np.float64]:
        """Fit y under each of the row `permutations`; return (permutations, features)."""
        units = self.study.units
        total = np.zeros((len(permutations), len(self.forest.features.bins)))
        of_units = units.of_row[permutations[:, units.first_rows]].astype(np.int32)
        for column in runner.each(list(self.study.forest_columns())):
            responses = units.shuffled(column, of_units)[:, units.of_row]
            total += self._regression(column).importances(permutations, rng, runner, responses)
        return total

    def held_out_rises(
        self, folds: list[Fold], n_repeats: int, rng: np.random.Generator, runner: Runner
    ) -> Iterator[Rises]:
        """Fit each fold; yield its test rows' rises in loss when a feature is shuffled."""
        for number, fold in enumerate(runner.each(folds)):
            for column in runner.each(list(self.study.forest_columns(fold[0]))):
                for rises in self._regression(column).held_out_rises(
                    [fold], n_repeats, rng, runner
                ):
                    yield rises._replace(fold=number)

    def _regression(self, column: NDArray[np.float64]) -> ForestModel:
        units = self.study.units
        return self.forest.with_numbers(column[units.of_row], units.weights)
