"""The compiled engine in other circumstances, each in a fresh process on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sklearn_permsel

FITS = """
import hashlib
import numpy as np, pandas as pd
from sklearn_permsel import CVPermutationImportance, PermutationSelector
rng, digest = np.random.default_rng(0), hashlib.sha256()
for n in (30, 400):
    X = pd.DataFrame(rng.integers(1000, size=(n, 60)))
    X = X.mask(rng.random((n, 60)) < np.arange(60) / 99)
    X[60], X[61], X[62] = rng.choice(list("abcd"), n), 1, rng.integers(3, size=n)
    for y in (rng.integers(999, size=n), np.arange(n) % 2, np.arange(n) % 5):
        for selector in (
            PermutationSelector(n_permutations=20, mtry=40),
            PermutationSelector(n_permutations=20, importance="permutation", min_node_size=1),
            CVPermutationImportance(n_repeats=2),
        ):
            selector.set_params(n_estimators=5, random_state=0).fit(X, y)
            digest.update(selector.feature_importances_.tobytes())
X, y = rng.integers(1000, size=(2500, 20)), rng.integers(999, size=2500)
X[:, 0] %= 2
selector = PermutationSelector(n_permutations=20, n_estimators=3, random_state=0).fit(X, y)
digest.update(selector.null_importances_.tobytes())
print(digest.hexdigest())
"""


@pytest.fixture
def package(tmp_path):
    source = Path(sklearn_permsel.__file__).parent
    return shutil.copytree(
        source, tmp_path / source.name, ignore=shutil.ignore_patterns("__pycache__")
    )


def run(code, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(
        command, cwd=folder, env=environment | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_read_only_install_on_a_generic_cpu_stays_in_bounds_and_gives_the_same_bits(
    package, capsys
):
    # Permissions do not bind root, but nobody can make a folder where a file is.
    blocked = package / "_forest" / "__pycache__"
    blocked.touch()
    found = run(
        FITS,
        package.parent,
        HOME=str(blocked),
        XDG_CACHE_HOME=str(blocked),
        NUMBA_CPU_NAME="generic",
        NUMBA_BOUNDSCHECK="1",
    )
    exec(FITS, {})
    assert found == capsys.readouterr().out


def test_changing_any_engine_file_outdates_the_cached_code(package):
    engine = package / "_forest"
    (engine / "probe.py").write_text(
        "from .jit import entry_point\nfrom .setting import VALUE\n"
        "@entry_point\ndef read():\n    return VALUE\n"
    )
    code = (
        "from sklearn_permsel._forest.probe import read; print(read(), len(read.stats.cache_hits))"
    )
    for value, expected in [(1, "1 0\n"), (1, "1 1\n"), (2, "2 0\n")]:
        (engine / "setting.py").write_text(f"VALUE = {value}\n")
        assert run(code, package.parent) == expected
