"""Smaller measurements, most of them on real data.

python -m benchmarks.checks --data FOLDER [NAME ...]
"""

import argparse
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_permsel import (
    CVPermutationImportance,
    ForwardPermutationSelector,
    IterativePermutationSelector,
    PermutationSelector,
)
from sklearn_permsel.datasets import make_correlated_groups

from . import designs, rivals, study_designs
from .real_data import load, load_for_lightgbm, read
from .study import FIRST_SEED

SEEDS = range(FIRST_SEED, FIRST_SEED + 30)
KINDS = (
    IterativePermutationSelector,
    ForwardPermutationSelector,
    PermutationSelector,
    CVPermutationImportance,
)


def iterative(X, y, seed=FIRST_SEED, **fit_params):
    return IterativePermutationSelector(random_state=seed).fit(X, y, **fit_params)


def genes(folder):
    """Count the genes beside the rank test's, and compare the lists of five seeds."""
    for name in ("golub", "colon", "riboflavin"):
        X, y = load(folder, name)
        lists = [iterative(X, y, seed).support_ for seed in SEEDS[:5]]
        overlaps = [(a & b).sum() / (a | b).sum() for a, b in combinations(lists, 2)]
        counts = np.sum(lists, axis=1)
        yield (
            f"{name}: rank test {rivals.wilcoxon(X, y).sum()}, ours "
            f"{counts}, Jaccard {min(overlaps):.2f} to {max(overlaps):.2f}"
        )


def markers(folder):
    """Find each class's one-against-rest markers at Bonferroni's level, and name the class."""
    X, y = load(folder, "srbct")
    summary = iterative(X, y).summary().loc[X.columns]
    tests = {name: stats.mannwhitneyu(X[y == name], X[y != name]).pvalue for name in y.unique()}
    is_marker = pd.DataFrame(tests, X.columns) <= 0.05 / X.shape[1]
    for name, own in is_marker.items():
        only = own & (is_marker.sum(axis=1) == 1)
        yield (
            f"srbct, {name}: {summary.selected[own].mean():.0%} of "
            f"{own.sum()} found; named for {(summary.effect_on[own] == name).mean():.0%}, "
            f"and for {(summary.effect_on[only] == name).mean():.0%} of "
            "those that mark no other class"
        )


def few_columns(_):
    """Find all of four columns, rank by strength, and ignore how a score is coded."""
    found, first, power = [], [], {0: [], 1: [], 2: []}
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((500, 4))
        found.append(iterative(X, rng.normal(X @ [3, 2, 1, 1], 0.3), seed).support_.all())
        X = rng.standard_normal((300, 15))
        first.append(iterative(X, rng.normal(X[:, :3] @ [3, 0.6, 0.6]), seed).ranking_[0] == 1)
        for lowest, shares in power.items():
            X, y, is_true = designs.score(np.random.default_rng(seed), lowest)
            shares.append(iterative(X, y, seed).support_[is_true].mean())
    yield f"all four found in {np.mean(found):.0%}; the strongest first in {np.mean(first):.0%}"
    yield f"a score from 0, 1 and 2: {[f'{np.mean(shares):.1%}' for shares in power.values()]}"


def survival(folder):
    """Count the genes beside Cox's score test, and search a Pipeline that ends in a Cox model."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    breast = read(folder, "nki70")
    nki70 = breast.iloc[:, -70:], study_designs.as_survival(breast.event, breast.time)
    for name, (X, y) in {"dlbcl_lenz": study_designs.lymphoma(folder)[:2], "nki70": nki70}.items():
        summary, theirs = iterative(X, y).summary().loc[X.columns], rivals.cox_test(X, y)
        agree = np.sign(summary.effect) == np.sign(rivals.cox_scores(X, y))
        yield (
            f"{name}: Cox {theirs.sum()}, ours {summary.selected.sum()}, "
            f"both {summary.selected[theirs].sum()}; same sign in "
            f"{agree[summary.selected & theirs].mean():.0%} of those"
        )
    selector = IterativePermutationSelector(min_features_to_select=1, random_state=FIRST_SEED)
    pipeline = make_pipeline(selector, CoxPHSurvivalAnalysis(alpha=1))
    grid = {"iterativepermutationselector__alpha": [0.05, 0.2]}
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(*nki70)
    yield f"nki70 under GridSearchCV: concordance {search.best_score_:.2f}"


def lipids(folder):
    """Select for 21 responses at once, beside Pearson's test over all pairs."""
    table = read(folder, "nutrimouse")
    X, y = table.iloc[:, -120:], table.filter(like="lipid_")
    pvalues = np.array([stats.pearsonr(X, y[[name]]).pvalue for name in y])
    theirs = (
        (stats.false_discovery_control(pvalues, axis=None) <= 0.05)
        .reshape(pvalues.shape)
        .any(axis=0)
    )
    ours = iterative(X, y).support_
    yield f"nutrimouse: Pearson {theirs.sum()}, ours {ours.sum()}, both {ours[theirs].sum()}"


def row_orders(folder):
    """No real table is a time series."""
    names = [
        "golub",
        "colon",
        "srbct",
        "riboflavin",
        "mice_albino",
        "madelon",
        "ames",
        "titanic",
        "adult",
    ]
    tables = {name: load(folder, name) for name in names}
    microbes, mice = read(folder, "hmp2_ibd"), read(folder, "nutrimouse")
    tables["hmp2_ibd"] = microbes.iloc[:, -151:], microbes.diagnosis
    tables["nutrimouse"] = mice.iloc[:, -120:], mice.filter(like="lipid_")
    for name in ("dlbcl_lenz", "nki70"):
        tables[name] = read(folder, name).iloc[:, 7:], read(folder, name).time
    selector = CVPermutationImportance(n_estimators=1)
    yield str({name: selector.fit(*table).row_order_ for name, table in tables.items()})


def panels(folder):
    """Predict from a panel chosen inside each fold."""
    X, y = load_breast_cancer(return_X_y=True)
    forward = ForwardPermutationSelector(
        min_features_to_select=1, max_features_to_select=10, random_state=0
    )
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    for selector in (forward, SelectKBest(k=10)):
        pipeline = make_pipeline(selector, StandardScaler(), LogisticRegression())
        run = cross_validate(
            pipeline, X, y, cv=folds, scoring=["accuracy", "roc_auc"], return_estimator=True
        )
        chosen = [fit[0].transform(X) for fit in run["estimator"]]
        correlation = np.mean(
            [abs(np.corrcoef(x.T))[np.triu_indices(x.shape[1], 1)].mean() for x in chosen]
        )
        yield (
            f"breast cancer, {type(selector).__name__}: accuracy "
            f"{run['test_accuracy'].mean():.3f}, AUC "
            f"{run['test_roc_auc'].mean():.3f}, {np.mean([x.shape[1] for x in chosen])} "
            f"features, correlation {correlation:.2f}"
        )
    for name in ("golub", "riboflavin"):
        X, y = load(folder, name)
        y = (y == "AML") * 1.0 if name == "golub" else y
        models = {
            "forward": make_pipeline(forward, StandardScaler(), LinearRegression()),
            "lasso": make_pipeline(StandardScaler(), LassoCV(cv=5, eps=0.01)),
        }
        for method, model in models.items():
            run = cross_validate(
                model,
                X.to_numpy(),
                y,
                cv=KFold(5, shuffle=True, random_state=0),
                scoring="neg_mean_squared_error",
                return_estimator=True,
            )
            size = np.mean([np.count_nonzero(fit[-1].coef_) for fit in run["estimator"]])
            yield (
                f"{name}, {method}: R2 {1 + run['test_score'].mean() / y.var():.2f}, "
                f"{size} features"
            )


def house_prices(folder):
    """Fit LightGBM to the log price, on a panel and on all columns."""
    from lightgbm import LGBMRegressor

    X, y = load_for_lightgbm(folder, "ames")
    selector = ForwardPermutationSelector(max_features_to_select=35, random_state=0)
    model, folds = LGBMRegressor(verbose=-1, n_jobs=1), KFold(5, shuffle=True, random_state=0)
    for each in (
        make_pipeline(selector.set_output(transform="pandas"), model),
        make_pipeline(model),
    ):
        run = cross_validate(
            each,
            X,
            np.log(y),
            cv=folds,
            scoring="neg_root_mean_squared_error",
            return_estimator=True,
        )
        yield (
            f"ames: RMSE {-run['test_score'].mean():.4f} from "
            f"{[fit[-1].n_features_in_ for fit in run['estimator']]} columns"
        )


def redundancy(_):
    """Count how many of each relevant group of ten the forward selector keeps."""
    kept = []
    for seed in range(FIRST_SEED, FIRST_SEED + 50):
        X, y, _ = make_correlated_groups(random_state=seed)
        kept.append(ForwardPermutationSelector(random_state=seed).fit(X, y).support_[:30])
    yield f"kept of each group: {np.reshape(kept, (-1, 3, 10)).sum(axis=2).mean(axis=0)}"


def feature_groups(_):
    """Pick null groups of 1, 10 and 500 features, and a group of 30 weak ones."""
    for kind in KINDS:
        null, weak, alone = [], [], []
        for seed in range(FIRST_SEED, FIRST_SEED + 100):
            rng, labels = np.random.default_rng(seed), np.repeat([0, 1, 2], [1, 10, 500])
            selector = kind(feature_groups=labels, alpha=0.05, random_state=seed)
            selector.fit(rng.standard_normal((60, 511)), rng.standard_normal(60))
            null.append(selector.pvalues_[[0, 1, 11]] <= 0.05)
            if seed in SEEDS[:15]:
                X = rng.standard_normal((300, 300))
                y = rng.normal(0.15 * X[:, :30].sum(axis=1))
                weak.append(
                    selector.set_params(feature_groups=np.arange(300) // 30).fit(X, y).support_[0]
                )
                alone.append(rivals.t_test(X, y)[:30].mean())
        yield (
            f"{kind.__name__}: p <= 0.05 in {np.mean(null, axis=0)} of 100 "
            f"null sets; weak group found in {np.mean(weak):.0%} of 15 (a "
            f"t-test finds {np.mean(alone):.0%} of its members)"
        )


def chromosomes(folder):
    """Rank the chromosomes for an albino coat, whose gene lies on 7."""
    (X, y), chromosome = load(folder, "mice_albino"), read(folder, "mice_map")["chr"]
    for kind in KINDS:
        selector = kind(feature_groups=chromosome.to_numpy(), random_state=FIRST_SEED)
        if kind is PermutationSelector:
            selector.set_params(n_estimators=50)
        yield f"{kind.__name__}: {list(selector.fit(X, y).summary().index[:3])}"


CHECKS = (
    genes,
    markers,
    few_columns,
    survival,
    lipids,
    row_orders,
    panels,
    house_prices,
    redundancy,
    feature_groups,
    chromosomes,
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with the real data sets")
    parser.add_argument("names", nargs="*", help=" ".join(check.__name__ for check in CHECKS))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "In columns? ")  # The real tables hold identifiers.
    for check in CHECKS:
        if check.__name__ in (options.names or [check.__name__]):
            for line in check(options.data):
                print(line, flush=True)


if __name__ == "__main__":
    main()
