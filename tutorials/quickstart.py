"""Find the markers and the lineages of the PBMCs that come with scanpy. Needs no network."""

import scanpy as sc

import scloco

KNOWN = {
    "B cells": ["MS4A1", "CD79B", "BANK1"],
    "Plasma cells": ["MZB1", "IGJ", "TNFRSF17"],
    "T cells": ["CD3D", "CD3E", "CD2"],
    "Cytotoxic cells": ["GNLY", "NKG7", "GZMB"],
    "CD16 monocytes": ["FCGR3A", "CFD", "C1QA"],
    "CD14 monocytes": ["S100A8", "S100A9", "FCN1"],
    "Dendritic cells": ["FCER1A", "CLEC10A", "IRF8", "CPVL"],
    "Progenitors": ["PRSS57", "EGFL7", "CYTL1"],
}

sc.settings.verbosity = "error"
adata = sc.datasets.pbmc68k_reduced()
scloco.tl.cluster_loco(adata, "louvain")
scloco.tl.cluster_tree(adata, "louvain")

table = scloco.get.overview(adata, known_markers=KNOWN)[["n_cells", "verdict", "known_as"]]
markers = scloco.get.markers(adata, n_genes=6)
table["markers"] = markers.groupby("group", observed=True)["gene"].agg(" ".join)
print(table.to_string())

scloco.pl.tree(adata, n_genes=2, save="./quickstart.png", show=False)
print("Saved quickstart.png")
