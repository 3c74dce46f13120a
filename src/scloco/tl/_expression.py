"""Choosing and checking the matrix that a tool reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco._messages import listing, warn
from scloco._store import in_memory
from scloco._typing import Array, Matrix
from scloco.data.summary import Summary

_EXPECTED = "but log-normalised values are expected, and highly expressed genes will drown out the markers."
_SCALES = {
    "scaled": "has negative values, as scaled data has, so fold changes and fractions are NaN.",
    "counts": f"looks like raw counts, {_EXPECTED} Run sc.pp.normalize_total and sc.pp.log1p first.",
    "unlogged": f"looks normalised but never logged, {_EXPECTED} Normalise it to 10,000 and run sc.pp.log1p.",
    "logged twice": "looks as if sc.pp.log1p was run on it twice, so fold changes are NaN.",
}


@dataclass(frozen=True)
class Expression:
    """The matrix, its genes and those of them that are scored."""

    X: Matrix
    genes: pd.Index
    features: Array
    use_raw: bool
    layer: str | None
    log_base: float
    mask_name: str | None

    @property
    def name(self) -> str:
        """The matrix as a user would write it."""
        return ".raw.X" if self.use_raw else ".X" if self.layer is None else f".layers[{self.layer!r}]"

    @property
    def params(self) -> dict[str, Any]:
        """What to store about the choice."""
        return {"use_raw": self.use_raw, "layer": self.layer, "mask_var": self.mask_name, "n_genes": len(self.features)}

    def check_values(self, summary: Summary) -> None:
        """Refuse values that are not finite, and warn of those that are not log-normalised."""
        broken = self.features[~np.isfinite(summary.sums[:, self.features]).all(axis=0)]
        if len(broken):
            raise ValueError(
                f"{self.name} holds NaN or infinity in the genes {listing(self.genes[broken], 5)}. "
                "Replace those values, or leave the genes out with mask_var."
            )
        if (kind := summary.scale.kind) in _SCALES:
            warn(f"{self.name} {_SCALES[kind]} Pass log-normalised values with layer= or use_raw=.")
        elif kind == "log of counts":
            logg.warning(f"{self.name} looks like logged counts that were not normalised, so markers may follow depth.")


def choose_expression(adata: AnnData, layer: str | None, use_raw: bool | None, mask_var: Any) -> Expression:
    """Pick the matrix that `rank_genes_groups` would."""
    if use_raw and adata.raw is None:
        raise ValueError("use_raw=True, but there is no .raw. Leave use_raw out to use .X.")
    if use_raw and layer is not None:
        raise ValueError("use_raw=True and layer= name two matrices. Give one of them.")
    if layer is not None and layer not in adata.layers:
        raise KeyError(f"No layer {layer!r}. The layers are: {listing(filter(None, adata.layers))}.")
    use_raw = (adata.raw is not None and layer is None) if use_raw is None else bool(use_raw)
    source = adata.raw if use_raw else adata
    X = source.X if layer is None else adata.layers[layer]
    if X is None:
        raise ValueError(f"There is no .X. Name a layer: {listing(adata.layers)}.")
    for names in (source.var_names, adata.var_names):
        if not names.is_unique:
            raise ValueError(
                f"Gene names repeat: {listing(names[names.duplicated()].unique(), 5)}. "
                "Call adata.var_names_make_unique() first, and before setting .raw."
            )
    _warn_if_unaligned(adata, source.var_names)
    features = np.flatnonzero(_mask(adata, in_memory(source.var), mask_var))
    if len(features) < 2:
        raise ValueError(f"Importances need at least two genes, and mask_var or the matrix leaves {len(features)}.")
    base = adata.uns.get("log1p", {}).get("base")
    mask_name = mask_var if mask_var is None or isinstance(mask_var, str) else "array"
    return Expression(X, source.var_names, features, use_raw, layer, np.e if base is None else float(base), mask_name)


def _warn_if_unaligned(adata: AnnData, scored: pd.Index) -> None:
    if len(missing := adata.var_names[~adata.var_names.isin(scored)]):
        warn(
            f"{len(missing):,} of the {adata.n_vars:,} genes in .var, such as {listing(missing, 3)}, are not in .raw, "
            f"whose genes are named like {listing(scored[:3])}. Markers will have .raw's names, and those rows of .var "
            "no result. Pass use_raw=False, or give .raw the same names: raw = adata.raw.to_adata(); "
            "raw.var_names = names; adata.raw = raw. A file from SeuratDisk has them in raw.var['_index']."
        )


def _mask(adata: AnnData, var: pd.DataFrame, mask_var: Any) -> Array:
    """Align a mask to the matrix's genes by name, since `.raw` may have more than `.var`."""
    if mask_var is None:
        return np.ones(len(var), bool)
    if isinstance(mask_var, str):
        table = in_memory(adata.var) if mask_var in adata.var else var
        if mask_var not in table:
            raise KeyError(f"No column {mask_var!r} in .var. The columns are: {listing(adata.var.columns, 30)}.")
        mask = table[mask_var]
    elif isinstance(mask_var, pd.Series) and mask_var.index.isin(var.index).any():
        mask = mask_var
    elif len(mask_var) in (adata.n_vars, len(var)):
        mask = pd.Series(np.asarray(mask_var), index=adata.var_names if len(mask_var) == adata.n_vars else var.index)
    else:
        raise ValueError(
            f"mask_var has {len(mask_var)} entries for {adata.n_vars} genes. "
            "For a list of names, pass adata.var_names.isin(names)."
        )
    if not pd.api.types.is_bool_dtype(mask.dropna().infer_objects()):
        raise ValueError(f"mask_var must be boolean, not {mask.dtype}.")
    return var.index.isin(mask.index[mask.astype("boolean").fillna(False).to_numpy(bool)])
