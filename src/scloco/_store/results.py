"""Finding results in `.uns`. Whatever their format, they come out in today's."""

from collections.abc import Mapping, Sequence
from typing import Any

from anndata import AnnData

from scloco._messages import listing, refuse_mudata
from scloco._store import migration
from scloco._store.loading import loaded
from scloco._store.slots import AUDITS, FORMAT_VERSION, TOOLS, in_order, is_ours, kind_of


def keys_of(adata: AnnData, *kinds: str) -> list[str]:
    """List the keys of scloco's results of some kinds, whole or not."""
    refuse_mudata(adata)
    return [key for key, entry in adata.uns.items() if is_ours(entry) and kind_of(entry) in kinds]


def is_readable(adata: AnnData, key: str) -> bool:
    """Whether a key holds a whole result that this release can read."""
    entry = adata.uns.get(key)
    return is_ours(entry) and entry["format_version"] <= FORMAT_VERSION and migration.is_whole(entry)


def keys_on(adata: AnnData, groupby: str, kind: str, *, first: Sequence[str | None]) -> list[str]:
    """List the readable results of a kind that were made on a column, starting with the keys in `first`."""
    keys = [key for key in keys_of(adata, kind) if is_readable(adata, key)]
    of_column = [key for key in keys if adata.uns[key]["params"]["groupby"] == groupby]
    return sorted(of_column, key=lambda key: [key != preferred for preferred in first])


def find(adata: AnnData, key: str, *kinds: str) -> Mapping[str, Any]:
    """Load one of scloco's results, or say why there is none to read."""
    keys = keys_of(adata, *kinds)
    if key not in keys:
        arguments = ", gene_sets" if kinds[0] == "gene_sets" else ""
        raise KeyError(
            f"No scloco {kinds[0]} {key!r} in .uns (there: {listing(keys)}). Choose one with key=, or make it with "
            f"scloco.tl.{TOOLS[kinds[0]]}(adata, groupby{arguments}, key_added={key!r})."
        )
    entry = adata.uns[key]
    if entry["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"The result {key!r} has format {entry['format_version']}, and this scloco reads up to {FORMAT_VERSION}. "
            "Upgrade it."
        )
    if not migration.is_whole(entry):
        raise ValueError(
            f"Only parts of the result {key!r} are left, as after anndata.concat of samples that each had one. "
            f"Run scloco.tl.{TOOLS[kind_of(entry) or kinds[0]]} again."
        )
    return migration.up_to_date(adata, loaded(entry))


def find_audits(adata: AnnData) -> tuple[dict[str, Mapping[str, Any]], str | None]:
    """Return the audit of each column, and the column that a tool was last given alone."""
    if AUDITS in keys_of(adata, "audits") and migration.is_whole(adata.uns[AUDITS]):
        entry = find(adata, AUDITS, "audits")
    else:
        keys = [key for key in keys_of(adata, "ranking", "audit", "tree") if is_readable(adata, key)]
        entry = migration.gather_audits(adata, keys)
    by_column = {audit["params"]["groupby"]: audit for audit in in_order(entry["audits"])}
    return by_column, entry.get("latest")
