"""Seeded results of every search and measure, pinned to the bit on every platform.

After a change that is meant to alter them, print the new ones: python tests/forest/test_digests.py
"""

import hashlib
import json
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

from sklearn_permsel._forest import MISSING_BIN, BinnedFeatures, SparseBins, allocate_bins
from sklearn_permsel._models.forest import ForestModel

PINNED = Path(__file__).with_name("digests.json")
RUNNER = SimpleNamespace(map=lambda run, shared, tasks, **_: (run(shared, task) for task in tasks))


class Case(NamedTuple):
    n_rows: int
    n_features: int
    n_forests: int
    mtry: int
    n_classes: int = 0
    measure: str = "impurity_corrected"
    min_node_size: int = 5
    is_mixed: bool = False  # With categories, missing values and columns of few values.
    weights: str = "none"
    n_trees: int = 2
    is_sparse: bool = False


CASES = {
    "sorted lanes": Case(100, 1500, 37, 1300),
    "sorted lanes, two classes": Case(400, 200, 20, 60, 2),
    "sorted lanes, five classes": Case(200, 80, 64, 30, 5),
    "sorted lanes, mixed": Case(400, 200, 33, 40, is_mixed=True, min_node_size=1),
    "sorted lanes, no room to cache": Case(1000, 2200, 16, 300, n_trees=1),
    "sorted lanes, weights of labels": Case(200, 100, 20, 30, 2, weights="labels"),
    "sorted lanes, forests in two tasks": Case(60, 60, 300, 20, measure="impurity"),
    "sorted lanes, permutation": Case(200, 90, 64, 30, 3, "permutation", is_mixed=True),
    "bucket lanes": Case(6000, 20, 21, 7, min_node_size=100),
    "bucket lanes, two classes": Case(6000, 20, 16, 6, 2, min_node_size=100, weights="rows"),
    "bucket lanes, mixed": Case(6000, 20, 16, 9, min_node_size=100, is_mixed=True),
    "bucket lanes, two tiles": Case(20_000, 110, 16, 5, min_node_size=2000, n_trees=1),
    "bucket lanes, six classes": Case(15_000, 20, 16, 6, 6, min_node_size=900, weights="labels"),
    "bucket lanes, sparse": Case(
        15_000, 60, 16, 20, 5, "impurity_corrected", 9, True, n_trees=1, is_sparse=True
    ),
    "bucket lanes, permutation": Case(6000, 20, 16, 5, 0, "permutation", 300, is_mixed=True),
    "one forest": Case(700, 100, 1, 50, is_mixed=True, min_node_size=1),
    "one forest, two classes": Case(700, 30, 1, 5, 2, "impurity", is_mixed=True),
    "one forest, five classes": Case(700, 30, 1, 10, 5, is_mixed=True, weights="rows"),
    "one forest, permutation": Case(700, 30, 1, 10, 2, "permutation", is_mixed=True),
    "predictions": Case(300, 30, 1, 10, 0, "predictions", is_mixed=True),
    "predictions, three classes": Case(300, 30, 1, 10, 3, "predictions"),
    "folds": Case(600, 30, 1, 10, 0, "folds", is_mixed=True),
    "folds, three classes": Case(600, 30, 1, 10, 3, "folds", n_trees=40),
}


def make_features(case, rng):
    """Only whole numbers are drawn, so that no CPU's rounding enters."""
    kinds = np.arange(case.n_features) % 12 * case.is_mixed
    has_missing, rows = (kinds >= 2) & (kinds <= 5), np.arange(case.n_rows)
    n_present = case.n_rows - case.n_rows // 5 * has_missing
    n_bins = np.select([kinds == 1, kinds == 2, kinds == 3], [2, 3, 7], np.minimum(n_present, 255))
    bins = allocate_bins(case.n_features, case.n_rows)
    in_order = np.where(rows < n_present[:, None], rows % n_bins[:, None], MISSING_BIN)
    bins[:] = rng.permuted(in_order, axis=1)
    values = np.cumsum(rng.integers(1, 9, n_bins.sum())).astype(float)
    starts = np.cumsum(n_bins) - n_bins
    if case.is_sparse:
        is_kept = (rng.integers(30, size=bins.shape) == 0) | (bins == rows % 256)
        bins = SparseBins.from_dense(np.where(is_kept, bins, n_bins[:, None] // 2).astype(np.uint8))
    return BinnedFeatures(bins, n_bins.astype(np.uint8), has_missing, kinds == 3, starts, values)


def make_model(case, rng):
    features = make_features(case, rng)
    y = np.asarray(features.bins)[0] + rng.integers(30, size=case.n_rows) ** 2
    y = y * case.n_classes // (y.max() + 1) if case.n_classes else y.astype(float)
    weights = {"none": None, "rows": 1.0 + np.arange(len(y)) % 4, "labels": 1.0 + 3 * y}
    task = "classification" if case.n_classes else "regression"
    return ForestModel(
        features,
        SimpleNamespace(values=y, n_classes=case.n_classes, task=task),
        weights[case.weights],
        case.weights == "labels",
        case.n_trees,
        case.mtry,
        case.min_node_size,
        case.measure if case.measure.startswith("impurity") else "permutation",
    )


def digest(case):
    rng = np.random.default_rng(0)
    model, rows = make_model(case, rng), np.arange(case.n_rows, dtype=np.int32)
    if case.measure == "predictions":
        result = np.nan_to_num(model.out_of_bag_predictions(rng, RUNNER))
    elif case.measure == "folds":
        folds = [(rows[rows % 3 != fold], rows[rows % 3 == fold]) for fold in range(3)]
        result = np.zeros(model.features.bins.shape)
        for _, features, held_out, amounts in model.held_out_rises(folds, 2, rng, RUNNER):
            np.add.at(result, (features, held_out), amounts)
    else:
        permutations = np.array([rows, *(rng.permutation(rows) for _ in range(case.n_forests - 1))])
        result = model.importances(permutations, rng, RUNNER)
    assert result.any()
    return hashlib.sha256(result.tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", CASES)
def test_results_have_their_pinned_bits(name):
    assert digest(CASES[name]) == json.loads(PINNED.read_text())[name]


if __name__ == "__main__":
    print(json.dumps({name: digest(case) for name, case in CASES.items()}, indent=2))
