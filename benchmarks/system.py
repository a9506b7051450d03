"""Measure start-up, threads, CPU targets and memory, each in a fresh process (Linux).

python -m benchmarks.system [--only NAME ...]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile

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
def warm_up(selector, X, y): fit(sklearn.clone(selector).set_params(n_estimators=1), X, y)
def fit(selector, X, y):
    start = time.perf_counter()
    selector.set_params(random_state=0).fit(X, y)
    return time.perf_counter() - start
"""
_FIRST_FITS = [
    "PermutationSelector()",
    "PermutationSelector(importance='permutation')",
    "CVPermutationImportance()",
    "IterativePermutationSelector()",
]
_START = """
fit({selector}.set_params(n_estimators=20), *small)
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
selector = PermutationSelector(n_jobs={threads})
warm_up(PermutationSelector(), *small)
seconds = fit(selector, *make_correlated_groups(100, 5000, random_state=0)[:2])
result = seconds, peak(), float(selector.null_importances_.sum()), selector.pvalues_.tolist()
"""
_SHAPE = """
X, y, _ = make_correlated_groups({rows}, {features}, random_state=0)
for size in (60, 3000):  # One for each search of the lanes.
    warm_up(PermutationSelector(), *make_correlated_groups(size, 60)[:2])
before = peak()
result = fit(PermutationSelector(n_estimators=10), X, y), peak() - before
"""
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
import cProfile, pstats
from benchmarks.workloads import STANDARD
selector, data, profile = {selector}(), STANDARD["{workload}"](), cProfile.Profile()
warm_up(selector, *data)
seconds = profile.runcall(fit, selector, *data)
spent = {{key[2]: value[3] for key, value in pstats.Stats(profile).stats.items()}}
result = seconds, spent["bin_features"], seconds - spent["bin_features"] - spent["_run_task"]
"""
_AVX2 = "+avx2,+avx,+fma,+bmi,+bmi2,+lzcnt,+popcnt,+sse4.2,+sse4.1,+ssse3,+sse3,+sse2,+64bit"


def run(code, **variables):
    """Return the `result` that the code sets."""
    command = [sys.executable, "-c", f"{_PRELUDE}{code}\nprint(json.dumps(result))"]
    return json.loads(subprocess.check_output(command, env=os.environ | variables))


def start_up():
    for selector in _FIRST_FITS:
        with tempfile.TemporaryDirectory() as cache:
            code = _START.format(selector=selector)
            first, *later = (run(code, NUMBA_CACHE_DIR=cache) for _ in range(4))
        print(f"{selector}, import and a tiny fit, beyond `import sklearn`: ", end="")
        print(f"{first:.1f} s the first time, then {np.median(later):.2f} s")
    without, within = (
        np.median([run(_WORKERS.format(step=step)) for _ in range(3)])
        for step in ("'passthrough'", "PermutationSelector(n_estimators=5)")
    )
    print(f"The same in GridSearchCV's worker processes: {within - without:.2f} s")


def serial_shares():
    for selector in ["PermutationSelector", "CVPermutationImportance"]:
        for workload in STANDARD:
            seconds, binning, rest = run(_SHARES.format(selector=selector, workload=workload))
            shares = f"binning {binning / seconds:.1%}, all else outside tasks {rest / seconds:.1%}"
            print(f"{selector}, {workload}: {seconds:.3g} s; {shares}")


def threads():
    counts = [count for count in (1, 2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]
    runs = [min(run(_OMICS.format(threads=count)) for _ in range(3)) for count in counts]
    for count, (seconds, peak, *_) in zip(counts, runs, strict=True):
        print(
            f"omics, {count} thread(s): {seconds:.2f} s, {runs[0][0] / seconds:.2f}x, {peak:.0f} MB"
        )


def cpu_targets():
    native = run(_OMICS.format(threads=1))
    for name, features in [("haswell", _AVX2), ("generic", "")]:
        with tempfile.TemporaryDirectory() as cache:
            target = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features}
            other = run(_OMICS.format(threads=1), NUMBA_CACHE_DIR=cache, **target)
        print(f"{name}: {other[0] / native[0]:.2f}x time, same bits: {other[2:] == native[2:]}")


def growth():
    for rows, features in [
        (200, 1000),
        (2000, 1000),
        (20_000, 1000),
        (200, 10_000),
        (200, 100_000),
    ]:
        seconds, memory = run(_SHAPE.format(rows=rows, features=features))
        print(f"{rows:,} x {features:,}, 10 trees: {seconds:.2f} s, {memory:.0f} more MB")


def genotypes():
    for selector in [
        "PermutationSelector(n_estimators=1)",
        "CVPermutationImportance(n_estimators=20)",
    ]:
        seconds, peak, kept = run(_GENOTYPES + _PEAK.format(selector=selector))
        print(f"genotypes, {selector}: {seconds:.0f} s, peak {peak:.2f}x X, with X and ", end="")
        print(f"a result of {kept:.2f}x")
    waits = [run(_GENOTYPES + _INTERRUPT.format(delay=delay)) for delay in (3, 12, 25)]
    print(f"genotypes, Ctrl-C at three times: answered within {max(waits):.2f} s")


def main():
    parts = start_up, threads, serial_shares, cpu_targets, growth, genotypes
    parts = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts)
    for name in parser.parse_args().only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
