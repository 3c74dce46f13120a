"""Cluster LOCO on arrays."""

from scloco.core.estimators.minipatch import MinipatchLOCO
from scloco.core.estimators.rampart import RampartLOCO
from scloco.core.estimators.split import SplitLOCO

__all__ = ["MinipatchLOCO", "RampartLOCO", "SplitLOCO"]
