"""pandas and polars convert into each other as they would with pyarrow, but without it."""

import pickle
import subprocess
import sys

import pandas as pd
import polars as pl

CONVERT = """
import pickle, sys
sys.modules["pyarrow"] = None
import numpy as np, pandas as pd, polars as pl
from sklearn_permsel._input.output import select_columns

days = pd.to_datetime(["2020-01-01", None, "2021-06-01"]).as_unit("us")
X = pd.DataFrame({
    "whole": [2**60, 1, 2],
    "real": np.array([0.5, np.nan, 1], np.float32),
    "nullable": pd.array([1, None, 3], "Int32"),
    "flag": [True, False, True],
    "text": ["b", None, "a"],
    "level": pd.Categorical(["a", None, "b"]),
    "grade": pd.Categorical(["high", None, "low"], ["low", "middle", "high"], ordered=True),
    "code": pd.Categorical([7, None, 5]),
    "day": days,
    "local": days.tz_localize("Asia/Tokyo"),
    "wait": days - days[0],
})
columns = np.arange(X.shape[1])
polars = select_columns(X, columns, "polars")
sys.stdout.buffer.write(pickle.dumps((X, polars, select_columns(polars, columns, "pandas"))))
"""


def test_frames_convert_without_pyarrow():
    run = subprocess.run([sys.executable, "-c", CONVERT], stdout=subprocess.PIPE, check=True)
    X, polars, pandas = pickle.loads(run.stdout)
    grades = pl.Enum(["low", "middle", "high"])
    expected = pl.from_pandas(X).with_columns(pl.col("grade").cast(pl.String).cast(grades))
    assert polars.equals(expected) and polars.schema == expected.schema
    # NumPy has no whole number that can be missing.
    pd.testing.assert_frame_equal(pandas, X.astype({"nullable": float, "code": float}))
