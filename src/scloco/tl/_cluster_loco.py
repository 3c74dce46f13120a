"""Cluster LOCO on an AnnData."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_args

import numpy as np
from anndata import AnnData

from scloco import _store
from scloco._messages import check_choice
from scloco._typing import Array, GeneTest, Loss, Method, Preset, Seed
from scloco.audit.clusters import Audit
from scloco.audit.confidence import cell_confidence
from scloco.core.estimators.base import BaseLOCO
from scloco.core.explanation import Explanation
from scloco.core.scoring.stability import SETTLED
from scloco.data.batches import Batches, SideSizes
from scloco.data.matrix import cross_counts
from scloco.data.sample import MAX_CELLS
from scloco.markers import Conservation, Findings, MarkerSearch
from scloco.markers.batches import side_sizes
from scloco.markers.breakdown import break_down
from scloco.tl import _notices
from scloco.tl._auditing import Auditor
from scloco.tl._expression import choose_expression
from scloco.tl._fractions import needs_fractions
from scloco.tl._grouping import Grouping, Selection, read_conditions, read_grouping
from scloco.tl._methods import build_estimator, method_name, storable
from scloco.tl._request import Job, Request, tool
from scloco.tl._result import rank_genes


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
    test: GeneTest = "cluster",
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
        batches. See :func:`scloco.pl.batches`.
    conserved_in
        A column of `.obs` with conditions. Each is scored apart, and a gene gets its weakest showing in any, so
        that markers hold in every condition that has ten cells of both sides.
        See :func:`scloco.get.conservation`.
    test
        What the p-values compare: this ``"cluster"`` with its reference, allowing for clusters that were made from
        the same genes; its whole ``"population"`` with the other populations; or, for ``"external"``
        labels that did not come from this matrix, the labels as they are. ``"donors"`` is ``"cluster"`` with the
        batches of `batch_key` as the replicates, and needs at least three.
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
        Each cluster's ranking in the layout of `rank_genes_groups`, and the parameters.
    `.uns["scloco_audits"]`
        The audit of the column.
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
    check_choice("test", test, get_args(GeneTest))
    if test == "external" and groupby is None:
        raise ValueError("test='external' is for labels that did not come from this matrix, and these would.")
    if test == "donors" and batch_key is None:
        raise ValueError("test='donors' needs batch_key: the column of .obs that names three donors or more.")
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
    expression = choose_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    grouping = None if groupby is None else read_grouping(adata, groupby)
    if grouping is not None:
        grouping.select(groups, reference)  # for its refusals
    labels = None if grouping is None else grouping.labels
    request = Request.read(adata, expression, labels, batch_key=batch_key, rng=estimator.random_state)
    column = _store.clusters_column(key_added) if grouping is None else grouping.column
    auditor = Auditor.read(adata, request, column, use_rep, covariates)
    if grouping is not None:
        auditor = auditor.keeping_tree(adata, grouping)
    conditions = None if conserved_in is None else read_conditions(adata, conserved_in, request.labels)
    params = auditor.params | {
        "method": "cluster_loco",
        "algorithm": method_name(estimator),
        "batch_key": batch_key,
        "conserved_in": conserved_in,
        "test": test,
        "corr_method": "benjamini-hochberg",
        "min_stability": SETTLED,
        "rng": request.seed,
    }

    n_given = None if grouping is None else len(grouping.names)
    with request.running("Cluster LOCO", n_given, estimator.n_jobs, estimator.client) as job:
        finished_run = None
        if grouping is None:
            job.executor.stage("scoring genes", until=80)
            finished_run = estimator.explain(request.source, None, job.executor)
            grouping = job.once(Grouping.numbered(column, finished_run.labels))
            job = job.relabelled(grouping)
            params |= storable({name: finished_run.settings.get(name) for name in ("reference_clusterer", "consensus")})
            if not np.array_equal(grouping.labels, finished_run.labels):
                finished_run = None  # it saw cells twice
        else:
            grouping = job.once(grouping)
        selection = grouping.select(groups, reference)
        call = _Call(job, estimator, test, auditor, conditions, confidence, finished_run)
        result = call.run(selection, params)

    result = replace(result, found=groupby is None, with_pts=needs_fractions(adata, expression, selection))
    return job.finish(adata, lambda target: _store.write(target, key_added, result), copy=copy, audited=column)


@dataclass(frozen=True)
class _Call:
    """The steps of one call, once the labels are known."""

    job: Job
    estimator: BaseLOCO
    test: GeneTest
    auditor: Auditor
    conditions: Grouping | None
    confidence: bool
    finished_run: Explanation | None  #: the run that found the labels, if one did

    def run(self, selection: Selection, params: dict[str, Any]) -> _store.Result:
        """Audit the clusters, find their markers, and rank the genes."""
        grouping = selection.grouping
        search = self._start_search(grouping)
        if selection.keyword == "nearest":
            audit = search.evidence().audit
            selection = selection.with_references(audit.look_up(audit.closest, selection.reported))
        conservation = self._plan_conservation(selection)
        in_batches = self._check_batches(selection, conservation)

        findings = search.find(selection.contrasts()) if conservation is None else conservation.find(search)
        audit, confidence = self._finish_audit(search, selection, findings)
        del search  # which frees the working sample before the far larger tables of ranks are made

        result, leading = rank_genes(self.job, selection, findings, params)
        breakdowns = {}
        if conservation is not None and self.conditions is not None:
            breakdowns["conservation"] = self._break_down(selection, leading, self.conditions, conservation.judged)
        named_batches = self.job.request.named_batches
        if in_batches is not None and named_batches is not None:
            breakdowns["batches"] = self._break_down(selection, leading, named_batches, in_batches.enough)
        audited = self.auditor.audited(grouping, audit)
        return replace(result, audit=audited, confidence=confidence, breakdowns=breakdowns)

    def _check_batches(self, selection: Selection, conservation: Conservation | None) -> SideSizes | None:
        """Count the two sides of each contrast in each batch, in the user's order, and say what they do not allow."""
        batches = self.job.request.named_batches
        if batches is None:
            return None
        grouping = selection.grouping
        in_order = Batches.of(batches.labels)
        sizes = side_sizes(in_order, grouping.labels, selection.contrasts(), len(grouping.names))
        as_compared = sizes
        if conservation is not None:
            as_compared = conservation.scarcest_in_batches(in_order, grouping.labels, len(grouping.names))
        if self.test == "donors":
            _notices.check_replicates(selection, as_compared, by_condition=conservation is not None)
        _notices.warn_about_confounding(self.job.request, grouping, selection.contrasts(), as_compared)
        return sizes

    def _break_down(self, selection: Selection, genes: list[Array], parts: Grouping, judged: Array) -> dict[str, Array]:
        """Measure each cluster's genes in each condition or batch. `judged` is parts x contrasts."""
        job = self.job
        grouping = selection.grouping
        rows = break_down(
            job.request.source, grouping.labels, parts.labels, selection.contrasts(), genes, job.scale, job.executor
        )
        composition = cross_counts(grouping.labels, parts.labels, (len(grouping.names), len(parts.names)))
        return rows | {
            "judged": judged[rows["condition"], rows["group"]],
            "conditions": np.array(parts.names, object),
            "composition": composition[selection.reported],
        }

    def _start_search(self, grouping: Grouping) -> MarkerSearch:
        """Draw the working sample, and start its audit. That is mostly Python, so it runs beside the patches."""
        job = self.job
        drew_the_sample = self.estimator.preset == "markers" and self.estimator.sample_size == MAX_CELLS
        if self.finished_run is not None and drew_the_sample:
            sample = self.finished_run.sample
        else:
            sample = job.request.source.draw(grouping.labels, MAX_CELLS, job.executor)
        evidence = job.executor.meanwhile(partial(self.auditor.audit, grouping, sample=sample))
        search = job.search(grouping, sample, evidence.result, self.estimator)
        return replace(search, test=self.test, finished_run=self.finished_run)

    def _plan_conservation(self, selection: Selection) -> Conservation | None:
        if self.conditions is None:
            return None
        shape = len(self.conditions.names), len(selection.grouping.names)
        sizes = cross_counts(self.conditions.labels, selection.grouping.labels, shape)
        conservation = Conservation.plan(selection.contrasts(), self.conditions.labels, sizes)
        _notices.log_conservation(conservation, selection, self.conditions)
        return conservation

    def _finish_audit(
        self, search: MarkerSearch, selection: Selection, findings: Findings
    ) -> tuple[Audit, Array | None]:
        """Report on the audit. Returns it with each cell's confidence, if that was asked for."""
        evidence = search.evidence()
        _notices.warn_if_unsettled(findings, evidence.audit, selection)
        if selection.keyword == "rest" and len(evidence.audit.clusters) > 2:
            _notices.warn_about_confounding(self.auditor.own, selection.grouping, _notices.with_closest(evidence.audit))
        if not self.confidence:
            return evidence.audit, None
        return evidence.audit, cell_confidence(evidence, search.source, search.labels, self.job.executor)
