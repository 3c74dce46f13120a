"""The studies of blood cells, and each type's lineage. The map is model-labelled."""

import scanpy as sc
from common import load, sized

STUDIES = sized(["pbmc3k", "kang_8donors", "pbmc68k_reduced"], ["pbmc3k", "kang_8donors"])
#: No rule was chosen on these.
SET_ASIDE = ["zheng_sorted", "pbmc_cite_bremsc"]
#: A pattern of types, and their lineage. The first match holds.
_LINEAGES = {
    r"\bT\b|CD4\+|CD8\+": "T",
    "NK|Natural killer": "NK",
    r"\bB\b": "B",
    "[Mm]ono": "monocyte",
    "Dendritic|DC": "dendritic",
    "Megakar|Platelet": "platelet",
    "CD34|HSC|Progenitor": "progenitor",
}


def lineage_of(types):
    types = types.astype(str)
    lineages = types.copy()
    for pattern, lineage in reversed(_LINEAGES.items()):
        lineages[types.str.contains(pattern)] = lineage
    return lineages


def study(folder, name):
    if name == "pbmc68k_reduced":
        adata = sc.datasets.pbmc68k_reduced().raw.to_adata()
        adata.obs["cell_type"] = adata.obs["bulk_labels"]
    else:
        adata = load(folder, name)
    adata.obs["lineage"] = lineage_of(adata.obs["cell_type"])
    return adata
