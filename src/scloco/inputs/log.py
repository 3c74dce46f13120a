"""Lines of the log that bear on a result."""

from scanpy import logging as logg

from scloco._base.messages import record


def caution(message: str) -> None:
    """Log a warning, and keep it for the report, whose reader never sees the log."""
    record(message)
    logg.warning(message)
