"""The cluster audit and the p-values, in the user's cluster order."""

from dataclasses import dataclass

import numpy as np
from scanpy import logging as logg

from scloco._execution import Executor
from scloco._messages import listing
from scloco._typing import Array
from scloco.audit.clusters import N_COMPONENTS, Audit, audit_clusters
from scloco.audit.gene_tests import population_tests
from scloco.data.embedding import Embedding, embed
from scloco.data.sample import Sample
from scloco.tl._grouping import Selection


@dataclass(frozen=True)
class Evidence:
    """An audit of all clusters, whichever are reported."""

    selection: Selection
    sample: Sample
    embedding: Embedding
    audit: Audit

    @classmethod
    def gather(cls, selection: Selection, sample: Sample, seed: int) -> "Evidence":
        """Audit the sample's clusters."""
        # It takes about a component for each cluster to tell many clusters apart.
        embedding = embed(sample, max(N_COMPONENTS, min(len(sample.clusters), 100)), seed)
        return cls(selection, sample, embedding, audit_clusters(embedding.scores(), sample.labels, sample.sizes))

    @property
    def names(self) -> list[str]:
        """The audited clusters."""
        return self.selection.grouping.named(np.sort(self.sample.clusters))

    def table(self) -> dict[str, Array]:
        """Return the audit as it is stored, rows following `names`."""
        order = np.argsort(self.sample.clusters)
        position = np.argsort(order)
        return {
            "n_cells": self.sample.sizes[order],
            "confusion": self.audit.confusion[np.ix_(order, order)],
            "confused_with": position[self.audit.rival[order]],
            "separation": self.audit.separation[order],
            "supported": self.audit.supported[order],
            "merge_into": position[self.audit.population[order]],
        }

    def pvalues(self, up: Array, executor: Executor) -> Array:
        """Test the masked genes for each reported cluster."""
        clusters = self.sample.clusters
        contrasts = [
            (list(clusters).index(k), np.flatnonzero(np.isin(clusters, self.selection.against(k))))
            for k in self.selection.reported
        ]
        return population_tests(self.sample, self.embedding, self.audit, up, contrasts, executor)

    def log(self) -> None:
        """Name the unsupported clusters, with those that each is a slice of one population with."""
        populations = [
            np.sort(self.sample.clusters[self.audit.population == head])
            for head in np.unique(self.audit.population[~self.audit.supported])
        ]
        if populations:
            groups = "; ".join(listing(self.selection.grouping.named(members), 100) for members in populations)
            logg.warning(
                f"unsupported clusters, which no gap separates from each other: {groups}. "
                "Their p-values are those of the merged groups. See scloco.get.clusters."
            )
