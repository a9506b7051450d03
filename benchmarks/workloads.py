"""What the speed benchmark times."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_permsel import (
    CVPermutationImportance,
    PermutationSelector,
)
from sklearn_permsel.datasets import make_correlated_groups

from .real_data import load


class Workload(NamedTuple):
    selector: object
    make_data: Callable  # Returns X, y and perhaps weights.
    all_peers: bool = False  # Otherwise ranger alone.


def simulated(n_rows, n_features, n_classes=0, group_size=10):
    X, y, _ = make_correlated_groups(n_rows, n_features, group_size, random_state=0)
    return X, pd.qcut(y, n_classes, labels=False) if n_classes else y


STANDARD = {
    "small": partial(simulated, 100, 200),
    "omics": partial(simulated, 100, 5000),
    "omics-classes": partial(simulated, 100, 5000, 2),
    "cohort": partial(simulated, 1000, 1000, 2),
    "tall": partial(simulated, 20_000, 50, group_size=3),
}
medium = partial(simulated, 200, 500)


def with_missing():
    X, y = medium()
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X), y


def with_categories():
    X, y = medium()
    table = pd.DataFrame(X)
    for column in table.columns[::5]:
        table[column] = pd.cut(table[column], 6, labels=list("dafbec"), ordered=False)
    return table, y


def mostly_zeros():
    X, y = simulated(500, 2000, 2)
    return sparse.csr_array(np.where(X > 0.95, X, 0)), y


def balanced_weights():
    X, y = medium()
    is_case = y > np.quantile(y, 0.8)
    return X, is_case, np.where(is_case, 4.0, 1.0)


def as_frame():
    X, y = STANDARD["omics"]()
    return pd.DataFrame(X).rename(columns=str), y


def all_workloads(folder):
    perm, cv = PermutationSelector, CVPermutationImportance
    real = ["golub", "srbct", "madelon", "mice_albino", "ames", "adult"] if folder else []
    return {
        **{name: Workload(perm(), make, True) for name, make in STANDARD.items()},
        **{f"CV, {name}": Workload(cv(), make, True) for name, make in STANDARD.items()},
        **{name: Workload(perm(), partial(load, folder, name)) for name in real},
        "omics, data frame": Workload(perm(), as_frame),
        "CV, omics, data frame": Workload(cv(), as_frame),
        "medium": Workload(perm(), medium),
        "medium, 10 classes": Workload(perm(), partial(medium, 10)),
        "medium, 10% missing": Workload(perm(), with_missing),
        "medium, 20% categories": Workload(perm(), with_categories),
        "medium, class weights": Workload(perm(), balanced_weights),
        "medium, impurity": Workload(perm(importance="impurity"), medium),
        "medium, permutation": Workload(perm(importance="permutation"), medium),
        "medium, min_node_size=1": Workload(perm(min_node_size=1), medium),
        "medium, 10 permutations": Workload(perm(n_permutations=10), medium),
        "medium, 1,000 permutations": Workload(perm(n_permutations=1000), medium),
        "sparse 500 x 2,000": Workload(perm(), mostly_zeros),
        "100 x 20,000": Workload(perm(), partial(simulated, 100, 20_000)),
        "40 x 1,000, 3 classes": Workload(perm(), partial(simulated, 40, 1000, 3)),
        "3,000 x 30": Workload(perm(), partial(simulated, 3000, 30, group_size=2)),
    }
