"""From the arguments of `fit` to responses and units that can be shuffled."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from .._forest import BinnedFeatures
from .._inference.linear import centred_span, fit_logistic, unit_length
from .._inference.shuffles import moves_between_groups
from .._inference.survival import Survival
from .._inference.units import Units
from .._input.covariates import read_covariates
from .._input.samples import Samples
from .._input.tables import Table
from .._looks.responses import Kind, Response, read_responses
from .blocks import crossed, split_by_factors, split_into_bands
from .censoring import predict_censoring
from .design import Design, make_design
from .time_series import Series, past_of, resolve_series

Floats = NDArray[np.float64]

_CLASS_PENALTY = 0.5
_MIN_CLASS_TO_TELL = 10
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Study:
    """What is shuffled, and what is held fixed."""

    samples: Samples
    design: Design
    series: Series | None
    units: Units
    responses: list[Response]
    censoring_risks: Floats | None = None  # For each unit, if features predict them.

    @property
    def is_plain(self) -> bool:
        """Whether y itself can be shuffled and fitted."""
        outcome = self.samples.outcome
        return not (len(self.design.columns) or outcome.columns or outcome.survival)

    @property
    def is_determined(self) -> bool:
        """Whether the design leaves nothing of y."""
        has_design = len(self.design.columns) > 0
        return has_design and all(_is_determined(each, self.units) for each in self.responses)

    def allowing_for_censoring(self, features: BinnedFeatures) -> Self:
        """Exchange survival scores only among units of like censoring, if features predict it."""
        survival = self.samples.outcome.survival
        if survival is None or (risks := predict_censoring(features, survival, self.units)) is None:
            return self
        return replace(self, censoring_risks=risks).given(self.design.columns)

    def given(self, columns: Floats) -> Self:
        """Return the study with these (columns, rows) as its design."""
        units, survival = _first_units(self.samples), self.samples.outcome.survival
        covariates = units.means(columns)
        if survival is None:
            responses = [
                _class_residuals(each, covariates)
                for each in read_responses(self.samples.outcome, units)
            ]
        else:
            responses = [_survival_scores(survival.take(units.first_rows), covariates)]
        if len(columns):
            units = units.conditioned(self._blocks_by_level(units), covariates)
        if self.censoring_risks is not None:
            units = replace(units, bands=split_into_bands(units.blocks, self.censoring_risks))
        elif len(columns):
            spreads = _predict_spread(responses, units)
            units = units.conditioned(split_into_bands(units.blocks, spreads), covariates)
        return replace(
            self, design=self.design._replace(columns=columns), units=units, responses=responses
        )

    def _blocks_by_level(self, units: Units) -> NDArray[np.intp]:
        blocks = split_by_factors(units, self.design.factors)
        if self.series is None:
            return blocks
        # A first row has no past. Alone in a block, it has no say.
        return crossed(blocks, (self.series.steps == 0) * np.arange(1, units.count + 1))

    def forest_columns(self, train: NDArray[np.intp] | None = None) -> Floats:
        """Return the (columns, units) that forests are fitted to, one forest each.

        Survival scores take their baseline hazard from the `train` rows.
        """
        first = self.responses[0]
        if isinstance(first.observed, Survival) and first.predictors is not None:
            train = None if train is None else np.unique(self.units.of_row[train])
            return self.units.centred(first.observed.residuals(first.predictors[0], train)[None])
        primary = [each for each in self.responses if each.is_primary]
        parts = [self.units.centred(each.columns) * each.scale for each in primary]
        if len(parts) > 1:
            parts = [part / (np.sqrt((part**2).mean(axis=1).sum()) or 1) for part in parts]
        return np.vstack(parts)


def read_study(
    X: Table, samples: Samples, own_covariates: NDArray[np.intp], covariates: Any, row_order: str
) -> Study:
    """Read the covariates, settle the order of the rows, and adjust y for both."""
    units = _first_units(samples)
    _check_responses_move_alike(samples)
    columns = read_covariates(X, own_covariates, covariates, samples.kept_rows)
    series = resolve_series(row_order, X, columns, samples, units)
    if series is not None:
        columns += past_of(samples, series)
    design = make_design(columns, len(units.of_row), units.count)
    study = Study(samples, design, series, units, []).given(design.columns)
    if study.is_determined:
        cause = "The covariates" if series is None else "Time, the past of y and any covariates"
        raise ValueError(
            f"{cause} determine y, so no feature can add to them. Leave out any covariate that "
            "restates y. If the rows are merely sorted, set row_order='none'."
        )
    return study


def _first_units(samples: Samples) -> Units:
    weights = None if samples.weights_follow_label() else samples.weights
    return Units.from_groups(samples.target.values, samples.groups, weights)


def _check_responses_move_alike(samples: Samples) -> None:
    columns = samples.outcome.columns
    of_groups = [
        name for name in columns if moves_between_groups(columns[name].values, samples.groups)
    ]
    if of_groups and not moves_between_groups(samples.target.values, samples.groups):
        raise ValueError(
            f"Columns {of_groups} of y are constant within groups and others are not, so no one "
            "shuffle suits both. Fit the two kinds of column apart."
        )


def _class_residuals(response: Response, covariates: Floats) -> Response:
    """Numbers need no more than the projection that every statistic applies."""
    if response.kind is not Kind.CLASSES or not len(covariates):
        return response
    basis = centred_span(covariates)
    log_odds = np.array(
        [fit_logistic(basis, column, _CLASS_PENALTY) for column in response.columns]
    )
    return response._replace(
        columns=response.columns - expit(log_odds),
        kind=Kind.CLASS_RESIDUALS,
        observed=response.columns,
        predictors=log_odds,
    )


def _survival_scores(survival: Survival, covariates: Floats) -> Response:
    log_risks = survival.fit_cox(centred_span(covariates))
    scores = survival.residuals(log_risks)
    return Response(
        scores[None], Kind.SCORES, [None], observed=survival, predictors=log_risks[None]
    )


def _predict_spread(responses: list[Response], units: Units) -> Floats:
    """Regress the size of each unit's residuals on the covariates."""
    residuals = units.centred(np.vstack([response.columns for response in responses]))
    sizes = np.abs(unit_length(residuals)).sum(axis=0)
    return np.asarray((units.covariates @ sizes) @ units.covariates)


def _is_determined(response: Response, units: Units) -> bool:
    observed, predictors = response.observed, response.predictors
    if observed is None or predictors is None:
        return bool(units.centred(response.columns).std() <= _ROUNDING * response.columns.std())
    if isinstance(observed, Survival):
        return observed.follows(predictors[0])
    if units.centred(observed).std() <= _ROUNDING * observed.std():
        return True
    # A few rows can be set apart by chance.
    sizes = observed.sum(axis=1)
    return min(*sizes, *(units.count - sizes)) >= _MIN_CLASS_TO_TELL and all(
        log_odds[is_in].min(initial=np.inf) > log_odds[~is_in].max(initial=-np.inf)
        for log_odds, is_in in zip(predictors, observed > 0.5, strict=True)
    )
