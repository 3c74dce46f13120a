"""Cluster LOCO for single-cell data: which genes hold the clusters together."""

from importlib.metadata import version

from scloco import datasets, get, pl, tl
from scloco.core import MinipatchLOCO, RampartLOCO, SplitLOCO

__all__ = ["MinipatchLOCO", "RampartLOCO", "SplitLOCO", "datasets", "get", "pl", "tl"]
__version__ = version("scloco")
