"""Everything that a selector's method gets, with the features read and adjusted."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._forest import BinnedFeatures
from .._inference.hypotheses import Hypotheses
from .._input.features import bin_features
from .._input.samples import Samples
from .._input.tables import Table
from .adjust_features import FeatureAdjustment
from .effects import effect_columns
from .study import Study


class Data(NamedTuple):
    """The checked arguments of `fit`."""

    X: Table
    study: Study
    hypotheses: Hypotheses
    features: BinnedFeatures
    directions: NDArray[np.float64]  # See `bin_features`.
    is_confounded: NDArray[np.bool_]  # Which features depend on the covariates, or on their past.

    @property
    def samples(self) -> Samples:
        """What is known of the rows."""
        return self.study.samples

    @property
    def is_tested(self) -> NDArray[np.bool_]:
        """Which hypotheses hold a feature that varies."""
        return self.hypotheses.any(~self.features.is_constant())

    def effects(self) -> dict[str, NDArray[Any]]:
        """Return the summary's columns on effects. A group shows its largest."""
        columns = effect_columns(self.features, self.directions, self.study)
        if self.hypotheses.are_singles:
            return columns
        largest = self.hypotheses.best_members(np.abs(columns["effect"]))
        return {name: values[largest] for name, values in columns.items()}


def read_data(
    X: Table,
    study: Study,
    hypotheses: Hypotheses,
    own_covariates: NDArray[np.intp],
    for_forest: bool,
    n_jobs: int | None,
) -> Data:
    """Bin X, freed of the covariates. Its `own_covariates` become constant, and are not tested."""
    adjust, is_confounded = None, np.zeros(X.shape[1], np.bool_)
    if len(study.design.columns):
        adjust = FeatureAdjustment(study.design.columns, study.series, X.shape[1], for_forest)
        is_confounded = adjust.is_dependent
    features, directions = bin_features(X, study.samples.kept_rows, n_jobs, adjust, own_covariates)
    study = study.allowing_for_censoring(features)
    return Data(X, study, hypotheses, features, directions, is_confounded)
