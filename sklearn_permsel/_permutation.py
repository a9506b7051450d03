"""The response permutation test."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inference.corrections import CORRECTIONS, adjust
from ._inference.permutation import (
    empirical_test,
    max_t_pvalues,
    normal_test,
    null_deviations,
    pooled_test,
    standard_scores,
)
from ._inference.pvalues import PValues, is_at_most, spread_out
from ._inference.shuffles import warn_if_rigid
from ._models.forest import IMPORTANCES
from ._models.shuffled import real_and_shuffled
from ._parameters import check_alpha, check_count, check_option
from ._plot import Marks
from ._report import Evidence
from ._single_test import SingleTestSelector
from ._study.data import Data
from ._study.study import Study

_MIN_PERMUTATIONS = {"empirical": 1, "normal": 2, "pooled": 3}


class PermutationSelector(SingleTestSelector):
    """Select features whose importance beats their importance for a shuffled y.

    A random forest is grown on y and on `n_permutations` shuffles of it. The null hypothesis
    is that y is unrelated to the features, so a correlated proxy of a cause counts as
    relevant. The defaults are those of ``var.sel.perm`` in the R package Pomona. They do not
    correct for multiple testing: with thousands of features, set `correction`.

    Parameters
    ----------
    estimator : estimator instance, default=None
        A scikit-learn model or Pipeline to use instead of the built-in forest. It is cloned,
        and all its fits share one seed.
    n_permutations : int, default=100
        The number of shuffles, B.
    alpha : float, default=None
        A feature is significant if its adjusted p-value is at most this. None means 1/(B+1),
        beating every shuffle, for the uncorrected empirical null, and otherwise 0.05.
        Changing it needs no refit.
    null_distribution : {"auto", "empirical", "normal", "pooled"}, default="auto"
        "empirical" counts the feature's own shuffles. "normal" fits a normal to them, and
        allows no correction. "pooled" counts the standardised shuffles of all similar
        features, which resolves much smaller p-values. "auto" is "pooled" under "fdr_bh",
        "fdr_by" and "holm", and otherwise "empirical".
    correction : {"fdr_bh", "fdr_by", "holm", "max_t"}, default=None
        The first two control the false discovery rate, the others the chance of any false pick.
    importance : {"auto", "impurity", "impurity_corrected", "permutation"} or callable, \
default="auto"
        For the built-in forest, "auto" is "impurity_corrected", and "permutation" is the rise
        in out-of-bag error. With an `estimator`, "permutation" is the rise in held-out loss
        over two folds, and a callable maps the fitted estimator to one value a feature. "auto"
        reads `feature_importances_` (for LightGBM, the gain) or the size of `coef_`, and is
        "permutation" for a model with neither.
    mtry : int, float or {"sqrt", "log2"}, default=0.2
        Candidates at each node: a count, or a fraction or function of the number of features.
    min_node_size : int or float, default=0.1
        A node of at most this many draws is a leaf: a count, or a fraction of a tree's draws.
    task : {"auto", "regression", "classification", "probability", "survival"}, default="auto"
        "auto" takes as classes text, categories, two values, and whole numbers that run from
        0 or 1 with five rows a value on average. "probability" scores held-out rows by the
        squared error of the true class's probability.
    n_estimators : int, default=500
        The number of trees in each forest.
    max_samples : int or float, default=None
        How many rows each tree draws: a count, or a fraction of the rows.
        None draws as many as there are.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement. If not, and `max_samples` is None, every tree
        gets every row, which leaves none for `importance="permutation"`.
    adjust_for : list of str or int, default=None
        Columns of X, by name or position, to use as `covariates` in `fit`. They are not tested,
        and `transform` keeps them.
    feature_groups : mapping or array-like of shape (n_features,), default=None
        Groups of columns to test and keep as wholes: a mapping from a name to columns, which may
        overlap, or one label for each column. A column in no group is its own. `summary`, `plot`
        and the two limits then count groups, and a column's attributes are its strongest group's.
    row_order : {"auto", "time", "none"}, default="auto"
        "time" says that rows are consecutive in time, within each of `groups`, and "none" that
        they are exchangeable. "auto" is "time" if y and many features follow the rows before.
    min_features_to_select : int, default=0
        Pad the selection to this size with the strongest other features.
    max_features_to_select : int, default=None
        Cut the selection to this many of the strongest features.
    memory : str or joblib.Memory, default=None
        Where to cache the importances, so that a grid over `alpha` or `correction` grows the
        forests once.
    n_jobs : int, default=None
        The number of joblib workers; -1 for all cores. It never changes the result.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same result on every fit.
    verbose : bool, default=False
        Show a progress bar, and say when the forest is being compiled.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        The importances for the real y.
    null_importances_ : ndarray of shape (n_features, n_permutations)
        The importances for the shuffles.
    pvalues_ : ndarray of shape (n_features,)
        Unadjusted p-values; 1 for a constant feature.
    adjusted_pvalues_ : ndarray of shape (n_features,)
        After `correction`; the same as `pvalues_` without one.
    scores_ : ndarray of shape (n_features,)
        Each importance in standard deviations of its shuffles.
    ranking_ : ndarray of shape (n_features,)
        1 for the strongest feature, then 2, 3, ...: by p-value, then by score.
    support_ : ndarray of shape (n_features,)
        The mask of the selected features.
    expected_false_positives_ : float
        How many features chance alone would make significant. Only without `correction`.
    alpha_ : float
        The level in force.
    null_distribution_ : str
        The null that was used.
    task_ : str
        The task that was used; "mixed" for several columns of y that differ in it.
    row_order_ : str
        "time" or "none", as the rows were taken.
    mtry_ : int or None
        The number of candidates at each node; None with an `estimator`.
    min_node_size_ : int or None
        The largest node that is not split; None with an `estimator`.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    See Also
    --------
    IterativePermutationSelector : Finds more of the relevant features at a controlled FDR.
    CVPermutationImportance : Tests what a feature adds to predictions on held-out rows.

    Examples
    --------
    >>> from sklearn_permsel import PermutationSelector
    >>> from sklearn_permsel.datasets import make_correlated_groups
    >>> X, y, relevant = make_correlated_groups(random_state=0)
    >>> selector = PermutationSelector(random_state=0).fit(X, y)
    >>> selector.get_support(indices=True)[:5]
    array([0, 1, 2, 3, 4])
    >>> round(selector.expected_false_positives_)
    2
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_permutations: int = 100,
        alpha: float | None = None,
        null_distribution: str = "auto",
        correction: str | None = None,
        importance: str | Callable[[Any], Any] = "auto",
        mtry: float | str = 0.2,
        min_node_size: float = 0.1,
        task: str = "auto",
        n_estimators: int = 500,
        max_samples: float | None = None,
        bootstrap: bool = True,
        adjust_for: Any = None,
        feature_groups: Any = None,
        row_order: str = "auto",
        min_features_to_select: int = 0,
        max_features_to_select: int | None = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.n_permutations = n_permutations
        self.alpha = alpha
        self.null_distribution = null_distribution
        self.correction = correction
        self.importance = importance
        self.mtry = mtry
        self.min_node_size = min_node_size
        self.task = task
        self.n_estimators = n_estimators
        self.max_samples = max_samples
        self.bootstrap = bootstrap
        self.adjust_for = adjust_for
        self.feature_groups = feature_groups
        self.row_order = row_order
        self.min_features_to_select = min_features_to_select
        self.max_features_to_select = max_features_to_select
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_option(self.correction, "correction", (None, *CORRECTIONS, "max_t"))
        self._check_null()
        check_count(self.n_permutations, "n_permutations", _MIN_PERMUTATIONS[self._resolve_null()])
        self._check_importance()
        self._check_alpha_is_reachable()

    def _check_importance(self) -> None:
        if self.estimator is None:
            if callable(self.importance):
                raise ValueError("importance can be a function only together with estimator.")
            check_option(self.importance, "importance", ("auto", *IMPORTANCES))
        elif not callable(self.importance) and self.importance not in ("auto", "permutation"):
            raise ValueError(
                f"importance={self.importance!r} does not work with an estimator. Pass 'auto', "
                "'permutation', or a function from the fitted estimator to one value a column."
            )

    def _check_alpha_is_reachable(self) -> None:
        level = self._resolve_default_level() if self.alpha is None else check_alpha(self.alpha)
        smallest = np.array(1 / self._count_responses())
        if self._resolve_null() == "empirical" and not is_at_most(smallest, level):
            raise ValueError(
                f"alpha={level:g} is below the smallest p-value that {self.n_permutations} "
                "shuffles can give. Set n_permutations to at least "
                f"{math.ceil(1 / level - 1 - 1e-9)}."
            )

    def _check_null(self) -> None:
        check_option(self.null_distribution, "null_distribution", ("auto", *_MIN_PERMUTATIONS))
        if self.null_distribution == "normal" and self.correction is not None:
            raise ValueError(
                "null_distribution='normal' is too light in the tail for any correction: it makes "
                "false picks on pure noise. Use null_distribution='auto'."
            )
        if self.null_distribution == "pooled" and self.correction == "max_t":
            raise ValueError(
                "correction='max_t' counts its own null. Use null_distribution='auto'."
            )

    def _check_study(self, study: Study) -> None:
        super()._check_study(study)
        n_rows = study.samples.n_rows
        n_left_out = n_rows - self._bagging().size(n_rows)
        if self.importance == "permutation" and not self.bootstrap and n_left_out < 2:
            raise ValueError(
                "importance='permutation' shuffles a feature among a tree's out-of-bag rows, but "
                f"bootstrap=False with max_samples={self.max_samples!r} leaves {n_left_out}. Set "
                "max_samples=0.632, for example, or bootstrap=True."
            )

    def _resolve_null(self) -> str:
        if self.null_distribution == "auto":
            return "pooled" if self.correction in CORRECTIONS else "empirical"
        return self.null_distribution

    def _resolve_default_level(self) -> float:
        is_plain_count = self._resolve_null() == "empirical" and self.correction is None
        return 1 / self._count_responses() if is_plain_count else 0.05

    def _count_responses(self) -> int:
        return int(self.n_permutations) + 1

    def _level(self) -> float:
        return self._default_level if self.alpha is None else check_alpha(self.alpha)

    def _fit(self, data: Data) -> Evidence:
        y, groups = data.samples.target.values, data.samples.groups
        self.null_distribution_ = self._resolve_null()
        self._default_level = self._resolve_default_level()
        self.mtry_, self.min_node_size_ = self._resolve_tree_settings(
            self.mtry, self.min_node_size, self._resolve_bag_size(data.samples, len(y))
        )
        is_forests_default = self.importance == "auto" and self.estimator is None
        model = self._make_model(
            data, "impurity_corrected" if is_forests_default else self.importance
        )
        warn_if_rigid(y, groups, self.n_permutations)
        real, null = self._run_or_recall(
            real_and_shuffled, model, data.study.units, int(self.n_permutations)
        )

        is_constant = data.features.is_constant()
        real[is_constant], null[is_constant] = 0, 0
        real, null = data.hypotheses.sums(real), data.hypotheses.sums(null)
        self.feature_importances_, self.null_importances_ = real, null
        comparable = _per_root_of_size(real, null, data.hypotheses.sizes)
        pvalues, adjusted = self._compute_pvalues(*comparable, data)
        self._store_test(data.is_tested)
        self._warn_if_null_is_too_small(pvalues, adjusted, "Raise n_permutations.")
        details = {"null_mean": null.mean(axis=1), "null_sd": null_deviations(null)}
        return Evidence(real, details, standard_scores(*comparable), pvalues.values, adjusted, null)

    def _compute_pvalues(
        self, real: NDArray[np.float64], null: NDArray[np.float64], data: Data
    ) -> tuple[PValues, NDArray[np.float64]]:
        """Return the p-values before and after the correction."""
        is_tested = data.is_tested
        tested = slice(None) if is_tested.all() else is_tested  # A slice makes no copy.
        real, null = real[tested], null[tested]
        if self.null_distribution_ == "pooled":
            strata = data.hypotheses.strata(data.features.commonest_share())
            found = pooled_test(real, null, strata[tested])
        elif self.null_distribution_ == "normal":
            found = normal_test(real, null)
        else:
            found = empirical_test(real, null)
        pvalues = spread_out(found, is_tested)
        if self.correction == "max_t":
            adjusted = np.ones(len(is_tested))
            adjusted[tested] = max_t_pvalues(real, null)
        else:
            adjusted = adjust(pvalues.values, is_tested, self.correction)
        return pvalues, adjusted

    def _marks(self, shown: NDArray[np.intp]) -> Marks:
        return Marks(
            self._evidence.importances[shown], self._evidence.backdrop[shown], "y shuffled"
        )


def _per_root_of_size(
    real: NDArray[np.float64], null: NDArray[np.float64], sizes: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Put groups on one scale, since all deviations share a floor that would favour large ones."""
    if sizes.max() == 1:
        return real, null
    return real / np.sqrt(sizes), null / np.sqrt(sizes)[:, None]
