"""Several rankings of the same clusters, side by side."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco import _store
from scloco._docs import shared_docs
from scloco._messages import listing, warn
from scloco.get._options import Groups, check_n_genes, choose_groups, stack_groups, with_symbols
from scloco.get._tables import ranked_markers

KnownMarkers: TypeAlias = Mapping[str, Collection[str]] | None
#: In rank-biased overlap, each rank weighs this much of the one before it.
PERSISTENCE = 0.9
# Unlabelled cells, which scanpy counts among the rest, move a log2 fold change by less than this.
_FOLD_CHANGE_SLACK = 1.0


@shared_docs
def compare(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    other: str | Sequence[str] = "rank_genes_groups",
    n_genes: int = 10,
    known_markers: KnownMarkers = None,
    gene_symbols: str | None = None,
    summary: bool = False,
) -> pd.DataFrame:
    """Join stored rankings by rank, since their scores are on different scales.

    Parameters
    ----------
    {result}
    {groups}
    key, other
        Results in `.uns`, made on the same `groupby`: scloco's, or those of `rank_genes_groups`.
    n_genes
        The length of each top list.
    known_markers
        Genes (names or symbols) by cell type. A cluster that is among the keys has its own genes as known; for
        any other, such as a numbered one, all of the genes count.
    {gene_symbols}
    summary
        Whether to return each cluster's agreement instead of its genes.

    Returns
    -------
    A row for each cluster and gene in any top list: `group`, `gene`, ``rank_<key>`` and ``score_<key>`` for each
    result (NaN if it does not rank the gene), `shared` (in every top list) and, if given, `known` and
    `known_as` (the types that the gene is listed for).

    With `summary`, a row for each cluster and each of `other`: `group`, `other`, `overlap` (the genes in both top
    lists), `rbo` (rank-biased overlap, from 0 to 1) and, if given, `known` and `known_other` (the known markers
    in each top list).

    Examples
    --------
    {example_result}
    >>> sc.tl.rank_genes_groups(adata, "bulk_labels", method="wilcoxon")
    >>> both = scloco.get.compare(adata, known_markers={"B": ["CD79A", "MS4A1"]})
    """
    check_n_genes(n_genes)
    results = load_comparable(adata, key, other)
    for stored in results[1:]:
        _warn_if_unlike(results[0], stored)
    common = [group for group in results[0].groups if any(group in stored.groups for stored in results[1:])]
    rank_columns, tables = [f"rank_{stored.key}" for stored in results], {}
    for group in choose_groups(groups, common):
        rankings = [_ranking(stored, group).add_suffix(f"_{stored.key}") for stored in results]
        top = pd.Index([gene for ranking in rankings for gene in ranking.index[:n_genes]], name="gene").unique()
        table = pd.concat([ranking.reindex(top) for ranking in rankings], axis=1).astype(float).reset_index()
        tables[group] = table.assign(shared=(table[rank_columns] <= n_genes).all(axis=1))
    table = with_symbols(adata, stack_groups(tables), gene_symbols)
    if known_markers is not None:
        _warn_if_none_known(adata, known_markers, gene_symbols)
        table["known"], table["known_as"] = _known(table, known_markers)
    return _summarise(table, [stored.key for stored in results], n_genes) if summary else table


def load_comparable(adata: AnnData, key: str, other: str | Sequence[str]) -> list[_store.Stored]:
    """Load results, and refuse those that do not describe the same clusters."""
    keys = list(dict.fromkeys([key, *([other] if isinstance(other, str) else other)]))
    if len(keys) < 2:
        raise ValueError(f"Name a result other than {key!r} to compare it with.")
    first, *rest = (_store.load(adata, name, ours=False) for name in keys)
    groupby, rest = first.params["groupby"], [_renamed_like(first, stored) for stored in rest]
    for stored in rest:
        cure = f"Run it again on {groupby!r}"
        if not stored.ours:
            cure += f": sc.tl.rank_genes_groups(adata, {groupby!r}, method='wilcoxon', key_added={stored.key!r})"
        if stored.params["groupby"] != groupby:
            raise ValueError(
                f"{key!r} was made on {groupby!r}, but {stored.key!r} on {stored.params['groupby']!r}. {cure}."
            )
        # The column may have been clustered again between the two calls.
        unknown = first.known_clusters and set(stored.groups) - set(first.known_clusters) - _smallest(adata, groupby)
        if unknown or not set(stored.groups) & set(first.groups):
            raise ValueError(
                f"{key!r} ranks {listing(first.groups)}, but {stored.key!r} ranks {listing(stored.groups)}. "
                f"Run both on the current {groupby!r}."
            )
    return [first, *rest]


def _renamed_like(first: _store.Stored, other: _store.Stored) -> _store.Stored:
    """Carry over new names to one of scanpy's results, which does not notice them."""
    renamed = dict(zip(first.names.stored, first.names.current, strict=True))
    if other.signed or not set(other.groups) <= set(renamed) or set(other.groups) <= set(renamed.values()):
        return other
    return replace(other, names=replace(other.names, current=[renamed[group] for group in other.groups]))


def _warn_if_unlike(first: _store.Stored, second: _store.Stored) -> None:
    """Catch other contrasts and, by their fold changes, clusters that kept their names when they were redone."""
    shared = [group for group in first.groups if group in second.groups]
    pairs = ([stored.reference(group) for stored in (first, second)] for group in shared)
    if references := next((pair for pair in pairs if pair[0] != pair[1]), None):
        warn(f"{first.key!r} has the reference {references[0]!r}, but {second.key!r} has {references[1]!r}.")
    elif all(first.params.get(name) == second.params.get(name) for name in ("use_raw", "layer")):
        unlike = []
        for group in shared:
            # Past some size, a fold change is set by one or two stray cells.
            ours, theirs = (stored.fold_changes(group).clip(-5, 5) for stored in (first, second))
            gaps = ours.iloc[:10].sub(theirs.reindex(ours.index[:10])).abs().dropna()
            if len(gaps) and gaps.median() > _FOLD_CHANGE_SLACK:
                unlike.append(group)
        if unlike:
            warn(
                f"{first.key!r} and {second.key!r} disagree on the fold changes of {listing(unlike)}, so the labels "
                "or the data changed between the two calls. Run both again."
            )


def _smallest(adata: AnnData, groupby: str) -> set[str]:
    """Name the clusters of two cells, which scanpy ranks and scloco skips."""
    sizes = _store.obs_column(adata, groupby).value_counts() if groupby in adata.obs else pd.Series()
    return set(map(str, sizes.index[sizes == 2]))


def rank_biased_overlap(first: pd.Series, second: pd.Series, depth: int) -> float:
    """Average the share of genes in common at each depth, the top weighing most. Equal lists give 1."""
    depths = np.arange(1, depth + 1)
    in_both = (np.maximum(first, second).to_numpy()[:, None] <= depths).sum(axis=0)
    return float(np.average(in_both / depths, weights=PERSISTENCE**depths))


def _ranking(stored: _store.Stored, group: str) -> pd.DataFrame:
    """Return `rank` and `score`, indexed by gene."""
    if group not in stored.groups:
        genes, scores = [], []
    elif stored.ours:
        table = ranked_markers(stored, group, "up")
        genes, scores = table["gene"], table["importance"]
    else:
        genes, scores = (stored.column(name, group) for name in ("names", "scores"))
        genes, scores = genes[pd.notna(genes)], scores[pd.notna(genes)]
    return pd.DataFrame({"rank": np.arange(1, len(genes) + 1), "score": np.asarray(scores)}, index=list(genes))


def _known_sets(known_markers: Mapping[str, Collection[str]]) -> dict[str, set[str]]:
    return {str(name): {genes} if isinstance(genes, str) else set(genes) for name, genes in known_markers.items()}


def _known(table: pd.DataFrame, known_markers: Mapping[str, Collection[str]]) -> tuple[list[bool], list[str | None]]:
    known, names = _known_sets(known_markers), zip(table["gene"], table.get("gene_id", table["gene"]), strict=True)
    types = [[kind for kind, genes in known.items() if not genes.isdisjoint(both)] for both in names]
    counts = [
        group in kinds if group in known else bool(kinds) for group, kinds in zip(table["group"], types, strict=True)
    ]
    return counts, [", ".join(kinds) or None for kinds in types]


def _warn_if_none_known(adata: AnnData, known_markers: Mapping[str, Collection[str]], gene_symbols: str | None) -> None:
    names = adata.var_names if adata.raw is None else adata.var_names.union(adata.raw.var_names)
    present = set(names) | set(with_symbols(adata, pd.DataFrame({"gene": names}), gene_symbols)["gene"])
    if (wanted := set().union(*_known_sets(known_markers).values())).isdisjoint(present):
        recased = not {str(gene).upper() for gene in wanted}.isdisjoint(gene.upper() for gene in present)
        cure = "They differ in case, as human and mouse symbols do." if recased else "For IDs, pass gene_symbols=."
        warn(
            f"None of known_markers, such as {listing(sorted(map(str, wanted))[:3])}, is among the genes, "
            f"which are named like {listing(adata.var_names[:3])}. {cure}"
        )


def _summarise(table: pd.DataFrame, keys: list[str], n_genes: int) -> pd.DataFrame:
    rows = []
    for group, genes in table.groupby("group", observed=False):
        ours = genes[f"rank_{keys[0]}"]
        for other in keys[1:]:
            theirs = genes[f"rank_{other}"]
            overlap = int(((ours <= n_genes) & (theirs <= n_genes)).sum())
            row = {
                "group": group,
                "other": other,
                "overlap": overlap,
                "rbo": rank_biased_overlap(ours, theirs, n_genes),
            }
            if "known" in genes:
                row["known"], row["known_other"] = (int(genes["known"][r <= n_genes].sum()) for r in (ours, theirs))
            rows.append(row)
    return pd.DataFrame(rows)
