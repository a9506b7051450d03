"""The request: turns forests into jobs, and adds up what their tasks report."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from .._memory_limit import require_memory
from .arrays import Floats, Indices, Records, UInt8s
from .batched.grower import make_lane_inputs
from .columns import make_columns
from .cost_model import JobShape, check_strategy, choose_strategy
from .features import BinnedFeatures
from .grower import allocate_workspaces
from .job import IMPURITY, PERMUTATION, PREDICTIONS, ROW_LOSSES, HeldOut, Job, Settings, Strategy
from .response import encode_responses
from .sampling import make_sampler
from .sparse_bins import SparseBins
from .tasks import MapTasks, Task, TaskResult, grow, plan_tasks, read_only, run_tasks, table_shape

_MAX_TABLE_SIZE = 2**23


class Forests:
    """Random forests on the same features, one for each response.

    All that is random is drawn here, so a method grows the same trees on every call.

    Parameters
    ----------
    features : BinnedFeatures
    responses : ndarray of shape (forests, rows)
        Numbers, or class indices if `n_classes` is not 0.
    rng : numpy.random.Generator
    n_classes, n_trees, mtry, min_node_size : int
    weights : ndarray of shape (1 or forests, rows), default=None
        The relative chance that a bootstrap draws each row.
    folds : list of (training rows, held-out rows), default=()
        Each fold grows `n_trees`. By default all rows train, and a tree's out-of-bag rows are
        held out.
    bag_sizes : list of int, default=()
        For each fold, how many rows a tree draws: by default, and at most, as many as train.
    with_replacement : bool, default=True
    with_shadows : bool, default=False
        Whether `impurity_importances` and `trees` draw from shadows too.
    strategy : Strategy, default=None
        By default, the cost model chooses.
    """

    def __init__(
        self,
        features: BinnedFeatures,
        responses: NDArray[np.number],
        rng: np.random.Generator,
        *,
        n_classes: int,
        n_trees: int,
        mtry: int,
        min_node_size: int,
        weights: Floats | None = None,
        folds: Sequence[tuple[Indices, Indices]] = (),
        bag_sizes: Sequence[int] = (),
        with_replacement: bool = True,
        with_shadows: bool = False,
        strategy: Strategy | None = None,
    ) -> None:
        n_rows = features.bins.shape[1]
        if responses.shape[1] != n_rows or not 1 <= mtry <= len(features.bins) * (1 + with_shadows):
            raise ValueError("The responses or mtry do not match the features.")
        self.features, self.n_classes, self.weights = features, n_classes, weights
        self.mtry, self.min_node_size, self.strategy = int(mtry), int(min_node_size), strategy
        self.folds = folds or [(np.arange(n_rows), np.arange(0))]
        self.bag_sizes = bag_sizes or [len(train) for train, _ in self.folds]
        self.with_replacement = with_replacement
        self.shadow_rows = rng.permutation(n_rows) if with_shadows else None
        self.seeds = rng.integers(2**64, size=(len(self.folds), n_trees), dtype=np.uint64)
        require_memory(4 * responses.size, "The responses")
        max_size = max(n_rows, *(len(train) for train, _ in self.folds))
        self._responses = encode_responses(responses, n_classes, max_size)

    def impurity_importances(self, map_tasks: MapTasks) -> Floats:
        """Return (forests, features) falls in squared error or Gini impurity, per tree."""
        totals = self._add_up(self._settings(IMPURITY), map_tasks)
        # Two classes are one 0/1 output, whose squared error is half their Gini impurity.
        totals *= (2 if self.n_classes == 2 else 1) * self._loss_scales(self.seeds.size)
        return totals

    def permutation_importances(self, map_tasks: MapTasks, majority_vote: bool) -> Floats:
        """Return (forests, features) mean increases in a tree's held-out loss."""
        totals = self._add_up(self._settings(PERMUTATION, 1, majority_vote), map_tasks)
        totals *= self._loss_scales(self.seeds.size)
        return totals

    def held_out_predictions(self, map_tasks: MapTasks) -> Floats:
        """Return (forests, rows, outputs) means over the trees that held a row out, else NaN."""
        totals, responses = self._add_up(self._settings(PREDICTIONS), map_tasks), self._responses
        offsets, scales = responses.offsets[:, None, None], responses.scales[:, None, None]
        with np.errstate(invalid="ignore"):
            return offsets + scales * totals[..., :-1] / totals[..., -1:]

    def row_loss_increases(
        self, map_tasks: MapTasks, n_repeats: int, majority_vote: bool
    ) -> Iterator[tuple[int, Indices, Indices, Floats]]:
        """For one forest, yield (fold, features, rows, amounts).

        A fold's amounts for one feature and held-out row add up to the mean increase in that row's
        loss when the feature is permuted.
        """
        (scale,) = self._loss_scales(self.seeds.shape[1]).ravel()
        bins, settings = self.features.bins, self._settings(ROW_LOSSES, n_repeats, majority_vote)
        # With few features, the trees update the same totals again and again: add those first.
        fills_table = len(bins) <= self.seeds.shape[1] and bins.size <= _MAX_TABLE_SIZE
        jobs, tasks = self._plan(settings._replace(fills_table=fills_table))
        results = zip(tasks, run_tasks(jobs, tasks, map_tasks), strict=True)
        for fold, own in groupby(results, key=lambda pair: pair[0].job):
            updates = (result for _, result in own)
            for indices, amounts in [_add_tables(updates)] if fills_table else updates:
                features, rows = np.divmod(indices, bins.shape[1])
                yield fold, features, rows, amounts * scale

    def trees(self, number: int) -> list[tuple[Records, UInt8s]]:
        """Return one tree of the first fold for every forest: its `nodes` and `left_categories`."""
        job = self._plan(self._settings(IMPURITY))[0][0]
        workspaces = allocate_workspaces(job, n_trees=len(job.y))
        grow(read_only(job), self.seeds[0, [number]], workspaces, job.y.size)
        nodes, n_nodes, left_categories, *_ = workspaces[0].trees
        return [(nodes[f, : n_nodes[f, 0]], left_categories[f]) for f in range(len(job.y))]

    def _settings(self, measure: int, n_repeats: int = 1, majority_vote: bool = False) -> Settings:
        return Settings(self.mtry, self.min_node_size, measure, int(n_repeats), bool(majority_vote))

    def _loss_scales(self, n_trees: int) -> Floats:
        """Return (forests, 1) factors from totals to means in the responses' own squared units."""
        return self._responses.scales[:, None] ** 2 / n_trees

    def _add_up(self, settings: Settings, map_tasks: MapTasks) -> Floats:
        jobs, tasks = self._plan(settings)
        totals = np.zeros(table_shape(jobs[0]))
        for indices, amounts in run_tasks(jobs, tasks, map_tasks):
            np.add.at(totals.ravel(), indices, amounts)
        return totals

    def _plan(self, settings: Settings) -> tuple[list[Job], list[Task]]:
        """Make one job for each fold."""
        features, (y, encoding, *_) = self.features, self._responses
        shadow_rows = self.shadow_rows if settings.measure == IMPURITY else None
        columns = make_columns(features, shadow_rows)
        settings = settings._replace(mtry=min(self.mtry, len(columns.bins)))
        jobs: list[Job] = []
        tasks: list[Task] = []
        for (train, test), size, seeds in zip(self.folds, self.bag_sizes, self.seeds, strict=True):
            if not 1 <= size <= len(train):
                raise ValueError(f"A tree cannot draw {size} of {len(train)} training rows.")
            shape = self._shape(len(train), size, len(columns.bins))
            strategy = self.strategy or choose_strategy(shape)
            check_strategy(strategy, shape)
            sampler = make_sampler(train, self.weights, size, self.with_replacement)
            held_out = HeldOut(test.astype(np.uint32), features.value_starts, features.bin_values)
            inputs = make_lane_inputs(features, shadow_rows, self._responses, strategy)
            job = Job(columns, y, encoding, sampler, settings, strategy, held_out, inputs)
            tasks += plan_tasks(len(jobs), job, shape, seeds)
            jobs.append(job)
        return jobs, tasks

    def _shape(self, n_train_rows: int, bag_size: int, n_columns: int) -> JobShape:
        share, bins = bag_size / n_train_rows, self.features.bins
        encoding = self._responses.encoding
        return JobShape(
            n_rows=self.features.bins.shape[1],
            n_train_rows=n_train_rows,
            in_bag_share=-math.expm1(-share) if self.with_replacement else share,
            has_two_classes=encoding.has_two_values and not encoding.is_multiclass,
            stored_share=len(bins.rows) / bins.size if isinstance(bins, SparseBins) else None,
            n_columns=n_columns,
            n_forests=len(self._responses.y),
            n_outputs=encoding.n_outputs,
            mean_bins=float(self.features.n_bins.mean()),
            category_share=float(self.features.is_category.mean()),
            mtry=self.mtry,
            min_node_size=self.min_node_size,
            shares_bag=self.weights is None or len(self.weights) == 1,
        )


def _add_tables(results: Iterator[TaskResult]) -> TaskResult:
    """Add up the tasks' own tables, and list the totals that are not zero."""
    _, totals = next(results)
    totals = totals.copy()  # Another process may have sent it read-only.
    for _, table in results:
        totals += table
    indices = np.flatnonzero(totals != 0)
    return indices, totals[indices]
