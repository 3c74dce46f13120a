"""What surrounds every tool's computation: its guards, its threads, and the first pass over the matrix."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, cast

import numpy as np
from anndata import AnnData
from scanpy import logging as logg
from scanpy import settings

from scloco._base.compile import announcing_compiles
from scloco._base.docs import F, shared_docs
from scloco._base.execution import Executor, executing, process_settings
from scloco._base.messages import recording, refuse_mudata
from scloco._base.types import Array
from scloco.core.explanation import warn_about_small
from scloco.data.sample import Source
from scloco.data.survey import Survey
from scloco.inputs.expression import Expression
from scloco.inputs.labels import Grouping
from scloco.inputs.log import caution
from scloco.tl._attention import summarised


def tool(function: F) -> F:
    """Mark a tool: fill in its docstring, end it with a summary, and leave the process as it found it."""

    @wraps(function)
    def guarded(adata: AnnData, *args: Any, **kwargs: Any) -> Any:
        refuse_mudata(adata)
        if not isinstance(adata, AnnData):
            raise TypeError(f"Expected an AnnData, not a {type(adata).__name__}. For arrays, use scloco.RampartLOCO.")
        if adata.isbacked and adata.is_view and not kwargs.get("copy"):
            raise ValueError("A view of a backed AnnData cannot be written to. Pass copy=True, or call .to_memory().")
        with process_settings, recording(), summarised():
            return function(adata, *args, **kwargs)

    return shared_docs(cast("F", guarded))


@contextmanager
def running(what: str, expression: Expression, n_jobs: int | None = None, client: Any = None) -> Iterator[Executor]:
    """Open an executor, and log the start and the end."""
    started = logg.info(f"computing {what} on {expression.name}")
    with (
        announcing_compiles(_log_compiling),
        executing(_threads(n_jobs), client, progress=settings.verbosity > 0) as executor,
    ):
        yield executor
    logg.info("    finished", time=started)


def survey_matrix(source: Source, expression: Expression, clusters: Grouping, executor: Executor) -> Survey:
    """Pass over all cells, refuse values that cannot be scored, and say which cells are left out."""
    n_labelled = clusters.sizes.sum()
    n_clusters = f", {len(clusters.names)} clusters" if len(clusters.names) > 1 else ""
    logg.info(f"    {n_labelled:,} cells, {len(source.features):,} genes{n_clusters}")
    if n_labelled < len(clusters.labels):
        caution(f"left out {len(clusters.labels) - n_labelled:,} cells that have no label")

    executor.stage("reading the matrix", until=25)
    survey = Survey.of(source, clusters.labels, expression.log_base, expression.is_mitochondrial, executor)
    expression.check_values(survey.summary, survey.scale)
    n_copies = np.count_nonzero(survey.labels != clusters.labels)
    if n_copies:
        caution(f"left out {n_copies:,} cells that are exact copies of others, as where samples overlap")
    if len(clusters.names) > 1:
        check_sizes(survey.labels, clusters)
    return survey


def check_sizes(labels: Array, clusters: Grouping) -> None:
    """Name the clusters that are too small once their copies are left out, and refuse if too few others remain."""
    Grouping(clusters.column, labels, clusters.names).require_two_clusters()
    warn_about_small(labels, clusters.names)


def writable(adata: AnnData, *, copy: bool) -> AnnData:
    """Return the AnnData that a result goes to."""
    if not copy:
        return adata
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()


def _log_compiling() -> None:
    # It explains a wait, and is no warning. scanpy's log has no other level that shows by default.
    if settings.verbosity:
        print("Compiling scloco, which takes a few seconds, once after installing.", file=sys.stderr)


def _threads(n_jobs: int | None) -> int | None:
    """Fall back on `scanpy.settings.n_jobs`, unless that is only scanpy's default."""
    if n_jobs is not None:
        return n_jobs
    # Before scanpy 1.13, a 1 that was set cannot be told from the default.
    was_set = "n_jobs" in settings.model_fields_set if hasattr(settings, "model_fields_set") else settings.n_jobs != 1
    return settings.n_jobs if was_set else None
