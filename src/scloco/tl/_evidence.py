"""The audit as the tools run it: its options, its stored form, its log, and the p-values that follow from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg
from scipy import sparse

from scloco import _store
from scloco._execution import Executor
from scloco._messages import listing, warn
from scloco._typing import Array, GeneTest
from scloco.audit.cells import Cells
from scloco.audit.clusters import Audit, audit_clusters
from scloco.audit.confidence import cell_confidence
from scloco.audit.gaps import GAP_DENSITY, SLICE_SEPARATION
from scloco.audit.gene_tests import Hypotheses, gene_pvalues
from scloco.audit.pairs import MIN_AGREEMENT, NOISE
from scloco.audit.view import View
from scloco.data.sample import Choice, Sample
from scloco.tl._grouping import Grouping, Selection, read_column
from scloco.tl._request import Job

_LAYOUTS = ("umap", "tsne", "t-sne", "draw_graph", "phate", "pacmap", "trimap")


@dataclass(frozen=True)
class AuditOptions:
    """The user's embedding and covariates, over all input cells."""

    use_rep: str | None
    embedding: Array | None
    covariates: dict[str, Array]

    @classmethod
    def read(
        cls,
        adata: AnnData,
        labels: Array,
        use_rep: str | None,
        covariates: str | Sequence[str] | None,
        batch_key: str | None,
    ) -> "AuditOptions":
        """Check the options against the data."""
        names = [] if covariates is None else [covariates] if isinstance(covariates, str) else list(covariates)
        names = ([] if batch_key is None else [batch_key]) + names
        values = {name: _covariate(read_column(adata, name), categorical=name == batch_key) for name in names}
        return cls(use_rep, None if use_rep is None else _embedding(adata, use_rep, labels >= 0), values)

    @property
    def params(self) -> dict[str, Any]:
        """What to store about them, with the thresholds that plots draw."""
        limits = {"min_separation": SLICE_SEPARATION, "min_agreement": MIN_AGREEMENT, "gap_density": GAP_DENSITY}
        named = {"covariates": np.array(list(self.covariates), dtype=object)} if self.covariates else {}
        return {"use_rep": self.use_rep, **named, **limits}


def _covariate(column: pd.Series, *, categorical: bool) -> Array:
    if categorical or not pd.api.types.is_numeric_dtype(column) or column.nunique() <= 10:
        return pd.factorize(column)[0]
    return column.to_numpy(np.float64, na_value=np.nan)


def _embedding(adata: AnnData, use_rep: str, labelled: Array) -> Array:
    if use_rep not in adata.obsm:
        raise KeyError(f"No embedding {use_rep!r} in .obsm. There: {listing(adata.obsm)}.")
    stored = adata.obsm[use_rep]
    embedding = np.asarray(stored.toarray() if sparse.issparse(stored) else stored).reshape(adata.n_obs, -1)
    if embedding.dtype.kind not in "fiu" or not np.isfinite(embedding).all(axis=1)[labelled].all():
        raise ValueError(f".obsm[{use_rep!r}] must hold finite numbers for every cell that has a label.")
    if any(layout in use_rep.lower() for layout in _LAYOUTS):
        warn(
            f"use_rep={use_rep!r} looks like a layout for plotting. UMAP and t-SNE make gaps of their own, so clusters "
            "will seem more distinct than they are. Use the embedding that the neighbours were found in."
        )
    return embedding


@dataclass(frozen=True)
class Evidence:
    """An audit of all of a column's clusters, whichever are reported."""

    grouping: Grouping
    choice: Choice
    cells: Cells
    audit: Audit

    @classmethod
    def gather(cls, job: Job, grouping: Grouping, choice: Choice, view: View, options: AuditOptions) -> "Evidence":
        """Audit the chosen cells."""
        cells = replace(
            view.cells(choice, job.request.batches, job.executor),
            embedding=None if options.embedding is None else options.embedding[choice.cells].astype(np.float64),
            covariates={name: each[choice.cells] for name, each in options.covariates.items()},
        )
        return cls(grouping, choice, cells, audit_clusters(cells, choice.sizes, job.executor))

    @property
    def noise(self) -> Array:
        """The user's clusters that are cuts through noise."""
        return self.choice.clusters[self.audit.verdict == NOISE]

    def link(self, name: str) -> Array:
        """Return, for each of the user's clusters, the one that a column of the audit points to, or else itself."""
        linked = np.arange(len(self.grouping.names))
        linked[self.choice.clusters] = self.choice.clusters[getattr(self.audit, name)]
        return linked

    def stored(self) -> _store.Audited:
        """Put the clusters in the user's order."""
        order, clusters = np.argsort(self.choice.clusters), np.append(self.choice.clusters, -1)
        columns = {
            each.name: getattr(self.audit, each.name) for each in fields(Audit) if each.name != "own_probability"
        }
        columns |= {name: clusters[columns[name]] for name in Audit.LINKS}
        columns |= {"confusion": self.audit.confusion[:, order].astype(np.float32)}
        columns |= {"cluster": self.choice.clusters, "n_cells": self.choice.sizes}
        return _store.Audited(self.grouping, {name: values[order] for name, values in columns.items()})

    def pvalues(self, job: Job, selection: Selection, sample: Sample, up: Array, test: GeneTest) -> Array:
        """Test the masked genes for each reported cluster, on the audit's own sample or on another."""
        cells, clusters = self.cells, sample.clusters
        if sample is not self.choice:
            cells = view_of(sample, job.executor).cells(sample, job.request.batches, job.executor)
        given = Hypotheses(selection.reported[:, None] == clusters, selection.against()[:, clusters])
        on_labels, on_predictions = given, None
        if test != "external":
            on_predictions = given.merged(self.link("noise_group" if test == "cluster" else "merge_into")[clusters])
            # The cluster's own cells have to show the difference too, not only the group that it is merged into.
            on_labels = Hypotheses(given.targets, given.references & ~on_predictions.targets)
        return gene_pvalues(
            sample,
            cells,
            up,
            job.executor,
            on_labels=None if test == "population" else on_labels,
            on_predictions=on_predictions,
        )

    def confidence(self, job: Job, options: AuditOptions) -> Array:
        """Return each input cell's held-out probability of its own label."""
        bands = self._projected(job) if options.embedding is None else [(slice(None), options.embedding)]
        return cell_confidence(self.audit, self.cells, self.choice.clusters, bands, self.grouping.labels)

    def _projected(self, job: Job) -> Iterator[tuple[slice, Array]]:
        axes, effects, request = self.cells.axes, self.cells.effects, job.request
        shifts = None if effects is None else effects.T @ axes.loadings
        for rows, scores in axes.project(request.expression.X, request.expression.features, job.executor):
            if shifts is not None and request.batches is not None:
                scores -= shifts[request.batches.parts[rows]]
            yield rows, scores

    def log(self) -> None:
        """Say in a line or two what needs the user's attention."""

        def named(flagged: Array) -> str:
            return listing(self.grouping.named(np.sort(self.choice.clusters[flagged])), 6)

        audit, column = self.audit, self.grouping.column
        if (noise := audit.verdict == NOISE).any():
            logg.warning(
                f"nothing reproducible tells {named(noise)} from a neighbour in {column!r}. "
                "Consider merging, unless the verdict is borderline: see scloco.get.clusters and get.merged_labels."
            )
        flags = {
            "split by a covariate": audit.explained_by >= 0,
            "like doublets": audit.mixture_of[:, 0] >= 0,
            "with a gap inside": audit.can_split,
        }
        if notes := [f"{what}: {named(flagged)}" for what, flagged in flags.items() if flagged.any()]:
            logg.warning(f"clusters {'; '.join(notes)}. See scloco.get.clusters.")


def view_of(sample: Sample, executor: Executor) -> View:
    """Prepare one sample for the audit."""
    return View.of(sample.columns, sample.cells, len(sample.clusters), executor)
