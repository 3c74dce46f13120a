"""Options that all tables and plots share."""

from collections.abc import Sequence
from numbers import Integral
from typing import TypeAlias

import pandas as pd
from anndata import AnnData

from scloco._base.messages import as_names
from scloco.inputs.symbols import read_symbol_map

Groups: TypeAlias = str | int | Sequence[str | int] | None


def choose_groups(groups: Groups, known: list[str]) -> list[str]:
    """Return the groups asked for, in the order asked for; None is all."""
    if groups is None:
        return known
    if isinstance(groups, str) and groups == "all" and "all" not in known:
        return known
    return as_names("groups", groups, known)


def check_n_genes(n_genes: int | None) -> None:
    """Refuse a length that would be read as a slice from the end."""
    if n_genes is not None and (not isinstance(n_genes, Integral) or n_genes < 1):
        raise ValueError(f"n_genes must be 1 or more, not {n_genes!r}. For lower genes there is direction='down'.")


def with_symbols(adata: AnnData, table: pd.DataFrame, gene_symbols: str | None, *also: str) -> pd.DataFrame:
    """Put symbols in the `gene` column, and the stored names in `gene_id`. A gene with no symbol keeps its name."""
    if gene_symbols is None:
        return table
    symbols = read_symbol_map(adata, gene_symbols)
    table = table.copy()
    table.insert(table.columns.get_loc("gene") + 1, "gene_id", table["gene"])
    for column in ("gene", *also):
        table[column] = [symbols.get(gene, gene) for gene in table[column]]
    return table


def stack_groups(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Stack one table for each group under a categorical `group` column, which lists empty groups too."""
    stacked = pd.concat(tables.values(), ignore_index=True)
    names = []
    for group, table in tables.items():
        names.extend([group] * len(table))
    stacked.insert(0, "group", pd.Categorical(names, categories=list(tables)))
    return stacked
