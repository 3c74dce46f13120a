"""The AnnData that a tool writes to."""

from datetime import datetime

from anndata import AnnData
from scanpy import logging as logg

from scloco import _store


def finish(adata: AnnData, key: str, result: _store.Result, started: datetime, *, copy: bool) -> AnnData | None:
    """Write the result, to a copy if asked."""
    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    slots = _store.write(adata, key, result)
    logg.info("    finished: added " + ", ".join(slots), time=started)
    return adata if copy else None


def check_destination(adata: AnnData, key: str, *, labels: bool, confidence: bool, copy: bool) -> None:
    """Refuse, before computing, what could not be written afterwards."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData, not a {type(adata).__name__}. For arrays, use scloco.RampartLOCO.")
    _store.check_key(adata, key, labels=labels, confidence=confidence)
    if adata.isbacked and adata.is_view and not copy:
        raise ValueError("A view of a backed AnnData cannot be written to. Pass copy=True, or call .to_memory().")
