"""Measure error rates and power with covariates, survival, several responses, time and groups.

python -m benchmarks.studies [--data FOLDER]
"""

from functools import partial

import numpy as np
from sklearn.base import clone

from . import calibration, rivals, study
from . import study_designs as designs

SELECTORS = ["iterative", "forward", "perm default", "cv default"]
EVERYWHERE, DRIVEN, LATER_HALF, CENSORING = slice(None), slice(5, 105), "later half", slice(10, 30)
# Each case: its data, its number of sets, and where the rate of each feature is counted.
SIMULATED = {
    **{
        f"confounded, {kind}": (partial(designs.confounded, kind=kind), 50, DRIVEN)
        for kind in designs.CONFOUNDINGS
    },
    "confounded, U shape": (designs.confounded_u_shape, 30, LATER_HALF),
    **{
        f"confounded {kind}": (partial(designs.confounded_types, kind=kind), 50, LATER_HALF)
        for kind in ("genotypes", "categories", "counts")
    },
    "survival": (designs.survival, 40, EVERYWHERE),
    "censoring alone": (partial(designs.survival, effect=0, censoring_effect=1), 60, CENSORING),
    "several responses": (designs.several_responses, 30, EVERYWHERE),
    **{
        f"{kind}, {label}": (partial(designs.time_series, kind=kind, n_true=n), sets, EVERYWHERE)
        for kind in ("autoregressive", "walks", "trend")
        for n, label, sets in [(0, "unrelated", 100), (1, "one driver", 30)]
    },
}
REAL = {
    "dlbcl_lenz, shuffled": (designs.lymphoma_shuffled, 60),
    "hmp2_ibd, shuffled": (designs.microbiome_shuffled, 40),
}
# The forests of `PermutationSelector` are slow on the real data, and its rate needs fewer sets.
REAL_SETS_FOR_PERM = 12


def simple_rival(X, y, fit_params):
    if y.dtype.names:
        return rivals.cox_test(X, y)
    return rivals.linear_model_test(X, y, fit_params["covariates"])


def run_data_set(case, make_data, seed, methods):
    X, y, is_true, fit_params = make_data(np.random.default_rng(seed))
    where = SIMULATED[case][2] if case in SIMULATED else EVERYWHERE
    is_counted = np.zeros_like(is_true)
    is_counted[slice(len(is_true) // 2, None) if where == LATER_HALF else where] = True
    records = []
    for method in methods:
        if method == "rival":
            support, level, rate = simple_rival(X, y, fit_params), rivals.FDR, "fdr"
        else:
            selector = clone(calibration.METHODS[method])
            selector.set_params(random_state=seed + study.SELECTOR_SEED_OFFSET)
            support, level = selector.fit(X, y, **fit_params).support_, selector.alpha_
            rate = calibration.rate_of(selector)
        scores = study.score(support, is_true, ~is_true & (is_counted | (rate == "fdr")))
        records.append(
            {"case": case, "method": method, "seed": seed, "nominal": level}
            | {"error": scores[rate], "power": scores["power"]}
        )
    return records


def main():
    options = study.make_parser(__doc__).parse_args()
    cases = {}
    for case, (make, count, _) in SIMULATED.items():
        has_rival = case == "survival" or case.startswith("confounded,")
        cases[case] = make, dict.fromkeys(SELECTORS + ["rival"] * has_rival, count)
    for case, (make, count) in REAL.items() if options.data else ():
        n_sets = dict.fromkeys(SELECTORS, count) | {"perm default": REAL_SETS_FOR_PERM}
        cases[case] = partial(make, folder=options.data), n_sets
    calibration.report(study.run_study(run_data_set, cases, options))


if __name__ == "__main__":
    main()
