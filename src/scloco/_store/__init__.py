"""The stored format: the only package that knows slot names. docs/format.md describes it for users."""

from scloco._store.ranking import Result, Stored, check_key, clusters_column, load, write

__all__ = ["Result", "Stored", "check_key", "clusters_column", "load", "write"]
