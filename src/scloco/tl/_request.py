"""Resolving what every tool is asked: the matrix, mask, labels, batches, seed and executor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import wraps
from typing import Any, cast

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg
from scanpy import settings

from scloco import _store
from scloco._compile import announcing_compiles
from scloco._docs import F, shared_docs
from scloco._execution import Executor, executing, process_settings
from scloco._messages import refuse_mudata
from scloco._options import resolve_seed
from scloco._typing import Array
from scloco.audit.evidence import Evidence
from scloco.core.estimators.base import BaseLOCO
from scloco.core.explanation import warn_about_small
from scloco.data.batches import Batches
from scloco.data.repeats import Checksums
from scloco.data.sample import Sample, Source
from scloco.data.scale import Glimpse, Scale
from scloco.data.summary import Summary, summarise
from scloco.markers import MarkerSearch
from scloco.tl._audit_log import log_audit
from scloco.tl._expression import Expression
from scloco.tl._grouping import Grouping, read_batches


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


@dataclass(frozen=True)
class Request:
    """The checked arguments that tools share."""

    expression: Expression
    labels: Array  #: -1 leaves a cell out. If the tool is to find the clusters, all cells are in one.
    batches: Batches | None
    named_batches: Grouping | None  #: the same, in the user's order
    seed: int

    @classmethod
    def read(
        cls, adata: AnnData, expression: Expression, labels: Array | None, *, batch_key: str | None, rng: Any
    ) -> "Request":
        """Check them against the data."""
        labels = np.zeros(adata.n_obs, int) if labels is None else labels
        if batch_key is None:
            return cls(expression, labels, None, None, resolve_seed(rng))
        named_batches = read_batches(adata, batch_key, labels)
        # Numbered by their first cells, so that their names change no result.
        batches = Batches.of(pd.factorize(named_batches.labels)[0])
        return cls(expression, labels, batches, named_batches, resolve_seed(rng))

    @property
    def batch_key(self) -> str | None:
        """The column of the batches."""
        return None if self.named_batches is None else self.named_batches.column

    @property
    def source(self) -> Source:
        """What the array code draws its samples from."""
        return Source(self.expression.X, self.expression.features, self.batches, self.seed)

    @contextmanager
    def running(self, what: str, n_clusters: object, n_jobs: int | None = None, client: Any = None) -> Iterator["Job"]:
        """Say what is read, open an executor, and check the values. `n_clusters` is for the log; None if unknown."""
        expression = self.expression
        labelled = np.flatnonzero(self.labels >= 0)
        clusters = "clusters to be found" if n_clusters is None else f"{n_clusters} clusters"
        started = logg.info(
            f"computing {what} on {expression.name}: {len(labelled):,} cells, "
            f"{len(expression.features):,} genes, {clusters}"
        )
        if len(labelled) < len(self.labels):
            logg.warning(f"left out {len(self.labels) - len(labelled):,} cells that have no label")
        with (
            announcing_compiles(_log_compiling),
            executing(_threads(n_jobs), client, progress=settings.verbosity > 0) as executor,
        ):
            executor.stage("reading the matrix", until=25)
            glimpse = Glimpse(labelled, expression.X.shape[1])
            checksums = Checksums(expression.X.shape)
            summary = summarise(
                expression.X, self.labels, expression.features, executor, glimpse=glimpse, checksums=checksums
            )
            scale = glimpse.scale(expression.log_base)
            expression.check_values(summary, scale)
            once = checksums.once(self.labels)
            n_copies = np.count_nonzero(once != self.labels)
            if n_copies:
                logg.warning(f"left out {n_copies:,} cells that are exact copies of others, as where samples overlap")
                summary = summarise(expression.X, once, expression.features, executor)
            yield Job(self, executor, summary, scale, checksums, started)


@dataclass(frozen=True)
class Job:
    """A request being computed."""

    request: Request
    executor: Executor
    summary: Summary  #: of the request's labels, with each cell once
    scale: Scale
    checksums: Checksums
    started: datetime

    def once(self, grouping: Grouping) -> Grouping:
        """Leave out the copies of cells, and name the clusters that are too small."""
        grouping = replace(grouping, labels=self.checksums.once(grouping.labels), as_given=grouping.labels)
        grouping.require_two_clusters()
        warn_about_small(grouping.labels, grouping.names)
        return grouping

    def search(
        self, grouping: Grouping, sample: Sample, evidence: Callable[[], Evidence], estimator: BaseLOCO
    ) -> MarkerSearch:
        """Set up the search for some clusters' markers."""
        source = self.request.source
        return MarkerSearch(
            source, grouping.labels, self.summary, self.scale, sample, evidence, estimator, self.executor
        )

    def relabelled(self, grouping: Grouping) -> "Job":
        """Stream over the matrix again, for the means of labels that were found."""
        expression = self.request.expression
        return replace(self, summary=summarise(expression.X, grouping.labels, expression.features, self.executor))

    def finish(
        self, adata: AnnData, write: Callable[[AnnData], list[str]], *, copy: bool, audited: str | None = None
    ) -> AnnData | None:
        """Write the result, to a copy if asked, and say what the stored audit of the column `audited` holds."""
        if copy:
            adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
        slots = write(adata)
        if audited is not None:
            log_audit(_store.load_audit(adata, None, audited))
        logg.info(f"    finished: added {', '.join(slots)}", time=self.started)
        return adata if copy else None


def _log_compiling() -> None:
    logg.warning("compiling scloco's kernels, which takes a few seconds, once after installing")


def _threads(n_jobs: int | None) -> int | None:
    """Fall back on `scanpy.settings.n_jobs`, unless that is only scanpy's default."""
    if n_jobs is not None:
        return n_jobs
    # Before scanpy 1.13, a 1 that was set cannot be told from the default.
    was_set = "n_jobs" in settings.model_fields_set if hasattr(settings, "model_fields_set") else settings.n_jobs != 1
    return settings.n_jobs if was_set else None
