"""The tree of the clusters, with each node's verdict and genes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from scloco import _store
from scloco._typing import Array, Seed
from scloco.core import RampartLOCO
from scloco.data.sample import MAX_CELLS
from scloco.markers.effects import fraction_expressing
from scloco.markers.lineages import Nodes
from scloco.tl import _notices
from scloco.tl._auditing import Auditor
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

    Each node gets the genes that are on throughout it and off outside it, and those that tell it from its sibling. Each
    cluster gets :func:`cluster_loco`'s best markers too. It runs :func:`audit_clusters`' audit, and needs no earlier
    call.

    Parameters
    ----------
    {adata}
    groupby
        The column of `.obs` whose clusters are the leaves. They may be finer than the types that you expect.
    {audit}
    {matrix}
    batch_key
        A column of `.obs` with donors or other batches. Verdicts and genes then rest on differences within batches.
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
    expression = choose_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    request = Request.read(adata, expression, grouping.labels, batch_key=batch_key, rng=rng)
    auditor = Auditor.read(adata, request, grouping.column, use_rep, covariates)

    with request.running("the cluster tree", len(grouping.names), n_jobs) as job:
        grouping = job.once(grouping)
        executor = job.executor
        executor.stage("auditing the clusters", until=25)
        sample = request.source.draw(grouping.labels, MAX_CELLS, executor)
        if len(sample.varying) < 2:
            raise ValueError(f"A tree needs two genes that vary, and there are {len(sample.varying)}.")
        evidence = auditor.audit(grouping, executor, sample)
        audit = evidence.audit
        nodes = Nodes(job.search(grouping, sample, lambda: evidence, RampartLOCO(random_state=request.seed)), audit)
        _notices.warn_about_confounding(request, grouping, nodes.pair_contrasts())
        genes, reasons = nodes.genes()

    _notices.name_those_without_markers(grouping.named(audit.clusters), reasons)

    fractions = [fraction_expressing(job.summary.side(cluster), job.scale) for cluster in audit.clusters[:, None]]
    found = _store.FoundTree(
        audited=auditor.audited(grouping, audit),
        genes=genes,
        gene_names=expression.scored_genes,
        means=job.summary.means[audit.clusters],
        fractions=np.array(fractions, np.float32),
    )
    params = expression.params | auditor.params | {"batch_key": batch_key, "rng": request.seed}
    params["log_base"] = job.scale.log_base if job.scale.is_logged else 0
    return job.finish(
        adata, lambda target: _store.write_tree(target, key_added, found, params), copy=copy, audited=grouping.column
    )
