"""What the page shows: the getters' tables, cluster by cluster. page/types.d.ts describes the same for the script."""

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
from scloco.get._nodes import NamedTree
from scloco.inputs.expression import read_expression
from scloco.inputs.labels import Grouping
from scloco.inputs.lists import GeneLists
from scloco.inputs.loading import obs_column
from scloco.inputs.symbols import read_symbol_map
from scloco.pl import _colours
from scloco.report._checks import choose_basis, columns_of_labels, read_embedding
from scloco.report._columns import Column, final_names
from scloco.report._comparisons import comparisons, rounded
from scloco.report._expression import in_clusters, in_tiles
from scloco.report._points import choose_points, on_grid
from scloco.report._tiles import cut_tiles, tile_means
from scloco.tl._gene_set_loco import measure_gene_sets

# The most rows of each of a cluster's tables.
_N_LISTS = 3
_N_SETS = 5
_AUDITED = ["verdict", "borderline", "closest", "explained_by", "split_from", "mixture_of", "can_split", "merged_as"]
_AUDITED += ["low_quality", "genes_per_cell", "mito_share", "replication"]

Records = list[dict[str, Any]]


def content(
    adata: AnnData,
    key: str,
    *,
    known_markers: GeneLists | None,
    gene_sets: GeneLists | None,
    composition: str | Sequence[str] | None,
    names: str | None,
    lineages: str | None,
    basis: str | None,
    expression: bool,
    gene_symbols: str | None,
) -> dict[str, Any]:
    """Gather all that goes into the file."""
    tree = _load_tree(adata, key)
    labelling = Grouping.of(adata, tree.groupby)
    composition = [composition] if isinstance(composition, str) else list(composition or [])
    columns = {name: Column.read(adata, name) for name in columns_of_labels(adata, composition, names, lineages)}
    measured = {name: obs_column(adata, name).astype(float) for name in composition if name not in columns}
    basis = choose_basis(list(adata.obsm), basis, adata.uns.get("default_embedding"))
    symbols = read_symbol_map(adata, gene_symbols)

    overview = get.overview(adata, key, known_markers, gene_symbols=gene_symbols)
    clusters = _clusters(adata, tree, labelling, overview, composition)
    labels = pd.Index([cluster["label"] for cluster in clusters])
    positions = np.append(labels.get_indexer(labelling.names), -1)[labelling.labels]
    members = [np.flatnonzero(positions == position) for position in range(len(clusters))]
    finished = final_names(list(labels), members, None if names is None else columns[names])
    tested = comparisons(adata, NamedTree.load(adata, key, gene_symbols), gene_symbols)
    tables = {}
    if known_markers is not None:
        scores = get.name_scores(adata, known_markers, key, gene_symbols=gene_symbols)
        tables["lists"] = _by_cluster(scores, "group", _N_LISTS)
    if sets := _gene_sets(adata, tree, gene_sets, gene_symbols):
        tables["sets"] = _by_cluster(table_of_shares(sets, None, symbols).query("beyond_random"), "group", _N_SETS)

    for cluster, cells, final_name in zip(clusters, members, finished, strict=True):
        cluster |= tested.get(cluster["label"], {"markers": {"genes": [], "basis": None}, "pairs": []})
        cluster |= {kind: rows.get(cluster["label"], []) for kind, rows in tables.items()}
        cluster["composition"] = [columns[name].shares(cells) for name in dict.fromkeys(composition) if name in columns]
        cluster["medians"] = [rounded(values.iloc[cells].dropna().median()) for values in measured.values()]
        cluster["earlier"] = None if names is None else columns[names].shares(cells)
        cluster["earlier_name"] = None if names is None else columns[names].agreed_name(cells)
        cluster["earlier_lineage"] = None if lineages is None else columns[lineages].agreed_name(cells)
        cluster["final_name"] = final_name
    _drop_lone_lineages(clusters)
    return {
        "groupby": tree.groupby,
        "clustering_id": f"{zlib.crc32(repr(sorted(_store.cluster_ids(adata, labelling).items())).encode()):x}",
        "batch_key": tree.params.get("batch_key"),
        "notices": tree.notices,
        "measurements": list(measured),
        "clusters": clusters,
        "nodes": _nodes(get.tree(adata, key, gene_symbols=gene_symbols)),
        "embedding": basis and _embedding(adata, tree, basis, positions, list(columns.values()), measured, expression),
        "expression": in_clusters(tree, symbols),
    }


def _load_tree(adata: AnnData, key: str) -> _store.StoredTree:
    tree = _store.load_tree(adata, key)
    tree.names.of_cells(adata, f"The tree {key!r}", "cluster_tree")  # for its refusals
    if not tree.names.has_same_cells:
        raise ValueError(
            f"The tree {key!r} was made on more cells than these, so the page would not fit its sheet. "
            f"Run scloco.tl.cluster_tree(adata, {tree.groupby!r})."
        )
    return tree


def _clusters(
    adata: AnnData, tree: _store.StoredTree, labelling: Grouping, overview: pd.DataFrame, composition: list[str]
) -> Records:
    """List the tree's clusters in its order, and then those that are too small for it, which need a name too."""
    labels = list(dict.fromkeys([*overview.index, *labelling.names]))
    table = pd.DataFrame({"label": labels}, index=labels)
    table["colour"] = pd.Series(_colours.of_clusters(adata, tree.groupby, labelling.names))
    table["cells"] = pd.Series(labelling.sizes, labelling.names)
    table["cells_id"] = pd.Series(_store.cluster_ids(adata, labelling))
    table["twins"] = pd.Series(tree.audit.merges("merged_as", explained=True), tree.audit.names.current)[
        tree.leaf_names
    ]

    audit = get.clusters(adata, key=tree.key)
    table = table.join(audit.filter(_AUDITED))
    if "mostly_from" in audit:
        # A donor's name goes into the file only if its column was asked for.
        table["is_of_one_batch"] = audit["mostly_from"].notna()
        table["mostly_from"] = audit["mostly_from"] if tree.params["batch_key"] in composition else None
    table["branch_genes"] = overview["lineage"]
    return _records(table.join(overview.filter(["population", "known_as", "unnamed_because"])))


def _drop_lone_lineages(clusters: Records) -> None:
    """Forget a lineage that only repeats a name, as `read_names` makes them. It would outlive a correction of that."""
    wider = {
        each["earlier_lineage"]
        for each in clusters
        if each["earlier_lineage"] not in (each["earlier_name"], each["label"])
    }
    for cluster in clusters:
        if cluster["earlier_lineage"] not in wider:
            cluster["earlier_lineage"] = None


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


def _embedding(
    adata: AnnData,
    tree: _store.StoredTree,
    basis: str,
    clusters: Array,
    columns: list[Column],
    measured: dict[str, pd.Series],
    with_genes: bool,
) -> dict[str, Any] | None:
    """Describe a sample of the cells that have a place, in lists of one length."""
    coordinates = read_embedding(adata, basis)
    has_place = np.isfinite(coordinates).all(axis=1) & (clusters >= 0)
    if not has_place.any():
        return None
    placed = np.where(has_place, clusters, -1)
    drawn = choose_points(placed)
    tiles = cut_tiles(coordinates, placed, len(tree.gene_names))
    tile_sizes = np.bincount(tiles[tiles >= 0])
    x, y = on_grid(coordinates[drawn]).T.tolist()
    return {
        "name": basis.removeprefix("X_"),
        "x": x,
        "y": y,
        "clusters": clusters[drawn].tolist(),
        "columns": [column.of_points(drawn) for column in columns],
        "tiles": tiles[drawn].tolist(),
        "tile_cells": int(np.median(tile_sizes)) if len(tile_sizes) else 0,
        "measurements": [list(map(rounded, tile_means(values.to_numpy(), tiles))) for values in measured.values()],
        "genes": in_tiles(adata, tree, tiles, clusters) if with_genes else None,
    }


def _nodes(tree: pd.DataFrame) -> Records:
    """List the nodes from the root down, each with its parent's position. The leaves come in the clusters' order."""
    nodes = pd.DataFrame({"name": tree.index, "parent": tree.index.get_indexer(tree["parent"])})
    return _records(nodes.assign(verdict=tree["verdict"].array, is_leaf=(tree["clusters"].map(len) == 1).array))


def _records(table: pd.DataFrame) -> Records:
    """Return the rows in JSON's own types, with None for what is missing."""
    return json.loads(table.to_json(orient="records", double_precision=4))


def _by_cluster(table: pd.DataFrame, column: str, n_rows: int) -> dict[str, Records]:
    first = table.groupby(column, observed=True).head(n_rows)
    return {label: _records(rows.drop(columns=column)) for label, rows in first.groupby(column, observed=True)}
