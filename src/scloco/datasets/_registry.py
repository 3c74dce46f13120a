"""Downloads, checked against the registry and kept under scanpy's data set folder."""

import warnings
from pathlib import Path

import anndata
import scanpy as sc
import yaml

RETRIES = 2
_PACKAGED = Path(__file__).with_name("data_registry.yaml")
# A wheel carries the registry beside this file; an editable install reads the checkout's.
REGISTRY = _PACKAGED if _PACKAGED.exists() else Path(__file__).parents[3] / _PACKAGED.name


def pbmc3k() -> anndata.AnnData:
    """Download 2,700 PBMCs from 10x Genomics (CC BY 4.0), as raw counts.

    `.obs["cell_type"]` holds the eight types of scanpy's clustering tutorial. The 62 cells that fail its quality
    control have no label.

    Examples
    --------
    >>> import scloco
    >>> adata = scloco.datasets.pbmc3k()  # doctest: +SKIP
    """
    adata = _read("pbmc3k")
    adata.obs["cell_type"] = pbmc3k_processed().obs["louvain"].reindex(adata.obs_names)
    return adata


def pbmc3k_processed() -> anndata.AnnData:
    """Download the same cells as scanpy's clustering tutorial leaves them, with its types in `.obs["louvain"]`.

    Examples
    --------
    >>> import scloco
    >>> adata = scloco.datasets.pbmc3k_processed()  # doctest: +SKIP
    """
    return _read("pbmc3k_processed")


def _read(name: str) -> anndata.AnnData:
    path = _download(name)
    with warnings.catch_warnings():
        # The files predate today's h5ad layout, which their reader cannot help.
        warnings.simplefilter("ignore", anndata.OldFormatWarning)
        warnings.filterwarnings("ignore", "Moving element from")
        return anndata.read_h5ad(path)


def _download(name: str) -> str:
    """Return the path of a data set's file, which is fetched unless it is there already."""
    import pooch  # importing it warns in a notebook without ipywidgets

    registry = yaml.safe_load(REGISTRY.read_text(encoding="utf-8"))
    (file,) = registry["datasets"][name]["files"]
    # Our own folder: scanpy has other files of the same names, and pooch replaces one that fails its checksum.
    folder = Path(sc.settings.datasetdir) / "scloco"
    store = pooch.Pooch(
        folder,
        base_url="",
        registry={file["name"]: f"sha256:{file['sha256']}"},
        urls={file["name"]: file["url"]},
        retry_if_failed=RETRIES,
    )
    logger = pooch.get_logger()
    was_disabled = logger.disabled
    logger.disabled |= sc.settings.verbosity == 0
    try:
        return store.fetch(file["name"])
    except OSError as error:
        raise OSError(
            f"Could not download {file['url']}. Try again, or save it yourself as {folder / file['name']}."
        ) from error
    except ValueError as error:
        raise ValueError(
            f"{file['url']} does not have the expected checksum, so it was not kept. A proxy or a login page may have "
            "answered in its place, or the file has changed at its source: try another network, or a newer scloco."
        ) from error
    finally:
        logger.disabled = was_disabled
