"""What a report refuses. The command asks before it computes anything."""

from collections.abc import Collection, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from anndata import AnnData

from scloco._base.messages import listing
from scloco._base.types import Array
from scloco.inputs.loading import holds_measurements, obs_column, read_labels

_USUAL_EMBEDDINGS = ("umap", "tsne", "draw_graph_fa", "draw_graph_fr", "spatial", "pca")


def check_destination(path: Path) -> None:
    """Refuse a path that a browser would not open, that could be a file of data, or that cannot be written."""
    for each in (path, path.resolve()):  # a link's target is what gets written
        if each.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"A report's name must end in .html, and {each.name!r} does not.")
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to write the report in.")
    try:
        TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise PermissionError(f"The report cannot be written in the folder {path.parent}: {error.strerror}.") from error


def columns_of_labels(adata: AnnData, composition: Sequence[str], *of_names: str | None) -> list[str]:
    """Return the columns that are no measurements, and refuse any that would show each cell's own value."""
    columns = [column for column in composition if not holds_measurements(obs_column(adata, column))]
    columns = list(dict.fromkeys([*columns, *filter(None, of_names)]))
    for column in columns:
        if (read_labels(adata, column).value_counts() == 1).mean() > 0.5:
            raise ValueError(
                f"A report shows columns such as the donor, and .obs[{column!r}] differs from cell to cell."
            )
    return columns


def choose_basis(keys: Collection[str], basis: str | None, default: str | None) -> str | None:
    """Find the embedding that was asked for, or else the data's own default, or the first that is usual for plots."""

    def plain(key: str) -> str:
        return key.lower().removeprefix("x_")

    if basis in keys:
        return basis
    asked = default if basis is None else basis
    found = [key for key in keys if asked and plain(key) == plain(asked)]
    if not found and basis is not None:
        raise KeyError(f"No embedding {basis!r} in .obsm. There: {listing(keys)}.")
    for usual in _USUAL_EMBEDDINGS:
        # The shortest comes first, so that "X_umap" goes before "umap.cca" and "X_scVI_umap".
        found += sorted((key for key in keys if usual in plain(key)), key=lambda key: len(plain(key)))
    return found[0] if found else None


def read_embedding(adata: AnnData, key: str) -> Array:
    """Return each cell's first two coordinates."""
    coordinates = np.asarray(adata.obsm[key])
    if coordinates.ndim != 2 or coordinates.shape[1] < 2:
        raise ValueError(f".obsm[{key!r}] needs two columns to be drawn. Choose another with basis=.")
    return coordinates[:, :2].astype(float)
