"""Resolving what every tool is asked: the matrix, mask, labels, batches, seed and executor."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from anndata import AnnData
from scanpy import logging as logg
from scanpy import settings

from scloco._execution import Executor, executing
from scloco._options import resolve_seed
from scloco._typing import Array
from scloco.data.batches import Batches
from scloco.data.sample import MAX_CELLS, Sample, draw_sample
from scloco.data.summary import Summary, summarise
from scloco.tl._expression import Expression, choose_expression
from scloco.tl._grouping import Grouping, read_batches, read_grouping


@dataclass(frozen=True)
class Request:
    """A checked request. Making one reads no expression value."""

    expression: Expression
    grouping: Grouping | None  #: None if the tool is to find the clusters
    labels: Array  #: the grouping's, or else one cluster of all cells
    batches: Batches | None
    seed: int

    @contextmanager
    def running(self, what: str, n_jobs: int | None = None, client: Any = None) -> Iterator["Job"]:
        """Say what is read, open an executor, and check the values."""
        missing = int((self.labels < 0).sum())
        clusters = "clusters to be found" if self.grouping is None else f"{len(self.grouping.names)} clusters"
        started = logg.info(
            f"computing {what} on {self.expression.name}: {len(self.labels) - missing:,} cells, "
            f"{len(self.expression.features):,} genes, {clusters}"
        )
        if missing:
            logg.warning(f"left out {missing:,} cells that have no label")
        with executing(n_jobs, client, progress=settings.verbosity > 0) as executor:
            summary = summarise(self.expression.X, self.labels, executor)
            self.expression.check_values(summary)
            yield Job(self, executor, summary, started)


@dataclass(frozen=True)
class Job:
    """A request being computed."""

    request: Request
    executor: Executor
    summary: Summary  #: of the request's labels
    started: datetime

    def summarise(self, labels: Array) -> Summary:
        """Stream over the matrix for the means of other labels."""
        return summarise(self.request.expression.X, labels, self.executor)

    def sample(self, labels: Array, max_cells: int = MAX_CELLS) -> Sample:
        """Load a working sample."""
        request, expression = self.request, self.request.expression
        return draw_sample(
            expression.X, labels, expression.features, request.batches, max_cells, request.seed, self.executor
        )


def resolve(
    adata: AnnData,
    groupby: str | None,
    *,
    layer: str | None,
    use_raw: bool | None,
    mask_var: Any,
    batch_key: str | None = None,
    rng: Any,
) -> Request:
    """Check the arguments that tools share against the data."""
    expression, seed = choose_expression(adata, layer, use_raw, mask_var), resolve_seed(rng)
    grouping = None if groupby is None else read_grouping(adata, groupby)
    labels = np.zeros(adata.n_obs, int) if grouping is None else grouping.labels
    batches = None if batch_key is None else read_batches(adata, batch_key, labels)
    return Request(expression, grouping, labels, batches, seed)
