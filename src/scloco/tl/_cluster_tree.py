"""The tree of the clusters, with each node's verdict and genes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from scloco import _store
from scloco._typing import Array, Seed
from scloco.audit.evidence import audit_sample
from scloco.core.explanation import warn_about_small
from scloco.data.sample import MAX_CELLS
from scloco.markers.lineages import TreeSearch
from scloco.tl import _notices
from scloco.tl._audit_options import AuditOptions
from scloco.tl._expression import choose_expression
from scloco.tl._grouping import read_grouping
from scloco.tl._request import Request, tool


@tool
def cluster_tree(
    adata: AnnData,
    groupby: str,
    *,
    use_rep: str | None = None,
    covariates: str | Sequence[str] | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | Array | None = None,
    use: Any = None,
    mask: Any = None,
    batch_key: str | None = None,
    key_added: str = "cluster_tree",
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Arrange the clusters in a tree, and find the genes of every lineage and subtype in it.

    Each node gets a verdict against its sibling, the genes that are on throughout it and off outside it, and the genes
    that tell it from its sibling. It also runs :func:`audit_clusters`' audit, and needs no earlier call.

    Parameters
    ----------
    {adata}
    groupby
        The column of `.obs` whose clusters are the leaves. They may be finer than the types that you expect.
    {audit}
    {matrix}
    batch_key
        A column of `.obs` with donors or other batches. Verdicts and p-values then rest on differences within batches.
    key_added
        The name of the result.
    {n_jobs}
    {rng_copy}

    Returns
    -------
    None or, with `copy`, the copy. It sets `.uns[key_added]`, which :func:`scloco.get.overview`,
    :func:`scloco.get.tree`, :func:`scloco.get.tree_markers`, :func:`scloco.get.tree_labels` and :func:`scloco.pl.tree`
    read. scanpy's plots take it as ``dendrogram=key_added``.

    Examples
    --------
    {example_data}
    >>> scloco.tl.cluster_tree(adata, "louvain")
    >>> table = scloco.get.overview(adata)
    >>> sc.pl.dotplot(adata, ["CD3D", "CD79A", "LYZ"], "louvain", dendrogram="cluster_tree")
    """
    _store.check_key(adata, key_added, "tree")
    grouping = read_grouping(adata, groupby)
    grouping.require_two_clusters()
    warn_about_small(grouping.labels, grouping.names)
    expression = choose_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    request = Request.read(adata, expression, grouping.labels, batch_key=batch_key, rng=rng)
    options = AuditOptions.read(adata, grouping.labels, use_rep, covariates, batch_key)

    with request.running("the cluster tree", len(grouping.names), n_jobs) as job:
        executor = job.executor
        executor.stage("auditing the clusters", until=55)
        sample = request.source.draw(grouping.labels, MAX_CELLS, executor)
        if len(sample.varying) < 2:
            raise ValueError(f"A tree needs two genes that vary, and there are {len(sample.varying)}.")
        evidence = audit_sample(sample, sample.columns, grouping.labels, request.batches, options.annotations, executor)
        search = TreeSearch(request.source, grouping.labels, job.summary, job.scale, sample, evidence, executor)
        executor.stage("finding each lineage's genes", until=70)
        lineage = search.lineage_genes()
        executor.stage("telling siblings apart", until=99)
        sibling = search.sibling_genes()

    _notices.log_audit(evidence.audit, grouping, list(options.annotations.covariates))
    unmatched = [[sample.clusters[search.tree.leaves[node]] for node in fork] for fork in search.unmatched_nodes()]
    _notices.warn_about_unmatched_branches(unmatched, grouping)

    genes = np.union1d(lineage.gene, sibling.gene)
    means, fractions = search.expression(genes)
    found = _store.FoundTree(
        audit=evidence.audit,
        leaves=sample.clusters,
        lineage=lineage,
        sibling=sibling,
        genes=genes,
        all_genes=expression.scored_genes,
        means=means,
        fractions=fractions,
    )
    params = expression.params | options.params | {"batch_key": batch_key, "rng": request.seed}
    return job.finish(adata, lambda target: _store.write_tree(target, key_added, grouping, found, params), copy=copy)
