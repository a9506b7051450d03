"""A biomarker study: FDR control, a table, a figure, an honest score and stability."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_permsel import IterativePermutationSelector
from sklearn_permsel.datasets import make_correlated_groups

# 120 patients and 1,000 genes. The first 30 genes are related to the disease.
expression, severity, _ = make_correlated_groups(120, 1000, random_state=0)
X = pd.DataFrame(expression, columns=[f"gene_{number}" for number in range(1000)])
y = np.where(severity > np.median(severity), "ill", "healthy")

# The genes to report, at a false discovery rate of 5%.
selector = IterativePermutationSelector(alpha=0.05, n_jobs=-1, random_state=0).fit(X, y)
table = selector.summary()
print(table[table.selected].to_string(float_format="{:.3g}".format))
selector.plot(top=25).figure.savefig("biomarkers.png", dpi=110)

# An honest score repeats the selection inside each training fold.
selector.set_params(min_features_to_select=1).set_output(transform="pandas")
pipeline = make_pipeline(selector, StandardScaler(), LogisticRegression())
folds = StratifiedKFold(5, shuffle=True, random_state=0)
results = cross_validate(pipeline, X, y, cv=folds, scoring="roc_auc", return_estimator=True)
print(f"\nCross-validated AUC: {results['test_score'].mean():.2f}")

# A gene that every fold picks does not hinge on a few patients.
masks = [fitted[0].get_support() for fitted in results["estimator"]]
picks = pd.DataFrame(masks, columns=X.columns).mean()
print("\nShare of the folds that pick each gene:")
print(picks[picks > 0].sort_values(ascending=False, kind="stable").to_string())
