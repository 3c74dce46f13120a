"""What all kinds of result share: their stamp, their keys, and finding them in `.uns`."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from anndata import AnnData

from scloco._messages import listing, refuse_mudata
from scloco._store.loading import loaded

FORMAT_VERSION = 3
#: The tool that makes each kind of result.
TOOLS = {"ranking": "cluster_loco", "audit": "audit_clusters", "panel": "select_panel", "tree": "cluster_tree"}
_STAMP = ("format_version", "version", "kind", "sequence", "n_slots")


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


def sequence_of(entry: Mapping[str, Any]) -> int:
    """Return a number that is higher for a later result. Formats 1 and 2 have none, and count as earliest."""
    return int(entry.get("sequence", 0))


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


def stamped(adata: AnnData, kind: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Add what marks an entry as a whole result, and as the newest in `adata`."""
    earlier = [sequence_of(other) for other in adata.uns.values() if is_ours(other)]
    return {
        "format_version": FORMAT_VERSION,
        "version": version("scloco"),
        "kind": kind,
        "sequence": max(earlier, default=0) + 1,
        **entry,
        "n_slots": _count_slots(entry),
    }


def results_of(adata: AnnData, *kinds: str) -> dict[str, Mapping[str, Any]]:
    """Return scloco's entries of some kinds by key, unchecked."""
    refuse_mudata(adata)
    return {key: entry for key, entry in adata.uns.items() if is_ours(entry) and kind_of(entry) in kinds}


def is_whole(entry: Mapping[str, Any]) -> bool:
    """Whether a result has everything that was written, as it may not after `anndata.concat`."""
    if entry["format_version"] == 1:
        return "names" in entry and "importances" in entry
    body = {name: value for name, value in entry.items() if name not in _STAMP}
    return "n_slots" in entry and _count_slots(body) >= entry["n_slots"]


def find(adata: AnnData, key: str, *kinds: str) -> Mapping[str, Any]:
    """Load one of scloco's results, or say why there is none to read."""
    results = results_of(adata, *kinds)
    if key not in results:
        raise KeyError(
            f"No scloco {kinds[0]} {key!r} in .uns (there: {listing(results)}). Choose one with key=, or make it with "
            f"scloco.tl.{TOOLS[kinds[0]]}(adata, groupby, key_added={key!r})."
        )
    entry = results[key]
    if entry["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"The result {key!r} has format {entry['format_version']}, and this scloco reads up to {FORMAT_VERSION}. "
            "Upgrade it."
        )
    if not is_whole(entry):
        tool = TOOLS[kind_of(entry) or kinds[0]]
        raise ValueError(
            f"Only parts of the result {key!r} are left, as after anndata.concat of samples that each had one. "
            f"Run scloco.tl.{tool} again."
        )
    return loaded(entry)


def _count_slots(value: Any) -> int:
    if isinstance(value, Mapping):
        return sum(_count_slots(part) for part in value.values())
    return int(value is not None)  # not every anndata saves None
