"""What all kinds of result share: finding an entry of `.uns`, and writing all of a result or none."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

from anndata import AnnData

from scloco._messages import listing
from scloco._store.labels import in_memory

FORMAT_VERSION = 2
#: The tool that makes each kind of result.
TOOLS = {"ranking": "cluster_loco", "audit": "audit_clusters", "panel": "select_panel"}


def kind_of(entry: Any) -> str | None:
    """Name an entry's kind, if it is a result or what `anndata.concat` left of one. scanpy's rankings count too."""
    if not isinstance(entry, Mapping):
        return None
    if "format_version" in entry:
        return str(entry.get("kind", "ranking"))
    params = entry.get("params")
    ranks = isinstance(params, Mapping) and ("names" in entry or {"reference", "use_raw"} <= set(params))
    return "ranking" if ranks else None


def check_key(adata: AnnData, key: str, kind: str) -> None:
    """Refuse a key that cannot be saved, or that holds something other than an earlier result of this kind."""
    if not isinstance(key, str) or not key or "/" in key:
        raise ValueError(f"key_added must be a name without '/', which cannot be saved, not {key!r}.")
    entry = adata.uns.get(key, {})
    if kind_of(entry) != kind and not (isinstance(entry, Mapping) and not entry):
        refuse_to_overwrite(key, [f".uns[{key!r}]"])


def refuse_to_overwrite(key: str, slots: list[str]) -> None:
    """Refuse a key that would take these slots, if there are any."""
    if slots:
        raise ValueError(
            f"key_added={key!r} would overwrite {', '.join(slots)}. Choose another key, or rename or delete that."
        )


def stamped(kind: str, entry: dict[str, Any]) -> dict[str, Any]:
    """Add what marks an entry as a whole result."""
    stamp = {"format_version": FORMAT_VERSION, "version": version("scloco"), "kind": kind}
    return {**stamp, **entry, "n_slots": sum(1 for _ in _leaves(entry))}


def find(adata: AnnData, key: str, *kinds: str) -> Mapping[str, Any]:
    """Return one of scloco's results, or say why there is none to read."""
    ours = {name: entry for name, entry in adata.uns.items() if kind_of(entry) in kinds and "format_version" in entry}
    if key not in ours:
        raise KeyError(
            f"No scloco {kinds[0]} {key!r} in .uns (there: {listing(ours)}). Choose one with key=, or make it with "
            f"scloco.tl.{TOOLS[kinds[0]]}(adata, groupby, key_added={key!r})."
        )
    entry = ours[key]
    if (found := entry["format_version"]) > FORMAT_VERSION:
        raise ValueError(
            f"The result {key!r} has format {found}, and this scloco reads up to {FORMAT_VERSION}. Upgrade it."
        )
    body = {
        name: value for name, value in entry.items() if name not in ("format_version", "version", "kind", "n_slots")
    }
    whole = {"names", "importances"} <= set(entry) if found == 1 else len([*_leaves(body)]) >= entry.get("n_slots", 1e9)
    if not whole:
        raise ValueError(
            f"Only parts of the result {key!r} are left, as after anndata.concat of samples that each had one. "
            f"Run scloco.tl.{TOOLS[kind_of(entry) or kinds[0]]} again."
        )
    return entry


def _leaves(entry: Mapping[str, Any]) -> Iterator[Any]:
    for value in entry.values():
        if isinstance(value, Mapping):
            yield from _leaves(value)
        elif value is not None:  # which not every anndata saves
            yield value


@dataclass(frozen=True)
class Changes:
    """New values by name, for each part of an AnnData. None deletes."""

    uns: dict[str, Any]
    obs: dict[str, Any] = field(default_factory=dict)
    var: dict[str, Any] = field(default_factory=dict)
    varm: dict[str, Any] = field(default_factory=dict)

    def apply(self, adata: AnnData) -> list[str]:
        """Make all of the changes or, if one fails, none. Returns the slots written."""
        tables = {
            part: _changed(in_memory(getattr(adata, part)).copy(deep=False), getattr(self, part))
            for part in ("obs", "var")
            if getattr(self, part)
        }
        if adata.is_view:
            adata.uns[next(iter(self.uns))] = adata.uns.get(next(iter(self.uns)), {})  # anndata copies, and says so
        before = {"uns": dict(adata.uns), "varm": dict(adata.varm), **{part: getattr(adata, part) for part in tables}}
        try:
            _changed(adata.uns, self.uns)
            _changed(adata.varm, self.varm)
            for part, table in tables.items():
                setattr(adata, part, table)
        except BaseException:
            for part, value in before.items():
                setattr(adata, part, value)
            raise
        return [f".{part}[{name!r}]" for part, new in vars(self).items() for name in new if new[name] is not None]


def _changed(slots: Any, changes: dict[str, Any]) -> Any:
    for name, value in changes.items():
        if value is not None:
            slots[name] = value
        elif name in slots:
            del slots[name]
    return slots
