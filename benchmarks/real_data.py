"""The public data sets that the benchmarks can use. `README.md` here lists their sources."""

from functools import cache
from pathlib import Path

import pandas as pd


@cache
def load(folder: Path, name: str):
    """Return X and y of `<folder>/<name>.csv.gz`, whose response is the column `target`."""
    # "None" is a real category in the Ames data.
    table = pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    return table.drop(columns="target"), table["target"]
