"""Gene panels on an AnnData."""

from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco import _store
from scloco._limits import MAX_INCLUDED_GENES, MAX_PANEL_GENES, check_limit
from scloco._messages import listing
from scloco._options import check_count
from scloco._symbols import read_symbols
from scloco._typing import Array, Seed
from scloco.core.explanation import warn_about_small
from scloco.data.sample import MAX_CELLS, Sample, draw_sample
from scloco.panel.selection import Panel, Selector
from scloco.tl._expression import choose_expression
from scloco.tl._grouping import read_grouping
from scloco.tl._request import Job, resolve, tool

#: Two clusters are named as confused if this share of either's cells is taken for the other.
CONFUSED = 0.15


@tool
def select_panel(
    adata: AnnData,
    groupby: str,
    *,
    n_genes: int | None = None,
    include: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    gene_symbols: str | None = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: str | Array | None = None,
    use: Any = None,
    mask: Any = None,
    batch_key: str | None = None,
    key_added: str = "panel",
    n_jobs: int | None = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Choose the fewest genes that tell every cluster apart, for probes or antibodies.

    Each gene is the one that adds most to those before it, so the first genes of a panel are a good smaller panel.
    Rare clusters count as much as common ones. It needs no earlier call.

    Parameters
    ----------
    {adata}
    groupby
        The column of `.obs` with the clusters. Cells without a label are left out.
    n_genes
        The size of the panel, `include` counted. By default it ends where more genes no longer help.
    include
        Genes that are already ordered, be it a few or a commercial panel of thousands. They come first, even if
        `mask_var` leaves them out.
    exclude
        Genes that cannot be had.
    gene_symbols
        A column of `.var` whose symbols `include` and `exclude` may use.
    {matrix}
    batch_key
        A column of `.obs`. Each cluster then has to be recognised in each of its batches, without any correction.
    key_added
        The name of the result.
    {n_jobs}
    {rng_copy}

    Returns
    -------
    None or, with `copy`, the copy. It sets `.uns[key_added]`, which :func:`scloco.get.panel`,
    :func:`scloco.get.panel_accuracy` and :func:`scloco.pl.panel` read.

    Examples
    --------
    {example_data}
    >>> scloco.tl.select_panel(adata, "louvain", n_genes=12, include=["CD3D"])
    >>> genes = scloco.get.panel(adata)["gene"]
    """
    _store.check_key(adata, key_added, "panel")
    check_count("n_genes", n_genes, 1)
    grouping = read_grouping(adata, groupby)
    grouping.require_two_clusters()
    expression = choose_expression(adata, layer=layer, use_raw=use_raw, mask_var=mask_var, use=use, mask=mask)
    request = resolve(adata, grouping, expression, batch_key=batch_key, rng=rng)
    names = request.expression.genes
    symbols = None if gene_symbols is None else read_symbols(adata, gene_symbols).reindex(names)
    fixed, barred = (
        _find_genes(option, wanted, names, symbols) for option, wanted in (("include", include), ("exclude", exclude))
    )
    if len(both := np.intersect1d(fixed, barred)):
        raise ValueError(f"include and exclude both name {listing(names[both])}. Leave each in only one.")
    _check_size(n_genes, len(fixed))
    features = np.union1d(np.setdiff1d(request.expression.features, barred), fixed)
    _check_available(n_genes, len(features), "mask_var and exclude leave")
    request = replace(request, expression=replace(request.expression, features=features))
    warn_about_small(grouping.labels, grouping.names)

    with request.running("a gene panel", n_jobs) as job:
        job.executor.stage("choosing genes", until=99)
        sample = draw_sample(
            request.expression.X, grouping.labels, features, None, MAX_CELLS, request.seed, job.executor
        )
        batches = np.zeros(len(sample.cells), int) if request.batches is None else request.batches.codes[sample.cells]
        fixed = np.searchsorted(features, fixed)
        allowed = np.setdiff1d(sample.varying, fixed)
        _check_available(n_genes, len(fixed) + len(allowed), "vary between cells or are included")
        panel = Selector(sample, batches, fixed, allowed).select(n_genes, job.executor)

    _log_confusions(panel, grouping.named(sample.clusters))
    parts = _parts(panel, sample, job)
    sizes = {"n_genes": len(panel.genes), "n_included": len(fixed), "n_excluded": len(barred)}
    params = request.expression.params | sizes | {"batch_key": batch_key, "rng": request.seed}
    return job.finish(adata, lambda target: _store.write_panel(target, key_added, grouping, parts, params), copy=copy)


def _check_size(n_genes: int | None, n_included: int) -> None:
    check_limit("included genes", n_included, MAX_INCLUDED_GENES, "Include fewer.")
    if n_genes is None:
        return
    if n_genes < n_included:
        raise ValueError(
            f"n_genes={n_genes} is below the {n_included} genes of include, which count towards it. "
            f"To add {n_genes} to them, pass n_genes={n_genes + n_included}."
        )
    cure = f"Lower n_genes to {n_included + MAX_PANEL_GENES}."
    check_limit("genes to choose", n_genes - n_included, MAX_PANEL_GENES, cure)


def _check_available(n_genes: int | None, available: int, why: str) -> None:
    if (n_genes or 1) > available:
        raise ValueError(f"A panel of {n_genes or 1:,} is more than the {available:,} genes that {why}.")


def _find_genes(option: str, wanted: str | Iterable[str] | None, names: pd.Index, symbols: pd.Series | None) -> Array:
    """Look genes up by name or by symbol. Repeats count once."""
    found, unknown = [], []
    for gene in [] if wanted is None else [wanted] if isinstance(wanted, str) else map(str, wanted):
        matches = [names.get_loc(gene)] if gene in names else [] if symbols is None else np.flatnonzero(symbols == gene)
        if len(matches) > 1 and option == "include":
            raise ValueError(f"include names {gene!r}, the symbol of {listing(names[matches])}. Name one of those.")
        found += list(matches)
        unknown += [gene] * (len(matches) == 0)
    if unknown:
        known = {name.upper(): name for name in [*names, *([] if symbols is None else symbols.dropna())]}
        alike = [known[match] for gene in unknown[:3] for match in get_close_matches(gene.upper(), known, 1, 0.7)]
        cure = f"Did you mean {listing(alike)}?" if alike else "If they are symbols, pass gene_symbols=."
        raise ValueError(
            f"{option} names {listing(unknown)}, not among the genes. {cure} "
            "If this data lacks them, pass adata.var_names.intersection(genes)."
        )
    return pd.unique(np.array(found, int))


def _parts(panel: Panel, sample: Sample, job: Job) -> dict[str, dict[str, Array]]:
    """Put the clusters in the user's order, and name the genes."""
    expression, summary = job.request.expression, job.summary
    order, clusters = np.argsort(sample.clusters), np.append(sample.clusters, -1)
    named = pd.unique(np.concatenate([panel.genes, panel.stand_ins[panel.stand_ins >= 0]]))
    measured = np.ix_(clusters[order], panel.genes)
    genes = {
        "name": expression.genes[expression.features[named]].to_numpy(object),
        "adds": panel.adds,
        "cost": panel.cost,
        "serves": clusters[panel.serves],
        "up": panel.up,
        "stand_ins": pd.Index(named).get_indexer(panel.stand_ins.ravel()).reshape(-1, 2),
        "means": summary.sums[measured].T / sample.sizes[order],
        "fractions": summary.nonzero[measured].T / sample.sizes[order],
    }
    by_size = {"f1": panel.f1, "confused_with": clusters[panel.confused_with], "confused_share": panel.confused_share}
    if job.request.batches is not None:
        by_size["worst_batch_f1"] = panel.worst_batch_f1
    accuracy = {name: table[:, order] for name, table in by_size.items()}
    return {"genes": genes, "accuracy": {"cluster": clusters[order], "sizes": panel.sizes, **accuracy}}


def _log_confusions(panel: Panel, names: list[str]) -> None:
    logg.info(f"    {len(panel.genes)} genes reach a mean F1 of {panel.f1[-1].mean():.2f} on held-out cells")
    shares = np.triu(np.maximum(panel.confusion, panel.confusion.T), 1)
    if pairs := sorted(np.argwhere(shares >= CONFUSED).tolist(), key=lambda pair: -shares[tuple(pair)]):
        named = listing((f"{names[a]} and {names[b]}" for a, b in pairs), 6)
        logg.warning(f"even the whole panel confuses {named}. See scloco.get.panel_accuracy.")
