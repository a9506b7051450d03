"""The public data sets that the benchmarks can use. `README.md` here lists their sources."""

from functools import cache
from pathlib import Path

import pandas as pd


@cache
def read(folder: Path, name: str):
    """Return the table `<folder>/<name>.csv.gz`."""
    # "None" is a real category in the Ames data.
    return pd.read_csv(folder / f"{name}.csv.gz", keep_default_na=False, na_values=[""])


def load(folder: Path, name: str):
    """Return X and y of a table whose response is the column `target`."""
    table = read(folder, name)
    return table.drop(columns="target"), table["target"]


def load_for_lightgbm(folder: Path, name: str):
    """Return X and y, with text as categories and plain column names."""
    X, y = load(folder, name)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    X.columns = X.columns.str.replace(r"\W", "_", regex=True)
    return X, y
