"""Stored results as tables."""

from scloco.get._audit import clusters, merged_labels, resolutions
from scloco.get._compare import compare
from scloco.get._gene_lists import gene_lists
from scloco.get._gene_sets import gene_sets
from scloco.get._methods import methods
from scloco.get._names import name_scores
from scloco.get._panel import panel, panel_accuracy
from scloco.get._studies import shared_markers
from scloco.get._tables import conservation, importances, markers
from scloco.get._tree import overview, tree, tree_labels, tree_markers

__all__ = [
    "clusters",
    "compare",
    "conservation",
    "gene_lists",
    "gene_sets",
    "importances",
    "markers",
    "merged_labels",
    "methods",
    "name_scores",
    "overview",
    "panel",
    "panel_accuracy",
    "resolutions",
    "shared_markers",
    "tree",
    "tree_labels",
    "tree_markers",
]
