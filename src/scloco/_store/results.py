"""Finding results in `.uns`. Whatever their format, they come out in today's."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData

from scloco._base.messages import listing, refuse_mudata
from scloco._store import migration
from scloco._store.slots import DEFAULT_KEYS, FORMAT_VERSION, TOOLS, is_ours, kind_of
from scloco.inputs.loading import loaded


def keys_of(adata: AnnData, *kinds: str) -> list[str]:
    """List the keys of scloco's results of some kinds, whole or not."""
    refuse_mudata(adata)
    return [key for key, entry in adata.uns.items() if is_ours(entry) and kind_of(entry) in kinds]


def readable_keys(adata: AnnData, kind: str) -> list[str]:
    """List the whole results of a kind that this release can read: the default key first, and then by name."""
    keys = [key for key in keys_of(adata, kind) if adata.uns[key]["format_version"] <= FORMAT_VERSION]
    whole = [key for key in keys if migration.is_whole(adata.uns[key])]
    return sorted(whole, key=lambda key: (key not in DEFAULT_KEYS, key))


def keys_on(adata: AnnData, groupby: str, kind: str) -> list[str]:
    """List those of them that were made on a column."""
    return [key for key in readable_keys(adata, kind) if adata.uns[key]["params"]["groupby"] == groupby]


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
