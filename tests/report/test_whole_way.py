"""From the first report to the finished one."""

import re

import numpy as np
import scanpy as sc
from browsers import of_row
from helpers import blood
from sklearn.neighbors import kneighbors_graph

import scloco

# The first clustering has missed that 3 holds two types.
FIRST = {"t1": "0", "t2": "1", "nk": "2", "mono": "3", "dc": "3", "b": "4"}


def test_a_study_is_discarded_from_split_named_at_two_levels_and_finished(reader, log):
    adata = blood()
    adata.obs["leiden"] = adata.obs["cell_type"].map(FIRST).astype("category")
    adata.obsm["X_umap"] = adata[:, ["lymph_0", "t_0"]].X.toarray()
    graph = kneighbors_graph(adata.X.toarray(), 15)
    adata.obsp["connectivities"] = graph.maximum(graph.T)
    adata.uns["neighbors"] = {"connectivities_key": "connectivities", "distances_key": "distances", "params": {}}
    scloco.tl.cluster_tree(adata, "leiden")

    reader.read(adata, "first.html")
    reader.click(of_row("4", ".label"))
    reader.click("#discard")
    reader.fill("#note", "junk, remove")
    reader.click(of_row("3", ".label"))
    reader.click("#split")
    reader.fill("#lineage", "Myeloid")
    reader.fill(of_row("0", "input"), "T cells")
    reader.fill(of_row("2", "input"), "NK cells")
    tree = scloco.get.tree(adata)
    (branch,) = tree.index[tree["clusters"].map(set) == {"0", "1", "2"}]
    reader.click(f'g[data-node="{branch}"] text')
    reader.fill("#lineage", "Lymphoid")
    assert "All are decided." in reader.text("#summary")
    sheet = reader.download("#save")

    for column in ("name", "lineage"):
        adata.obs[column] = scloco.read_names(adata, sheet, groupby="leiden", column=column)
    assert "Note on '4': junk, remove" in log.text
    adata = adata[adata.obs["name"].notna()].copy()
    assert "b" not in set(adata.obs["cell_type"])
    exec(re.search(r"sc\.tl\.leiden.*", log.text)[0], {"sc": sc, "adata": adata})
    scloco.tl.cluster_tree(adata, "leiden_split")

    reader.read(adata, "second.html", names="name", lineages="lineage")
    assert reader.values(of_row("2", "input")) == ["NK cells"]
    for kind, name in [("mono", "Monocytes"), ("dc", "Dendritic cells")]:
        (label,) = set(adata.obs["leiden_split"][adata.obs["cell_type"] == kind])
        reader.fill(of_row(label, "input"), name)
    for label in ("0", "2"):
        reader.click(of_row(label, ".tick"))
    assert "All are decided." in reader.text("#summary")
    sheet = reader.download("#save")
    for column in ("name", "lineage"):
        adata.obs[column] = scloco.read_names(adata, sheet, groupby="leiden_split", column=column)
    assert set(map(tuple, np.array(adata.obs[["cell_type", "name", "lineage"]]))) == {
        ("t1", "T cells", "Lymphoid"),
        ("t2", "T cells", "Lymphoid"),
        ("nk", "NK cells", "Lymphoid"),
        ("mono", "Monocytes", "Myeloid"),
        ("dc", "Dendritic cells", "Myeloid"),
    }

    scloco.tl.cluster_tree(adata, "name")
    reader.read(adata, "finished.html", lineages="lineage")
    assert reader.text("#summary").endswith("in 4 clusters. All have their names.")
    assert reader.texts("input:not([type]), #save, .tick, #discard") == []
    assert "in Myeloid" in reader.text(of_row("Monocytes"))
    reader.click("#correct")
    assert "Monocytes" in reader.values("#rows input")
