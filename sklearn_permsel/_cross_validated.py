"""Cross-validated permutation importance."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inference.balance import balancing_weights, imbalance
from ._inference.corrections import CORRECTIONS, adjust
from ._inference.held_out import (
    Fold,
    HeldOutSummary,
    Rises,
    RiseTotals,
    janitza_test,
    paired_test,
    t_scores,
)
from ._inference.hypotheses import Hypotheses
from ._inference.pvalues import PValues, spread_out
from ._input.folds import draw_folds, read_folds
from ._input.samples import Samples
from ._models import Model
from ._models.bagging import Bagging
from ._parallel import Runner
from ._parameters import check_alpha, check_count, check_option
from ._plot import Marks
from ._report import Evidence
from ._single_test import SingleTestSelector
from ._study.data import Data
from ._study.study import Study

_MIN_NEGATIVES_FOR_JANITZA = 100
# Under a squared loss, correlated features skew the null that janitza takes to be symmetric:
# on gene expression it rejected 6 to 8% at a nominal 5%.
_MAX_CORRELATION_FOR_JANITZA = 0.005
_MIN_IMBALANCE_TO_BALANCE = 2
# A balanced tree draws each rare row many times, and small nodes would learn those rows by heart.
_NODE_SIZE_PER_IMBALANCE, _MAX_BALANCED_NODE_SHARE = 20, 0.25


class CVPermutationImportance(SingleTestSelector):
    """Select features whose shuffling makes predictions on held-out rows worse.

    A random forest is grown without each fold. For every tree, each feature is shuffled within
    the fold, and the rise in that tree's error is averaged over trees and folds. The defaults
    are those of ``CVPVI`` in the R package vita, except that unequal classes are balanced (see
    `task`). They do not correct for multiple testing.

    Parameters
    ----------
    estimator : estimator instance, default=None
        A scikit-learn model or Pipeline to use instead of the built-in forest. The rise is
        then that of the whole model's loss.
    cv : int, splitter or iterable of index pairs, default=2
        An int makes that many shuffled folds, stratified for classes, with groups kept whole.
    n_repeats : int, default=1
        How often each feature is shuffled for each tree.
    alpha : float, default=0.05
        A feature is significant if its adjusted p-value is at most this. Changing it needs no
        refit.
    test : {"auto", "janitza", "paired"}, default="auto"
        "janitza" mirrors the negative importances to make a null, and needs many irrelevant
        features. "paired" is a t-test on the rise in each held-out row or group. "auto" is
        "janitza" for a plain study if there is no correction, at least 100 importances are
        negative, and either the task is "classification" or the features are nearly uncorrelated.
    correction : {"fdr_bh", "fdr_by", "holm"}, default=None
        The first two control the false discovery rate, the last the chance of any false pick.
    mtry : int, float or {"auto", "sqrt", "log2"}, default="auto"
        Candidates at each node: a count, or a fraction or function of the number of features.
        "auto" is "sqrt" for classes and a third for numbers.
    min_node_size : int, float or "auto", default="auto"
        A node of at most this many draws is a leaf: a count, or a fraction of a tree's draws.
        "auto" is 1 for classes and 5 for numbers. After balancing, it is 20 times the ratio of
        the two commonest, and at most a quarter of the draws.
    task : {"auto", "regression", "classification", "probability", "survival"}, default="auto"
        "auto" takes as classes text, categories, two values, and whole numbers that run from
        0 or 1 with five rows a value on average. The loss is the squared error, the
        misclassification rate, or the squared error of the true class's probability. If one
        class is at least twice as common as any other, "auto" also balances the classes: it
        weights that class down to the next, in the bootstrap samples and in the loss.
    n_estimators : int, default=500
        The number of trees in each fold's forest.
    max_samples : int or float, default=None
        How many rows each tree draws: a count, or a fraction of a fold's training rows.
        None draws as many as there are.
    bootstrap : bool, default=True
        Whether rows are drawn with replacement. If not, and `max_samples` is None, every tree
        gets every training row. Without replacement, balanced classes are scored as for
        `task="probability"`.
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
        Where to cache the importances, so that a grid over `alpha`, `test` or `correction`
        grows the forests once.
    n_jobs : int, default=None
        The number of joblib workers; -1 for all cores. It never changes the result.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same result on every fit.
    verbose : bool, default=False
        Show a progress bar, and say when the forest is being compiled.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        The mean of `fold_importances_`.
    fold_importances_ : ndarray of shape (n_features, n_folds)
        The rise in mean loss in each fold.
    pvalues_ : ndarray of shape (n_features,)
        Unadjusted p-values; 1 for a constant feature.
    adjusted_pvalues_ : ndarray of shape (n_features,)
        After `correction`; the same as `pvalues_` without one.
    scores_ : ndarray of shape (n_features,)
        Each mean rise in standard errors.
    ranking_ : ndarray of shape (n_features,)
        1 for the strongest feature, then 2, 3, ...: by p-value, then by score.
    support_ : ndarray of shape (n_features,)
        The mask of the selected features.
    expected_false_positives_ : float
        At most how many features chance alone would make significant, on average. Only
        without `correction`.
    alpha_ : float
        The level in force.
    test_ : str
        The test that was used.
    task_ : str
        The task that was used; "mixed" for several columns of y that differ in it.
    row_order_ : str
        "time" or "none", as the rows were taken.
    balanced_ : bool
        Whether the classes were balanced.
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
    PermutationSelector : An exact test, at the cost of a forest for each shuffle of y.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from sklearn_permsel import CVPermutationImportance
    >>> X, y = make_friedman1(n_samples=500, n_features=10, random_state=0)
    >>> CVPermutationImportance(random_state=0).fit(X, y).get_support(indices=True)
    array([0, 1, 2, 3, 4])
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = 2,
        n_repeats: int = 1,
        alpha: float = 0.05,
        test: str = "auto",
        correction: str | None = None,
        mtry: float | str = "auto",
        min_node_size: float | str = "auto",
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
        self.cv = cv
        self.n_repeats = n_repeats
        self.alpha = alpha
        self.test = test
        self.correction = correction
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
        if isinstance(self.cv, Integral):
            check_count(self.cv, "cv", 2)
        check_count(self.n_repeats, "n_repeats", 1)
        check_option(self.test, "test", ("auto", "janitza", "paired"))
        check_option(self.correction, "correction", (None, *CORRECTIONS))
        check_alpha(self.alpha)
        if self.test == "janitza" and self.feature_groups is not None:
            raise ValueError("test='janitza' would favour large feature_groups. Use test='paired'.")

    def _count_responses(self) -> int:
        return 1

    def _fit(self, data: Data) -> Evidence:
        samples = data.samples
        cv = int(self.cv) if isinstance(self.cv, Integral) else read_folds(self.cv, data.X, samples)
        bag_size = self._resolve_bag_size(samples, _count_training_rows(cv, samples.n_rows))
        self.balanced_ = data.study.is_plain and self._needs_balancing(samples)
        loss_weights = np.ones(samples.n_rows)
        if self.balanced_:
            loss_weights = balancing_weights(_classes(samples))
            data = data._replace(study=replace(data.study, samples=self._balance(samples)))
            self.task_ = data.samples.target.task
        self.mtry_, self.min_node_size_ = self._resolve_tree_settings(
            *self._requested_tree_settings(data.study, bag_size), bag_size
        )
        model, n_repeats = self._make_model(data, "permutation"), int(self.n_repeats)
        summary = self._run_or_recall(
            _cross_validate,
            model,
            data.study,
            cv,
            self._bagging(),
            n_repeats,
            data.hypotheses,
            loss_weights,
        )

        self.fold_importances_ = summary.fold_importances
        self.feature_importances_ = summary.fold_importances.mean(axis=1)
        scores = t_scores(summary)
        self.test_ = self._choose_test(data)
        is_tested = data.is_tested
        pvalues = self._compute_pvalues(scores, summary.n_units, is_tested)
        adjusted = adjust(pvalues.values, is_tested, self.correction)
        self._store_test(is_tested)
        self._warn_if_null_is_too_small(pvalues, adjusted, "Use test='paired'.")
        details = {"standard_error": summary.standard_errors}
        return Evidence(
            self.feature_importances_,
            details,
            scores,
            pvalues.values,
            adjusted,
            self.fold_importances_,
        )

    def _needs_balancing(self, samples: Samples) -> bool:
        if self.task != "auto" or not samples.target.n_classes:
            return False
        return imbalance(_classes(samples)) >= _MIN_IMBALANCE_TO_BALANCE

    def _balance(self, samples: Samples) -> Samples:
        """Weight the draws, and score by probabilities where that cannot even out the classes."""
        samples = samples._replace(weights=balancing_weights(_classes(samples), samples.weights))
        # An estimator gets no weights, and a tree without replacement runs out of rare rows, so
        # their votes would hardly ever go to a rare class.
        if hasattr(self.estimator, "predict_proba") or not self.bootstrap:
            return samples.with_target(samples.target._replace(task="probability"))
        return samples

    def _requested_tree_settings(self, study: Study, bag_size: int) -> tuple[Any, Any]:
        """Return `mtry` and `min_node_size`, with "auto" replaced."""
        usual_mtry, usual_size = ("sqrt", 1) if _fits_classes(study) else (1 / 3, 5)
        if self.balanced_:
            size = _NODE_SIZE_PER_IMBALANCE * imbalance(_classes(study.samples))
            usual_size = math.ceil(min(size, _MAX_BALANCED_NODE_SHARE * bag_size))
        return (
            usual_mtry if self.mtry == "auto" else self.mtry,
            usual_size if self.min_node_size == "auto" else self.min_node_size,
        )

    def _choose_test(self, data: Data) -> str:
        if self.test != "auto":
            return self.test
        n_negative = (self.feature_importances_ < 0).sum()
        if self.correction is not None or n_negative < _MIN_NEGATIVES_FOR_JANITZA:
            return "paired"
        # Groups have wider nulls than features, and so has a feature that goes with y's spread.
        if not (data.study.is_plain and data.hypotheses.are_singles):
            return "paired"
        if self.task_ == "classification":
            return "janitza"
        is_skewed = data.features.excess_correlation() > _MAX_CORRELATION_FOR_JANITZA
        return "paired" if is_skewed else "janitza"

    def _compute_pvalues(
        self, scores: NDArray[np.float64], n_units: float, is_tested: NDArray[np.bool_]
    ) -> PValues:
        if self.test_ == "janitza":
            found = janitza_test(self.feature_importances_[is_tested])
        else:
            found = paired_test(scores[is_tested], n_units)
        return spread_out(found, is_tested)

    def _marks(self, shown: NDArray[np.intp]) -> Marks:
        evidence = self._evidence
        errors = evidence.details["standard_error"][shown]
        return Marks(
            evidence.importances[shown], evidence.backdrop[shown], "each fold", errors=errors
        )


def _fits_classes(study: Study) -> bool:
    """Tell whether the forest gets classes, rather than numbers or residuals."""
    return study.is_plain and study.samples.target.n_classes > 0


def _classes(samples: Samples) -> NDArray[np.intp]:
    return samples.target.values.astype(np.intp)


def _count_training_rows(cv: int | list[Fold], n_rows: int) -> int:
    if isinstance(cv, int):
        return n_rows - n_rows // cv
    return int(np.mean([len(train) for train, _ in cv]))


def _cross_validate(
    model: Model,
    study: Study,
    cv: int | list[Fold],
    bagging: Bagging,
    n_repeats: int,
    hypotheses: Hypotheses,
    loss_weights: NDArray[np.float64],
    rng: np.random.Generator,
    runner: Runner,
) -> HeldOutSummary:
    samples, in_time_order = study.samples, study.series is not None
    folds = draw_folds(cv, samples, rng, in_time_order) if isinstance(cv, int) else cv
    bagging.size(min(len(train) for train, _ in folds))  # Fails now, not after the larger folds.
    totals = RiseTotals(len(hypotheses.sizes), folds, samples.units, loss_weights)
    owners = None if hypotheses.are_singles else hypotheses.matrix.T.tocsr()
    for rises in model.held_out_rises(folds, n_repeats, rng, runner):
        if owners is not None:  # A rise counts for each group that holds its feature.
            entries, groups = owners[rises.features].nonzero()
            rises = Rises(rises.fold, groups, rises.rows[entries], rises.amounts[entries])
        totals.add(rises)
    return totals.summarise()
