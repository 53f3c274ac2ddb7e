"""Sphinx settings."""

from bayestrack import __version__

project = "bayestrack"
author = "The bayestrack developers"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
exclude_patterns = ["_build", "figures", "papers"]  # both are included in other pages
html_theme = "furo"
html_show_copyright = False
default_role = "literal"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
