"""What all kinds of result share: their stamp and their keys."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData

FORMAT_VERSION = 6
#: The tool that makes each kind of result.
TOOLS = {
    "ranking": "cluster_loco",
    "audit": "audit_clusters",
    "gene_sets": "gene_set_loco",
    "panel": "select_panel",
    "tree": "cluster_tree",
}
DEFAULT_KEYS = ("cluster_loco", "cluster_audit", "gene_set_loco", "panel", "cluster_tree")
STAMP = ("format_version", "version", "kind", "sequence", "n_slots")


def is_ours(entry: Any) -> bool:
    """Whether scloco wrote an entry of `.uns`."""
    return isinstance(entry, Mapping) and "format_version" in entry


def kind_of(entry: Any) -> str | None:
    """Name an entry's kind, if it is a result or what `anndata.concat` left of one. scanpy's rankings count too."""
    if is_ours(entry):
        return str(entry.get("kind", "ranking"))
    if not isinstance(entry, Mapping) or not isinstance(entry.get("params"), Mapping):
        return None
    is_ranking = "names" in entry or {"reference", "use_raw"} <= set(entry["params"])
    return "ranking" if is_ranking else None


def columns_of(entry: Mapping[str, Any]) -> list[str]:
    """Name the columns of labels that a result was made on. Only an audit can have several."""
    return list(entry["groupby"]) if "groupby" in entry else [entry["params"]["groupby"]]


def check_key(adata: AnnData, key: str, kind: str) -> None:
    """Refuse a key that cannot be saved, or that holds something other than an earlier result of this kind."""
    if not isinstance(key, str) or not key or "/" in key:
        raise ValueError(f"key_added must be a name without '/', which cannot be saved, not {key!r}.")
    entry = adata.uns.get(key, {})
    is_empty = isinstance(entry, Mapping) and not entry
    if kind_of(entry) != kind and not is_empty:
        refuse_to_overwrite(key, [f".uns[{key!r}]"])


def refuse_to_overwrite(key: str, slots: list[str]) -> None:
    """Refuse a key that would take these slots, if there are any."""
    if slots:
        raise ValueError(
            f"key_added={key!r} would overwrite {', '.join(slots)}. Choose another key, or rename or delete that."
        )


def count_slots(value: Any) -> int:
    """Count the values in an entry, and in all of its parts."""
    if isinstance(value, Mapping):
        return sum(count_slots(part) for part in value.values())
    return int(value is not None)  # not every anndata saves None


def numbered(parts: list[Any]) -> dict[str, Any]:
    """Store a list. The names of columns cannot be its keys, since they may hold a '/'."""
    return {str(number): part for number, part in enumerate(parts)}


def in_order(parts: Mapping[str, Any]) -> list[Any]:
    """Read what `numbered` stored."""
    return [parts[number] for number in sorted(parts, key=int)]
