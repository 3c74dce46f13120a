"""Writing a ranking of genes for each cluster, in the layout of `rank_genes_groups`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._store.audit import Audited, audit_entries
from scloco._store.cell_columns import CLUSTERS, CONFIDENCE, checksum, column_changes, taken_columns
from scloco._store.changes import Changes
from scloco._store.labels import Labelling, hash_cells
from scloco._store.slots import check_key, is_ours, refuse_to_overwrite, stamped
from scloco._typing import Array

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


@dataclass(frozen=True)
class Result:
    """What a tool hands over for writing. Clusters are named by their positions in the labelling."""

    labelling: Labelling
    groups: Array  #: the clusters that are ranked
    against: Array | None  #: groups x clusters, marking each one's reference; None for the rest
    ranked: RankedTables
    importances: Array  #: genes in the mask x groups
    overall: dict[str, Array]  #: over the genes: their global scores, and the group that each matters most to
    params: dict[str, Any]
    stability: Array  #: of each group
    courses: list[dict[int, float]]  #: each group's stability by the patches spent; empty without patches
    audit: Audited | None = None
    breakdowns: dict[str, Any] = field(default_factory=dict)  #: the leading markers by "conservation" and "batches"
    found: bool = False  #: whether the tool found the labels
    confidence: Array | None = None
    with_pts: bool = False  #: whether to store the fractions for scanpy's filter too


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


def write(adata: AnnData, key: str, result: Result) -> list[str]:
    """Replace whatever an earlier run stored under `key`, and describe the slots written."""
    labelling = result.labelling
    per_cell: dict[str, Any] = {}
    if result.confidence is not None:
        per_cell[CONFIDENCE] = result.confidence
    if result.found:
        per_cell[CLUSTERS] = pd.Categorical.from_codes(labelling.as_given, labelling.names)
    cell_hashes = hash_cells(adata)
    entry = stamped("ranking", _entry(result, cell_hashes, per_cell))

    group_names = [labelling.names[cluster] for cluster in result.groups]
    genes = gene_table(entry["genes"], group_names).reindex(adata.var_names)
    rows = pd.Index(result.ranked.genes).get_indexer(adata.var_names)
    importances = result.importances[rows].astype(np.float32, copy=False)
    importances[rows < 0] = np.nan

    obs, outdated = column_changes(adata, key, per_cell, labelling.column)
    if not result.found:
        obs |= labelling.as_categorical(adata)
    audits = [] if result.audit is None else [result.audit]
    removed = tuple(column for column, values in obs.items() if values is None)
    return Changes(
        uns={key: entry} | audit_entries(adata, audits, cell_hashes, removed) | dict.fromkeys(outdated),
        obs=obs,
        var={key + suffix: genes[column].array for column, suffix in VAR_SUFFIXES.items()},
        varm={key: importances},
    ).apply(adata)


def gene_table(genes: Any, groups: list[Any]) -> pd.DataFrame:
    """Return the global results, indexed by gene. A group that is gone has None for its name."""
    columns = {name: genes[name] for name in [*VAR_SUFFIXES, "group_direction", "round"]}
    columns["group"] = pd.Categorical(np.array([*groups, None], object)[columns["group"]], list(filter(None, groups)))
    return pd.DataFrame(columns, index=pd.Index(genes["name"], name="gene"))


def _entry(result: Result, cell_hashes: Array, per_cell: dict[str, Any]) -> dict[str, Any]:
    tables = result.ranked.records()
    entry: dict[str, Any] = {
        "params": result.params,
        **tables,
        **result.labelling.slots(cell_hashes),
        "groups": result.groups,
        "genes": {"name": result.ranked.genes, **result.overall},
        **result.breakdowns,
    }
    if result.against is not None:
        entry["against"] = result.against
    if any(result.courses):
        entry["convergence"] = _convergence(result.courses, result.stability)
    if per_cell:
        entry["obs_checksums"] = {suffix: checksum(values) for suffix, values in per_cell.items()}
    if result.with_pts:
        entry["pts"] = _by_gene_name(tables["pct_group"], tables["names"])
        entry["pts_rest"] = _by_gene_name(tables["pct_reference"], tables["names"])
    return entry


def _convergence(courses: list[dict[int, float]], stability: Array) -> dict[str, Array]:
    """Groups with runs of their own may have stopped at different numbers of patches."""
    table = pd.DataFrame(courses).T.sort_index()
    return {"n_patches": table.index.to_numpy(int), "course": table.to_numpy(float), "stability": stability}


def _by_gene_name(values: Array, names: Array) -> pd.DataFrame:
    return pd.DataFrame({group: pd.Series(values[group], names[group]) for group in names.dtype.names or ()})
