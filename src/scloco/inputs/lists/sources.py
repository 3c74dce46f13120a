"""From a file or a DataFrame to a table of text, without its titles, comments and row numbers."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from scloco._base.messages import listing
from scloco.inputs.genes import GeneIndex
from scloco.inputs.lists.table import GENE_HEADER, MEMBERSHIP, NAME_HEADER, Reading, Table
from scloco.inputs.text_files import Rows, TextFile

_TYPED_LINE = re.compile(r"""\s*["']?(?P<name>[^\t"]+?)["']?\s*:\s*(?P<genes>[^:#\s][^:#]*)(#.*)?""")
_COMMENT = re.compile(r"\s*(#|sep=|---\s*$)")
# What pandas, R and readr call a column that has no header.
_NO_HEADER = re.compile(r"|Unnamed: \d+|X|\.\.\.1|index")


def from_json(file: TextFile) -> Reading:
    """Read an object whose keys are the lists' names. Of a key that stands twice, neither list is lost."""
    try:
        pairs = json.loads(file.text, object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise ValueError(f"{file.name} is not JSON: {error}.") from error
    are_flat = isinstance(pairs, tuple) and not any(_holds_an_object(genes) for _, genes in pairs)
    if not are_flat:
        raise ValueError(f'{file.name} must give each name its genes, as in {{"B": ["MS4A1", "CD79A"]}}.')
    return Reading("a mapping", list(pairs))


def from_typed_lines(file: TextFile, index: GeneIndex) -> Reading | None:
    """Read lines such as `B: MS4A1, CD79A`, if every line is one."""
    lines = [line for line in file.text.splitlines() if line.strip() and not _COMMENT.match(line)]
    matches = list(filter(None, map(_TYPED_LINE.fullmatch, lines)))
    first_genes = [gene for match in matches for gene, _ in index.genes_in(match["genes"])[:1]]
    if len(matches) < len(lines) or not any(map(index.find, first_genes)):
        return None
    return Reading("a mapping", [(match["name"], match["genes"]) for match in matches])


def from_text(file: TextFile, index: GeneIndex, *, is_gmt: bool) -> Table:
    """Read delimited text."""
    if is_gmt:
        rows = [line.split("\t") for line in file.text.splitlines()]
        if all(len(row) == 1 for row in rows):
            raise ValueError(f"In {file.name}, each line needs a name and genes, with tabs between them.")
        return Table(_tidy(rows), index, "gmt")
    delimiter = _delimiter(file, index)
    return _without_margins(file.rows(delimiter), index, "spaced" if delimiter == " " else None)


def from_workbook(path: Path, index: GeneIndex) -> Table:
    """Read the one sheet that holds genes."""
    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="openpyxl")
    except BadZipFile as error:
        raise ValueError(f"{path.name} is not an .xlsx workbook. Save it as one, or as CSV UTF-8.") from error
    rows = {name: sheet.to_numpy().tolist() for name, sheet in sheets.items()}
    with_genes = [name for name in rows if any(index.find(gene) for gene, _ in index.genes_in(rows[name]))]
    if len(with_genes) > 1:
        raise ValueError(
            f"{path.name} has genes in the sheets {listing(with_genes)}. Save the one that you want in a file of its "
            "own, or pass pandas.read_excel(path, sheet_name=...)."
        )
    return _without_margins(rows[next(iter(with_genes or rows))], index, None)


def from_frame(frame: pd.DataFrame, index: GeneIndex) -> Table:
    """Read a DataFrame. Its index is a column, unless that only numbers the rows."""
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    header = ["" if _NO_HEADER.fullmatch(str(name)) and not place else str(name) for place, name in enumerate(frame)]
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        header = [*(name or "" for name in frame.index.names), *header]
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_as_text(column) for _, column in frame.items()]
    rows = [header] * has_header + [list(row) for row in zip(*columns, strict=True)]
    return _without_row_numbers(Table(_tidy(rows), index, "headed" if has_header else None))


def _holds_an_object(value: Any) -> bool:
    return isinstance(value, tuple) or (isinstance(value, list) and any(map(_holds_an_object, value)))


def _as_text(column: pd.Series) -> list[str]:
    def text(cell: Any) -> str:
        return ", ".join(map(str, cell)) if isinstance(cell, Iterable) and not isinstance(cell, str) else str(cell)

    # Missing values turn whole numbers into floats.
    cells = column.convert_dtypes().astype(object).where(column.notna(), "")
    return list(map(text if column.dtype == object else str, cells))


def _delimiter(file: TextFile, index: GeneIndex) -> str:
    """Take the delimiter that divides most rows. Of equals, a tab, or else one that leaves no gene in a name."""
    if re.match(r'"[^"]*" "', file.text):
        return " "
    tables = {each: [row for row in file.rows(each, strict=False) if row] for each in "\t,; " if each in file.text}

    def merit(delimiter: str) -> tuple[int, bool, bool, int]:
        divided = [row for row in tables[delimiter] if len(row) > 1]
        in_names = [cell for row in divided for cell in re.split("[,;]", row[0])[1:]]
        return len(divided), delimiter == "\t", not any(map(index.holds_genes, in_names)), sum(map(len, divided))

    best = max([each for each in tables if each != " "], key=merit, default=None)
    if best is not None:
        is_one_column = merit(best)[0] == 1 and len(tables[best]) > 1 and len(tables[best][0]) > 1
        return "\t" if is_one_column else best
    # R's write.table puts spaces between the cells, and has no header for the rows' names.
    header, *body = map(len, tables.get(" ", [[]]))
    return " " if len(set(body)) == 1 and body[0] > 1 and body[0] - header in (0, 1) else "\t"


def _tidy(rows: Rows) -> Rows:
    """Strip the cells, and drop empty rows, empty ends of rows, and comments."""
    tidy = []
    for row in rows:
        cells = list(map(str.strip, row))
        while cells and not cells[-1]:
            cells.pop()
        if cells and not _COMMENT.match(cells[0]):
            tidy.append(cells)
    return tidy


def _without_margins(rows: Rows, index: GeneIndex, kind: str | None) -> Table:
    """Drop what a spreadsheet has above and to the left of a table, and give R's row names an empty header."""
    rows = _tidy(rows)
    while rows and not any(row[0] for row in rows):
        rows = [row[1:] for row in rows]
    is_title = [len(row) == 1 and not index.holds_genes(row[0]) for row in rows]
    if any(len(row) > 1 for row in rows):
        rows = rows[is_title.index(False) :]
    table = Table(rows, index, kind)
    if _lacks_a_header_for_row_names(table):
        rows = [["", *table.header], *rows[1:]]
    return _without_row_numbers(Table(rows, index, kind))


def _lacks_a_header_for_row_names(table: Table) -> bool:
    """Whether each row has one cell more than the first, and not because it is a list with one gene more."""
    body = table.rows[1:]
    if not body or max(map(len, body)) != len(table.header) + 1:
        return False
    if all(cell.lower() in MEMBERSHIP for row in body for cell in row[1:]):
        return True
    is_counted = [row[0] for row in body] == [str(number) for number in range(1, len(body) + 1)]
    if NAME_HEADER.fullmatch(table.words[0]):
        is_even = all(len(row) > len(table.header) for row in body)
        return is_counted and is_even and table.share_of_genes(table.columns[1]) <= 0.5
    has_a_column_of_genes = any(GENE_HEADER.fullmatch(word) for word in table.words)
    return has_a_column_of_genes or (is_counted and table.header[0] != "0" and len(body) > 1)


def _without_row_numbers(table: Table) -> Table:
    """A table whose rows are numbered has a header."""
    rows = table.rows
    has_numbers = len(rows) > 1 and _NO_HEADER.fullmatch(rows[0][0]) and all(row[0].isdigit() for row in rows[1:])
    return Table(_tidy([row[1:] for row in rows]), table.index, "headed") if has_numbers else table
