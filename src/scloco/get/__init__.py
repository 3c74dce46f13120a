"""Stored results as tables."""

from scloco.get._compare import compare
from scloco.get._tables import clusters, importances, markers

__all__ = ["clusters", "compare", "importances", "markers"]
