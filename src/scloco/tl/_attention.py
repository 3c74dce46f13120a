"""The one summary with which a call ends: what needs attention, most serious first."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import IntEnum, auto

from scanpy import logging as logg

from scloco._base.messages import warn


class Concern(IntEnum):
    """What can be the matter with some clusters, from the most serious."""

    JUNK = auto()
    DOUBLETS = auto()
    CONFOUNDED = auto()
    UNTESTED = auto()
    NOISE = auto()
    NO_MARKERS = auto()
    TWINS = auto()
    GAP = auto()
    FEW_SAMPLES = auto()


# These make the summary one of Python's warnings, since the result is then less than what the call asked for.
_LOUD = (Concern.CONFOUNDED, Concern.UNTESTED)
_noted: ContextVar[dict[str, Concern]] = ContextVar("noted")


def note(concern: Concern, line: str) -> None:
    """Keep a line for the summary of the call that is running."""
    _noted.get()[line] = concern


@contextmanager
def summarised() -> Iterator[None]:
    """Give what is noted meanwhile in one message, unless the call fails."""
    noted: dict[str, Concern] = {}
    token = _noted.set(noted)
    try:
        yield
    finally:
        _noted.reset(token)
    if not noted:
        return
    message = "\n    ".join(sorted(noted, key=noted.__getitem__))
    if any(concern in _LOUD for concern in noted.values()):
        warn(message, for_readers="")
    else:
        logg.warning(message)
