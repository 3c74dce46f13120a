"""Tables of the cluster audit."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scanpy import logging as logg

from scloco import _store
from scloco._base.docs import shared_docs
from scloco._base.messages import check_choice, first_few, listing
from scloco.inputs.labels import Grouping

_TO_ACT_ON = ["group", "n_cells", "verdict", "borderline", "closest", "merged_as", "explained_by", "split_from"]
_TO_ACT_ON += ["low_quality", "genes_per_cell", "mito_share", "mixture_of", "can_split", "mostly_from", "replication"]


@shared_docs
def clusters(adata: AnnData, *, key: str | None = None, groupby: str | None = None, full: bool = False) -> pd.DataFrame:
    """Return the cluster audit, with a row for each cluster, indexed by its name.

    Parameters
    ----------
    {result}
    {audit_key}
    full
        Whether to add the populations and the evidence, which :doc:`/clusters` describes.

    Returns
    -------
    `group`, `n_cells`
        The cluster and its size.
    `verdict`, `closest`
        Its verdict against the cluster that it is hardest to tell from, and that cluster. ``"distinct"``: a gap
        separates them. ``"continuous"``: they really differ, but run into each other. ``"noise"``: nothing
        reproducible tells them apart.
    `borderline`
        Whether it is a close call between noise, which should be merged, and a real difference.
    `merged_as`
        The label that :func:`merged_labels` gives its cells.
    `explained_by`, `split_from`
        The covariate that its split from a similar cluster follows, if there is one. If the two are one type by their
        own genes, they are twins, and `split_from` names the other. If that is missing, the cluster is only confounded
        with the covariate, which is no reason to merge.
    `low_quality`
        Whether it looks like damaged cells or empty droplets. Look at it, and remove it.
    `genes_per_cell`, `mito_share`
        The medians of its cells' numbers of genes, and of the mitochondrial share of their transcripts. The second is
        missing if no gene's name begins with "MT-", in any case of letters. Scaled values give neither.
    `mixture_of`
        The two clusters whose doublets it looks like, if it does.
    `can_split`
        Whether there is a gap inside it.
    `mostly_from`
        With `batch_key`: the batch that brings most of its cells, far beyond that batch's share of the data.
    `replication`
        With `batch_key`: the AUROC with which it is told from `closest` in a batch that the classifier did not see.
        It is missing if it would rest on a few stray cells.

    Examples
    --------
    {example_result}
    >>> verdicts = scloco.get.clusters(adata)[["n_cells", "verdict", "closest", "borderline"]]
    """
    audit = _store.load_audit(adata, key, groupby).checked()
    table = audit.table().assign(group=audit.clusters)
    to_act_on = table.filter(_TO_ACT_ON)
    if not full:
        return to_act_on
    stability = _store.stability_of(adata, key, audit.groupby).rename("stability")
    return to_act_on.join(table.drop(columns=to_act_on.columns)).join(stability)


@shared_docs
def merged_labels(
    adata: AnnData,
    *,
    key: str | None = None,
    groupby: str | None = None,
    keep: Literal["continuous", "distinct"] = "continuous",
    merge_explained: bool = False,
    merge_borderline: bool = False,
) -> pd.Series:
    """Return each cell's label after the audit's merges, ready for `.obs`.

    By default it undoes only the cuts that are surely through noise, and leaves a cluster alone if its verdict is
    borderline, if it is low quality or doublets, or if it has a gap inside. A merged group takes the name of its
    largest cluster. It works on a subset of the audited cells too, but is refused once the column has been
    clustered again.

    Parameters
    ----------
    {result}
    {audit_key}
    keep
        The weakest kind of split to keep. ``"distinct"`` joins each population, of clusters that run into each other.
    merge_explained
        Whether to also join twins, which are one type that a covariate split. Read `explained_by` and `split_from` in
        :func:`clusters` first: a split by condition may be your result.
    merge_borderline
        Whether to undo every cut whose verdict is noise, sure or not. That can lose a real subtype.

    Returns
    -------
    A categorical Series, indexed like `.obs`.

    Examples
    --------
    {example_result}
    >>> adata.obs["merged"] = scloco.get.merged_labels(adata)
    """
    check_choice("keep", keep, ["continuous", "distinct"])
    audit = _store.load_audit(adata, key, groupby).checked(may_lack_clusters=True)
    cells = audit.names.of_cells(adata, "The audit", "audit_clusters")
    table = audit.table().set_axis(audit.columns["cluster"])
    if keep == "continuous":
        _require_verdicts(audit)
    link = "merge_into" if keep == "distinct" else "noise_group" if merge_borderline else "merged_as"

    present = pd.DataFrame({"name": audit.names.current, "group": audit.merges(link, explained=merge_explained)})
    present = present.dropna().join(table[["n_cells", "low_quality", "mixture_of", "can_split"]])
    present["is_head"] = present.index.isin(audit.columns[link])
    largest_first = present.sort_values(["n_cells", "is_head"], ascending=False, kind="stable")
    present["merged"] = largest_first.groupby("group")["name"].transform("first")
    _log_merges(present)

    todays_order = Grouping.of(adata, audit.groupby).names
    heads = set(present["merged"])
    categories = [name for name in todays_order if name in heads]
    codes = pd.Series(pd.Index(categories).get_indexer(present["merged"]), present.index).reindex(cells, fill_value=-1)
    return pd.Series(pd.Categorical.from_codes(codes, categories), adata.obs_names, name=f"{audit.groupby}_merged")


def _require_verdicts(audit: _store.StoredAudit) -> None:
    if (audit.columns["verdict"] < 0).any():
        raise ValueError(
            "The audit does not tell noise from gradients, so some clusters have no verdict. "
            f"Run scloco.tl.audit_clusters(adata, {audit.groupby!r})."
        )


def _log_merges(present: pd.DataFrame) -> None:
    merged = present[present["merged"].duplicated(keep=False)]
    groups = [f"{listing(rows['name'])} as {name!r}" for name, rows in merged.groupby("merged", sort=False)]
    logg.info(f"merged {first_few(groups) or 'nothing'}")
    is_flagged = merged["mixture_of"].notna() | merged[["low_quality", "can_split"]].eq(True).any(axis=1)
    if is_flagged.any():
        logg.warning(f"merged {listing(merged['name'][is_flagged])}, flagged for doublets, low quality or a gap.")


@shared_docs
def resolutions(adata: AnnData, *, key: str = "cluster_audit") -> pd.DataFrame:
    """Count the verdicts and the flags of several audited columns, such as Leiden resolutions.

    It recommends none of them.

    Parameters
    ----------
    {result}
    {key}

    Returns
    -------
    A row for each column, indexed by its name: `n_clusters`; how many are `distinct`, `continuous` and `noise`; how
    many `can_split`, and how many are `explained` by a covariate, doublets or low quality; and `n_populations`.

    Examples
    --------
    {example_data}
    >>> scloco.tl.audit_clusters(adata, ["bulk_labels", "louvain"])
    >>> counts = scloco.get.resolutions(adata)
    """
    rows = {audit.groupby: _count(audit.checked()) for audit in _store.load_audits(adata, key)}
    return pd.DataFrame.from_dict(rows, orient="index")


def _count(audit: _store.StoredAudit) -> dict[str, int]:
    _require_verdicts(audit)
    table = audit.table()
    is_explained = table["explained_by"].notna() | table["mixture_of"].notna() | table["low_quality"]
    return {
        "n_clusters": len(table),
        **{verdict: np.count_nonzero(table["verdict"] == verdict) for verdict in reversed(_store.VERDICTS)},
        "can_split": np.count_nonzero(table["can_split"]),
        "explained": np.count_nonzero(is_explained),
        "n_populations": table["merge_into"].nunique(),
    }
