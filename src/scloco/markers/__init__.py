"""Marker genes on arrays: contrasts go in, and a ranking of the genes comes out for each.

`search` scores and tests the genes, `conserved` repeats that in each condition, and `ranking` puts them in order.
"""

from scloco.markers.conserved import Conservation
from scloco.markers.contrasts import Contrast, contrasts_between
from scloco.markers.findings import ContrastScores, Findings, OverallScores
from scloco.markers.ranking import Ranker, Ranking
from scloco.markers.search import MarkerSearch

__all__ = [
    "Conservation",
    "Contrast",
    "ContrastScores",
    "Findings",
    "MarkerSearch",
    "OverallScores",
    "Ranker",
    "Ranking",
    "contrasts_between",
]
