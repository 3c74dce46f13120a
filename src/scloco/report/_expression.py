"""Every gene's expression in the clusters and in the tiles, packed for the page."""

import base64
import zlib
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco import _store
from scloco._base.messages import warn
from scloco._base.types import Array
from scloco.data.summary import Summary, summarise
from scloco.inputs.antigens import ANTIGENS
from scloco.inputs.expression import read_expression
from scloco.inputs.genes import GeneIndex
from scloco.report._tiles import to_levels
from scloco.tl._running import running

_MEAN_STEP = 0.01
# The tree leaves out copies of cells, so the same matrix need not give exactly its means.
_LARGEST_DRIFT = 0.1


def leaf_means(tree: _store.StoredTree) -> pd.DataFrame:
    """Return leaves x genes, in the order of the page's clusters."""
    return tree.expression("means").iloc[tree.tree.leaves[-1]].dropna(axis=1)


def in_clusters(tree: _store.StoredTree, symbols: dict[str, str]) -> dict[str, Any]:
    """Pack every gene's mean and percentage of cells in each leaf, as genes x leaves."""
    means = leaf_means(tree)
    fractions = tree.expression("fractions").loc[means.index, means.columns]
    step = max(_MEAN_STEP, float(np.abs(means.to_numpy()).max(initial=0)) / np.iinfo(np.int16).max)
    index = GeneIndex(means.columns, symbols)
    return {
        "genes": index.shown,
        "ids": list(means.columns) if symbols else [],
        "antigens": {name: genes for name in ANTIGENS if (genes := index.behind_antigen(name))},
        "step": step,
        "means": _packed((means.to_numpy().T / step).round().astype("<i2")),
        "percentages": _packed(np.nan_to_num(100 * fractions.to_numpy().T, nan=-1).round().astype(np.int8)),
    }


def in_tiles(adata: AnnData, tree: _store.StoredTree, tiles: Array, clusters: Array) -> dict[str, str] | None:
    """Pack every gene's level in each tile. None if there are no tiles, or the tree's matrix is gone."""
    stored = leaf_means(tree)
    n_tiles = tiles.max() + 1
    if not n_tiles:
        return None
    # A cluster's cells without a tile are summed too, so that the sums can be held against the tree's.
    groups = np.where((tiles < 0) & (clusters >= 0), n_tiles + clusters, tiles)
    summary = _summarise(adata, tree, stored.columns, groups)
    if summary is None or not _gives(summary, groups, clusters, stored.to_numpy()):
        warn(
            f"The matrix is no longer the one that the tree {tree.key!r} was made from, so the page cannot draw genes "
            "on the cells. Run scloco.tl.cluster_tree again, or pass expression=False.",
            for_readers="",  # the embedding's caption says it
        )
        return None
    ranges, levels = to_levels(summary.means[:n_tiles])
    ranges = np.column_stack([ranges, _level_where_on(summary, ranges[:, 0])])
    return {"ranges": _packed(ranges.round(2).astype("<f4")), "levels": _packed(levels)}


def _level_where_on(summary: Summary, lowest: Array) -> Array:
    """Return each gene's mean in the cells that have it, in whole units, so that it gives no one cell away.

    The page's colours reach at least that far, so a tile in which one cell has the gene stays pale.
    """
    of_log_values = summary.sums.sum(axis=0) / np.maximum(summary.nonzero.sum(axis=0), 1)
    # Scaling takes a gene that is off or on to two values whose product is -1. sc.pp.scale usually clips at 10.
    of_scaled_values = 1 / np.maximum(-lowest, 0.1)
    return np.round(np.where(lowest < 0, of_scaled_values, of_log_values))


def _summarise(adata: AnnData, tree: _store.StoredTree, genes: pd.Index, groups: Array) -> Summary | None:
    try:
        expression = read_expression(adata, layer=tree.params.get("layer"), use_raw=tree.params["use_raw"])
        features = np.array([expression.genes.get_loc(gene) for gene in genes])
    except (KeyError, ValueError):
        return None
    with running("the genes' means on the embedding", expression) as executor:
        summary = summarise(expression.X, groups, np.sort(features), executor)
    return summary.of_features(np.argsort(np.argsort(features)))


def _gives(summary: Summary, groups: Array, clusters: Array, stored_means: Array) -> bool:
    drifts = [
        np.abs(summary.side(np.unique(groups[clusters == leaf])).mean - means).sum()
        for leaf, means in enumerate(stored_means)
    ]
    return bool(sum(drifts) <= _LARGEST_DRIFT * np.abs(stored_means).sum())


def _packed(table: Array) -> str:
    return base64.b64encode(zlib.compress(table.tobytes(), level=4)).decode()
