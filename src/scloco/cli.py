"""The command `scloco`."""

import re
import warnings
from pathlib import Path
from typing import Any

import anndata
import click
import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData

from scloco import _store, tl
from scloco._base.limits import MAX_CLUSTERS
from scloco.data.scale import scale_of_first_values
from scloco.inputs.expression import read_expression
from scloco.inputs.gene_lists import GeneIndex, read_lists
from scloco.report import write_report
from scloco.report._writing import check_destination

_LISTS = click.Path(exists=True, dir_okay=False, path_type=Path)
_SOUNDS_LIKE_CLUSTERS = re.compile("leiden|louvain|clust|type|label|annot|ident", re.IGNORECASE)
_TARGET_SUM = 1e4


@click.group()
@click.version_option(package_name="scloco")
def main() -> None:
    """Which genes hold single-cell clusters together, and which clusters are real."""


@main.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--groupby", metavar="COLUMN", help="The column of .obs with the clusters. Required.")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), default="report.html", show_default=True
)
@click.option("--known-markers", type=_LISTS, help="Lists of genes to propose names from, as CSV or GMT.")
@click.option("--gene-sets", type=_LISTS, help="Sets of genes whose share of each split is measured, as GMT or CSV.")
@click.option("--composition", metavar="COLUMN", multiple=True, help="Show who is in each cluster. May be repeated.")
@click.option("--batch-key", metavar="COLUMN", help="Donors or other batches to compare within. They are shown too.")
@click.option("--covariates", metavar="COLUMN", multiple=True, help="What might account for a split. May be repeated.")
@click.option("--basis", metavar="KEY", help="The embedding to draw. By default UMAP, if there is one.")
@click.option("--use-rep", metavar="KEY", help="The embedding to look for gaps in, such as Harmony's.")
@click.option("--layer", metavar="KEY", help="The layer to read, in place of .raw or .X.")
@click.option("--use-raw/--no-use-raw", default=None, help="Whether to read .raw. By default, as scanpy would.")
@click.option("--gene-symbols", metavar="COLUMN", help="The column of .var with the genes' symbols.")
@click.option("--title", help="The page's heading.")
@click.option("--key", default="cluster_tree", show_default=True, help="The stored tree to use, if the file has one.")
@click.option("--n-jobs", type=int, help="Threads. By default one for each core.")
@click.option("--rng", type=int, help="The seed.")
def report(data: Path, output: Path, **options: Any) -> None:
    """Write a page on the clusters in DATA, an .h5ad or .zarr file, which is never changed.

    The values may be counts or log-normalised. Results that are stored in DATA are used, and the others are computed.
    """
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(f"Warning: {message}")
            _report(data, output, **options)
    except (KeyError, OSError, TypeError, ValueError) as error:
        raise click.ClickException(error.args[0] if isinstance(error, KeyError) else str(error)) from error


def _report(
    data: Path,
    output: Path,
    *,
    groupby: str | None,
    known_markers: Path | None,
    gene_sets: Path | None,
    composition: tuple[str, ...],
    basis: str | None,
    gene_symbols: str | None,
    title: str | None,
    key: str,
    n_jobs: int | None,
    **of_tree: Any,
) -> None:
    check_destination(output)
    if output.resolve().is_relative_to(data.resolve()):
        raise ValueError(f"The report would be written into {data}. Choose another --output.")
    adata = _read(data)
    if groupby is None or groupby not in adata.obs:
        problem = "--groupby is missing" if groupby is None else f"There is no column {groupby!r}"
        raise click.UsageError(f"{problem}. {_likely_columns(adata.obs)}")
    for column in filter(None, [*composition, *of_tree["covariates"], of_tree["batch_key"]]):
        if column not in adata.obs:
            raise click.UsageError(f"There is no column {column!r}. The columns are: {', '.join(adata.obs.columns)}.")

    tree = _store.tree_of(adata, groupby, key)
    is_told_more = any(value not in (None, ()) for value in of_tree.values())
    if tree is not None and tree.is_complete and not is_told_more:
        _say(f"Using the stored tree {tree.key!r}.")
        key = tree.key
        if gene_sets is not None:
            _make_log_normalised(adata, tree.entry["params"].get("layer"), tree.entry["params"]["use_raw"])
    else:
        if tree is not None:
            of_tree = _with_stored_options(tree, of_tree)
        use_raw = _make_log_normalised(adata, of_tree["layer"], of_tree["use_raw"])
        genes = GeneIndex.of(adata, (adata.raw if use_raw else adata).var_names, gene_symbols)
        for option, path in {"known_markers": known_markers, "gene_sets": gene_sets}.items():
            if path is not None:
                read_lists(option, path, genes, quietly=True)  # for its refusals, before the wait
        _say(f"Auditing the clusters of {groupby!r}, and finding their genes.")
        of_tree |= {"use_raw": use_raw, "rng": of_tree["rng"] or 0}
        tl.cluster_tree(adata, groupby, key_added=key, n_jobs=n_jobs, **of_tree)

    _say("Measuring the gene sets, and writing the page." if gene_sets else "Writing the page.")
    write_report(
        adata,
        output,
        key=key,
        known_markers=known_markers,
        gene_sets=gene_sets,
        composition=list(filter(None, [of_tree["batch_key"], *composition])),
        basis=basis,
        gene_symbols=gene_symbols,
        title=title,
    )
    _say(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")


def _with_stored_options(tree: _store.StoredTree, given: dict[str, Any]) -> dict[str, Any]:
    """Repeat the options of a stored tree that the command was not given, and say so."""
    stored = {name: tree.audit.params.get(name) for name in given}
    stored["covariates"] = tree.audit.given_covariates
    if given["layer"] is not None or given["use_raw"] is not None:
        stored |= {"layer": None, "use_raw": None}
    repeated = {name: value for name, value in stored.items() if given[name] in (None, ()) and value not in (None, ())}
    said = ", ".join(f"{name}={value!r}" for name, value in repeated.items())
    _say(f"Repeating the options of the stored tree {tree.key!r}: {said}.")
    return given | repeated


def _say(message: str) -> None:
    click.echo(message, err=True)


def _read(data: Path) -> AnnData:
    _say(f"Reading {data}.")
    try:
        adata = anndata.read_zarr(data) if data.is_dir() else anndata.read_h5ad(data)
    except Exception as error:  # h5py, zarr and anndata each have errors of their own
        raise ValueError(f"{data} cannot be read as an .h5ad file or a .zarr folder of an AnnData: {error}") from error
    tables = [adata.var] if adata.raw is None else [adata.var, adata.raw.var]
    if not all(table.index.is_unique for table in tables):
        _say("Some gene names repeat, so the repeats were numbered.")
        adata.var_names_make_unique()
        if adata.raw is not None:
            raw = AnnData(adata.raw.X, var=adata.raw.var)
            raw.var_names_make_unique()
            adata.raw = raw
    return adata


def _likely_columns(obs: pd.DataFrame) -> str:
    n_values = obs.select_dtypes(exclude="float").nunique()
    n_values = n_values[n_values.between(2, min(MAX_CLUSTERS, len(obs) // 2))]
    likeliest_first = sorted(n_values.index, key=lambda column: not _SOUNDS_LIKE_CLUSTERS.search(column))
    if not likeliest_first:
        return "No column of .obs looks like clusters, so cluster the cells first."
    lines = [f"  {column} ({n_values[column]} values)" for column in likeliest_first]
    return "\n".join(["These columns could hold the clusters:", *lines])


def _make_log_normalised(adata: AnnData, layer: str | None, use_raw: bool | None) -> bool:
    """Normalise the matrix that will be read, in memory, if it holds counts. Returns whether that is `.raw`."""
    expression = read_expression(adata, layer=layer, use_raw=use_raw)
    kind = scale_of_first_values(expression.X, expression.log_base).kind
    if kind not in ("counts", "unlogged"):
        _say(f"Taking the values of {expression.name} as they are.")
        return expression.use_raw

    what = "counts" if kind == "counts" else "values that were never logged"
    _say(f"{expression.name} holds {what}: scaling each cell to {_TARGET_SUM:,.0f}, and taking logs.")
    logged = AnnData(expression.X.astype(np.float32, copy=False), var=(adata.raw if expression.use_raw else adata).var)
    sc.pp.normalize_total(logged, target_sum=_TARGET_SUM)
    sc.pp.log1p(logged)
    adata.uns.pop("log1p", None)
    if expression.use_raw:
        adata.raw = logged
    elif layer is not None:
        adata.layers[layer] = logged.X
    else:
        adata.X = None  # else the values would be cast to the counts' type
        adata.X = logged.X
    return expression.use_raw
