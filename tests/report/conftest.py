import pytest
from helpers import blood, unshared

import scloco

#: Labels that HTML, a spreadsheet or a script could take for something else.
ODD = {
    "t1": "0",
    "t2": "01",
    "nk": "=1+1",
    "b": '</script><img src=x onerror="alert(1)">',
    "mono": "Glía; a/b",
    "dc": "1,2",
}


@pytest.fixture(scope="session")
def _odd():
    adata = blood()
    adata.obs["cell_type"] = adata.obs["cell_type"].map(ODD)
    adata.obs["secret"] = "a patient's name"
    adata.obs_names = [f"BARCODE{n}" for n in range(adata.n_obs)]
    adata.obsm["X_umap"] = adata[:, ["lymph_0", "t_0"]].X.toarray()
    adata.obsm["X_umap"][adata.obs["cell_type"] == "1,2"] = 9
    scloco.tl.cluster_tree(adata, "cell_type")
    return adata


@pytest.fixture
def odd(_odd):
    """A tree of six clusters with odd labels, of which "1,2" lies at the top right of the embedding."""
    return unshared(_odd)
