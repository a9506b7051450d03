"""Measure what the iterative selector finds, beside the t-test, Wilcoxon's test and Boruta.

python -m benchmarks.power [--data FOLDER] [--figure FILE]
"""

import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_permsel import IterativePermutationSelector

from . import designs, rivals, study

# The percent of the true features that each design should yield.
TARGETS = {
    "shifts": 61,
    "shifts_real": 62,
    "few_rows": 92,
    "one_factor": 99,
    "linear": 88,
    "logistic": 68,
    "counts": 88,
    "snps": 70,
    "friedman": 98,
    "u_shapes": 98,
    "windows": 75,
    "variances": 82,
    "products": 97,
    "xor": 95,
    "madelon_half": 85,
    "groups": 97,
    "groups_classes": 75,
}
UNTUNED = [
    "many_classes",
    "categories",
    "read_counts",
    "single_cells",
    "clinical",
    "heavy_tails",
    "score",
]
NEEDS_DATA = ["shifts_real", "madelon_half"]
MAX_POINTS_BEHIND = 4


def iterative(X, y, seed):
    return IterativePermutationSelector(random_state=seed).fit(X, y).get_support()


METHODS = {
    "Iterative": iterative,
    "t-test": rivals.t_test,
    "Wilcoxon": rivals.wilcoxon,
    "Boruta": rivals.boruta,
}


def run_data_set(case, make_data, seed, methods):
    X, y, is_true = make_data(np.random.default_rng(seed))
    records = []
    for method in methods:
        start = time.process_time()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # SciPy's, for constant columns.
            support = METHODS[method](X, y, seed + study.SELECTOR_SEED_OFFSET)
        record = {"case": case, "method": method, "seed": seed}
        record |= study.score(support, is_true, ~is_true)
        records.append(record | {"seconds": time.process_time() - start})
    return records


def shortfalls(means, errors):
    """List the designs in which the iterative selector misses a goal."""
    found, error = 100 * means.power.Iterative, 100 * errors.power.Iterative
    rival = 100 * means.power[["t-test", "Wilcoxon"]].max(axis=1)
    failures = {
        "under its target": found + 2 * error < pd.Series(TARGETS).reindex(found.index),
        "behind a simple test": found < rival - MAX_POINTS_BEHIND,
        "FDR too high": means.fdr.Iterative - 2 * errors.fdr.Iterative > rivals.FDR,
    }
    return [f"{case}: {why}" for why, fails in failures.items() for case in found.index[fails]]


def draw(power, path):
    from matplotlib import pyplot

    power = 100 * power.sort_values("t-test", ascending=False)
    figure, ax = pyplot.subplots(figsize=(7, 1.2 + 0.24 * len(power)), layout="constrained")
    styles = {
        "Boruta": {"marker": "^", "color": "0.6"},
        "t-test": {"marker": "s", "color": "#0072B2"},
        "Iterative": {"marker": "o", "color": "#D55E00"},
    }
    for method, style in styles.items():
        ax.plot(power[method], power.index, linestyle="", label=method, **style)
    ax.set(xlabel="True features found, percent", ylim=(len(power) - 0.4, -0.6))
    ax.grid(axis="y", color="0.92")
    figure.legend(loc="outside upper center", ncols=3, frameon=False, reverse=True)
    figure.savefig(path, dpi=110)


def main():
    parser = study.make_parser(__doc__)
    parser.add_argument("--sets", type=int, default=30)
    parser.add_argument("--boruta-sets", type=int, default=3, help="it is far slower")
    parser.add_argument("--figure", type=Path)
    options = parser.parse_args()
    n_sets = dict.fromkeys(METHODS, options.sets) | {"Boruta": options.boruta_sets}
    names = [*TARGETS, "lone_feature", "cell_types", *UNTUNED]
    cases = {name: (getattr(designs, name), n_sets) for name in names}
    # One true feature is found or not, so a mean within a few points takes ten times the sets.
    many = dict.fromkeys(METHODS, 10 * options.sets) | {"Boruta": options.boruta_sets}
    cases["lone_feature"] = designs.lone_feature, many
    for name in NEEDS_DATA:
        cases[name] = partial(cases[name][0], folder=options.data), n_sets
    cases = {name: case for name, case in cases.items() if options.data or name not in NEEDS_DATA}

    records = study.run_study(run_data_set, cases, options)
    by_case = records.groupby(["case", "method"])[["power", "fdr", "seconds"]]
    order = records.case.unique()
    means, errors = (part.unstack().loc[order] for part in (by_case.mean(), by_case.sem()))
    table = {
        "Iterative": study.percent(means.power.Iterative, errors.power.Iterative),
        "Its FDR": study.percent(means.fdr.Iterative, errors.fdr.Iterative),
        **{name: (100 * means.power[name]).map("{:.1f}".format) for name in ("t-test", "Wilcoxon")},
    }
    if "Boruta" in means.power:
        table["Boruta"] = (100 * means.power.Boruta).map("{:.0f}".format)
        table["Boruta's FDR"] = (100 * means.fdr.Boruta).map("{:.0f}".format)
    print(study.as_markdown(pd.DataFrame(table)))
    print(f"\nMeans over the designs:\n{means.mean().unstack().round(3)}")
    if options.figure:
        draw(means.power, options.figure)
    if missed := shortfalls(means, errors):
        raise SystemExit("\n".join(missed))


if __name__ == "__main__":
    main()
