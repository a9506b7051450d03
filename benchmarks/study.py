"""What the simulation studies share: seeds, scoring, a log that resumes, and tables."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

# The selectors were tuned on seeds below 1000.
FIRST_SEED = 1000
# So that a selector does not replay the random numbers that made its data.
SELECTOR_SEED_OFFSET = 10**6


def make_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="folder with the real data sets")
    parser.add_argument("--only", nargs="+", help="names of cases")
    parser.add_argument("--methods", nargs="+", help="names of methods")
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--log", type=Path, help="CSV of each fit; a later run resumes from it")
    return parser


def score(support, is_true, is_null):
    """Return one selection's error rates and power."""
    n_false = support[is_null].sum()
    return {
        "feature": n_false / max(1, is_null.sum()),
        "fdr": n_false / max(1, support.sum()),
        "family": float(n_false > 0),
        "power": support[is_true].mean() if is_true.any() else np.nan,
    }


def run_study(run_data_set, cases, options):
    """Return a table of the records of `run_data_set(case, make_data, seed, methods)`.

    `cases` maps a name to a function that makes data, and to each method's number of sets.
    """
    cases = {case: cases[case] for case in options.only or cases}
    resumes = options.log and options.log.exists()
    records = pd.read_csv(options.log).to_dict("records") if resumes else []
    done = {(record["case"], record["method"], record["seed"]) for record in records}
    work = []
    for case, (_, n_sets) in cases.items():
        for number in range(max(n_sets.values())):
            methods = [
                method
                for method, count in n_sets.items()
                if number < count
                and method in (options.methods or n_sets)
                and (case, method, FIRST_SEED + number) not in done
            ]
            if methods:
                work.append((number / max(n_sets.values()), case, FIRST_SEED + number, methods))
    # All cases advance together, so that a partial log is already informative.
    runs = Parallel(options.jobs, return_as="generator_unordered")(
        delayed(run_data_set)(case, cases[case][0], seed, methods)
        for _, case, seed, methods in sorted(work)
    )
    for new in tqdm(runs, total=len(work), mininterval=10):
        records += new
        if options.log:
            has_header = options.log.exists()
            pd.DataFrame(new).to_csv(options.log, mode="a", header=not has_header, index=False)
    table = pd.DataFrame(records)
    return pd.concat([table[table.case == case] for case in cases])


def percent(means, errors, digits=1):
    """Write each mean and its standard error in percent."""
    cells = [
        "" if np.isnan(mean) else f"{100 * mean:.{digits}f} ± {100 * error:.{digits}f}"
        for mean, error in zip(means, errors, strict=True)
    ]
    return pd.Series(cells, means.index)


def as_markdown(table):
    """Lay out a table of text, with its index as the first column."""
    lines = [[table.index.name.capitalize(), *table.columns], ["---"] * (1 + table.shape[1])]
    lines += [[name, *map(str, line)] for name, line in table.fillna("").iterrows()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
