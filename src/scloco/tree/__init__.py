"""The tree of the clusters: `building` links them, and `branches` walks the result. `audit` and `markers` judge it."""

from scloco.tree.branches import Tree
from scloco.tree.building import gene_distances, link

__all__ = ["Tree", "gene_distances", "link"]
