"""Running the audit, and keeping what the tests of genes need from it."""

from dataclasses import dataclass, replace

import numpy as np

from scloco._execution import Executor
from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.clusters import Audit, audit_clusters
from scloco.audit.view import View
from scloco.data.batches import Batches
from scloco.data.sample import Choice, Sample


@dataclass(frozen=True)
class Annotations:
    """What the user knows of each input cell."""

    embedding: Array | None
    covariates: dict[str, Array]  #: floats, or codes with -1 for missing


@dataclass(frozen=True)
class Evidence:
    """An audit of all of a labelling's clusters, with the cells that it was made on."""

    choice: Choice
    cells: Cells
    batches: Batches | None
    annotations: Annotations
    audit: Audit  #: in the input's numbering of the clusters

    def cells_of(self, sample: Sample, executor: Executor) -> Cells:
        """Return a sample's cells with coordinates: the audit's own, if it was made on that sample."""
        if sample is self.choice:
            return self.cells
        return _view_of(sample, executor).cells(sample, self.batches, executor)


def audit_sample(sample: Sample, batches: Batches | None, annotations: Annotations, executor: Executor) -> Evidence:
    """Audit the clusters of a working sample."""
    return audit_choice(_view_of(sample, executor), sample, batches, annotations, executor)


def audit_choice(
    view: View, choice: Choice, batches: Batches | None, annotations: Annotations, executor: Executor
) -> Evidence:
    """Audit the clusters of some cells of a view."""
    cells = view.cells(choice, batches, executor)
    if annotations.embedding is not None:
        cells = replace(cells, embedding=annotations.embedding[choice.cells].astype(np.float64))
    cells = replace(cells, covariates={name: values[choice.cells] for name, values in annotations.covariates.items()})
    audit = audit_clusters(cells, choice.sizes, executor)
    return Evidence(choice, cells, batches, annotations, audit.renumbered(choice.clusters))


def _view_of(sample: Sample, executor: Executor) -> View:
    return View.of(sample.columns, sample.cells, len(sample.clusters), executor)
