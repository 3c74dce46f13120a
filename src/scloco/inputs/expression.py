"""Choosing and checking the matrix that a tool reads."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._base.messages import listing, warn
from scloco._base.options import resolve_seed
from scloco._base.types import Array, Matrix
from scloco.data.batches import Batches
from scloco.data.sample import Source
from scloco.data.scale import Scale, scale_of_first_values
from scloco.data.summary import Summary
from scloco.inputs.labels import Grouping
from scloco.inputs.loading import in_memory
from scloco.inputs.log import caution
from scloco.inputs.spellings import read_mask, read_use
from scloco.inputs.symbols import find_mitochondrial

_EXPECTED = "but log-normalised values are expected, and highly expressed genes will drown out the markers."
_PROBLEMS = {
    "scaled": "has negative values, as scaled data has, so fold changes and fractions are NaN.",
    "counts": f"looks like raw counts, {_EXPECTED}",
    "unlogged": f"looks normalised but never logged, {_EXPECTED}",
    "logged twice": "looks as if sc.pp.log1p was run on it twice, so fold changes are NaN.",
}
_FOR_READERS = {
    "scaled": "The expression values were scaled, so this page cannot give fold changes or shares of cells.",
    "counts": "The expression values look like raw counts, so highly expressed genes may drown out the markers.",
    "unlogged": "The expression values look unlogged, so highly expressed genes may drown out the markers.",
    "logged twice": "The expression values look as if they were logged twice, so this page has no fold changes.",
    "log of counts": "The expression values do not look normalised, so markers may follow sequencing depth.",
}


@dataclass(frozen=True)
class Expression:
    """The matrix, its genes and those of them that are scored."""

    X: Matrix
    genes: pd.Index
    features: Array
    is_mitochondrial: Array  #: over all genes
    use_raw: bool
    layer: str | None
    log_base: float
    mask_name: str | None
    unused_x: Matrix  #: `.X` if another matrix was chosen, for advice

    @property
    def name(self) -> str:
        """The matrix as a user would write it."""
        if self.use_raw:
            return ".raw.X"
        return ".X" if self.layer is None else f".layers[{self.layer!r}]"

    @property
    def scored_genes(self) -> pd.Index:
        """The names of the genes in the mask."""
        return self.genes[self.features]

    @property
    def is_masked(self) -> bool:
        """Whether some genes are not scored."""
        return len(self.features) < len(self.genes)

    @property
    def params(self) -> dict[str, Any]:
        """What to store about the choice."""
        return {
            "use_raw": self.use_raw,
            "layer": self.layer,
            "mask_var": self.mask_name,
            "mask_checksum": zlib.crc32(self.features.tobytes()) if self.is_masked else None,
            "n_genes": len(self.features),
        }

    def source(self, batches: Grouping | None, rng: Any) -> Source:
        """Return what the array code draws its samples from."""
        # Numbered by their first cells, so that their names change no result.
        numbered = None if batches is None else Batches.of(pd.factorize(batches.labels)[0])
        return Source(self.X, self.features, numbered, resolve_seed(rng))

    def check_values(self, summary: Summary, scale: Scale) -> None:
        """Refuse values that are not finite, and speak up unless the others are surely log-normalised."""
        broken = self.scored_genes[~np.isfinite(summary.sums).all(axis=0)]
        if len(broken):
            raise ValueError(
                f"{self.name} holds NaN or infinity in the genes {listing(broken, 5)}. "
                "Replace those values, or leave the genes out with mask_var."
            )
        if scale.kind in _PROBLEMS:
            warn(f"{self.name} {_PROBLEMS[scale.kind]} {self._cure(scale)}", for_readers=_FOR_READERS[scale.kind])
        elif scale.kind == "log of counts":
            caution(
                f"{self.name} looks like logged counts that were not normalised: the cells' totals differ, so markers "
                "may follow depth. Start from the counts, and run sc.pp.normalize_total before sc.pp.log1p.",
                for_readers=_FOR_READERS[scale.kind],
            )
        elif scale.kind == "assumed log":
            caution(
                f"assuming that {self.name} is log-normalised, which its values do not confirm. "
                "If it was never logged, run sc.pp.log1p on it.",
                for_readers="The expression values were taken to be log-normalised, which could not be confirmed.",
            )

    def _cure(self, scale: Scale) -> str:
        """Say how to get log-normalised values, for the matrix that was read."""
        if self.unused_x is not None and scale_of_first_values(self.unused_x, self.log_base).is_logged:
            option = "Pass use_raw=False" if self.use_raw else "Pass use='X' in place of the layer"
            return f"{option} to score .X, which looks log-normalised."
        if scale.kind not in ("counts", "unlogged"):
            return "Keep a copy of the log-normalised values, and pass that with layer= or use_raw=."
        if self.use_raw:
            return (
                "Normalise .raw: raw = adata.raw.to_adata(); sc.pp.normalize_total(raw, target_sum=1e4); "
                "sc.pp.log1p(raw); adata.raw = raw."
            )
        layer = "" if self.layer is None else f", layer={self.layer!r}"
        return f"Run sc.pp.normalize_total(adata, target_sum=1e4{layer}) and sc.pp.log1p(adata{layer}) first."


def read_expression(
    adata: AnnData, *, layer: str | None, use_raw: bool | None, mask_var: Any = None, use: Any = None, mask: Any = None
) -> Expression:
    """Pick the matrix that `rank_genes_groups` would, unless that is counts and `.X` is logged."""
    layer, use_raw = read_use(use, layer, use_raw)
    mask_var = read_mask(mask, mask_var)
    if use_raw and adata.raw is None:
        raise ValueError("use_raw=True, but there is no .raw. Leave use_raw out to use .X.")
    if use_raw and layer is not None:
        raise ValueError("use_raw=True and layer= name two matrices. Give one of them.")
    if layer is not None and layer not in adata.layers:
        raise KeyError(f"No layer {layer!r}. The layers are: {listing(filter(None, adata.layers))}.")
    log_base = float(adata.uns.get("log1p", {}).get("base") or np.e)
    if use_raw is None:
        use_raw = layer is None and _prefers_raw(adata, log_base)

    source = adata.raw if use_raw else adata
    X = source.X if layer is None else adata.layers[layer]
    if X is None:
        raise ValueError(f"There is no .X. Name a layer: {listing(adata.layers)}.")
    _check_gene_names(adata, source.var_names)
    features = np.flatnonzero(_mask(adata, source.var_names, mask_var))
    if len(features) < 2:
        raise ValueError(f"Importances need at least two genes, and mask_var or the matrix leaves {len(features)}.")
    return Expression(
        X=X,
        genes=source.var_names,
        features=features,
        is_mitochondrial=find_mitochondrial(adata, source.var_names),
        use_raw=bool(use_raw),
        layer=layer,
        log_base=log_base,
        mask_name=mask_var if mask_var is None or isinstance(mask_var, str) else "array",
        unused_x=adata.X if use_raw or layer is not None else None,
    )


def _prefers_raw(adata: AnnData, log_base: float) -> bool:
    """Files from CELLxGENE keep counts in `.raw`, where scanpy's tutorials keep log values."""
    if adata.raw is None:
        return False
    if adata.X is None or scale_of_first_values(adata.raw.X, log_base).kind != "counts":
        return True
    if not scale_of_first_values(adata.X, log_base).is_logged:
        return True
    caution(
        f"scoring the {adata.n_vars:,} genes of .X, since .raw holds counts. use_raw=True would score those.",
        for_readers="",
    )
    return False


def _check_gene_names(adata: AnnData, scored: pd.Index) -> None:
    for names, cure in (
        (adata.var_names, "Call adata.var_names_make_unique() first, and before setting .raw."),
        (scored, "They are in .raw: raw = adata.raw.to_adata(); raw.var_names_make_unique(); adata.raw = raw."),
    ):
        if not names.is_unique:
            raise ValueError(f"Gene names repeat: {listing(names[names.duplicated()].unique(), 5)}. {cure}")
    missing = adata.var_names[~adata.var_names.isin(scored)]
    if len(missing):
        warn(
            f"{len(missing):,} of the {adata.n_vars:,} genes in .var, such as {listing(missing, 3)}, are not in .raw, "
            f"whose genes are named like {listing(scored[:3])}. Markers will have .raw's names, and those rows of .var "
            "no result. Pass use_raw=False, or give .raw the same names: raw = adata.raw.to_adata(); "
            "raw.var_names = names; adata.raw = raw. A file from SeuratDisk has them in raw.var['_index']."
        )


def _mask(adata: AnnData, genes: pd.Index, mask_var: Any) -> Array:
    """Align a mask to the matrix's genes by name, since `.raw` may have more than `.var`."""
    if mask_var is None:
        return np.ones(len(genes), bool)
    mask = _mask_by_name(adata, genes, mask_var)
    if not pd.api.types.is_bool_dtype(mask.dropna().infer_objects()):
        raise ValueError(f"mask_var must be boolean, not {mask.dtype}.")
    chosen = mask.astype("boolean").fillna(False).to_numpy(bool)
    return genes.isin(mask.index[chosen])


def _mask_by_name(adata: AnnData, genes: pd.Index, mask_var: Any) -> pd.Series:
    sources = [adata] if adata.raw is None else [adata, adata.raw]
    if isinstance(mask_var, str):
        for source in sources:
            if mask_var in source.var:
                return in_memory(source.var)[mask_var]
        raise KeyError(f"No column {mask_var!r} in .var. The columns are: {listing(adata.var.columns, 30)}.")
    if isinstance(mask_var, pd.Series) and mask_var.index.isin(genes).any():
        return mask_var
    for source in sources:
        if len(mask_var) == len(source.var_names):
            return pd.Series(np.asarray(mask_var), index=source.var_names)
    raise ValueError(
        f"mask_var has {len(mask_var)} entries for {adata.n_vars} genes. "
        "For a list of names, pass adata.var_names.isin(names)."
    )
