"""The built-in forest: turns a request into jobs for the engine, and adds up the answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from .._forest.costs import Shape, choose_routing
from .._forest.features import NO_ROW_ORDER, BinnedFeatures, make_columns, sort_rows
from .._forest.job import (
    IMPURITY,
    NO_LANES,
    PERMUTATION,
    PREDICTIONS,
    ROW_RISES,
    HeldOut,
    Job,
    Settings,
    make_lottery,
)
from .._forest.lanes.seats import round_codes
from .._forest.response import EncodedResponse, encode_response
from .._forest.tasks import CellAmounts, Jobs, Task, plan_tasks, run_task
from .._inference.held_out import Fold, Rises
from .._input.target import Target
from .._parallel import Runner

IMPORTANCES = ("impurity", "impurity_corrected", "permutation")
_OUT_OF_BAG = np.empty(0, np.intp)
_MAX_MERGED_CELLS = 2**23


@dataclass(frozen=True)
class ForestModel:
    """Random forests on binned features."""

    features: BinnedFeatures
    target: Target
    weights: NDArray[np.float64] | None
    weights_follow_label: bool
    n_trees: int
    mtry: int
    min_node_size: int
    importance: str

    def importances(
        self, sources: NDArray[np.int32], rng: np.random.Generator, runner: Runner
    ) -> NDArray[np.float64]:
        """Fit `y[line]` for each line of `sources`; return (lines, features) importances."""
        measure = PERMUTATION if self.importance == "permutation" else IMPURITY
        totals = np.zeros((len(sources), len(self.features.bins)))
        self._add_up(totals, sources, measure, rng, runner)
        # The engine sees two classes as one 0/1 output, which is half their Gini impurity.
        factor = 2 if measure == IMPURITY and self.target.n_classes == 2 else 1
        totals *= factor * self._encode().scale ** 2 / self.n_trees
        return totals

    def out_of_bag_predictions(
        self, rng: np.random.Generator, runner: Runner
    ) -> NDArray[np.float64]:
        """Return (rows, outputs) means over the trees that left a row out; NaN if none did.

        Numbers and two classes have one output, and more classes one each.
        """
        response = self._encode()
        totals = np.zeros((len(response.codes), response.encoding.n_outputs + 1))
        self._add_up(totals, self._unshuffled(), PREDICTIONS, rng, runner)
        with np.errstate(invalid="ignore"):
            return response.offset + response.scale * totals[:, :-1] / totals[:, -1:]

    def held_out_rises(
        self, folds: list[Fold], n_repeats: int, rng: np.random.Generator, runner: Runner
    ) -> Iterator[Rises]:
        """Fit each fold; yield its test rows' rises in loss when a feature is shuffled."""
        factor = self._encode().scale ** 2 / self.n_trees
        jobs, tasks = self._plan(self._unshuffled(), folds, ROW_RISES, n_repeats, rng)
        results = zip(tasks, runner.map(run_task, jobs, tasks, prefer="threads"), strict=True)
        for fold, answers in groupby(results, key=lambda answer: answer[0].job):
            for cells, amounts in self._merged(records for _, records in answers):
                features, rows = np.divmod(cells, len(self.target.values))
                yield Rises(fold, features, rows, amounts * factor)

    def _merged(self, records: Iterator[CellAmounts]) -> Iterator[CellAmounts]:
        """With few features, the trees hit the same cells again and again: add those up first."""
        bins = self.features.bins
        if len(bins) > self.n_trees or bins.size > _MAX_MERGED_CELLS:
            yield from records
            return
        totals = np.zeros(bins.size)
        for cells, amounts in records:
            np.add.at(totals, cells, amounts)
        yield np.flatnonzero(totals), totals[totals != 0]

    def _unshuffled(self) -> NDArray[np.int32]:
        return np.arange(len(self.target.values), dtype=np.int32)[None]

    def _encode(self, max_draws: int = 0) -> EncodedResponse:
        values = self.target.values
        return encode_response(values, self.target.n_classes, max(max_draws, len(values)))

    def _add_up(
        self,
        totals: NDArray[np.float64],
        sources: NDArray[np.int32],
        measure: int,
        rng: np.random.Generator,
        runner: Runner,
    ) -> None:
        whole = (np.arange(sources.shape[1]), _OUT_OF_BAG)
        jobs, tasks = self._plan(sources, [whole], measure, 1, rng)
        for cells, amounts in runner.map(run_task, jobs, tasks, prefer="threads"):
            np.add.at(totals.ravel(), cells, amounts)

    def _plan(
        self,
        sources: NDArray[np.int32],
        folds: list[Fold],
        measure: int,
        n_repeats: int,
        rng: np.random.Generator,
    ) -> tuple[Jobs, list[Task]]:
        """Make one job for each fold."""
        features, n_rows = self.features, sources.shape[1]
        shadow_rows = rng.permutation(n_rows) if self.importance == "impurity_corrected" else None
        columns = make_columns(features, shadow_rows)
        response = self._encode(max(len(train) for train, _ in folds))
        codes, weights = response.codes[sources], self._weights(sources)
        votes = self.target.task == "classification" and measure != PREDICTIONS
        settings = Settings(self.mtry, self.min_node_size, measure, n_repeats, votes)
        jobs: list[Job] = []
        tasks: list[Task] = []
        for train, test in folds:
            shape = Shape(
                n_rows=len(train),
                n_forests=len(sources),
                n_outputs=response.encoding.n_outputs,
                mean_bins=float(features.n_bins.mean()),
                category_share=float(features.is_category.mean()),
                mtry=self.mtry,
                min_node_size=self.min_node_size,
                shares_bags=weights is None or len(weights) == 1,
            )
            routing = choose_routing(shape)
            order = sort_rows(features, shadow_rows) if routing.sorts_rows else NO_ROW_ORDER
            held_out = HeldOut(test.astype(np.uint32), features.value_starts, features.bin_values)
            seeds = rng.integers(2**64, size=self.n_trees, dtype=np.uint64)
            tasks += plan_tasks(len(jobs), shape, seeds, routing.min_lane_rows != NO_LANES)
            lottery, encoding = make_lottery(train, weights), response.encoding
            seats = round_codes(codes, encoding, routing)
            jobs.append(
                Job(columns, order, codes, seats, encoding, lottery, settings, routing, held_out)
            )
        return Jobs(jobs), tasks

    def _weights(self, sources: NDArray[np.int32]) -> NDArray[np.float64] | None:
        if self.weights is None:
            return None
        return self.weights[sources] if self.weights_follow_label else self.weights[None]
