"""What the speed benchmark times."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import optimize, signal, sparse

from sklearn_permsel import (
    CVPermutationImportance,
    ForwardPermutationSelector,
    IterativePermutationSelector,
    PermutationSelector,
)
from sklearn_permsel.datasets import make_correlated_groups

from . import peers
from .real_data import load
from .study_designs import as_survival

MARKERS_PER_CLASS = 10
_RANGER, _ALL_PEERS = ("ranger",), tuple(peers.ALL)


class Workload(NamedTuple):
    selector: object
    make_data: Callable  # Returns X, y and perhaps the further arguments of `fit`.
    peers: tuple[str, ...] = _RANGER
    call: str = "fit"  # Or "transform", "Pipeline" or "GridSearchCV".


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
    return X, is_case, {"case_weight": np.where(is_case, 4.0, 1.0)}


def sparse_counts(n_rows, n_features=2000, n_classes=2, density=0.02):
    """Genes of very unequal rates. The first are markers, each five times as common in a class."""
    rng, n_markers = np.random.default_rng(0), MARKERS_PER_CLASS * n_classes
    rates = np.tile(rng.lognormal(size=n_features), (n_classes, 1))
    rates[:, :n_markers] = np.repeat(2 + 8 * np.eye(n_classes), MARKERS_PER_CLASS, axis=1)
    rates *= optimize.brentq(lambda scale: -np.expm1(-scale * rates).mean() - density, 0, 10)
    y, blocks = rng.permutation(n_rows) % n_classes, []
    for size, own_rates in zip(np.bincount(y), rates, strict=True):
        # Bursts of counts land on random rows, so that no dense matrix is needed.
        columns = np.arange(n_features, dtype=np.int32).repeat(rng.poisson(size * own_rates))
        rows = rng.integers(size, size=len(columns), dtype=np.int32)
        bursts = rng.geometric(0.5, len(columns)).astype(np.float32)
        blocks.append(sparse.csr_array((bursts, (rows, columns)), shape=(size, n_features)))
    return sparse.vstack(blocks, "csr")[np.argsort(np.argsort(y, kind="stable"))], y


def tall_with_categories(n_rows=50_000):
    """Half of the 30 columns are categories, with 2 to 60 levels of unequal frequency."""
    X, y = simulated(n_rows, 30, 2, group_size=3)
    rng, table = np.random.default_rng(0), pd.DataFrame(X)
    for column, n_levels in zip(table.columns[::2], np.geomspace(2, 60, 15).round(), strict=True):
        labels = rng.permutation(int(n_levels))
        table[column] = pd.cut(table[column] ** 2, len(labels), labels=labels, ordered=False)
    return table, y


def in_container(container, make_data):
    X, y = make_data()
    if container == "sparse":
        return sparse.csr_array(X), y
    return (pl.DataFrame(X) if container == "polars" else pd.DataFrame(X).rename(columns=str)), y


def study(design, n_rows, n_features):
    """The standard simulation, made into a study of this design."""
    (X, y), rng = simulated(n_rows, n_features), np.random.default_rng(1)
    if design == "covariates":
        covariates = rng.standard_normal((n_rows, 3))
        X[:, -n_features // 5 :] += 0.3 * covariates[:, :1]
        return X, y + covariates.sum(axis=1), {"covariates": covariates}
    if design == "survival":
        death, loss = rng.exponential([np.exp((y.mean() - y) / y.std()), np.full(n_rows, 1.5)])
        return X, as_survival(death <= loss, np.minimum(death, loss))
    if design == "groups":  # Four visits of each subject.
        groups = np.arange(n_rows) // 4
        return X[groups] + rng.normal(0, 0.1, X.shape), y[groups], {"groups": groups}
    if design == "3 responses":
        return X, np.column_stack([y, rng.normal(X[:, 30], 0.3), rng.standard_normal(n_rows)])
    if design == "time order":
        return tuple(signal.lfilter([1], [1, -0.8], each - each.mean(), axis=0) for each in (X, y))
    return X, y


def _standard_shapes(folder):
    perm, cv = PermutationSelector, CVPermutationImportance
    real = ["golub", "srbct", "madelon", "mice_albino", "ames", "adult"] if folder else []
    return {
        **{name: Workload(perm(), make, _ALL_PEERS) for name, make in STANDARD.items()},
        **{f"CV, {name}": Workload(cv(), make, _ALL_PEERS) for name, make in STANDARD.items()},
        **{name: Workload(perm(), partial(load, folder, name)) for name in real},
    }


def _other_shapes():
    perm = PermutationSelector
    return {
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


def _long_fits():
    """These grow fewer trees, to take seconds and not minutes."""
    rows = {
        "10 classes, 5,000 x 200": (100, partial(simulated, 5000, 200, 10)),
        "10 classes, 20,000 x 50": (40, partial(simulated, 20_000, 50, 10, group_size=3)),
        "4 classes, 20,000 x 50": (40, partial(simulated, 20_000, 50, 4, group_size=3)),
        "categories, 50,000 x 30": (40, tall_with_categories),
        **{
            f"counts, {n_rows:,} x 2,000": (n_trees, partial(sparse_counts, n_rows))
            for n_rows, n_trees in {1000: 100, 3000: 20, 5000: 10, 10_000: 5, 20_000: 5}.items()
        },
        "counts, 8 classes, 5,000 x 2,000": (5, partial(sparse_counts, 5000, n_classes=8)),
    }
    return {
        name: Workload(PermutationSelector(n_estimators=n_trees), make_data)
        for name, (n_trees, make_data) in rows.items()
    }


def _searches():
    iterative, forward = IterativePermutationSelector(), ForwardPermutationSelector()
    rows = {
        "Iterative, omics": (iterative, STANDARD["omics"]),
        "Iterative, tall": (iterative, STANDARD["tall"]),
        "Forward, 100 x 20,000": (forward, partial(simulated, 100, 20_000)),
        "Forward, 100,000 x 50": (forward, partial(simulated, 100_000, 50, group_size=3)),
    }
    return {name: Workload(*row, peers=()) for name, row in rows.items()}


def _designs():
    """ranger's forests serve `PermutationSelector` for survival and for both kinds of groups."""
    designs = "covariates", "survival", "groups", "3 responses", "time order", "feature groups"
    rows = {}
    for n_rows, n_features, n_trees in [(100, 200, 500), (2000, 300, 100)]:
        settings = {
            "time order": {"row_order": "time"},
            "feature groups": {"feature_groups": np.arange(n_features) // 10},
        }
        for prefix, kind in {
            "Permutation": partial(PermutationSelector, n_estimators=n_trees),
            "CV": partial(CVPermutationImportance, n_estimators=n_trees),
            "Iterative": IterativePermutationSelector,
            "Forward": ForwardPermutationSelector,
        }.items():
            for design in ("plain", *designs):
                has_peer = prefix == "Permutation" and design.endswith(("survival", "groups"))
                rows[f"{prefix}, {n_rows:,} x {n_features}, {design}"] = Workload(
                    kind(**settings.get(design, {})),
                    partial(study, design, n_rows, n_features),
                    _RANGER if has_peer else (),
                )
    return rows


def _interfaces():
    perm, rows = PermutationSelector(), {}
    for name in ("small", "omics"):
        make_data = STANDARD[name]
        for container in ("pandas", "polars", "sparse"):
            contained = partial(in_container, container, make_data)
            rows[f"{name}, {container}"] = Workload(perm, contained)
            if name == "omics":
                rows[f"CV, {name}, {container}"] = Workload(CVPermutationImportance(), contained)
        rows[f"{name}, Pipeline"] = Workload(perm, make_data, call="Pipeline")
        rows[f"{name}, GridSearchCV, 3 alphas x 5 folds"] = Workload(
            perm, make_data, (), "GridSearchCV"
        )
    rows["transform, omics"] = Workload(perm, STANDARD["omics"], (), "transform")
    for container in ("pandas", "polars"):
        rows[f"transform, omics, {container}"] = Workload(
            PermutationSelector().set_output(transform=container),
            partial(in_container, container, STANDARD["omics"]),
            (),
            "transform",
        )
    return rows


def all_workloads(folder):
    return (
        _standard_shapes(folder)
        | _other_shapes()
        | _long_fits()
        | _interfaces()
        | _searches()
        | _designs()
    )
