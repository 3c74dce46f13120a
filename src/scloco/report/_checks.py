"""What a report refuses. The command asks before it computes anything."""

from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco._base.messages import listing
from scloco._base.types import Array
from scloco.inputs.loading import read_labels

_USUAL_EMBEDDINGS = ("umap", "tsne", "draw_graph_fa", "draw_graph_fr", "spatial", "pca")


def check_destination(path: Path) -> None:
    """Refuse a path that a browser would not open, that could be a file of data, or that cannot be written."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"A report's name must end in .html, and {path.name!r} does not.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to write the report in.")
    try:
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise PermissionError(f"The report cannot be written in the folder {path.parent}: {error.strerror}.") from error


def check_columns(adata: AnnData, columns: Sequence[str]) -> None:
    """Refuse columns that do not group the cells. The page would show each cell's own value."""
    for column in columns:
        values = read_labels(adata, column)
        if pd.api.types.is_float_dtype(values.categories):
            raise ValueError(f"A report shows columns of labels, and .obs[{column!r}] holds measurements.")
        if (values.value_counts() == 1).mean() > 0.5:
            raise ValueError(
                f"A report shows columns such as the donor, and .obs[{column!r}] differs from cell to cell."
            )


def choose_basis(keys: Collection[str], basis: str | None, default: str | None) -> str | None:
    """Find the embedding that was asked for, or else the data's own default, or the first that is usual for plots."""

    def plain(key: str) -> str:
        return key.lower().removeprefix("x_")

    if basis in keys:
        return basis
    wanted = filter(None, [default, *_USUAL_EMBEDDINGS]) if basis is None else [basis]
    found = [key for name in wanted for key in keys if plain(key) == plain(name)]
    if not found and basis is not None:
        raise KeyError(f"No embedding {basis!r} in .obsm. There: {listing(keys)}.")
    return found[0] if found else None


def read_embedding(adata: AnnData, key: str) -> Array:
    """Return each cell's first two coordinates."""
    coordinates = np.asarray(adata.obsm[key])
    if coordinates.ndim != 2 or coordinates.shape[1] < 2:
        raise ValueError(f".obsm[{key!r}] needs two columns to be drawn. Choose another with basis=.")
    return coordinates[:, :2].astype(float)
