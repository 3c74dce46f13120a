"""Which matrix and gene names to take from a file, by the conventions of scanpy, CELLxGENE, Seurat and Bioconductor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from scloco._base.messages import listing
from scloco.data.scale import Kind, scale_of_first_values
from scloco.inputs.data_file import DataFile, Slot
from scloco.inputs.log import caution
from scloco.inputs.normalised import TARGET_SUM, LogNormalised
from scloco.inputs.symbols import SYMBOL_COLUMNS

#: Takes a sentence on what was chosen.
Say = Callable[[str], None]
# Bioconductor's name for its log2 values, and the usual one for counts.
_LOGCOUNTS = "logcounts"
_COUNTS = "counts"
# From the best values to the worst. Counts can be normalised, and nothing below them can be mended.
_MERIT: dict[Kind, int] = {
    "log": 0,
    "assumed log": 0,
    "counts": 1,
    "unlogged": 2,
    "log of counts": 3,
    "logged twice": 4,
    "scaled": 5,
}
_FILTERED = "feature_is_filtered"
_FEATURE_TYPES = ("feature_types", "feature_type")
_UNNUMBERED = "name before numbering"


@dataclass(frozen=True)
class Chosen:
    """An AnnData with one log-normalised matrix, which stays on disk, and how to read it."""

    adata: AnnData
    slot: Slot
    gene_symbols: str | None
    mask_var: Any  #: leaves out what is no gene, and the genes whose zeros mean nothing


def choose_slot(file: DataFile, layer: str | None, use_raw: bool | None) -> Slot:
    """Take the matrix that was named, or else the best one. Scaled values are taken only if there are no others."""
    if use_raw and layer is not None:
        raise ValueError("--use-raw and --layer name two matrices. Give one of them.")
    if layer is not None or use_raw:
        named = Slot(layer, bool(use_raw))
        if named not in file.slots:
            raise ValueError(f"The file has no {named}. Its matrices are: {', '.join(map(str, file.slots))}.")
        if _kind(file, named) == "scaled" and (best := choose_slot(file, None, None)) and _kind(file, best) != "scaled":
            raise ValueError(f"{named} holds scaled values, which give no fold changes or shares of cells. Use {best}.")
        return named

    slots = [slot for slot in file.slots if use_raw is None or not slot.use_raw]
    if not slots:
        raise ValueError("The file holds no matrix to read.")
    merits = {slot: _merit(file, slot) for slot in slots}
    best = min(slots, key=merits.__getitem__)
    equals = [slot.layer for slot in slots if merits[slot] == merits[best]]
    if best.layer is not None and len(equals) > 1:
        raise ValueError(f"The layers {listing(equals)} could each hold the expression. Choose one with --layer.")
    return best


def is_filtered(file: DataFile, slot: Slot) -> Any:
    """Mark the genes that CELLxGENE has set to zero in every cell of a matrix. Its `.raw` has their counts."""
    var = file.var(slot)
    return var[_FILTERED].to_numpy(bool) if _FILTERED in var and not slot.use_raw else np.zeros(len(var), bool)


def read_chosen(file: DataFile, slot: Slot, gene_symbols: str | None, parts: dict[str, Any], say: Say) -> Chosen:
    """Put a matrix in an AnnData, beside some other `parts` of the file."""
    X = file.matrix(slot)
    var, gene_symbols = _genes(file, slot, gene_symbols, say)
    is_gene = _are_genes(var)
    kind = _kind(file, slot)
    uns = parts["uns"] | {"log1p": {"base": _log_base(file, slot)}}
    if kind in ("counts", "unlogged"):
        what = "counts" if kind == "counts" else "values that were never logged"
        say(f"{slot} holds {what}: scaling each cell to {TARGET_SUM:,.0f}, and taking logs.")
        X = LogNormalised(X, is_gene)
        del uns["log1p"]
    else:
        say(f"Taking the values of {slot} as they are.")
        if _name(file, slot) == _LOGCOUNTS:
            caution(f"fold changes assume that the values are logs of base {uns['log1p']['base']:.3g}.")

    filtered = is_filtered(file, slot)
    if filtered.any():
        caution(
            f"left out {filtered.sum():,} genes that {_FILTERED} marks, whose values are not in {slot}.",
            for_readers=f"Left out {filtered.sum():,} genes that the data's authors had filtered out.",
        )
    matrices = (
        {"raw": {"X": X, "var": var}} if slot.use_raw else {"layers": {slot.layer: X}} if slot.layer else {"X": X}
    )
    adata = AnnData(var=var, **matrices, **parts | {"uns": uns})
    is_scored = is_gene & ~filtered
    return Chosen(adata, slot, gene_symbols, None if is_scored.all() else is_scored)


def _are_genes(var: pd.DataFrame) -> Any:
    """Tell genes from antibodies, peaks and guides, where Cell Ranger's column marks them."""
    for column in filter(var.__contains__, _FEATURE_TYPES):
        is_gene = (var[column] == "Gene Expression").to_numpy(bool, na_value=False)
        if is_gene.any() and not is_gene.all():
            others = listing(var[column][~is_gene].unique())
            caution(
                f"left out {(~is_gene).sum():,} features that .var[{column!r}] marks as {others}.",
                for_readers=f"Left out {(~is_gene).sum():,} features that are not genes: {others}.",
            )
            return is_gene
    return np.ones(len(var), bool)


def _kind(file: DataFile, slot: Slot) -> Kind:
    return scale_of_first_values(file.matrix(slot), _log_base(file, slot)).kind


def _merit(file: DataFile, slot: Slot) -> tuple[bool, bool, bool, int, bool]:
    """Less is better. A layer of unknown meaning, such as of unspliced reads, only beats values that cannot be used."""
    merit = _MERIT[_kind(file, slot)]
    is_unknown = slot.layer not in (None, _LOGCOUNTS, _COUNTS)
    return (
        merit > _MERIT["log of counts"],
        is_unknown,
        bool(is_filtered(file, slot).any()),
        merit,
        slot.layer is not None,
    )


def _name(file: DataFile, slot: Slot) -> str | None:
    """Bioconductor puts its first assay in `.X`, and notes its name."""
    return file.read("uns", ["X_name"]).get("X_name") if slot == Slot() else slot.layer


def _log_base(file: DataFile, slot: Slot) -> float:
    stated = file.read("uns", ["log1p"]).get("log1p", {}).get("base")
    return float(stated or (2 if _name(file, slot) == _LOGCOUNTS else np.e))


def _genes(file: DataFile, slot: Slot, gene_symbols: str | None, say: Say) -> tuple[pd.DataFrame, str | None]:
    """Return the genes under unique names, and the column that they are shown by."""
    var = file.var(slot)
    if slot.use_raw and var.index.is_unique:
        of_x = file.var(Slot())
        var = var.join(of_x.loc[~of_x.index.duplicated(), of_x.columns.difference(var.columns)])
    if gene_symbols is None:
        usual = SYMBOL_COLUMNS if var.index.str.startswith("ENS").any() else SYMBOL_COLUMNS[:1]
        gene_symbols = next((column for column in usual if column in var), None)
        if gene_symbols:
            say(f"Showing the genes by their symbols in .var[{gene_symbols!r}].")
    if not var.index.is_unique:
        say("Some gene names repeat, so the repeats were numbered.")
        var[_UNNUMBERED] = var.index
        var.index = make_index_unique(var.index)
        gene_symbols = gene_symbols or _UNNUMBERED
    return var, gene_symbols
