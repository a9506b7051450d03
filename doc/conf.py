"""Sphinx settings."""

import sklearn_permsel

project = "sklearn-permsel"
version = release = sklearn_permsel.__version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
autodoc_typehints = "none"
numpydoc_show_class_members = False
html_theme_options = {"page_width": "1200px"}
