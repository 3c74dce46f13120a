"""Clusterers and classifiers behind one protocol, and the names that users choose them by."""

from typing import Any

from sklearn.base import ClusterMixin, DensityMixin, RegressorMixin

from scloco._base.messages import check_choice
from scloco.learners.adapters import SklearnClassifier, SklearnClusterer
from scloco.learners.centroid import Centroid
from scloco.learners.forest import Forest
from scloco.learners.graph import Leiden, Spectral
from scloco.learners.kmeans import KMeans
from scloco.learners.protocol import SEED_LIMIT, UNCLUSTERED, Classifier, Clusterer, Patches
from scloco.learners.tree import Tree
from scloco.learners.ward import Ward

__all__ = ["SEED_LIMIT", "UNCLUSTERED", "Classifier", "Clusterer", "Patches", "make_classifier", "make_clusterer"]


def make_clusterer(
    choice: Any, n_clusters: int | None, n_labels: int | None = None, *, warm: bool = False
) -> Clusterer:
    """Build a clusterer. Named ones look for `n_clusters`, or else as many as there are labels."""
    if not isinstance(choice, str):
        _check_instance("clusterer", choice, "fit", "fit_predict")
        n_components = getattr(choice, "n_components", None)  # as mixtures call it
        own_number = getattr(choice, "n_clusters", n_components)
        if n_clusters not in (None, own_number):
            raise ValueError(
                f"n_clusters={n_clusters} cannot apply to {choice!r}, whose settings are never overwritten. "
                "Set the number on the clusterer itself."
            )
        return SklearnClusterer(choice)
    check_choice("clusterer", choice, ["kmeans", "ward", "spectral", "leiden"], "a scikit-learn clusterer")
    if choice == "leiden":
        if n_clusters is not None:
            raise ValueError("Leiden finds its own number of clusters: leave n_clusters out.")
        return Leiden()
    wanted = n_clusters or n_labels
    if wanted is None:
        raise ValueError(f"Without labels, clusterer={choice!r} needs n_clusters. 'leiden' finds its own.")
    if choice == "kmeans":
        return KMeans(wanted, warm=warm and wanted == n_labels)
    return Ward(wanted) if choice == "ward" else Spectral(wanted)


def make_classifier(choice: Any, pooled_variance: float) -> Classifier:
    """Build a classifier. The centroid classifier needs `pooled_variance`, the typical variance within clusters."""
    if not isinstance(choice, str):
        _check_instance("classifier", choice, "predict", "predict_proba")
        if isinstance(choice, ClusterMixin | DensityMixin | RegressorMixin):
            raise TypeError(f"classifier must learn labels, which {choice!r} does not.")
        return SklearnClassifier(choice)
    check_choice("classifier", choice, ["centroid", "tree", "forest"], "a scikit-learn classifier")
    if choice == "forest":
        return Forest()
    return Centroid(pooled_variance) if choice == "centroid" else Tree()


def _check_instance(role: str, choice: Any, *methods: str) -> None:
    if isinstance(choice, type) or not any(hasattr(choice, method) for method in methods):
        raise TypeError(f"{role} must be a name or an instance with {' or '.join(methods)}, not {choice!r}.")
