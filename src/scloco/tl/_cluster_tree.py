"""The tree of the clusters, with each node's verdict and genes."""

from collections.abc import Sequence
from typing import Any

from anndata import AnnData

from scloco import _store
from scloco._base.messages import recorded
from scloco._base.types import Array, Seed
from scloco.inputs.annotations import read_annotations
from scloco.inputs.expression import read_expression
from scloco.inputs.labels import read_batches, read_clusters
from scloco.markers.lineages import Nodes
from scloco.tl import _notices
from scloco.tl._running import running, survey_matrix, tool, writable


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
        A column of `.obs` with donors or other batches. Verdicts and genes then rest on differences within batches,
        and a marker must be higher in each of them.
    key_added
        The name of the result.
    {n_jobs}
    {rng_copy}

    Returns
    -------
    None or, with `copy`, the copy. It sets `.uns[key_added]`, which :func:`scloco.get.overview`,
    :func:`scloco.get.tree`, :func:`scloco.get.tree_markers`, :func:`scloco.get.tree_labels` and :func:`scloco.pl.tree`
    read. scanpy's plots take it as ``dendrogram=key_added``, for which the column is made categorical, and its unused
    categories and their colours are dropped.

    Examples
    --------
    {example_data}
    >>> scloco.tl.cluster_tree(adata, "louvain")
    >>> table = scloco.get.overview(adata)
    >>> sc.pl.dotplot(adata, ["CD3D", "CD79A", "LYZ"], "louvain", dendrogram="cluster_tree")
    """
    _store.check_key(adata, key_added, "tree")
    clusters = read_clusters(adata, groupby)
    expression = read_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    source = expression.source(read_batches(adata, batch_key, clusters.labels), rng)
    annotations = read_annotations(
        adata, expression, clusters.labels, use_rep=use_rep, covariates=covariates, batch_key=batch_key
    )

    with running("the cluster tree", expression, n_jobs) as executor:
        survey = survey_matrix(source, expression, clusters, executor)
        nodes = Nodes.of_new_tree(survey, annotations, executor)
        _notices.note_confounding(source, survey.labels, clusters, batch_key, nodes.pair_contrasts())
        node_genes, why_no_markers = nodes.genes()
    names = clusters.named(nodes.audit.clusters)
    if batch_key is not None:
        tests = node_genes["markers"].groupby("node")["test"].first()
        _notices.note_lack_of_donors([names[leaf] for leaf in tests.index], list(tests), batch_key)
    notices = recorded()
    _notices.note_lack_of_markers(names, why_no_markers)

    adata = writable(adata, copy=copy)
    params = expression.params | annotations.params | {"batch_key": batch_key, "rng": source.seed}
    params["scale"] = survey.scale.kind
    params["log_base"] = survey.scale.log_base if survey.scale.is_logged else 0
    means, fractions = nodes.leaf_expression()
    _store.write_tree(
        adata, key_added, clusters, params, nodes.audit, node_genes, expression.scored_genes, means, fractions, notices
    )
    _notices.note_audit(_store.load_audit(adata, key_added))
    return adata if copy else None
