"""Sphinx settings: `sphinx-build -W docs site`."""

project = html_title = "numbapool"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
default_role = "literal"
autodoc_typehints = "none"
myst_heading_anchors = 3
