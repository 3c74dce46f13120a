"""Writing a ranking of genes for each cluster, in the layout of `rank_genes_groups`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._store.audit import Audited
from scloco._store.cell_columns import CLUSTERS, CONFIDENCE, checksum, column_changes, taken_columns
from scloco._store.changes import Changes
from scloco._store.labels import Labelling, hash_cells, records
from scloco._store.slots import check_key, kind_of, refuse_to_overwrite, stamped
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
    "highest_in": ("highest_in", np.int16),
}
VAR_SUFFIXES = {
    "importance": "",
    "se": "_se",
    "rank": "_rank",
    "group": "_group",
    "group_importance": "_group_importance",
}


class RankedTables:
    """Takes each group's columns in rank order, in the types that are stored."""

    def __init__(self, groups: list[str], n_genes: int) -> None:
        self._groups = groups
        self._tables = {column: np.empty((len(groups), n_genes), dtype) for column, (_, dtype) in RANKED.items()}

    def put(self, position: int, columns: dict[str, Array]) -> None:
        """Fill in one group."""
        for column, table in self._tables.items():
            table[position] = columns[column]

    def records(self) -> dict[str, Array]:
        """Hand the arrays over by their stored names, freeing each table as it goes."""
        return {
            name: records(self._tables.pop(column).T, self._groups, dtype) for column, (name, dtype) in RANKED.items()
        }


@dataclass(frozen=True)
class Result:
    """What a tool hands over for writing. Clusters are named by their positions in the labelling."""

    labelling: Labelling
    groups: Array  #: the clusters that are ranked
    against: Array | None  #: groups x clusters, marking each one's reference; None for the rest
    ranked: RankedTables
    genes: pd.Index  #: those in the mask, which the next two follow
    importances: Array  #: genes x groups
    by_gene: dict[str, Array]
    params: dict[str, Any]
    convergence: dict[str, Array] = field(default_factory=dict)  #: stability, and its course over the patches
    audit: Audited | None = None
    conservation: dict[str, Array] = field(default_factory=dict)
    found: bool = False  #: whether the tool found the labels
    confidence: Array | None = None
    with_pts: bool = False  #: whether to store the fractions for scanpy's filter too


def clusters_column(key: str) -> str:
    """Name the column of `.obs` that takes labels found by a tool."""
    return key + CLUSTERS


def check_ranking_key(adata: AnnData, key: str, *, labels: bool, confidence: bool) -> None:
    """Refuse a key that would overwrite something other than an earlier result."""
    check_key(adata, key, "ranking")
    taken = taken_columns(adata, key, [CLUSTERS] * labels + [CONFIDENCE] * confidence)
    var = [f".var[{key + suffix!r}]" for suffix in VAR_SUFFIXES.values() if key + suffix in adata.var]
    # Concatenating drops a result's .uns but keeps its columns of .var, so a full set of those is ours too.
    ours = key == DEFAULT_KEY or len(var) == len(VAR_SUFFIXES)
    if not ours and not (kind_of(adata.uns.get(key)) and "format_version" in adata.uns[key]):
        taken = var + [f".varm[{key!r}]"] * (key in adata.varm) + taken
    refuse_to_overwrite(key, taken)


def write(adata: AnnData, key: str, result: Result) -> list[str]:
    """Replace whatever an earlier run stored under `key`, and describe the slots written."""
    labelling = result.labelling
    per_cell: dict[str, Any] = {} if result.confidence is None else {CONFIDENCE: result.confidence}
    if result.found:
        per_cell[CLUSTERS] = pd.Categorical.from_codes(labelling.labels, labelling.names)
    tables = result.ranked.records()
    cell_hashes = hash_cells(adata)
    entry = {
        "params": result.params,
        **tables,
        "cell_hashes": cell_hashes,
        **labelling.slots(cell_hashes),
        "groups": result.groups,
        "against": result.against,
        "genes": {"name": result.genes.to_numpy(object), **result.by_gene},
        "convergence": result.convergence or None,
        "clusters": None if result.audit is None else result.audit.columns,
        "conservation": result.conservation or None,
        "obs_checksums": {suffix: checksum(values) for suffix, values in per_cell.items()} or None,
    }
    if result.with_pts:
        entry |= {
            name: _by_gene_name(tables, column)
            for name, column in (("pts", "pct_group"), ("pts_rest", "pct_reference"))
        }
    entry = stamped(adata, "ranking", {name: value for name, value in entry.items() if value is not None})

    genes = gene_table(entry["genes"], [labelling.names[k] for k in result.groups]).reindex(adata.var_names)
    rows = result.genes.get_indexer(adata.var_names)
    importances = result.importances[rows].astype(np.float32, copy=False)
    importances[rows < 0] = np.nan
    obs, outdated = column_changes(adata, key, per_cell, labelling.column)
    return Changes(
        uns={key: entry} | dict.fromkeys(outdated),
        obs=obs if result.found else obs | labelling.as_categorical(adata),
        var={key + suffix: genes[column].array for column, suffix in VAR_SUFFIXES.items()},
        varm={key: importances},
    ).apply(adata)


def gene_table(genes: Any, groups: list[str]) -> pd.DataFrame:
    """Return the global results, indexed by gene."""
    columns = {name: genes[name] for name in [*VAR_SUFFIXES, "group_direction", "round"]}
    columns["group"] = pd.Categorical.from_codes(columns["group"], groups)
    return pd.DataFrame(columns, index=pd.Index(genes["name"], name="gene"))


def _by_gene_name(tables: dict[str, Array], stored: str) -> pd.DataFrame:
    names = tables["names"]
    return pd.DataFrame({group: pd.Series(tables[stored][group], names[group]) for group in names.dtype.names or ()})
