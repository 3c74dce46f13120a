"""The two recipes. docs/method.md says why they differ."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    """Defaults of the estimators' options, and which of the two designs runs."""

    clusterer: str
    classifier: str
    alignment: str
    #: A bounded sample, balanced patches, warm k-means, regression and per-cluster halving.
    tuned: bool


PRESETS = {
    "markers": Preset(clusterer="kmeans", classifier="centroid", alignment="many-to-one", tuned=True),
    "paper": Preset(clusterer="ward", classifier="tree", alignment="one-to-one", tuned=False),
}
