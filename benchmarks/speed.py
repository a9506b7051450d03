"""Time the selectors beside other forests, with the same settings and threads.

python -m benchmarks.speed [--data FOLDER] [--only NAME ...]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from sklearn_permsel import PermutationSelector

from . import peers
from .peers import timed
from .workloads import STANDARD, all_workloads, as_frame


def our_seconds(function, *arguments, **keywords):
    """Time the whole call; a short one three times, for the median."""
    seconds = [timed(function, *arguments, **keywords)]
    if seconds[0] < 2:
        seconds += [timed(function, *arguments, **keywords) for _ in range(2)]
    return float(np.median(seconds))


def _rounded(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def print_row(name, ours, ranger=None, others=()):
    cells = [
        name,
        _rounded(ours),
        *([_rounded(ranger), f"{ranger / ours:.1f}"] if ranger else [""] * 2),
    ]
    if others:
        seconds, peer = min(others)
        cells += [f"{_rounded(seconds)} ({peer})", f"{seconds / ours:.1f}"]
    print(f"| {' | '.join(cells + [''] * (6 - len(cells)))} |", flush=True)


def compare(name, workload, threads):
    X, y, weights = (*workload.make_data(), None)[:3]
    selector = clone(workload.selector).set_params(n_jobs=threads, random_state=0)
    # Compiles what this workload needs, or loads it from the cache.
    clone(selector).set_params(n_estimators=2).fit(X, y, case_weight=weights)
    ours = our_seconds(selector.fit, X, y, case_weight=weights)
    ranger = peers.ranger(selector, X, y, weights)
    others = [
        (seconds, peer)
        for peer, function in peers.OTHERS.items()
        if (workload.all_peers or (ranger is None and peer == "scikit-learn"))
        and (seconds := function(selector, X, y, weights))
    ]
    return print_row(name, ours, ranger, others)


def time_transform(threads):
    X, y = as_frame()
    selector = PermutationSelector(n_estimators=50, n_jobs=threads, random_state=0)
    print_row(
        "transform, omics", our_seconds(selector.fit(X.to_numpy(), y).transform, X.to_numpy())
    )
    selector.set_output(transform="pandas").fit(X, y)
    print_row("transform, omics, data frame", our_seconds(selector.transform, X))


def time_grid_search(threads):
    with tempfile.TemporaryDirectory() as cache:
        selector = PermutationSelector(memory=cache, n_jobs=threads, random_state=0)
        grid = {"permutationselector__alpha": [0.01, 0.02, 0.05]}
        search = GridSearchCV(make_pipeline(selector, Ridge()), grid, cv=5)
        print_row(
            "GridSearchCV, omics, 3 alphas x 5 folds", timed(search.fit, *STANDARD["omics"]())
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with the real data sets")
    parser.add_argument("--only", nargs="+", help="names of workloads")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()

    print("Seconds. Ours is the whole fit; peers grow a sample of the trees and are scaled up.\n")
    print("| Workload | Ours | ranger | Ratio | Fastest other peer | Ratio |\n" + "|---" * 6 + "|")
    workloads = all_workloads(options.data)
    with threadpool_limits(options.threads):
        for name in options.only or workloads:
            compare(name, workloads[name], options.threads)
        if not options.only:
            time_transform(options.threads)
            time_grid_search(options.threads)


if __name__ == "__main__":
    main()
