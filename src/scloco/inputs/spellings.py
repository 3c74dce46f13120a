"""scanpy's newer arguments, `use` and `mask`, and anndata's accessors, read as the older ones.

Older versions of anndata have no accessors to import, so they are known by how they print.
"""

from typing import Any


def obs_name(column: Any) -> Any:
    """Read `A.obs["name"]` as the name. Anything else is returned as it is."""
    return column.idx if _points_into(column, "obs") else column


def read_use(use: Any, layer: str | None, use_raw: bool | None) -> tuple[str | None, bool | None]:
    """Return the `layer` and `use_raw` that stand for `use`."""
    if use is None:
        return layer, use_raw
    if layer is not None or use_raw:
        raise ValueError("use= and layer= or use_raw=True name two matrices. Give one of them.")
    if str(use) in ("X", "A.X"):
        return None, False
    if _points_into(use, "layers") and hasattr(use, "k"):
        return use.k, False
    if isinstance(use, str) and use.startswith("layers."):
        return use.removeprefix("layers."), False
    raise ValueError(
        f"use must name a matrix of genes: A.X, A.layers['name'], 'X' or 'layers.name', not {use!r}. "
        "For an embedding to judge gaps in, there is use_rep=."
    )


def read_mask(mask: Any, mask_var: Any) -> Any:
    """Return the `mask_var` that stands for `mask`."""
    if mask is None:
        mask = mask_var
    elif mask_var is not None:
        raise ValueError("mask= and mask_var= are the same option. Give one of them.")
    elif isinstance(mask, str):
        return mask.removeprefix("var.")
    if _points_into(mask, "var"):
        return mask.idx
    if _is_accessor(mask):
        raise ValueError(f"mask must be a boolean array or a column of .var, such as A.var['name'], not {mask!r}.")
    return mask


def _is_accessor(value: Any) -> bool:
    return type(value).__module__.startswith("anndata.acc")


def _points_into(value: Any, table: str) -> bool:
    return _is_accessor(value) and str(value).startswith(f"A.{table}[")
