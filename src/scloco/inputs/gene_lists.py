"""Users' lists of genes, in any form, for every argument that takes some."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco._base.messages import first_few, listing
from scloco.inputs.symbols import read_symbol_map
from scloco.inputs.text_files import read_rows, read_text, tidied

GeneLists: TypeAlias = Mapping[Any, Any] | pd.Series | pd.DataFrame | str | PathLike[str]
Genes: TypeAlias = GeneLists | Iterable[str]

_FILE_ENDINGS = (".gmt", ".csv", ".tsv", ".txt")
_SEPARATORS = re.compile(r"[,;\s]+")
# Headers that say what a column of a long table holds.
_GENE_HEADER = re.compile(r"(official|marker)?(genes?(symbols?|names?|ids?)?|symbols?|markers?|target)")
_NAME_HEADER = re.compile(r"(cell)?(type|name)|(gene)?set|source|term|pathway|list|cluster|group|label")


class GeneIndex:
    """Finds genes by name or symbol and, where that is unambiguous, whatever their case."""

    def __init__(self, names: Iterable[str], symbols: Mapping[str, str]) -> None:
        self.names = list(names)
        #: What each gene is shown as. Genes of one symbol count once.
        self.shown = [symbols.get(name, name) for name in self.names]
        self._exact: dict[str, list[int]] = {}
        for position, symbol in enumerate(self.shown):
            self._exact.setdefault(symbol, []).append(position)
        self._exact |= {name: [position] for position, name in enumerate(self.names) if name not in self._exact}
        self._spellings: dict[str, list[str]] = {}
        for spelling in self._exact:
            self._spellings.setdefault(spelling.casefold(), []).append(spelling)
        # Collections of gene sets have a million cells, but few different ones.
        self._genes_in_text = cache(self.genes_in)
        self.find = cache(self._find)

    @classmethod
    def of(cls, adata: AnnData, names: Iterable[str], gene_symbols: str | None) -> "GeneIndex":
        """Index some genes, with their symbols in a column of `.var`."""
        return cls(names, read_symbol_map(adata, gene_symbols))

    def _find(self, gene: str) -> list[int]:
        """Return a gene's positions: none if it is absent, and several if ids share its symbol."""
        spellings = [gene] if gene in self._exact else self._spellings.get(gene.casefold(), [])
        return self._exact[spellings[0]] if len(spellings) == 1 else []

    def genes_in(self, cells: Any) -> list[str]:
        """Read one cell or several. Empty ones are skipped, and one may hold several genes."""
        if isinstance(cells, Mapping | pd.DataFrame):
            raise TypeError(f"A list of genes cannot itself be a {type(cells).__name__}. Give each name its genes.")
        if isinstance(cells, str) or not isinstance(cells, Iterable):
            text = "" if pd.isna(cells) else str(cells).strip()
            return [text] if self.find(text) else list(filter(None, _SEPARATORS.split(text.removesuffix("."))))
        genes = []
        for cell in sorted(cells) if isinstance(cells, set) else cells:
            genes += self._genes_in_text(cell) if isinstance(cell, str) else self.genes_in(cell)
        return genes


@dataclass(frozen=True)
class GeneList:
    """One list, looked up in the data."""

    index: GeneIndex
    positions: list[int]
    missing: list[str]
    ambiguous: list[str]  #: the symbols that several ids share

    @classmethod
    def of(cls, genes: list[str], index: GeneIndex) -> "GeneList":
        """Look some genes up. Repeats count once."""
        matches = dict(zip(genes, map(index.find, genes), strict=True))
        return cls(
            index=index,
            positions=list(dict.fromkeys(chain.from_iterable(matches.values()))),
            missing=[gene for gene, positions in matches.items() if not positions],
            ambiguous=[gene for gene, positions in matches.items() if len(positions) > 1],
        )

    @cached_property
    def n_found(self) -> int:
        """The number of its genes that the data has. Ids of one symbol count once."""
        return len({self.index.shown[position] for position in self.positions})

    @cached_property
    def found(self) -> dict[str, list[int]]:
        """Each gene's positions, by what it is shown as."""
        found: dict[str, list[int]] = {}
        for position in self.positions:
            found.setdefault(self.index.shown[position], []).append(position)
        return found


def read_genes(option: str, source: Genes | None, index: GeneIndex) -> GeneList:
    """Read one gene or several, or all the genes of some lists."""
    if isinstance(source, Mapping | pd.DataFrame) or _is_path(source):
        source = list(_by_name(option, source, index, needs_names=False).values())
    return GeneList.of(index.genes_in(source), index)


def read_lists(option: str, source: GeneLists, index: GeneIndex, *, quietly: bool = False) -> dict[str, GeneList]:
    """Read named lists. Refuse them if the data has none of their genes, and log those that it lacks most of."""
    lists = {name: GeneList.of(genes, index) for name, genes in _by_name(option, source, index).items()}
    if not lists:
        raise ValueError(f"{option} holds no genes.")
    if not any(each.positions for each in lists.values()):
        examples = listing([gene for each in lists.values() for gene in each.missing][:3])
        raise ValueError(
            f"None of the genes of {option}, such as {examples}, is among the data's, which are written like "
            f"{listing(index.shown[:3])}. If .var has a column of symbols, name it with gene_symbols=."
        )
    mostly_absent = [
        f"{name!r} (it lacks {listing(each.missing, 3)})"
        for name, each in lists.items()
        if len(each.missing) > each.n_found
    ]
    if mostly_absent and not quietly:
        logg.warning(f"the data lacks most genes of {first_few(mostly_absent)}.")
    return lists


def _is_path(source: Any) -> bool:
    return isinstance(source, PathLike) or (isinstance(source, str) and source.lower().endswith(_FILE_ENDINGS))


def _by_name(option: str, source: Any, index: GeneIndex, *, needs_names: bool = True) -> dict[str, list[str]]:
    if _is_path(source):
        source = _read_file(Path(source), index)
    if isinstance(source, pd.DataFrame):
        source = _from_table(option, source, index, needs_names=needs_names)
    is_unnamed = isinstance(source, pd.Series) and isinstance(source.index, pd.RangeIndex) and needs_names
    if is_unnamed or not isinstance(source, Mapping | pd.Series):
        raise TypeError(
            f"{option} must map each name to its genes: a dictionary such as {{'B cells': ['MS4A1', 'CD79A']}}, a "
            "Series indexed by the names, a table, or the path of a .gmt or .csv file."
        )
    lists: dict[str, list[str]] = {}
    for name, cells in source.items():
        genes = index.genes_in(cells)
        if genes and needs_names and (pd.isna(name) or not str(name).strip()):
            raise ValueError(f"{option} has genes without a list's name, such as {listing(genes, 3)}. Give them one.")
        if genes:
            lists.setdefault(tidied(str(name)), []).extend(genes)
    return lists


def _read_file(path: Path, index: GeneIndex) -> pd.Series | pd.DataFrame:
    if path.suffix.lower() == ".gmt":
        rows = [line.split("\t") for line in read_text(path).splitlines() if line.strip()]
        if any(len(row) < 3 for row in rows):
            raise ValueError(f"In {path}, each line needs a name, a description and genes, with tabs between them.")
        return pd.Series([row[2:] for row in rows], [row[0] for row in rows], dtype=object)
    rows = [row for row in read_rows(path) if any(map(str.strip, row)) and not row[0].startswith(("#", "sep="))]
    table = pd.DataFrame(rows).fillna("")
    table = table.loc[:, table.map(str.strip).any()]
    # A title takes one cell.
    first = int(np.argmax(table.map(bool).sum(axis=1) > 1)) if len(table) else 0
    table = table.iloc[first:]
    if table.empty or (table.shape[1] <= 2 and any(map(index.find, index.genes_in(table.iloc[0, -1])))):
        return table.set_axis(["name", "gene"][2 - table.shape[1] :], axis=1)
    return table.iloc[1:].set_axis(table.iloc[0].str.strip(), axis=1).reset_index(drop=True)


def _from_table(option: str, table: pd.DataFrame, index: GeneIndex, *, needs_names: bool) -> pd.Series:
    """Return each list's cells by its name, from a long table or a wide one."""
    if not pd.api.types.is_integer_dtype(table.index):
        if isinstance(table.columns, pd.RangeIndex):
            return pd.Series(table.to_numpy().tolist(), table.index)
        table = table.reset_index(names="list" if table.index.name is None else None)
    columns = [table.iloc[:, position] for position in range(table.shape[1])]
    columns = [column for column in columns if not pd.api.types.is_float_dtype(column)]

    def headed(pattern: re.Pattern[str]) -> list[pd.Series]:
        return [column for column in columns if pattern.fullmatch(re.sub(r"[^a-z]", "", str(column.name).lower()))]

    def holds_genes(column: pd.Series) -> bool:
        return any(map(index.find, index.genes_in(column)))

    of_genes = headed(_GENE_HEADER)
    of_names = headed(_NAME_HEADER)
    if len(of_genes) != 1:
        candidates = of_genes or [column for column in columns if not any(column is other for other in of_names)]
        of_genes = list(filter(holds_genes, candidates))
    others = [column for column in columns if not any(column is other for other in of_genes)]
    # Where "source" is not the only name, it is the list's origin.
    names = [column for column in of_names if column.name != "source"] or of_names or others

    if not needs_names:
        return pd.Series([list(column) for column in of_genes or columns])
    if len(of_genes) == 1 == len(names):
        (genes,), (name,) = of_genes, names
        has_row_for_each_gene = len(index.genes_in(genes)) == len(genes) and name.is_unique
        if of_names or headed(_GENE_HEADER) or not has_row_for_each_gene:
            return pd.Series(genes.to_numpy(), name.to_numpy())
    elif not of_names and not headed(_GENE_HEADER) and (not of_genes or of_genes[0] is columns[0]):
        return pd.Series([list(column) for column in columns], [column.name for column in columns], dtype=object)
    raise ValueError(
        f"{option} could be read in two ways, from the columns {listing(table.columns)}. If each column is a list, "
        "pass table.to_dict('list'). If each row has a name and genes, keep those two columns and call them 'name' "
        "and 'gene'."
    )
