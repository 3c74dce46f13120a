"""Lines of the log that bear on a result."""

from scanpy import logging as logg

from scloco._base.messages import record


def caution(message: str, *, for_readers: str | None = None) -> None:
    """Log a warning, and keep it for the report, whose reader never sees the log, as `warn` does."""
    record(message if for_readers is None else for_readers)
    logg.warning(message)
