"""The paper's baselines on an AnnData."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from scloco import _store
from scloco._limits import MAX_CLUSTERS, MAX_PAIRWISE_CELLS, check_limit
from scloco._messages import check_choice, warn
from scloco._options import check_count
from scloco._typing import Array, Baseline, Seed
from scloco.baselines import BASELINES
from scloco.data.matrix import take
from scloco.markers.baseline import baseline_findings
from scloco.tl._expression import choose_expression
from scloco.tl._fractions import needs_fractions
from scloco.tl._grouping import Grouping, read_grouping
from scloco.tl._request import Request, tool
from scloco.tl._result import rank_genes


@tool
def baseline_importance(
    adata: AnnData,
    groupby: str | None = None,
    *,
    method: Baseline,
    n_clusters: int | None = None,
    groups: str | int | Sequence[str | int] = "all",
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | Array | None = None,
    use: Any = None,
    mask: Any = None,
    key_added: str | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Rank genes by one of the methods that the Cluster LOCO paper compares with.

    The chosen genes of all labelled cells are loaded into memory; sparse data stays sparse.

    Parameters
    ----------
    {adata}
    groupby
        The column of `.obs` to explain: its clusters' means stand in for the method's own centres (IMPACC
        takes only their number). With None, the method clusters the cells itself.
    method
        ``"pbfi"``, ``"fcm_shap"``, ``"permutation"``, ``"lrp"`` or ``"impacc"`` (global importances only).
    n_clusters
        How many clusters to find. It is needed without `groupby`, and refused with it.
    groups
        The clusters to report.
    {matrix}
    key_added
        The name of the result; by default the method's.
    {rng_copy}

    Returns
    -------
    None or, with `copy`, the copy. It sets the slots that :func:`cluster_loco` does, with NaN for standard
    errors and p-values, and no cluster audit.

    Examples
    --------
    {example_data}
    >>> scloco.tl.baseline_importance(adata, "louvain", method="pbfi")
    >>> top = scloco.get.markers(adata, key="pbfi", n_genes=5)
    """
    check_choice("method", method, BASELINES)
    key = method if key_added is None else key_added
    _store.check_ranking_key(adata, key, labels=groupby is None, confidence=False)
    if (groupby is None) == (n_clusters is None):
        raise ValueError("Give either groupby, to explain your clusters, or n_clusters, to find that many.")
    check_count("n_clusters", n_clusters, 2)
    check_limit("clusters", n_clusters or 0, min(MAX_CLUSTERS, adata.n_obs), "Lower n_clusters.")
    expression = choose_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    grouping = None if groupby is None else read_grouping(adata, groupby)
    request = Request.read(adata, expression, None if grouping is None else grouping.labels, batch_key=None, rng=rng)
    if grouping is not None:
        grouping.select(groups, "rest")  # for its refusals
        n_clusters = len(grouping.names)
    cells = np.flatnonzero(request.labels >= 0)
    if method == "impacc":
        check_limit("cells for IMPACC", len(cells), MAX_PAIRWISE_CELLS, "It compares all pairs: subsample first.")

    with request.running(method, None if grouping is None else n_clusters) as job:
        if grouping is not None:
            grouping = job.once(grouping)
            cells = np.flatnonzero(grouping.labels >= 0)
        X = take(expression.X, cells, expression.features)
        given = None if grouping is None else grouping.labels[cells]
        found = BASELINES[method](X, n_clusters, given, np.random.default_rng(request.seed))
        if grouping is None:
            n_found = len(np.unique(found.labels))
            if n_found != n_clusters:
                warn(f"{method} left clusters empty: it found {n_found} of the {n_clusters} asked for.")
            grouping = job.once(Grouping.numbered(_store.clusters_column(key), found.labels))
            job = job.relabelled(grouping)
        selection = grouping.select(groups, "rest")

        findings = baseline_findings(X, found.by_cluster, found.overall, selection.contrasts(), job.summary)
        params = {"method": method, "n_clusters": n_clusters, "rng": request.seed}
        result, _ = rank_genes(job, selection, findings, params)

    result = replace(result, found=groupby is None, with_pts=needs_fractions(adata, expression, selection))
    return job.finish(adata, lambda target: _store.write(target, key, result), copy=copy)
