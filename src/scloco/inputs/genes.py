"""Finding the genes that users name among the data's."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import pandas as pd
from anndata import AnnData

from scloco.inputs.symbols import read_symbol_map

# Brackets and quotation marks are left where a list was saved as the text of a program.
_SEPARATORS = re.compile(r"""[,;\s\[\]"']+""")
# How R, pandas, spreadsheets and people write that a cell is empty.
_BLANKS = {"", "NA", "<NA>", "NaN", "nan", "N/A", "#N/A", "None", "NULL", "-", "."}
_SIGNS = {"+": 1, "-": -1, "\N{MINUS SIGN}": -1, "\N{EN DASH}": -1}
# Enrichr's libraries can give each gene a weight, after a comma.
_WEIGHT = re.compile(r"\d\.\d+")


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
        self._genes_in_text = cache(self._split)
        self.find = cache(self._find)

    @classmethod
    def of(cls, adata: AnnData, names: Iterable[str] | None, gene_symbols: str | None) -> "GeneIndex":
        """Index some genes, or all of `.var` and `.raw`, with their symbols in a column of `.var`."""
        if names is None:
            names = adata.var_names if adata.raw is None else adata.var_names.union(adata.raw.var_names, sort=False)
        return cls(names, read_symbol_map(adata, gene_symbols))

    def is_blank(self, text: str) -> bool:
        """Whether a cell says that it is empty. Flies have genes called na and nan."""
        return text in _BLANKS and text not in self._exact

    def holds_genes(self, text: str) -> bool:
        """Whether the data has most of the genes that a cell would name."""
        genes = self._genes_in_text(text)
        return 2 * sum(bool(self.find(gene)) for gene, _ in genes) > len(genes)

    def genes_in(self, cells: Any) -> list[tuple[str, int]]:
        """Read one cell or several as genes, each with its sign. Empty ones are skipped, and one may hold several."""
        if isinstance(cells, Mapping | pd.DataFrame):
            raise TypeError(f"A list of genes cannot itself be a {type(cells).__name__}. Give each name its genes.")
        if isinstance(cells, str) or not isinstance(cells, Iterable):
            return [] if pd.isna(cells) else self._genes_in_text(str(cells))
        genes = []
        for cell in sorted(cells) if isinstance(cells, set) else cells:
            genes += self._genes_in_text(cell) if isinstance(cell, str) else self.genes_in(cell)
        return genes

    def _find(self, gene: str) -> list[int]:
        """Return a gene's positions: none if it is absent, and several if ids share its symbol."""
        spellings = [gene] if gene in self._exact else self._spellings.get(gene.casefold(), [])
        return self._exact[spellings[0]] if len(spellings) == 1 else []

    def _split(self, text: str) -> list[tuple[str, int]]:
        text = text.strip()
        if self.is_blank(text):
            return []
        if self.find(self._signed(text)[0]):  # a name may have spaces, as antibodies' do
            return [self._signed(text)]
        # A sign may stand a space after its gene.
        words = _SEPARATORS.split(
            re.sub(r"\s+([-+\N{MINUS SIGN}\N{EN DASH}])(?=\s*([,;]|$))", r"\1", text).removesuffix(".")
        )
        return [self._signed(word) for word in words if not self.is_blank(word) and not _WEIGHT.fullmatch(word)]

    def _signed(self, word: str) -> tuple[str, int]:
        has_sign = word[-1] in _SIGNS and not self.find(word)
        return (word[:-1].strip(), _SIGNS[word[-1]]) if has_sign else (word, 1)
