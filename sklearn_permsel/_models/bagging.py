"""Which rows each tree of the built-in forest is grown on."""

from typing import NamedTuple

from .._parameters import count_or_fraction


class Bagging(NamedTuple):
    """The parameters `max_samples` and `bootstrap`. A tree's draws are its bag."""

    max_samples: float | None = None
    bootstrap: bool = True

    def size(self, n_training_rows: int) -> int:
        """Return how many of so many rows a tree draws."""
        if self.max_samples is None:
            return n_training_rows
        size = count_or_fraction(self.max_samples, "max_samples", n_training_rows)
        if size > n_training_rows:
            raise ValueError(
                f"max_samples={size} is more than the {n_training_rows} rows that a forest is "
                "trained on. Pass a smaller count, or a fraction of them."
            )
        return size
