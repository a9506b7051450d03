"""From all looks to one p-value a feature."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from scipy.stats import false_discovery_control

from .tails import calibrate_by_stratum
from .thresholds import Thresholds

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Map = Callable[[Callable[[Any], Any], Any], Iterable[Any]]

_MAX_LOG_EVIDENCE = 60  # Far beyond any shuffle, and safe to add up in single precision.
MAX_LOG_DOUBLE = 600
_LEARNING_STEPS = 3
_LATER_PRIOR = 0.5  # The prior weight of a later round, beside 1 for the first.
_LUCKY = 0.98
_TINY = 1e-12
_CELLS_PER_CHUNK = 2**19


class Look(NamedTuple):
    """One statistic on one response. Costly ones take only the first few of the shuffles."""

    name: str
    pattern: str
    prior: float
    values: NDArray[np.floating]  # (features, 1 + shuffles)
    applies: NDArray[np.bool_]  # (features,)
    of_classes: bool = False

    @property
    def key(self) -> tuple[str, bool]:
        """What tells it from the other looks of a round."""
        return self.name, self.of_classes


def strongest_of(first: Look | None, second: Look) -> Look:
    """Merge one statistic on two columns of y, by its maximum."""
    if first is None:
        return second
    values = np.maximum(first.values, second.values, out=first.values)
    prior, applies = max(first.prior, second.prior), first.applies | second.applies
    return first._replace(prior=prior, values=values, applies=applies)


def stacked(parts: list[tuple[list[Look], int]]) -> list[Look]:
    """Join the looks at several sets of features, each given with its number of features."""
    if len(parts) == 1:
        return parts[0][0]
    total, joined, start = sum(count for _, count in parts), dict[tuple[str, bool], Look](), 0
    for looks, count in parts:
        for look in looks:
            if look.key not in joined:
                blank = np.zeros((total, look.values.shape[1]), np.float32)
                joined[look.key] = look._replace(values=blank, applies=np.zeros(total, np.bool_))
            joined[look.key].values[start : start + count] = look.values
            joined[look.key].applies[start : start + count] = look.applies
        start += count
    return list(joined.values())


class Combination:
    """Each feature's evidence: the weighted mean of 1/p over its looks.

    It is kept for y and for each shuffle, under the same weights. So the weights and the looks'
    own p-values decide the power, but the final count against the shuffles decides the errors.
    """

    def __init__(self, strata: NDArray[np.intp], alpha: float, map_chunks: Map = map) -> None:
        self._strata, self._alpha, self._map = strata, alpha, map_chunks
        self._pool = np.arange(len(strata))
        self._total_weights = np.full(len(strata), _TINY)
        # Both by the looks' width, 1 + shuffles: sums of weight / p, and the mean weight.
        self._sums: dict[int, Singles] = {}
        self._mean_weights: dict[int, float] = defaultdict(float)
        # For y alone: log(weight / p), summed over the looks of each pattern.
        self._by_pattern: dict[str, Floats] = {}

    def add(self, looks: list[Look], tested: NDArray[np.intp]) -> None:
        """Take in one round's looks at the `tested` features, overwriting their values."""
        strata = self._strata[tested]
        list(self._map(lambda look: calibrate_by_stratum(look.values, look.applies, strata), looks))
        weights = self._learn_weights(looks, tested)
        for look, weight in zip(looks, weights, strict=True):
            self._add_look(look, weight, tested)
        add_chunk = partial(self._add_evidence, looks, weights.astype(np.float32), tested)
        list(self._map(add_chunk, self._chunks(len(tested))))
        # Features that were set aside earn nothing from this round, but their mean includes it.
        added = np.full(len(self._strata), np.median(weights.sum(axis=0)))
        added[tested] = weights.sum(axis=0)
        self._total_weights += added
        self._pool = tested

    def _add_look(self, look: Look, weights: Floats, tested: NDArray[np.intp]) -> None:
        n_features, width = len(self._strata), look.values.shape[1]
        logs = self._by_pattern.setdefault(look.pattern, np.full(n_features, -np.inf))
        with np.errstate(divide="ignore"):
            logs[tested] = np.logaddexp(logs[tested], np.log(weights) + look.values[:, 0])
        if width not in self._sums:
            # Not np.zeros: to read such memory and then write it stalls all the threads.
            sums = self._sums[width] = np.empty((n_features, width), np.float32)
            list(self._map(lambda chunk: sums[chunk].fill(0), self._chunks(n_features)))
        self._mean_weights[width] += float(weights.mean())

    def _add_evidence(
        self, looks: list[Look], weights: Singles, tested: NDArray[np.intp], chunk: slice
    ) -> None:
        for look, weight in zip(looks, weights, strict=True):
            evidence = np.minimum(look.values[chunk], _MAX_LOG_EVIDENCE, out=look.values[chunk])
            np.exp(evidence, out=evidence)
            evidence *= weight[chunk, None]
            self._sums[evidence.shape[1]][tested[chunk]] += evidence

    def _chunks(self, n_features: int) -> list[slice]:
        # Every chunk gives a count for each feature, so it must hold far more values.
        size = max(1, max(_CELLS_PER_CHUNK, 64 * n_features) // max(self._sums, default=1))
        return [slice(first, first + size) for first in range(0, n_features, size)]

    def _learn_weights(self, looks: list[Look], tested: NDArray[np.intp]) -> Floats:
        """Return (looks, features): a look's prior, plus its share in features that stand out.

        A feature's own share is left out, or it would choose the look that flatters it. Nothing
        is learnt unless something stands out under the priors, so pure noise is tested by them.
        """
        priors = np.array([look.prior * look.applies for look in looks], float)
        priors *= (_LATER_PRIOR if self._sums else 1) / np.maximum(priors.sum(axis=0), _TINY)
        weights = priors
        evidence = np.exp(
            np.minimum([look.values[:, 0] for look in looks], MAX_LOG_DOUBLE, dtype=float)
        )
        earlier = np.exp(np.minimum(self.log_evidence()[tested], MAX_LOG_DOUBLE))
        pvalues = np.zeros(len(self._strata))  # Earlier finds count as discoveries.
        level = np.log(len(pvalues) / (self._alpha / 2 * max(1, len(pvalues) - len(tested))))
        trust = np.ones((len(looks), 1))
        if self._sums:
            trust[:, 0] = list(self._map(partial(_beyond_chance, level=level), looks))
        for _ in range(_LEARNING_STEPS):
            terms = evidence * weights / np.maximum(weights.sum(axis=0), _TINY)
            pvalues[tested] = 1 / np.maximum(terms.sum(axis=0), 1)
            stands_out = false_discovery_control(pvalues)[tested] <= self._alpha / 2
            shares = stands_out * terms / np.maximum(terms.sum(axis=0) + earlier, 1)
            weights = priors + (priors > 0) * trust * (shares.sum(axis=1, keepdims=True) - shares)
        return weights

    def log_evidence(self) -> Floats:
        """Return the log of each feature's evidence for y."""
        nothing = np.log(np.full(len(self._strata), _TINY**2))
        sums = logsumexp([nothing, *self._by_pattern.values()], axis=0)
        return np.asarray(sums - np.log(self._total_weights))

    def null_log_evidence(self) -> Floats:
        """Return the same for the shuffles that all looks have, (features, shuffles)."""
        width = min(self._sums)
        sums = np.sum([part[:, 1:width] for part in self._sums.values()], axis=0, dtype=float)
        return np.asarray(np.log(np.maximum(sums / self._total_weights[:, None], _TINY)))

    def patterns(self) -> NDArray[np.str_]:
        """Name the kind of look that gave each feature most of its evidence."""
        names, logs = zip(*self._by_pattern.items(), strict=True)
        return np.array(names)[np.argmax(logs, axis=0)]

    def pvalues(self) -> Floats:
        """Count each feature's evidence against all shuffles of all features still tested.

        The share of the null that reaches a level is built up in steps. The cheapest looks give
        theirs from all the shuffles, and costlier ones add theirs from the shuffles they have.
        y counts as one more shuffle, spread over the steps by their weights.
        """
        weights = self._total_weights.astype(np.float32)
        real = np.sum([part[:, 0] for part in self._sums.values()], axis=0) / weights
        order = np.argsort(real)[np.count_nonzero(real == 0) :]
        if not len(order):
            return np.ones(len(real))
        thresholds = Thresholds(real[order] * np.float32(1 - 1e-4))  # Rounding must not break ties.
        parts = [self._pool[chunk] for chunk in self._chunks(len(self._pool))]
        counts = reduce(np.add, self._map(partial(self._count_steps, weights, thresholds), parts))
        shares = np.zeros(len(real))
        for width, (before, after) in zip(sorted(self._sums, reverse=True), counts, strict=True):
            share = self._mean_weights[width] / max(sum(self._mean_weights.values()), _TINY)
            shares[order] += (share - before + after) / (len(self._pool) * (width - 1) + 1)
        strongest_first = order[::-1]
        shares[strongest_first] = np.maximum.accumulate(shares[strongest_first])
        return np.where(real > 0, np.minimum(shares, 1), 1)

    def _count_steps(
        self, weights: Singles, thresholds: Thresholds, features: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        """Return (widths, 2, thresholds): the nulls that reach each, before and after a step."""
        counts, so_far = [], None
        for width in sorted(self._sums, reverse=True):
            null = self._sums[width][features, 1:]
            null /= weights[features, None]
            earlier = null[:, :0] if so_far is None else so_far[:, : width - 1]
            null[:, : earlier.shape[1]] += earlier
            counts.append([thresholds.count_at_least(earlier), thresholds.count_at_least(null)])
            so_far = null
        return np.array(counts)


def _beyond_chance(look: Look, level: float) -> float:
    """Return the share of y's log evidence above a level that even a lucky shuffle lacks.

    Correlated features stand out together by chance. Over many rounds some look will meet such
    a crowd, and must not gain weight by it.
    """
    excess = np.maximum(look.values - np.float32(level), 0).sum(axis=0)
    return max(0.0, 1 - float(np.quantile(excess[1:], _LUCKY)) / max(float(excess[0]), _TINY))
