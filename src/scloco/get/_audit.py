"""Tables of the cluster audit."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.stats import entropy

from scloco import _store
from scloco._docs import shared_docs
from scloco._messages import check_choice
from scloco._typing import Array


class _Penalties(NamedTuple):
    """What a column's score loses for the entropy that each kind of cut adds."""

    continuum: float
    noise: float


_PENALTIES = _Penalties(continuum=1.25, noise=3)
# A stored sweep keeps the scores that it had.
_PENALTIES_OF_FORMAT_2 = _Penalties(continuum=1.5, noise=2)


@shared_docs
def clusters(adata: AnnData, *, key: str | None = None, groupby: str | None = None) -> pd.DataFrame:
    """Return the cluster audit, with a row for each cluster, indexed by its name.

    Parameters
    ----------
    {result}
    {audit_key}

    Returns
    -------
    `group`, `n_cells`
        The cluster and its size.
    `verdict`
        ``"distinct"``: a gap separates it from its neighbours. ``"continuous"``: it really differs from each, but runs
        into one. ``"noise"``: nothing reproducible tells it from one. `supported` is True for the first.
    `borderline`
        Whether other cells or another seed could give another verdict.
    `closest`, `agreement`, `border_density`
        The neighbour that decides the verdict; how well two halves of the genes agree on which cells are on which
        side (noise below 0.35); and how dense cells are between the two, relative to their centres (a gap below 0.47).
    `border_separation`, `gene_separation`, `inner_agreement`
        Its distance from `closest` in standard deviations (d'): on the line along which the density is measured, where
        a gap needs 2.65, and by the halves of the genes. Then the halves' agreement within the two clusters. Without
        agreement, a pair is still continuous if either distance is 2.65, or 3.4 where the last is below -0.1.
    `explained_by`, `split_from`
        The covariate that accounts for its split from a neighbour, if one does, and that neighbour.
    `mixture_of`
        The two clusters whose doublets it looks like, if it does.
    `can_split`
        Whether there is a gap inside it.
    `merge_into`
        The largest of the clusters that it forms one population with; itself if there are none.
    `accuracy`, `chance`
        The share of its held-out cells that get their label back, and the share that guessing would give.
    `confused_with`, `separation`
        Its rival, and the distance from it in standard deviations (d'). The rival is the cluster that its cells are
        most often taken for or, if none is mistaken, only the nearest.
    `n_batches`, `replication`
        With `batch_key`: the batches that hold at least three of its cells, and the AUROC with which it is told from
        `closest` in a batch that the classifier did not see. That is missing if no batch holds both.
    `stability`
        After `cluster_loco`: the share of its top 10 genes that another seed is expected to give again.

    Examples
    --------
    {example_result}
    >>> verdicts = scloco.get.clusters(adata)[["n_cells", "verdict", "closest", "borderline"]]
    """
    table = _store.load_audit(adata, key, groupby).table()
    table.insert(0, "group", table.index)
    return table


@shared_docs
def merged_labels(
    adata: AnnData,
    *,
    key: str | None = None,
    groupby: str | None = None,
    keep: Literal["continuous", "distinct"] = "continuous",
    merge_explained: bool = False,
) -> pd.Series:
    """Return each cell's label after the audit's merges, ready for `.obs`.

    A merged group takes the name of its largest cluster. It works on a subset of the audited cells too, but is refused
    once the column has been clustered again.

    Parameters
    ----------
    {result}
    {audit_key}
    keep
        The weakest kind of split to keep. ``"continuous"`` undoes only the cuts through noise; ``"distinct"`` also
        joins clusters that run into each other.
    merge_explained
        Whether to also undo the splits that a covariate accounts for. Read `explained_by` and `split_from` in
        :func:`clusters` first: a split by condition, or between two patients' tumours, may be your result.

    Returns
    -------
    A categorical Series, indexed like `.obs`.

    Examples
    --------
    {example_result}
    >>> adata.obs["merged"] = scloco.get.merged_labels(adata)
    """
    check_choice("keep", keep, ["continuous", "distinct"])
    audit = _store.load_audit(adata, key, groupby)
    if (keep == "continuous" or merge_explained) and not audit.has_verdicts:
        raise ValueError(
            f"The result {audit.key!r} has format 1, which does not tell noise from gradients. "
            f"Run scloco.tl.audit_clusters(adata, {audit.groupby!r})."
        )
    heads = audit.merges("noise_group" if keep == "continuous" else "merge_into", explained=merge_explained)
    _check_same_clusters(audit, heads)

    labels = _store.read_labels(adata, audit.groupby).rename_categories(str)
    new_names = _merged_names(audit.names.origins or {}, heads, audit.names.stored)
    merged = [new_names.get(name, name) for name in labels.categories]
    in_order = [name for name in dict.fromkeys([*labels.categories, *merged]) if name in merged]
    new_codes = np.append(pd.Index(in_order).get_indexer(merged), -1)  # the last serves the cells without a label
    values = pd.Categorical.from_codes(new_codes[labels.codes], in_order)
    return pd.Series(values, index=adata.obs_names, name=f"{audit.groupby}_merged")


def _check_same_clusters(audit: _store.StoredAudit, heads: Array) -> None:
    """Refuse to apply merges to other clusters than those that were audited."""
    column = f".obs[{audit.groupby!r}]"
    cure = f"Run scloco.tl.audit_clusters(adata, {audit.groupby!r}), and call this without a key."
    if audit.names.change is _store.Change.REMOVED:
        raise KeyError(
            f"The audit {audit.key!r} was made on {column}, which is no longer there. "
            "Run scloco.tl.audit_clusters on the column that you have now."
        )
    if audit.names.change is _store.Change.UNKNOWN:
        if (heads != np.arange(len(heads))).any():
            raise ValueError(
                f"The audit {audit.key!r} was made on other cells, by a release that did not record which. "
                f"So it cannot tell whether {column} was clustered again. {cure}"
            )
    elif audit.names.origins is None:
        raise ValueError(f"{column} has other labels than the audit {audit.key!r} was made on. {cure}")


def _merged_names(origins: dict[str, int], heads: Array, stored_names: list[str]) -> dict[str, str]:
    """Name each present cluster after the head of its group, which a subset may have lost."""
    head_names = {position: name for name, position in origins.items()}
    new_names = {}
    for name, position in origins.items():
        head = heads[position]
        if head not in head_names:
            is_taken = stored_names[head] in origins
            head_names[head] = name if is_taken else stored_names[head]
        new_names[name] = head_names[head]
    return new_names


@shared_docs
def resolutions(adata: AnnData, *, key: str = "cluster_audit") -> pd.DataFrame:
    """Sum up the audit of several columns, such as Leiden resolutions, and recommend one.

    The recommended column sets apart the most cells by real gaps, with the fewest other cuts. Its `score` is the
    entropy of its populations, less 1.25 times what cuts through a continuum add to that, and less three times what
    cuts through noise add. A split that a covariate accounts for counts as a cut through a continuum. The score weighs
    cells, so a finer column may still be the better one for a rare type.

    Parameters
    ----------
    {result}
    {key}

    Returns
    -------
    A row for each column, indexed by its name: `n_clusters`; how many are `distinct`, `continuous` and `noise`; how
    many `can_split`, and how many are `explained` by a covariate or as doublets; `n_populations`, `score` and
    `recommended`.

    Examples
    --------
    {example_data}
    >>> scloco.tl.audit_clusters(adata, ["bulk_labels", "louvain"])
    >>> best = scloco.get.resolutions(adata)["recommended"].idxmax()
    """
    return summarise_audits(_store.load_audits(adata, key))


def summarise_audits(audits: list[_store.StoredAudit]) -> pd.DataFrame:
    """Count each audit's verdicts, and score it."""
    if not audits[0].has_verdicts:
        raise ValueError(f"The result {audits[0].key!r} has format 1, and no verdicts. Run scloco.tl.audit_clusters.")
    summary = pd.DataFrame.from_dict({audit.groupby: _summarise(audit) for audit in audits}, orient="index")
    best = summary.sort_values(["score", "n_clusters"], ascending=[False, True]).index[0]
    return summary.assign(recommended=summary.index == best)


def _summarise(audit: _store.StoredAudit) -> dict[str, float]:
    table = audit.table()
    populations = audit.merges("merge_into", explained=True)[audit.columns["cluster"]]

    def entropy_of(groups: Array) -> float:
        return entropy(table["n_cells"].groupby(groups).sum())

    by_gaps = entropy_of(populations)
    without_noise = entropy_of(audit.linked("noise_group"))
    as_given = entropy(table["n_cells"])
    penalties = _PENALTIES if "split_from" in table else _PENALTIES_OF_FORMAT_2
    score = by_gaps - penalties.continuum * (without_noise - by_gaps) - penalties.noise * (as_given - without_noise)

    is_explained = table["explained_by"].notna() | table["mixture_of"].notna()
    return {
        "n_clusters": len(table),
        **{verdict: int((table["verdict"] == verdict).sum()) for verdict in reversed(_store.VERDICTS)},
        "can_split": int(table["can_split"].sum()),
        "explained": int(is_explained.sum()),
        "n_populations": len(set(populations)),
        "score": score,
    }
