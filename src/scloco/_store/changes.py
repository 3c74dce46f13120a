"""Writing all of a result to an AnnData, or none of it."""

from dataclasses import dataclass, field
from typing import Any

from anndata import AnnData

from scloco._store.loading import in_memory


@dataclass(frozen=True)
class Changes:
    """New values by name, for each part of an AnnData. None deletes."""

    uns: dict[str, Any]
    obs: dict[str, Any] = field(default_factory=dict)
    var: dict[str, Any] = field(default_factory=dict)
    varm: dict[str, Any] = field(default_factory=dict)

    def apply(self, adata: AnnData) -> list[str]:
        """Make all of the changes or, if one fails, none. Returns the slots written."""
        new_tables = {}
        for part, changes in {"obs": self.obs, "var": self.var}.items():
            if changes:
                new_tables[part] = in_memory(getattr(adata, part)).copy(deep=False)
                _update(new_tables[part], changes)

        if adata.is_view:
            # On the first write, anndata turns the view into a copy and says so.
            key = next(iter(self.uns))
            adata.uns[key] = adata.uns.get(key, {})
        before = {"uns": dict(adata.uns), "varm": dict(adata.varm)}
        before |= {part: getattr(adata, part) for part in new_tables}
        try:
            _update(adata.uns, self.uns)
            _update(adata.varm, self.varm)
            for part, table in new_tables.items():
                setattr(adata, part, table)
        except BaseException:
            for part, value in before.items():
                setattr(adata, part, value)
            raise
        return self._written()

    def _written(self) -> list[str]:
        slots = []
        for part, changes in vars(self).items():
            slots += [f".{part}[{name!r}]" for name, value in changes.items() if value is not None]
        return slots


def _update(slots: Any, changes: dict[str, Any]) -> None:
    for name, value in changes.items():
        if value is not None:
            slots[name] = value
        elif name in slots:
            del slots[name]
