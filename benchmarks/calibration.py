"""Measure the error rate and power of every default and correction.

python -m benchmarks.calibration [--data FOLDER]
"""

import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone

from sklearn_permsel import (
    CVPermutationImportance,
    ForwardPermutationSelector,
    IterativePermutationSelector,
    PermutationSelector,
)

from . import cases, study

RATES = {None: "feature", "fdr_bh": "fdr", "fdr_by": "fdr", "holm": "family", "max_t": "family"}
METHODS = {
    **{f"perm {name or 'default'}": PermutationSelector(correction=name) for name in RATES},
    **{
        f"cv {name or 'default'}": CVPermutationImportance(correction=name)
        for name in RATES
        if name != "max_t"
    },
    "iterative": IterativePermutationSelector(),
    "forward": ForwardPermutationSelector(),
}
# Each case has enough data sets to tell its nominal rate from twice that. Where many features
# are found, the false share varies little between data sets, and fewer are needed.
SIMULATED = {
    "pure noise": (cases.pure_noise, 300),
    "one among correlated": (cases.one_among_correlated, 200),
    "mixed types": (cases.mixed_types, 200),
    "half relevant": (cases.half_relevant, 200),
    "heavy-tailed y": (cases.heavy_tailed, 200),
    "heteroscedastic y": (cases.heteroscedastic, 200),
    "10% positives": (cases.rare_positives, 200),
    "Friedman #1": (cases.friedman, 200),
    "groups of 10": (partial(cases.correlated_groups, group_size=10), 50),
    "groups of 50": (partial(cases.correlated_groups, group_size=50), 50),
}
REAL = {
    "colon, y shuffled": (cases.shuffled_response, "colon", 200),
    "riboflavin, y shuffled": (cases.shuffled_response, "riboflavin", 200),
    "colon + nulls": (cases.known_nulls, "colon", 60),
    "riboflavin + nulls": (cases.known_nulls, "riboflavin", 60),
}
# Where no true feature has a proxy, so that "needed" and "related" mean the same.
FOR_FORWARD = (
    "pure noise",
    "one among correlated",
    "mixed types",
    "heavy-tailed y",
    "heteroscedastic y",
    "10% positives",
    "colon, y shuffled",
)


def count_sets(case, count):
    """Give each method its number of data sets. The exact tests are slow, and get half."""
    counts = {name: count // 2 if name.startswith("perm") else count for name in METHODS}
    return counts | {"forward": count * (case in FOR_FORWARD)}


def rate_of(selector):
    """Name the error rate that a selector controls."""
    return RATES[getattr(selector, "correction", "fdr_bh")]


def run_data_set(case, make_data, seed, methods):
    """Return a record for each method on one data set."""
    X, y, is_true, is_null = make_data(np.random.default_rng(seed))
    records = []
    # Through the cache, the corrections share their forests.
    with tempfile.TemporaryDirectory() as cache, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*beat every null value")
        for method in methods:
            selector = clone(METHODS[method])
            selector.set_params(memory=cache, random_state=seed + study.SELECTOR_SEED_OFFSET)
            selector.fit(X, y)
            scores = study.score(selector.support_, is_true, is_null)
            records.append(
                {"case": case, "method": method, "seed": seed, "nominal": selector.alpha_}
                | {"error": scores[rate_of(selector)], "power": scores["power"]}
            )
    return records


def summarise(records):
    """Average over data sets, and judge all the rates together, at a level of 5%."""
    table = records.groupby(["case", "method"], sort=False).agg(
        sets=("seed", "size"),
        nominal=("nominal", "first"),
        error=("error", "mean"),
        se=("error", "sem"),
        power=("power", "mean"),
        power_se=("power", "sem"),
    )
    # A rate that is too high must not hide behind its own spread. At the nominal rate, nothing
    # varies more than a coin does.
    se = np.minimum(table.se, np.sqrt(table.nominal * (1 - table.nominal) / table.sets))
    return table.assign(holds=table.error <= table.nominal + stats.norm.isf(0.05 / len(table)) * se)


def lay_out(table, value, error, digits):
    """Put one quantity in a row a case and a column a method."""
    cells = study.percent(table[value], table[error], digits).unstack()
    sets = table.sets.groupby("case", sort=False).max().rename("Sets")
    laid_out = pd.concat(
        [sets, cells[[name for name in [*METHODS, "rival"] if name in cells]]], axis=1
    )
    return study.as_markdown(laid_out[table[value].notna().groupby("case").any()[sets.index]])


def report(records):
    """Print both tables, and fail if a selector's rate does not hold."""
    table = summarise(records)
    print("Error rates, percent:\n\n" + lay_out(table, "error", "se", 2))
    print("\nTrue features found, percent:\n\n" + lay_out(table, "power", "power_se", 1))
    table = table.query("method != 'rival'")
    print(f"\nOver two standard errors high:\n{table.query('error > nominal + 2 * se')}")
    if not table.holds.all():
        raise SystemExit(f"\nAbove nominal:\n{table[~table.holds]}")


def main():
    options = study.make_parser(__doc__).parse_args()
    chosen = dict(SIMULATED)
    if options.data:
        for case, (make, name, count) in REAL.items():
            chosen[case] = (partial(make, folder=options.data, name=name), count)
    chosen = {case: (make, count_sets(case, count)) for case, (make, count) in chosen.items()}
    report(study.run_study(run_data_set, chosen, options))


if __name__ == "__main__":
    main()
