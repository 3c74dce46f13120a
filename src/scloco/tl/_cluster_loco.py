"""Cluster LOCO on an AnnData."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from anndata import AnnData

from scloco import _store
from scloco._base.execution import Executor
from scloco._base.messages import check_choice
from scloco._base.types import Array, GeneTest, Loss, Method, Preset, Seed
from scloco.audit.confidence import cell_confidence
from scloco.core.estimators.base import BaseLOCO
from scloco.core.scoring.stability import SETTLED
from scloco.data.batches import Batches
from scloco.data.survey import Survey
from scloco.inputs.annotations import read_annotations
from scloco.inputs.estimators import build_estimator, method_name, storable
from scloco.inputs.expression import read_expression
from scloco.inputs.labels import Grouping, read_batches, read_clusters, read_conditions
from scloco.inputs.selection import Selection, read_selection
from scloco.markers import Conservation, MarkerSearch, contrasts_between
from scloco.markers.batches import side_sizes
from scloco.markers.breakdown import break_down
from scloco.tl import _notices
from scloco.tl._ranking import needs_fractions, rank_genes
from scloco.tl._running import check_sizes, running, survey_matrix, tool, writable


@tool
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
    use: Any = None,
    mask: Any = None,
    batch_key: str | None = None,
    conserved_in: str | None = None,
    test: GeneTest = "auto",
    use_rep: str | None = None,
    covariates: str | Sequence[str] | None = None,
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

    Use it in place of :func:`scanpy.tl.rank_genes_groups`, on log-normalised values. It also runs
    :func:`audit_clusters`' audit, and its p-values allow for clusters that were made from the same genes.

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
        What each cluster is told from: ``"rest"``, one cluster, several, or ``"nearest"``: its `closest` in
        :func:`scloco.get.clusters`.
    {matrix}
    batch_key
        A column of `.obs` with donors or other batches. A difference then counts only as far as it shows within
        batches, and a marker must be higher in each. See :func:`scloco.pl.batches`.
    conserved_in
        A column of `.obs` with conditions. Each is scored apart, and a gene gets its weakest showing in any, so
        that markers hold in every condition that has ten cells of both sides. It counts as a covariate too.
        See :func:`scloco.get.conservation`.
    test
        What the p-values compare: this ``"cluster"`` with its reference, allowing for clusters that were made from
        the same genes; its whole ``"population"`` with the other populations; or, for ``"external"``
        labels that did not come from this matrix, the labels as they are. ``"auto"`` is ``"cluster"`` and, with
        `batch_key`, also asks a gene to be higher in each batch. ``"donors"`` is the same, but gives no p-values to a
        cluster that fewer than three batches hold.
    {audit}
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
        RAMPART's finalists, globally and for each cluster. Other genes get no importance, but can be markers.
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
        Each cluster's ranking in the layout of `rank_genes_groups`, the audit, and the parameters.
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
    {example_data}
    >>> scloco.tl.cluster_loco(adata, "louvain")
    >>> top = scloco.get.markers(adata, n_genes=10)
    >>> sc.pl.rank_genes_groups_dotplot(adata, key="cluster_loco", n_genes=3, dendrogram=False)
    """
    _store.check_ranking_key(adata, key_added, labels=groupby is None, confidence=confidence)
    _check_test(test, groupby, batch_key)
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
    estimator.check_options(labelled=groupby is not None)
    expression = read_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    if groupby is None:
        clusters = Grouping.numbered(_store.clusters_column(key_added), np.zeros(adata.n_obs, int))
    else:
        clusters = read_clusters(adata, groupby)
        read_selection(clusters, groups, reference)  # for its refusals
    batches = read_batches(adata, batch_key, clusters.labels)
    conditions = read_conditions(adata, conserved_in, clusters.labels)
    source = expression.source(batches, estimator.random_state)
    annotations = read_annotations(
        adata,
        expression,
        clusters.labels,
        use_rep=use_rep,
        covariates=covariates,
        batch_key=batch_key,
        conserved_in=conserved_in,
    )
    params = {
        "method": "cluster_loco",
        "algorithm": method_name(estimator),
        "batch_key": batch_key,
        "conserved_in": conserved_in,
        "test": "cluster" if test == "auto" and batch_key is None else test,
        "corr_method": "benjamini-hochberg",
        "min_stability": SETTLED,
        "rng": source.seed,
    }

    with running("Cluster LOCO", expression, estimator.n_jobs, estimator.client) as executor:
        survey = survey_matrix(source, expression, clusters, executor)
        run = None
        if groupby is None:
            executor.stage("scoring genes", until=80)
            run = estimator.explain(source, None, executor)
            params |= storable({name: run.settings.get(name) for name in ("reference_clusterer", "consensus")})
            clusters = Grouping.numbered(clusters.column, run.labels)
            survey = survey.relabelled(run.labels, executor)
            check_sizes(survey.labels, clusters)
        search = MarkerSearch.start(survey, annotations, estimator, executor, test, run)

        selection = read_selection(clusters, groups, reference, survey.labels)
        if selection.keyword == "nearest":
            audit = search.evidence().audit
            selection = selection.with_references(audit.look_up(audit.closest, selection.reported))
        contrasts = contrasts_between(selection.reported, selection.against)
        conservation = None
        if conditions is not None:
            conservation = Conservation.plan(contrasts, conditions.labels, survey.labels)
            _notices.note_conservation(conservation, selection, conditions)
        _notices.check_batches(survey, selection, batch_key, test)

        findings = search.find(contrasts) if conservation is None else conservation.find(search)
        audit = search.evidence().audit
        of_cells = cell_confidence(search.evidence(), source, survey.labels, executor) if confidence else None
        del search, run  # which frees the working sample before the far larger tables of ranks are made
        if test == "auto":
            _notices.note_lack_of_donors(selection.names, [each.test for each in findings.by_contrast], batch_key)
        _notices.warn_if_unsettled(findings, audit, selection)
        if selection.keyword == "rest" and len(audit.clusters) > 2:
            _notices.note_confounding(source, survey.labels, clusters, batch_key, _notices.with_closest(audit))

        tables, leading = rank_genes(survey, expression, selection, findings, executor)
        breakdowns = _break_down(survey, selection, leading, batches, conditions, conservation, executor)

    adata = writable(adata, copy=copy)
    params = storable(findings.joined_settings()) | params | expression.params | annotations.params
    params["scale"] = survey.scale.kind
    _store.write_ranking(
        adata,
        key_added,
        selection,
        params,
        findings,
        tables,
        found_labels=groupby is None,
        with_pts=needs_fractions(adata, expression, selection),
        audit=audit,
        breakdowns=breakdowns,
        confidence=of_cells,
    )
    _notices.note_audit(_store.load_audit(adata, key_added))
    return adata if copy else None


def _check_test(test: GeneTest, groupby: str | None, batch_key: str | None) -> None:
    check_choice("test", test, get_args(GeneTest))
    if test == "external" and groupby is None:
        raise ValueError("test='external' is for labels that did not come from this matrix, and these would.")
    if test == "donors" and batch_key is None:
        raise ValueError("test='donors' needs batch_key: the column of .obs that names three donors or more.")


def _break_down(
    survey: Survey,
    selection: Selection,
    genes: list[Array],
    batches: Grouping | None,
    conditions: Grouping | None,
    conservation: Conservation | None,
    executor: Executor,
) -> dict[str, dict[str, Array]]:
    """Measure each cluster's leading genes in each condition, and in each batch."""
    contrasts = contrasts_between(selection.reported, selection.against)
    partitions = {}
    if conditions is not None and conservation is not None:
        partitions["conservation"] = conditions, conservation.judged
    if batches is not None:
        sizes = side_sizes(Batches.of(batches.labels), survey.labels, contrasts, len(selection.clusters.names))
        partitions["batches"] = batches, sizes.enough
    breakdowns = {}
    for slot, (parts, judged) in partitions.items():
        rows = break_down(survey, parts.labels, judged, contrasts, genes, executor)
        breakdowns[slot] = rows | {"conditions": np.array(parts.names, object)}
    return breakdowns
