"""Cluster LOCO on arrays."""

from scloco.core.minipatch import MinipatchLOCO
from scloco.core.rampart import RampartLOCO
from scloco.core.split import SplitLOCO

__all__ = ["MinipatchLOCO", "RampartLOCO", "SplitLOCO"]
