"""The code in the README, the manual and the examples runs. Docstrings run as doctests."""

import inspect
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from numpydoc.docscrape import ClassDoc
from selectors_under_test import quick

import sklearn_permsel
from sklearn_permsel.datasets import make_correlated_groups

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("doc/*.md"))]
    if PYTHON_BLOCK.search(page.read_text())
]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page):
    namespace = {}
    for block in PYTHON_BLOCK.findall(page.read_text()):
        exec(compile(block, str(page), "exec"), namespace)
    assert any(hasattr(value, "get_support") for value in namespace.values())


@pytest.mark.parametrize(
    ("script", "expected"),
    [("quickstart", "Selected: x0 x1"), ("biomarker_study", "gene_0"), ("mixed_table", "smoker")],
)
def test_an_example_runs(script, expected, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{script}.py"))
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize("name", [name for name in sklearn_permsel.__all__ if name[0].isupper()])
def test_docstrings_list_the_parameters_and_attributes(name):
    kind = getattr(sklearn_permsel, name)
    doc = ClassDoc(kind)
    assert [entry.name for entry in doc["Parameters"]] == list(inspect.signature(kind).parameters)
    fitted = quick(kind).fit(*make_correlated_groups(30, 6, 1, random_state=0)[:2])
    attributes = {name for name in dir(fitted) if name.endswith("_") and not name.startswith("_")}
    assert {entry.name for entry in doc["Attributes"]} == attributes | {"feature_names_in_"}
