"""Right-censored times, as numbers that any statistic can take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from .linear import fit_predictor

Floats = NDArray[np.float64]

_MIN_EVENTS_TO_TELL = 10
_PENALTY = 0.1  # On the variance of the log hazard. It keeps a level without events finite.


class Survival(NamedTuple):
    """Each row's time, and whether an event ended it."""

    times: Floats
    events: NDArray[np.bool_]

    def take(self, rows: NDArray[np.intp]) -> "Survival":
        """Keep only the given rows."""
        return Survival(self.times[rows], self.events[rows])

    def residuals(
        self, log_risks: Floats | None = None, train: NDArray[np.intp] | None = None
    ) -> Floats:
        """Return event minus cumulative hazard: the log-rank score or, with risks, the martingale.

        The baseline hazard is Breslow's, from the `train` rows or from all.
        """
        ranks = np.unique(self.times, return_inverse=True)[1]
        risks = np.ones(len(ranks)) if log_risks is None else np.exp(log_risks - log_risks.max())
        is_used = 1 if train is None else np.bincount(train, minlength=len(ranks))
        return self._residuals(
            ranks, risks, _at_risk(ranks, risks * is_used), self.events * is_used
        )

    def _residuals(
        self, ranks: NDArray[np.intp], risks: Floats, at_risk: Floats, counted_events: NDArray[Any]
    ) -> Floats:
        hazards = np.bincount(ranks, counted_events) / at_risk
        return np.asarray(self.events - risks * np.cumsum(hazards)[ranks])

    def wilcoxon_scores(self, residuals: Floats) -> Floats:
        """Weigh early times more, as Peto and Prentice do. Ranks would depend on the censoring."""
        surviving = np.exp(-np.maximum(self.events - residuals, 0))
        return np.asarray((1 + self.events) * surviving - 1)

    def follows(self, log_risks: Floats) -> bool:
        """Tell whether the risks merely restate the events, or the order of their times."""
        of_events, of_others = log_risks[self.events], log_risks[~self.events]
        if len(of_events) < _MIN_EVENTS_TO_TELL:
            return False
        if len(of_others) >= _MIN_EVENTS_TO_TELL and of_events.min() > of_others.max():
            return True
        ranks = rankdata([of_events, -self.times[self.events]], axis=1)
        return bool(
            np.abs(ranks[0] - ranks[1]).mean() < 0.02 * len(of_events) and ranks.std(axis=1).all()
        )

    def fit_cox(self, basis: Floats) -> Floats:
        """Return each row's log risk under Cox's model on an orthonormal (columns, rows) basis."""
        ranks = np.unique(self.times, return_inverse=True)[1]

        def loss(log_risks: Floats) -> tuple[float, Floats]:
            log_risks = log_risks - log_risks.max()
            at_risk = _at_risk(ranks, risks := np.exp(log_risks))
            value = (np.log(at_risk)[ranks] - log_risks)[self.events].sum()
            return float(value), self._residuals(ranks, risks, at_risk, self.events)

        return fit_predictor(basis * np.sqrt(len(ranks)), loss, _PENALTY)


def _at_risk(ranks: NDArray[np.intp], risks: Floats) -> Floats:
    """Add up, for each distinct time, the risks of the rows that last at least so long."""
    return np.maximum(np.cumsum(np.bincount(ranks, risks)[::-1])[::-1], 1e-300)
