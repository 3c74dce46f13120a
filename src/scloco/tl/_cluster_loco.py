"""Cluster LOCO on an AnnData."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from scloco import _store
from scloco._docs import shared_docs
from scloco._typing import Array, Loss, Method, Preset, Seed
from scloco.audit.clusters import SLICE_SEPARATION
from scloco.audit.confidence import cell_confidence
from scloco.core.estimators.base import BaseLOCO
from scloco.core.explanation import Explanation, warn_about_scores, warn_about_small
from scloco.core.scoring.stability import SETTLED
from scloco.tl._contrasts import Outcome, combine, explain_each, settings_of
from scloco.tl._evidence import Evidence
from scloco.tl._grouping import Grouping, warn_about_confounding
from scloco.tl._methods import build_estimator, method_name, storable
from scloco.tl._output import check_destination, finish
from scloco.tl._request import resolve
from scloco.tl._tables import mean_differences, tabulate


@shared_docs
def cluster_loco(
    adata: AnnData,
    groupby: str | None = None,
    *,
    method: Method | BaseLOCO = "rampart",
    preset: Preset = "markers",
    groups: str | int | Sequence[str | int] = "all",
    reference: str | int | Sequence[str | int] = "rest",
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | Array | None = None,
    batch_key: str | None = None,
    clusterer: Any = None,
    n_clusters: int | None = None,
    classifier: Any = None,
    error: Loss = "hinge",
    n_top: int = 100,
    n_patches: int | None = None,
    patch_cells: float | None = None,
    patch_genes: float | None = None,
    confidence: bool = False,
    key_added: str = "cluster_loco",
    n_jobs: int | None = None,
    client: Any = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Rank genes by how much worse cluster labels generalise to held-out cells without them.

    Use it in place of :func:`scanpy.tl.rank_genes_groups`, on log-normalised values. It also checks which
    clusters are more than slices of one population, and its p-values take that into account.

    Parameters
    ----------
    {adata}
    groupby
        The column of `.obs` to explain. Cells without a label are left out. With None, the cells are clustered
        first: by Leiden, unless `clusterer` or `n_clusters` says otherwise.
    method
        ``"rampart"`` (rounds of minipatches that halve the genes), ``"mp"`` (one round, which scores every
        gene), ``"split"`` (for a few genes), or a configured estimator such as :class:`~scloco.RampartLOCO`,
        whose settings hold wherever an argument here has its default value.
    preset
        ``"markers"``, or ``"paper"`` for the published recipe.
    groups
        The clusters to report. It changes no cluster's scores. With a `reference`, the global ones cover these only.
    reference
        What each cluster is told from: ``"rest"``, one cluster or several.
    {matrix}
    batch_key
        A column of `.obs`. Differences between batches within a cluster are removed before scoring and testing.
    clusterer
        What re-clusters each patch: ``"kmeans"``, ``"ward"``, ``"spectral"``, ``"leiden"`` or a scikit-learn
        clusterer. By default the preset's.
    n_clusters
        How many clusters a named clusterer looks for. By default as many as `groupby` has.
    classifier
        What carries a patch's clusters to held-out cells: ``"centroid"``, ``"tree"``, ``"forest"`` or a
        scikit-learn classifier. By default the preset's.
    error
        ``"hinge"``, ``"hamming"``, ``"margin"``, ``"ari"`` (global importances only), or
        ``f(labels, probabilities)`` returning an error for each cell.
    n_top
        RAMPART's finalists, globally and for each cluster. Other genes get no importance.
    n_patches
        The patches of the last round. By default, as many as each cluster's top 10 needs to settle.
    patch_cells, patch_genes
        The size of a patch, as counts or as shares. By default chosen from the data.
    confidence
        Whether to write each cell's held-out probability of its own label to `.obs`.
    key_added
        The name of the result.
    {n_jobs}
    client
        A :class:`distributed.Client` on which to run the patches.
    {rng_copy}

    Returns
    -------
    None or, with `copy`, the copy. With ``key = key_added``, it sets:

    `.uns[key]`
        Each cluster's ranking in the layout of `rank_genes_groups`, the cluster audit, and the parameters.
    `.varm[key]`
        Importances, genes x groups.
    `.var[key]`, `.var[key + "_se"]`, `.var[key + "_rank"]`
        The global importance, its standard error, and its rank from 1.
    `.var[key + "_group"]`, `.var[key + "_group_importance"]`
        The cluster that the gene matters most to, and its importance there.
    `.obs[key + "_clusters"]`
        The labels that were found, without `groupby`.
    `.obs[key + "_confidence"]`
        With `confidence`.

    Examples
    --------
    >>> adata = sc.datasets.pbmc68k_reduced()
    >>> scloco.tl.cluster_loco(adata, "louvain")
    >>> scloco.get.markers(adata, n_genes=10)
    >>> sc.pl.rank_genes_groups_dotplot(adata, key="cluster_loco", n_genes=3)
    """
    check_destination(adata, key_added, labels=groupby is None, confidence=confidence, copy=copy)
    estimator = build_estimator(
        method,
        preset=preset,
        clusterer=clusterer,
        n_clusters=n_clusters,
        classifier=classifier,
        error=error,
        n_top=n_top,
        n_patches=n_patches,
        patch_cells=patch_cells,
        patch_genes=patch_genes,
        n_jobs=n_jobs,
        client=client,
        rng=rng,
    )
    estimator._check_options(labelled=groupby is not None)
    request = resolve(
        adata, groupby, layer=layer, use_raw=use_raw, mask_var=mask_var, batch_key=batch_key, rng=estimator.random_state
    )
    expression, grouping, batches, seed = request.expression, request.grouping, request.batches, request.seed
    X, features = expression.X, expression.features
    if grouping is not None:
        selection = grouping.select(groups, reference)

    with request.running("Cluster LOCO", estimator.n_jobs, estimator.client) as job:
        executor, summary = job.executor, job.summary

        def explain(labels: Array | None) -> Explanation:
            return estimator._explain(X, labels, features, batches, seed, executor)

        first = None
        if grouping is None:
            first = explain(None)
            grouping = Grouping.numbered(first.labels)
            selection, summary = grouping.select(groups, reference), job.summarise(first.labels)
        warn_about_small(grouping.labels, grouping.names)
        if batches is not None:
            warn_about_confounding(selection, batches)

        if selection.reference is None:
            whole = first or explain(grouping.labels)
            runs = [Outcome.of(whole, k) for k in selection.reported]
            # The audit needs a bounded sample of all clusters, which the default's own run has drawn already.
            sample = whole.sample if estimator.preset == "markers" else job.sample(grouping.labels)
        else:
            sample = job.sample(grouping.labels)
            if batches is not None:
                # Clusters outside a contrast may be the only ones that show the effects of its batches.
                batches = replace(batches, effects=sample.columns.offsets)
            runs = explain_each(selection, explain)
        ranking, convergence = combine(runs)
        if batches is None:  # the working sample's means are only needed where they are corrected
            ranking = replace(ranking, difference=mean_differences(expression, selection, summary))

        evidence = Evidence.gather(selection, sample, seed)
        pvalues = evidence.pvalues(ranking.difference > 0, executor)
        per_cell = (
            cell_confidence(evidence.audit, evidence.embedding, sample, X, grouping.labels, features, batches, executor)
            if confidence
            else None
        )

    finding = {} if first is None else {name: first.settings.get(name) for name in ("reference_clusterer", "consensus")}
    params = storable(settings_of(runs) | finding) | {
        "groupby": _store.clusters_column(key_added) if groupby is None else groupby,
        "method": "cluster_loco",
        "algorithm": method_name(estimator),
        "batch_key": batch_key,
        "corr_method": "benjamini-hochberg",
        "min_separation": SLICE_SEPARATION,
        "min_stability": SETTLED,
        "rng": seed,
    }
    result = replace(
        tabulate(expression, selection, summary, ranking, pvalues, params),
        convergence=convergence,
        clusters=evidence.names,
        audit=evidence.table(),
        found_labels=grouping.categorical() if groupby is None else None,
        confidence=per_cell,
    )
    warn_about_scores(ranking.scores, convergence.get("stability", np.zeros(0)), selection.names)
    evidence.log()
    return finish(adata, key_added, result, job.started, copy=copy)
