"""The stored format: the only package that knows slot names. docs/format.md describes it for users."""

from scloco._store.audit import VERDICTS, Audited, write_audits
from scloco._store.labels import Change, Labelling
from scloco._store.loading import in_memory, loaded, obs_column, read_labels
from scloco._store.panel import ChosenPanel, StoredPanel, load_panel, write_panel
from scloco._store.ranking import (
    ConservationTable,
    OverallTable,
    RankedTables,
    Result,
    check_ranking_key,
    clusters_column,
    write,
)
from scloco._store.slots import check_key
from scloco._store.stored_audit import StoredAudit, load_audit, load_audits
from scloco._store.stored_ranking import SIGNIFICANCE, Stored, load

__all__ = [
    "SIGNIFICANCE",
    "VERDICTS",
    "Audited",
    "Change",
    "ChosenPanel",
    "ConservationTable",
    "Labelling",
    "OverallTable",
    "RankedTables",
    "Result",
    "Stored",
    "StoredAudit",
    "StoredPanel",
    "check_key",
    "check_ranking_key",
    "clusters_column",
    "in_memory",
    "load",
    "load_audit",
    "load_audits",
    "load_panel",
    "loaded",
    "obs_column",
    "read_labels",
    "write",
    "write_audits",
    "write_panel",
]
