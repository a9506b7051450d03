"""What the selectors share: the course of a fit, and the public methods that use it."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, assert_all_finite, get_tags
from sklearn.utils.validation import check_is_fitted, check_memory

from ._cache import compute_or_recall
from ._inference.pvalues import is_at_most
from ._input.column_names import check_same_columns, remember_columns
from ._input.covariates import adjusted_for
from ._input.feature_groups import read_feature_groups
from ._input.output import restore_columns, select_columns
from ._input.resampling import undo_resampling
from ._input.samples import Samples, read_samples
from ._input.tables import Table, check_table, column_labels, is_frame
from ._input.target import TASKS
from ._memory_limit import check_memory_suffices
from ._models.forest import ForestModel
from ._parallel import Runner
from ._parameters import (
    check_alpha,
    check_count,
    check_option,
    make_generator,
    refuse_unknown_arguments,
    resolve_seed,
)
from ._plot import Lines, Marks, plot_features
from ._report import Evidence, import_extra
from ._stored import migrate
from ._study.data import Data, read_data
from ._study.study import Study, read_study
from ._study.time_series import ROW_ORDERS
from ._warnings import warn

Result = TypeVar("Result")


class BaseSelector(SelectorMixin, BaseEstimator):
    """A selector that keeps the features whose adjusted p-value is at most alpha.

    A subclass extends `_check_parameters` and supplies the abstract methods. The selection and
    the reports follow from the `Evidence` that its `_fit` returns.
    """

    # Dropping these in silence would fake significance.
    __metadata_request__fit = {"groups": True, "covariates": True}  # noqa: RUF012
    # scikit-learn has no public way to read back `set_output`, so it is recorded here too.
    _container: str | None = None
    _rests_on_forest = False  # Whether features are adjusted for a forest alone.

    alpha: Any
    task: str
    adjust_for: Any
    feature_groups: Any
    row_order: str
    min_features_to_select: int
    max_features_to_select: int | None
    memory: Any
    n_jobs: int | None
    random_state: Any
    verbose: bool
    feature_importances_: NDArray[np.float64]

    @abstractmethod
    def _count_responses(self) -> int:
        """Return the most responses, real and shuffled, that are fitted at once."""

    @abstractmethod
    def _fit(self, data: Data) -> Evidence:
        """Run the selector's method, and set the fitted attributes that are its own."""

    @abstractmethod
    def _marks(self, shown: NDArray[np.intp]) -> Marks:
        """Say what the plot shows for these hypotheses."""

    @abstractmethod
    def _describe_test(self) -> str:
        """Say in a line, for the plot, what being significant means."""

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        case_weight: Any = None,
        groups: Any = None,
        covariates: Any = None,
        **unknown: Any,
    ) -> Self:
        """Test which features are related to y.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Numbers, text, categories, booleans or dates. Values may be missing.
        y : array-like or data frame of shape (n_samples,) or (n_samples, n_responses)
            Numbers or classes, matched to the rows of X by position. Several columns give one
            selection, of the features related to any. For survival, pass scikit-survival's
            structured array or, with `task="survival"`, the times and the 0/1 events.
        case_weight : array-like of shape (n_samples,), default=None
            The relative chance that a tree draws each row. Zero drops the row. Weights that
            are constant within each class follow the label through the shuffles; others
            stay with their row, and must not depend on y.
        groups : array-like of shape (n_samples,), default=None
            Labels of rows that are not independent, such as subjects or batches. Shuffles
            move y between whole groups if it is constant in each, or nearly, and otherwise
            within groups. Folds keep a group together.
        covariates : array-like or data frame of shape (n_samples, n_covariates), default=None
            Confounders, such as age and batch, of any type that X may hold. A feature is then
            selected only if it is related to y among rows with the same covariates.
        **unknown : dict
            Anything else, such as `sample_weight`, is refused with an explanation.

        Returns
        -------
        self : object
            The fitted selector.
        """
        refuse_unknown_arguments(unknown)
        self._forget_fit()
        self._check_parameters()
        X = check_table(X, min_rows=2)
        samples = self._read_samples(X, y, self.task, case_weight=case_weight, groups=groups)
        self._adjusted_for = adjusted_for(X, self.adjust_for)
        self._hypotheses, group_names = read_feature_groups(X, self.feature_groups)
        check_memory_suffices(X, self._count_responses())
        samples = undo_resampling(X, samples)
        study = read_study(X, samples, self._adjusted_for, covariates, self.row_order)
        self._check_study(study)
        remember_columns(self, X)
        self._labels = group_names or (column_labels(X) if is_frame(X) else None)
        self.task_, self.row_order_ = samples.target.task, "time" if study.series else "none"
        data = read_data(
            X, study, self._hypotheses, self._adjusted_for, self._rests_on_forest, self.n_jobs
        )
        evidence = self._fit(data)
        sizes = {"n_features": self._hypotheses.sizes} if group_names else {}
        self._evidence = evidence._replace(details=sizes | evidence.details | data.effects())
        self._spread_arrays_over_columns()
        return self

    def transform(self, X: Any) -> Table:
        """Reduce X to the selected features.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            Data with the columns that `fit` saw.

        Returns
        -------
        X_selected : ndarray, sparse matrix or data frame of shape (n_samples, n_selected)
            After `set_output`, a data frame whose columns keep their types.
        """
        columns = self.get_support(indices=True)
        X = check_table(X, min_rows=1)
        check_same_columns(self, X)
        if not is_frame(X) and not get_tags(self).input_tags.allow_nan:
            assert_all_finite(X, input_name="X")
        if len(columns) == 0:
            warn(
                f"No features were selected. None is significant at alpha={self.alpha_:.3g}, "
                "which can be the right answer. If a later step needs columns, set "
                "min_features_to_select=1. For more power, raise alpha."
            )
        return select_columns(X, columns, self._container or get_config()["transform_output"])

    def inverse_transform(self, X: Any) -> Table:
        """Put the selected features back in their places, with zeros in the others.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_selected)
            What `transform` returned.

        Returns
        -------
        X_original : ndarray or sparse matrix of shape (n_samples, n_features)
            As wide as the data that `fit` saw.
        """
        check_is_fitted(self)
        support = self.get_support()
        if not support.any() and np.shape(X)[1:] == (0,):
            return np.zeros((np.shape(X)[0], len(support)))
        X = check_table(X, min_rows=1)
        if X.shape[1] != support.sum():
            raise ValueError(f"X has {X.shape[1]} features, but {support.sum()} were selected.")
        return restore_columns(X, support)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what `transform` returns.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"} or None, default=None
            The container. None changes nothing.

        Returns
        -------
        self : object
            This selector.
        """
        super().set_output(transform=transform)
        if transform is not None:
            self._container = transform
        return self

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_output(transform=self._container)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrate(state))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_evidence")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _forget_fit(self) -> None:
        """A fit that fails or is interrupted must not leave old results under new column names."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_evidence"]:
            del self.__dict__[name]

    def _check_parameters(self) -> None:
        check_option(self.task, "task", TASKS)
        check_option(self.row_order, "row_order", ROW_ORDERS)
        self._selection_limits()
        check_memory(self.memory)
        if self.n_jobs is not None and check_count(self.n_jobs, "n_jobs", -(2**31)) == 0:
            raise ValueError("n_jobs must not be 0. Use -1 for all cores.")
        if not isinstance(self.verbose, int | np.bool_):
            raise ValueError(f"verbose must be True or False; got {self.verbose!r}.")

    def _read_samples(self, X: Table, y: Any, task: str, **metadata: Any) -> Samples:
        return read_samples(X, y, task=task, **metadata)

    def _check_study(self, study: Study) -> None:
        """Refuse a design that this selector cannot test."""

    def _selection_limits(self) -> tuple[int, int | None]:
        fewest, most = check_count(self.min_features_to_select, "min_features_to_select", 0), None
        if self.max_features_to_select is not None:
            most = check_count(
                self.max_features_to_select, "max_features_to_select", max(fewest, 1)
            )
        return fewest, most

    def _make_forest(
        self, data: Data, n_trees: int, mtry: int, min_node_size: int, importance: str
    ) -> ForestModel:
        samples = data.samples
        return ForestModel(
            data.features,
            samples.target,
            samples.weights,
            samples.weights_follow_label(),
            n_trees,
            mtry,
            min_node_size,
            importance,
        )

    def _run_or_recall(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Do the long part of a fit, `work(*arguments, rng, runner)`, or recall its result."""
        seed = resolve_seed(self.random_state)

        def run() -> Result:
            with Runner(self.n_jobs, bool(self.verbose), type(self).__name__) as runner:
                return work(*arguments, make_generator(seed), runner)

        return compute_or_recall(self.memory, (work, arguments, seed), run)

    @property
    def alpha_(self) -> float:
        """The significance level in force."""
        check_is_fitted(self)
        return self._level()

    @property
    def pvalues_(self) -> NDArray[np.float64]:
        """Each feature's unadjusted p-value."""
        check_is_fitted(self)
        return self._by_column(self._evidence.pvalues)

    @property
    def adjusted_pvalues_(self) -> NDArray[np.float64]:
        """Each feature's p-value after the correction for testing many."""
        check_is_fitted(self)
        return self._by_column(self._evidence.adjusted_pvalues)

    @property
    def scores_(self) -> NDArray[np.float64]:
        """Each feature's score; higher is stronger."""
        check_is_fitted(self)
        return self._by_column(self._evidence.scores)

    @property
    def support_(self) -> NDArray[np.bool_]:
        """The mask of the selected features."""
        return self._get_support_mask()

    @property
    def ranking_(self) -> NDArray[np.intp]:
        """Each feature's place: 1 for the strongest, then 2, 3, ..."""
        check_is_fitted(self)
        return self._by_column(np.argsort(self._strongest_first()) + 1)

    def _level(self) -> float:
        return check_alpha(self.alpha)

    def _is_significant(self) -> NDArray[np.bool_]:
        return is_at_most(self._evidence.adjusted_pvalues, self.alpha_)

    def _strongest_first(self) -> NDArray[np.intp]:
        """Order the hypotheses: significant ones first, then by p-value, then by score."""
        evidence = self._evidence
        return np.lexsort((-evidence.scores, evidence.pvalues, ~self._is_significant()))

    def _count_found(self) -> int:
        return int(self._is_significant().sum())

    def _is_selected(self) -> NDArray[np.bool_]:
        """Mark the selected hypotheses. Those of covariates alone are kept, outside the limits."""
        check_is_fitted(self)
        (fewest, most), order = self._selection_limits(), self._strongest_first()
        is_selected = ~self._hypotheses.any(
            ~np.isin(np.arange(self.n_features_in_), self._adjusted_for)
        )
        is_selected[order[~is_selected[order]][: max(fewest, self._count_found())][:most]] = True
        return is_selected

    def _get_support_mask(self) -> NDArray[np.bool_]:
        chosen, support = self._is_selected(), np.zeros(self.n_features_in_, np.bool_)
        support[self._hypotheses.features_of(chosen)] = support[self._adjusted_for] = True
        return support

    def _by_column(self, values: NDArray[Any]) -> NDArray[Any]:
        """Give each column the value of its strongest hypothesis."""
        if self._hypotheses.are_singles:
            return values
        return values[self._hypotheses.best_owners(np.argsort(self._strongest_first()))]

    def _spread_arrays_over_columns(self) -> None:
        """`_fit` sets its arrays by hypothesis, but users index them by column."""
        for name, values in list(vars(self).items()):
            if (
                name.endswith("_")
                and isinstance(values, np.ndarray)
                and name != "feature_names_in_"
            ):
                setattr(self, name, self._by_column(values))

    def _hypothesis_names(self) -> list[Any]:
        return self._labels or [f"x{position}" for position in range(self.n_features_in_)]

    def summary(self) -> Any:
        """Tabulate the evidence for each feature, strongest first.

        Returns
        -------
        summary : pandas.DataFrame
            One row a feature or group, indexed by name. The columns are `importance`, what the
            selector compared it with, `effect`, `score`, `pvalue`, `adjusted_pvalue`,
            `significant` and `selected`. The last two differ only where
            `min_features_to_select` or `max_features_to_select` pad or cut the selection.
            `effect` is the signed rank correlation with y, and empty for a category. With
            classes it refers to the class in `effect_on`, against the rest: the strongest or,
            of two, the later in sort order. With several responses, it refers to the strongest.
        """
        check_is_fitted(self)
        pandas, evidence = import_extra("pandas", "summary"), self._evidence
        columns = {
            "importance": evidence.importances,
            **evidence.details,
            "score": evidence.scores,
            "pvalue": evidence.pvalues,
            "adjusted_pvalue": evidence.adjusted_pvalues,
            "significant": self._is_significant(),
            "selected": self._is_selected(),
        }
        index = pandas.Index(self._hypothesis_names(), name="feature", tupleize_cols=False)
        return pandas.DataFrame(columns, index=index).iloc[self._strongest_first()]

    def plot(self, top: int = 20, ax: Any = None) -> Any:
        """Plot the strongest features against what they were compared with.

        Parameters
        ----------
        top : int, default=20
            How many features to show.
        ax : matplotlib.axes.Axes, default=None
            Where to draw. By default, on a new figure.

        Returns
        -------
        ax : matplotlib.axes.Axes
            The plot.
        """
        check_is_fitted(self)
        shown, is_selected = (
            self._strongest_first()[: check_count(top, "top", 1)],
            self._is_selected(),
        )
        is_significant, names = self._is_significant(), self._hypothesis_names()
        noun = "features" if self._hypotheses.are_singles else "groups"
        title = f"{is_selected.sum():,} of {len(is_selected):,} {noun} selected"
        if is_significant.sum() != is_selected.sum():
            title += f" ({is_significant.sum():,} significant)"
        if len(shown) < is_selected.sum():
            title += f"; the top {len(shown)} are shown"
        effects = self._evidence.details.get("effect", np.zeros(len(names)))
        response = np.full(len(names), "hazard" if self.task_ == "survival" else "y", object)
        return plot_features(
            Lines(
                [names[each] for each in shown],
                is_selected[shown],
                is_significant[shown],
                effects[shown],
                self._evidence.details.get("effect_on", response)[shown],
            ),
            self._marks(shown),
            f"{title}\n{self._describe_test()}",
            ax,
        )
