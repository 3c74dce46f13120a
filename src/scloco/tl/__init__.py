"""Tools: an AnnData goes in, and importances are written to it."""

from scloco.tl._baseline_importance import baseline_importance
from scloco.tl._cluster_loco import cluster_loco

__all__ = ["baseline_importance", "cluster_loco"]
