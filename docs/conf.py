"""Settings of the documentation site."""

project = "skdeconv"
author = "The skdeconv developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = project

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "code"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    "exclude-members": "set_fit_request, set_score_request, set_transform_request",
}
napoleon_use_ivar = True
napoleon_use_rtype = False
strip_signature_backslash = True  # napoleon then escapes the underscore that ends an attribute's name
