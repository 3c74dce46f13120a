"""What an audit is told of the cells: covariates, and an embedding."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scloco._base.messages import listing, warn
from scloco._base.types import Array
from scloco.audit.evidence import Annotations
from scloco.inputs.expression import Expression
from scloco.inputs.loading import holds_measurements, obs_column, read_labels
from scloco.inputs.log import caution

_LAYOUTS = ("umap", "tsne", "t-sne", "draw_graph", "phate", "pacmap", "trimap")


def read_annotations(
    adata: AnnData,
    expression: Expression,
    labels: Array,
    *,
    use_rep: str | None,
    covariates: str | Sequence[str] | None,
    batch_key: str | None,
    conserved_in: str | None = None,
) -> Annotations:
    """Read the covariates, of which the batches are the first, and the embedding of the cells that have a label."""
    given = [covariates] if isinstance(covariates, str) else [] if covariates is None else list(covariates)
    values = {}
    for name in filter(None, [batch_key, *given, conserved_in]):
        values[name] = _covariate(obs_column(adata, name), holds_labels=name in (batch_key, conserved_in))
    batch_names = [] if batch_key is None else read_labels(adata, batch_key).dropna().unique().astype(str).tolist()
    if use_rep is None:
        return Annotations(values, batch_names)
    if expression.is_masked:
        caution(
            f"gaps are judged in {use_rep!r}, which still holds the genes that mask_var leaves out.",
            for_readers="Some genes were left out, but the verdicts rest on an embedding that still holds them.",
        )
    return Annotations(values, batch_names, use_rep, _embedding(adata, use_rep, labels >= 0))


def _covariate(column: pd.Series, *, holds_labels: bool) -> Array:
    """Return codes for a column of names, and floats for one of measurements."""
    if holds_labels or not holds_measurements(column):
        return pd.factorize(column)[0]
    return column.to_numpy(np.float64, na_value=np.nan)


def _embedding(adata: AnnData, use_rep: str, labelled: Array) -> Array:
    if use_rep not in adata.obsm:
        raise KeyError(f"No embedding {use_rep!r} in .obsm. There: {listing(adata.obsm)}.")
    stored = adata.obsm[use_rep]
    embedding = np.asarray(stored.toarray() if sparse.issparse(stored) else stored).reshape(adata.n_obs, -1)
    if embedding.dtype.kind not in "fiu" or not np.isfinite(embedding).all(axis=1)[labelled].all():
        raise ValueError(f".obsm[{use_rep!r}] must hold finite numbers for every cell that has a label.")
    if any(layout in use_rep.lower() for layout in _LAYOUTS):
        warn(
            f"use_rep={use_rep!r} looks like a layout for plotting. UMAP and t-SNE make gaps of their own, so clusters "
            "will seem more distinct than they are. Use the embedding that the neighbours were found in.",
            for_readers="The verdicts rest on a layout such as UMAP, so clusters seem more distinct than they are.",
        )
    return embedding
