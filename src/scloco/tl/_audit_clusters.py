"""The cluster audit, as a tool of its own."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from scanpy import logging as logg

from scloco import _store
from scloco._messages import warn
from scloco._typing import Array, Seed
from scloco.tl._auditing import Auditor
from scloco.tl._expression import choose_expression
from scloco.tl._grouping import Grouping, read_grouping
from scloco.tl._notices import warn_about_confounding, with_closest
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
    reset: bool = False,
    key_added: str = "cluster_audit",
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Say which clusters are distinct, which run into a neighbour, and which are cuts through noise.

    It also points out splits that a covariate accounts for, clusters of doublets, and clusters with a gap inside.
    A column has one audit, which :func:`cluster_loco` and :func:`cluster_tree` run too. It keeps the `batch_key`,
    `covariates` and `use_rep` that any of them was given. Your labels are never changed.

    With `mask_var`, it shows what the verdicts would be without some genes. If the column has an audit of all genes,
    that stays the default, and this one is read with ``key=key_added``.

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
    reset
        Whether to drop the options that earlier calls gave this column's audit.
    key_added
        The name of the result.
    {n_jobs}
    {rng_copy}

    Returns
    -------
    None or, with `copy`, the copy. It sets `.uns["scloco_audits"]`, which :func:`scloco.get.clusters` and
    :func:`scloco.get.merged_labels` read, and names the columns in `.uns[key_added]` for
    :func:`scloco.get.resolutions`.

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
    has_a_label = np.any([grouping.labels >= 0 for grouping in groupings], axis=0)
    labelled = np.where(has_a_label, 0, -1)
    expression = choose_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    request = Request.read(adata, expression, labelled, batch_key=batch_key, rng=rng)
    auditors = []
    for grouping in groupings:
        auditor = Auditor.read(adata, request, grouping.column, use_rep, covariates, reset=reset, may_be_aside=True)
        auditors.append(auditor.keeping_tree(adata, grouping))

    n_clusters = ", ".join(str(len(grouping.names)) for grouping in groupings)
    with request.running("the cluster audit", n_clusters, n_jobs) as job:
        audits = []
        for number, (grouping, auditor) in enumerate(zip(groupings, auditors, strict=True), 1):
            job.executor.stage(f"auditing {grouping.column}", until=25 + 74 * number / len(groupings))
            # Each column has a sample of its own, so that its verdicts do not depend on the other columns.
            once = job.once(grouping)
            audit = auditor.audit(once, job.executor).audit
            warn_about_confounding(auditor.own, once, with_closest(audit))
            audits.append(auditor.audited(once, audit))

    is_aside = any(audited.is_aside for audited in audits)
    if is_aside:
        logg.warning(
            f"the verdicts on all genes stay the default. For these: scloco.get.clusters(adata, key={key_added!r})."
        )
    params = expression.params | {"use_rep": use_rep, "batch_key": batch_key, "rng": request.seed}
    logged = groupings[0].column if len(groupings) == 1 and not is_aside else None
    return job.finish(
        adata, lambda target: _store.write_audits(target, key_added, audits, params), copy=copy, audited=logged
    )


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
