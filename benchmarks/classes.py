"""Compare selectors on the correlated groups with y split at its median.

python -m benchmarks.classes
"""

import argparse

import numpy as np
import pandas as pd
from boruta import BorutaPy
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier

from sklearn_permsel import IterativePermutationSelector, PermutationSelector

from .calibration import FIRST_SEED, SELECTOR_SEED_OFFSET, score
from .cases import correlated_groups


def run_data_set(seed):
    X, y, is_true, is_null = correlated_groups(np.random.default_rng(seed), 10, classes=True)
    state = seed + SELECTOR_SEED_OFFSET
    ours = {
        "iterative": IterativePermutationSelector(random_state=state),
        "iterative, alpha=0.15": IterativePermutationSelector(alpha=0.15, random_state=state),
        "one round, fdr_bh": PermutationSelector(correction="fdr_bh", random_state=state),
    }
    supports = {name: selector.fit(X, y).get_support() for name, selector in ours.items()}
    # The settings that BorutaPy's documentation recommends.
    forest = RandomForestClassifier(max_depth=5, class_weight="balanced")
    supports["Boruta"] = BorutaPy(forest, "auto", random_state=state).fit(X, y).support_
    return [{"method": name} | score(mask, is_true, is_null) for name, mask in supports.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=12)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + options.sets)
    runs = Parallel(options.jobs, verbose=10)(delayed(run_data_set)(seed) for seed in seeds)
    records = pd.DataFrame([record for run in runs for record in run])
    table = records.groupby("method", sort=False)[["power", "fdr"]].agg(["mean", "sem"])
    print((100 * table).round(1))


if __name__ == "__main__":
    main()
