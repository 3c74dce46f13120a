"""The genes that the tree tested for each cluster, and how it tested them."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco.get._nodes import NamedTree
from scloco.get._options import with_symbols

# The page lists so many genes of a pair. It has all of the stored markers against the rest, for their download.
_N_GENES_OF_PAIR = 12
_MEASURES = ["logfoldchange", "pct_group", "pct_reference", "pval_adj"]


def comparisons(adata: AnnData, named: NamedTree, gene_symbols: str | None) -> dict[str, dict[str, Any]]:
    """Return each leaf's `markers`, and its `pairs` with other leaves. A pair in which no gene passed is there too."""
    stored = named.stored
    shape = stored.tree
    markers = with_symbols(adata, stored.genes("markers"), gene_symbols)
    pairs = with_symbols(adata, stored.genes("pairs"), gene_symbols)
    found = {}
    for leaf, label in enumerate(stored.leaf_names):
        own = pairs[pairs["node"] == leaf]
        others = sorted({shape.sibling(leaf), stored.entry["closest"][leaf]})
        found[label] = {
            "markers": _comparison(markers[markers["node"] == leaf], None),
            "pairs": [
                _comparison(own[own["reference"] == other], _N_GENES_OF_PAIR) | {"reference": named.names[other]}
                for other in others
                if 0 <= other < shape.n_leaves
            ],
        }
    return found


def _comparison(rows: pd.DataFrame, n_genes: int | None) -> dict[str, Any]:
    passed = rows[rows["marker"]].iloc[:n_genes]
    genes = passed.filter(["gene", "gene_id"]).to_dict("records")
    for gene, measures in zip(genes, passed[_MEASURES].to_numpy(float), strict=True):
        gene |= dict(zip(_MEASURES, map(rounded, measures), strict=True))
    return {"genes": genes, "basis": _basis(rows)}


def _basis(rows: pd.DataFrame) -> str | None:
    """Say what the batches allowed. scloco 0.4 did not store whether two sides shared any."""
    if "test" not in rows or rows.empty:
        return None
    if rows["test"].iloc[0] == "donors":
        return "recurring"
    if "shares_batches" not in rows:
        return "few"
    return "within" if rows["shares_batches"].iloc[0] else "pooled"


def rounded(value: float) -> float | None:
    """Keep four digits, however small the value. JSON has no NaN."""
    return float(f"{value:.4g}") if np.isfinite(value) else None
