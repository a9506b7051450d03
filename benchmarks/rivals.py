"""What a scientist would use instead. Each takes X, y and a seed, and returns a selection."""

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

FDR = 0.05


def _as_table(X):
    return pd.DataFrame(X.toarray() if sparse.issparse(X) else X)


def _are_classes(y):
    return y.dtype.kind not in "iuf" or len(np.unique(y)) == 2


def _anova(values, labels):
    samples = [values[labels == label] for label in np.unique(labels)]
    return stats.f_oneway(*samples).pvalue


def _pearson(X, y, degrees):
    r = stats.zscore(y) @ stats.zscore(X) / len(y)
    return 2 * stats.t.sf(abs(r) * np.sqrt(degrees / (1 - r**2)), degrees)


def _linear_test(X, y):
    """Student's t-test, one-way analysis of variance, or Pearson's test, as y requires."""
    return _anova(X, y) if _are_classes(y) else _pearson(X, y, len(y) - 2)


def _rank_test(X, y):
    """Wilcoxon's, Kruskal and Wallis's, or Spearman's test, as y requires."""
    if _are_classes(y):
        return stats.kruskal(*(X[y == label] for label in np.unique(y))).pvalue
    return _linear_test(stats.rankdata(X, axis=0), stats.rankdata(y))


def _marginal_pvalues(test, X, y):
    table, y = _as_table(X), np.asarray(y)
    is_plain = table.columns.isin(table.select_dtypes("number")) & table.notna().all().to_numpy()
    pvalues = np.ones(table.shape[1])
    if is_plain.any():
        pvalues[is_plain] = test(table.loc[:, is_plain].to_numpy(float), y)
    for position in np.flatnonzero(~is_plain):
        column = table.iloc[:, position]
        x, present = column.dropna().to_numpy(), y[column.notna()]
        # For a category, y and the feature change places.
        pair = (x[:, None], present) if x.dtype.kind == "f" else (present[:, None], x)
        pvalues[position] = test(*pair)[0]
    return np.nan_to_num(pvalues, nan=1)


def t_test(X, y, seed=None):
    return stats.false_discovery_control(_marginal_pvalues(_linear_test, X, y)) <= FDR


def wilcoxon(X, y, seed=None):
    return stats.false_discovery_control(_marginal_pvalues(_rank_test, X, y)) <= FDR


def boruta(X, y, seed):
    """BorutaPy, with the settings that its documentation recommends."""
    from boruta import BorutaPy

    table, y = _as_table(X), np.asarray(y)
    table = table.apply(lambda x: x if x.dtype.kind in "iuf" else pd.factorize(x)[0])
    if _are_classes(y):
        forest = RandomForestClassifier(max_depth=5, class_weight="balanced")
        y = pd.factorize(y)[0]
    else:
        forest = RandomForestRegressor(max_depth=5, max_features="sqrt")
    values = table.fillna(table.median()).to_numpy(float)
    return BorutaPy(forest, "auto", random_state=seed).fit(values, y).support_


def ipss(X, y, fdr):
    """Integrated path stability selection, at its defaults."""
    from ipss import ipss

    return np.isin(np.arange(X.shape[1]), ipss(X, y, target_fdr=fdr)["selected_features"])


def cox_scores(X, y):
    """Return the signed statistic of Cox's score test for each column, with Breslow's ties."""
    X, (events, times) = np.asarray(X, float), (y[name] for name in y.dtype.names)
    at_risk = times >= times[events][:, None]
    shares = at_risk / at_risk.sum(axis=1, keepdims=True)
    means = shares @ X
    return (X[events] - means).sum(axis=0) / np.sqrt((shares @ X**2 - means**2).sum(axis=0))


def cox_test(X, y):
    return stats.false_discovery_control(2 * stats.norm.sf(abs(cox_scores(X, y)))) <= FDR


def linear_model_test(X, y, covariates):
    """Test each column in a linear model with the covariates."""
    design = np.column_stack(
        [np.ones(len(y)), pd.get_dummies(pd.DataFrame(covariates), dtype=float)]
    )
    both = np.column_stack([y, _as_table(X)]).astype(float)
    fit, _, rank, _ = np.linalg.lstsq(design, both, rcond=None)
    both -= design @ fit
    pvalues = _pearson(both[:, 1:], both[:, 0], len(y) - rank - 1)
    return stats.false_discovery_control(np.nan_to_num(pvalues, nan=1)) <= FDR
