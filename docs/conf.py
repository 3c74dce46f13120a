from importlib import metadata

project = "scloco"
author = "the scloco developers"
copyright = f"2026, {author}"
release = metadata.version(project)

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
default_role = "literal"
autodoc_typehints = "none"
napoleon_use_rtype = False
napoleon_use_ivar = True
myst_heading_anchors = 2

# The notebooks keep their outputs. CI overrides this, to check that they still run.
nb_execution_mode = "off"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 300
