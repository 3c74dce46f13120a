"""Tools: an AnnData goes in, and results are written to it."""

from scloco.tl._audit_clusters import audit_clusters
from scloco.tl._baseline_importance import baseline_importance
from scloco.tl._cluster_loco import cluster_loco
from scloco.tl._cluster_tree import cluster_tree
from scloco.tl._gene_set_loco import gene_set_loco
from scloco.tl._select_panel import select_panel

__all__ = ["audit_clusters", "baseline_importance", "cluster_loco", "cluster_tree", "gene_set_loco", "select_panel"]
