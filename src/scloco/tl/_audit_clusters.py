"""The cluster audit, as a tool of its own."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from scloco import _store
from scloco._base.messages import warn
from scloco._base.types import Array, Seed
from scloco.audit.evidence import run_audit
from scloco.inputs.annotations import read_annotations
from scloco.inputs.expression import read_expression
from scloco.inputs.labels import Grouping, read_batches, read_clusters
from scloco.tl import _notices
from scloco.tl._running import check_sizes, running, survey_matrix, tool, writable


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
    """Say which clusters are distinct, which run into another, and which are cuts through noise.

    It also points out splits that a covariate accounts for, clusters of doublets, and clusters with a gap inside.
    :func:`cluster_loco` and :func:`cluster_tree` run the same audit, and give the same verdicts with the same options.
    With `mask_var`, it shows what the verdicts would be without some genes. Your labels are never changed.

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
    groupings = _read_columns(adata, groupby)
    has_a_label = np.any([clusters.labels >= 0 for clusters in groupings], axis=0)
    labelled = groupings[0] if len(groupings) == 1 else Grouping.numbered("", np.where(has_a_label, 0, -1))
    expression = read_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    source = expression.source(read_batches(adata, batch_key, labelled.labels), rng)
    annotations = read_annotations(
        adata, expression, labelled.labels, use_rep=use_rep, covariates=covariates, batch_key=batch_key
    )

    with running("the cluster audit", expression, n_jobs) as executor:
        survey = survey_matrix(source, expression, labelled, executor)
        audits = []
        for number, clusters in enumerate(groupings, 1):
            executor.stage(f"auditing {clusters.column}", until=25 + 74 * number / len(groupings))
            # Each column has a sample of its own, so that its verdicts do not depend on the other columns.
            labels = survey.checksums.once(clusters.labels)
            if clusters is not labelled:
                check_sizes(labels, clusters)
            audits.append(run_audit(survey, labels, annotations, executor).audit)
            _notices.note_confounding(source, labels, clusters, batch_key, _notices.with_closest(audits[-1]))

    adata = writable(adata, copy=copy)
    params = expression.params | annotations.params | {"batch_key": batch_key, "rng": source.seed}
    _store.write_audits(adata, key_added, groupings, audits, params)
    if len(groupings) == 1:
        _notices.note_audit(_store.load_audit(adata, key_added))
    return adata if copy else None


def _read_columns(adata: AnnData, groupby: Any) -> list[Grouping]:
    """Read the columns of a sweep. One with too few or too many clusters is no reason to refuse the others."""
    is_several = isinstance(groupby, Iterable) and not isinstance(groupby, str)
    columns = list(dict.fromkeys(groupby)) if is_several else [groupby]
    if not columns:
        raise ValueError("groupby must name at least one column of .obs.")
    groupings = []
    refusals = []
    for column in columns:
        try:
            groupings.append(read_clusters(adata, column))
        except ValueError as refusal:
            refusals.append((column, refusal))
    if not groupings:
        raise refusals[0][1]
    for column, reason in refusals:
        warn(f"Skipped {column!r}. {reason}")
    return groupings
