"""Measure the error rate and power of every default and correction.

python -m benchmarks.calibration [--data FOLDER]
"""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from tqdm import tqdm

from sklearn_permsel import (
    CVPermutationImportance,
    IterativePermutationSelector,
    PermutationSelector,
)

from . import cases

# The iterative selector was tuned on seeds below 100, drawn another way.
FIRST_SEED = 1000
# So that a selector does not replay the random numbers that made its data.
SELECTOR_SEED_OFFSET = 10**6
RATES = {None: "feature", "fdr_bh": "fdr", "fdr_by": "fdr", "holm": "family", "max_t": "family"}
METHODS = {
    **{f"perm {name or 'default'}": PermutationSelector(correction=name) for name in RATES},
    **{
        f"cv {name or 'default'}": CVPermutationImportance(correction=name)
        for name in RATES
        if name != "max_t"
    },
    "iterative": IterativePermutationSelector(),
}
# Each case has enough data sets to tell its nominal rate from twice that. Where many features
# are found, the false share varies little between data sets, and fewer are needed.
SIMULATED = {
    "pure noise": (cases.pure_noise, 300),
    "one among correlated": (cases.one_among_correlated, 200),
    "mixed types": (cases.mixed_types, 200),
    "half relevant": (cases.half_relevant, 200),
    "heavy-tailed y": (cases.heavy_tailed, 200),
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


def score(support, is_true, is_null):
    """Return one selection's error rates and power."""
    n_false = support[is_null].sum()
    return {
        "feature": n_false / is_null.sum(),
        "fdr": n_false / max(1, support.sum()),
        "family": float(n_false > 0),
        "power": support[is_true].mean() if is_true.any() else np.nan,
    }


def run_data_set(case, make_data, seed, methods=METHODS):
    """Return a record for each method on one data set."""
    X, y, is_true, is_null = make_data(np.random.default_rng(seed))
    records = []
    # Through the cache, the corrections share their forests.
    with tempfile.TemporaryDirectory() as cache, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*beat every null value")
        for method, selector in methods.items():
            fitted = (
                clone(selector)
                .set_params(memory=cache, random_state=seed + SELECTOR_SEED_OFFSET)
                .fit(X, y)
            )
            scores = score(fitted.get_support(), is_true, is_null)
            rate = RATES[getattr(selector, "correction", "fdr_bh")]
            records.append(
                {"case": case, "method": method, "seed": seed, "nominal": fitted.alpha_}
                | {"error": scores[rate], "power": scores["power"]}
            )
    return records


def summarise(records):
    """Average over data sets, and mark the rates more than two standard errors too high."""
    table = records.groupby(["case", "method"], sort=False).agg(
        sets=("seed", "size"),
        nominal=("nominal", "first"),
        error=("error", "mean"),
        se=("error", "sem"),
        power=("power", "mean"),
        power_se=("power", "sem"),
    )
    return table.assign(holds=table.error <= table.nominal + 2 * table.se)


def as_markdown(table, value, error):
    """Lay out one quantity, in percent, with a row a case and a column a method."""
    table = table.dropna(subset=value)
    cells = pd.Series(
        [
            f"{100 * mean:.1f} ± {100 * se:.1f}"
            for mean, se in zip(table[value], table[error], strict=True)
        ],
        table.index,
    )
    lines = [["Case", "Sets", *METHODS], ["---"] * (2 + len(METHODS))]
    for case, line in cells.groupby("case", sort=False):
        lines.append([case, str(table.sets[case].max()), *line[case][list(METHODS)]])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder with the real data sets")
    parser.add_argument("--only", nargs="+", help="names of cases")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--log", type=Path, help="CSV of each fit; a later run resumes from it")
    options = parser.parse_args()

    chosen = dict(SIMULATED)
    if options.data:
        for case, (make, name, count) in REAL.items():
            chosen[case] = (partial(make, folder=options.data, name=name), count)
    chosen = {case: chosen[case] for case in options.only or chosen}
    resumes = options.log and options.log.exists()
    records = pd.read_csv(options.log).to_dict("records") if resumes else []
    done = {(record["case"], record["seed"]) for record in records}
    # All cases advance together, so that a partial log is already informative.
    work = sorted(
        (number / count, case, FIRST_SEED + number)
        for case, (_, count) in chosen.items()
        for number in range(count)
        if (case, FIRST_SEED + number) not in done
    )
    runs = Parallel(options.jobs, return_as="generator")(
        delayed(run_data_set)(case, chosen[case][0], seed) for _, case, seed in work
    )
    for new in tqdm(runs, total=len(work)):
        records += new
        if options.log:
            pd.DataFrame(new).to_csv(
                options.log, mode="a", header=not options.log.exists(), index=False
            )

    table = summarise(pd.DataFrame(records)).loc[list(chosen)]
    print("Error rates, percent:\n\n" + as_markdown(table, "error", "se"))
    print(
        "\nShare of the true features found, percent:\n\n" + as_markdown(table, "power", "power_se")
    )
    if not table.holds.all():
        raise SystemExit(f"\nAbove nominal:\n{table[~table.holds]}")


if __name__ == "__main__":
    main()
