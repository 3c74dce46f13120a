"""What the page shows: the getters' tables, cluster by cluster. page/types.d.ts describes the same for the script."""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco import _store, get
from scloco._base.types import Array
from scloco.get._gene_sets import table_of_shares
from scloco.inputs.expression import read_expression
from scloco.inputs.labels import Grouping
from scloco.inputs.lists import GeneLists
from scloco.inputs.symbols import read_symbol_map
from scloco.pl import _colours
from scloco.report._checks import check_columns
from scloco.report._embedding import sample_of_embedding
from scloco.tl._gene_set_loco import measure_gene_sets

# The most rows of each of a cluster's tables.
_N_GENES = 12
_N_LISTS = 3
_N_SETS = 5
_N_VALUES = 12
_AUDITED = ["verdict", "borderline", "closest", "explained_by", "split_from", "mixture_of", "can_split", "merged_as"]
_OF_GENES = ["gene", "gene_id", "logfoldchange", "pct_group", "pct_reference"]
_MEAN_STEP = 0.01


def content(
    adata: AnnData,
    key: str,
    known_markers: GeneLists | None,
    gene_sets: GeneLists | None,
    composition: str | Sequence[str] | None,
    basis: str | None,
    gene_symbols: str | None,
) -> dict[str, Any]:
    """Gather all that goes into the file."""
    tree = _store.load_tree(adata, key)
    groupby = tree.groupby
    tree.names.of_cells(adata, f"The tree {key!r}", "cluster_tree")  # for its refusals
    if not tree.names.has_same_cells:
        raise ValueError(
            f"The tree {key!r} was made on more cells than these, so the page would not fit its sheet. "
            f"Run scloco.tl.cluster_tree(adata, {groupby!r})."
        )
    labelling = Grouping.of(adata, groupby)
    columns = list(dict.fromkeys([composition] if isinstance(composition, str) else composition or []))
    check_columns(adata, columns)

    overview = get.overview(adata, key, known_markers, columns, gene_symbols=gene_symbols)
    # Clusters that are too small for the tree still need a name.
    labels = list(dict.fromkeys([*overview.index, *labelling.names]))
    positions = np.append(pd.Index(labels).get_indexer(labelling.names), -1)[labelling.labels]
    colours = _colours.of_clusters(adata, groupby, labelling.names)
    table = pd.DataFrame({"label": labels, "colour": map(colours.get, labels)}, index=labels)
    table["cells"] = np.bincount(positions[positions >= 0])
    table["cells_id"] = pd.Series(_store.cluster_ids(adata, labelling))
    table["is_compared"] = overview["against_closest"].notna()
    table = table.join(get.clusters(adata, key=key).filter([*_AUDITED, "n_cells", "replication"]))
    table = table.join(overview.filter(["lineage", "known_as", "unnamed_because"]))

    kinds = {"markers": "markers", "against_closest": "closest", "against_sibling": "sibling"}
    tables = {name: _markers(adata, key, kind, gene_symbols) for name, kind in kinds.items()}
    if known_markers is not None:
        scores = get.name_scores(adata, known_markers, key, gene_symbols=gene_symbols)
        tables["lists"] = _by_cluster(scores, "group", _N_LISTS)
    symbols = read_symbol_map(adata, gene_symbols)
    if measured := _gene_sets(adata, tree, gene_sets, gene_symbols):
        tables["sets"] = _by_cluster(table_of_shares(measured, None, symbols).dropna(subset="share"), "group", _N_SETS)

    clusters = _records(table)
    for cluster in clusters:
        label = cluster["label"]
        cluster |= {kind: rows.get(label, []) for kind, rows in tables.items()}
        cluster["composition"] = [_shares(overview, label, column) for column in columns if label in overview.index]
    return {
        "groupby": groupby,
        "notices": tree.notices,
        "clusters": clusters,
        "nodes": _nodes(get.tree(adata, key, gene_symbols=gene_symbols)),
        "embedding": sample_of_embedding(adata, basis, positions),
        "expression": _expression(tree, symbols),
    }


def _gene_sets(
    adata: AnnData, tree: _store.StoredTree, gene_sets: GeneLists | None, gene_symbols: str | None
) -> _store.StoredSets | None:
    """Find the gene sets' shares, or measure them with the tree's options."""
    stored_keys = _store.gene_set_keys(adata, tree.groupby)
    if gene_sets is None:
        return _store.load_gene_sets(adata, stored_keys[0]) if stored_keys else None
    if isinstance(gene_sets, str) and gene_sets in adata.uns:
        if gene_sets not in stored_keys:
            raise ValueError(f"{gene_sets!r} is no result of scloco.tl.gene_set_loco on today's {tree.groupby!r}.")
        return _store.load_gene_sets(adata, gene_sets)
    params = tree.params
    expression = read_expression(adata, layer=params.get("layer"), use_raw=params["use_raw"])
    options = {name: params.get(name) for name in ("use_rep", "covariates", "batch_key", "rng")}
    slots = measure_gene_sets(adata, tree.groupby, gene_sets, expression, gene_symbols=gene_symbols, **options)
    return _store.StoredSets.of(adata, "gene_sets", slots)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows in JSON's own types, with None for what is missing."""
    return json.loads(table.to_json(orient="records", double_precision=4))


def _by_cluster(table: pd.DataFrame, column: str, n_rows: int) -> dict[str, list[dict[str, Any]]]:
    first = table.groupby(column, observed=True).head(n_rows)
    return {label: _records(rows.drop(columns=column)) for label, rows in first.groupby(column, observed=True)}


def _markers(adata: AnnData, key: str, kind: Any, gene_symbols: str | None) -> dict[str, list[dict[str, Any]]]:
    table = get.tree_markers(adata, key=key, kind=kind, gene_symbols=gene_symbols).query("marker")
    return _by_cluster(table.filter(["node", *_OF_GENES, "reference"]), "node", _N_GENES)


def _shares(overview: pd.DataFrame, label: str, column: str) -> dict[str, Any]:
    prefix = f"{column}: "
    shares = overview.loc[label, overview.columns.str.startswith(prefix)].astype(float)
    largest = shares[shares > 0].nlargest(_N_VALUES).round(3)
    values = [[name.removeprefix(prefix), share] for name, share in largest.items()]
    return {"column": column, "values": values, "n_present": int((shares > 0).sum()), "n_values": len(shares)}


def _nodes(tree: pd.DataFrame) -> list[dict[str, Any]]:
    """List the nodes from the root down, each with its parent's position. The leaves come in the clusters' order."""
    nodes = pd.DataFrame({"name": tree.index, "parent": tree.index.get_indexer(tree["parent"])})
    return _records(nodes.assign(verdict=tree["verdict"].array, is_leaf=(tree["clusters"].map(len) == 1).array))


def _expression(tree: _store.StoredTree, symbols: dict[str, str]) -> dict[str, Any]:
    """Pack every gene's mean and percentage of cells in each leaf, as genes x leaves."""
    in_order = tree.tree.leaves[-1]
    means = tree.expression("means").iloc[in_order].dropna(axis=1)
    fractions = tree.expression("fractions").iloc[in_order][means.columns]
    step = max(_MEAN_STEP, float(np.abs(means.to_numpy()).max(initial=0)) / np.iinfo(np.int16).max)
    return {
        "genes": [symbols.get(gene, gene) for gene in means.columns],
        "ids": list(means.columns) if symbols else [],
        "step": step,
        "means": _packed((means.to_numpy().T / step).round().astype("<i2")),
        "percentages": _packed(np.nan_to_num(100 * fractions.to_numpy().T, nan=-1).round().astype(np.int8)),
    }


def _packed(table: Array) -> str:
    return base64.b64encode(zlib.compress(table.tobytes(), level=3)).decode()
