"""Other forests, timed on the job that a fitted selector did.

A peer grows a sample of the trees, and its time is scaled up to the whole job. Each function
returns seconds, or None if the peer is not installed or cannot do the job.
"""

import importlib
import importlib.util
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_permsel import CVPermutationImportance

_SAMPLE_SECONDS = 2.0
_DEFAULT_TREES = 500


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def _forest_seconds(time_trees, n_trees):
    """Charge a smaller forest its share of a default one.

    A peer pays for a call once a shuffle and we once a fit, so few trees would otherwise favour us.
    """
    n_timed = max(n_trees, _DEFAULT_TREES)
    return _scaled_seconds(time_trees, n_timed) * n_trees / n_timed


def _scaled_seconds(time_trees, n_trees):
    """Scale up the cost of the trees, but not the cost of a call."""
    time_trees(1)
    one, count = min(time_trees(1), time_trees(1)), 1
    while True:
        count = min(4 * count, n_trees)
        seconds = time_trees(count)
        if count == n_trees and seconds < _SAMPLE_SECONDS / 3:
            return float(np.median([seconds, time_trees(count), time_trees(count)]))
        if count == n_trees or seconds - one > max(_SAMPLE_SECONDS, one):
            return one + (seconds - one) * (n_trees - 1) / (count - 1)


def _numeric(X, y, selector):
    """Return X as floats with categories coded, the categories' positions, and y."""
    X = X.to_pandas() if hasattr(X, "to_pandas") else X
    table = pd.DataFrame(X.toarray() if sparse.issparse(X) else X).copy()
    categories = [
        i for i, dtype in enumerate(table.dtypes) if not pd.api.types.is_numeric_dtype(dtype)
    ]
    for position in categories:
        codes = pd.factorize(table.iloc[:, position])[0]
        table.isetitem(position, np.where(codes < 0, np.nan, codes))
    y = pd.factorize(np.asarray(y))[0] if _has_classes(selector) else np.asarray(y, float)
    return table.to_numpy(float), categories, y


def _has_classes(selector):
    return selector.task_ not in ("regression", "survival")


def _is_cross_validated(selector):
    return isinstance(selector, CVPermutationImportance)


def ranger(selector, X, y, weights):
    if not shutil.which("Rscript"):
        return None
    events, y = (y.event, y.time) if selector.task_ == "survival" else (None, y)
    values, categories, y = _numeric(X, y, selector)
    importance = getattr(selector, "importance", "permutation").replace(
        "auto", "impurity_corrected"
    )
    job = {
        "rows": len(y),
        "features": values.shape[1],
        "categories": f"c({','.join(str(position + 1) for position in categories)})",
        "classes": int(_has_classes(selector)),
        "survival": int(events is not None),
        "weighted": int(weights is not None),
        "holdout": int(_is_cross_validated(selector)),
        "importance": f'"{importance}"',
        "mtry": selector.mtry_,
        "min_node_size": selector.min_node_size_,
        "threads": selector.n_jobs,
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, array in {"X": values.T, "y": y, "weights": weights, "events": events}.items():
            np.asarray(array, float).tofile(Path(folder, name))
        Path(folder, "job.R").write_text(f"list({', '.join(f'{k}={v}' for k, v in job.items())})\n")
        command = ["Rscript", Path(__file__).with_name("ranger.R"), folder]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as r:

            def time_trees(count):
                print(count, file=r.stdin, flush=True)
                return float(r.stdout.readline())

            seconds = _forest_seconds(time_trees, selector.n_estimators)
    return seconds if _is_cross_validated(selector) else seconds * (selector.n_permutations + 1)


def _sklearn_like(module, selector, X, y):
    """Plain impurity is all that these offer, which is less work than the corrected one."""
    if _is_cross_validated(selector):
        return None
    values, _, y = _numeric(X, y, selector)
    kind = "RandomForestRegressor" if selector.task_ == "regression" else "RandomForestClassifier"
    # They count distinct rows where ranger counts draws, so their trees are a little smaller.
    forest = getattr(importlib.import_module(module), kind)(
        max_features=selector.mtry_,
        min_samples_split=selector.min_node_size_ + 1,
        n_jobs=selector.n_jobs,
    )
    shuffled = np.random.default_rng(0).permutation(y)

    def time_trees(count):
        forest.set_params(n_estimators=count)
        return timed(lambda: forest.fit(values, shuffled).feature_importances_)

    return _forest_seconds(time_trees, selector.n_estimators) * (selector.n_permutations + 1)


def scikit_learn(selector, X, y, weights):
    return _sklearn_like("sklearn.ensemble", selector, X, y)


def intelex(selector, X, y, weights):
    if not importlib.util.find_spec("sklearnex"):
        return None
    importlib.import_module("setuptools")  # Supplies the distutils that it imports.
    return _sklearn_like("sklearnex.ensemble", selector, X, y)


def pyfru(selector, X, y, weights):
    """It has no hold-out mode, so it grows two half-size forests with out-of-bag importance."""
    if not importlib.util.find_spec("pyfru") or not _is_cross_validated(selector):
        return None
    module = importlib.import_module("pyfru")
    values, _, y = _numeric(X, y, selector)
    half = pd.DataFrame(values[::2]).rename(columns=str)
    kind, response = module.RandomForestRegressor, pd.Series(y[::2])
    if selector.task_ != "regression":
        kind, response = module.RandomForestClassifier, response.astype(str).astype("category")

    def time_trees(count):
        forest = kind(count, selector.mtry_, False, True, threads=selector.n_jobs)
        return timed(forest.fit, half, response)

    return 2 * _forest_seconds(time_trees, selector.n_estimators)


def fastforest(selector, X, y, weights):
    """It chooses a split from at most 320 of the node's rows, and offers plain impurity."""
    if not importlib.util.find_spec("fastforest") or _is_cross_validated(selector):
        return None
    # It has no parameter for threads. Rayon reads this when its pool starts, on the first fit.
    os.environ["RAYON_NUM_THREADS"] = str(selector.n_jobs)
    importlib.import_module("pyarrow").set_cpu_count(selector.n_jobs)
    module = importlib.import_module("fastforest")
    values, _, y = _numeric(X, y, selector)
    kind = module.FastForestClassifier if _has_classes(selector) else module.FastForest
    shuffled = np.random.default_rng(0).permutation(y)

    def time_trees(count):
        forest = kind(
            n_trees=count,
            max_features=selector.mtry_ / values.shape[1],
            min_node_size=selector.min_node_size_ + 1,
            replacement=True,
            bootstrap_max=None,
            date_columns={},
            target_statistics=False,
        )
        return timed(forest.fit, values, shuffled)

    return _forest_seconds(time_trees, selector.n_estimators) * (selector.n_permutations + 1)


EXACT = {"intelex": intelex, "scikit-learn": scikit_learn, "pyfru": pyfru}
ALL = {"ranger": ranger, **EXACT, "fastforest": fastforest}
