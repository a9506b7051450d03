"""The iterative method: look, set aside what was found, remove its effect, and look again."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import false_discovery_control

from ._blas import one_blas_thread
from ._inference.hypotheses import Hypotheses
from ._inference.pvalues import is_at_most
from ._looks.combination import Combination, Look
from ._looks.examination import Examiner, Shuffled
from ._looks.forest import forest_look, out_of_bag_errors
from ._looks.products import Partners, choose_partners
from ._looks.residuals import additive_models, residuals_of
from ._looks.responses import Response, count_columns
from ._models.forest import ForestModel
from ._models.shuffled import real_first
from ._parallel import Runner
from ._study.forests import ResidualForests
from ._study.study import Study

Floats = NDArray[np.float64]

# Each look's weight before anything is found. Trends have most of it, so that a lone one costs
# little more than in a t-test.
_PRIORS = {
    "line": 0.55,
    "ranks": 0.25,
    "trend of a class": 0.3,
    "curve": 0.06,
    "spread": 0.02,
    "missing": 0.06,
    "ranges": 0.02,
    "window": 0.04,
    "levels": 0.8,
    "one level": 0.15,
}
_FOREST_PRIOR, _PRODUCT_PRIOR = 0.04, 0.02
_MAX_ROUNDS = 8
# Finds that add less than this share are about what chance gives, and earn no further round.
_PROGRESS = 0.05
# Removing the effect of a half-found group of features would hide the rest of that group. So
# features join the model only if their log evidence is this share of the best that is waiting.
_STRONG_SHARE = 0.5
_MAX_MODEL_FEATURES = 200
_N_PLOTTED_SHUFFLES = 31


class Widths(NamedTuple):
    """1 + the number of shuffles, for each kind of look."""

    first_trends: int  # They make most of the list, which moves with the seed if they are few.
    later_trends: int
    other_cheap: int
    costly: int  # Forests and products.


class Plan(NamedTuple):
    """The settings of the search, as the user gave them."""

    alpha: float
    n_permutations: Any
    mtry: Any  # Stored selectors hold it.

    def widths(self, n_features: int, n_rows: int, n_columns: int) -> Widths:
        """Take enough shuffles for a lone feature to pass, and more where they are cheap."""
        if self.n_permutations != "auto":
            return Widths._make([int(self.n_permutations) + 1] * 4)
        costly = 16 * math.ceil(max(3 / self.alpha, 64) / 16)  # Forests grow 16 at a time.

        def affordable(n_values: int, most: int) -> int:
            count = min(n_values // n_features, 2**23 // n_rows) // n_columns
            return max(2 * costly, min(count, most))

        return Widths(
            affordable(2**23, 2048), affordable(2**20, 1024), affordable(2**19, 512), costly
        )


class Findings(NamedTuple):
    """What the search has to say, one element a hypothesis. A constant one keeps its blank."""

    pvalues: Floats
    adjusted_pvalues: Floats
    scores: Floats
    null_scores: Floats  # (features, a few shuffles)
    patterns: NDArray[np.object_]
    rounds: NDArray[np.intp]  # The first in which it was significant; 0 if it is not now.
    round_pvalues: Floats
    importances: Floats  # The forest's, (features, 1 + shuffles).
    n_rounds: int


@dataclass
class _Search:
    """The state of the rounds. `forest` has the examiner's features."""

    examiner: Examiner
    forest: ForestModel
    study: Study
    is_confounded: NDArray[np.bool_]
    plan: Plan
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.hypotheses, self.runner = self.examiner.hypotheses, self.examiner.runner
        self.units, self.n_columns = self.study.units, count_columns(self.study.responses)
        n_features, count = self.hypotheses.n_features, len(self.hypotheses.sizes)
        self.widths = self.plan.widths(n_features, self.units.count, self.n_columns)
        self.permutations = self.units.draw_permutations(self.widths.first_trends, self.rng)
        self.combination = Combination(
            self.examiner.strata, self.plan.alpha, self.runner.map_in_process
        )
        self.history: list[Floats] = []  # The p-values after each round.
        self.is_found, self.is_in_model = np.zeros((2, count), np.bool_)
        # The log evidence that each find had when it was set aside, and the same for features.
        self.strengths, self.feature_strengths = np.zeros(count), np.full(n_features, -np.inf)

    def run(self) -> Findings:
        responses = self.study.responses
        with self.runner.portion(0.5):
            with self.runner.portion(0.6):
                importances = self._grow_forests()
            # The forest would read the covariates back from these, and use them as go-betweens.
            look = forest_look(importances, _FOREST_PRIOR, ~self.is_confounded)
            has_paid = self._test(
                [look, *self._cheap_looks(responses, responses, self.widths.first_trends)]
            )
        first_log_evidence = self.combination.log_evidence()
        while len(self.history) < _MAX_ROUNDS and self._extend_model(has_paid):
            with self.runner.portion(0.4):
                has_paid = self._test(
                    self._cheap_looks(*self._residuals(), self.widths.later_trends)
                )
        return self._findings(self.hypotheses.sums(importances), first_log_evidence)

    def _grow_forests(self) -> Floats:
        # Fitting y itself, the means of blocks, which no shuffle moves, would take the splits.
        fits_y = self.study.is_plain and not self.units.blocks.any()
        model = self.forest if fits_y else ResidualForests(self.forest, self.study)
        shuffles = self.units.of_rows(self.permutations[: self.widths.costly])
        return real_first(model, shuffles, self.rng, self.runner)

    def _cheap_looks(
        self, responses: list[Response], for_products: list[Response], width: int
    ) -> list[Look]:
        tested, examiner = np.flatnonzero(~self.is_found), self.examiner
        with self.runner.portion(0.7):
            shuffled = Shuffled(responses, self.units, self.permutations[:width])
            looks = examiner.statistics(tested, shuffled, self.widths.other_cheap, _PRIORS)
        shuffled = Shuffled(for_products, self.units, self.permutations[: self.widths.costly])
        found = self._features_of(self.is_found)
        chosen = choose_partners(examiner.features, self.n_columns, found)
        # Parted from y, the marker of a class would give products unlike the real ones, and noise
        # would stand out against them.
        partners = Partners(chosen, follow_y=np.isin(chosen, found))
        return looks + examiner.products(tested, shuffled, partners, _PRODUCT_PRIOR)

    def _test(self, looks: list[Look]) -> bool:
        """Add a round's looks, and set aside what is safely found; tell whether that was much."""
        tested = np.flatnonzero(~self.is_found)
        strengths = self.examiner.feature_strengths(looks, tested)
        self.combination.add(self.examiner.by_hypothesis(looks, tested), tested)
        self.history.append(self.combination.pvalues())
        adjusted = false_discovery_control(self.history[-1])
        is_new = is_at_most(adjusted, self.plan.alpha / 2) & ~self.is_found
        has_paid = is_new.sum() > _PROGRESS * self.is_found.sum()
        self.strengths[is_new] = self.combination.log_evidence()[is_new]
        new_features = self.hypotheses.features_of(is_new)
        self.feature_strengths[new_features] = strengths[new_features]
        self.is_found |= is_new
        return bool(has_paid)

    def _extend_model(self, gradually: bool) -> bool:
        """Let found features join the model; tell whether another round is worth its cost."""
        is_waiting, size = self.is_found & ~self.is_in_model, self.is_in_model.sum()
        is_full = self.is_found.all() or size >= _MAX_MODEL_FEATURES
        if is_full or is_waiting.sum() <= _PROGRESS * size:
            return False
        if gradually:
            is_waiting &= self.strengths >= _STRONG_SHARE * self.strengths[is_waiting].max()
        self.is_in_model |= is_waiting
        return True

    def _residuals(self) -> tuple[list[Response], list[Response]]:
        """Return what the model leaves of y, and what its additive part alone leaves.

        Products look at the second: a forest would take up the very interactions they seek.
        """
        kept = self.examiner.features.take(
            self._features_of(self.is_in_model)[:_MAX_MODEL_FEATURES]
        )
        models, forest = additive_models(kept, self.units), replace(self.forest, features=kept)

        def forest_errors(y: Floats) -> Floats:
            with self.runner.portion(0.1):
                return out_of_bag_errors(forest, y, self.units, self.rng, self.runner)

        return (
            [residuals_of(y, models, self.units, forest_errors) for y in self.study.responses],
            [residuals_of(y, models, self.units) for y in self.study.responses],
        )

    def _features_of(self, is_chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        """List the features of some finds, strongest first."""
        chosen = self.hypotheses.features_of(is_chosen)
        return chosen[np.argsort(-self.feature_strengths[chosen], kind="stable")]

    def _findings(self, importances: Floats, first_log_evidence: Floats) -> Findings:
        history = np.array(self.history)
        adjusted = false_discovery_control(history, axis=1)
        was_significant = is_at_most(adjusted, self.plan.alpha)
        first = (was_significant & was_significant[-1]).argmax(axis=0)
        null = self.combination.null_log_evidence()[:, :_N_PLOTTED_SHUFFLES]
        resolution = math.log(history.shape[1] * self.widths.first_trends)
        return Findings(
            history[-1],
            adjusted[-1],
            _scores(self.combination.log_evidence(), first_log_evidence, resolution),
            _scores(null, null, resolution),
            self.combination.patterns().astype(object),
            (first + 1) * was_significant[-1],
            history[first, np.arange(len(first))],
            importances,
            len(history),
        )


def _scores(log_evidence: Floats, first_log_evidence: Floats, resolution: float) -> Floats:
    """Return log10 of the evidence, damped for residuals beyond what the shuffles can resolve.

    There all p-values tie, and the score ranks. A weak feature can explain nearly all of a small
    residual, and should not outrank the strong one that was removed from it.
    """
    excess = np.maximum(log_evidence - resolution, 0)
    kept = np.clip(first_log_evidence - resolution, np.log1p(excess), excess)
    return np.asarray(np.maximum(log_evidence - excess + kept, 0) / math.log(10))


def run_rounds(
    forest: ForestModel,
    hypotheses: Hypotheses,
    study: Study,
    is_confounded: NDArray[np.bool_],
    plan: Plan,
    rng: np.random.Generator,
    runner: Runner,
) -> Findings:
    """Search until the residuals of all that was found lead to nothing more."""
    examiner, kept, columns = Examiner.of_varying(forest.features, hypotheses, runner)
    if not len(kept):
        return _blank_findings(len(hypotheses.sizes), 1, 2, 0)
    forest = replace(forest, features=examiner.features)
    with one_blas_thread():
        found = _Search(examiner, forest, study, is_confounded[columns], plan, rng).run()
    widths = found.null_scores.shape[1], found.importances.shape[1]
    findings = _blank_findings(len(hypotheses.sizes), *widths, found.n_rounds)
    for column, values in zip(findings[:-1], found[:-1], strict=True):
        column[kept] = values
    return findings


def _blank_findings(count: int, n_null_scores: int, n_importances: int, n_rounds: int) -> Findings:
    return Findings(
        pvalues=np.ones(count),
        adjusted_pvalues=np.ones(count),
        scores=np.zeros(count),
        null_scores=np.zeros((count, n_null_scores)),
        patterns=np.full(count, "", object),
        rounds=np.zeros(count, np.intp),
        round_pvalues=np.ones(count),
        importances=np.zeros((count, n_importances)),
        n_rounds=n_rounds,
    )
