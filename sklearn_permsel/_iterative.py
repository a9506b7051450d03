"""The iterative permutation test."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._base import BaseSelector, Data
from ._inference.shuffles import warn_if_rigid
from ._parameters import check_alpha, check_count, count_or_fraction
from ._plot import Backdrop
from ._report import Evidence
from ._rounds import Plan, run_rounds


class IterativePermutationSelector(BaseSelector):
    """Find all the relevant features, also weak ones, at a controlled false discovery rate.

    Strong features soak up a forest's splits and hide the others. So each round tests the
    remaining features against shuffles of the response and sets aside those it finds. When a
    round finds little, the response becomes the out-of-bag residuals of a forest on the
    features found, strongest first. The error rate is measured by simulation, not proven.

    Parameters
    ----------
    alpha : float, default=0.05
        The false discovery rate. It steers the search, so changing it needs a refit.
    n_permutations : int or "auto", default="auto"
        The number of shuffles in each round. "auto" takes as many as the round's level needs.
    mtry : int, float or {"auto", "sqrt", "log2"}, default="auto"
        Candidates at each node: a count, or a fraction or function of the number of remaining
        features. "auto" is half its square root.
    min_node_size : int, float or "auto", default="auto"
        A node of at most this many draws is a leaf: a count, or a fraction of the rows. "auto"
        is 50, but at least 0.1 and at most 0.5 of the rows.
    task : {"auto", "regression", "classification", "probability"}, default="auto"
        "auto" takes as classes text, categories, two values, and whole numbers that run from
        0 or 1 with five rows a value on average. The last two are the same here.
    n_estimators : int or "auto", default="auto"
        The number of trees in each forest. "auto" is 60 times the square root of the number of
        features, and at least 500.
    min_features_to_select : int, default=0
        Pad the selection to this size with the strongest other features.
    max_features_to_select : int, default=None
        Cut the selection to this many of the strongest features.
    memory : str or joblib.Memory, default=None
        Where to cache the search, so that a grid over later steps of a Pipeline runs it once.
    n_jobs : int, default=None
        The number of joblib workers; -1 for all cores. It never changes the result.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same result on every fit.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        The impurity importances for the real y, in the first round. If shuffles stay within
        `groups`, that is y minus its group means.
    selection_round_ : ndarray of shape (n_features,)
        The round that found each feature, from 1; 0 if none did.
    round_pvalues_ : ndarray of shape (n_features,)
        Each feature's unadjusted p-value in the round that found it, or else in the first.
    n_rounds_ : int
        The number of rounds that were run.
    alpha_ : float
        The level that was used.
    task_ : str
        The task that was used.
    mtry_ : int
        The number of candidates at each node, in the first round.
    min_node_size_ : int
        The largest node that is not split.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    See Also
    --------
    PermutationSelector : A single test, with a p-value for every feature.

    Examples
    --------
    >>> from sklearn_permsel import IterativePermutationSelector
    >>> from sklearn_permsel.datasets import make_correlated_groups
    >>> X, y, relevant = make_correlated_groups(random_state=0)
    >>> selector = IterativePermutationSelector(random_state=0).fit(X, y)
    >>> int(selector.get_support()[relevant].sum()), int(relevant.sum())
    (30, 30)
    """

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        n_permutations: int | str = "auto",
        mtry: float | str = "auto",
        min_node_size: float | str = "auto",
        task: str = "auto",
        n_estimators: int | str = "auto",
        min_features_to_select: int = 0,
        max_features_to_select: int | None = None,
        memory: Any = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.n_permutations = n_permutations
        self.mtry = mtry
        self.min_node_size = min_node_size
        self.task = task
        self.n_estimators = n_estimators
        self.min_features_to_select = min_features_to_select
        self.max_features_to_select = max_features_to_select
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_alpha(self.alpha)
        if self.n_permutations != "auto":
            check_count(self.n_permutations, "n_permutations", 3)
        if self.n_estimators != "auto":
            check_count(self.n_estimators, "n_estimators", 1)

    def _make_plan(self) -> Plan:
        return Plan(float(self.alpha), self.n_permutations, self.mtry)

    def _count_responses(self) -> int:
        return self._make_plan().most_permutations() + 1

    def _level(self) -> float:
        return self._plan.alpha

    def _fit(self, data: Data) -> Evidence:
        self._plan = self._make_plan()
        samples, n_rows = data.samples, len(data.samples.labels)
        size = self.min_node_size
        if size == "auto":
            size = max(1, math.floor(np.clip(50, 0.1 * n_rows, 0.5 * n_rows)))
        self.min_node_size_ = count_or_fraction(size, "min_node_size", n_rows)
        n_testable = max(1, int((~data.features.is_constant()).sum()))
        self.mtry_ = self._plan.candidates(self.n_features_in_, n_testable)
        warn_if_rigid(samples.target.values, samples.groups, self._plan.most_permutations())
        n_trees = self.n_estimators
        if n_trees == "auto":
            n_trees = max(500, math.ceil(60 * math.sqrt(n_testable)))
        # The shuffles already correct for the bias of impurity; shadows would only add noise.
        forest = self._make_forest(data, int(n_trees), self.mtry_, self.min_node_size_, "impurity")
        found = self._run_or_recall(run_rounds, forest, samples.groups, self._plan)

        self.feature_importances_ = found.first_importances
        self.selection_round_, self.round_pvalues_ = found.rounds, found.pvalues
        self.n_rounds_, self._null_sample = found.n_rounds, found.null_sample
        details = {
            "round": found.rounds,
            "null_mean": found.null_means,
            "null_sd": found.null_deviations,
        }
        return Evidence(
            found.importances, details, found.scores, found.pvalues, found.adjusted_pvalues
        )

    def _backdrop(self, features: NDArray[np.intp]) -> Backdrop:
        notes = [f"round {number}" if number else "" for number in self.selection_round_[features]]
        return Backdrop(self._null_sample[features], "shuffled, in its round", notes)

    def _describe_test(self) -> str:
        return f"False discovery rate {self.alpha_:.3g}, in {self.n_rounds_} round(s)"
