"""Downloads, checked against the registry and kept in scanpy's data set folder."""

import warnings
from pathlib import Path

import anndata
import scanpy as sc
import yaml

_PACKAGED = Path(__file__).with_name("data_registry.yaml")
# A wheel carries the registry beside this file; an editable install reads the checkout's.
REGISTRY = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[3] / _PACKAGED.name


def pbmc3k() -> anndata.AnnData:
    """Download 2,700 PBMCs from 10x Genomics (CC BY 4.0), as raw counts.

    `.obs["cell_type"]` holds the eight types of scanpy's clustering tutorial. The 62 cells that fail its quality
    control have no label.
    """
    adata = _read("pbmc3k")
    adata.obs["cell_type"] = pbmc3k_processed().obs["louvain"].reindex(adata.obs_names)
    return adata


def pbmc3k_processed() -> anndata.AnnData:
    """Download the same cells as scanpy's clustering tutorial leaves them, with its types in `.obs["louvain"]`."""
    return _read("pbmc3k_processed")


def _read(name: str) -> anndata.AnnData:
    import pooch  # importing it warns in a notebook without ipywidgets

    (file,) = yaml.safe_load(REGISTRY.read_text(encoding="utf-8"))["datasets"][name]["files"]
    folder = Path(sc.settings.datasetdir)
    try:
        path = pooch.retrieve(file["url"], f"sha256:{file['sha256']}", fname=file["name"], path=folder)
    except OSError as error:
        raise OSError(
            f"Could not download {file['url']}. Try again, or save it yourself as {folder / file['name']}."
        ) from error
    with warnings.catch_warnings():
        # The files predate today's h5ad layout, which their reader cannot help.
        warnings.simplefilter("ignore", anndata.OldFormatWarning)
        warnings.filterwarnings("ignore", "Moving element from")
        return anndata.read_h5ad(path)
