"""The engine in other circumstances, each in a fresh process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sklearn_permsel

HERE = Path(__file__).parent
# The case left out would only compile another pairing of parts that have already run.
DIGESTS = """
import test_digests
for name in test_digests.CASES.keys() - {"bucket lanes, permutation"}:
    test_digests.test_results_have_their_pinned_bits(name)
print("done")
"""
WITHOUT_THE_FOREST = """
import pickle, sys, warnings
from sklearn.linear_model import Ridge
from sklearn_permsel import CVPermutationImportance, PermutationSelector
from sklearn_permsel.datasets import make_correlated_groups
warnings.simplefilter("ignore")
X, y, _ = make_correlated_groups(60, 8, 1, random_state=0)
for selector, _, _ in pickle.load(open({stored!r}, "rb")):
    selector.transform(X)
for selector in PermutationSelector(estimator=Ridge()), CVPermutationImportance(estimator=Ridge()):
    selector.fit_transform(X, y)
print("numba" in sys.modules, "llvmlite" in sys.modules)
try:
    PermutationSelector().fit(X, y)
except RuntimeError as error:
    print(error)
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


def test_read_only_install_on_a_generic_cpu_stays_in_bounds_and_gives_the_same_bits(package):
    # Permissions do not bind root, but nobody can make a folder where a file is.
    blocked = package / "_forest" / "__pycache__"
    blocked.touch()
    folders = {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked), "PYTHONPATH": str(HERE)}
    found = run(DIGESTS, package.parent, NUMBA_CPU_NAME="generic", NUMBA_BOUNDSCHECK="1", **folders)
    assert found == "done\n"


def test_changing_any_engine_file_outdates_the_cached_code(package):
    engine = package / "_forest"
    (engine / "probe.py").write_text(
        "from ._compiler import entry_point\nfrom .batched.setting import VALUE\n"
        "@entry_point\ndef read():\n    return VALUE\n"
    )
    code = (
        "from sklearn_permsel._forest.probe import read; print(read(), len(read.stats.cache_hits))"
    )
    for value, expected in [(1, "1 0\n"), (1, "1 1\n"), (2, "2 0\n")]:
        (engine / "batched" / "setting.py").write_text(f"VALUE = {value}\n")
        assert run(code, package.parent) == expected


def test_only_the_forest_imports_numba_and_it_says_so_if_compiling_is_off(package):
    code = WITHOUT_THE_FOREST.format(stored=str(HERE.parent / "stored" / "0.1.0.pickle"))
    imported, message = run(code, package.parent, NUMBA_DISABLE_JIT="1").splitlines()
    assert imported == "False False"
    assert "NUMBA_DISABLE_JIT is set" in message


def test_the_package_uses_the_door_and_only_the_compiler_folder_uses_numba():
    root = Path(sklearn_permsel.__file__).parent
    for path in root.rglob("*.py"):
        lines = [line.strip() for line in path.read_text().splitlines()]
        modules = [line.split()[1] for line in lines if line.startswith(("from ", "import "))]
        if "_forest" not in path.parts:
            assert not any("_forest." in module for module in modules), path
        if "_compiler" not in path.parts:
            assert not any(module.startswith(("numba", "llvmlite")) for module in modules), path
