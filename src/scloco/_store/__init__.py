"""The stored format: the only package that knows slot names. docs/format.md describes it for users."""

from scloco._store.audit import VERDICTS, StoredAudit, load_audit, load_audits, write_audits
from scloco._store.gene_sets import StoredSets, gene_set_keys, gene_set_slots, load_gene_sets, write_gene_sets
from scloco._store.labels import cluster_ids
from scloco._store.panel import StoredPanel, load_panel, write_panel
from scloco._store.ranking import RankedTables, check_ranking_key, clusters_column, write_ranking
from scloco._store.results import find
from scloco._store.slots import check_key, kind_of
from scloco._store.stored_ranking import Stored, load, stability_of
from scloco._store.tree import StoredTree, in_tree_order, load_tree, tree_of, write_tree

__all__ = [
    "VERDICTS",
    "RankedTables",
    "Stored",
    "StoredAudit",
    "StoredPanel",
    "StoredSets",
    "StoredTree",
    "check_key",
    "check_ranking_key",
    "cluster_ids",
    "clusters_column",
    "find",
    "gene_set_keys",
    "gene_set_slots",
    "in_tree_order",
    "kind_of",
    "load",
    "load_audit",
    "load_audits",
    "load_gene_sets",
    "load_panel",
    "load_tree",
    "stability_of",
    "tree_of",
    "write_audits",
    "write_gene_sets",
    "write_panel",
    "write_ranking",
    "write_tree",
]
