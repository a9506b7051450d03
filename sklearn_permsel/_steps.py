"""The forward method: add the feature with the most evidence given those in, then test each."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._blas import one_blas_thread
from ._forest import BinnedFeatures
from ._inference.hypotheses import Hypotheses
from ._inference.pvalues import is_at_most
from ._looks.combination import Combination, Look, stacked
from ._looks.examination import Examiner, Shuffled
from ._looks.products import Partners, choose_partners
from ._looks.responses import Kind, count_columns
from ._looks.statistics import PATTERNS
from ._panel import Terms
from ._parallel import Runner
from ._study.study import Study

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]

# Each statistic's weight, which is multiplied by 1 + the number of members with its pattern.
_PRIORS = {
    "line": 0.3,
    "ranks": 0.1,
    "trend of a class": 0.1,
    "bend": 0.2,
    "curve": 0.1,
    "missing": 0.05,
    "levels": 0.6,
    "one level": 0.1,
}
_PRODUCT_PRIOR = 0.08
# These looks come first, and alone may spend this share of a step's threshold.
_QUICK, _QUICK_SHARE = ("line", "ranks", "bend", "missing", "levels", "one level"), 0.5
# A group's strongest features stand for it in the model: up to this many, and this share of what
# degrees of freedom are left.
_MAX_FEATURES_OF_GROUP, _GROUP_SHARE = 50, 1 / 4
_MIN_FREE_SHARE = 1 / 3  # Of the degrees of freedom, what the model must leave.
_MIN_GAIN_TO_RETEST, _MAX_ENTRIES = 2, 2
_PROXY_SHARE = 0.5


class Panel(NamedTuple):
    """What the search has to say, one element a hypothesis."""

    pvalues: Floats  # Given the panel's other members.
    adjusted_pvalues: Floats
    scores: Floats
    patterns: NDArray[np.object_]
    steps: Positions  # The order of entry, from 1; 0 outside the panel.
    gains: Floats  # The share of y's variance that each step added.
    stands_in: Positions  # For a proxy, the step of the member that stands for it; else 0.

    @classmethod
    def blank(cls, count: int) -> "Panel":
        """Start with no evidence."""
        ones, zeros, steps = (
            np.ones((2, count)),
            np.zeros((2, count)),
            np.zeros((2, count), np.intp),
        )
        return cls(
            ones[0], ones[1], zeros[0], np.full(count, "", object), steps[0], zeros[1], steps[1]
        )


class _Test(NamedTuple):
    """Every hypothesis given a panel."""

    pvalues: Floats
    log_evidence: Floats
    patterns: NDArray[np.str_]
    feature_strengths: Floats

    @classmethod
    def blank(cls, count: int) -> "_Test":
        return cls(np.ones(count), np.full(count, -np.inf), np.full(count, "", object), np.zeros(0))


@dataclass
class _Search:
    """The state of the steps. Members are hypotheses; the model holds their features."""

    examiner: Examiner
    study: Study
    alpha: float
    most: int | None
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.count = len(self.examiner.hypotheses.sizes)
        self.terms = Terms(self.examiner.features, self.study)
        self.members: list[int] = []  # In their order of entry.
        self.n_entries = np.zeros(self.count, np.intp)
        self.features_of: dict[int, list[int]] = {}  # What stands for each member in the model.
        self.entry_patterns: dict[int, str] = {}
        # For each member, the log evidence of all hypotheses just before and after it entered.
        self.before: dict[int, Floats] = {}
        self.after: dict[int, Floats] = {}

    def run(self) -> Panel:
        test = None
        while True:
            is_cut = self._grow(test)
            test = self._prune()
            # Dropping members can make room for others.
            if is_cut or self._next_member(test) is None:
                return self._report(test)

    def _grow(self, test: _Test | None) -> bool:
        """Add members while they pass; tell whether the limit on their number cut the panel."""
        newcomers: list[int] = []
        while True:
            if test is None:
                with self.examiner.runner.portion(0.15):
                    test = self._test_outsiders()
            self.after |= dict.fromkeys(newcomers, test.log_evidence)
            if (best := self._next_member(test)) is None:
                break
            newcomers, test = self._enter(best, test), None
        if self.most is None or len(self.members) <= self.most:
            return False
        self.members = self._best_subset(self.most)
        return True

    def _next_member(self, test: _Test) -> int | None:
        """Return the best outsider, if it passes and the search may go on."""
        # Limiting how often one may enter keeps the search from going in a circle.
        is_free = self.n_entries < _MAX_ENTRIES
        is_free[self.members] = False
        if not is_free.any() or len(self.members) >= 2 * (self.most or self.count):
            return None
        best = int(np.flatnonzero(is_free)[test.log_evidence[is_free].argmax()])
        return best if self._passes(test.pvalues[best], 1) else None

    def _passes(self, pvalue: float, n_more: int = 0) -> bool:
        """Apply Benjamini and Hochberg's threshold for a panel with `n_more` members."""
        return bool(
            is_at_most(np.array(pvalue * self.count), self.alpha * (len(self.members) + n_more))
        )

    def _enter(self, best: int, test: _Test) -> list[int]:
        """Add a hypothesis and, if it acts through a product, the other factor too."""
        hypotheses, model = self.examiner.hypotheses, self._model(self.members)
        columns = hypotheses.features_of([best])
        strongest = columns[np.argsort(-test.feature_strengths[columns], kind="stable")]
        room = _GROUP_SHARE * (self.study.units.degrees_of_freedom - len(model))
        entering = {best: strongest[: int(np.clip(room, 1, _MAX_FEATURES_OF_GROUP))].tolist()}
        if test.patterns[best] == "interaction":
            partner = self.terms.best_partner(entering[best][0], self._partners(True), model)
            owner = int(hypotheses.best_owners(np.argsort(np.argsort(-test.log_evidence)))[partner])
            if partner not in [*model, *entering[best]] and owner not in self.members:
                entering[owner] = [*entering.get(owner, []), partner]
        for member, features in entering.items():
            self.members.append(member)
            self.n_entries[member] += 1
            self.features_of[member], self.before[member] = features, test.log_evidence
            self.entry_patterns[member] = str(test.patterns[best])
        leaders = [
            feature for features in entering.values() for feature in (features[0], features[-1])
        ]
        self.terms.refine(self._model(self.members), list(dict.fromkeys(leaders)))
        return list(entering)

    def _best_subset(self, size: int) -> list[int]:
        """Compare the first members with those that remain when the least useful are dropped."""
        left = self.members
        while len(left) > size:
            left = min(
                ([other for other in left if other != member] for member in left), key=self._misfit
            )
        return min(self.members[:size], left, key=self._misfit)

    def _prune(self) -> _Test:
        """Drop members that fail given the others, until none does; return the last test."""
        while True:
            with self.examiner.runner.portion(0.5):
                test = self._test_all()
            failing = [member for member in self.members if not self._passes(test.pvalues[member])]
            if not failing:
                return test
            failing.sort(key=lambda member: test.log_evidence[member])
            for member, worth in zip(failing, [*map(self._worth, failing)], strict=True):
                # One that stands in for a member just dropped has gained, and is tested again.
                if self._worth(member) <= worth + _MIN_GAIN_TO_RETEST:
                    self.members.remove(member)

    def _worth(self, member: int) -> float:
        """Return a member's chi-squared given the others, in a linear fit."""
        others = [other for other in self.members if other != member]
        ratio = self._misfit(others) / self._misfit(self.members)
        return self.study.units.degrees_of_freedom * math.log(ratio)

    def _misfit(self, members: list[int]) -> float:
        return self.terms.unexplained(self._model(members))

    def _model(self, members: list[int]) -> list[int]:
        return list(dict.fromkeys(each for member in members for each in self.features_of[member]))

    def _partners(self, all_pairs: bool) -> Positions:
        model = self.terms.paired_first(self._model(self.members))
        n_columns = count_columns(self.study.responses)
        return choose_partners(self.examiner.features, n_columns, model, all_pairs)

    def _test_outsiders(self) -> _Test:
        """Test what is not in the panel. Costly looks wait until the quick ones find nothing."""
        outsiders, rank = np.setdiff1d(np.arange(self.count), self.members), len(self.members) + 1
        shuffled = self._shuffled(self.members, rank)
        if not len(outsiders) or not self._has_room(shuffled):
            return self._judge([], outsiders)
        test = self._judge([(self._statistics(outsiders, shuffled, _QUICK), outsiders)], outsiders)
        if self._passes(test.pvalues.min() / _QUICK_SHARE, 1):
            return test
        looks = self._statistics(outsiders, shuffled) + self._products(outsiders, shuffled, True)
        return self._judge([(looks, outsiders)], outsiders)

    def _test_all(self) -> _Test:
        """Test the outsiders given the panel, and each member given the others, in one pool."""
        outsiders = np.setdiff1d(np.arange(self.count), self.members)
        sets = [outsiders] * bool(len(outsiders)) + [np.array([each]) for each in self.members]
        parts = []
        for tested in self.examiner.runner.each(sets):
            given = [member for member in self.members if member not in tested]
            shuffled = self._shuffled(given, max(1, len(self.members)))
            if given == self.members and not self._has_room(shuffled):
                parts.append((list[Look](), tested))
                continue
            looks = self._statistics(tested, shuffled)
            if given == self.members or self.terms.has_products(self.features_of[int(tested[0])]):
                looks += self._products(tested, shuffled, False)
            parts.append((looks, tested))
        return self._judge(parts, np.concatenate(sets))

    def _shuffled(self, given: list[int], rank: int) -> Shuffled:
        """Prepare y given some members, with enough shuffles for the threshold of this rank."""
        study = self.terms.study_given(self._model(given))
        # The panel is to predict y, so its spread is not looked at.
        responses = [
            each._replace(kind=Kind.RESIDUALS) if each.kind is Kind.NUMBERS else each
            for each in study.responses
        ]
        affordable = min(2**13 // self.count, 2**17 // study.units.count)
        width = max(math.ceil(5 / (self.alpha * rank)), affordable, 16)
        return Shuffled(responses, study.units, study.units.draw_permutations(width, self.rng))

    def _has_room(self, shuffled: Shuffled) -> bool:
        least = _MIN_FREE_SHARE * self.study.units.degrees_of_freedom
        return shuffled.units.degrees_of_freedom >= least

    def _weigh(self, prior: float, pattern: str) -> float:
        return prior * (1 + sum(self.entry_patterns[each] == pattern for each in self.members))

    def _statistics(
        self, tested: Positions, shuffled: Shuffled, names: Collection[str] = _PRIORS
    ) -> list[Look]:
        priors = {name: self._weigh(_PRIORS[name], PATTERNS[name]) for name in names}
        return self.examiner.statistics(tested, shuffled, len(shuffled.permutations), priors)

    def _products(self, tested: Positions, shuffled: Shuffled, all_pairs: bool) -> list[Look]:
        width = max(16, math.ceil(3 / (self.alpha * max(1, len(self.members)))))
        shuffled = shuffled._replace(permutations=shuffled.permutations[:width])
        prior = self._weigh(_PRODUCT_PRIOR, "interaction")
        # An outsider may depend on the members and still add nothing, so they stay beside it.
        partners = self._partners(all_pairs)
        staying = Partners(partners, follow_y=np.zeros(len(partners), np.bool_))
        return self.examiner.products(tested, shuffled, staying, prior)

    def _judge(self, parts: list[tuple[list[Look], Positions]], tested: Positions) -> _Test:
        """Combine looks at the features of several sets of hypotheses, listed in `tested`."""
        examiner, test = self.examiner, _Test.blank(self.count)
        if not any(looks for looks, _ in parts):
            return test
        strengths = examiner.feature_strengths(*parts[0])
        looks = stacked([(examiner.by_hypothesis(*part), len(part[1])) for part in parts])
        combination = Combination(examiner.strata[tested], self.alpha)
        combination.add(looks, np.arange(len(tested)))
        test.pvalues[tested], test.patterns[tested] = combination.pvalues(), combination.patterns()
        test.log_evidence[tested] = combination.log_evidence()
        return test._replace(feature_strengths=strengths)

    def _report(self, test: _Test) -> Panel:
        panel, members = Panel.blank(self.count), self.members
        panel.steps[members] = np.arange(1, len(members) + 1)
        panel.pvalues[:], panel.patterns[:] = test.pvalues, test.patterns
        # An outsider would be the next member, and is judged at that rank.
        ranks = len(members) + (panel.steps == 0)
        panel.adjusted_pvalues[:] = np.minimum(test.pvalues * self.count / ranks, 1)
        panel.scores[:] = np.maximum(test.log_evidence, 0) / math.log(10)
        left = [self._misfit(members[:size]) for size in range(len(members) + 1)]
        panel.gains[members] = np.maximum(-np.diff(left), 0)
        for member in reversed(members):
            panel.stands_in[self._proxies_of(member) & (panel.steps == 0)] = panel.steps[member]
        return panel

    def _proxies_of(self, member: int) -> NDArray[np.bool_]:
        """Mark what would have served nearly as well as the member, and added little after it."""
        before, after = self.before[member], self.after[member]
        threshold = math.log(self.count / (self.alpha * len(self.members)))
        was_as_good = before >= max(threshold, _PROXY_SHARE * before[member])
        return np.asarray(was_as_good & (after < _PROXY_SHARE * before) & np.isfinite(after))


def run_steps(
    features: BinnedFeatures,
    hypotheses: Hypotheses,
    study: Study,
    alpha: float,
    most: int | None,
    rng: np.random.Generator,
    runner: Runner,
) -> Panel:
    """Search for a panel of at most `most` hypotheses."""
    examiner, kept, _ = Examiner.of_varying(features, hypotheses, runner)
    panel = Panel.blank(len(hypotheses.sizes))
    if not len(kept):
        return panel
    with one_blas_thread():
        found = _Search(examiner, study, alpha, most, rng).run()
    for column, values in zip(panel, found, strict=True):
        column[kept] = values
    return panel
