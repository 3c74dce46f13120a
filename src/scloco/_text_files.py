"""Reading the tables that people save or type."""

import csv
import io
import unicodedata
from os import PathLike
from pathlib import Path

from charset_normalizer import from_bytes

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


def read_rows(path: str | PathLike[str]) -> list[list[str]]:
    """Return a delimited file's cells as text, with a row for each of a spreadsheet's.

    The delimiter is the one that cuts most rows into the same number of cells.
    """
    text = read_text(path)

    def rows_by(delimiter: str) -> list[list[str]]:
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True))

    def evenness(rows: list[list[str]]) -> tuple[int, int]:
        widths = [len(row) for row in rows if len(row) > 1]
        return max(((widths.count(width), width) for width in set(widths)), default=(0, 0))

    return max(map(rows_by, _DELIMITERS), key=evenness)
