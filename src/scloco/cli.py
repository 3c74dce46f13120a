"""The command `scloco`."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import pandas as pd
from anndata import AnnData

from scloco import _store, tl
from scloco._base.limits import MAX_CLUSTERS
from scloco._base.messages import listing, recording
from scloco.data.matrix import UnreadableError
from scloco.inputs.conventions import Chosen, choose_slot, is_filtered, read_chosen
from scloco.inputs.data_file import DataFile, Slot, open_data
from scloco.inputs.genes import GeneIndex
from scloco.inputs.lists import read_lists
from scloco.report import write_report
from scloco.report._checks import check_destination, choose_basis, columns_of_labels, read_embedding

_LISTS = click.Path(exists=True, dir_okay=False, path_type=Path)
_SOUNDS_LIKE_CLUSTERS = re.compile("leiden|louvain|clust|type|label|annot|ident", re.IGNORECASE)
_ARGUMENT = re.compile(r"\b(basis|batch_key|covariates|gene_symbols|layer|use_raw|use_rep)=(?=[\s.,]|$)")
_ANOTHER_MATRIX = "choose another matrix with --layer, --use-raw or --no-use-raw"
_OF_TREE = ("batch_key", "covariates", "use_rep", "layer", "use_raw", "rng")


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
@click.option("--known-markers", type=_LISTS, help="Lists of genes, or a table of markers, to propose names from.")
@click.option("--gene-sets", type=_LISTS, help="Sets of genes whose share of each split is measured.")
@click.option("--composition", metavar="COLUMN", multiple=True, help="Show who is in each cluster. May be repeated.")
@click.option("--names", metavar="COLUMN", help="Earlier names, to show and to propose where a cluster's cells agree.")
@click.option("--lineages", metavar="COLUMN", help="Earlier lineages, which a cluster keeps where its cells agree.")
@click.option("--expression/--no-expression", default=True, help="Whether the page can draw genes on the cells.")
@click.option("--batch-key", metavar="COLUMN", help="Donors or other batches to compare within. They are shown too.")
@click.option("--covariates", metavar="COLUMN", multiple=True, help="What might account for a split. May be repeated.")
@click.option("--basis", metavar="KEY", help="The embedding to draw. By default the file's own choice, or UMAP.")
@click.option("--use-rep", metavar="KEY", help="The embedding to look for gaps in, such as Harmony's.")
@click.option("--layer", metavar="KEY", help="The layer to read. By default log values are looked for, then counts.")
@click.option("--use-raw/--no-use-raw", default=None, help="Whether to read .raw.")
@click.option("--gene-symbols", metavar="COLUMN", help="The column of .var with the genes' symbols.")
@click.option("--title", help="The page's heading.")
@click.option("--key", default="cluster_tree", show_default=True, help="The stored tree to use, if the file has one.")
@click.option("--n-jobs", type=int, help="Threads. By default one for each core.")
@click.option("--rng", type=int, help="The seed.")
def report(data: Path, output: Path, **options: Any) -> None:
    """Write a page on the clusters in DATA, an .h5ad, .zarr or .zarr.zip, which is read in blocks and never changed.

    The values may be counts or log-normalised. Results that are stored in DATA are used, and the others are computed.
    """
    try:
        with warnings.catch_warnings(), recording():
            warnings.showwarning = lambda message, *_: _say(f"Warning: {message}")
            if output.resolve().is_relative_to(data.resolve()):
                raise ValueError(f"The report would be written into {data}. Choose another --output.")
            check_destination(output)
            _say(f"Reading {data}.")
            with open_data(data) as file:
                of_tree = {name: options.pop(name) for name in _OF_TREE}
                _report(file, output, of_tree, **options)
    except (KeyError, OSError, TypeError, ValueError) as error:
        raise click.ClickException(_for_the_command(error)) from error


def _for_the_command(error: Exception) -> str:
    """Put an error in one line, whose advice names the command's options and not Python's."""
    message = str(error.args[0]) if isinstance(error, KeyError) else str(error)
    if isinstance(error, UnreadableError):
        message += f" Copy the file again, or {_ANOTHER_MATRIX}."
    message = message.replace("leave the genes out with mask_var", _ANOTHER_MATRIX)
    return _ARGUMENT.sub(lambda argument: "--" + argument[1].replace("_", "-"), " ".join(message.splitlines()))


def _report(
    file: DataFile,
    output: Path,
    of_tree: dict[str, Any],
    *,
    groupby: str | None,
    composition: tuple[str, ...],
    basis: str | None,
    gene_symbols: str | None,
    key: str,
    n_jobs: int | None,
    **of_page: Any,
) -> None:
    if groupby is None or groupby not in file.obs:
        problem = "--groupby is missing" if groupby is None else f"There is no column {groupby!r}"
        raise click.UsageError(f"{problem}. {_likely_columns(file.obs)}")
    uns = file.read_uns(_is_shown)
    tree = _store.tree_of(AnnData(obs=file.obs, uns=uns), groupby, key)
    is_told_more = any(value not in (None, ()) for value in of_tree.values())
    is_reused = tree is not None and not is_told_more and tree.is_complete and _can_be_read_again(file, tree)
    if tree is not None:
        key = tree.key
        of_tree = _with_stored_options(file, tree, of_tree, is_reused=is_reused)

    slot = choose_slot(file, of_tree.pop("layer"), of_tree.pop("use_raw"))
    basis = choose_basis(file.keys("obsm"), basis, uns.get("default_embedding"))
    if basis is not None:
        _say(f"Drawing the cells in .obsm[{basis!r}].")
    else:
        _say(f"Found no embedding to draw the cells in. Choose one with --basis. There: {listing(file.keys('obsm'))}.")
    parts = {"obs": file.obs, "uns": uns, "obsm": file.read("obsm", [basis, of_tree["use_rep"]])}
    chosen = read_chosen(file, slot, gene_symbols, parts, _say)
    columns = list(filter(None, [of_tree["batch_key"], *composition]))
    _check_before_the_wait(chosen, columns, basis, of_page)

    if not is_reused:
        _say(f"Auditing the clusters of {groupby!r}, and finding their genes.")
        of_tree |= vars(slot) | {"mask_var": chosen.mask_var, "rng": of_tree["rng"] or 0}
        tl.cluster_tree(chosen.adata, groupby, key_added=key, n_jobs=n_jobs, **of_tree)
    _say("Measuring the gene sets, and writing the page." if of_page["gene_sets"] else "Writing the page.")
    write_report(
        chosen.adata, output, key=key, composition=columns, basis=basis, gene_symbols=chosen.gene_symbols, **of_page
    )
    _say(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB).")


def _say(message: str) -> None:
    click.echo(message, err=True)


def _is_shown(key: str, stamp: Mapping[str, Any]) -> bool:
    """Whether the page may need an entry of `.uns`. A ranking can take gigabytes, and it needs none."""
    return key.endswith("_colors") or key == "default_embedding" or stamp.get("kind", "ranking") != "ranking"


def _can_be_read_again(file: DataFile, tree: _store.StoredTree) -> bool:
    """Whether the file still has the log values that a tree was made from, with every gene."""
    slot = Slot(tree.params.get("layer"), bool(tree.params["use_raw"]))
    return bool(tree.params["log_base"]) and slot in file.slots and not is_filtered(file, slot).any()


def _with_stored_options(
    file: DataFile, tree: _store.StoredTree, given: dict[str, Any], *, is_reused: bool
) -> dict[str, Any]:
    """Repeat the options of a stored tree that the command was not given, and say so."""
    stored = {name: tree.audit.params.get(name) for name in ("batch_key", "use_rep", "rng")}
    stored["covariates"] = tree.audit.given_covariates
    if given["layer"] is None and given["use_raw"] is None and _can_be_read_again(file, tree):
        stored |= {"layer": tree.params.get("layer"), "use_raw": bool(tree.params["use_raw"])}
    repeated = {name: value for name, value in stored.items() if given[name] in (None, ()) and value not in (None, ())}
    said = ", ".join(f"{name}={value if name == 'rng' else repr(value)}" for name, value in repeated.items())
    _say(f"{'Using' if is_reused else 'Repeating the options of'} the stored tree {tree.key!r}: {said}.")
    return given | repeated


def _check_before_the_wait(chosen: Chosen, columns: list[str], basis: str | None, of_page: dict[str, Any]) -> None:
    """Refuse now what writing the page would. The tree checks its own options before it reads the matrix."""
    columns_of_labels(chosen.adata, columns, of_page["names"], of_page["lineages"])
    if basis is not None:
        read_embedding(chosen.adata, basis)
    genes = GeneIndex.of(chosen.adata, None, chosen.gene_symbols)
    for option in ("known_markers", "gene_sets"):
        if of_page[option] is not None:
            read_lists(option, of_page[option], genes, quietly=True)


def _likely_columns(obs: pd.DataFrame) -> str:
    n_values = obs.select_dtypes(exclude="float").nunique()
    n_values = n_values[n_values.between(2, min(MAX_CLUSTERS, len(obs) // 2))]
    likeliest_first = sorted(n_values.index, key=lambda column: not _SOUNDS_LIKE_CLUSTERS.search(column))
    if not likeliest_first:
        return "No column of .obs looks like clusters, so cluster the cells first."
    lines = [f"  {column} ({n_values[column]} values)" for column in likeliest_first]
    return "\n".join(["These columns could hold the clusters:", *lines])
