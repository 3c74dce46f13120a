"""Writing a ranking of genes for each cluster, in the layout of `rank_genes_groups`."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._base.types import Array
from scloco._store.audit import result_slots
from scloco._store.cell_columns import CLUSTERS, CONFIDENCE, checksum, column_changes, taken_columns
from scloco._store.saving import save
from scloco._store.slots import check_key, is_ours, refuse_to_overwrite
from scloco.inputs.selection import Selection

DEFAULT_KEY = "cluster_loco"
#: Column of the long table -> stored name and type. Each is a structured array in rank order, as scanpy's are.
RANKED: dict[str, tuple[str, Any]] = {
    "gene": ("names", object),
    "importance": ("importances", np.float32),
    "se": ("se", np.float32),
    "patch_se": ("patch_se", np.float32),
    "direction": ("direction", np.int8),
    "logfoldchange": ("logfoldchanges", np.float32),
    "pct_group": ("pct_group", np.float32),
    "pct_reference": ("pct_reference", np.float32),
    "pval": ("pvals", np.float64),
    "pval_adj": ("pvals_adj", np.float64),
    "score": ("scores", np.float32),
    "leading": ("leading", np.bool_),
    "marker": ("marker", np.bool_),
    "why_not": ("why_not", np.int8),
    "highest_in": ("highest_in", np.int16),
}
#: Further columns of a result with batches.
RANKED_BY_BATCH: dict[str, tuple[str, Any]] = {
    "n_batches": ("n_batches", np.int32),
    "batches_agreeing": ("batches_agreeing", np.int32),
}
VAR_SUFFIXES = {
    "importance": "",
    "se": "_se",
    "rank": "_rank",
    "group": "_group",
    "group_importance": "_group_importance",
}


class RankedTables:
    """Takes each group's genes in rank order, in the types that are stored."""

    def __init__(self, groups: list[str], genes: pd.Index, *, by_batch: bool) -> None:
        self.genes = genes.to_numpy(object)
        self._groups = groups
        self._slots = RANKED | RANKED_BY_BATCH if by_batch else RANKED
        shape = (len(groups), len(genes))
        self._tables = {column: np.empty(shape, dtype) for column, (_, dtype) in self._slots.items()}

    def put(self, position: int, ranking: Any) -> None:
        """Fill in one group from a `markers.Ranking`."""
        for column, table in self._tables.items():
            table[position] = self.genes[ranking.gene] if column == "gene" else getattr(ranking, column)

    def records(self) -> dict[str, Array]:
        """Hand the arrays over by their stored names, freeing each table as it goes."""
        stored = {}
        for column, (name, dtype) in self._slots.items():
            stored[name] = _records(self._tables.pop(column).T, self._groups, dtype)
        return stored


def _records(table: Array, fields: list[str], dtype: Any) -> Array:
    """Give each column of a table a cluster's name, as scanpy does."""
    layout = [(name, dtype) for name in fields]
    if dtype is object:
        return np.rec.fromarrays(list(table.T), dtype=layout)
    rows = np.ascontiguousarray(table, dtype).view(layout)
    return rows[:, 0].view(np.recarray)


def clusters_column(key: str) -> str:
    """Name the column of `.obs` that takes labels found by a tool."""
    return key + CLUSTERS


def check_ranking_key(adata: AnnData, key: str, *, labels: bool, confidence: bool) -> None:
    """Refuse a key that would overwrite something other than an earlier result."""
    check_key(adata, key, "ranking")
    taken = []
    in_var = [key + suffix for suffix in VAR_SUFFIXES.values() if key + suffix in adata.var]
    # Concatenating drops a result's .uns but keeps its columns of .var, so a full set of those is ours too.
    was_ours = key == DEFAULT_KEY or is_ours(adata.uns.get(key)) or len(in_var) == len(VAR_SUFFIXES)
    if not was_ours:
        taken += [f".var[{column!r}]" for column in in_var]
        if key in adata.varm:
            taken.append(f".varm[{key!r}]")
    suffixes = [suffix for suffix, is_written in ((CLUSTERS, labels), (CONFIDENCE, confidence)) if is_written]
    refuse_to_overwrite(key, taken + taken_columns(adata, key, suffixes))


def selection_slots(selection: Selection) -> dict[str, Array]:
    """Return the groups and, unless that is the rest, what each was told from."""
    return {"groups": selection.reported} | ({} if selection.keyword == "rest" else {"against": selection.against})


def write_ranking(
    adata: AnnData,
    key: str,
    selection: Selection,
    params: dict[str, Any],
    findings: Any,
    tables: RankedTables,
    *,
    found_labels: bool,
    with_pts: bool,
    audit: Any = None,
    breakdowns: dict[str, Any] | None = None,
    confidence: Array | None = None,
) -> None:
    """Replace whatever an earlier run stored under `key` by some `markers.Findings` and their tables."""
    clusters = selection.clusters
    per_cell: dict[str, Any] = {} if confidence is None else {CONFIDENCE: confidence}
    if found_labels:
        per_cell[CLUSTERS] = pd.Categorical.from_codes(clusters.labels, clusters.names)
    entry = {
        **result_slots(adata, clusters, params | selection.params, audit),
        **selection_slots(selection),
        **tables.records(),
        **(breakdowns or {}),
        "genes": {"name": tables.genes, **findings.by_gene()},
    }
    if any(scores.course for scores in findings.by_contrast):
        entry["convergence"] = _convergence(findings.by_contrast)
    if params.get("batch_key") is not None:
        entry["tests"] = np.array([scores.test for scores in findings.by_contrast], object)
        entry["shares_batches"] = np.array([scores.shares_batches for scores in findings.by_contrast])
    if per_cell:
        entry["obs_checksums"] = {suffix: checksum(values) for suffix, values in per_cell.items()}
    if with_pts:
        entry["pts"] = _by_gene_name(entry["pct_group"], entry["names"])
        entry["pts_rest"] = _by_gene_name(entry["pct_reference"], entry["names"])

    genes = gene_table(entry["genes"], selection.names).reindex(adata.var_names)
    var = {key + suffix: genes[column].array for column, suffix in VAR_SUFFIXES.items()}
    rows = pd.Index(tables.genes).get_indexer(adata.var_names)
    importances = findings.importances()[rows].astype(np.float32, copy=False)
    importances[rows < 0] = np.nan
    obs, outdated = column_changes(adata, key, per_cell, clusters.column)
    columns = [] if found_labels else [clusters.column]
    save(adata, key, "ranking", entry, columns, uns=dict.fromkeys(outdated), obs=obs, var=var, varm={key: importances})


def gene_table(genes: Any, groups: list[Any]) -> pd.DataFrame:
    """Return the global results, indexed by gene. A group that is gone has None for its name."""
    columns = {name: genes[name] for name in [*VAR_SUFFIXES, "group_direction", "round"]}
    columns["group"] = pd.Categorical(np.array([*groups, None], object)[columns["group"]], list(filter(None, groups)))
    return pd.DataFrame(columns, index=pd.Index(genes["name"], name="gene"))


def _convergence(by_contrast: list[Any]) -> dict[str, Array]:
    """Groups with runs of their own may have stopped at different numbers of patches."""
    table = pd.DataFrame([scores.course for scores in by_contrast]).T.sort_index()
    stability = np.array([scores.stability for scores in by_contrast])
    return {"n_patches": table.index.to_numpy(int), "course": table.to_numpy(float), "stability": stability}


def _by_gene_name(values: Array, names: Array) -> pd.DataFrame:
    return pd.DataFrame({group: pd.Series(values[group], names[group]) for group in names.dtype.names or ()})
