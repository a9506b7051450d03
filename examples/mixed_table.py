"""A table with text, dates and gaps, as it stands, under GridSearchCV."""

import tempfile

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_permsel import PermutationSelector

rng, n = np.random.default_rng(0), 500
X = pd.DataFrame(
    {
        "admitted": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D"),
        "ward": rng.choice(["cardiac", "general", "renal", "stroke"], n),
        "smoker": rng.choice(["yes", "no", None], n, p=[0.3, 0.6, 0.1]),
        "age": rng.integers(30, 95, n),
        "height": np.where(rng.random(n) < 0.2, np.nan, rng.normal(170, 9, n)),
    },
    index=[f"P{number:04}" for number in range(n)],
)
log_odds = (X.age - 70) / 12 + 1.5 * X.ward.isin(["cardiac", "renal"]) + 1.5 * (X.smoker == "yes")
readmitted = log_odds + rng.logistic(size=n) > 0

# Columns are chosen by type, since their names depend on what is selected.
encode = make_column_transformer(
    (
        make_pipeline(SimpleImputer(), StandardScaler()),
        make_column_selector(dtype_include="number"),
    ),
    (
        OneHotEncoder(handle_unknown="ignore"),
        make_column_selector(dtype_exclude=["number", "datetime"]),
    ),
)
with tempfile.TemporaryDirectory() as cache:
    # With `memory`, each fold's forests are grown once for the whole grid.
    selector = PermutationSelector(min_features_to_select=1, memory=cache, random_state=0)
    selector.set_output(transform="pandas")
    pipeline = Pipeline([("select", selector), ("encode", encode), ("model", LogisticRegression())])
    grid = {"select__alpha": [0.01, 0.05], "model__class_weight": [None, "balanced"]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="roc_auc", n_jobs=2).fit(X, readmitted)

print(f"Best: {search.best_params_}, AUC {search.best_score_:.2f}")
print(search.best_estimator_["select"].summary().to_string(float_format="{:.3g}".format))
