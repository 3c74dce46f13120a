"""Reading the tables that people save or type."""

import csv
import io
import unicodedata
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from charset_normalizer import from_bytes

Rows: TypeAlias = list[list[str]]
_DELIMITERS = ",;\t"


def read_text(path: str | PathLike[str]) -> str:
    """Decode a file as an editor or a spreadsheet saves it."""
    content = Path(path).expanduser().read_bytes()
    decoded = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None or content.startswith(b"PK\x03\x04"):
        raise ValueError(f"{path} is not text. In a spreadsheet, save it as CSV UTF-8.")
    return str(decoded)


def tidied(name: str) -> str:
    """Spell alike the names that look alike, whatever their spaces and however their accents are encoded."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def evenness(rows: Rows) -> tuple[int, int]:
    """Return how many rows have the commonest number of cells, if that is above one, and that number."""
    widths = [len(row) for row in rows if len(row) > 1]
    return max(((widths.count(width), width) for width in set(widths)), default=(0, 0))


def read_rows(path: str | PathLike[str], merit: Callable[[Rows], Any] = evenness) -> Rows:
    """Return a delimited file's cells as text, with a row for each of a spreadsheet's.

    The delimiter is the one whose rows have the most `merit`.
    """
    text = read_text(path)

    def reader(delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)

    rows: Rows = []
    try:
        delimiter = max(_DELIMITERS, key=lambda delimiter: merit(list(reader(delimiter))))
        # Else a quotation mark that is never closed would swallow the rows after it.
        rows.extend(reader(delimiter, strict=True))
    except csv.Error as error:
        raise ValueError(
            f"In {path}, a cell of row {len(rows) + 1} begins with a quotation mark and does not end with one."
        ) from error
    return rows
