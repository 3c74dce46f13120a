"""Putting the page together in one file."""

import hashlib
import json
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import jinja2
from anndata import AnnData
from scanpy import logging as logg

from scloco._base.docs import shared_docs
from scloco._base.messages import recorded, recording
from scloco.inputs.lists import GeneLists
from scloco.report._checks import check_destination
from scloco.report._content import content

# In the order that they run. They share one scope.
_SCRIPTS = ("dom", "data", "sheet", "work", "map", "list", "tables", "cluster", "genes", "compare", "main")


@shared_docs
def write_report(
    adata: AnnData,
    path: str | PathLike[str],
    *,
    key: str = "cluster_tree",
    known_markers: GeneLists | None = None,
    gene_sets: GeneLists | None = None,
    composition: str | Sequence[str] | None = None,
    basis: str | None = None,
    gene_symbols: str | None = None,
    title: str | None = None,
) -> None:
    """Write one HTML file in which a colleague reads the clusters, looks up genes, and names them.

    It opens with no server and no network. The names come back as a sheet, for :func:`read_names`. :doc:`/report` says
    what the file holds. `adata` is left as it is.

    Parameters
    ----------
    adata
        With a result of :func:`scloco.tl.cluster_tree`.
    path
        The file to write.
    {key}
    {known_markers}
    gene_sets
        The key of a result of :func:`scloco.tl.gene_set_loco`, or sets to run that on. By default its result for these
        clusters, if there is one.
    composition
        Columns of `.obs`, such as the donor and the condition, whose shares of each cluster are shown.
    basis
        The embedding to draw, in `.obsm`. By default UMAP, or else the first that is usual for plots.
    {gene_symbols}
    title
        The page's heading.

    Examples
    --------
    {example_tree}
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "report.html"
    >>> scloco.write_report(adata, path, known_markers={"B": ["CD79A", "MS4A1"]}, composition="phase")
    """
    path = Path(path).expanduser()
    check_destination(path)
    with recording():
        report = content(adata, key, known_markers, gene_sets, composition, basis, gene_symbols)
        # The command's own warnings are in the outermost.
        report["notices"] = list(dict.fromkeys([*report["notices"], *recorded(outermost=True)]))
    report["title"] = title or f"Clusters of {report['groupby']}"
    # The browser keeps a reader's work under this.
    report["id"] = hashlib.sha256(json.dumps(report, allow_nan=False).encode()).hexdigest()

    template = jinja2.Template(_source("page.html"), autoescape=True)
    script = "\n".join(_source(f"{name}.js") for name in _SCRIPTS)
    page = template.render(report=report, script=script, style=_source("style.css"), version=version("scloco"))
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        draft.write_text(page, encoding="utf-8")
        draft.replace(path)
    logg.info(f"wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")


def _source(name: str) -> str:
    return (files("scloco.report") / "page" / name).read_text(encoding="utf-8")
