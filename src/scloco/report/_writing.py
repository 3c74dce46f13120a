"""Putting the page together in one file."""

from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from os import PathLike
from pathlib import Path
from uuid import uuid4

import jinja2
from anndata import AnnData
from jinja2.utils import htmlsafe_json_dumps
from scanpy import logging as logg

from scloco._base.docs import shared_docs
from scloco._base.messages import recorded, recording
from scloco.inputs.lists import GeneLists
from scloco.report._checks import check_destination
from scloco.report._content import content
from scloco.report._notices import in_plain_words

# In the order that they run. They share one scope.
_SCRIPTS = (
    *("dom", "csv", "data", "expression", "work", "keeping", "selection", "sheet", "saving", "tables", "downloads"),
    *("colouring", "labels", "drawing", "map", "figure", "tree", "list", "progress", "naming", "cluster"),
    *("spelling", "query", "genes", "compare", "main"),
)


@shared_docs
def write_report(
    adata: AnnData,
    path: str | PathLike[str],
    *,
    key: str = "cluster_tree",
    known_markers: GeneLists | None = None,
    gene_sets: GeneLists | None = None,
    composition: str | Sequence[str] | None = None,
    names: str | None = None,
    lineages: str | None = None,
    basis: str | None = None,
    expression: bool = True,
    gene_symbols: str | None = None,
    title: str | None = None,
) -> None:
    """Write one HTML file in which a colleague reads the clusters, looks up genes, and names them.

    It opens with no server and no network. The names come back as a sheet, for :func:`read_names`. :doc:`/report` says
    what the file holds. If the clusters have names already, it opens as finished. `adata` is left as it is.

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
        Columns of `.obs`, such as the donor and the condition, whose shares of each cluster are shown. They can
        colour the cells too. Of a measurement, such as `n_genes`, each cluster's median is shown, and the cells are
        coloured by the means of small groups of nearby cells.
    names
        A column of `.obs` with earlier names, which need not follow today's clusters. Each cluster shows what its cells
        were called, and that name is proposed if 80% of them had it.
    lineages
        A column of `.obs` with earlier lineages. A cluster starts with the one that 80% of its cells had.
    basis
        The embedding to draw, in `.obsm`. By default UMAP, or else the first that is usual for plots.
    expression
        Whether the page can draw genes on the embedding, from the means of small groups of neighbouring cells. That
        takes one pass over the matrix that the tree was made from. Each cluster's means are there in any case.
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
        report = content(
            adata,
            key,
            known_markers=known_markers,
            gene_sets=gene_sets,
            composition=composition,
            names=names,
            lineages=lineages,
            basis=basis,
            expression=expression,
            gene_symbols=gene_symbols,
        )
        # The command's own warnings are in the outermost.
        report["notices"] = in_plain_words([*report["notices"], *recorded(outermost=True)])
    report["title"] = title or f"Clusters of {report['groupby']}"

    template = jinja2.Template(_source("page.html"), autoescape=True)
    as_json = htmlsafe_json_dumps(report, allow_nan=False, separators=(",", ":"))
    script = "\n".join(_source(f"{name}.js") for name in _SCRIPTS)
    style = "".join(_source(f"{name}.css") for name in ("style", "narrow", "print"))
    page = template.render(report=report, as_json=as_json, script=script, style=style, version=version("scloco"))
    _write_whole(page, path.resolve())
    logg.info(f"wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")


def _write_whole(text: str, path: Path) -> None:
    """Write beside the file, and not in a private folder, whose permissions the file would keep on Windows."""
    draft = path.with_name(f".{uuid4().hex}.draft")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _source(name: str) -> str:
    return (files("scloco.report") / "page" / name).read_text(encoding="utf-8")
