"""Reading the embedding and the covariates that an audit is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scloco._limits import MIN_CLUSTER_SIZE
from scloco._messages import listing, warn
from scloco._typing import Array
from scloco.audit.evidence import Annotations
from scloco.audit.gaps import GAP_DENSITY, SLICE_SEPARATION
from scloco.audit.pairs import MIN_AGREEMENT
from scloco.tl._grouping import read_column

_LAYOUTS = ("umap", "tsne", "t-sne", "draw_graph", "phate", "pacmap", "trimap")
# A numeric column with no more values than this holds names, and not measurements.
_MOST_NAMES = 10
# Whole numbers are names too, unless more than this share of them are rare, as the tails of a count are.
_MOST_RARE = 0.1


@dataclass(frozen=True)
class AuditOptions:
    """The user's embedding and covariates."""

    use_rep: str | None
    annotations: Annotations

    @classmethod
    def read(
        cls,
        adata: AnnData,
        labels: Array,
        use_rep: str | None,
        covariates: str | Sequence[str] | None,
        batch_key: str | None,
    ) -> "AuditOptions":
        """Check the options against the data."""
        names = [] if batch_key is None else [batch_key]
        if covariates is not None:
            names += [covariates] if isinstance(covariates, str) else list(covariates)
        values = {name: _covariate(read_column(adata, name), is_batch=name == batch_key) for name in names}
        embedding = None if use_rep is None else _embedding(adata, use_rep, labels >= 0)
        return cls(use_rep, Annotations(embedding, values))

    @property
    def params(self) -> dict[str, Any]:
        """What to store about them, with the thresholds that plots draw."""
        params: dict[str, Any] = {"use_rep": self.use_rep}
        if self.annotations.covariates:
            params["covariates"] = np.array(list(self.annotations.covariates), dtype=object)
        return params | {"min_separation": SLICE_SEPARATION, "min_agreement": MIN_AGREEMENT, "gap_density": GAP_DENSITY}


def _covariate(column: pd.Series, *, is_batch: bool) -> Array:
    """Return codes for a column of names, and floats for one of measurements."""
    if is_batch or not pd.api.types.is_numeric_dtype(column) or _holds_names(column):
        return pd.factorize(column)[0]
    return column.to_numpy(np.float64, na_value=np.nan)


def _holds_names(numbers: pd.Series) -> bool:
    sizes = numbers.value_counts()
    are_whole = all(float(value).is_integer() for value in sizes.index)
    return len(sizes) <= _MOST_NAMES or (are_whole and (sizes < MIN_CLUSTER_SIZE).mean() <= _MOST_RARE)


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
            "will seem more distinct than they are. Use the embedding that the neighbours were found in."
        )
    return embedding
