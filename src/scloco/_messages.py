"""Wording shared by warnings and refusals."""

import inspect
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote the first few items, and count the rest."""
    quoted = [repr(str(item)) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest if quoted else "none"


def check_choice(name: str, value: object, choices: Collection[str], alternative: str = "") -> None:
    """Refuse a value that is not among the choices."""
    if not isinstance(value, str) or value not in choices:
        other = f", or {alternative}" if alternative else ""
        raise ValueError(f"{name}={value!r} is not known. Choose from {listing(choices, 40)}{other}.")


def warn(message: str) -> None:
    """Warn at the user's line, however deep in the package the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
