"""Gene symbols, from a column of `.var`."""

import pandas as pd
from anndata import AnnData

from scloco._base.messages import listing
from scloco.inputs.loading import in_memory


def read_symbols(adata: AnnData, gene_symbols: str) -> pd.Series:
    """Return the symbol of each gene that has one, by its name. `.raw` may know more genes than `.var`."""
    sources = [adata.var] if adata.raw is None else [adata.var, adata.raw.var]
    columns = [in_memory(var)[gene_symbols].astype(object) for var in sources if gene_symbols in var]
    if not columns:
        raise KeyError(f"No column {gene_symbols!r} in .var. The columns are: {listing(adata.var.columns, 30)}.")
    symbols = pd.concat(columns).dropna()
    symbols = symbols[symbols != ""].astype(str)
    return symbols[~symbols.index.duplicated()]


def read_symbol_map(adata: AnnData, gene_symbols: str | None) -> dict[str, str]:
    """The same as a dictionary, which is empty without `gene_symbols`."""
    return {} if gene_symbols is None else read_symbols(adata, gene_symbols).to_dict()
