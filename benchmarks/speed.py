"""Time the selectors beside other forests, with the same settings and threads.

python -m benchmarks.speed [--data FOLDER] [--only PREFIX ...] [--log FILE]
"""

import argparse
import tempfile
import warnings
from decimal import ROUND_DOWN, Context
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from . import peers
from .peers import timed
from .workloads import all_workloads

_HEADER = "| Workload | Ours | ranger | Ratio | Fastest exact other | Ratio | fastforest | Ratio |"
_REPEAT_BELOW_SECONDS = 2


def ratio(theirs, ours):
    """Round down to two digits, so that a printed ratio never flatters."""
    return f"{Context(2, ROUND_DOWN).create_decimal(f'{theirs / ours:.12e}'):,f}"


def _rounded(seconds):
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}"


def _line(cells):
    return f"| {' | '.join(cells)} |"


def table_row(title, ours, theirs):
    """`theirs` maps each peer that did the job to its seconds."""
    fastest = min((peer for peer in theirs if peer in peers.EXACT), key=theirs.get, default=None)
    cells = [title, _rounded(ours)]
    for peer, note in [("ranger", ""), (fastest, f" ({fastest})"), ("fastforest", "")]:
        seconds = theirs.get(peer)
        cells += [_rounded(seconds) + note, ratio(seconds, ours)] if seconds else ["", ""]
    return _line(cells)


def _median_seconds(function):
    """Time the whole call; a short one three times."""
    seconds = [timed(function)]
    if seconds[0] < _REPEAT_BELOW_SECONDS:
        seconds += [timed(function) for _ in range(2)]
    return float(np.median(seconds))


def _grid_search(selector, X, y):
    with tempfile.TemporaryDirectory() as cache:
        pipeline = make_pipeline(clone(selector).set_params(memory=cache), Ridge())
        GridSearchCV(pipeline, {"permutationselector__alpha": [0.01, 0.02, 0.05]}, cv=5).fit(X, y)


def _timed_call(call, selector, X, y, fit_params):
    if call == "transform":
        return partial(selector.fit(X, y).transform, X)
    if call == "GridSearchCV":
        return partial(_grid_search, selector, X, y)
    model = make_pipeline(selector, Ridge()) if call == "Pipeline" else selector
    return partial(model.fit, X, y, **fit_params)


def measure(workload, threads):
    """Return our seconds, and those of each peer that is installed and can do the job."""
    X, y, fit_params = (*workload.make_data(), {})[:3]
    selector = clone(workload.selector).set_params(n_jobs=threads, random_state=0)
    if hasattr(selector, "n_estimators"):
        # Compiles what this workload needs, or loads it from the cache.
        clone(selector).set_params(n_estimators=2).fit(X, y, **fit_params)
    ours = _median_seconds(_timed_call(workload.call, selector, X, y, fit_params))
    weights = fit_params.get("case_weight")
    theirs = {peer: peers.ALL[peer](selector, X, y, weights) for peer in workload.peers}
    if list(theirs.items()) == [("ranger", None)] and selector.task_ != "survival":
        theirs["scikit-learn"] = peers.scikit_learn(selector, X, y, weights)
    return ours, {peer: seconds for peer, seconds in theirs.items() if seconds}


def _with_trees(workload, n_trees):
    if n_trees is None or not hasattr(workload.selector, "n_estimators"):
        return workload
    return workload._replace(selector=clone(workload.selector).set_params(n_estimators=n_trees))


def _title(name, selector):
    n_trees = getattr(selector, "n_estimators", None)
    is_default = n_trees == getattr(type(selector)(), "n_estimators", None)
    return name if is_default else f"{name}, {n_trees} trees"


def table_rows(workloads, threads, log):
    """Yield each row. One that is in the log is not measured again."""
    logged = log.read_text().splitlines() if log and log.exists() else []
    for name, workload in workloads.items():
        title = _title(name, workload.selector)
        row = next((row for row in logged if row.startswith(_line([title]))), None)
        if row is None:
            row = table_row(title, *measure(workload, threads))
            if log:
                with log.open("a") as file:
                    print(row, file=file)
        yield row


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with the real data sets")
    parser.add_argument("--only", nargs="+", default=[""], help="how the rows' names start")
    parser.add_argument("--skip", nargs="+", default=[], help="the same, for rows to leave out")
    parser.add_argument("--log", type=Path, help="file of finished rows; a later run resumes it")
    parser.add_argument("--trees", type=int, help="this many in every row, for a quick trial")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args(arguments)
    workloads = {
        name: _with_trees(workload, options.trees)
        for name, workload in all_workloads(options.data).items()
        if name.startswith(tuple(options.only)) and not name.startswith(tuple(options.skip))
    }
    if not workloads:
        parser.error("no row has such a name")

    print("Seconds. Ours is the whole call; peers grow a sample of the trees and are scaled up.\n")
    print(_HEADER, "|---" * _HEADER.count("| ") + "|", sep="\n")
    with threadpool_limits(options.threads), warnings.catch_warnings(action="ignore"):
        for row in table_rows(workloads, options.threads, options.log):
            print(row, flush=True)


if __name__ == "__main__":
    main()
