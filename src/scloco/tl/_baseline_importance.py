"""The paper's baselines on an AnnData."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from scloco import _store
from scloco._base.limits import MAX_CLUSTERS, MAX_PAIRWISE_CELLS, check_limit
from scloco._base.messages import check_choice, warn
from scloco._base.options import check_count
from scloco._base.types import Array, Baseline, Seed
from scloco.baselines import BASELINES
from scloco.data.matrix import take
from scloco.inputs.expression import read_expression
from scloco.inputs.labels import Grouping, read_clusters
from scloco.inputs.selection import read_selection
from scloco.markers import contrasts_between
from scloco.markers.baseline import baseline_findings
from scloco.tl._ranking import needs_fractions, rank_genes
from scloco.tl._running import check_sizes, running, survey_matrix, tool, writable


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
    expression = read_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    if groupby is None:
        clusters = Grouping.numbered(_store.clusters_column(key), np.zeros(adata.n_obs, int))
    else:
        clusters = read_clusters(adata, groupby)
        read_selection(clusters, groups, "rest")  # for its refusals
        n_clusters = len(clusters.names)
    source = expression.source(None, rng)
    if method == "impacc":
        cure = "It compares all pairs: subsample first."
        check_limit("cells for IMPACC", clusters.sizes.sum(), MAX_PAIRWISE_CELLS, cure)

    with running(method, expression) as executor:
        survey = survey_matrix(source, expression, clusters, executor)
        cells = np.arange(adata.n_obs) if groupby is None else np.flatnonzero(survey.labels >= 0)
        X = take(source.X, cells, source.features)
        given = None if groupby is None else survey.labels[cells]
        found = BASELINES[method](X, n_clusters, given, np.random.default_rng(source.seed))
        if groupby is None:
            n_found = len(np.unique(found.labels))
            if n_found != n_clusters:
                warn(f"{method} left clusters empty: it found {n_found} of the {n_clusters} asked for.")
            clusters = Grouping.numbered(clusters.column, found.labels)
            survey = survey.relabelled(found.labels, executor)
            check_sizes(survey.labels, clusters)
        selection = read_selection(clusters, groups, "rest", survey.labels)
        contrasts = contrasts_between(selection.reported, selection.against)
        findings = baseline_findings(X, found.by_cluster, found.overall, contrasts, survey.summary)
        tables, _ = rank_genes(survey, expression, selection, findings, executor)

    adata = writable(adata, copy=copy)
    params = expression.params | {"method": method, "n_clusters": n_clusters, "rng": source.seed}
    params["scale"] = survey.scale.kind
    with_pts = needs_fractions(adata, expression, selection)
    _store.write_ranking(
        adata, key, selection, params, findings, tables, found_labels=groupby is None, with_pts=with_pts
    )
    return adata if copy else None
