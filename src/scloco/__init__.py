"""Cluster LOCO for single-cell data: which genes hold the clusters together."""

from importlib.metadata import version

from scloco import datasets, get, pl, tl
from scloco.core import MinipatchLOCO, RampartLOCO, SplitLOCO
from scloco.report import read_names, write_report

__all__ = ["MinipatchLOCO", "RampartLOCO", "SplitLOCO", "datasets", "get", "pl", "read_names", "tl", "write_report"]
__version__ = version("scloco")
