"""The layouts of a table of lists. Each has a reader, which gives None for a table that does not fit."""

import re
from collections.abc import Callable
from functools import partial

from scloco.inputs.lists.long_tables import SHAPE, read_long
from scloco.inputs.lists.table import GENE_HEADER, MEMBERSHIP, NAME_HEADER, Reading, Table

_ROWS = "a row for each list"
_COLUMNS = "a column for each list"
_MATRIX = "a matrix of 0 and 1"
TAKEN = (
    "These shapes are taken: a mapping, such as a dictionary, a JSON file or lines like 'B: MS4A1, CD79A'; "
    f"{_ROWS}, as in GMT; {SHAPE}, headed for example 'name' and 'gene'; {_COLUMNS}; and {_MATRIX}."
)
# What GMT files have in place of a description.
_NO_DESCRIPTION = re.compile(r"^(na|n/a|)$|://", re.IGNORECASE)
_DESCRIPTION = re.compile(_NO_DESCRIPTION.pattern + r"|\s", re.IGNORECASE)


def read_table(option: str, table: Table, *, needs_names: bool) -> Reading:
    """Read a table by the one shape that it fits, or refuse it."""
    if not table.rows:
        return Reading("an empty table", [])
    # A header or a file's ending that says what a table is settles it. Else the places of the data's genes must.
    stated: list[Callable[[Table], Reading | None]] = [_gmt, partial(read_long, needs_names=needs_names), _matrix]
    for read in stated if needs_names else [*stated, _only_genes]:
        if reading := read(table):
            return reading
    readings = [reading for read in (_rows, _columns) if (reading := read(table))]
    if len(readings) != 1:
        problem = f"could be read in two ways: as {_ROWS}, or {_COLUMNS}" if readings else "fits no known shape"
        raise ValueError(f"{option}, which begins {', '.join(table.header[:6])!r}, {problem}. {TAKEN}")
    return readings[0]


def _gmt(table: Table) -> Reading | None:
    """Under any name, such a file is known by its second cells, which are all empty or addresses."""
    has_no_descriptions = all(len(row) > 2 and _NO_DESCRIPTION.search(row[1]) for row in table.rows)
    return _read_rows(table, table.rows) if table.kind == "gmt" or has_no_descriptions else None


def _only_genes(table: Table) -> Reading | None:
    is_a_line = len(table.rows) == 1 or len(table.columns) == 1
    if is_a_line and table.index.holds_genes(table.header[0]):
        return Reading("one list", [("genes", table.rows)])
    return None


def _matrix(table: Table) -> Reading | None:
    """Genes may be the rows, as cellassign has them, or the columns."""
    cells = {cell.lower() for row in table.rows[1:] for cell in row[1:]}
    if table.is_overhung or not cells - {"", "na"} or not cells <= set(MEMBERSHIP):
        return None
    if GENE_HEADER.fullmatch(table.words[0]) or NAME_HEADER.fullmatch(table.words[0]):
        genes_are_rows = bool(GENE_HEADER.fullmatch(table.words[0]))
    elif (table.genes_across > 0.5) != (table.genes_down > 0.5):
        genes_are_rows = table.genes_down > table.genes_across
    else:
        return None
    reading = Reading(_MATRIX, [])
    for column, heading in enumerate(table.header[1:], 1):
        for label, cell in zip(table.columns[0], table.columns[column], strict=True):
            if sign := MEMBERSHIP[cell.lower()]:
                name_and_gene = (heading, label) if genes_are_rows else (label, heading)
                (reading.positive if sign > 0 else reading.negative).append(name_and_gene)
    return reading


def _rows(table: Table) -> Reading | None:
    """Each row has a name, and then genes. A header, if there is one, says no more than that."""
    first, *others = (word.rstrip("0123456789") for word in table.words)
    is_numbered = all(cell.isdigit() for cell in table.header[1:]) and not first
    has_header = is_numbered or (len(others) > 0 and all(GENE_HEADER.fullmatch(word) for word in others))
    has_header |= bool(NAME_HEADER.fullmatch(first)) and len(set(others)) <= 1
    if table.kind == "spaced" or ((table.kind == "headed" or table.has_known_words) and not has_header):
        return None
    rows = table.rows[1:] if has_header else table.rows
    if all(len(row) == 1 for row in rows) or any(_has_a_gene_in_its_name(table, row[0]) for row in rows):
        return None
    if has_header:
        fits = table.genes_down <= 0.5 or bool(NAME_HEADER.fullmatch(first))
    else:
        is_shaped_so = table.genes_across >= table.genes_down and (table.is_overhung or table.has_gaps(table.columns))
        fits = table.genes_across > 0.5 >= table.genes_down or is_shaped_so
    return _read_rows(table, rows) if fits else None


def _has_a_gene_in_its_name(table: Table, name: str) -> bool:
    """As when a line like `B: MS4A1, CD79A` is cut at its commas."""
    return ":" in name and table.index.holds_genes(name.rpartition(":")[2])


def _read_rows(table: Table, rows: list[list[str]]) -> Reading:
    """The second cell is a description, unless some row has genes there."""
    seconds = [(row[0], row[1]) for row in rows if len(row) > 1]
    repeats_names = len(seconds) > 1 and all(second == name for name, second in seconds)
    has_genes = not repeats_names and any(table.index.holds_genes(second) for _, second in seconds)
    looks_described = repeats_names or any(_DESCRIPTION.search(second) for _, second in seconds)
    is_described = not has_genes and (looks_described or table.kind == "gmt") and any(len(row) > 2 for row in rows)
    if is_described:
        return Reading(_ROWS, [(row[0], row[2:]) for row in rows], remarks=["took the second cells for descriptions"])

    def genes_of(row: list[str]) -> list[str]:
        has_description = len(row) > 2 and _DESCRIPTION.search(row[1]) and not table.index.holds_genes(row[1])
        return row[2:] if has_description else row[1:]

    return Reading(_ROWS, [(row[0], genes_of(row)) for row in rows])


def _columns(table: Table) -> Reading | None:
    """Each column has a name, and then genes."""
    header = table.header
    named = [name for name in header if name]
    if table.is_overhung or table.has_known_words or len(set(named)) < len(named):
        return None
    lists = list(zip(header, table.columns, strict=True))
    if not all(_could_be_a_list(table, name, cells) for name, cells in lists):
        return None
    if table.kind == "headed":
        fits = table.genes_down > 0 or (len(lists) > 2 and table.has_gaps(table.rows))
    else:
        is_shaped_so = table.genes_down >= table.genes_across and table.has_gaps(table.rows)
        fits = table.genes_down > 0.5 >= table.genes_across or is_shaped_so
    return Reading(_COLUMNS, lists) if fits else None


def _could_be_a_list(table: Table, name: str, cells: tuple[str, ...]) -> bool:
    """Rule out a column of names or of numbers under a header that is not known, and lines of YAML."""
    filled = [cell for cell in cells if not table.index.is_blank(cell)]
    if not filled:
        return True
    if not name or name.endswith(":") or any(cell.endswith(":") for cell in filled):
        return False
    if len(table.header) == 1:
        return not table.index.holds_genes(name) and all(len(table.index.genes_in(cell)) == 1 for cell in filled)
    if table.share_of_genes(filled) > 0.5:
        return True
    is_numeric = all(re.fullmatch(r"[-+\d.,eE]+", cell) for cell in filled)
    could_name_rows = len(filled) == len(cells) and (len(table.header) == 2 or len(set(filled)) < len(filled))
    return not (is_numeric or could_name_rows)
