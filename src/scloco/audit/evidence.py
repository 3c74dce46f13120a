"""Running the audit, and keeping what the tests of genes need from it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.audit.cells import Cells
from scloco.audit.clusters import Audit, audit_clusters
from scloco.audit.comparisons import Comparisons
from scloco.audit.dominance import dominant_batches
from scloco.audit.gene_tests import Predictor
from scloco.audit.view import place_cells
from scloco.data.batches import MIN_BATCH_CELLS, Batches
from scloco.data.columns import Columns
from scloco.data.sample import MAX_CELLS, Choice, Sample, Source, choose_cells, load_columns


@dataclass(frozen=True)
class Annotations:
    """What the user knows of each input cell."""

    covariates: dict[str, Array]  #: floats, or codes with -1 for missing
    batch_names: list[str]  #: by the codes of the first covariate, if that is the batch
    embedding_name: str | None = None
    embedding: Array | None = None

    @property
    def params(self) -> dict[str, Any]:
        """What to store about them."""
        names = np.array(list(self.covariates), object)
        return {"use_rep": self.embedding_name} | ({"covariates": names} if len(names) else {})


@dataclass(frozen=True)
class Evidence:
    """An audit of all of a labelling's clusters, with the working sample's cells."""

    choice: Choice
    cells: Cells
    batches: Batches | None
    annotations: Annotations
    comparisons: Comparisons
    audit: Audit  #: in the input's numbering of the clusters

    def predictor(self, sample: Sample) -> Predictor:
        """Return what predicts a sample's clusters.

        One condition may hold too few cells to learn a small cluster from. So another sample than the audit's is put
        on the audit's axes, and the audit's cells are learned from too.
        """
        cells = self.cells
        if sample is self.choice:
            return Predictor(cells.axes, cells.values, cells.components, cells.labels, n_predicted=len(cells.labels))

        values = Columns(sample.columns.values).dense(cells.axes.features).T
        if self.batches is not None and cells.effects is not None:
            values = values - cells.effects.T[self.batches.parts[sample.cells]]
        labels = pd.Index(sample.clusters).get_indexer(self.choice.clusters)[cells.labels]
        is_added = (labels >= 0) & ~np.isin(cells.rows, sample.cells)
        values = np.vstack([values, cells.values[is_added]])
        return Predictor(
            axes=cells.axes,
            values=values,
            components=cells.axes.scores(values),
            labels=np.concatenate([sample.labels, labels[is_added]]),
            n_predicted=len(sample.labels),
        )


def run_audit(
    source: Source, labels: Array, annotations: Annotations, executor: Executor, sample: Sample | None = None
) -> Evidence:
    """Audit a labelling on its working sample, whose cells are loaded unless they are at hand."""
    choice = sample or choose_cells(labels, MAX_CELLS, source.seed, source.batches)
    columns = load_columns(source.X, choice.cells, source.features) if sample is None else sample.columns
    cells = _annotated(place_cells(choice, columns, source.batches, executor), choice, labels, annotations)
    comparisons = Comparisons(cells, choice.sizes, executor)
    audit = audit_clusters(cells, comparisons, choice.sizes, executor)
    if source.batches is not None:
        counts = next(iter(cells.compositions.values())).toarray()
        dominant, share = dominant_batches(counts)
        mostly_from = np.array([*annotations.batch_names, ""], object)[dominant]
        n_batches = (counts >= MIN_BATCH_CELLS).sum(axis=1)
        audit = replace(audit, n_batches=n_batches, mostly_from=mostly_from, largest_batch_share=share)
    return Evidence(choice, cells, source.batches, annotations, comparisons, audit.renumbered(choice.clusters))


def _annotated(cells: Cells, choice: Choice, labels: Array, annotations: Annotations) -> Cells:
    embedding = None if annotations.embedding is None else annotations.embedding[choice.cells].astype(np.float64)
    covariates = {name: values[choice.cells] for name, values in annotations.covariates.items()}

    # The sample evens the batches out, so who is in a cluster is counted on all cells.
    cluster = pd.Index(choice.clusters).get_indexer(labels)
    compositions = {}
    for name, values in annotations.covariates.items():
        if values.dtype.kind != "f":
            known = (cluster >= 0) & (values >= 0)
            shape = (len(choice.clusters), max(values.max() + 1, 1))
            compositions[name] = sparse.csr_array((np.ones(known.sum(), int), (cluster[known], values[known])), shape)
    return replace(cells, embedding=embedding, covariates=covariates, compositions=compositions)
