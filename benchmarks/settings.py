"""Measure what three settings change: the balancing of classes, the test, and the model.

python -m benchmarks.settings --data FOLDER [NAME ...]
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.model_selection import train_test_split

from sklearn_permsel import CVPermutationImportance, PermutationSelector

from . import study
from .real_data import load, load_for_lightgbm


def risk_factors(rng, prevalence):
    """Nine yes/no columns and 8% positives. Two columns have an odds ratio of 3.7."""
    X = rng.random((1000, 9)) < prevalence
    log_odds = np.log(3.7) * X[:, :2].sum(axis=1)
    intercept = brentq(lambda value: expit(log_odds + value).mean() - 0.08, -20, 20)
    return X, rng.random(1000) < expit(log_odds + intercept), np.arange(9) < 2


def rare_and_wide(rng):
    X = rng.standard_normal((200, 1000))
    risk = rng.normal(X[:, :3].sum(axis=1))
    return X, risk > np.quantile(risk, 0.9), np.arange(1000) < 3


def shuffled_response(rng, X, y):
    return X, rng.permutation(y), np.zeros(X.shape[1], bool)


def rates(make_data, n_sets, **parameters):
    """Return the true features found and the false picks of `CVPermutationImportance`, as text."""
    scores = []
    for seed in range(study.FIRST_SEED, study.FIRST_SEED + n_sets):
        X, y, is_true = make_data(np.random.default_rng(seed))
        selector = CVPermutationImportance(random_state=seed + study.SELECTOR_SEED_OFFSET)
        support = selector.set_params(**parameters).fit(X, y).support_
        scores.append(study.score(support, is_true, ~is_true))
    table = pd.DataFrame(scores)[["power", "feature"]]
    return study.percent(table.mean(), table.sem())


def unequal_classes(_):
    """Compare vita's statistic with the default, which balances the classes."""
    cases = {
        '1,000 x 9 yes/no, "yes" in half': (partial(risk_factors, prevalence=0.5), 100),
        '1,000 x 9 yes/no, "yes" in 15%': (partial(risk_factors, prevalence=0.15), 100),
        "200 x 1,000 normal": (rare_and_wide, 30),
    }
    lines = {}
    for case, (make_data, n_sets) in cases.items():
        lines[case] = {"Sets": n_sets}
        for name, task in {"Unbalanced": "classification", "Default": "auto"}.items():
            found, false = rates(make_data, n_sets, task=task)
            lines[case] |= {f"{name}: found": found, f"{name}: false picks": false}
    return pd.DataFrame(lines).T.rename_axis("data")


def correlated_null(folder):
    """Count each test's false picks among correlated genes, with a shuffled numeric y."""
    X, y = load(folder, "riboflavin")
    make_data = partial(shuffled_response, X=X.to_numpy(), y=y)
    false = {test: rates(make_data, 100, test=test).feature for test in ("janitza", "paired")}
    return pd.DataFrame({"False picks": false}).rename_axis("test")


def boosting(folder):
    """Select on three quarters of the houses, and score LightGBM on the rest."""
    from lightgbm import LGBMRegressor

    X, y = load_for_lightgbm(folder, "ames")
    X, X_test, y, y_test = train_test_split(X, np.log(y), random_state=0)
    model = LGBMRegressor(verbose=-1, n_jobs=1)
    chosen = {"none": X.columns}
    for kind in (PermutationSelector, CVPermutationImportance):
        for name, estimator in {"": None, "LGBMRegressor()": model}.items():
            selector = kind(estimator, random_state=study.FIRST_SEED).fit(X, y)
            chosen[f"`{kind.__name__}({name})`"] = selector.get_feature_names_out()
    lines = {}
    for name, columns in chosen.items():
        errors = model.fit(X[columns], y).predict(X_test[columns]) - y_test
        lines[name] = {"Columns kept": len(columns), "RMSE": f"{np.sqrt(np.mean(errors**2)):.3f}"}
    return pd.DataFrame(lines).T.rename_axis("selector")


TABLES = {table.__name__: table for table in (unequal_classes, correlated_null, boosting)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with the real data sets")
    parser.add_argument("names", nargs="*", help=" ".join(TABLES))
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "In columns? ")  # The real tables hold identifiers.
    for name in options.names or TABLES:
        print(f"{name}\n\n{study.as_markdown(TABLES[name](options.data))}\n", flush=True)


if __name__ == "__main__":
    main()
