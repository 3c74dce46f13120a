"""A table of text whose layout is not yet known, and what a reader makes of one."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any

from scloco.inputs.genes import GeneIndex
from scloco.inputs.text_files import Rows

#: Headers that say what a column holds, as `Table.words` spells them.
GENE_HEADER = re.compile(
    r"(official|marker|positive)?(genes?(symbols?|names?|ids?)?|symbols?|markers?|features?)|target|positive"
)
NAME_HEADER = re.compile(r"(cell)?(type|name)s?|(gene)?set(name)?|term|pathway|list|cluster|group|label|signature")
#: What the cells of a matrix may say.
MEMBERSHIP = {"1": 1, "1.0": 1, "true": 1, "-1": -1, "-1.0": -1, "0": 0, "0.0": 0, "false": 0, "": 0, "na": 0}


@dataclass
class Reading:
    """Each list's cells by its name. A name may recur, and a cell may hold several genes."""

    shape: str
    positive: list[tuple[Any, Any]]
    negative: list[tuple[Any, Any]] = field(default_factory=list)
    is_ranked: bool = False  #: whether it is a table of results, whose lists now begin with their largest effects
    remarks: list[str] = field(default_factory=list)  #: what was left out
    other_columns: dict[str, Any] = field(default_factory=dict)  #: their cells, by their headers


@dataclass(frozen=True)
class Table:
    """Rows of stripped cells, none of which ends in an empty one."""

    rows: Rows
    index: GeneIndex
    #: The kind of source, where that rules out some shapes: "gmt", "spaced" for cells between spaces, or "headed".
    kind: str | None = None

    @property
    def header(self) -> list[str]:
        """The first row."""
        return self.rows[0]

    @cached_property
    def words(self) -> list[str]:
        """The first row, in small letters and digits alone."""
        return [re.sub(r"[\W_]", "", cell.lower()) for cell in self.header]

    @property
    def has_known_words(self) -> bool:
        """Whether the first row says that some column holds names or genes."""
        return any(GENE_HEADER.fullmatch(word) or NAME_HEADER.fullmatch(word) for word in self.words)

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        """The cells below the first row."""
        return [column[1:] for column in zip_longest(*self.rows, fillvalue="")]

    @cached_property
    def is_overhung(self) -> bool:
        """Whether some row goes on past the header."""
        return any(len(row) > len(self.header) for row in self.rows)

    @cached_property
    def genes_across(self) -> float:
        """The share of the first row that is the data's genes, leaving out the corner."""
        return self.share_of_genes(self.header[1:])

    @cached_property
    def genes_down(self) -> float:
        """The same of the first column."""
        return self.share_of_genes(row[0] for row in self.rows[1:])

    def share_of_genes(self, cells: Iterable[str]) -> float:
        """Return the share of some cells that hold genes of the data. Empty ones do not count."""
        filled = [cell for cell in set(cells) if not self.index.is_blank(cell)]
        return sum(map(self.index.holds_genes, filled)) / max(len(filled), 1)

    def has_gaps(self, lines: Iterable[Iterable[str]]) -> bool:
        """Whether some row or column has an empty cell before a filled one."""
        filled = ([not self.index.is_blank(cell) for cell in line] for line in lines)
        return any(line != sorted(line, reverse=True) for line in filled)
