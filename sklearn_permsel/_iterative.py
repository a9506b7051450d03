"""The iterative permutation test."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._base import BaseSelector
from ._inference.permutation import null_deviations
from ._inference.shuffles import warn_if_rigid
from ._parameters import check_alpha, check_count, count_or_fraction, resolve_mtry
from ._plot import Marks
from ._report import Evidence
from ._rounds import Plan, run_rounds
from ._study.data import Data


class IterativePermutationSelector(BaseSelector):
    """Find all the relevant features, also weak ones, at a controlled false discovery rate.

    Each feature is looked at in several ways: for a trend, as by a t-test or a rank test; for
    a curve, a window or a change in spread; for a product with another feature; and by a random
    forest. Strong features hide weak ones, so later rounds look at the residuals of a model of
    what was found. One permutation test over all these looks gives each feature one p-value.
    The error rate is measured by simulation, not proven.

    Parameters
    ----------
    alpha : float, default=0.05
        The false discovery rate. It steers the search, so changing it needs a refit.
    n_permutations : int or "auto", default="auto"
        The number of shuffles. "auto" gives the forest as many as `alpha` needs, at least 63,
        and cheaper statistics up to 2,047.
    mtry : int, float or {"auto", "sqrt", "log2"}, default="auto"
        Candidates at each node: a count, or a fraction or function of the number of features.
        "auto" is half its square root.
    min_node_size : int, float or "auto", default="auto"
        A node of at most this many draws is a leaf: a count, or a fraction of the rows. "auto"
        is 50, but at least 0.1 and at most 0.5 of the rows.
    task : {"auto", "regression", "classification", "probability", "survival"}, default="auto"
        "auto" takes as classes text, categories, two values, and whole numbers that run from
        0 or 1 with five rows a value on average. The last two are the same here. Under
        "auto", a run of whole numbers is looked at both as a score and as classes.
    n_estimators : int or "auto", default="auto"
        The number of trees in each forest. "auto" is 60 times the square root of the number of
        features, and at least 500.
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
        Where to cache the search, so that a grid over later steps of a Pipeline runs it once.
    n_jobs : int, default=None
        The number of joblib workers; -1 for all cores. It never changes the result.
    random_state : int, RandomState instance or None, default=None
        Pass an int for the same result on every fit.
    verbose : bool, default=False
        Show a progress bar, and say when the forest is being compiled.

    Attributes
    ----------
    pvalues_ : ndarray of shape (n_features,)
        Unadjusted p-values over all looks and rounds; 1 for a constant feature.
    adjusted_pvalues_ : ndarray of shape (n_features,)
        After Benjamini and Hochberg's correction.
    scores_ : ndarray of shape (n_features,)
        The evidence, on a scale like -log10(p), which also ranks what beats every shuffle.
    ranking_ : ndarray of shape (n_features,)
        1 for the strongest feature, then 2, 3, ...: by p-value, then by score.
    support_ : ndarray of shape (n_features,)
        The mask of the selected features.
    feature_importances_ : ndarray of shape (n_features,)
        The forest's impurity importances for the real y. If shuffles stay within `groups`,
        that is y minus its group means.
    selection_round_ : ndarray of shape (n_features,)
        The round that found each feature, from 1; 0 if none did. After the first, a feature
        matters given those found before, and need not be related to y on its own.
    round_pvalues_ : ndarray of shape (n_features,)
        Each feature's unadjusted p-value in the round that found it, or else in the first.
    n_rounds_ : int
        The number of rounds that were run.
    alpha_ : float
        The level that was used.
    task_ : str
        The task that was used; "mixed" for several columns of y that differ in it.
    row_order_ : str
        "time" or "none", as the rows were taken.
    mtry_ : int
        The number of candidates at each node.
    min_node_size_ : int
        The largest node that is not split.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    See Also
    --------
    ForwardPermutationSelector : Finds the few features that are needed, given each other.
    PermutationSelector : An exact test of the forest's importances alone.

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
        self.alpha = alpha
        self.n_permutations = n_permutations
        self.mtry = mtry
        self.min_node_size = min_node_size
        self.task = task
        self.n_estimators = n_estimators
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
        check_alpha(self.alpha)
        if self.n_permutations != "auto":
            check_count(self.n_permutations, "n_permutations", 3)
        if self.n_estimators != "auto":
            check_count(self.n_estimators, "n_estimators", 1)

    def _make_plan(self) -> Plan:
        return Plan(float(self.alpha), self.n_permutations, self.mtry)

    def _count_responses(self) -> int:
        # At their fewest, which is where memory matters: eight looks of four bytes a value.
        return self._make_plan().widths(2**32, 2**32, 1).first_trends

    def _level(self) -> float:
        return self._plan.alpha

    def _fit(self, data: Data) -> Evidence:
        self._plan, samples = self._make_plan(), data.samples
        n_tested = max(1, int((~data.features.is_constant()).sum()))
        self.min_node_size_ = self._resolve_node_size(samples.n_rows)
        self.mtry_ = self._resolve_mtry(n_tested)
        warn_if_rigid(samples.target.values, samples.groups, self._count_responses())
        n_trees = self.n_estimators
        if n_trees == "auto":
            n_trees = max(500, math.ceil(60 * math.sqrt(n_tested)))
        # The shuffles already correct for the bias of impurity; shadows would only add noise.
        forest = self._make_forest(data, int(n_trees), self.mtry_, self.min_node_size_, "impurity")
        found = self._run_or_recall(
            run_rounds, forest, data.hypotheses, data.study, data.is_confounded, self._plan
        )

        self.feature_importances_, null = found.importances[:, 0].copy(), found.importances[:, 1:]
        self.selection_round_, self.round_pvalues_ = found.rounds, found.round_pvalues
        self.n_rounds_ = found.n_rounds
        details = {
            "round": found.rounds,
            "null_mean": null.mean(axis=1),
            "null_sd": null_deviations(null),
            "pattern": found.patterns,
        }
        return Evidence(
            self.feature_importances_,
            details,
            found.scores,
            found.pvalues,
            found.adjusted_pvalues,
            found.null_scores,
        )

    def _resolve_node_size(self, n_rows: int) -> int:
        if self.min_node_size == "auto":
            return max(1, math.floor(np.clip(50, 0.1 * n_rows, 0.5 * n_rows)))
        return count_or_fraction(self.min_node_size, "min_node_size", n_rows)

    def _resolve_mtry(self, n_tested: int) -> int:
        if self.mtry == "auto":
            return math.ceil(math.sqrt(n_tested) / 2)
        is_count = isinstance(self.mtry, int | np.integer)
        return min(n_tested, resolve_mtry(self.mtry, self.n_features_in_ if is_count else n_tested))

    def _marks(self, shown: NDArray[np.intp]) -> Marks:
        evidence, rounds = self._evidence, self._evidence.details["round"]
        patterns = evidence.details.get("pattern", np.full(len(rounds), "forest"))
        notes = [
            f"{pattern}, round {number}" if number > 1 else pattern * int(number)
            for pattern, number in zip(patterns[shown], rounds[shown], strict=True)
        ]
        scores, null = evidence.scores[shown], evidence.backdrop[shown]
        axis_label = "Score (evidence, on a scale like -log10 p)"
        return Marks(scores, null, "y shuffled", axis_label, notes, linear_up_to=10)

    def _describe_test(self) -> str:
        return f"False discovery rate {self.alpha_:.3g}"
