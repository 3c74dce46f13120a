"""Several rankings of the same clusters, side by side."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco import _store
from scloco._base.docs import shared_docs
from scloco._base.messages import listing, warn
from scloco.get._options import Groups, check_n_genes, choose_groups, stack_groups, with_symbols
from scloco.get._tables import ranked_markers
from scloco.inputs.genes import GeneIndex
from scloco.inputs.lists import GeneLists, read_lists

#: In rank-biased overlap, each rank weighs this much of the one before it.
PERSISTENCE = 0.9
# Unlabelled cells, which scanpy counts among the rest, move a log2 fold change by less than this.
_FOLD_CHANGE_SLACK = 1.0
# Past this size, a log2 fold change is set by one or two stray cells.
_MAX_FOLD_CHANGE = 5
_N_FOLD_CHANGES_CHECKED = 10


@shared_docs
def compare(
    adata: AnnData,
    groups: Groups = None,
    *,
    key: str = "cluster_loco",
    other: str | Sequence[str] = "rank_genes_groups",
    n_genes: int = 10,
    known_markers: GeneLists | None = None,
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
        Genes by cell type, in any shape of :doc:`/lists`. A cluster with a list of its name has those as known; for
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
    first, *others = results
    compared_groups = set()
    for stored in others:
        _warn_if_unlike(first, stored)
        compared_groups.update(stored.groups)
    common = [group for group in first.groups if group in compared_groups]

    tables = {group: _join_top_lists(results, group, n_genes) for group in choose_groups(groups, common)}
    table = with_symbols(adata, stack_groups(tables), gene_symbols)
    if known_markers is not None:
        table = _with_known(adata, table, known_markers, gene_symbols)
    if summary:
        return _summarise(table, first.key, [stored.key for stored in others], n_genes)
    return table


def load_comparable(adata: AnnData, key: str, other: str | Sequence[str]) -> list[_store.Stored]:
    """Load results, and refuse those that do not describe the same clusters."""
    other_keys = [other] if isinstance(other, str) else other
    keys = list(dict.fromkeys([key, *other_keys]))
    if len(keys) < 2:
        raise ValueError(f"Name a result other than {key!r} to compare it with.")
    first, *others = (_store.load(adata, name, ours=False) for name in keys)
    others = [_renamed_like(first, stored) for stored in others]
    for stored in others:
        _check_same_groupby(first, stored)
        _check_same_clusters(first, stored)
    return [first, *others]


def _check_same_groupby(first: _store.Stored, other: _store.Stored) -> None:
    groupby = first.params["groupby"]
    if other.params["groupby"] == groupby:
        return
    advice = f"Run it again on {groupby!r}"
    if not other.ours:
        advice += f": sc.tl.rank_genes_groups(adata, {groupby!r}, method='wilcoxon', key_added={other.key!r})"
    raise ValueError(
        f"{first.key!r} was made on {groupby!r}, but {other.key!r} on {other.params['groupby']!r}. {advice}."
    )


def _check_same_clusters(first: _store.Stored, other: _store.Stored) -> None:
    """Catch a column that was clustered again between the two calls."""
    groupby = first.params["groupby"]
    unknown: set[str] = set()
    if first.ours:
        unknown = set(other.groups) - {*first.names.current, *first.names.stored}
    if unknown or set(other.groups).isdisjoint(first.groups):
        raise ValueError(
            f"{first.key!r} ranks {listing(first.groups)}, but {other.key!r} ranks {listing(other.groups)}. "
            f"Run both on the current {groupby!r}."
        )


def _renamed_like(first: _store.Stored, other: _store.Stored) -> _store.Stored:
    """Carry over new names to one of scanpy's results, which does not notice them."""
    new_names = dict(zip(first.names.stored, first.names.current, strict=True))
    has_old_names = set(other.groups) <= set(new_names)
    has_new_names = set(other.groups) <= set(new_names.values())
    if other.ours or has_new_names or not has_old_names:
        return other
    current = [new_names[group] for group in other.groups]
    return replace(other, names=replace(other.names, current=current))


def _warn_if_unlike(first: _store.Stored, second: _store.Stored) -> None:
    """Catch other contrasts and, by their fold changes, clusters that kept their names when they were redone."""
    shared = [group for group in first.groups if group in second.groups]
    for group in shared:
        ours = first.reference(group)
        theirs = second.reference(group)
        if ours != theirs:
            warn(f"{first.key!r} has the reference {ours!r}, but {second.key!r} has {theirs!r}.")
            return

    same_matrix = all(first.params.get(name) == second.params.get(name) for name in ("use_raw", "layer"))
    if not same_matrix:
        return
    unlike = [group for group in shared if _fold_changes_disagree(first, second, group)]
    if unlike:
        warn(
            f"{first.key!r} and {second.key!r} disagree on the fold changes of {listing(unlike)}, so the labels "
            "or the data changed between the two calls. Run both again."
        )


def _fold_changes_disagree(first: _store.Stored, second: _store.Stored, group: str) -> bool:
    ours = first.fold_changes(group).iloc[:_N_FOLD_CHANGES_CHECKED]
    theirs = second.fold_changes(group).reindex(ours.index)
    bounds = (-_MAX_FOLD_CHANGE, _MAX_FOLD_CHANGE)
    differences = (ours.clip(*bounds) - theirs.clip(*bounds)).dropna()
    return not differences.empty and differences.abs().median() > _FOLD_CHANGE_SLACK


def _join_top_lists(results: list[_store.Stored], group: str, n_genes: int) -> pd.DataFrame:
    """Return each result's rank and score of the genes that are in any top list."""
    rankings = [_ranking(stored, group).add_suffix(f"_{stored.key}") for stored in results]
    listed = []
    for ranking in rankings:
        listed.extend(ranking.index[:n_genes])
    genes = pd.Index(listed, name="gene").unique()
    table = pd.concat([ranking.reindex(genes) for ranking in rankings], axis=1)
    table = table.astype(float).reset_index()
    ranks = table[[f"rank_{stored.key}" for stored in results]]
    return table.assign(shared=(ranks <= n_genes).all(axis=1))


def _ranking(stored: _store.Stored, group: str) -> pd.DataFrame:
    """Return `rank` and `score`, indexed by gene."""
    if group not in stored.groups:
        return _with_ranks([], [])
    if stored.ours:
        table = ranked_markers(stored, group, "up")
        return _with_ranks(table["gene"], table["importance"])
    genes = stored.column("names", group)
    scores = stored.column("scores", group)
    # scanpy's filter_rank_genes_groups leaves gaps among the names.
    is_named = pd.notna(genes)
    return _with_ranks(genes[is_named], scores[is_named])


def _with_ranks(genes: Collection[str], scores: Collection[float]) -> pd.DataFrame:
    ranks = np.arange(1, len(genes) + 1)
    return pd.DataFrame({"rank": ranks, "score": np.asarray(scores)}, index=list(genes))


def _with_known(
    adata: AnnData, table: pd.DataFrame, known_markers: GeneLists, gene_symbols: str | None
) -> pd.DataFrame:
    """Add the columns `known` and `known_as`."""
    index = GeneIndex.of(adata, None, gene_symbols)
    signed = read_lists("known_markers", known_markers, index, signs_mean="do not count as known")
    lists = {name: genes.of_sign(1) for name, genes in signed.items()}
    is_known = []
    known_as = []
    for group, gene in zip(table["group"], table["gene"], strict=True):
        cell_types = [cell_type for cell_type, genes in lists.items() if gene in genes.found]
        is_known.append(group in cell_types if group in lists else bool(cell_types))
        known_as.append(", ".join(cell_types) or None)
    return table.assign(known=is_known, known_as=known_as)


def _summarise(table: pd.DataFrame, key: str, other_keys: list[str], n_genes: int) -> pd.DataFrame:
    rows = []
    for group, genes in table.groupby("group", observed=False):
        our_ranks = genes[f"rank_{key}"]
        in_ours = our_ranks <= n_genes
        for other in other_keys:
            their_ranks = genes[f"rank_{other}"]
            in_theirs = their_ranks <= n_genes
            row = {
                "group": group,
                "other": other,
                "overlap": int((in_ours & in_theirs).sum()),
                "rbo": rank_biased_overlap(our_ranks, their_ranks, n_genes),
            }
            if "known" in genes:
                row["known"] = int(genes["known"][in_ours].sum())
                row["known_other"] = int(genes["known"][in_theirs].sum())
            rows.append(row)
    return pd.DataFrame(rows)


def rank_biased_overlap(first: pd.Series, second: pd.Series, depth: int) -> float:
    """Average the share of genes in common at each depth, the top weighing most. Equal lists give 1."""
    depths = np.arange(1, depth + 1)
    worse_rank = np.maximum(first, second).to_numpy()
    n_in_both = (worse_rank[:, None] <= depths).sum(axis=0)
    return float(np.average(n_in_both / depths, weights=PERSISTENCE**depths))
