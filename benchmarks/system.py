"""Measure start-up, threads, CPU targets and memory, each in a fresh process (Linux).

python -m benchmarks.system [--only PREFIX ...] [--list]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

from .workloads import STANDARD

_PRELUDE = """
import json, os, resource, time, warnings
import sklearn
imported = time.perf_counter()
warnings.simplefilter("ignore")
import numpy as np
from sklearn_permsel import *
from sklearn_permsel.datasets import make_correlated_groups
small = make_correlated_groups(60, 60, random_state=0)[:2]
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
def with_trees(selector, count):
    trees = {"n_estimators": count} if hasattr(selector, "n_estimators") else {}
    return sklearn.clone(selector).set_params(**trees)
def warm_up(selector, X, y): fit(with_trees(selector, 1), X, y)
def fit(selector, X, y):
    start = time.perf_counter()
    selector.set_params(random_state=0).fit(X, y)
    return time.perf_counter() - start
"""
_SELECTORS = {
    "Permutation": "PermutationSelector()",
    "permutation importance": "PermutationSelector(importance='permutation')",
    "CV": "CVPermutationImportance()",
    "Iterative": "IterativePermutationSelector()",
    "Forward": "ForwardPermutationSelector()",
}
_FIRST_DATA = {
    "plain": "simulated(100, 200)",
    "categories": "with_categories()",
    "classes": "medium(10)",
    "tall": "simulated(20_000, 20, group_size=3)",
    "sparse": "sparse_counts(6000, 500)",
}
_COMPILE = """
from benchmarks.workloads import *
selector, data = with_trees({selector}, 2), {data}
result = fit(selector, *data) - fit(selector, *data)
"""
_START = """
fit(with_trees({selector}, 20), *small)
result = time.perf_counter() - imported
"""
_WORKERS = """
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
def search(step):
    os.environ["PYTHONWARNINGS"] = "ignore"
    grid = GridSearchCV(make_pipeline(step, DummyRegressor()), {{}}, cv=2, n_jobs=2, refit=False)
    start = time.perf_counter()
    grid.fit(*small)
    return time.perf_counter() - start
warm_up(PermutationSelector(), *small)
result = search({step})
"""
_OMICS = """
selector = {selector}.set_params(n_jobs={threads})
X, y, _ = make_correlated_groups(100, 5000, random_state=0)
warm_up(selector, X, y)
seconds = min(fit(selector, X, y) for _ in range(3))
result = seconds, peak(), selector.scores_.tolist(), selector.pvalues_.tolist()
"""
_SHAPE = """
from benchmarks.workloads import simulated
X, y = simulated({rows}, {features}, {classes}, group_size=3)
selector = PermutationSelector(n_estimators={trees})
warm_up(selector, X, y)
seconds = fit(selector, X, y)
result = min(seconds, fit(selector, X, y)) if seconds < 5 else seconds, peak()
"""
# Two shapes, of which the second is ten times the first, and the number of trees.
_GROWTHS = {
    "across 5,000 rows": ((2000, 100), (20_000, 100), 40),
    "across 262,144 rows": ((50_000, 20), (500_000, 20), 10),
    "in features": ((200, 10_000), (200, 100_000), 10),
}
_SINGLE_CELLS = """
from benchmarks.workloads import MARKERS_PER_CLASS, sparse_counts
X, y = sparse_counts(20_000, 20_000, n_classes=8, density=0.03)
selector, n_markers = IterativePermutationSelector(n_jobs=2), 8 * MARKERS_PER_CLASS
seconds = fit(selector, X, y)
markers, others = np.split(selector.support_, [n_markers])
result = seconds, peak(), int(markers.sum()), n_markers, int(others.sum())
"""
_COVARIATES = """
import tracemalloc
from scipy import sparse, special
rng, shape, result = np.random.default_rng(0), (1000, 10_000), []
z = rng.standard_normal((1000, 1))
X, y = {data}.astype(np.int8), rng.normal(z[:, 0])
selector = with_trees({selector}, 2)
fit(selector, X[:, :50], y)
for covariates in (None, z):
    tracemalloc.start()
    selector.fit(X, y, covariates=covariates)
    result.append(tracemalloc.get_traced_memory()[1] / 1e6)
    tracemalloc.stop()
"""
_CONFOUNDED = {
    "genotypes": "rng.binomial(2, special.expit(z - 1), shape)",
    "sparse counts": "sparse.csc_array(rng.poisson(np.exp(z - 3), shape))",
}
_GENOTYPES = """
warm_up(PermutationSelector(), *small)
warm_up(CVPermutationImportance(), *small)
rng, X = np.random.default_rng(0), np.empty((2000, 200_000), np.int8)
before, frequencies = peak(), rng.uniform(0.05, 0.5, X.shape[1])
for row in X:
    row[:] = (rng.random((2, len(row))) < frequencies).sum(axis=0)
y = np.arange(2000) % 2
"""
_PEAK = """
selector = {selector}
seconds = fit(selector, X, y)
kept = sum(getattr(value, "nbytes", 0) for value in vars(selector).values())
result = seconds, (peak() - before) * 1e6 / X.nbytes, kept / X.nbytes
"""
_INTERRUPT = """
import signal, threading
def interrupt():
    global sent
    sent = time.perf_counter()
    os.kill(os.getpid(), signal.SIGINT)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
threading.Timer({delay}, interrupt).start()
try:
    fit(PermutationSelector(), X, y)
except KeyboardInterrupt:
    result = time.perf_counter() - sent
"""
_SHARES = """
from benchmarks.workloads import STANDARD
from sklearn_permsel import _parallel
selector, data = {selector}, STANDARD["{workload}"]()
def timed_task(function, task):
    global in_tasks
    start = time.perf_counter()
    outcome = function(task)
    in_tasks += time.perf_counter() - start
    return outcome
warm_up(selector, *data)
_parallel.Runner.map_in_process = lambda _, f, tasks: (timed_task(f, task) for task in tasks)
in_tasks = 0
result = fit(selector, *data), in_tasks
"""
_AVX2 = "+avx2,+avx,+fma,+bmi,+bmi2,+lzcnt,+popcnt,+sse4.2,+sse4.1,+ssse3,+sse3,+sse2,+64bit"


def run(code, **variables):
    """Return the `result` that the code sets."""
    command = [sys.executable, "-c", f"{_PRELUDE}{code}\nprint(json.dumps(result))"]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))


def compiling(selector, data):
    with tempfile.TemporaryDirectory() as cache:
        seconds = run(_COMPILE.format(selector=selector, data=data), NUMBA_CACHE_DIR=cache)
    yield f"the first fit takes {seconds:.1f} s longer than the second"


def start_up(selector):
    seconds = np.median([run(_START.format(selector=selector)) for _ in range(4)][1:])
    yield f"import and a tiny fit take {seconds:.2f} s beyond `import sklearn`, once compiled"


def start_up_in_workers():
    without, within = (
        np.median([run(_WORKERS.format(step=step)) for _ in range(3)])
        for step in ("'passthrough'", "PermutationSelector(n_estimators=5)")
    )
    yield f"{within - without:.2f} s"


def serial_shares(selector):
    """Amdahl's law gives an upper bound, since tasks too hold the GIL for a part of their time."""
    for workload in STANDARD:
        seconds, in_tasks = run(_SHARES.format(selector=selector, workload=workload))
        share = 1 - in_tasks / seconds
        bound = f"at most {16 / (1 + 15 * share):.1f}x on 16 threads"
        yield f"{workload} takes {seconds:.3g} s, {share:.1%} of it outside tasks: {bound}"


def threads(selector):
    n_cores = len(os.sched_getaffinity(0))
    counts = sorted({min(count, n_cores) for count in (1, 2, 4, 8, 16, n_cores)})
    runs = [run(_OMICS.format(selector=selector, threads=count)) for count in counts]
    for count, (seconds, peak, *_) in zip(counts, runs, strict=True):
        yield f"omics on {count} takes {seconds:.2f} s, {runs[0][0] / seconds:.2f}x, {peak:.0f} MB"


def cpu_targets():
    code = _OMICS.format(selector=_SELECTORS["Permutation"], threads=1)
    native = run(code)
    for name, features in [("haswell", _AVX2), ("generic", "")]:
        with tempfile.TemporaryDirectory() as cache:
            target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
            other = run(code, NUMBA_CACHE_DIR=cache, **target)
        yield f"{name} takes {other[0] / native[0]:.2f}x; same bits: {other[2:] == native[2:]}"


def growth(smaller, larger, n_trees, n_classes):
    (before, _), (after, peak) = (
        run(_SHAPE.format(rows=rows, features=features, classes=n_classes, trees=n_trees))
        for rows, features in (smaller, larger)
    )
    shapes = " to ".join(f"{rows:,} x {features:,}" for rows, features in (smaller, larger))
    times = f"{before:.2f} to {after:.2f} s, {after / before:.1f}x"
    yield f"{shapes} with {n_trees} trees takes {times}; peak {peak:,.0f} MB"


def single_cells():
    """Any compiling counts towards the time, and the making of X towards the peak."""
    seconds, peak, n_found, n_markers, n_false = run(_SINGLE_CELLS)
    found = f"{n_found} of {n_markers} markers and {n_false} others"
    yield f"20,000 x 20,000 on two threads takes {seconds:.0f} s and {peak:,.0f} MB; finds {found}"


def covariates(selector):
    """Compare the peaks of NumPy's memory, when every feature depends on the covariate."""
    for name, data in _CONFOUNDED.items():
        plain, adjusted = run(_COVARIATES.format(selector=selector, data=data))
        yield f"{name} take {plain:.0f} MB plain, {adjusted:.0f} MB adjusted"


def genotypes():
    for selector in [
        "PermutationSelector(n_estimators=1)",
        "CVPermutationImportance(n_estimators=20)",
    ]:
        seconds, peak, kept = run(_GENOTYPES + _PEAK.format(selector=selector))
        memory = f"peak {peak:.2f}x X, with X and a result of {kept:.2f}x"
        yield f"{selector} takes {seconds:.0f} s; {memory}"
    waits = [run(_GENOTYPES + _INTERRUPT.format(delay=delay)) for delay in (3, 12, 25)]
    yield f"Ctrl-C at three times is answered within {max(waits):.2f} s"


def _for_selectors(title, measure, names=_SELECTORS, **keywords):
    return {f"{title}, {name}": partial(measure, _SELECTORS[name], **keywords) for name in names}


def all_measures():
    measures = {}
    for name, data in _FIRST_DATA.items():
        measures |= _for_selectors(f"compile, {name}", compiling, data=data)
    for name, sizes in _GROWTHS.items():
        measures[f"growth, {name}, numbers"] = partial(growth, *sizes, 0)
        measures[f"growth, {name}, 5 classes"] = partial(growth, *sizes, 5)
    return measures | {
        **_for_selectors("start-up", start_up),
        "start-up, in GridSearchCV's workers": start_up_in_workers,
        **_for_selectors("threads", threads, ["Permutation", "Iterative"]),
        **_for_selectors("serial share", serial_shares, ["Permutation", "CV", "Iterative"]),
        **_for_selectors("covariates", covariates, ["Permutation", "Iterative"]),
        "CPU targets": cpu_targets,
        "genotypes": genotypes,
        "single cells": single_cells,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="how the measures' names start")
    parser.add_argument("--list", action="store_true", help="print the names and measure nothing")
    options, measures = parser.parse_args(), all_measures()
    names = [name for name in measures if name.startswith(tuple(options.only))]
    if not names:
        parser.error("no measure has such a name; see --list")
    for name in names:
        for line in [name] if options.list else (f"{name}: {line}" for line in measures[name]()):
            print(line, flush=True)


if __name__ == "__main__":
    main()
