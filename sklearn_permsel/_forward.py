"""Forward selection with permutation tests."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._base import BaseSelector
from ._inference.shuffles import warn_if_rigid
from ._parameters import check_alpha
from ._plot import Marks
from ._report import Evidence
from ._steps import run_steps
from ._study.data import Data


class ForwardPermutationSelector(BaseSelector):
    """Find a short panel of features, each of which is needed given the others.

    Each step adds the feature with the most evidence, with both it and y adjusted for those
    already in, while that passes Benjamini and Hochberg's threshold. The evidence comes from
    trends, curves, levels and products of two features, judged against shuffles. At the end each
    member is tested given the others. Of features that cannot be told apart, one is kept, and
    `summary()` lists the rest as its `proxies`; no method can say which is the cause. The error
    rate is measured by simulation, not proven.

    Parameters
    ----------
    alpha : float, default=0.05
        The false discovery rate. It steers the search, so changing it needs a refit.
    task : {"auto", "regression", "classification", "probability", "survival"}, default="auto"
        "auto" takes as classes text, categories, two values, and whole numbers that run from
        0 or 1 with five rows a value on average. "classification" and "probability" are the same
        here. Under "auto", a run of whole numbers is looked at both as a score and as classes.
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
        Return the best panel of this size that the search meets, if it finds more. It steers
        the search; without a refit, it cuts the panel in the order of entry.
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
    pvalues_ : ndarray of shape (n_features,)
        Each feature's unadjusted p-value given the panel's other members; 1 for a constant one.
    adjusted_pvalues_ : ndarray of shape (n_features,)
        The least `alpha` at which a member stays in this panel, or another feature joins it.
    scores_ : ndarray of shape (n_features,)
        The evidence given the panel's other members, on a scale like -log10(p).
    ranking_ : ndarray of shape (n_features,)
        1, 2, 3, ... for the panel in its order of entry, and then for the rest by p-value.
    support_ : ndarray of shape (n_features,)
        The mask of the selected features.
    feature_importances_ : ndarray of shape (n_features,)
        The share of y's variance that each member added as it entered; 0 outside the panel.
    alpha_ : float
        The level that was used.
    task_ : str
        The task that was used; "mixed" for several columns of y that differ in it.
    row_order_ : str
        "time" or "none", as the rows were taken.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X had names that are all strings.

    See Also
    --------
    IterativePermutationSelector : Finds every feature that is related to y, proxies included.

    Examples
    --------
    >>> from sklearn_permsel import ForwardPermutationSelector
    >>> from sklearn_permsel.datasets import make_correlated_groups
    >>> X, y, _ = make_correlated_groups(random_state=0)  # Three groups of ten are relevant.
    >>> selector = ForwardPermutationSelector(random_state=0).fit(X, y)
    >>> selector.get_support(indices=True) // 10
    array([0, 1, 2])
    """

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        task: str = "auto",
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
        self.task = task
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

    def _count_responses(self) -> int:
        return round(5 / self.alpha)

    def _level(self) -> float:
        return self._alpha

    def _fit(self, data: Data) -> Evidence:
        self._alpha, (_, most) = float(self.alpha), self._selection_limits()
        warn_if_rigid(data.samples.target.values, data.samples.groups, self._count_responses())
        panel = self._run_or_recall(
            run_steps, data.features, data.hypotheses, data.study, self._alpha, most
        )
        names, proxies = self._hypothesis_names(), np.empty(len(panel.steps), object)
        for position, step in enumerate(panel.steps):
            proxies[position] = (
                [names[each] for each in np.flatnonzero(panel.stands_in == step)] if step else []
            )
        self.feature_importances_ = panel.gains
        details = {"step": panel.steps, "pattern": panel.patterns, "proxies": proxies}
        return Evidence(panel.gains, details, panel.scores, panel.pvalues, panel.adjusted_pvalues)

    def _strongest_first(self) -> NDArray[np.intp]:
        order, steps = super()._strongest_first(), self._evidence.details["step"]
        return order[np.argsort(np.where(steps, steps, len(steps) + 1)[order], kind="stable")]

    def _count_found(self) -> int:
        return int(np.count_nonzero(self._evidence.details["step"]))

    def _marks(self, shown: NDArray[np.intp]) -> Marks:
        details, gains = self._evidence.details, self._evidence.importances[shown]
        steps, patterns, proxies = (details[name][shown] for name in ("step", "pattern", "proxies"))
        notes = list(map(_describe_step, steps, patterns, proxies))
        so_far = np.where(steps, np.cumsum(gains), np.nan)[:, None]
        return Marks(
            gains, so_far, "total up to this step", "Share of y's variance that a step added", notes
        )

    def _describe_test(self) -> str:
        return f"Each needed given the others, at a false discovery rate of {self.alpha_:.3g}"


def _describe_step(step: int, pattern: str, proxies: list[Any]) -> str:
    if not step:
        return "not in the panel"
    count = "1 proxy" if len(proxies) == 1 else f"{len(proxies)} proxies"
    return f"step {step}: {pattern}" + f", {count}" * bool(proxies)
