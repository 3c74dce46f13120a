"""Cluster LOCO on arrays."""

import sys

from scloco.core.estimators import base, minipatch, rampart, split
from scloco.core.estimators.minipatch import MinipatchLOCO
from scloco.core.estimators.rampart import RampartLOCO
from scloco.core.estimators.split import SplitLOCO

__all__ = ["MinipatchLOCO", "RampartLOCO", "SplitLOCO"]

# Released code imports the estimators from `scloco.core.rampart` and its like.
for _module in (base, minipatch, rampart, split):
    sys.modules[_module.__name__.replace(".estimators", "")] = _module
