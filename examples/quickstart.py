"""Select features from 100 rows and 5,000 columns, of which the first 30 are relevant."""

from sklearn_permsel import IterativePermutationSelector
from sklearn_permsel.datasets import make_correlated_groups

X, y, relevant = make_correlated_groups(100, 5000, random_state=0)
selector = IterativePermutationSelector(n_jobs=-1, random_state=0, verbose=True).fit(X, y)
print("Selected:", *selector.get_feature_names_out())
print(f"{selector.get_support()[relevant].sum()} of them are among the {relevant.sum()} relevant.")
