"""The iterative method: test, set aside what was found, remove its effect, and test again."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._inference.corrections import adjust
from ._inference.permutation import null_deviations, pooled_test, standard_scores, strata_of
from ._inference.pvalues import is_at_most
from ._inference.shuffles import moves_between_groups
from ._input.target import Target
from ._models.forest import ForestModel
from ._models.shuffled import real_and_shuffled
from ._parallel import Runner
from ._parameters import resolve_mtry

# Every round is another look at the null features, so each gets only a share of alpha.
_FIRST_SHARE, _LATER_SHARE = 1 / 2, 1 / 8
# Finds that add less than this share are about what chance gives, and earn no further look.
_PROGRESS = 0.1
# Removing the effect of a half-found group of features would hide the rest of that group.
_STRONG_SHARE = 0.4
_MIN_PERMUTATIONS = 31
_MAX_RESIDUAL_TREES = 300


class Plan(NamedTuple):
    """The settings that change from round to round, as the user gave them."""

    alpha: float
    n_permutations: Any
    mtry: Any

    def permutations(self, share: float, n_found: int, pool_share: float) -> int:
        """Choose enough shuffles for a lone feature to pass, from a pool of that share."""
        if self.n_permutations != "auto":
            return int(self.n_permutations)
        margin = np.clip(1.25 / pool_share, 2, 5)
        needed = max(_MIN_PERMUTATIONS, margin / (share * self.alpha * (n_found + 1)))
        return 16 * math.ceil((needed + 1) / 16) - 1  # The engine grows 16 forests at a time.

    def most_permutations(self) -> int:
        """Return the number of shuffles in the largest possible round."""
        return self.permutations(_LATER_SHARE, 1, 0.25)

    def candidates(self, n_features: int, n_remaining: int) -> int:
        """Resolve `mtry` for the features that remain. A count is capped at their number."""
        if self.mtry == "auto":
            return math.ceil(math.sqrt(n_remaining) / 2)
        if isinstance(self.mtry, int | np.integer):
            return min(n_remaining, resolve_mtry(self.mtry, n_features))
        return resolve_mtry(self.mtry, n_remaining)


@dataclass
class Findings:
    """Each feature's results in the round that found it, or else in the first round."""

    rounds: NDArray[np.intp]  # 0 if it was not found.
    first_importances: NDArray[np.float64]  # Always those of the first round.
    importances: NDArray[np.float64]
    null_sample: NDArray[np.float64]
    null_means: NDArray[np.float64]
    null_deviations: NDArray[np.float64]
    scores: NDArray[np.float64]
    pvalues: NDArray[np.float64]
    adjusted_pvalues: NDArray[np.float64]  # Divided by the round's share of alpha.
    n_rounds: int = 0

    @classmethod
    def blank(cls, n_features: int, n_null: int) -> "Findings":
        """Start with no evidence for any feature."""
        zeros, ones = np.zeros((5, n_features)), np.ones((2, n_features))
        null_sample = np.zeros((n_features, n_null))
        return cls(
            np.zeros(n_features, np.intp), zeros[0], zeros[1], null_sample, *zeros[2:], *ones
        )

    @property
    def n_found(self) -> int:
        """The number of features found so far."""
        return int(np.count_nonzero(self.rounds))


class _SummedForests(NamedTuple):
    """One forest for each column of a response, with their importances added."""

    forests: list[ForestModel]

    def importances(
        self, sources: NDArray[np.int32], rng: np.random.Generator, runner: Runner
    ) -> NDArray[np.float64]:
        return np.sum([forest.importances(sources, rng, runner) for forest in self.forests], axis=0)


@dataclass
class _Search:
    forest: ForestModel
    groups: NDArray[np.intp] | None
    plan: Plan
    rng: np.random.Generator
    runner: Runner

    def __post_init__(self) -> None:
        features = self.forest.features
        self.is_testable, self.shares = ~features.is_constant(), features.commonest_share()
        n_null = min(_MIN_PERMUTATIONS, self.plan.most_permutations())
        self.findings = Findings.blank(len(self.shares), n_null)

    def remaining(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.is_testable & (self.findings.rounds == 0))

    def exhaust(self, responses: list[Target]) -> bool:
        """Test against one response while that pays; tell whether it paid at all."""
        findings, at_start = self.findings, self.findings.n_found
        while len(self.remaining()):
            before = findings.n_found
            self.run_round(responses)
            if not _is_progress(findings.n_found - before, before):
                break
        return _is_progress(findings.n_found - at_start, at_start)

    def run_round(self, responses: list[Target]) -> None:
        findings, tested = self.findings, self.remaining()
        share = _LATER_SHARE if findings.n_rounds else _FIRST_SHARE
        mtry = self.plan.candidates(len(self.shares), len(tested))
        forest = replace(self.forest, features=self.forest.features.take(tested), mtry=mtry)
        model: Any = _SummedForests([replace(forest, target=response) for response in responses])
        _, pool_sizes = np.unique(strata_of(self.shares[tested]), return_counts=True)
        count = self.plan.permutations(share, findings.n_found, pool_sizes.min() / len(tested))
        y = self.forest.target.values
        real, null = real_and_shuffled(model, y, self.groups, count, self.rng, self.runner)

        # Earlier finds enter with p = 0: they count among the discoveries of the whole search.
        pvalues = np.zeros(len(self.shares))
        pvalues[tested] = pooled_test(real, null, self.shares[tested]).values
        adjusted = np.minimum(adjust(pvalues, self.is_testable, "fdr_bh")[tested] / share, 1)
        is_new = is_at_most(adjusted, self.plan.alpha)

        findings.n_rounds += 1
        findings.rounds[tested[is_new]] = findings.n_rounds
        if findings.n_rounds == 1:
            findings.first_importances[tested] = real
        kept = is_new | (findings.n_rounds == 1)
        for column, values in (
            (findings.importances, real),
            (findings.null_sample, null[:, : findings.null_sample.shape[1]]),
            (findings.null_means, null.mean(axis=1)),
            (findings.null_deviations, null_deviations(null)),
            (findings.scores, standard_scores(real, null)),
            (findings.pvalues, pvalues[tested]),
            (findings.adjusted_pvalues, adjusted),
        ):
            column[tested[kept]] = values[kept]

    def residuals(self, features: NDArray[np.intp]) -> list[Target]:
        """Return what a forest on these features leaves of y, out of bag: a column a class."""
        forest = replace(
            self.forest,
            features=self.forest.features.take(features),
            n_trees=min(self.forest.n_trees, _MAX_RESIDUAL_TREES),
            mtry=resolve_mtry(1 / 3, len(features)),
            min_node_size=max(5, self.forest.min_node_size // 2),
        )
        outputs, predicted = self._outputs(), forest.out_of_bag_predictions(self.rng, self.runner)
        return self._responses(
            outputs - np.where(np.isnan(predicted), outputs.mean(axis=0), predicted)
        )

    def first_responses(self) -> list[Target]:
        """Return y itself, unless shuffles within groups make its group means irrelevant."""
        if self.groups is None or self._moves_between_groups():
            return [self.forest.target]
        return self._responses(self._outputs())

    def _outputs(self) -> NDArray[np.float64]:
        y, n_classes = self.forest.target.values, self.forest.target.n_classes
        return (y[:, None] == np.arange(n_classes) if n_classes > 2 else y[:, None]).astype(float)

    def _moves_between_groups(self) -> bool:
        return self.groups is not None and moves_between_groups(
            self.forest.target.values, self.groups
        )

    def _responses(self, outputs: NDArray[np.float64]) -> list[Target]:
        """Keep the part that shuffles move: the groups' means, or else the rest."""
        columns, groups = list(outputs.T), self.groups
        if groups is not None:
            means = np.array(
                [(np.bincount(groups, c) / np.bincount(groups))[groups] for c in columns]
            )
            columns = list(means if self._moves_between_groups() else outputs.T - means)
        return [Target(column, 0, "regression") for column in columns]


def _is_progress(n_new: int, n_old: int) -> bool:
    return n_new > _PROGRESS * n_old


def run_rounds(
    forest: ForestModel,
    groups: NDArray[np.intp] | None,
    plan: Plan,
    rng: np.random.Generator,
    runner: Runner,
) -> Findings:
    """Search until the residuals of all that was found lead to nothing more."""
    search = _Search(forest, groups, plan, rng, runner)
    findings, responses = search.findings, search.first_responses()
    is_removed = np.zeros(len(findings.rounds), np.bool_)
    while True:
        has_paid = search.exhaust(responses)
        waiting = np.flatnonzero((findings.rounds > 0) & ~is_removed)
        if not _is_progress(len(waiting), int(is_removed.sum())) or not len(search.remaining()):
            return findings
        if has_paid:
            n_strong = max(1, int(_STRONG_SHARE * len(waiting)))
            waiting = waiting[np.argsort(-findings.scores[waiting], kind="stable")[:n_strong]]
        is_removed[waiting] = True
        responses = search.residuals(np.flatnonzero(is_removed))
