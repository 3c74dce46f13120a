"""Cluster LOCO's question, asked of sets of genes."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from anndata import AnnData
from scanpy import logging as logg
from scipy import sparse

from scloco import _store
from scloco._gene_lists import GeneIndex, GeneList, GeneLists, read_lists
from scloco._limits import MAX_GENE_SETS, check_limit
from scloco._messages import listing
from scloco._typing import Array, Seed
from scloco.data.sample import MAX_CELLS
from scloco.markers.gene_sets import SetLeaver
from scloco.tl._auditing import Auditor
from scloco.tl._expression import choose_expression
from scloco.tl._grouping import read_grouping
from scloco.tl._notices import warn_about_confounding
from scloco.tl._request import Request, tool


@tool
def gene_set_loco(
    adata: AnnData,
    groupby: str,
    gene_sets: GeneLists,
    *,
    groups: str | int | Sequence[str | int] = "all",
    reference: str | int | Sequence[str | int] = "nearest",
    gene_symbols: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | Array | None = None,
    use: Any = None,
    mask: Any = None,
    batch_key: str | None = None,
    key_added: str = "gene_set_loco",
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Measure how much of what sets each cluster apart goes when a set of genes is left out.

    It answers "is this cluster only the cell cycle, or interferon, or stress?" for thousands of sets at once, and needs
    no earlier call. A programme has more genes than its list, so a share is a lower bound.

    Parameters
    ----------
    {adata}
    groupby
        The column of `.obs` with the clusters.
    gene_sets
        Genes by the names of their sets: a dictionary, a Series, a long or a wide table, or the path of a GMT or CSV
        file.
    groups
        The clusters to measure.
    reference
        What each cluster is told from: its ``"nearest"``, which is its `closest` in :func:`scloco.get.clusters`; the
        ``"rest"``; or one cluster or several.
    gene_symbols
        A column of `.var` whose symbols the sets may use.
    {matrix}
    batch_key
        A column of `.obs` with donors or other batches. A difference then counts only as far as it shows within
        batches.
    key_added
        The name of the result.
    {n_jobs}
    {rng_copy}

    Returns
    -------
    None or, with `copy`, the copy. It sets `.uns[key_added]`, which :func:`scloco.get.gene_sets` and
    :func:`scloco.pl.gene_sets` read. Finding the nearest clusters runs the column's audit.

    Examples
    --------
    {example_gene_sets}
    >>> dividing = scloco.get.gene_sets(adata, "9")
    """
    _store.check_key(adata, key_added, "gene_sets")
    grouping = read_grouping(adata, groupby)
    grouping.select(groups, reference)  # for its refusals
    expression = choose_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    sets = read_lists("gene_sets", gene_sets, GeneIndex.of(adata, expression.scored_genes, gene_symbols))
    check_limit("gene sets", len(sets), MAX_GENE_SETS, "Measure some of them at a time.")
    members = _members(list(sets.values()), len(expression.features))
    request = Request.read(adata, expression, grouping.labels, batch_key=batch_key, rng=rng)

    with request.running(f"the shares of {len(sets):,} gene sets", len(grouping.names), n_jobs) as job:
        executor = job.executor
        grouping = job.once(grouping)
        selection = grouping.select(groups, reference)
        sample = request.source.draw(grouping.labels, MAX_CELLS, executor)
        audited = None
        if selection.keyword == "nearest":
            executor.stage("finding the nearest clusters", until=70)
            auditor = Auditor.read(adata, request, grouping.column, None, None).keeping_tree(adata, grouping)
            audit = auditor.audit(grouping, executor, sample).audit
            audited = auditor.audited(grouping, audit)
            selection = selection.with_references(audit.look_up(audit.closest, selection.reported))
        contrasts = selection.contrasts()
        warn_about_confounding(request, grouping, contrasts)
        executor.stage("leaving each set out", until=99)
        shares = list(executor.tracked(executor.map(SetLeaver(sample, members).shares, contrasts), len(contrasts)))

    unseparated = list(compress(selection.names, [len(each.genes) == 0 for each in shares]))
    if unseparated:
        logg.warning(f"held-out cells do not tell {listing(unseparated)} from the reference, so no set has a share.")
    measured = _store.MeasuredSets(
        labelling=grouping,
        groups=selection.reported,
        against=None if selection.references is None else selection.against(),
        shares=shares,
        set_names=list(sets),
        n_genes=[each.n_found for each in sets.values()],
        members=members,
        gene_names=expression.scored_genes,
        audited=audited,
    )
    params = expression.params | selection.params | {"batch_key": batch_key, "rng": request.seed}
    return job.finish(adata, lambda target: _store.write_gene_sets(target, key_added, measured, params), copy=copy)


def _members(sets: list[GeneList], n_genes: int) -> sparse.csr_array:
    """Mark each set's genes, as sets x genes."""
    positions = [np.array(each.positions, np.int32) for each in sets]
    starts = np.cumsum([0, *map(len, positions)])
    return sparse.csr_array((np.ones(starts[-1]), np.concatenate(positions), starts), (len(sets), n_genes))
