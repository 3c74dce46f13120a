"""Which comparisons `groups` and `reference` ask for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scloco._base.limits import MIN_CLUSTER_SIZE
from scloco._base.messages import as_names, listing
from scloco._base.types import Array
from scloco.inputs.labels import Grouping


@dataclass(frozen=True)
class Selection:
    """The clusters that are reported, and those that each is compared with."""

    clusters: Grouping
    reported: Array
    keyword: str | None  #: "rest" or "nearest"; None if the user named the reference
    against: Array  #: reported clusters x all clusters, marking each one's reference: the rest, until it is known

    @property
    def names(self) -> list[str]:
        """The reported clusters' names."""
        return self.clusters.named(self.reported)

    @property
    def params(self) -> dict[str, Any]:
        """What to store about it. scanpy's plots need the reference as one string."""
        if self.keyword is not None:
            return {"reference": self.keyword}
        reference = self.clusters.named(np.flatnonzero(self.against[0]))
        return {"reference": ", ".join(reference), "reference_groups": np.array(reference, object)}

    def with_references(self, others: Array) -> "Selection":
        """Compare each reported cluster with one other."""
        return replace(self, against=others[:, None] == np.arange(len(self.clusters.names)))


def read_selection(clusters: Grouping, groups: Any, reference: Any, counted: Array | None = None) -> Selection:
    """Resolve `groups` and `reference`. `counted` are the labels without the copies of cells, once those are known."""
    usable = (clusters if counted is None else replace(clusters, labels=counted)).require_two_clusters()
    # A cluster that is called "nearest" is meant by that word.
    is_keyword = _is(reference, "rest") or (_is(reference, "nearest") and reference not in clusters.names)
    named_reference = np.zeros(0, int) if is_keyword else _find(clusters, "reference", reference)
    too_small = np.setdiff1d(named_reference, usable)
    if len(too_small):
        raise ValueError(
            f"reference needs clusters of {MIN_CLUSTER_SIZE} cells or more, "
            f"unlike {listing(clusters.named(too_small))}."
        )
    wanted = usable if _is(groups, "all") else _find(clusters, "groups", groups)
    reported = wanted[np.isin(wanted, usable) & ~np.isin(wanted, named_reference)]
    if len(reported) == 0:
        raise ValueError(
            f"Nothing to report: groups must name a cluster of {MIN_CLUSTER_SIZE} cells or more outside the "
            f"reference. The clusters are: {listing(clusters.named(usable), 40)}."
        )
    everyone = np.arange(len(clusters.names))
    if is_keyword:
        return Selection(clusters, reported, reference, reported[:, None] != everyone)
    return Selection(clusters, reported, None, np.tile(np.isin(everyone, named_reference), (len(reported), 1)))


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word


def _find(clusters: Grouping, option: str, wanted: Any) -> Array:
    return np.array([clusters.names.index(name) for name in as_names(option, wanted, clusters.names)])
