"""A page that a biologist reads and corrects, and the sheet of names that comes back."""

from scloco.report._sheet import read_names
from scloco.report._writing import write_report

__all__ = ["read_names", "write_report"]
