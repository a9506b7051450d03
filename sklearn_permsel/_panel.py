"""The model of the forward search: the columns that stand for each feature in the panel."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ._forest import BinnedFeatures
from ._inference.linear import project_off, span, unit_length
from ._looks.basis import Basis
from ._looks.products import partner_trends
from ._looks.residuals import level_indicators
from ._study.design import curves, spline_size
from ._study.study import Study

Floats = NDArray[np.float64]

_ROUNDING = 1e-12
# What a richer model must gain in chi-squared. A curve's price is near Akaike's, so that no misfit
# is left for a correlated feature to explain. Products are many, and need more.
_PRICE_OF_CURVE, _PRICE_OF_COLUMN, _PRICE_OF_PRODUCT = 3, 2, 10


@dataclass
class Terms:
    """Each feature has a line or its levels, and as much of a curve as it has earned."""

    features: BinnedFeatures
    base: Study  # Without any feature.
    # For each feature, blocks of (columns, rows): those in the model, and those on offer.
    _earned: dict[int, list[Floats]] = field(default_factory=dict)
    _spare: dict[int, list[Floats]] = field(default_factory=dict)
    _unexplained: dict[frozenset[int], float] = field(default_factory=dict)
    _pairs: set[tuple[int, int]] = field(default_factory=set)

    def columns(self, chosen: list[int]) -> Floats:
        """Return the (columns, rows) of some features, and of the products among them."""
        parts = [np.empty((0, self.features.bins.shape[1]))]
        for feature in chosen:
            parts += self._earned_by(feature)
        pairs = sorted(pair for pair in self._pairs if set(pair) <= set(chosen))
        return np.vstack([*parts, *map(self._product, pairs)])

    def study_given(self, chosen: list[int]) -> Study:
        """Return the study with some features among its covariates."""
        if not chosen:
            return self.base
        return self.base.given(np.vstack([self.base.design.columns, self.columns(chosen)]))

    def unexplained(self, chosen: list[int]) -> float:
        """Return the share of the responses' variance that a linear fit on features leaves."""
        if (key := frozenset(chosen)) not in self._unexplained:
            residuals = self._residuals(self._basis(chosen))
            self._unexplained[key] = float((residuals**2).sum() / len(residuals)) + _ROUNDING
        return self._unexplained[key]

    def paired_first(self, chosen: list[int]) -> NDArray[np.intp]:
        """Reorder some features, so that those in products come first."""
        return np.array(sorted(chosen, key=lambda each: not self.has_products([each])), np.intp)

    def has_products(self, features: list[int]) -> bool:
        """Tell whether any of the features is a factor of a product."""
        return any(feature in pair for pair in self._pairs for feature in features)

    def best_partner(self, feature: int, partners: NDArray[np.intp], chosen: list[int]) -> int:
        """Return the partner whose product with a feature best fits what `chosen` leave of y."""
        units, others = self.base.units, partners[partners != feature]
        if not len(others):
            return feature
        trends = partner_trends(self.features, others, units)
        own = units.contrasts(self._trend(feature))
        fits = (trends @ (self._residuals(self._basis(chosen)) * own).T) ** 2
        return int(others[(fits.sum(axis=1) / (trends**2 @ own[0] ** 2 + 1e-12)).argmax()])

    def refine(self, chosen: list[int], newcomers: list[int]) -> None:
        """Add the curves, and the newcomers' products, that the data ask for."""
        self._unexplained.clear()
        basis = self._basis(chosen)
        for first in newcomers:
            for second in chosen:
                pair = min(first, second), max(first, second)
                if first != second and pair not in self._pairs:
                    added = self._beyond(basis, self._product(pair))
                    if self._pays(basis, added, _PRICE_OF_PRODUCT):
                        self._pairs.add(pair)
                        basis = np.vstack([basis, added])
        for feature in chosen:
            basis = self._earn_curves(feature, basis)

    def _earn_curves(self, feature: int, basis: Floats) -> Floats:
        """Take each of a feature's spare curves that pays; return the basis with them."""
        spares, self._spare[feature] = self._spare[feature], []
        for curve in spares:
            added = self._beyond(basis, curve)
            if self._pays(basis, added, _PRICE_OF_CURVE + _PRICE_OF_COLUMN * len(added)):
                self._earned[feature].append(curve)
                basis = np.vstack([basis, added])
            else:
                self._spare[feature].append(curve)
        return basis

    def _earned_by(self, feature: int) -> list[Floats]:
        if feature not in self._earned:
            alone = self.features.take(np.array([feature]))
            basis, self._spare[feature] = Basis(alone), []
            self._earned[feature] = [basis.values(), level_indicators(alone)]
            if not alone.is_category[0] and alone.n_bins[0] > 2:
                ranks = basis.ranks()
                # The outermost bins are wide, so their values are the least exact.
                ends = (np.asarray(alone.bins) == [[0], [alone.n_bins[0] - 1]]) * 1.0
                spline = np.array(curves(ranks[0], spline_size(self.base.units.count)))
                self._spare[feature] = [basis.bend(), ranks, ends, *basis.curves(), spline]
        return self._earned[feature]

    def _trend(self, feature: int) -> Floats:
        return Basis(self.features.take(np.array([feature]))).normal_scores()

    def _product(self, pair: tuple[int, int]) -> Floats:
        return self._trend(pair[0]) * self._trend(pair[1])

    def _basis(self, chosen: list[int]) -> Floats:
        return span(self.base.units.centred(self.base.units.means(self.columns(chosen))))

    def _beyond(self, basis: Floats, columns: Floats) -> Floats:
        units = self.base.units
        return span(project_off(unit_length(units.centred(units.means(columns))), basis))

    @cached_property
    def _responses(self) -> Floats:
        return unit_length(self.base.forest_columns(), 1e-100)

    def _residuals(self, basis: Floats) -> Floats:
        return project_off(self._responses, basis)

    def _pays(self, basis: Floats, added: Floats, price: float) -> bool:
        """Tell whether columns beyond the basis gain this much in chi-squared, for any response."""
        left = 1 - ((self._responses @ basis.T) ** 2).sum(axis=1)
        shares = ((self._responses @ added.T) ** 2).sum(axis=1) / np.maximum(left, _ROUNDING)
        chi_squared = shares.max() * (self.base.units.degrees_of_freedom - len(basis))
        return bool(chi_squared > price + 2 * np.log(len(shares)))
