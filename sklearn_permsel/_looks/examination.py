"""One round of cheap looks at some hypotheses. Both searches are made of these."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._forest import BinnedFeatures
from .._inference.hypotheses import Hypotheses
from .._inference.permutation import strata_of
from .._inference.units import Units
from .._parallel import Runner
from .combination import Look, strongest_of
from .grouping import group_looks
from .products import Partners, best_products
from .responses import Response, shuffle_response, shuffle_scores
from .statistics import cheap_looks

Positions = NDArray[np.intp]


class Shuffled(NamedTuple):
    """Responses, and the (1 + shuffles, units) permutations to look at them under."""

    responses: list[Response]
    units: Units
    permutations: NDArray[np.int32]


@dataclass(frozen=True)
class Examiner:
    """Looks at hypotheses about features, none of which is constant."""

    features: BinnedFeatures
    hypotheses: Hypotheses
    runner: Runner

    @classmethod
    def of_varying(
        cls, features: BinnedFeatures, hypotheses: Hypotheses, runner: Runner
    ) -> tuple["Examiner", Positions, Positions]:
        """Leave out what is constant. Also return the hypotheses and the features that are kept."""
        varies = ~features.is_constant()
        kept, columns = np.flatnonzero(hypotheses.any(varies)), np.flatnonzero(varies)
        features = features if varies.all() else features.take(columns)
        return cls(features, hypotheses.restricted(kept, columns), runner), kept, columns

    @cached_property
    def _commonest_share(self) -> NDArray[np.float64]:
        return self.features.commonest_share()

    @cached_property
    def strata(self) -> Positions:
        """Which hypotheses have like nulls."""
        return self.hypotheses.strata(self._commonest_share)

    def statistics(
        self, tested: Positions, shuffled: Shuffled, narrow_width: int, priors: Mapping[str, float]
    ) -> list[Look]:
        """Look at the features of the `tested` hypotheses, by each statistic that has a prior."""
        features, units = self.features.take(self.hypotheses.features_of(tested)), shuffled.units
        merged: dict[tuple[str, bool], Look] = {}
        for response in self.runner.each(shuffled.responses):
            versions = shuffle_response(response, units, shuffled.permutations, features.is_sparse)
            for look in cheap_looks(features, versions, narrow_width, units, priors, self.runner):
                _merge(merged, look, response)
        return list(merged.values())

    def products(
        self, tested: Positions, shuffled: Shuffled, partners: Partners, prior: float
    ) -> list[Look]:
        """Look at the products of the `tested` hypotheses' features with the `partners`."""
        columns, units = self.hypotheses.features_of(tested), shuffled.units
        merged: dict[tuple[str, bool], Look] = {}
        for response in self.runner.each(shuffled.responses if len(partners.features) else []):
            scores = shuffle_scores(response, units, shuffled.permutations)
            values = best_products(
                self.features, columns, partners, scores, shuffled.permutations, units, self.runner
            )
            look = Look(
                "products", "interaction", prior * response.prior, values, np.any(values, 1)
            )
            _merge(merged, look, response)
        return list(merged.values())

    def by_hypothesis(self, looks: list[Look], tested: Positions) -> list[Look]:
        """Turn looks at the features of the `tested` hypotheses into looks at those."""
        if self.hypotheses.are_singles:
            return looks
        columns = self.hypotheses.features_of(tested)
        hypotheses = self.hypotheses.restricted(tested, columns)
        strata = strata_of(self._commonest_share[columns])
        return [each for look in looks for each in group_looks(look, hypotheses, strata)]

    def feature_strengths(self, looks: list[Look], tested: Positions) -> NDArray[np.float64]:
        """Return each feature's best statistic for y, to order the members of a group."""
        strengths = np.full(len(self.features.bins), -np.inf)
        if looks:
            best = np.max([look.values[:, 0] + np.log(look.prior) for look in looks], axis=0)
            strengths[self.hypotheses.features_of(tested)] = best
        return strengths


def _merge(merged: dict[tuple[str, bool], Look], look: Look, response: Response) -> None:
    """Keep one look a statistic for all columns of numbers, and one for all of classes."""
    look = look._replace(of_classes=response.are_classes)
    merged[look.key] = strongest_of(merged.get(look.key), look)
