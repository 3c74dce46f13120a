"""The stored format: the only package that knows slot names. docs/format.md describes it for users."""

from scloco._store.audit import VERDICTS, Audited, write_audits
from scloco._store.gene_sets import MeasuredSets, StoredSets, gene_set_keys, load_gene_sets, write_gene_sets
from scloco._store.labels import Labelling
from scloco._store.loading import in_memory, loaded, obs_column, read_labels
from scloco._store.panel import ChosenPanel, StoredPanel, load_panel, write_panel
from scloco._store.ranking import RankedTables, Result, check_ranking_key, clusters_column, write
from scloco._store.slots import check_key
from scloco._store.stored_audit import StoredAudit, audit_params, load_audit, load_audits
from scloco._store.stored_ranking import Stored, load, stability_of
from scloco._store.stored_tree import StoredTree, in_tree_order, load_tree, tree_of
from scloco._store.tree import FoundTree, write_tree

__all__ = [
    "VERDICTS",
    "Audited",
    "ChosenPanel",
    "FoundTree",
    "Labelling",
    "MeasuredSets",
    "RankedTables",
    "Result",
    "Stored",
    "StoredAudit",
    "StoredPanel",
    "StoredSets",
    "StoredTree",
    "audit_params",
    "check_key",
    "check_ranking_key",
    "clusters_column",
    "gene_set_keys",
    "in_memory",
    "in_tree_order",
    "load",
    "load_audit",
    "load_audits",
    "load_gene_sets",
    "load_panel",
    "load_tree",
    "loaded",
    "obs_column",
    "read_labels",
    "stability_of",
    "tree_of",
    "write",
    "write_audits",
    "write_gene_sets",
    "write_panel",
    "write_tree",
]
