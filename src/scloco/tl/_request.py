"""Resolving what every tool is asked: the matrix, mask, labels, batches, seed and executor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial, wraps
from typing import Any, cast

import numpy as np
from anndata import AnnData
from scanpy import logging as logg
from scanpy import settings

from scloco._compile import announcing_compiles
from scloco._docs import F, shared_docs
from scloco._execution import Executor, executing, process_settings
from scloco._messages import refuse_mudata
from scloco._options import resolve_seed
from scloco._typing import Array
from scloco.data.batches import Batches
from scloco.data.sample import MAX_CELLS, Sample, draw_sample
from scloco.data.scale import Glimpse, Scale
from scloco.data.summary import Summary, summarise
from scloco.tl._expression import Expression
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
    def running(
        self, what: str, n_jobs: int | None = None, client: Any = None, *, clusters: str = "clusters to be found"
    ) -> Iterator["Job"]:
        """Say what is read, open an executor, and check the values."""
        missing = int((self.labels < 0).sum())
        clusters = clusters if self.grouping is None else f"{len(self.grouping.names)} clusters"
        started = logg.info(
            f"computing {what} on {self.expression.name}: {len(self.labels) - missing:,} cells, "
            f"{len(self.expression.features):,} genes, {clusters}"
        )
        if missing:
            logg.warning(f"left out {missing:,} cells that have no label")
        compiling = partial(
            logg.warning, "compiling scloco's kernels, which takes a few seconds, once after installing"
        )
        with (
            announcing_compiles(compiling),
            executing(_threads(n_jobs), client, progress=settings.verbosity > 0) as executor,
        ):
            executor.stage("reading the matrix", until=25)
            X = self.expression.X
            glimpse = Glimpse(np.flatnonzero(self.labels >= 0), X.shape[1])
            summary = summarise(X, self.labels, self.expression.features, executor, glimpse=glimpse)
            scale = glimpse.scale(self.expression.log_base)
            self.expression.check_values(summary, scale)
            yield Job(self, executor, summary, scale, started)


@dataclass(frozen=True)
class Job:
    """A request being computed."""

    request: Request
    executor: Executor
    summary: Summary  #: of the request's labels
    scale: Scale
    started: datetime

    def summarise(self, labels: Array, n_clusters: int = 0, genes: Array | slice = slice(None)) -> Summary:
        """Stream over the matrix for the means of other labels, in the masked genes or some of them."""
        expression = self.request.expression
        return summarise(expression.X, labels, expression.features[genes], self.executor, n_clusters=n_clusters)

    def finish(self, adata: AnnData, write: Callable[[AnnData], list[str]], *, copy: bool) -> AnnData | None:
        """Write the result, to a copy if asked."""
        if copy:
            adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
        logg.info("    finished: added " + ", ".join(write(adata)), time=self.started)
        return adata if copy else None

    def sample(self, labels: Array) -> Sample:
        """Load a working sample."""
        request, expression = self.request, self.request.expression
        return draw_sample(
            expression.X, labels, expression.features, request.batches, MAX_CELLS, request.seed, self.executor
        )


def _threads(n_jobs: int | None) -> int | None:
    """Fall back on `scanpy.settings.n_jobs`, unless that is only scanpy's default."""
    if n_jobs is not None:
        return n_jobs
    # Before scanpy 1.13, a 1 that was set cannot be told from the default.
    was_set = "n_jobs" in settings.model_fields_set if hasattr(settings, "model_fields_set") else settings.n_jobs != 1
    return settings.n_jobs if was_set else None


def tool(function: F) -> F:
    """Mark a tool: fill in its docstring, and leave the process as it was even if calls in threads overlap."""

    @wraps(function)
    def guarded(adata: AnnData, *args: Any, **kwargs: Any) -> Any:
        refuse_mudata(adata)
        if not isinstance(adata, AnnData):
            raise TypeError(f"Expected an AnnData, not a {type(adata).__name__}. For arrays, use scloco.RampartLOCO.")
        if adata.isbacked and adata.is_view and not kwargs.get("copy"):
            raise ValueError("A view of a backed AnnData cannot be written to. Pass copy=True, or call .to_memory().")
        with process_settings:
            return function(adata, *args, **kwargs)

    return shared_docs(cast("F", guarded))


def resolve(
    adata: AnnData,
    groupby: str | Grouping | None,
    expression: Expression,
    *,
    batch_key: str | None = None,
    rng: Any,
    labels: Array | None = None,
) -> Request:
    """Check the arguments that tools share against the data. Without `groupby`, -1 in `labels` leaves a cell out."""
    seed = resolve_seed(rng)
    grouping = groupby if groupby is None or isinstance(groupby, Grouping) else read_grouping(adata, groupby)
    labels = grouping.labels if grouping else np.zeros(adata.n_obs, int) if labels is None else labels
    batches = None if batch_key is None else read_batches(adata, batch_key, labels)
    return Request(expression, grouping, labels, batches, seed)
