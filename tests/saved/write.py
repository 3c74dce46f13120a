"""Save a small result of today's format, and its tables. Run it once for each format, and never edit what it wrote."""

import json
import warnings
from pathlib import Path

import numpy as np
import scanpy as sc

import scloco
from scloco._store.slots import FORMAT_VERSION

CALLS = [
    ("markers", {"n_genes": 4}),
    ("markers", {"direction": "down", "n_genes": 2}),
    ("markers", {"key": "pbfi", "n_genes": 2}),
    ("importances", {"n_genes": 6}),
    ("clusters", {"key": "cluster_loco", "full": True}),
    ("clusters", {"key": "cluster_audit", "groupby": "coarse", "full": True}),
    ("conservation", {"n_genes": 1}),
    ("conservation", {"key": "conserved", "n_genes": 1}),
    ("resolutions", {}),
    ("panel", {}),
    ("panel_accuracy", {}),
    ("tree", {}),
    *(("tree_markers", {"kind": kind, "n_genes": 2}) for kind in ("lineage", "sibling", "closest", "markers")),
    ("overview", {"composition": "donor"}),
    ("gene_sets", {}),
    ("name_scores", {"known_markers": {"A": ["gene15", "gene28"]}}),
]


def analysed():
    adata = scloco.datasets.planted_markers((40, 30, 20), 30, n_markers=2)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    adata.obs["donor"] = np.resize(["p", "q", "r"], adata.n_obs)
    adata.obs["condition"] = np.resize(["x", "y"], adata.n_obs)
    adata.obs["coarse"] = (adata.obs["cell_type"] == "type 0").astype(str)
    scloco.tl.audit_clusters(adata, ["coarse", "cell_type"], batch_key="donor")
    scloco.tl.baseline_importance(adata, "cell_type", method="pbfi")
    scloco.tl.select_panel(adata, "cell_type", n_genes=4)
    scloco.tl.cluster_tree(adata, "cell_type", batch_key="donor")
    scloco.tl.gene_set_loco(adata, "cell_type", {"first": adata.var_names[:10], "last": adata.var_names[-5:]})
    scloco.tl.cluster_loco(adata, "cell_type", conserved_in="condition", key_added="conserved", n_patches=600)
    scloco.tl.cluster_loco(adata, "cell_type", batch_key="donor", n_patches=600)
    return adata


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    adata = analysed()
    path = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    adata.write_h5ad(path.with_suffix(".h5ad"))
    tables = {json.dumps(call): getattr(scloco.get, call[0])(adata, **call[1]) for call in CALLS}
    texts = {call: table.to_csv(float_format="%.5g") for call, table in tables.items()}
    path.with_suffix(".json").write_text(json.dumps(texts, indent=1))
