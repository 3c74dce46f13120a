"""The shape with a column of names and a column of genes, as databases and tables of results have it."""

import re

import pandas as pd

from scloco._base.limits import SIGNIFICANCE
from scloco._base.messages import listing
from scloco.inputs.lists.table import GENE_HEADER, NAME_HEADER, Reading, Table

SHAPE = "a column of names with a column of genes"
#: The columns of names and of genes where a tool has several that could be either, or unusual ones.
_LAYOUTS = {
    "ScType": ("cellname", "genesymbolmore1"),
    "CellMarker 2": ("cellname", "symbol"),
    "CellMarker": ("cellname", "genesymbol"),
    "PanglaoDB": ("celltype", "officialgenesymbol"),
    "msigdbr": ("gsname", "genesymbol"),
    "cellxgene": ("genesetname", "genesymbol"),
    "decoupler": ("source", "target"),
    "Azimuth": ("label", "markers"),
    "scanpy": ("group", "names"),
    "presto": ("group", "feature"),
    "scloco": ("group", "gene"),
    "scloco's tree": ("node", "gene"),
}
_NEGATIVE_HEADER = re.compile(r"negative(markers?|genes?|markergenes?)?|genesymbolmore2")
_SIGN_HEADER = re.compile(r"sign|direction|weight|mor")
_SIGNS = dict.fromkeys(["+", "up", "pos", "positive", ""], 1) | dict.fromkeys(["-", "down", "neg", "negative"], -1)
# The columns of a table of results. Of several, the first is read.
_CHANGES = (
    "logfoldchange",
    "logfoldchanges",
    "avglog2fc",
    "avglogfc",
    "logfc",
    "log2fc",
    "log2foldchange",
    "lfc",
    "avgdiff",
    "scores",
)
_PVALUES = ("pvaladj", "pvalsadj", "padj", "adjpval", "fdr", "pval", "pvals", "pvalue")
# A fold change alone would put first the genes of a few cells, so it is weighed by the share of cells, or else a score.
_PREVALENCES = ("pct1", "pctnzgroup", "pctin", "pctgroup", "scores")
# Past this log2 fold change, a gene is simply off in the other cells.
_ON_AGAINST_OFF = 10


def read_long(table: Table, *, needs_names: bool) -> Reading | None:
    """Read a table whose header says which column has the names, and which the genes."""
    found = _names_and_genes(table.words, needs_names=needs_names)
    if found is None:
        return None
    of_names, of_genes = found
    n_columns = len(table.header)
    if table.is_overhung and of_genes < n_columns - 1:
        return None
    columns = {word: pd.Series(cells, dtype=object) for word, cells in zip(table.words, table.columns, strict=False)}
    names = pd.Series("genes" if of_names is None else table.columns[of_names], range(len(table.rows) - 1), object)
    names = names.mask(names == "NA", "")
    genes = pd.Series(table.columns[of_genes], dtype=object)
    if table.is_overhung:
        genes = pd.Series([row[of_genes:] for row in table.rows[1:]])

    if any(word in columns for word in (*_CHANGES, *_PVALUES)):
        return _markers_of_results(names, genes, columns)
    reading = Reading(SHAPE, [])
    if "genesymbolmore1" in columns and "tissuetype" in columns and columns["tissuetype"].nunique() > 1:
        reading.remarks.append(f"they are of the tissues {listing(columns['tissuetype'].unique())}: keep only yours")
        is_shared = columns["tissuetype"].groupby(names).transform("nunique") > 1
        names = names.mask(is_shared, names + " (" + columns["tissuetype"] + ")")

    is_negative = pd.Series(False, genes.index)
    for position, word in enumerate(table.words):
        if _NEGATIVE_HEADER.fullmatch(word):
            reading.negative += _by_name(names, columns[word])
        elif _SIGN_HEADER.fullmatch(word):
            is_negative |= _signs(table.header[position], columns[word]) < 0
        elif position not in found and word:
            reading.other_columns[table.header[position]] = table.columns[position]
    reading.positive += _by_name(names[~is_negative], genes)
    reading.negative += _by_name(names[is_negative], genes)
    return reading


def _names_and_genes(words: list[str], *, needs_names: bool) -> tuple[int | None, int] | None:
    """Return the positions of the two columns, if the header leaves no choice."""
    for names, genes in _LAYOUTS.values():
        if words.count(names) == words.count(genes) == 1:
            return words.index(names), words.index(genes)
    of_names = [position for position, word in enumerate(words) if NAME_HEADER.fullmatch(word)]
    of_genes = [position for position, word in enumerate(words) if GENE_HEADER.fullmatch(word)]
    if words.count("gene") == 1 and any(word in words for word in _PVALUES):
        of_genes = [words.index("gene")]  # to which people add the genes' ids
    if len(of_genes) != 1:
        return None
    if len(of_names) == 1:
        return of_names[0], of_genes[0]
    return None if needs_names else (None, of_genes[0])


def _by_name(names: pd.Series, genes: pd.Series) -> list[tuple[str, list[str]]]:
    return [(name, list(cells)) for name, cells in genes[names.index].groupby(names, sort=False)]


def _numbers(cells: pd.Series) -> pd.Series:
    """Much of Europe writes a decimal comma."""
    return pd.to_numeric(cells.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-"), errors="coerce")


def _signs(header: str, cells: pd.Series) -> pd.Series:
    signs = _numbers(cells).fillna(cells.str.lower().map(_SIGNS))
    if signs.isna().any():
        raise ValueError(f"The column {header!r} holds {listing(cells[signs.isna()].unique(), 3)}. Write 1 or -1.")
    return signs


def _markers_of_results(names: pd.Series, genes: pd.Series, columns: dict[str, pd.Series]) -> Reading:
    """Keep the genes that are higher and significant, and put those with the largest effects first."""

    def first_of(words: tuple[str, ...]) -> pd.Series | None:
        for word in filter(columns.__contains__, words):
            numbers = _numbers(columns[word])
            unread = columns[word][numbers.isna() & ~columns[word].isin(["", "NA", "NaN", "nan"])]
            if len(unread):
                raise ValueError(f"The column {word!r} of a table of results holds {listing(unread, 3)}, not numbers.")
            if numbers.notna().any():
                return numbers
        return None

    change = first_of(_CHANGES)
    pvalue = first_of(_PVALUES)
    is_marker = pd.Series(True, genes.index)
    if change is not None:
        is_marker &= change > 0
    if pvalue is not None:
        is_marker &= pvalue < SIGNIFICANCE
    if "direction" in columns:
        is_marker &= _signs("direction", columns["direction"]) > 0
    if "marker" in columns:
        is_marker &= columns["marker"].str.lower() != "false"

    rank = first_of(("rank",))
    # Tables come in the order of their p-values, which puts ribosomal genes first.
    effect = pd.Series(0, genes.index) if change is None else change.clip(upper=_ON_AGAINST_OFF)
    prevalence = first_of(_PREVALENCES)
    if prevalence is not None:
        effect = effect * prevalence
    rows = (effect if rank is None else -rank)[is_marker].sort_values(ascending=False, kind="stable").index
    markers = dict(_by_name(names[rows], genes))
    remarks = [f"left out {(~is_marker).sum():,} rows of genes that are lower or no markers"]
    if without := [name for name in names.unique() if name and name not in markers]:
        remarks.append(f"{listing(without)} have no markers, and so no list")
    in_order = [(name, markers[name]) for name in names.unique() if name in markers]
    return Reading("a table of results", in_order, is_ranked=True, remarks=remarks)
