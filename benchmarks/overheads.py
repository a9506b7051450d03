"""Time the two searches, and what covariates and survival add to a fit, on one thread.

python -m benchmarks.overheads [NAME ...]
"""

import sys
import time
import tracemalloc

import numpy as np
from scipy import sparse, special

from sklearn_permsel import (
    CVPermutationImportance,
    ForwardPermutationSelector,
    IterativePermutationSelector,
    PermutationSelector,
)

from . import peers, study_designs
from .workloads import STANDARD, simulated


def seconds(selector, X, y, **fit_params):
    """Time a fit, after a short one has compiled what it needs. Short fits take the best of 3."""
    selector.set_params(random_state=0, n_jobs=1)
    if hasattr(selector, "n_estimators"):
        n_trees = selector.n_estimators
        selector.set_params(n_estimators=1).fit(X, y, **fit_params).set_params(n_estimators=n_trees)
    times = []
    while len(times) < 3 and sum(times) < 2:
        start = time.perf_counter()
        selector.fit(X, y, **fit_params)
        times.append(time.perf_counter() - start)
    return min(times)


def searches():
    for name in ("omics", "tall"):
        kinds = IterativePermutationSelector, PermutationSelector
        ours, single = (seconds(kind(), *STANDARD[name]()) for kind in kinds)
        yield f"{name}: iterative {ours:.2f} s, PermutationSelector {single:.2f} s"
    X = np.random.default_rng(0).standard_normal((100_000, 50))
    for name, data in {
        "100 x 20,000": simulated(100, 20_000),
        "100,000 x 50": simulated(100_000, 50, group_size=3),
        "100,000 x 49, ten needed": (X[:, 1:], X[:, :11].sum(axis=1)),
    }.items():
        yield f"forward, {name}: {seconds(ForwardPermutationSelector(), *data):.1f} s"


def designs():
    """Divide by the time of the same fit to a numeric y with the same true features."""
    X, survival, *_ = study_designs.survival(np.random.default_rng(0))
    plain, covariates = np.log(survival.time), X[:, 10:13] + X[:, -3:]
    for kind in (
        PermutationSelector,
        CVPermutationImportance,
        IterativePermutationSelector,
        ForwardPermutationSelector,
    ):
        base = seconds(kind(), X, plain)
        adjusted = seconds(kind(), X, plain, covariates=covariates)
        timed = seconds(kind(), X, survival)
        ratios = f"covariates {adjusted / base:.2f}x, survival {timed / base:.2f}x"
        yield f"{kind.__name__}: {base:.2f} s; {ratios}"
    classes = plain > np.median(plain)
    times = [
        seconds(PermutationSelector(), X, classes, covariates=each) for each in (None, covariates)
    ]
    yield f"PermutationSelector, two classes: covariates {times[1] / times[0]:.2f}x"


def ranger_survival():
    X, y, *_ = study_designs.survival(np.random.default_rng(0))
    ours = seconds(selector := PermutationSelector(), X, y)
    for rule in ("logrank", "maxstat"):
        if theirs := peers.ranger(selector, X, y, None, rule):
            yield f"ranger's {rule}: {theirs:,.0f} s against {ours:.2f} s, {theirs / ours:,.0f}x"


def memory():
    """Compare the peaks of NumPy's memory, when every feature depends on the covariate."""
    rng = np.random.default_rng(0)
    z = rng.standard_normal(1000)
    genotypes = rng.binomial(2, special.expit(z[:, None] - 1), (1000, 10_000)).astype(np.int8)
    counts = sparse.csc_array(rng.poisson(np.exp(z[:, None] - 3), (1000, 10_000)).astype(np.int8))
    y = z + rng.standard_normal(1000)
    for name, X in {"genotypes": genotypes, "sparse counts": counts}.items():
        for kind in (PermutationSelector, IterativePermutationSelector):
            peaks = []
            kind(n_estimators=2).fit(X[:, :50], y)
            for covariates in (None, z):
                tracemalloc.start()
                kind(n_estimators=2, random_state=0).fit(X, y, covariates=covariates)
                peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
                tracemalloc.stop()
            yield f"{name}, {kind.__name__}: {peaks[0]:.0f} MB plain, {peaks[1]:.0f} MB adjusted"


if __name__ == "__main__":
    for measure in (searches, designs, ranger_survival, memory):
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            for line in measure():
                print(line, flush=True)
