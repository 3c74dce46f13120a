"""Name the clusters of the PBMCs that come with scanpy, and write a report on them. Needs no network."""

import scanpy as sc

import scloco

KNOWN = {
    "B cells": ["MS4A1", "CD79B", "BANK1"],
    "Plasma cells": ["MZB1", "IGJ", "TNFRSF17"],
    "T cells": ["CD3D", "CD3E", "CD2", "IL32"],
    "Cytotoxic cells": ["GNLY", "NKG7", "GZMB"],
    "Monocytes": ["FCGR3A", "CFD", "S100A8", "S100A9"],
    "Dendritic cells, cDC1": ["IRF8", "CPVL"],
    "Dendritic cells, cDC2": ["FCER1A", "CLEC10A"],
    "Progenitors": ["PRSS57", "EGFL7", "CYTL1"],
}

adata = sc.datasets.pbmc68k_reduced()
scloco.tl.cluster_tree(adata, "louvain")

overview = scloco.get.overview(adata, known_markers=KNOWN)
table = overview[["n_cells", "verdict"]].assign(name=overview["known_as"].fillna(overview["unnamed_because"]))
table["markers"] = overview["genes"]
print(table.to_string())

scloco.pl.tree(adata, n_genes=2, return_fig=True).savefig("quickstart.png")
scloco.write_report(adata, "report.html", known_markers=KNOWN, composition="phase", title="700 blood cells")
print("Saved quickstart.png and report.html. Open the report in a browser.")
