"""Wording shared by warnings and refusals."""

import contextlib
import inspect
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar
from numbers import Real
from pathlib import Path

_PACKAGE = str(Path(__file__).parents[1])
_records: ContextVar[tuple[dict[str, None], ...]] = ContextVar("records", default=())


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote the first few items, and count the rest."""
    return first_few([repr(str(item)) for item in items], most, ", ") or "none"


def first_few(phrases: Collection[str], most: int = 6, separator: str = "; ") -> str:
    """Join the first few phrases, and count the rest."""
    rest = f" and {len(phrases) - most} more" if len(phrases) > most else ""
    return separator.join(list(phrases)[:most]) + rest


def check_choice(name: str, value: object, choices: Collection[str], alternative: str = "") -> None:
    """Refuse a value that is not among the choices."""
    if not isinstance(value, str) or value not in choices:
        other = f", or {alternative}" if alternative else ""
        raise ValueError(f"{name}={value!r} is not known. Choose from {listing(choices, 40)}{other}.")


def refuse_mudata(data: object) -> None:
    """Refuse a container of several AnnDatas, in which the result would be looked for in vain."""
    if hasattr(data, "mod"):
        raise TypeError(
            f"Expected an AnnData, not a {type(data).__name__}. Pass the modality with the genes, as in mdata['rna'] "
            f"(there: {listing(data.mod)}). If the labels are in mdata.obs, copy them: "
            "mdata['rna'].obs['leiden'] = mdata.obs['leiden']."
        )


@contextlib.contextmanager
def recording() -> Iterator[None]:
    """Keep the warnings that are given meanwhile, for `recorded`. Those of an inner block reach an outer one too."""
    token = _records.set((*_records.get(), {}))
    try:
        yield
    finally:
        _records.reset(token)


def record(message: str) -> None:
    """Keep a warning, as a sentence."""
    for messages in _records.get() if message else ():
        messages[message[0].upper() + message[1:].removesuffix(".") + "."] = None


def recorded(*, outermost: bool = False) -> list[str]:
    """Return the warnings so far of the innermost `recording`, or of the outermost."""
    return list(_records.get()[0 if outermost else -1])


def warn(message: str, *, for_readers: str | None = None) -> None:
    """Warn at the user's line, however deep in the package the cause was found.

    `for_readers` is what a report says in its place, if the message speaks of code. It may be empty.
    """
    record(message if for_readers is None else for_readers)
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith((_PACKAGE, contextlib.__file__)):
        frame = frame.f_back
        level += 1
    warnings.warn(message, UserWarning, stacklevel=level)


def as_names(option: str, wanted: object, known: Collection[str]) -> list[str]:
    """Read one group or several, of any type, as known names. Repeats count once."""
    is_several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    items = list(wanted) if is_several else [wanted]  # type: ignore[call-overload]
    names = list(dict.fromkeys(_as_name(item, known) for item in items))
    unknown = [name for name in names if name not in known]
    if unknown or not names:
        raise ValueError(f"{option} names {listing(unknown)}, but the groups are: {listing(known, 40)}.")
    return names


def _as_name(label: object, known: Collection[str]) -> str:
    # Missing values turn a column of whole numbers into floats.
    is_whole_float = isinstance(label, Real) and str(label).endswith(".0")
    return str(label).removesuffix(".0") if is_whole_float and str(label) not in known else str(label)
