"""Writing all of a result to an AnnData, or none of it."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from anndata import AnnData
from scanpy import logging as logg

from scloco._store.slots import FORMAT_VERSION, count_slots, is_ours
from scloco.inputs.loading import holds_strings, in_memory, obs_column, read_labels


def save(
    adata: AnnData, key: str, kind: str, entry: dict[str, Any], columns: Sequence[str], **others: dict[str, Any]
) -> None:
    """Put an entry under its key, and make the `columns` of labels categorical, as scanpy's plots need them.

    `others` are further values by name for `uns`, `obs`, `var` or `varm`. None deletes.
    """
    # The only trace of earlier calls: getters without a key show the column of the last.
    sequence = max((each.get("sequence", 0) for each in adata.uns.values() if is_ours(each)), default=0) + 1
    stamp = {"format_version": FORMAT_VERSION, "version": version("scloco"), "kind": kind, "sequence": sequence}
    stamped = stamp | entry | {"n_slots": count_slots(entry)}
    of_strings = [column for column in columns if holds_strings(obs_column(adata, column))]
    changes = others | {
        "uns": {key: stamped} | others.get("uns", {}),
        "obs": {column: read_labels(adata, column) for column in of_strings} | others.get("obs", {}),
    }
    if adata.is_view:
        # On the first write, anndata turns the view into a copy and says so.
        adata.uns[key] = adata.uns.get(key, {})
    _apply(adata, changes)

    written = []
    for part, values in changes.items():
        written += [f".{part}[{name!r}]" for name, value in values.items() if value is not None]
    logg.info(f"    added {', '.join(written)}")


def _apply(adata: AnnData, changes: dict[str, dict[str, Any]]) -> None:
    """Make all of the changes or, if one fails, none."""
    new_tables = {}
    for part in ("obs", "var"):
        if changes.get(part):
            new_tables[part] = in_memory(getattr(adata, part)).copy(deep=False)
            _update(new_tables[part], changes[part])

    before = {"uns": dict(adata.uns), "varm": dict(adata.varm)}
    before |= {part: getattr(adata, part) for part in new_tables}
    try:
        _update(adata.uns, changes["uns"])
        _update(adata.varm, changes.get("varm", {}))
        for part, table in new_tables.items():
            setattr(adata, part, table)
    except BaseException:
        for part, value in before.items():
            setattr(adata, part, value)
        raise


def _update(slots: Any, changes: dict[str, Any]) -> None:
    for name, value in changes.items():
        if value is not None:
            slots[name] = value
        elif name in slots:
            del slots[name]
