"""Find markers in the PBMCs that come with scanpy, and draw them beside Wilcoxon's. Needs no network."""

import matplotlib.pyplot as plt
import scanpy as sc

import scloco

sc.settings.verbosity = 2
adata = sc.datasets.pbmc68k_reduced()

scloco.tl.cluster_loco(adata, "bulk_labels")
for group, markers in scloco.get.markers(adata, n_genes=10).groupby("group", observed=True):
    print(f"{group:>30}:", *markers["gene"])
print(scloco.get.clusters(adata)[["n_cells", "verdict", "borderline", "closest", "can_split"]].to_string())

sc.tl.rank_genes_groups(adata, "bulk_labels", method="wilcoxon")
scloco.pl.compare(adata, show=False)
plt.savefig("quickstart.png", dpi=150)
print("Saved quickstart.png")
