"""The cluster audit, as a tool of its own."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from scloco import _store
from scloco._messages import warn
from scloco._typing import Array, Seed
from scloco.audit.evidence import audit_sample
from scloco.core.explanation import warn_about_small
from scloco.data.sample import MAX_CELLS, choose_cells, load_columns
from scloco.tl._audit_options import AuditOptions
from scloco.tl._expression import choose_expression
from scloco.tl._grouping import Grouping, read_grouping
from scloco.tl._notices import log_audit
from scloco.tl._request import Request, tool


@tool
def audit_clusters(
    adata: AnnData,
    groupby: str | Sequence[str],
    *,
    use_rep: str | None = None,
    covariates: str | Sequence[str] | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | Array | None = None,
    use: Any = None,
    mask: Any = None,
    batch_key: str | None = None,
    key_added: str = "cluster_audit",
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Say which clusters are distinct, which run into a neighbour, and which are cuts through noise.

    It also points out splits that a covariate accounts for, clusters of doublets, and clusters with a gap inside.
    :func:`cluster_loco` runs the same audit. Your labels are never changed.

    Parameters
    ----------
    {adata}
    groupby
        The column of `.obs` to audit, or several, such as Leiden at rising resolutions.
    {audit}
    {matrix}
    batch_key
        A column of `.obs`. Clusters are then compared within its batches, and the table gains `n_batches` and
        `replication`.
    key_added
        The name of the result.
    {n_jobs}
    {rng_copy}

    Returns
    -------
    None or, with `copy`, the copy. It sets `.uns[key_added]`, which :func:`scloco.get.clusters`,
    :func:`scloco.get.merged_labels` and :func:`scloco.get.resolutions` read.

    Examples
    --------
    {example_data}
    >>> scloco.tl.audit_clusters(adata, "louvain", covariates=["n_counts", "percent_mito"])
    >>> verdicts = scloco.get.clusters(adata)[["verdict", "closest", "explained_by"]]
    """
    _store.check_key(adata, key_added, "audit")
    is_several = isinstance(groupby, Iterable) and not isinstance(groupby, str)
    columns: list[Any] = list(dict.fromkeys(groupby)) if is_several else [groupby]
    if not columns:
        raise ValueError("groupby must name at least one column of .obs.")
    groupings = _usable_groupings(adata, columns)
    for grouping in groupings:
        warn_about_small(grouping.labels, grouping.names)
    has_a_label = np.any([grouping.labels >= 0 for grouping in groupings], axis=0)
    labelled = np.where(has_a_label, 0, -1)
    expression = choose_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    request = Request.read(adata, expression, labelled, batch_key=batch_key, rng=rng)
    options = AuditOptions.read(adata, labelled, use_rep, covariates, batch_key)

    n_clusters = ", ".join(str(len(grouping.names)) for grouping in groupings)
    with request.running("the cluster audit", n_clusters, n_jobs) as job:
        audits = []
        for number, grouping in enumerate(groupings, 1):
            job.executor.stage(f"auditing {grouping.column}", until=25 + 74 * number / len(groupings))
            # Each column has a sample of its own, so that its verdicts do not depend on the other columns.
            choice = choose_cells(grouping.labels, MAX_CELLS, request.seed, request.batches)
            loaded = load_columns(expression.X, choice.cells, expression.features)
            evidence = audit_sample(choice, loaded, grouping.labels, request.batches, options.annotations, job.executor)
            audits.append(_store.Audited(grouping, evidence.audit))

    if len(groupings) == 1:
        log_audit(evidence.audit, groupings[0], list(options.annotations.covariates))
    params = expression.params | options.params | {"batch_key": batch_key, "rng": request.seed}
    return job.finish(adata, lambda target: _store.write_audits(target, key_added, audits, params), copy=copy)


def _usable_groupings(adata: AnnData, columns: list[str]) -> list[Grouping]:
    """Read the columns of a sweep. One with too few or too many clusters is no reason to refuse the others."""
    groupings = []
    refusals = {}
    for column in columns:
        try:
            grouping = read_grouping(adata, column)
            grouping.require_two_clusters()
        except ValueError as refusal:
            refusals[column] = refusal
        else:
            groupings.append(grouping)
    if not groupings:
        raise refusals[columns[0]]
    for column, reason in refusals.items():
        warn(f"Skipped {column!r}. {reason}")
    return groupings
