"""Plots of stored results. Each returns its axes unless it shows them."""

from scloco.pl._batches import batches
from scloco.pl._clusters import clusters
from scloco.pl._compare import compare
from scloco.pl._convergence import convergence
from scloco.pl._gene_sets import gene_sets
from scloco.pl._heatmap import heatmap
from scloco.pl._names import name_scores
from scloco.pl._panel import panel
from scloco.pl._rank_scatter import rank_scatter
from scloco.pl._ranking import importance, ranking
from scloco.pl._resolutions import resolutions
from scloco.pl._studies import shared_markers
from scloco.pl._tree import tree

__all__ = [
    "batches",
    "clusters",
    "compare",
    "convergence",
    "gene_sets",
    "heatmap",
    "importance",
    "name_scores",
    "panel",
    "rank_scatter",
    "ranking",
    "resolutions",
    "shared_markers",
    "tree",
]
