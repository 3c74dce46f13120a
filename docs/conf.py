from importlib import metadata

project = "scloco"
author = "the scloco developers"
copyright = f"2026, {author}"
release = metadata.version(project)

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "matplotlib.sphinxext.plot_directive",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["wide.css"]
default_role = "literal"
autodoc_typehints = "none"
napoleon_use_rtype = False
napoleon_use_ivar = True
myst_heading_anchors = 3

plot_include_source = True
plot_html_show_source_link = plot_html_show_formats = False
plot_formats = [("png", 90)]
plot_pre_code = "import warnings, scanpy; warnings.simplefilter('ignore'); scanpy.settings.verbosity = 0"


def draw_examples(app, what, name, function, options, lines):
    """Run each plot's example, and show what it draws."""
    if name.startswith("scloco.pl."):
        start = next(n for n, line in enumerate(lines) if line.startswith(">>>"))
        lines[start:] = [".. plot::", "", *(f"   {line}" for line in lines[start:])]


def setup(app):
    app.connect("autodoc-process-docstring", draw_examples, priority=600)
