"""Measure the forward selector's power, error rate and time, beside IPSS.

python -m benchmarks.panel
"""

import time
from functools import partial

import numpy as np
import pandas as pd

from sklearn_permsel import ForwardPermutationSelector

from . import designs, rivals, study

N_SETS = 50
# Each case: its data, the nominal false discovery rate, and whether IPSS runs on it.
CASES = {
    "bumps": (designs.bumps, 0.1, True),
    "bumps, classes": (partial(designs.bumps, classes=True), 0.1, True),
    "bumps, 250 rows": (partial(designs.bumps, n_rows=250), 0.1, True),
    "blocks": (designs.blocks, 0.05, True),
    "products": (designs.products, 0.05, False),
    "xor": (designs.xor, 0.05, False),
    "friedman": (designs.friedman, 0.05, False),
}


def forward(X, y, fdr, seed):
    return ForwardPermutationSelector(alpha=fdr, random_state=seed).fit(X, y).support_


def run_data_set(case, make_data, seed, methods):
    (X, y, is_true), fdr = make_data(np.random.default_rng(seed)), CASES[case][1]
    select = {
        "Forward": partial(forward, seed=seed + study.SELECTOR_SEED_OFFSET),
        "IPSS": rivals.ipss,
    }
    records = []
    for method in methods:
        start = time.process_time()
        scores = study.score(select[method](X, y, fdr), is_true, ~is_true)
        record = {"case": case, "method": method, "seed": seed}
        records.append(record | scores | {"seconds": time.process_time() - start})
    return records


def main():
    options = study.make_parser(__doc__).parse_args()
    cases = {
        case: (make, {"Forward": N_SETS, "IPSS": N_SETS * has_rival})
        for case, (make, _, has_rival) in CASES.items()
    }
    records, columns = study.run_study(run_data_set, cases, options), {}
    for method, own in records.groupby("method"):
        by_case = own.groupby("case", sort=False)[["power", "fdr", "seconds"]]
        means, errors = by_case.mean(), by_case.sem()
        columns[f"{method}: found"] = study.percent(means.power, errors.power)
        columns[f"{method}: FDR"] = study.percent(means.fdr, errors.fdr)
        columns[f"{method}: seconds"] = means.seconds.map("{:.2f}".format)
    print(study.as_markdown(pd.DataFrame(columns).loc[records.case.unique()]))


if __name__ == "__main__":
    main()
